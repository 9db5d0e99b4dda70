"""Proposes small edits to a protocol."""

from clinaudit.amending.result import AmendResult


def amend(data: object) -> AmendResult:
    """Proposes small edits to a protocol."""
    raise NotImplementedError
