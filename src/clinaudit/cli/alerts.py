"""`clinaudit alerts`."""


def alerts() -> None:
    """Audits early-warning models by event."""
    raise NotImplementedError
