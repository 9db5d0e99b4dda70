"""Reads a protocol file into a rule set."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import numpy as np

from clinaudit.documents import Document
from clinaudit.errors import InputError, listing, quoted
from clinaudit.files import StrPath
from clinaudit.rules.language.conditions import Missing, atoms
from clinaudit.rules.language.formulas import Formula
from clinaudit.rules.language.parser import parse_condition, parse_formula
from clinaudit.rules.language.rulebase import FORMAT, OTHERWISE, Feature, Rule
from clinaudit.rules.language.schema import (
    AxisEntry,
    FeatureEntry,
    ItemEntry,
    ProtocolFile,
    ScoreEntry,
)
from clinaudit.rules.language.scores import Axis, Categories, Cuts, Item, Score, Whether
from clinaudit.rules.ruleset import RuleSet
from clinaudit.tables import label_key, name_key

MAX_FORMULA_CHAIN = 6


def load_protocol(source: StrPath | RuleSet) -> RuleSet:
    """Read a protocol file.

    Parameters
    ----------
    source : path or RuleSet
        A YAML file in the protocol format. A rule set is returned as it is.

    Returns
    -------
    RuleSet
        The protocol, ready to apply or to audit against.

    Raises
    ------
    InputError
        If the file cannot be read. The message names the line.
    """
    if isinstance(source, RuleSet):
        return source
    return _Reader(Document.read(source)).rule_set()


def parse_protocol(text: str, source: str = "protocol") -> RuleSet:
    """Read the text of a protocol file.

    Parameters
    ----------
    text : str
        YAML in the protocol format.
    source : str, default "protocol"
        What messages call the text, and the name of a protocol that states none.

    Returns
    -------
    RuleSet
        The protocol, ready to apply or to audit against.

    Examples
    --------
    >>> text = "format: 1\\nrules: [{if: BMI >= 30, then: obese}]"
    >>> parse_protocol(text).outcomes
    ['obese']
    """
    return _Reader(Document.parse(text, source)).rule_set()


class _Reader:
    def __init__(self, document: Document) -> None:
        self.document = document
        self.file = document.validate(ProtocolFile, newest_format=FORMAT)
        self.inline: dict[str, Formula] = {}

    @contextmanager
    def at(self, *location: str | int) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise InputError(f"{self.document.place(*location)}: {error}") from error

    def rule_set(self) -> RuleSet:
        file = self.file
        if not file.rules and file.otherwise is None:
            raise InputError(f"{self.document.source} has no 'rules'.")
        names = [rule.name or f"Rule {i}" for i, rule in enumerate(file.rules, 1)]
        names = distinct_names([OTHERWISE] * (file.otherwise is not None) + names)[-len(names) :]
        rules = []
        for index, entry in enumerate(file.rules):
            with self.at("rules", index, "if"):
                condition = parse_condition(entry.condition, self.inline)
            rules.append(Rule(names[index], condition, entry.then))
        with self.at("eligible"):
            eligible = parse_condition(file.eligible, self.inline) if file.eligible else None
        scores = tuple(self.score(name, entry) for name, entry in file.scores.items())
        features = [self.feature(name, x or FeatureEntry()) for name, x in file.features.items()]
        features += [
            Feature(k, formula=x) for k, x in self.inline.items() if k not in file.features
        ]
        rule_set = RuleSet(
            name=file.name or Path(self.document.source).stem,
            rules=tuple(rules),
            otherwise=file.otherwise,
            ordered=file.ordered,
            eligible=eligible,
            features=tuple(features),
            scores=scores,
            source=file.source,
            description=file.description,
            outcome_words=tuple(file.labels.items()),
        )
        with self.at():
            rule_set = _use_declared_spellings(rule_set)
            _check_formulas(rule_set)
            rule_set = _set_apart_score_formulas(rule_set)
            _check_scores(rule_set)
        return rule_set

    def feature(self, name: str, entry: FeatureEntry) -> Feature:
        with self.at("features", name, "formula"):
            formula = None if entry.formula is None else parse_formula(entry.formula)
        return Feature(name, entry.unit, tuple(entry.missing), formula)

    def score(self, name: str, entry: ScoreEntry) -> Score:
        names = [
            x.name or " and ".join(y.feature or y.condition or "" for y in x.by or [x]) or "Item"
            for x in entry.items
        ]
        items = []
        for index, (item_name, item) in enumerate(
            zip(distinct_names(names), entry.items, strict=True)
        ):
            with self.at("scores", name, "items", index):
                items.append(self.item(item_name, item))
        return Score(name, tuple(items), entry.unit, tuple(entry.labels.items()))

    def item(self, name: str, entry: ItemEntry) -> Item:
        if entry.by and entry.model_fields_set & set(AxisEntry.model_fields):
            raise InputError("an item with 'by' lists all of its axes there.")
        axes = tuple(self.axis(axis) for axis in entry.by or [entry])
        shape = tuple(len(axis.bands()) for axis in axes)
        single = entry.condition is not None and not isinstance(entry.points, list)
        try:
            table = np.array([0, entry.points] if single else entry.points, dtype=float)
        except (ValueError, TypeError, OverflowError):
            table = np.array(np.nan)
        if table.shape != shape or not np.isfinite(table).all():
            raise InputError(
                f"the item {quoted(name)} needs {' × '.join(map(str, shape))} numbers as its "
                "'points': one for each band, where n cuts make n + 1 bands."
            )
        return Item(name, axes, tuple(table.ravel().tolist()))

    def axis(self, entry: AxisEntry) -> Axis:
        match entry.feature, entry.cuts, entry.categories, entry.condition:
            case None, None, None, str(condition):
                return Whether(parse_condition(condition, self.inline))
            case str(feature), list(cuts), None, None:
                if cuts != sorted(set(cuts)):
                    raise InputError(f"the cuts of {quoted(feature)} must rise.")
                return Cuts(feature, tuple(cuts), entry.closed)
            case str(feature), None, list(groups), None:
                keys = Counter(key for group in groups for key in set(map(label_key, group)))
                if repeated := [key for key, count in keys.items() if count > 1]:
                    raise InputError(f"{listing(repeated)} is in two bands of {quoted(feature)}.")
                return Categories(feature, _as_numbers(groups) or tuple(map(tuple, groups)))
        raise InputError("give 'feature' with either 'cuts' or 'categories', or else 'if'.")


def _as_numbers(groups: list[list[str]]) -> tuple[tuple[float, ...], ...] | None:
    """Categories such as stages 1 to 4 as numbers, so that a rule can also compare them."""
    if all(re.fullmatch(r"-?(0|[1-9]\d{0,14})(\.\d+)?", x) for group in groups for x in group):
        return tuple(tuple(map(float, group)) for group in groups)
    return None


def distinct_names(names: list[str]) -> list[str]:
    """The names, with repeats numbered."""
    taken: dict[str, None] = {}
    for name in names:
        candidate, repeat = name, 1
        while candidate in taken:
            repeat += 1
            candidate = f"{name} ({repeat})"
        taken[candidate] = None
    return list(taken)


def _use_declared_spellings(rules: RuleSet) -> RuleSet:
    """Make ``ratio`` in a rule mean the formula or score that was declared as ``Ratio``."""
    derived = {name_key(name): name for name in rules.derived}
    uses = Counter(map(name_key, [*(x.feature for x in rules.features), *rules.score_names]))
    if twice := [name for key, name in derived.items() if uses[key] > 1]:
        raise InputError(f"{quoted(twice[0])} is declared twice among 'features' and 'scores'.")
    return rules.renamed({name: derived.get(name_key(name), name) for name in rules.columns})


def _check_formulas(rules: RuleSet) -> None:
    depth: dict[str, int] = {}
    try:
        for name in TopologicalSorter(rules.formulas).static_order():
            depth[name] = 1 + max((depth[x] for x in rules.formulas.get(name, ())), default=0)
    except CycleError as error:
        raise InputError(
            f"the formula of {quoted(error.args[1][0])} depends on itself. "
            "Give a converted feature a name of its own."
        ) from error
    if max(depth.values(), default=0) > MAX_FORMULA_CHAIN + 1:
        raise InputError(f"formulas may build on each other {MAX_FORMULA_CHAIN} deep at most.")


def _set_apart_score_formulas(rules: RuleSet) -> RuleSet:
    scores = set(rules.score_names)
    apart = tuple(x for x in rules.features if scores.intersection(rules.behind([x.feature])))
    rest = tuple(x for x in rules.features if x not in apart)
    return replace(rules, features=rest, score_formulas=apart)


def _check_scores(rules: RuleSet) -> None:
    outside = {atom.feature for atom in rules.atoms() if isinstance(atom, Missing)}
    outside |= {atom.feature for atom in atoms(rules.eligible)} if rules.eligible else set()
    if misused := outside.intersection(rules.total_names):
        raise InputError(
            f"the score {listing(sorted(misused))} can be used in rules, formulas and later "
            "scores, but not in 'eligible' or with 'is missing'."
        )
    for position, score in enumerate(rules.scores):
        read = set(rules.behind(atom.feature for item in score.items for atom in item.atoms()))
        if early := read.intersection(rules.score_names[position:]):
            raise InputError(f"the score {listing(sorted(early))} is used before it is defined.")
    _ = rules.categorical  # raises if a feature is both a number and a category
