"""Over two features: the protocol's decision regions, and where a model's decisions gather."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from contourpy import contour_generator

from clinaudit._typing import Codes, Floats, Mask
from clinaudit.adherence.streaming.rows import Rows
from clinaudit.cohort.labels import Classes
from clinaudit.errors import InputError, option, quoted
from clinaudit.results.audit import PatientPoints
from clinaudit.results.audit_explanations import Contour, DecisionRegions, Density, ModelDensities
from clinaudit.rules.evaluation.columns import Columns
from clinaudit.rules.evaluation.decisions import decide
from clinaudit.rules.extraction.trees import in_name_order
from clinaudit.rules.language.conditions import Compare
from clinaudit.rules.ruleset import RuleSet
from clinaudit.tables import find_column

SHARES = (0.8, 0.5)  # of the patients, inside each contour
MIN_FOR_CONTOURS = 10  # fewer patients than this could be told apart in a contour
MAX_POINTS = 2000

_STEPS = 40
_MIN_VALUES = 5


@dataclass(frozen=True)
class FeatureSpace:
    """The two features that are plotted.

    ``values`` is 2 × rows, and ``limits`` holds each feature's round lower and upper end.
    Both are base-10 logarithms for a feature that is ``logarithmic``.
    """

    features: list[str]
    values: Floats
    limits: Floats
    logarithmic: list[bool]

    def _in_units(self, pair: Iterable[Floats]) -> list[Floats]:
        return [10**x if log else x for x, log in zip(pair, self.logarithmic, strict=True)]

    def _density(self, rows: Mask) -> Density:
        """Closed lines around the densest ``SHARES`` of these rows, smoothed by Scott's rule."""
        values = self.values[:, rows & ~np.isnan(self.values).any(axis=0)]
        n, spans = values.shape[1], np.ptp(self.limits, axis=1)
        counts, *edges = np.histogram2d(values[0], values[1], bins=_STEPS, range=self.limits)
        if counts.sum() < MIN_FOR_CONTOURS:
            return {"n": n, "lines": []}
        spread = values.clip(self.limits[:, :1], self.limits[:, 1:]).std(axis=1) / spans * _STEPS
        # Scott's bandwidth in two dimensions, but wider than a bin, so that no patient stands out.
        across, up = map(_smoother, np.maximum(spread * n ** (-1 / 6), 1.2))
        density = across @ counts @ up
        at_patients = np.repeat(density.ravel(), counts.ravel().astype(int))
        x, y = (np.r_[e[0], (e[1:] + e[:-1]) / 2, e[-1]] for e in edges)
        tracer = contour_generator(x, y, np.pad(density, 1).T)
        digits = (3 - np.floor(np.log10(spans))).astype(int)
        lines: list[Contour] = []
        for share in SHARES:
            for line in tracer.lines(np.quantile(at_patients, 1 - share) * 0.999):
                x, y = self._in_units(map(np.round, np.asarray(line).T, digits))
                lines.append({"share": share, "x": x.tolist(), "y": y.tolist()})
        return {"n": n, "lines": lines}

    def densities(self, rows: Rows, model: str, classes: Sequence[str]) -> ModelDensities:
        """Contours of where a model gives each class, and of where it is newly wrong."""
        predicted = rows.predictions[model]
        return {
            "decisions": {name: self._density(predicted == i) for i, name in enumerate(classes)},
            "newly_wrong": self._density((rows.protocol == rows.truth) & (predicted != rows.truth)),
        }

    def points(self, rows: Rows, model: str, seed: int) -> PatientPoints:
        """Single patients, for a report that was asked to show them."""
        known = np.flatnonzero(~np.isnan(self.values).any(axis=0))
        shown = np.random.default_rng(seed).permutation(known)[:MAX_POINTS]
        predicted, truth = rows.predictions[model][shown], rows.truth[shown]
        newly_wrong = (rows.protocol[shown] == truth) & (predicted != truth)
        xy = np.array(self._in_units(self.values[:, shown]))
        return {"xy": xy, "predicted": predicted, "newly_wrong": newly_wrong}

    def regions(self, protocol: RuleSet, classes: Classes, columns: Columns) -> DecisionRegions:
        """The protocol's decision over a mesh, with its other features at their usual values."""
        # The mesh gives the plotted features directly, so they need no formula or code for missing.
        declared = (
            replace(x, formula=None, missing=()) if x.feature in self.features else x
            for x in protocol.features
        )
        protocol = replace(protocol, features=tuple(declared))
        edges = [self._edges(protocol, axis) for axis in range(2)]
        x, y = np.meshgrid(*((e[1:] + e[:-1]) / 2 for e in edges), indexing="ij")
        held = {k: _typical(columns.series(k)) for k in protocol.columns if k not in self.features}
        mesh = pd.DataFrame(dict(zip(self.features, (x.ravel(), y.ravel()), strict=True)) | held)
        try:
            outcome = decide(protocol, protocol.view(mesh)).outcome
        except InputError:  # Rules may conflict where there is no patient.
            outcome = np.full(x.size, -1)
        codes = classes.lookup(protocol.outcomes)[outcome].reshape(x.shape)
        units = {x.feature: x.unit for x in protocol.features}
        return {
            "features": self.features,
            "units": [units.get(name) for name in self.features],
            "limits": [ends.tolist() for ends in self._in_units(self.limits)],
            "scales": ["log" if log else "linear" for log in self.logarithmic],
            "held": list(held),
            "regions": list(_rectangles(codes, *edges)),
        }

    def _edges(self, protocol: RuleSet, axis: int) -> Floats:
        """Even steps and the protocol's own thresholds, so that its borders are drawn exactly."""
        cuts = [
            atom.threshold
            for atom in protocol.atoms()
            if isinstance(atom, Compare) and atom.feature == self.features[axis]
        ]
        lows, highs = self.limits.T
        steps = self._in_units(np.linspace(lows, highs, 2 * _STEPS + 1).T)[axis]
        return np.unique(np.clip([*steps, *cuts], steps[0], steps[-1]))


