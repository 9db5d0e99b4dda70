"""Changes in the inputs, in words."""

from collections.abc import Iterator

from clinaudit import text
from clinaudit.findings.finding import high, low, medium
from clinaudit.results import Finding
from clinaudit.results.audit_inputs import ColumnProfile
from clinaudit.results.compare import InputChange, InputCheck
from clinaudit.tables import label_key

# These can come from a real change in the patients, or from how the audit was set up.
_DOUBTS = ("shift", "absent", "no_outcome")
_MUCH_MISSING = 0.25
_MOST_LISTED = 4
_ROWS = {
    "no_prediction": "Rows left out for want of a prediction",
    "no_outcome": "Rows left out for want of an outcome",
    "protocol_lacks_value": "Rows that the protocol cannot decide for want of a value",
}


def findings(check: InputCheck | None) -> Iterator[Finding]:
    """Each change; then what could not be checked, or that nothing was found."""
    for change in check["changes"] if check else ():
        subject = {"feature": change["column"]} if change["column"] else {}
        make = medium if _is_doubt(change) else high
        yield make("input_changed", sentence(change), change=change["change"], **subject)
    if not (check and check["profiled"]):
        yield low(
            "inputs_unchecked",
            "The inputs could not be checked for other units, ranges or categories, since an audit "
            "was stored without their profile. A broken feed can raise the figures. Audit both "
            "tables again to check them.",
        )
        return
    if alone := check["unchecked"]:
        yield low(
            "inputs_unchecked",
            f"Only one audit describes {text.named(*alone)}, so no change there would show.",
        )
    if not check["checked"]:
        yield low("inputs_unchecked", "The audits have no input in common that could be checked.")
    elif not check["changes"]:
        yield low(
            "inputs_alike",
            f"No large change shows in the missing share, range or categories of the "
            f"{text.count(len(check['checked']), 'input')} checked. A small one would not show.",
        )


def sentence(change: InputChange) -> str:
    """What happened to one input."""
    kind, old, new = change["change"], change["old"], change["new"]
    name = text.named(change["column"] or "")
    if kind == "absent":
        return f"The input {name} is no longer in the table."
    if kind == "blank" or old is None or new is None:
        was = f"it had a value in {old['n'] - old['missing']:,} of {old['n']:,}" if old else ""
        return f"The input {name} is now blank in every row; before, {was or 'it had values'}."
    if kind in _ROWS:
        return f"{_ROWS[kind]} rose from {_missing(old)} to {_missing(new)}."
    if kind == "missing":
        return f"The input {name} is now blank in {_missing(new)} of rows, against {_missing(old)}."
    if kind == "kind":
        now, was = ("numbers" if x["kind"] == "number" else "text" for x in (new, old))
        return f"The input {name} now holds {now}, where it held {was}."
    if kind == "categories":
        return f"The input {name} has other values: {_categories(old, new)}."
    if kind == "constant":
        value = next(iter(new["quantiles"].values()))
        return f"The input {name} is now {value:g} in most rows. It had {summary(old)}."
    cause = "Check its units and its feed." if kind == "range" else "The patients may differ."
    return f"The input {name} has moved: it had {summary(old)}, and now {summary(new)}. {cause}"


def summary(column: ColumnProfile) -> str:
    """A column's commonest values, or its median and range."""
    if categories := column.get("categories"):
        known = column["n"] - column["missing"]
        commonest = sorted(categories, key=lambda value: -categories[value])[:_MOST_LISTED]
        return text.joined(
            f"{text.named(x)} in {text.percent(categories[x] / known)}" for x in commonest
        )
    quantiles = column.get("quantiles", {})
    if "0.5" not in quantiles:
        return "too few values to describe"
    for lower, upper, part in (("0.05", "0.95", "90%"), ("0.25", "0.75", "half")):
        if lower in quantiles and upper in quantiles:
            ends = f"{quantiles[lower]:g} to {quantiles[upper]:g}"
            return f"a median of {quantiles['0.5']:g} (middle {part}: {ends})"
    return f"a median of {quantiles['0.5']:g}"


def _is_doubt(change: InputChange) -> bool:
    old, new = change["old"], change["new"]
    if old and new and change["change"] in ("missing", "no_prediction", "protocol_lacks_value"):
        return new["missing"] / new["n"] - old["missing"] / old["n"] < _MUCH_MISSING
    return change["change"] in _DOUBTS


def _missing(column: ColumnProfile) -> str:
    share = text.percent(column["missing"] / column["n"])
    return f"{share} ({column['missing']:,} of {column['n']:,})"


def _categories(old: ColumnProfile, new: ColumnProfile) -> str:
    parts = []
    for these, those, what in ((new, old, "now common"), (old, new, "now rare or gone")):
        known = set(map(label_key, those["categories"]))
        if names := [text.named(x) for x in these["categories"] if label_key(x) not in known]:
            verb = "is" if len(names) == 1 else "are"
            if len(names) > _MOST_LISTED:
                names[_MOST_LISTED:] = [f"{len(names) - _MOST_LISTED:,} more"]
            parts.append(f"{text.joined(names)} {verb} {what}")
    return "; ".join(parts)
