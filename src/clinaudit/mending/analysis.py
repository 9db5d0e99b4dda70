"""Finds remedies for a model that need no retraining."""

from clinaudit.mending.result import MendResult


def mend(data: object) -> MendResult:
    """Finds remedies for a model that need no retraining."""
    raise NotImplementedError
