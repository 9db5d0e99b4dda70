"""Checks a protocol, alone or against a table."""

from pathlib import Path

from clinaudit.files import StrPath, sha256
from clinaudit.results import Result
from clinaudit.results.check import CheckData, Conflict, Region, RowCounts
from clinaudit.rules.checking.flaws import Flaws, Patients
from clinaudit.rules.evaluation.columns import TRUE, Columns
from clinaudit.rules.evaluation.decisions import ABSTENTIONS, CONFLICT, NO_RULE, decide
from clinaudit.rules.evaluation.ranges import Ranges
from clinaudit.rules.evaluation.wording import Wording
from clinaudit.rules.language.conditions import Condition
from clinaudit.rules.language.mapping import OutcomeMap
from clinaudit.rules.loading import load_protocol
from clinaudit.rules.ruleset import RuleSet
from clinaudit.stats import proportion
from clinaudit.tables import MissingValues, name_key, open_table


class CheckResult(Result[CheckData]):
    """What `check_protocol` found: a protocol's `conflicts`, `unreachable` rules and `gaps`."""

    KIND = "check"

    @property
    def passed(self) -> bool:
        """Whether the search ended with no conflict and no unreachable rule. Gaps are allowed."""
        return self.data["passed"]


def check_protocol(
    protocol: StrPath | RuleSet,
    data: object = None,
    *,
    sheet: str | None = None,
    encoding: str | None = None,
    missing: MissingValues = None,
    outcome_map: OutcomeMap | None = None,
) -> CheckResult:
    """Find a protocol's conflicts, unreachable rules and gaps, and put it in plain language.

    The search covers every possible patient. A conflict is two rules that give one patient
    different outcomes, an unreachable rule can decide nobody, and a gap is a kind of eligible
    patient for whom every rule is false. None of this shows that the protocol is clinically right.

    Parameters
    ----------
    protocol : path or RuleSet
        The protocol to check.
    data : path or table, optional
        A CSV, Excel or Parquet file, or a pandas, Polars or Arrow table. With it, the check also
        counts the rows of each rule, conflict and gap, and warns of units and categories that do
        not fit.
    sheet : str, optional
        The sheet to read, if `data` is a workbook.
    encoding : str, optional
        The encoding of `data`, such as `cp1252`, if it is not UTF-8.
    missing : str or list of str, optional
        Cells to read as missing in every column, such as `UNK` or `-99`.
    outcome_map : dict, optional
        What a protocol's outcomes mean in the truth's labels: `{"poor": 1, "fair": "abstain"}`.

    Returns
    -------
    CheckResult
        The first 20 flaws of each kind, and whether the protocol `passed`.

    Examples
    --------
    >>> from clinaudit import parse_protocol
    >>> rules = parse_protocol("format: 1\\nrules: [{if: T < 37, then: 0}, {if: T > 37, then: 1}]")
    >>> [gap["where"] for gap in check_protocol(rules)["gaps"]]
    ['T is 37']
    """
    loaded = load_protocol(protocol).mapped(outcome_map)
    inputs = {} if isinstance(protocol, RuleSet) else {Path(protocol).name: sha256(protocol)}
    rows = None
    cautions: list[str] = []
    if data is None:
        rules = loaded.bind({name_key(x): x for x in reversed(loaded.columns)}.values())
    else:
        table = open_table(data, sheet=sheet, encoding=encoding, missing=missing)
        rules, inputs = loaded.bind(table.columns, table.name), inputs | table.sha256
        columns = rules.view(table.read(rules.columns or table.columns[:1]), table.name)
        cautions += Ranges.of(rules, columns).cautions(rules, table.columns)
        rows = _DecidedRows(rules, columns)
    flaws, words = Flaws(rules), Wording(rules)

    def region(patients: Patients, code: int, *conditions: Condition | None) -> Region:
        n = rows.count(code, *conditions) if rows else None
        where = words.condition(patients.condition) if patients.condition else None
        return {"where": where, "certain": patients.certain or bool(n), "n": n}

    conflicts: list[Conflict] = [
        {
            "rules": [first.name, second.name],
            "outcomes": [first.outcome, second.outcome],
            **region(patients, CONFLICT, first.condition, second.condition),
        }
        for first, second, patients in flaws.first_few("conflicts", flaws.conflicts())
    ]
    unreachable = flaws.first_few("unreachable", flaws.unreachable())
    gaps = [region(x, NO_RULE, x.condition) for x in flaws.first_few("gaps", flaws.gaps())]
    faults = [
        unreachable,
        any(conflict["certain"] for conflict in conflicts),
        rows and rows.count(CONFLICT),
        {"conflicts", "unreachable"}.intersection(flaws.unfinished),
        "conflicts" in flaws.more,
    ]
    figures: CheckData = {
        "inputs": inputs,
        "protocol": {
            "name": rules.name,
            "source": rules.source,
            "description": rules.description,
            "hash": loaded.hash,
            "columns": rules.columns,
            "notes": list(words.preamble()),
            "scores": {
                score.name: {item.name: list(words.item_rows(score, item)) for item in score.items}
                for score in rules.scores
            },
            "rules": [
                {**row, "n": rows.count(i) if rows else None}
                for i, row in enumerate(words.rule_rows())
            ],
            "text": words.document(),
        },
        "data": rows.counts() if rows else None,
        "passed": not any(faults),
        "conflicts": conflicts,
        "unreachable": unreachable,
        "gaps": gaps,
        "more": flaws.more,
        "unfinished": flaws.unfinished,
    }
    return CheckResult._build(figures, cautions=cautions)


class _DecidedRows:
    """A table's rows under the protocol."""

    def __init__(self, rules: RuleSet, columns: Columns) -> None:
        self.rules, self.columns = rules, columns
        self.rule = decide(rules, columns, mark_conflicts=True).rule

    def count(self, code: int, *conditions: Condition | None) -> int:
        """The rows with this rule, or this code in place of one, that meet all the conditions."""
        rows = self.rule == code
        for condition in filter(None, conditions):
            rows &= self.columns.evaluate(condition) == TRUE
        return int(rows.sum())

    def counts(self) -> RowCounts:
        return {
            "coverage": proportion(int((self.rule >= 0).sum()), self.columns.n, "no rows"),
            "abstentions": {text: self.count(code) for code, text in ABSTENTIONS.items()},
            "conflicts": self.count(CONFLICT),
            "missing": {name: int(self.columns.missing(name).sum()) for name in self.rules.columns},
        }
