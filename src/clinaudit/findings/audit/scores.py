"""How the models' risks compare with the protocol's own score, and who would lose treatment."""

from collections.abc import Iterator
from itertools import pairwise

from clinaudit import text
from clinaudit.findings.audit.risks import calibration_faults
from clinaudit.findings.audit.wording import cases, unit
from clinaudit.findings.finding import high, low, medium
from clinaudit.results import Finding
from clinaudit.results.audit import AuditData, threshold_of
from clinaudit.results.audit_scores import Fate, Paired, ProtocolScore, VersusScore
from clinaudit.stats import Estimate

# A loss of ROC AUC counts from the first figure if it is clear. It is grave from the second, if
# its interval also rules out the first.
AUC_LOSS = 0.02, 0.05
# The share of the protocol's flagged patients whom a model must clear for that to be a fault.
MATERIAL_SHARE = 0.1
MANY_UNSCORED = 0.1


def findings(data: AuditData) -> Iterator[Finding]:
    """Those whom a model would no longer flag, and then the rankings."""
    if "protocol_ranking" not in data:
        return
    yield from _lost_treatment(data)
    if score := data["protocol_ranking"]["score"]:
        paired = {k: x["versus_score"] for k, x in data["models"].items() if "versus_score" in x}
        yield from _rankings(score, paired)
        yield from _the_score_itself(data, score, paired)


def score_name(score: ProtocolScore) -> str:
    """The protocol's score, as the object of a sentence."""
    return "the protocol's " + (f"own {text.named(score['name'])}" if score["name"] else "tiers")


def _lost_treatment(data: AuditData) -> Iterator[Finding]:
    """Without tiers or follow-up, the counts of missed cases already say how these fared."""
    ranking, clauses = data["protocol_ranking"], []
    flagged = 0
    for name, model in data["models"].items():
        groups = model["reclassification"]["groups"]
        if (lost := groups.get("lost")) is None:
            continue
        flagged = lost["n"] + (groups["both_flag"]["n"] if "both_flag" in groups else 0)
        threshold = threshold_of(data, name)
        at_risk = [
            (whose, part)
            for whose, part in (("Their observed risk", lost), *_lost_cells(data, name))
            if threshold is not None
            and part["n"] >= MATERIAL_SHARE * flagged
            and text.side(part["observed"], threshold) > 0
        ]
        if at_risk:
            whose, part = at_risk[0]
            yield high(
                "clears_high_risk",
                f"{_in_sample(data)}{text.named(name)} clears {lost['n']:,} of the "
                f"{text.count(flagged, unit(data['cohort']))} whom the protocol flags. {whose} "
                f"was {_risk(data, part)}, above the {text.percent(threshold)} at which the model "
                "is meant to act.",
                model=name,
            )
        else:
            clauses.append(
                f"{text.named(name)} clears {lost['n']:,}, whose observed risk was "
                + _risk(data, lost)
            )
    is_timed = any("censored" in tier for tier in ranking["tiers"])
    if clauses and (is_timed or ranking["score"]):
        whom = f"{text.count(flagged, unit(data['cohort']))} whom the protocol flags"
        lead = _in_sample(data)
        yield low(
            "loses_treatment", f"{lead}{'of' if lead else 'Of'} {whom}, {'; '.join(clauses)}."
        )


def _lost_cells(data: AuditData, name: str) -> Iterator[tuple[str, Fate]]:
    """Those rightly cleared can hide, in the average of all, a cell that was cleared wrongly."""
    table = data["models"][name]["reclassification"]
    for tier, cells in zip(data["protocol_ranking"]["tiers"], table["cells"], strict=True):
        for words, cell in zip(band_names(table["edges"]), cells, strict=True):
            if table["edges"] and tier["decision"] == data["positive"] and not cell["flagged"]:
                where = f"in the tier {text.named(str(tier['name']))} to whom it gives {words}"
                yield f"The observed risk of the {cell['n']:,} {where}", cell


