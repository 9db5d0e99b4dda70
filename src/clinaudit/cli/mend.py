"""`clinaudit mend`."""


def mend() -> None:
    """Finds remedies for a model that need no retraining."""
    raise NotImplementedError
