"""Rules from a decision tree, and from a CART surrogate of any model's predictions."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from clinaudit._typing import Floats, Mask
from clinaudit.errors import InputError, option
from clinaudit.rules.evaluation.columns import Columns
from clinaudit.rules.extraction.cart import Cart, Node
from clinaudit.rules.language.conditions import (
    And,
    Compare,
    Condition,
    Member,
    Missing,
    Not,
    Or,
    join,
)
from clinaudit.rules.language.formulas import inputs
from clinaudit.rules.language.rulebase import Rule
from clinaudit.rules.ruleset import RuleSet
from clinaudit.tables import label_text, name_key
from clinaudit.tables.censoring import at_limit

if TYPE_CHECKING:
    from sklearn.tree import DecisionTreeClassifier

DEFAULT_LEAVES = 8
MAX_LEAVES = 500

_UNNAMED = ""  # stands for all of a feature's withheld categories


@dataclass(frozen=True)
class _Interval:
    """The values of a numeric feature that reach a node: above ``low``, up to ``high``."""

    missing: bool
    low: float = -math.inf
    high: float = math.inf

    def condition(self, name: str) -> Condition:
        if self.low >= self.high:
            return Missing(name)
        bounds = [Compare(name, ">", self.low)] if self.low > -math.inf else []
        bounds += [Compare(name, "<=", self.high)] if self.high < math.inf else []
        return _or_missing(name, join(And, bounds) if bounds else None, self.missing)


@dataclass(frozen=True)
class _CategorySet:
    """The categories that reach a node, and those that do not."""

    missing: bool
    inside: tuple[str, ...]
    outside: tuple[str, ...] = ()

    def condition(self, name: str) -> Condition:
        if not self.inside:
            return Missing(name)
        shorter = len(self.inside) <= len(self.outside)
        if _UNNAMED in self.outside or (shorter and _UNNAMED not in self.inside):
            return _or_missing(name, Member(name, self.inside), self.missing)
        excluded = Not(Member(name, self.outside)) if self.outside else None
        return _or_missing(name, excluded, self.missing)


def _or_missing(name: str, condition: Condition | None, missing: bool) -> Condition:
    if condition is None:
        return Not(Missing(name))
    return Or((condition, Missing(name))) if missing else condition


@dataclass(frozen=True)
class _NumericInput:
    """A column of a tree's input. ``cut`` turns the tree's threshold into the feature's."""

    name: str
    whole: _Interval
    cut: Callable[[float], float]

    def split(
        self, interval: _Interval, threshold: float, missing_left: bool
    ) -> tuple[_Interval, _Interval]:
        cut = self.cut(threshold) if math.isfinite(threshold) else math.inf
        missing, low, high = interval.missing, interval.low, interval.high
        left = _Interval(missing and missing_left, low, min(high, cut))
        right = _Interval(missing and not missing_left, max(low, cut), high)
        return left, right


@dataclass(frozen=True)
class _CategoryInput:
    """A column that marks one category, or a missing value when ``category`` is None."""

    name: str
    whole: _CategorySet
    category: str | None

    def split(self, categories: _CategorySet, *_: object) -> tuple[_CategorySet, _CategorySet]:
        if self.category is None:
            return replace(categories, missing=False), _CategorySet(True, ())
        rest = tuple(x for x in categories.inside if x != self.category)
        others = _CategorySet(categories.missing, rest, (*categories.outside, self.category))
        return others, _CategorySet(False, (self.category,), rest + categories.outside)


_Input = _NumericInput | _CategoryInput


def _leaves(
    nodes: Sequence[Node], columns: Sequence[_Input], size: int
) -> Iterator[tuple[Condition, int]]:
    """For each leaf, left to right: the condition that reaches it, and its class.

    A tree grown best first numbers its nodes in that order, so the first 2 × size − 1 of them
    are the tree of ``size`` leaves.
    """
    stack: list[tuple[int, dict[str, Any]]] = [(0, {})]
    while stack:
        position, reach = stack.pop()
        node = nodes[position]
        if not 0 <= node.left < 2 * size - 1:
            yield join(And, (x.condition(name) for name, x in reach.items())), node.label
            continue
        column = columns[node.column]
        here = reach.get(column.name, column.whole)
        left, right = column.split(here, node.threshold, node.missing_left)
        stack.append((node.right, reach | {column.name: right}))
        stack.append((node.left, reach | {column.name: left}))


def _rule_set(
    tree: Sequence[Node],
    columns: Sequence[_Input],
    labels: Sequence[str],
    name: str,
    size: int,
) -> RuleSet:
    leaves = list(_leaves(tree, columns, size))
    if len(leaves) == 1:
        return RuleSet(name, (), otherwise=labels[leaves[0][1]])
    rules = (Rule(f"Rule {i}", x, labels[code]) for i, (x, code) in enumerate(leaves, 1))
    return RuleSet(name, tuple(rules))


def _float32_edge(threshold: float) -> float:
    """The greatest float64 that scikit-learn, comparing in float32, sends left."""
    below = np.float32(threshold)
    if float(below) > threshold:
        below = np.nextafter(below, np.float32(-np.inf))
    halfway = (float(below) + float(np.nextafter(below, np.float32(np.inf)))) / 2
    return halfway if np.float32(halfway) == below else math.nextafter(halfway, -math.inf)


