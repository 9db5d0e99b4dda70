"""`clinaudit amend`."""


def amend() -> None:
    """Proposes small edits to a protocol."""
    raise NotImplementedError
