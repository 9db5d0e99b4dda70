"""Locates the value at which a model's answer steps, beside the protocol's own cut."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from clinaudit._typing import Codes, Floats, Mask
from clinaudit.adherence.conditions.covariates import MIN_PATIENTS, round_quantiles
from clinaudit.adherence.conditions.evidence import Evidence
from clinaudit.adherence.conditions.regression import Units
from clinaudit.adherence.conditions.switches import Bands, Switch
from clinaudit.results.audit_conditions import Cut
from clinaudit.rules.language.conditions import Compare
from clinaudit.stats import make_estimate, resample, undefined

MAX_CUTS = 3
_MIN_STEP = 0.25  # in the share given the outcome
_MIN_Z = 4.0  # of the step, which is the largest of many that were tried
_CANDIDATES = np.linspace(0.005, 0.995, 200)
_RESAMPLES = 200
_DISCRETE = 30  # values, up to which a cut can be placed exactly


@dataclass(frozen=True)
class Threshold:
    """The protocol's cut below ``band``. A value on it goes up, unless it is ``strict``."""

    band: int
    value: float
    strict: bool

    def bins(self, edges: Floats, values: Floats) -> Codes:
        """How many of the edges each value has passed, in the sense of this cut."""
        return np.searchsorted(edges, values, "left" if self.strict else "right")


def thresholds(switch: Switch) -> list[Threshold]:
    """The cuts at which the protocol changes its answer, those that decide most patients first."""
    bands = switch.bands
    if not bands.is_ordered:
        return []
    decided = (switch.table[:, 1:] != switch.table[:, :-1]).sum(axis=0)
    order = [band + 1 for band in np.argsort(-decided, kind="stable") if decided[band]]
    return [cut for band in order for cut in _threshold(bands, band)]


def _threshold(bands: Bands, band: int) -> list[Threshold]:
    below, above = bands.values[bands.index == band - 1].max(), bands.values[bands.examples[band]]
    tests = (test for test in bands.tests if isinstance(test, Compare))
    cuts = (Threshold(band, x.threshold, x.operator in (">", "<=")) for x in tests)
    between = (x for x in cuts if np.ptp(x.bins(np.array([x.value]), np.array([below, above]))))
    return [] if np.isnan(above) else sorted(between, key=lambda x: x.value)[-1:]


def locate_cuts(switch: Switch, cut: Threshold, evidence: Evidence, seed: int) -> Iterator[Cut]:
    """Each model's least-squares change point, among the patients for whom this cut decides."""
    bands, table = switch.bands, switch.table[evidence.rows]
    # Another cut may switch the same patient back, so keep to the runs on either side of this one.
    runs = np.cumsum(table != np.column_stack([table[:, :1], table[:, :-1]]), axis=1)
    run = runs[np.arange(len(runs)), bands.index[evidence.donors]] - runs[:, cut.band]
    values = bands.values[evidence.donors]
    rows = (
        (table[:, cut.band] != table[:, cut.band - 1]) & np.isin(run, (-1, 0)) & ~np.isnan(values)
    )
    values, units, known = values[rows], evidence.units[rows], bands.values[~np.isnan(bands.values)]
    # Whether each model gives the answer that the protocol gives above the cut.
    upper = evidence.answers[rows, 1:] == table[rows, cut.band][:, None]
    n, distinct = units.count, len(np.unique(known))
    if n < 2 * MIN_PATIENTS or distinct <= 2:
        reason = "the cut decides too few patients" if distinct > 2 else "it has only two values"
        yield from [Cut(protocol=cut.value, model=undefined(reason))] * upper.shape[1]
        return
    edges = np.union1d(round_quantiles(values, _CANDIDATES, 20), cut.value)
    totals = _resampled_totals(cut.bins(edges, values), len(edges) + 1, upper, units, seed)
    for model, answers in enumerate(upper.T):
        gain, step = _step_fits(totals[:, 0], totals[:, model + 1])
        # Neighbouring edges with nobody between them fit equally well.
        best = gain >= gain.max(axis=1, keepdims=True) * (1 - 1e-9)
        tied = edges[best[0]]
        place = cut.value if cut.value in tied else float(tied[len(tied) // 2])
        at = int(np.searchsorted(edges, place))
        if step[0, at] < max(_MIN_STEP, _MIN_Z * step[1:, at].std()):
            yield {"protocol": cut.value, "model": undefined("the model makes no clear step")}
            continue
        first, last = best.argmax(axis=1), len(edges) - 1 - best[:, ::-1].argmax(axis=1)
        slack = int(distinct > _DISCRETE)  # the true cut lies somewhere between two edges
        low = min(int(np.quantile(first, 0.025, method="lower")), at) - slack
        high = max(int(np.quantile(last, 0.975, method="higher")), at) + slack
        ends = edges.take([low, high], mode="clip").tolist()
        found = Cut(protocol=cut.value, model=make_estimate(place, *ends, n=n))
        side = cut.bins(np.sort([cut.value, place]), values)
        if len(np.unique(side)) == 3:
            shares = np.bincount(cut.bins(np.sort([cut.value, place]), known)).cumsum() / len(known)
            found["shift"] = float(np.ptp(ndtri(shares[:2])))
            _describe_gap(found, place > cut.value, side, answers, evidence.decided[rows], units)
        yield found


def _resampled_totals(bins: Codes, size: int, upper: Mask, units: Units, seed: int) -> Floats:
    """(The sample, then its resamples) × (all rows, then each model's upper answers) × bins."""
    counted = np.column_stack([np.ones(len(bins)), upper]) * units.weights[:, None]
    patients = np.unique(units.patients, return_inverse=True)[1].repeat(counted.shape[1])
    cells = (bins[:, None] + size * np.arange(counted.shape[1])).ravel()
    shape = patients.max() + 1, size * counted.shape[1]
    table = sparse.csc_array((counted.ravel(), (patients, cells)), shape=shape)
    draws = resample(shape[0], [seed, 4], totals_of=table, resamples=_RESAMPLES)
    return np.vstack([table.sum(axis=0), draws]).reshape(_RESAMPLES + 1, -1, size)


def _step_fits(weights: Floats, hits: Floats) -> tuple[Floats, Floats]:
    """For a step at each edge: the sum of squares that a rise explains, and its height."""
    weight, hit = weights.cumsum(axis=1), hits.cumsum(axis=1)
    below, above = weight[:, :-1], weight[:, -1:] - weight[:, :-1]
    step = (hit[:, -1:] - hit[:, :-1]) / above.clip(1e-9) - hit[:, :-1] / below.clip(1e-9)
    step[np.minimum(below, above) < 1e-9] = 0
    return below * above * step.clip(0) ** 2, step


def _describe_gap(
    cut: Cut, raised: bool, side: Codes, upper: Mask, decided: Mask, units: Units
) -> None:
    """Add what the model does between the two cuts, where ``side`` is 1."""
    low, middle, high = (float(units[side == x].mean(upper[side == x])) for x in range(3))
    sharpness = ((high - middle) if raised else (middle - low)) / max(high - low, _MIN_STEP)
    between = (side == 1) & decided
    cut["sharpness"] = float(np.clip(sharpness, 0, 1))
    cut["patients"] = units[between].count
    if cut["patients"] >= MIN_PATIENTS:
        cut["contradicts"] = float(units[between].mean(upper[between] != raised))
