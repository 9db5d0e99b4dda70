"""Ways to put a model to work beside a protocol, compared by their errors and net benefit."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from clinaudit.stats import Estimate
from clinaudit.stats.combination import subtract
from clinaudit.stats.contingency import Cells, Mask

THRESHOLDS = (0.01, 0.02, *(percent / 100 for percent in range(5, 100, 5)))
REFERRED = -1


def deployment_figures(cells: Cells, prediction: str) -> dict[str, Any]:
    """Each way's missed cases, false alarms and referrals, as shares of all patients.

    A referral is a patient left undecided: by the protocol's silence, or by a disagreement.
    ``best`` supposes that whoever decides them is always right, ``worst`` always wrong. Lists
    of net benefits follow ``thresholds``.
    """
    case = cells["truth"] == 1
    ways = _decisions(cells["protocol"], cells[prediction])
    figures = {}
    for name, decision in ways.items():
        figures[name] = {
            "missed": cells.proportion(case & (decision == 0)),
            "false_alarms": cells.proportion(~case & (decision == 1)),
            "referrals": cells.proportion(decision == REFERRED),
        } | {
            assumption: _settled(
                cells,
                _treated(decision, referred),
                None if name == "protocol" else _treated(ways["protocol"], referred),
            )
            for assumption, referred in (("best", case), ("worst", ~case))
        }
    return {
        "thresholds": THRESHOLDS,
        "treat_all": net_benefits(cells, np.ones_like(case), THRESHOLDS),
        "treat_none": 0.0,
        "ways": figures,
    }


def net_benefits(
    cells: Cells, treated: Mask, thresholds: tuple[float, ...], baseline: Mask | None = None
) -> list[Estimate]:
    """TP/n − FP/n · t/(1 − t) at each threshold t; with a ``baseline``, the gain over it."""
    case = cells["truth"] == 1
    if baseline is None:
        found, alarms = cells.proportion(treated & case), cells.proportion(treated & ~case)
        change = treated.astype(float)
    else:
        found = cells.difference(treated & case, baseline & case)
        alarms = cells.difference(treated & ~case, baseline & ~case)
        change = treated.astype(float) - baseline
    totals = cells.draws @ np.column_stack([change * case, change * ~case])
    shares = totals / cells.draws.sum(axis=1, keepdims=True)
    varies = np.ptp(shares, axis=0).min() > 1e-12
    correlation = float(np.corrcoef(shares.T)[0, 1]) if varies else 0.0
    n = cells.total()
    return [
        subtract(found, alarms, weight=t / (1 - t), correlation=correlation) | {"n": n}
        for t in thresholds
    ]


def _decisions(protocol: NDArray[Any], model: NDArray[Any]) -> dict[str, NDArray[Any]]:
    silent = protocol < 0
    return {
        "protocol": np.where(silent, REFERRED, protocol),
        "model": model,
        "model_where_silent": np.where(silent, model, protocol),
        "either_positive": np.where(protocol == 1, 1, model),
        "refer_on_disagreement": np.where(silent | (protocol == model), model, REFERRED),
    }


def _treated(decision: NDArray[Any], referred: Mask) -> Mask:
    return np.where(decision == REFERRED, referred, decision == 1)


def _settled(cells: Cells, treated: Mask, protocol: Mask | None) -> dict[str, Any]:
    """A way's figures once its referrals are decided, and its paired gains over the protocol."""
    case = cells["truth"] == 1
    figures: dict[str, Any] = {
        "missed": cells.proportion(case & ~treated),
        "false_alarms": cells.proportion(~case & treated),
        "net_benefit": net_benefits(cells, treated, THRESHOLDS),
    }
    if protocol is not None:
        figures["versus_protocol"] = {
            "missed": cells.difference(case & ~treated, case & ~protocol),
            "false_alarms": cells.difference(~case & treated, ~case & protocol),
            "net_benefit": net_benefits(cells, treated, THRESHOLDS, protocol),
        }
    return figures
