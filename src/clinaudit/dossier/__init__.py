"""Criteria, re-audits, pooling across hospitals, and the dossier for a committee."""

from __future__ import annotations

from typing import TYPE_CHECKING

from clinaudit._lazy import exports

if TYPE_CHECKING:
    from clinaudit.dossier.assembly import DossierResult, dossier
    from clinaudit.dossier.comparison import CompareResult, compare
    from clinaudit.dossier.criteria import judge, load_criteria
    from clinaudit.dossier.pooling import PoolResult, pool

_HOMES = {
    "CompareResult": "comparison",
    "DossierResult": "assembly",
    "PoolResult": "pooling",
    "compare": "comparison",
    "dossier": "assembly",
    "judge": "criteria",
    "load_criteria": "criteria",
    "pool": "pooling",
}

__all__ = [
    "CompareResult",
    "DossierResult",
    "PoolResult",
    "compare",
    "dossier",
    "judge",
    "load_criteria",
    "pool",
]

__getattr__, __dir__ = exports(__name__, _HOMES)