def band_names(edges: list[float] | None) -> list[str]:
    """The risks in each band; without risks, the model's two decisions."""
    if edges is None:
        return ["clears", "flags"]
    shown = list(map(text.percent, edges))
    inner = [f"{start} to under {end}" for start, end in pairwise(shown)]
    return [f"under {shown[0]}", *inner, f"{shown[-1]} or more"]


def _in_sample(data: AuditData) -> str:
    rows, of = data["protocol_ranking"]["rows"], data["protocol_ranking"]["of"]
    return f"In a random sample of {rows:,} rows, " * (rows < of)


def _risk(data: AuditData, group: Fate) -> str:
    observed = group["observed"]
    if observed["value"] is None:
        return f"not measurable ({observed['reason']})"
    seen = cases(data, group["cases"]) + (" seen" if "censored" in group else "")
    return f"{text.percent(observed['value'])} ({seen}; 95% interval {_ends(observed)})"


def _ends(estimate: Estimate) -> str:
    return text.interval(estimate, "percent")


def _rankings(score: ProtocolScore, paired: dict[str, VersusScore]) -> Iterator[Finding]:
    areas = {k: x["roc_auc"] for k, x in paired.items()}
    areas = {k: x for k, x in areas.items() if x["difference"]["value"] is not None}
    others = []
    for name in sorted(areas, key=lambda name: areas[name]["difference"]["value"] or 0):
        gap = areas[name]["difference"]
        loss, side = -(gap["value"] or 0), text.side(gap)
        if side < 0 and loss >= AUC_LOSS[0]:
            is_grave = loss >= AUC_LOSS[1] and text.side(gap, -AUC_LOSS[0]) < 0
            yield (high if is_grave else medium)(
                "worse_than_score",
                f"{text.named(name)} ranks patients worse than {score_name(score)}: "
                f"ROC AUC {_against(areas[name])}.",
                model=name,
            )
        else:
            verdict = ("slightly worse", "not clearly better or worse", "better")[side + 1]
            others.append(f"{text.named(name)} is {verdict}: {_against(areas[name])}")
    if others:
        lead = f"At ranking patients (ROC AUC), compared with {score_name(score)}"
        yield low("versus_score", f"{lead}, {'; '.join(reversed(others))}.")


def _against(area: Paired) -> str:
    model, protocol = (text.number(x["value"], 3) for x in (area["model"], area["protocol"]))
    return (
        f"{model} against {protocol} (95% interval of the difference "
        f"{text.interval(area['difference'], 'signed')})"
    )


def _the_score_itself(
    data: AuditData, score: ProtocolScore, paired: dict[str, VersusScore]
) -> Iterator[Finding]:
    """Doubts about the comparator. They are no fault of a model."""
    name = score_name(score)
    if text.side(score["roc_auc"], 0.5) < 0:
        yield medium(
            "score_reversed",
            f"By {name}, the patients who look worse fare better (ROC AUC "
            f"{text.phrase(score['roc_auc'])}). Check what its outcomes are taken to mean, and "
            "which label is the positive one, before comparing a model with it.",
        )
    if not paired:
        return
    rows = score["n"] + score["missing"]
    if score["missing"] >= MANY_UNSCORED * rows:
        yield low(
            "unscored_patients",
            f"{score['missing']:,} of {text.count(rows, unit(data['cohort']))} have no value of "
            f"{name}, so the comparison with it leaves them out, for the models too.",
        )
    fullest = max(paired.values(), key=lambda x: x["n"])
    if "calibration" in fullest and (
        faults := list(calibration_faults(fullest["calibration"]["protocol"]))
    ):
        yield low(
            "score_miscalibrated",
            f"Compared with what happened, the risks of {name} are {text.joined(faults)}. That is "
            "to be expected if they are of another outcome or period than this audit's.",
        )
