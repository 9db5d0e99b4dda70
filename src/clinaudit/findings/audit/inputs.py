"""Doubts about an audit's table, which come before any figure: units, categories, repeats."""

import math
from collections.abc import Iterator

from clinaudit import text
from clinaudit.findings.finding import high, low, medium
from clinaudit.results import Finding
from clinaudit.results.audit import AuditData
from clinaudit.results.audit_inputs import ColumnProfile, ProtocolInput, RepeatedPatients

# How far a cut must lie from the median, in standard deviations of the logarithm, to suggest
# other units. Cuts for rare emergencies reach about 7, and 10 where they are near zero.
FAR, FAR_BELOW = 8, 11
STRAY_ROWS = 0.005  # the share that may lie near the cuts all the same
# Quantiles, and how many standard deviations apart a normal distribution has them.
_SPREADS = (("0.25", "0.75", 1.349), ("0.05", "0.95", 3.29))


def findings(data: AuditData) -> Iterator[Finding]:
    """Numbers that do not fit the protocol, categories new to a model, and repeats."""
    for name, tested in data.get("protocol_inputs", {}).items():
        yield from suspect_input(name, tested, data["profile"][name])
    for model, columns in data.get("unseen_categories", {}).items():
        for column, rows in columns.items():
            yield _unseen_category(model, column, rows, data["cohort"]["audited"])
    if repeats := data.get("repeats"):
        yield _repeated_patients(repeats, data["sample"]["of"])


def suspect_input(name: str, tested: ProtocolInput, profile: ColumnProfile) -> Iterator[Finding]:
    """A number that the protocol tests is blank, or seems to be in other units."""
    subject, quantiles = text.named(name), profile.get("quantiles", {})
    sources = "" if tested["columns"] == [name] else f" of {text.named(*tested['columns'])}"
    if profile["kind"] == "blank":
        yield medium(
            "suspect_input",
            f"{subject} is missing in every row, so the protocol decides without it or not at all.",
            feature=name,
        )
    elif sides := tested["two_scales"]:
        yield high(
            "suspect_input",
            f"{subject} looks like a mixture of units: {text.count(sides[0], 'row')} lie far below "
            f"the other {sides[1]:,}, with nothing between. Check the units{sources} before you "
            "read any figure.",
            feature=name,
        )
    elif (cut := _distant_cut(tested, profile)) is not None:
        unit = f" {tested['unit']}" if tested["unit"] else ""
        yield high(
            "suspect_input",
            f"{subject} looks as if it is in other units than the protocol's: half of its values "
            f"lie between {quantiles['0.25']:,.10g} and {quantiles['0.75']:,.10g}, and the "
            f"protocol's nearest cut is {cut:,.10g}{unit}. Check the units{sources}, and that the "
            "protocol is meant for these patients, before you read any figure.",
            feature=name,
        )


def _distant_cut(tested: ProtocolInput, profile: ColumnProfile) -> float | None:
    """The nearest cut, if even that is out of the values' reach. Units multiply, so logs serve."""
    quantiles, cuts = profile.get("quantiles", {}), [x for x in tested["cuts"] if x > 0]
    if not cuts or "0.75" not in quantiles or quantiles.get("0.25", 0) <= 0:
        return None
    median = quantiles["0.5"]
    stray = tested["near"] <= STRAY_ROWS * (profile["n"] - profile["missing"])
    spread = max(
        math.log(quantiles[upper] / quantiles[lower]) / width
        for lower, upper, width in _SPREADS
        if upper in quantiles and quantiles.get(lower, 0) > 0
    )
    cut = min(cuts, key=lambda x: abs(math.log(x / median)))
    far = FAR_BELOW if cut < median and tested["low_values"] else FAR
    return cut if stray and spread and abs(math.log(cut / median)) >= far * spread else None


def _unseen_category(model: str, column: str, rows: int, audited: int) -> Finding:
    judge = high if rows >= 0.05 * audited else medium if rows >= 0.005 * audited else low
    return judge(
        "unseen_category",
        f"In {rows:,} of {audited:,} rows, {text.named(column)} holds a category that "
        f"{text.named(model)} was not trained on, so its answers there may be wrong. Check that "
        "the column is coded as it was in training.",
        model=model,
        column=column,
    )


def _repeated_patients(repeats: RepeatedPatients, audited: int) -> Finding:
    rows, patients, column = repeats["rows"], repeats["patients"], repeats["column"]
    widening = math.sqrt(repeats["design_effect"])
    which = f"The {rows:,} rows" if rows == audited else f"A sample's {rows:,} rows"
    effect = "Here that changes the intervals of accuracy little, but counts are of rows."
    if widening >= 1.1:
        effect = f"The intervals should be about {widening:.1f} times as wide as they are shown."
    # The share of the whole table's rows that repeat a patient, roughly.
    repeated = (rows - patients) / rows * audited / rows
    judge = high if widening >= 1.5 else medium if widening >= 1.1 or repeated >= 0.05 else low
    return judge(
        "repeated_patients",
        f"{which} seem to come from {text.count(patients, 'patient')}, going by "
        f"{text.named(column)}, but each row was counted as a different patient. {effect} "
        f"Audit again with --patient {column}.",
        column=column,
    )
