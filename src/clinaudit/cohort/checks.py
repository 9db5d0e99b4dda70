"""Keeps the truth apart from everything that is judged against it."""

from collections.abc import Collection

from clinaudit.errors import InputError, option, quoted


def truth_leak(reader: str, columns: Collection[str], truth: str | None) -> str | None:
    """What to tell the user if a protocol or model reads the truth; None if it does not.

    ``reader`` starts the sentence, as in ``The protocol 'NEWS2'``, and ``columns`` are its inputs.
    """
    if truth not in columns:
        return None
    return (
        f"{reader} reads {quoted(truth)}, which is the truth, so it would be right by "
        f"construction. Check {option('truth')}."
    )


def refuse_truth_leak(reader: str, columns: Collection[str], truth: str | None) -> None:
    """Raise :func:`truth_leak` as an error."""
    if message := truth_leak(reader, columns, truth):
        raise InputError(message)


def refuse_truth_as(role: str, column: str | None, truth: str | None) -> None:
    """Refuse the truth's column in a second role, such as ``a prediction``."""
    if column is not None and column == truth:
        raise InputError(f"{quoted(truth)} is the truth, so it cannot also be {role}.")
