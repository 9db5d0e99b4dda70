"""For whom a model got worse or better since the approved audit."""

from collections.abc import Iterator, Sequence

from clinaudit import text
from clinaudit.findings.audit.wording import group_condition
from clinaudit.findings.compare.rows import Row, group_rows, model_label, model_rows, overall_rows
from clinaudit.findings.finding import high, low, medium
from clinaudit.results import Finding
from clinaudit.results.compare import CompareData, ModelChanges

# A model has three families of tests, each one-sided here. With this level, shared among the
# models, a comparison in which nothing changed raises an alarm in at most 3% of runs.
_LEVEL = 0.02
# The least fall, in a share or an area, that is high and that is medium.
_LARGE, _MATTERS = 0.05, 0.02
_CASES = ("performance", "sensitivity")
_PRECISION = ("performance", "precision")
_MOST_DESCRIBED = 3


def findings(data: CompareData, *, inputs_changed: bool) -> Iterator[Finding]:
    """Every model's falls, the largest first; then its rises, and what may be chance."""
    models, level = data["models"], _LEVEL / len(data["models"])
    falls = [pair for name in models for pair in _falls(name, models[name], level)]
    yield from (finding for _, finding in sorted(falls, key=lambda pair: -pair[0]))
    for name, model in models.items():
        if inputs_changed:
            yield from _fewer_cases(name, model)
        yield from _rises(name, model, inputs_changed)
        yield from _doubts(name, model)
    yield from _unmoved(models)


def _falls(name: str, model: ModelChanges, level: float) -> Iterator[tuple[float, Finding]]:
    """Findings, each with the size by which it is ranked."""
    label = model_label(name, model)
    overall = {row.path: row for row in overall_rows(model)}
    worse = [row for row in overall.values() if row.change["verdict"] == "worse"]
    # Missed cases lead. A calibration figure is on a scale of its own, and comes last.
    worse.sort(key=lambda x: (x.path != _CASES, x.path[0] == "calibration", -x.size))
    # With a rare outcome, one group's false alarms can halve everyone's precision. Ranked by
    # that, the overall fall would come before the group that caused it.
    ranked = (row for row in worse if row.path[0] != "calibration" and row.path != _PRECISION)
    size = max((row.size for row in ranked), default=0.0)
    if worse:
        also = f" Also worse: {_brief(worse[1:])}." if worse[1:] else ""
        words = f"Worse: for {label}, {worse[0].sentence}.{also}"
        yield size, _graded(worse, level, "model_worse", words, model=name)
    groups = [rows for rows in group_rows(model).values() if rows[0].change["verdict"] == "worse"]
    # When the whole model is worse, so are its groups, and the worst of them is so by chance.
    apart = [rows for rows in groups if not worse or _fell_further(rows, overall)]
    for rows in apart[:_MOST_DESCRIBED]:
        column, value = rows[0].group or ("", "")
        words = f"Worse where {_where(rows[0])}: for {label}, {rows[0].sentence}."
        subject = {"model": name, "group": column, "value": value}
        yield rows[0].size, _graded(rows, level, "group_worse", words, **subject)
    if rest := [rows[0] for rows in groups if rows not in apart[:_MOST_DESCRIBED]]:
        places = "; ".join(
            f"{_where(x)} ({x.label}, {text.figure(x.change['difference']['value'], 'points')})"
            for x in rest
        )
        words = f"{label} is also worse in these groups, worst first, in points: {places}."
        yield 0.0, _graded(rest, level, "group_worse", words, model=name)


def _fell_further(rows: Sequence[Row], overall: dict[tuple[str, ...], Row]) -> bool:
    """Whether some figure of a group fell clearly more than the same figure did for everyone."""
    return any(
        text.side(row.change["difference"], everyone.change["difference"]["value"] or 0.0) < 0
        for row in rows
        if row.change["verdict"] == "worse" and (everyone := overall.get(row.path))
    )


