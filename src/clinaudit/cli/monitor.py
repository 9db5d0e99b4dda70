"""`clinaudit monitor`."""


def monitor() -> None:
    """Watches a model's inputs and figures, period by period."""
    raise NotImplementedError
