"""What the terms in a dossier, a comparison and a pooled report mean."""

from __future__ import annotations

import re

from markupsafe import Markup

from clinaudit.report.html import render

# Each term, the pattern by which a page is seen to use it, and its meaning.
_TERMS = (
    ("95% interval", "interval",
     "The range of true values that these data do not rule out. It allows for chance, not for "
     "a biased sample."),
    ("Accuracy", "accuracy", "The share of all decisions that match the true outcome."),
    ("AUC, of a map", r"(?<!ROC )\bAUC",
     "How often a map of what the model looked at ranks a lesion's pixel above another pixel: "
     "0.5 is chance and 1 is perfect."),
    ("Balanced accuracy", "balanced",
     "The share found of each outcome, averaged over the outcomes."),
    ("Bootstrap", "bootstrap|resampl",
     "Redrawing the patients at random many times, to see how much a figure varies by chance."),
    ("Brier score", "Brier", "The mean squared gap between risk and outcome: 0 is perfect."),
    ("Calibration", "calibration",
     "Whether risks mean what they say. The intercept is ideally 0, and is below it when risks "
     "are too high; the slope is ideally 1, and is below it when they are too extreme."),
    ("Cohort", "cohort", "The patients whose records were examined."),
    ("Control", "lesion",
     "A heat map made with no knowledge of the disease, such as a picture's edges. A model's "
     "map has to beat it."),
    ("Coverage", "coverage|covers",
     "The share of patients for whom the protocol gives a decision. On the others it is "
     "silent, or abstains."),
    ("Decision tree", r"\btrees?\b",
     "A chain of yes-or-no questions about a patient. Each end, or leaf, is one rule."),
    ("F1", r"\bF1\b", "Precision and sensitivity in one figure, from 0 to 1."),
    ("Feature", "feature", "A measurement or fact about a patient that a model may use."),
    ("Fidelity", "fidelity",
     "How often the short rules that stand for a model give that model's own decision."),
    ("Fisher's, Mann–Whitney and Wilcoxon tests", "Fisher|Whitney|Wilcoxon",
     "Standard ways to find p for two shares, two sets of values, and paired values."),
    ("Fold", r"\bfolds?\b",
     "A part of the data that is held back from training, so that a model is tested on "
     "patients it has not seen."),
    ("Heat map", "heat map",
     "A picture of how much each pixel pushed a model towards its answer. Integrated Gradients "
     "is one way to compute it."),
    ("Held-out", "held-out", "Set aside during a search, to check its result fairly."),
    ("Holm's correction", r"\bHolm",
     "A stricter bar when many things are tested, so that chance alone rarely produces a "
     "finding."),
    ("Logistic regression", "logistic regression",
     "A standard fit of a yes-or-no outcome. It works on log odds, a stretched scale of risk."),
    ("MCC", r"\bMCC\b",
     "Matthews' correlation between decisions and outcomes: 0 is chance and 1 is perfect."),
    ("Net benefit", "net benefit",
     "Cases found, less a charge for false alarms that follows the risk at which you would act."),
    ("p", r"\bp\b",
     "How often chance alone would give so large a difference. Under 0.05 is called clear."),
    ("Paired", "pair(ed|ing)",
     "Compared patient by patient, which shows small differences that two separate totals "
     "would not."),
    ("Points", r"\bpoints\b", "Percentage points: from 80% to 85% is 5 points."),
    ("Precision", "precision", "Of the patients flagged, the share who have the condition."),
    ("Prevalence", "prevalence", "The share of patients who have the condition."),
    ("Protocol", "protocol",
     "The clinical rules that the model is set against. They can be wrong, and can leave a "
     "patient undecided."),
    ("Relative accuracy", "relative",
     "Of the patients whom the protocol gets right, the share that the model gets right too. "
     "Relative sensitivity and specificity are the same among those with and without the "
     "condition."),
    ("ROC AUC", "ROC AUC",
     "How often a patient with the condition gets a higher risk than one without: 0.5 is "
     "chance and 1 is perfect."),
    ("Seed", r"\bseed",
     "The number that fixes every random draw, so that a rerun gives the same figures."),
    ("Sensitivity", "sensitivity",
     "Of the patients with the condition, the share found. The others are missed cases."),
    ("SHA-256", "SHA-256",
     "A fingerprint of a file or protocol, also called a hash. It changes if the content does."),
    ("Specificity", "specificity",
     "Of the patients without the condition, the share cleared. The others are false alarms."),
    ("Threshold", "threshold", "The risk at or above which a model calls a patient positive."),
    ("Wilson, Tango, Newcombe, DeLong", "Wilson|Tango|Newcombe|DeLong",
     "Standard methods for the interval of a share, a paired difference, an unpaired "
     "difference and a ROC AUC."),
    ("XNOR, Jaccard, Dice, cosine", "XNOR",
     "Four measures of how far two rules use the same ranges of the same features: 1 is alike."),
)  # fmt: skip


def with_glossary(html: Markup) -> Markup:
    """The HTML, followed by the meaning of each term that it uses."""
    words = " ".join(re.sub(r"<style.*?</style>|<[^>]*>", " ", html, flags=re.DOTALL).split())
    used = {term: meaning for term, use, meaning in _TERMS if re.search(use, words, re.IGNORECASE)}
    return html + render("dossier_glossary.html", terms=used)
