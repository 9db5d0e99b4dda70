"""What a comparison of rule sets found."""

from collections.abc import Iterator

from clinaudit.findings.finding import low, medium
from clinaudit.results import Finding
from clinaudit.results.similarity import PairAgreement, SimilarityData
from clinaudit.text import SIMILARITIES, count, joined, named, number, phrase, side

FEW_PATIENTS = 30
LEAST_AGREEMENT = 0.9
# Reasons differ when they clearly close less than this share of the gap between chance and 1.
LEAST_LIKENESS = 0.25


def findings(data: SimilarityData) -> Iterator[Finding]:
    """Whom all the sets decide, how often they agree, and how alike their reasons are."""
    names = [rules["name"] for rules in data["rule_sets"]]
    subject = named(*names) if len(names) <= 4 else f"The {len(names)} rule sets"
    every = "both" if len(names) == 2 else "all"
    covered = data["coverage"]
    rows = count(covered["n"], "row" if data["patient"] else "patient")
    if covered["k"] == 0:
        text = f"{subject} never {every} decide one of the {rows}, so they cannot be compared."
        yield medium("nobody_in_common", text)
        return
    severity = medium if side(data["outcome_agreement"], LEAST_AGREEMENT) < 0 else low
    yield severity(
        "outcomes_differ" if severity is medium else "outcome_agreement",
        f"{subject} {every} decide {covered['k']:,} of {rows}. Among those, they {every} give the "
        f"same outcome for {'only ' * (severity is medium)}{phrase(data['outcome_agreement'])}.",
    )
    if covered["k"] < FEW_PATIENTS:
        yield low("too_few", "That is too few to tell whether their reasons differ.")
    elif unlike := list(filter(_reasons_differ, data["pairs"])):
        yield _different_reasons(unlike, len(data["pairs"]))
    yield from _measures(data, every)


def _reasons_differ(pair: PairAgreement) -> bool:
    # Counted one by one, the narrow cells between close cut-offs would set like reasons apart.
    weighted = pair.get("by_patients")
    chance = weighted["chance"] if weighted else None
    if weighted is None or chance is None or chance > 0.99:
        return False
    return side(weighted["xnor"], chance + LEAST_LIKENESS * (1 - chance)) < 0


def _different_reasons(pairs: list[PairAgreement], n_pairs: int) -> Finding:
    pair = min(pairs, key=lambda x: x["similarity"]["xnor"]["value"] or 0)
    text = (
        f"{named(pair['first'], pair['second'])} give different reasons: the two for one patient "
        "are little more alike, if at all, than those for two patients picked at random."
    )
    if len(pairs) > 1:
        text += f" That holds for {len(pairs):,} of the {n_pairs:,} pairs of rule sets."
    return medium("reasons_differ", text, first=pair["first"], second=pair["second"])


def _measures(data: SimilarityData, every: str) -> Iterator[Finding]:
    scores = data["similarity"]
    if scores["xnor"]["value"] is None:
        yield low("similarity", f"The similarity of their reasons is {phrase(scores['xnor'])}.")
        return
    others = (f"{SIMILARITIES[k]} {number(scores[k]['value'])}" for k in list(SIMILARITIES)[1:])
    text = (
        f"On a scale where 1 means the same reasons, their XNOR similarity is "
        f"{phrase(scores['xnor'])}; pairing patients at random gives "
        f"{number(data['chance']['xnor'])}. The other measures are {joined(others)}."
    )
    if right := data["similarity_all_right"]:
        whom = f"Among the {right['xnor']['n']:,} whom {every} get right"
        text += f" {whom}, XNOR is {phrase(right['xnor'])}."
    yield low("similarity", text)
    ranked = sorted(data["by_feature"].items(), key=lambda entry: entry[1]["value"] or 0)
    (least, lowest), (most, highest) = ((k, number(x["value"])) for k, x in (ranked[0], ranked[-1]))
    if lowest != highest:
        text = (
            f"Their reasons are least alike on {least} ({lowest}) "
            f"and most alike on {most} ({highest})."
        )
        yield low("least_alike", text, feature=least)
