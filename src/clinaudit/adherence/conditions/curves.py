"""The share given the outcome along one feature, in bins too coarse to show any patient."""

from collections.abc import Sequence

import numpy as np

from clinaudit._typing import Floats, Mask
from clinaudit.adherence.conditions.covariates import MIN_PATIENTS, round_quantiles
from clinaudit.adherence.conditions.cuts import Threshold
from clinaudit.adherence.conditions.evidence import Evidence
from clinaudit.adherence.conditions.regression import least_squares
from clinaudit.adherence.conditions.switches import Bands
from clinaudit.results.audit_conditions import Curve
from clinaudit.rules.evaluation.columns import TRUE, Columns
from clinaudit.rules.language.conditions import Member
from clinaudit.tables import label_text

_LEVELS = (0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95)


def response_curves(
    columns: Columns, bands: Bands, cuts: Sequence[Threshold], evidence: Evidence
) -> list[Curve]:
    """Each model's curve, with the confounders at their mean. Bins end at the protocol's cuts."""
    values, edges, labels = bands.values[evidence.donors], np.empty(0), []
    if (cuts or not bands.tests) and not np.isnan(values).all():
        sense = cuts[0] if cuts else Threshold(0, 0, strict=False)
        edges = _edges(values[~np.isnan(values)], [cut.value for cut in cuts], sense)
        bins, size = np.where(np.isnan(values), -1, sense.bins(edges, values)), len(edges) + 1
    else:
        labels = [_label(columns, bands, row) for row in bands.examples]
        bins, size = bands.index[evidence.donors], len(labels)
    units, others = evidence.units, evidence.confounders[:, 1:]
    terms = np.column_stack([bins[:, None] == np.arange(-1, size), others - units.mean(others)])
    shares = least_squares(terms, evidence.answers, units.weights)[1 : size + 1]
    large = [_large_enough(evidence, bins == position) for position in range(size)]
    protocol, *models = (
        [round(x, 2) + 0.0 if shown else None for x, shown in zip(curve, large, strict=True)]
        for curve in shares.clip(0, 1).T.tolist()
    )
    return [Curve(edges=edges.tolist(), labels=labels, protocol=protocol, model=x) for x in models]


def _large_enough(evidence: Evidence, rows: Mask) -> bool:
    return min(evidence.units[rows].count, len(np.unique(evidence.donors[rows]))) >= MIN_PATIENTS


def _edges(values: Floats, cuts: list[float], sense: Threshold) -> Floats:
    """The protocol's cuts, and round quantiles wherever both sides keep enough rows."""
    edges = np.unique(cuts)
    for edge in round_quantiles(values, _LEVELS, 2):
        more = np.union1d(edges, edge)
        counts = np.bincount(sense.bins(more, values), minlength=len(more) + 1)
        at = np.searchsorted(more, edge)
        if counts[at : at + 2].min() >= max(2 * MIN_PATIENTS, len(values) / 30):
            edges = more
    return edges


def _label(columns: Columns, bands: Bands, row: int) -> str:
    """A band in the protocol's own words, since a rare category could give a patient away."""
    if np.isnan(bands.values[row]):
        return "missing"
    met = (x for x in bands.tests if isinstance(x, Member) and columns.evaluate(x)[row] == TRUE)
    if test := min(met, key=lambda x: len(x.options), default=None):
        present = np.isin(columns.encode(bands.feature, test.options), bands.values)
        spellings = (
            label_text(x) or "" for x, used in zip(test.options, present, strict=True) if used
        )
        return ", ".join(dict.fromkeys(spellings))
    return "other"
