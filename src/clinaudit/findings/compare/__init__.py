"""The findings of a comparison: the inputs first, since a broken feed can raise the figures."""

from collections.abc import Iterator

from clinaudit import text
from clinaudit.findings.compare import figures, inputs
from clinaudit.findings.compare.rows import cohort_rows, model_rows
from clinaudit.findings.finding import low
from clinaudit.results import Finding
from clinaudit.results.compare import CompareData


def findings(data: CompareData) -> Iterator[Finding]:
    """What changed in the inputs, for whom each model got worse, and only then what improved."""
    of_inputs = list(inputs.findings(data.get("input_check")))
    broken = any(finding["severity"] != "low" for finding in of_inputs)
    yield from of_inputs
    yield from figures.findings(data, inputs_changed=broken)
    for row in cohort_rows(data):
        if row.change["verdict"] == "moved":
            yield low("cohort_changed", f"In the cohort, {row.sentence}.")
    yield low("pairing", _pairing(data))


def _pairing(data: CompareData) -> str:
    old, new = data["audited"]["old"], data["audited"]["new"]
    if not data["same_cohort"]:
        return (
            f"The audits are not of the same rows in the same order ({old:,} rows, then {new:,}), "
            "so the differences are unpaired, and may come from the patients as well as the model."
        )
    rows = {name: list(model_rows(model)) for name, model in data["models"].items()}
    paired = [name for name in rows if any(x.change["method"] == "paired" for x in rows[name])]
    opening = f"Both audits have the same {new:,} outcomes in the same order"
    bounded = "as wide as any pairing of the patients could make them"
    if not paired:
        return (
            f"{opening}, but neither holds both sets of predictions. So the differences are not "
            f"paired, and their intervals are {bounded}."
        )
    if all(x.change["method"] != "worst_pairing" for each in rows.values() for x in each):
        return f"{opening}, and the differences are paired."
    return (
        f"{opening}. For {text.named(*paired)}, the differences that the report marks so are "
        f"paired. The others are not, and their intervals are {bounded}."
    )