def _graded(rows: Sequence[Row], level: float, code: str, words: str, **subject: str) -> Finding:
    worse = (row for row in rows if row.change["verdict"] == "worse")
    sure = [row for row in worse if (row.change["p_adjusted"] or 0.0) < level]
    if not sure:
        return low(code, f"{words} The evidence is slight for so many tests.", **subject)
    size = max(_MATTERS if row.path[0] == "calibration" else row.size for row in sure)
    return (high if size >= _LARGE else medium if size >= _MATTERS else low)(code, words, **subject)


def _fewer_cases(name: str, model: ModelChanges) -> Iterator[Finding]:
    """Beside a changed input, fewer cases found is worth a look before it is beyond chance."""
    for row in overall_rows(model):
        fell = (row.change["difference"]["value"] or 0.0) <= -_LARGE
        if row.path == _CASES and fell and row.change["verdict"] != "worse":
            yield medium(
                "fewer_cases",
                f"The cases found by {model_label(name, model)} fell {row.movement}. With so few "
                "cases that could be chance, but it comes with a changed input.",
                model=name,
            )


def _rises(name: str, model: ModelChanges, inputs_changed: bool) -> Iterator[Finding]:
    label, rows = model_label(name, model), list(model_rows(model))
    if better := [row for row in rows if row.change["verdict"] == "better"]:
        if inputs_changed:
            lead = f"With an input changed, this does not show that {label} got better"
        elif any(row.change["verdict"] == "worse" for row in rows):
            lead = f"Beside what got worse, {label} gained elsewhere"
        else:
            lead = f"Better, for {label}"
        yield low("figures_rose", f"{lead}: {_brief(better)}.{_cases(rows, better)}", model=name)
    for row in (row for row in rows if row.change["verdict"] == "moved"):
        yield low(
            "figure_moved", f"Neither better nor worse: for {label}, {row.sentence}.", model=name
        )


def _cases(rows: Sequence[Row], said: Sequence[Row]) -> str:
    """Accuracy can rise while cases are lost, so no rise is told without them."""
    for row in (x for x in rows if x.path == _CASES and not x.group and x not in said):
        if row.change["verdict"] in ("possible", "no_clear_change"):
            return f" Its sensitivity went {row.movement}."
    return ""


def _doubts(name: str, model: ModelChanges) -> Iterator[Finding]:
    if possible := [row for row in model_rows(model) if row.change["verdict"] == "possible"]:
        names = [row.label + (f" where {_where(row)}" if row.group else "") for row in possible]
        yield low(
            "may_have_moved",
            f"For {model_label(name, model)}, {text.joined(_cut(names))} may have moved, though "
            "among so many figures chance could explain it.",
            model=name,
        )


def _unmoved(models: dict[str, ModelChanges]) -> Iterator[Finding]:
    still = [
        name
        for name, model in models.items()
        if not any(x.change["verdict"] in ("worse", "moved", "better") for x in model_rows(model))
    ]
    if same := [name for name in still if models[name]["identical"]]:
        verb = "makes" if len(same) == 1 else "make"
        yield low(
            "no_change", f"{text.named(*same)} {verb} the same decision on every row as before."
        )
    if others := [name for name in still if name not in same]:
        yield low(
            "no_clear_change",
            f"No figure of {text.named(*others)} moved beyond chance. That does not show that none "
            "changed.",
        )


def _where(row: Row) -> str:
    column, value = row.group or ("", "")
    return group_condition(column, value)


def _brief(rows: Sequence[Row]) -> str:
    def words(row: Row) -> str:
        old, new = (
            text.figure(x["value"], row.styles[0]) for x in (row.change["old"], row.change["new"])
        )
        return f"{row.label}{f' where {_where(row)}' if row.group else ''} from {old} to {new}"

    return text.joined(_cut([words(row) for row in rows]))


def _cut(parts: list[str]) -> list[str]:
    more = len(parts) - _MOST_DESCRIBED
    return (
        [*parts[:_MOST_DESCRIBED], f"{more:,} more in the report's tables"] if more > 1 else parts
    )
