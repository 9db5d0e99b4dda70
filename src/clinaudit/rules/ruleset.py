"""The rule set: a clinical protocol, or the rules extracted from a model."""

from __future__ import annotations

import hashlib
import io
import json
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, fields, is_dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from ruamel.yaml import YAML

from clinaudit.documents import MAX_BYTES
from clinaudit.errors import ClinauditWarning, InputError, quoted
from clinaudit.files import StrPath, write_together
from clinaudit.rules.evaluation.columns import Columns, Feature
from clinaudit.rules.evaluation.decisions import Decisions, decide
from clinaudit.rules.evaluation.explanations import explain
from clinaudit.rules.evaluation.ranges import Ranges
from clinaudit.rules.evaluation.reasons import reasons
from clinaudit.rules.evaluation.wording import Wording
from clinaudit.rules.language.conditions import Atom, Compare, Condition, Member, atoms
from clinaudit.rules.language.formulas import inputs
from clinaudit.rules.language.schema import MAX_RULES
from clinaudit.rules.language.scores import Score
from clinaudit.rules.language.tokens import MAX_LENGTH
from clinaudit.tables import find_column, label_key, match_column, open_table

FORMAT = 1
OTHERWISE = "Otherwise"


@dataclass(frozen=True)
class Rule:
    name: str
    condition: Condition
    outcome: str


