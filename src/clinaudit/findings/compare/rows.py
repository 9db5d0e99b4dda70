"""A comparison's changes as flat rows with their words, for its findings and its tables."""

from collections.abc import Iterator
from typing import NamedTuple

from clinaudit import text
from clinaudit.findings.figure_names import describe
from clinaudit.results.compare import Change, Changes, CompareData, ModelChanges
from clinaudit.stats import Estimate

_COHORT = {
    "prevalence": "prevalence",
    "censored": "the share censored before the horizon",
    "coverage": "the protocol's coverage",
    "accuracy": "the protocol's accuracy",
}


class Row(NamedTuple):
    """A figure's name and its change. `group` is a column and a value, or None for everyone."""

    label: str
    change: Change
    path: tuple[str, ...] = ()
    group: tuple[str, str] | None = None

    @property
    def styles(self) -> tuple[str, str]:
        """Of the figure, and of a difference in it."""
        return ("percent", "points") if "k" in self.change["new"] else ("fine", "fine")

    @property
    def size(self) -> float:
        """How far it moved, either way."""
        return abs(self.change["difference"]["value"] or 0.0)

    @property
    def movement(self) -> str:
        """``from 75% (6 of 8) to 37.5% (3 of 8)``."""
        return f"from {_figure(self.change['old'])} to {_figure(self.change['new'])}"

    @property
    def sentence(self) -> str:
        """The change with its interval, without a capital or a full stop."""
        change = text.phrase(self.change["difference"], self.styles[1])
        return f"{self.label} went {self.movement}, a change of {change}"


def _figure(estimate: Estimate) -> str:
    # The counts beside a weighted share do not give it, and in a sentence would look like a slip.
    if "k" in estimate and estimate.get("weighted"):
        return f"an estimated {text.percent(estimate['value'])}"
    return text.share(estimate) if "k" in estimate else text.figure(estimate["value"], "fine")


def model_label(name: str, model: ModelChanges) -> str:
    """A model's name, with its former one if that differs."""
    was = "" if model["was"] == name else f" (against {text.named(model['was'])})"
    return text.named(name) + was


def cohort_rows(data: CompareData) -> list[Row]:
    """The changes in the patients."""
    labels = _COHORT | {"prevalence": "the risk by the horizon"} if "horizon" in data else _COHORT
    return [Row(label, data["cohort"][k]) for k, label in labels.items() if k in data["cohort"]]


def model_rows(model: ModelChanges) -> Iterator[Row]:
    """The overall figures, then those of the groups, worst first."""
    yield from overall_rows(model)
    for rows in group_rows(model).values():
        yield from rows


def overall_rows(changes: Changes, group: tuple[str, str] | None = None) -> Iterator[Row]:
    """The figures of everyone, or of everyone in one group."""
    for section in ("relative", "performance", "calibration"):
        for key, change in changes[section].items() if section in changes else ():
            yield Row(describe([section, key]), change, (section, key), group)


def group_rows(model: ModelChanges) -> dict[tuple[str, str], list[Row]]:
    """Each group's figures, with the worst group, and within it the worst figure, first."""
    groups = {
        (column, value): sorted(overall_rows(changes, (column, value)), key=_worst_first)
        for column, values in model.get("groups", {}).items()
        for value, changes in values.items()
    }
    return dict(sorted(groups.items(), key=lambda group: _worst_first(group[1][0])))


def _worst_first(row: Row) -> tuple[int, float]:
    """Clear falls by their size; the rest by the interval's upper end, so noise does not lead."""
    if row.change["verdict"] == "worse":
        return 0, -row.size
    upper = row.change["difference"]["high"]
    return (2, 0.0) if upper is None else (1, upper)
