"""An audit's sections on subgroups, failures, risks and ways to deploy."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from markupsafe import Markup

from clinaudit.adherence.decisions.figures import SMALL_GROUP
from clinaudit.cohort.groups import CROSS, MISSING
from clinaudit.report import text
from clinaudit.report.audit import utility_charts
from clinaudit.report.html import render

Json = Mapping[str, Any]

MAX_PLOTTED = 30
MAX_NAMED = 3
TABLED_THRESHOLDS = (0.1, 0.3, 0.5)
TABLED_CUTS = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8)


def findings(data: Json) -> list[str]:
    """A harmed subgroup comes first."""
    harms = list(_harms(data))
    found = [*harms, *_failures(data), *_miscalibration(data)]
    if not harms and any(x["tested"] for x in _having(data, "harms").values()):
        found.append(
            "No subgroup has a clearly higher share of new errors than the rest; "
            "small groups can hide a harm."
        )
    return found


def sections(data: Json) -> Markup:
    """Each section appears only if some model has its figures."""
    deployment, failures = _having(data, "deployment"), _having(data, "failures")
    calibration, thresholds = _having(data, "calibration"), _having(data, "thresholds")
    parts = []
    if groups := _having(data, "groups"):
        parts.append(_groups(data, groups))
    if failures:
        parts.append(render("utility_failures.html", failures=failures, sample=data.get("sample")))
    if calibration:
        chart = utility_charts.risks(calibration, thresholds, list(data["models"]))
        context = {"calibration": calibration, "thresholds": thresholds, "cuts": TABLED_CUTS}
        parts.append(render("utility_risks.html", chart=chart, **context))
    if deployment:
        parts.append(
            render(
                "utility_ways.html",
                deployment=deployment,
                errors=utility_charts.errors(deployment, list(data["models"])),
                curves=utility_charts.net_benefit(deployment, thresholds),
                ways=utility_charts.WAYS,
                tabled=TABLED_THRESHOLDS,
                risks=bool(thresholds),
                unit=_unit(data),
            )
        )
    return Markup("\n").join(parts)


def _having(data: Json, key: str) -> dict[str, Any]:
    return {name: model[key] for name, model in data["models"].items() if model.get(key)}


def _unit(data: Json) -> str:
    return "row" if data.get("patient") else "patient"


def _groups(data: Json, groups: Json) -> Markup:
    """The chart has room for the harmed subgroups and then the largest."""
    harms, first = _having(data, "harms"), next(iter(groups.values()))
    harmed = {name: {(x["group"], x["value"]) for x in harms[name]["harmed"]} for name in harms}
    flagged = set().union(*harmed.values())
    names = {(x, value): _group_name(x, value) for x, values in first.items() for value in values}
    ranked = sorted(names, key=lambda key: (key not in flagged, -first[key[0]][key[1]]["n"]))
    plotted = {key: _group_name(*key, between="\n") for key in names if key in ranked[:MAX_PLOTTED]}
    return render(
        "utility_groups.html",
        chart=utility_charts.subgroups(data["models"], plotted, harmed),
        groups=groups,
        names=names,
        harms=harms,
        harmed=harmed,
        shown=len(plotted),
        small=SMALL_GROUP,
        averaged=len(data["classes"]) > 2,
        unit=_unit(data),
    )


def _group_name(column: str, value: str, link: str = ": ", between: str = ", ") -> str:
    """An intersection's values, each beside its own column.

    >>> _group_name("Sex × Age", "f × under 50")
    'Sex: f, Age: under 50'
    """
    columns, values = column.split(CROSS), value.split(CROSS)
    pairs = zip(columns, values, strict=True) if len(columns) == len(values) else [(column, value)]
    return between.join(map(link.join, pairs))


def _where(harm: Json) -> str:
    return _group_name(harm["group"], harm["value"], " is ", " and ").replace(MISSING, "missing")


def _share(estimate: Json) -> str:
    return f"{text.percent(estimate['value'])} ({estimate['k']:,} of {estimate['n']:,})"


def _harms(data: Json) -> Iterator[str]:
    """The clearest harm in full; the next few are named."""
    harms = [(name, x) for name, found in _having(data, "harms").items() for x in found["harmed"]]
    if not harms:
        return
    (name, harm), *more = sorted(harms, key=lambda pair: pair[1]["p"])
    others = [f"where {_where(x)} ({model})" for model, x in more]
    if len(others) > MAX_NAMED:
        others[MAX_NAMED:] = [f"in {text.count(len(others) - MAX_NAMED, 'more group')}"]
    yield (
        f"Where {_where(harm)}, {name} keeps {_share(harm['relative_accuracy'])} of the "
        f"protocol's right decisions, against {text.percent(harm['rest']['value'])} elsewhere: "
        "a wider gap than chance explains."
        + (f" New errors are also clearly commoner {text.joined(others)}." if others else "")
    )


def _failures(data: Json) -> Iterator[str]:
    confirmed = [
        (name, rule)
        for name, failures in _having(data, "failures").items()
        for rule in failures["rules"]
        if rule["confirmed"]
    ]
    if confirmed:
        name, rule = min(confirmed, key=lambda pair: pair[1]["p_adjusted"])
        others = list(dict.fromkeys(model for model, _ in confirmed if model != name))
        yield (
            f"The new errors of {name} gather where {rule['if']}. In a held-out half, it undoes "
            f"{_share(rule['newly_wrong'])} of the protocol's right decisions there, and "
            f"{text.percent(rule['rest']['value'])} elsewhere."
            + (f" Those of {text.joined(others)} gather too." if others else "")
        )


def _miscalibration(data: Json) -> Iterator[str]:
    clauses = []
    for name, found in _having(data, "calibration").items():
        faults = _beside(found, "intercept", 0, "too high", "too low")
        reversed_ = _beside(found, "slope", 0, "reversed", None)
        faults += reversed_ or _beside(found, "slope", 1, "too extreme", "too moderate")
        if wrong := found["certain_wrong"]:
            faults.append(f"certain (0 or 1) yet wrong for {text.count(wrong, _unit(data))}")
        if faults:
            clauses.append(f"of {name} are {text.joined(faults)}")
    if clauses:
        yield f"Compared with what happened, the risks {'; those '.join(clauses)}."


def _beside(calibration: Json, key: str, ideal: float, below: str, above: str | None) -> list[str]:
    """The word for an interval that lies wholly on one side of the ideal, with its figure."""
    estimate = calibration[key]
    if estimate["low"] is None:
        return []
    word = below if estimate["high"] < ideal else above if estimate["low"] > ideal else None
    return [f"{word} ({key} {text.number(estimate['value'])})"] if word else []
