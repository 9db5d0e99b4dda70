"""What the terms in a dossier, a comparison and a pooled report mean."""

from __future__ import annotations

import re

from markupsafe import Markup

from clinaudit.metrics import all_metrics
from clinaudit.report.html import render

# Each term, the pattern by which a page is seen to use it, and its meaning. The registry has
# the metrics' own.
_TERMS = (
    ("95% interval", "interval",
     "The range of true values that these data do not rule out. It allows for chance, not for "
     "a biased sample."),
    ("AUC, of a map", r"(?<!ROC )\bAUC",
     "How often a map of what the model looked at ranks a lesion's pixel above another pixel: "
     "0.5 is chance and 1 is perfect."),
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
    ("Missed case, false alarm", "misse[sd]|false alarm",
     "A patient with the condition who is cleared, and one without it who is flagged."),
    ("Net benefit", "net benefit",
     "Cases found, less a charge for false alarms that follows the risk at which you would act."),
    ("p", r"\bp\b",
     "How often chance alone would give so large a difference. Under 0.05 is called clear."),
    ("Paired", "pair(ed|ing)",
     "Compared patient by patient, which shows small differences that two separate totals "
     "would not."),
    ("Points", r"\bpoints\b", "Percentage points: from 80% to 85% is 5 points."),
    ("Prevalence", "prevalence", "The share of patients who have the condition."),
    ("Protocol", "protocol",
     "The clinical rules that the model is set against. They can be wrong, and can leave a "
     "patient undecided."),
    ("Seed", r"\bseed",
     "The number that fixes every random draw, so that a rerun gives the same figures."),
    ("SHA-256", "SHA-256",
     "A fingerprint of a file or protocol, also called a hash. It changes if the content does."),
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
    metrics = [
        (
            m.title,
            rf"(?<!\w){re.escape(m.title)}(?!\w)",
            f"{m.definition[0].upper()}{m.definition[1:]}.",
        )
        for m in all_metrics()
    ]
    terms = sorted([*_TERMS, *metrics], key=lambda term: term[0].casefold())
    used = {term: meaning for term, use, meaning in terms if re.search(use, words, re.IGNORECASE)}
    return html + render("dossier_glossary.html", terms=used)