def rules_from_tree(
    tree: DecisionTreeClassifier, *, feature_names: Sequence[str] | None = None
) -> RuleSet:
    """The rules of a fitted scikit-learn tree. They agree with its `predict` on any row.

    Parameters
    ----------
    tree : sklearn.tree.DecisionTreeClassifier
        A fitted tree with one output.
    feature_names : sequence of str, optional
        The tree's inputs, in its order. Needed if it was fitted without column names.

    Returns
    -------
    RuleSet
        One rule for each leaf, from left to right.

    Examples
    --------
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> tree = DecisionTreeClassifier().fit([[29.8], [30.0]], ["lean", "obese"])
    >>> rules_from_tree(tree, feature_names=["BMI"]).outcomes
    ['lean', 'obese']
    """
    # An audit of recorded predictions is a second quicker without scikit-learn.
    from sklearn.tree import DecisionTreeClassifier

    if not isinstance(tree, DecisionTreeClassifier) or getattr(tree, "n_outputs_", 0) != 1:
        raise InputError("tree must be a fitted DecisionTreeClassifier with one output.")
    names = getattr(tree, "feature_names_in_", ()) if feature_names is None else feature_names
    if len(names) != tree.n_features_in_:
        raise InputError(f"feature_names must name the tree's {tree.n_features_in_} features.")
    columns = [_NumericInput(str(name), _Interval(missing=True), _float32_edge) for name in names]
    labels = [label_text(label) or str(label) for label in tree.classes_]
    grown = tree.tree_
    arrays = [grown.value[:, 0].argmax(axis=1), grown.children_left, grown.children_right]
    arrays += [grown.feature, grown.threshold, grown.missing_go_to_left.astype(bool)]
    nodes = list(map(Node, *(x.tolist() for x in arrays)))
    return _rule_set(nodes, columns, labels, "Decision tree", tree.get_n_leaves())


class Surrogates:
    """Fits CART to predictions on one table, as often as needed.

    The trees see each number as its rank, and each category as an indicator. A threshold lies
    between two values in the table.
    """

    def __init__(self, columns: Columns, features: Sequence[str]) -> None:
        self.columns = columns
        self._inputs: list[_Input] = []
        self.encoded: list[Floats | Mask] = []
        for name in in_name_order(features):
            values = columns.values(name)
            if (inexact := columns.inexact(name)).any():
                # No cut may fall in the sliver between <5 and 5.
                values = values.copy()
                values[inexact] = at_limit(values[inexact])
            missing = np.isnan(values)
            distinct = np.unique(values[~missing])
            if columns.is_categorical(name):
                codes = {columns.spell(name, code): code for code in distinct}
                labels = [x for x in codes if x not in columns.withheld.get(name, ())]
                unnamed = [_UNNAMED] if len(labels) < len(codes) else []
                whole = _CategorySet(bool(missing.any()), (*labels, *unnamed))
                self._inputs += [_CategoryInput(name, whole, x) for x in (*labels, None)]
                self.encoded += [*(values == codes[x] for x in labels), missing]
            else:
                cut = partial(_midpoint, distinct)
                self._inputs.append(_NumericInput(name, _Interval(bool(missing.any())), cut))
                self.encoded.append(np.where(missing, np.nan, np.searchsorted(distinct, values)))
        self._cart = Cart(self.encoded)

    def extract(
        self,
        predictions: pd.Categorical,
        *,
        leaves: int = DEFAULT_LEAVES,
        weights: ArrayLike | None = None,
        seed: int = 0,
        name: str = "Extracted rules",
    ) -> RuleSet:
        """Rules that mimic ``predictions``. Rows of weight 0 are held out."""
        return self.extract_sizes(predictions, [leaves], weights=weights, seed=seed, name=name)[0]

    def extract_sizes(
        self,
        predictions: pd.Categorical,
        sizes: Sequence[int],
        *,
        weights: ArrayLike | None = None,
        seed: int = 0,
        name: str = "Extracted rules",
    ) -> list[RuleSet]:
        """What `extract` gives for each number of leaves, from one tree."""
        _check_leaves(min(sizes))
        _check_leaves(max(sizes))
        tree = self._cart.grow(predictions.codes, max(sizes), weights, seed)
        labels = [str(label) for label in predictions.categories.tolist()]
        return [self._declared(_rule_set(tree, self._inputs, labels, name, k)) for k in sizes]

    def _declared(self, rules: RuleSet) -> RuleSet:
        """The rules with the units, missing values and formulas of the features they use."""
        used = list(dict.fromkeys(atom.feature for atom in rules.atoms()))
        for feature in used:
            if formula := self.columns.formula(feature):
                used.extend(x for x in inputs(formula) if x not in used)
        return replace(
            rules, features=tuple(x for k, x in self.columns.features.items() if k in used)
        )


def in_name_order(features: Iterable[str]) -> list[str]:
    """Ties and random draws go by position, which must not follow a table's column order."""
    return sorted(features, key=lambda name: (name_key(name), name))


def _check_leaves(leaves: int) -> None:
    if not isinstance(leaves, int | np.integer) or not 2 <= leaves <= MAX_LEAVES:
        raise InputError(
            f"{option('leaves')} must be a whole number from 2 to {MAX_LEAVES}; got {leaves}."
        )


def _midpoint(distinct: Floats, rank: float) -> float:
    """A threshold on ranks as the midpoint of the two values on either side."""
    low, high = distinct[int(rank) : int(rank) + 2].tolist()
    middle = float(f"{low / 2 + high / 2:.12g}")
    return middle if low <= middle < high else low
