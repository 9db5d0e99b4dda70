"""Models that respect a protocol, and the cross-validated study of what that costs."""

from typing import TYPE_CHECKING

from clinaudit._lazy import exports

if TYPE_CHECKING:
    from clinaudit.learning.analysis import study
    from clinaudit.learning.censoring import censoring_weights
    from clinaudit.learning.estimators import (
        ProtocolNetClassifier,
        ProtocolWeightedClassifier,
        protocol_right,
    )
    from clinaudit.learning.loss import ProtocolLoss as ProtocolLoss
    from clinaudit.learning.result import StudyResult
    from clinaudit.predictors import load_model

_HOMES = {
    "ProtocolLoss": "loss",
    "ProtocolNetClassifier": "estimators",
    "ProtocolWeightedClassifier": "estimators",
    "StudyResult": "result",
    "censoring_weights": "censoring",
    "load_model": ".predictors",
    "protocol_right": "estimators",
    "study": "analysis",
}

# ProtocolLoss is public too, but `import *` must work without PyTorch.
__all__ = [
    "ProtocolNetClassifier",
    "ProtocolWeightedClassifier",
    "StudyResult",
    "censoring_weights",
    "load_model",
    "protocol_right",
    "study",
]

__getattr__, __dir__ = exports(__name__, _HOMES)
