"""A rule base: rules with the features and scores that they use, apart from any table."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, fields, is_dataclass, replace
from functools import cached_property
from typing import Any, Self

from clinaudit.errors import InputError, quoted
from clinaudit.rules.language.conditions import Atom, Compare, Condition, Member, atoms
from clinaudit.rules.language.formulas import Formula, inputs
from clinaudit.rules.language.scores import Score
from clinaudit.tables import find_column, label_key, match_column

FORMAT = 1
OTHERWISE = "Otherwise"


@dataclass(frozen=True)
class Feature:
    """What a protocol declares about a column, or the formula of a derived feature."""

    feature: str
    unit: str | None = None
    missing: tuple[float | str, ...] = ()
    formula: Formula | None = None


@dataclass(frozen=True)
class Rule:
    """If the condition holds, then the outcome."""

    name: str
    condition: Condition
    outcome: str


@dataclass(frozen=True, repr=False)
class RuleBase:
    """What a protocol file says. `RuleSet` adds the ways to apply, word and store it."""

    name: str
    rules: tuple[Rule, ...]
    otherwise: str | None = None
    ordered: bool = False
    eligible: Condition | None = None
    features: tuple[Feature, ...] = ()
    scores: tuple[Score, ...] = ()
    source: str | None = None
    description: str | None = None
    # Stored rule sets that lack these fields get the defaults, which the class holds.
    score_formulas: tuple[Feature, ...] = ()  # the formulas that read a score; not in `features`
    outcome_words: tuple[tuple[str, str], ...] = ()

    @property
    def labels(self) -> dict[str, str]:
        """The words for coded outcomes, by the outcome as it is shown: ``{"1": "diabetes"}``."""
        return dict(self.outcome_words)

    def word(self, outcome: object) -> str:
        """An outcome in the protocol's words, however it is spelt; as it is if there are none."""
        words = {label_key(label): word for label, word in self.outcome_words}
        return words.get(label_key(outcome), str(outcome))

    @cached_property
    def outcomes(self) -> list[str]:
        """The labels that it can give."""
        spellings: dict[str | None, str] = {}
        for outcome in self._outcome_of_each_rule():
            spellings.setdefault(label_key(outcome), outcome)
        return list(spellings.values())

    @cached_property
    def rule_names(self) -> list[str]:
        """The rules' names in order, then `Otherwise` if there is such an outcome."""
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

    @property
    def score_names(self) -> list[str]:
        """The names by which rules use the scores' totals."""
        return [score.name for score in self.scores]

    @property
    def total_names(self) -> list[str]:
        """The scores, then the formulas that read them."""
        return [*self.score_names, *(x.feature for x in self.score_formulas)]

    @property
    def derived(self) -> list[str]:
        """The features that are calculated, and not read: formulas, then totals."""
        return [*self.formulas, *self.total_names]

    @property
    def declared(self) -> tuple[Feature, ...]:
        """All that the file lists under ``features``."""
        return self.features + self.score_formulas

    @cached_property
    def formulas(self) -> dict[str, list[str]]:
        """Each feature that is derived from columns alone, with what its formula reads."""
        return {x.feature: list(inputs(x.formula)) for x in self.features if x.formula}

    @cached_property
    def formula_inputs(self) -> dict[str, list[str]]:
        """As `formulas`, with those that read a score."""
        return {x.feature: list(inputs(x.formula)) for x in self.declared if x.formula}

    def behind(self, names: Iterable[str]) -> list[str]:
        """These features, and all that their formulas read. A score's items are not followed."""
        reached = dict.fromkeys(names)
        newest = list(reached)
        while newest:
            read = dict.fromkeys(x for name in newest for x in self.formula_inputs.get(name, ()))
            newest = [name for name in read if name not in reached]
            reached |= read
        return list(reached)

    def columns_behind(self, names: Iterable[str]) -> list[str]:
        """The table's columns that these features are, or are derived from."""
        derived = set(self.derived)
        return [name for name in self.behind(names) if name not in derived]

    @cached_property
    def columns(self) -> list[str]:
        """The columns that a table must have."""
        return self.columns_behind([*(atom.feature for atom in self.atoms()), *self.formula_inputs])

    @cached_property
    def categorical(self) -> dict[str, bool]:
        """For each feature whose kind the rules show, whether it is a category."""
        numbers = {name for read in self.formula_inputs.values() for name in read}
        numbers |= set(self.derived)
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

    def bind(self, columns: Iterable[str], source: str = "The table") -> Self:
        """This rule set with its features spelt as the table spells them."""
        columns, role = list(columns), f"used by {quoted(self.name)}"
        spelling = {x: find_column(columns, x, role=role, source=source) for x in self.columns}
        for feature in self.features:
            if feature.formula is None and feature.feature not in spelling:
                spelling[feature.feature] = (
                    match_column(columns, feature.feature) or feature.feature
                )
        declared = [x.feature for x in self.features] + self.total_names
        owners = Counter(spelling.get(name, name) for name in declared)
        owners.update(x for k, x in spelling.items() if x in declared and x not in spelling)
        if twice := [name for name, count in owners.items() if count > 1]:
            raise InputError(
                f"{quoted(self.name)} gives two meanings to the column {quoted(twice[0])} of "
                f"{source}. Declare it once, and give a formula or score a name of its own."
            )
        return self.renamed(spelling)

    def renamed(self, spelling: Mapping[str, str]) -> Self:
        """This rule set with its features respelt, from old names to new."""
        changes = {old: new for old, new in spelling.items() if old != new}
        return _renamed(self, changes) if changes else self

    def to_dict(self) -> dict[str, object]:
        """The content of its protocol file."""
        features = {
            x.feature: {
                "unit": x.unit,
                "missing": list(x.missing) or None,
                "formula": x.formula and str(x.formula),
            }
            for x in self.declared
        }
        document = {
            "format": FORMAT,
            "name": self.name,
            "source": self.source,
            "description": self.description,
            "ordered": self.ordered or None,
            "eligible": self.eligible and str(self.eligible),
            "labels": self.labels or None,
            "features": features or None,
            "scores": {score.name: score.to_dict() for score in self.scores} or None,
            "rules": [
                {"name": rule.name, "if": str(rule.condition), "then": rule.outcome}
                for rule in self.rules
            ],
            "otherwise": self.otherwise,
        }
        return _without_blanks(document)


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