def choose_axes(
    columns: Columns, rule_sets: Sequence[RuleSet], features: list[str], asked: Sequence[str] | None
) -> FeatureSpace | None:
    """The features asked for, or else the numbers that the first rule sets test most often."""
    if asked:
        known = [*rule_sets[0].columns, *features]
        names = [find_column(known, x, role=option("plot"), source="The audit") for x in asked]
        if len(set(names)) != 2 or not all(_varies(columns, name, 2) for name in names):
            raise InputError(
                f"{option('plot')} takes two numeric features that vary; got {quoted(asked)}."
            )
    else:
        tested = [Counter(atom.feature for atom in rules.atoms()) for rules in rule_sets]
        ranked = [name for counted in tested for name, _ in counted.most_common()]
        offered = [x for x in dict.fromkeys([*ranked, *in_name_order(features)]) if x in features]
        names = [name for name in offered if _varies(columns, name, _MIN_VALUES)][:2]
    if len(names) < 2:
        return None
    values = np.array([columns.values(name) for name in names])
    logarithmic = [_skewed(x) for x in values]
    values[logarithmic] = np.log10(values[logarithmic])
    return FeatureSpace(names, values, np.array([_limits(x) for x in values]), logarithmic)


def _smoother(width: float) -> Floats:
    """Bins × bins: a Gaussian kernel that ends at four standard deviations."""
    reach, distance = int(4 * width + 0.5), np.subtract.outer(*[np.arange(_STEPS)] * 2)
    return np.exp(-((distance / width) ** 2) / 2) * (np.abs(distance) <= reach)


def _skewed(values: Floats) -> bool:
    """Whether half of the patients would crowd into a tenth of a plain axis, as with hormones."""
    low, middle, high = np.nanquantile(values, [0.01, 0.5, 0.99])
    return bool(np.nanmin(values) > 0 and middle - low < (high - low) / 10 and high > 30 * low)


def _varies(columns: Columns, name: str, values: int) -> bool:
    return not columns.is_categorical(name) and columns.series(name).nunique() >= values


def _limits(values: Floats) -> list[float]:
    """Round numbers around nearly everyone: the extremes are single patients' values."""
    low, high = np.nanquantile(values, [0.01, 0.99])
    if low == high:
        low, high = np.nanmin(values), np.nanmax(values)
    margin, step = (high - low) / 20, 10 ** np.floor(np.log10((high - low) / 4))
    floor = 0 if np.nanmin(values) >= 0 else -np.inf
    return [
        max(np.floor((low - margin) / step) * step, floor),
        np.ceil((high + margin) / step) * step,
    ]


def _typical(column: pd.Series) -> object:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return next(iter(column.mode()), None)
    return column.quantile(0.5, interpolation="lower")


def _rectangles(codes: Codes, x: Floats, y: Floats) -> Iterator[list[float]]:
    """The decided cells as [left, right, bottom, top, class], merged where they can be."""
    for left, right in _runs((codes[1:] != codes[:-1]).any(axis=1)):
        for bottom, top in _runs(np.diff(codes[left]) != 0):
            if codes[left, bottom] >= 0:
                yield [x[left], x[right], y[bottom], y[top], int(codes[left, bottom])]


def _runs(changes: Mask) -> Iterator[tuple[int, int]]:
    starts = [0, *(np.flatnonzero(changes) + 1)]
    return zip(starts, [*starts[1:], len(changes) + 1], strict=True)