@dataclass(frozen=True, repr=False)
class RuleSet:
    """Rules that give each patient an outcome, or abstain.

    Get one from :func:`load_protocol`, :func:`extract_rules` or :func:`rules_from_tree`.
    ``name``, ``outcomes``, ``hash``, :meth:`apply`, :meth:`explain`, :meth:`to_yaml`,
    :meth:`save` and ``str()`` are public; the other members are internal.
    """

    name: str
    rules: tuple[Rule, ...]
    otherwise: str | None = None
    ordered: bool = False
    eligible: Condition | None = None
    features: tuple[Feature, ...] = ()
    scores: tuple[Score, ...] = ()
    source: str | None = None
    description: str | None = None

    def apply(self, data: Any) -> pd.DataFrame:
        """Each row's ``outcome`` and the ``rule`` that gave it; both missing for an abstention.

        ``data`` is a path; a pandas, Polars or Arrow table; or one patient as a dictionary.
        """
        rules, columns = self._open(data)
        return _like(data, rules.report(columns))

    def explain(self, data: Any) -> pd.DataFrame:
        """As :meth:`apply`, with each row's ``reason`` in words and each score's points."""
        rules, columns = self._open(data)
        return _like(data, rules.report(columns, explained=True))

    def to_yaml(self) -> str:
        """The text of a protocol file that decides every row as this rule set does."""
        writer, text = YAML(typ="safe", pure=True), io.StringIO()
        writer.width, writer.allow_unicode = 100_000, True
        writer.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
        document = self.to_dict()
        writer.dump(document, text)
        return text.getvalue()

    def save(self, path: StrPath) -> None:
        """Write a protocol file."""
        text = self.to_yaml()
        longest = max((len(str(rule.condition)) for rule in self.rules), default=0)
        if len(self.rules) > MAX_RULES or len(text.encode()) > MAX_BYTES or longest > MAX_LENGTH:
            raise InputError(
                f"{quoted(self.name)} is too large to be read back: a protocol file holds at most "
                f"{MAX_RULES:,} rules in {MAX_BYTES:,} bytes, and {MAX_LENGTH:,} characters in a "
                "condition. Use fewer leaves."
            )
        write_together(Path(path).parent, {Path(path).name: text})

    @cached_property
    def outcomes(self) -> list[str]:
        """The labels that it can give."""
        spellings: dict[str | None, str] = {}
        for outcome in self._outcome_of_each_rule():
            spellings.setdefault(label_key(outcome), outcome)
        return list(spellings.values())

    @cached_property
    def hash(self) -> str:
        """SHA-256 of what decides patients. Titles, units, comments and layout do not count."""
        document = self.to_dict()
        meaning = {
            "rules": [(rule["if"], label_key(rule["then"])) for rule in document["rules"]],
            "otherwise": label_key(self.otherwise),
            "ordered": self.ordered,
            "eligible": document.get("eligible"),
            "features": sorted(
                (x.feature.casefold(), sorted(map(str, x.missing)), str(x.formula))
                for x in self.features
                if x.missing or x.formula
            ),
            "scores": [
                (score.name, [([x.to_dict() for x in i.axes], i.table) for i in score.items])
                for score in self.scores
            ],
        }
        text = json.dumps(meaning, ensure_ascii=False).casefold()
        return hashlib.sha256(text.encode()).hexdigest()

    def __str__(self) -> str:
        return Wording(self).document()

    def __repr__(self) -> str:
        return f"<RuleSet {self.name!r}: {len(self.rule_names)} rules>"

    @cached_property
    def rule_names(self) -> list[str]:
        return [rule.name for rule in self.rules] + [OTHERWISE] * (self.otherwise is not None)

    @cached_property
    def outcome_codes(self) -> list[int]:
        """For each of ``rule_names``, a position in ``outcomes``."""
        keys = [label_key(outcome) for outcome in self.outcomes]
        return [keys.index(label_key(outcome)) for outcome in self._outcome_of_each_rule()]

    def _outcome_of_each_rule(self) -> list[str]:
        last = [] if self.otherwise is None else [self.otherwise]
        return [rule.outcome for rule in self.rules] + last

    def atoms(self, *, eligibility: bool = True) -> Iterator[Atom]:
        """Every comparison in the rules, the scores and the eligible population."""
        for rule in self.rules:
            yield from atoms(rule.condition)
        for score in self.scores:
            for item in score.items:
                yield from item.atoms()
        if eligibility and self.eligible is not None:
            yield from atoms(self.eligible)

    @cached_property
    def formulas(self) -> dict[str, list[str]]:
        """Each derived feature, with the features that its formula reads."""
        return {x.feature: list(inputs(x.formula)) for x in self.features if x.formula}

    def columns_behind(self, names: Iterable[str]) -> list[str]:
        """The table's columns that these features are, or are derived from."""
        found = dict.fromkeys(names)
        newest = list(found)
        while newest:
            read = dict.fromkeys(x for name in newest for x in self.formulas.get(name, ()))
            newest = [name for name in read if name not in found]
            found |= read
        derived = {*self.formulas, *(score.name for score in self.scores)}
        return [name for name in found if name not in derived]

    @cached_property
    def columns(self) -> list[str]:
        """The columns that a table must have."""
        return self.columns_behind([*(atom.feature for atom in self.atoms()), *self.formulas])

    @cached_property
    def categorical(self) -> dict[str, bool]:
        """For each feature whose kind the rules show, whether it is a category."""
        numbers = {name for read in self.formulas.values() for name in read}
        numbers |= {*self.formulas, *(score.name for score in self.scores)}
        numbers |= {atom.feature for atom in self.atoms() if isinstance(atom, Compare)}
        kinds = dict.fromkeys(numbers, False)
        for atom in self.atoms():
            if isinstance(atom, Member):
                text = any(isinstance(option, str) for option in atom.options)
                if text and atom.feature in numbers:
                    raise InputError(
                        f"{quoted(self.name)} treats {quoted(atom.feature)} both as a number and "
                        f"as a category ({atom}). Write numbers without quotes."
                    )
                kinds[atom.feature] = kinds.get(atom.feature, False) or text
        return kinds

    def bind(self, columns: Iterable[str], source: str = "The table") -> RuleSet:
        """This rule set with its features spelt as the table spells them."""
        columns, role = list(columns), f"used by {quoted(self.name)}"
        spelling = {x: find_column(columns, x, role=role, source=source) for x in self.columns}
        for feature in self.features:
            if feature.formula is None and feature.feature not in spelling:
                spelling[feature.feature] = (
                    match_column(columns, feature.feature) or feature.feature
                )
        declared = [x.feature for x in self.features] + [score.name for score in self.scores]
        owners = Counter(spelling.get(name, name) for name in declared)
        owners.update(x for k, x in spelling.items() if x in declared and x not in spelling)
        if twice := [name for name, count in owners.items() if count > 1]:
            raise InputError(
                f"{quoted(self.name)} gives two meanings to the column {quoted(twice[0])} of "
                f"{source}. Declare it once, and give a formula or score a name of its own."
            )
        return self.renamed(spelling)

    def renamed(self, spelling: Mapping[str, str]) -> RuleSet:
        changes = {old: new for old, new in spelling.items() if old != new}
        return _renamed(self, changes) if changes else self

    def view(self, frame: pd.DataFrame, source: str = "The table") -> Columns:
        """A table as this bound rule set, and any extracted under it, reads it."""
        return Columns(frame, self.features, self.scores, self.categorical, source)

    def report(self, columns: Columns, *, explained: bool = False) -> pd.DataFrame:
        """The table of :meth:`apply`, or of :meth:`explain`, for a view."""
        if not explained:
            return self.verdicts(decide(self, columns), columns)
        found = explain(self, columns)
        return pd.concat([self.verdicts(found.decisions, columns), reasons(found, columns)], axis=1)

    def verdicts(self, decisions: Decisions, columns: Columns) -> pd.DataFrame:
        table = {
            "outcome": np.array([*self.outcomes, None], dtype=object)[decisions.outcome],
            "rule": np.array([*self.rule_names, None], dtype=object)[decisions.rule.clip(-1)],
        }
        return pd.DataFrame(table, index=columns.frame.index, dtype=object)

    def to_dict(self) -> dict[str, Any]:
        """The content of its protocol file."""
        features = {
            x.feature: {
                "unit": x.unit,
                "missing": list(x.missing) or None,
                "formula": x.formula and str(x.formula),
            }
            for x in self.features
        }
        document = {
            "format": FORMAT,
            "name": self.name,
            "source": self.source,
            "description": self.description,
            "ordered": self.ordered or None,
            "eligible": self.eligible and str(self.eligible),
            "features": features or None,
            "scores": {score.name: score.to_dict() for score in self.scores} or None,
            "rules": [
                {"name": rule.name, "if": str(rule.condition), "then": rule.outcome}
                for rule in self.rules
            ],
            "otherwise": self.otherwise,
        }
        return _without_blanks(document)

    def _open(self, data: Any) -> tuple[RuleSet, Columns]:
        if isinstance(data, Mapping) and all(map(pd.api.types.is_scalar, data.values())):
            data = {name: [value] for name, value in data.items()}
        table = open_table(data)
        rules = self.bind(table.columns, table.name)
        columns = rules.view(table.read(rules.columns or table.columns[:1]), table.name)
        for caution in Ranges.of(rules, columns).cautions(rules, table.columns):
            warnings.warn(caution, ClinauditWarning, stacklevel=3)
        return rules, columns


def _like(data: Any, table: pd.DataFrame) -> pd.DataFrame:
    """Give a result the index of the caller's DataFrame, so that the two line up."""
    if isinstance(data, pd.DataFrame) and len(data) == len(table):
        return table.set_axis(data.index)
    return table.reset_index(drop=True)


def _renamed(node: Any, changes: Mapping[str, str]) -> Any:
    """A copy of any part of a rule set in which every ``feature`` field is respelt."""
    if isinstance(node, tuple):
        return tuple(_renamed(part, changes) for part in node)
    if not is_dataclass(node) or isinstance(node, type):
        return node
    parts = {field.name: _renamed(getattr(node, field.name), changes) for field in fields(node)}
    if "feature" in parts:
        parts["feature"] = changes.get(parts["feature"], parts["feature"])
    return replace(node, **parts)


def _without_blanks(node: Any) -> Any:
    if isinstance(node, dict):
        return {_without_blanks(k): _without_blanks(x) for k, x in node.items() if x is not None}
    if isinstance(node, list):
        return [_without_blanks(x) for x in node]
    return int(node) if isinstance(node, float) and node.is_integer() and abs(node) < 1e15 else node
