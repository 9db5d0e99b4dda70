"""Shows whether a clinical ML model agrees with what clinicians already know.

The public API is the names below, and those exported by `clinaudit.learning`,
`clinaudit.imaging`, `clinaudit.surveys`, `clinaudit.review` and
`clinaudit.dossier`. Everything else is internal.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from clinaudit import _moved  # noqa: F401
from clinaudit._lazy import exports
from clinaudit._version import __version__
from clinaudit.errors import ClinauditWarning, InputError

if TYPE_CHECKING:
    from clinaudit.adherence.auditing import audit
    from clinaudit.adherence.result import AuditResult
    from clinaudit.adherence.rule_similarity import SimilarityResult, similarity
    from clinaudit.adherence.scorers import (
        relative_accuracy,
        relative_scorer,
        relative_sensitivity,
        relative_specificity,
    )
    from clinaudit.alerting.analysis import alerts
    from clinaudit.alerting.result import AlertsResult
    from clinaudit.amending.analysis import amend
    from clinaudit.amending.result import AmendResult
    from clinaudit.mending.analysis import mend
    from clinaudit.mending.result import MendResult
    from clinaudit.monitoring.analysis import monitor
    from clinaudit.monitoring.result import MonitorResult
    from clinaudit.remedies.classifier import MendedClassifier
    from clinaudit.rules.checking.analysis import CheckResult, check_protocol
    from clinaudit.rules.extraction.surrogate import extract_rules
    from clinaudit.rules.extraction.trees import rules_from_tree
    from clinaudit.rules.loading import load_protocol, parse_protocol
    from clinaudit.rules.ruleset import RuleSet

_HOMES = {
    "audit": "adherence.auditing",
    "AuditResult": "adherence.result",
    "relative_accuracy": "adherence.scorers",
    "relative_scorer": "adherence.scorers",
    "relative_sensitivity": "adherence.scorers",
    "relative_specificity": "adherence.scorers",
    "alerts": "alerting.analysis",
    "AlertsResult": "alerting.result",
    "monitor": "monitoring.analysis",
    "MonitorResult": "monitoring.result",
    "mend": "mending.analysis",
    "MendResult": "mending.result",
    "MendedClassifier": "remedies.classifier",
    "amend": "amending.analysis",
    "AmendResult": "amending.result",
    "CheckResult": "rules.checking.analysis",
    "check_protocol": "rules.checking.analysis",
    "SimilarityResult": "adherence.rule_similarity",
    "similarity": "adherence.rule_similarity",
    "rules_from_tree": "rules.extraction.trees",
    "load_protocol": "rules.loading",
    "parse_protocol": "rules.loading",
    "extract_rules": "rules.extraction.surrogate",
    "RuleSet": "rules.ruleset",
}

__all__ = [
    "AlertsResult",
    "AmendResult",
    "AuditResult",
    "CheckResult",
    "ClinauditWarning",
    "InputError",
    "MendResult",
    "MendedClassifier",
    "MonitorResult",
    "RuleSet",
    "SimilarityResult",
    "__version__",
    "alerts",
    "amend",
    "audit",
    "check_protocol",
    "extract_rules",
    "load_protocol",
    "mend",
    "monitor",
    "parse_protocol",
    "relative_accuracy",
    "relative_scorer",
    "relative_sensitivity",
    "relative_specificity",
    "rules_from_tree",
    "similarity",
]

__getattr__, __dir__ = exports(__name__, _HOMES)
