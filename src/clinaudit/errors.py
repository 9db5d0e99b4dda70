"""The errors and warnings that users see, and helpers that word them."""

from __future__ import annotations

import difflib
from collections.abc import Iterable
from contextvars import ContextVar
from importlib.util import find_spec


class InputError(ValueError):
    """Input cannot be used. The message names the place, the value and the remedy.

    It is a `ValueError`. A command prints its message and exits with 2.

    Examples
    --------
    >>> from clinaudit import parse_protocol
    >>> try:
    ...     parse_protocol("")
    ... except InputError as error:
    ...     print("is empty" in str(error))
    True
    """


class DiskFullError(InputError):
    """There is no room for a file. What was on the disk before is unchanged."""


class WorkerDiedError(RuntimeError):
    """A process that did part of the work was killed, so there is no result."""


class MissingExtraError(InputError, ImportError):
    """An optional part of clinaudit is not installed."""


class ClinauditWarning(UserWarning):
    """The figures were computed, but something about the input deserves a look.

    A result keeps the same sentences in `result["warnings"]`, and its report shows them. To stop
    at the first, call `warnings.simplefilter("error", ClinauditWarning)`.
    """


# True while a command runs, so that messages name its flags and not Python's parameters.
ON_COMMAND_LINE = ContextVar("on_command_line", default=False)

# While a dossier file's options are run: the key by which the file spells each parameter.
FILE_KEYS: ContextVar[dict[str, str] | None] = ContextVar("file_keys", default=None)

# The flags that are not simply their parameter's name.
_FLAGS = {
    "explanations": "--rules",
    "groups": "--group",
    "models": "--model",
    "predictions": "--prediction",
    "predictions_table": "--predictions-file",
    "random_state": "--seed",
    "risks": "--risk",
}


def option(parameter: str, value: object = None, *, flag: str | None = None) -> str:
    """An argument as its caller spells it: a parameter in Python, a flag in a command.

    >>> option("groups"), option("groups", "Age:40,65"), option("allow_pickle", True)
    ('`groups`', "groups='Age:40,65'", 'allow_pickle=True')
    """
    if key := (FILE_KEYS.get() or {}).get(parameter):
        return f"'{key}'" if value is None else f"'{key}: {value}'"
    if not ON_COMMAND_LINE.get():
        return f"`{parameter}`" if value is None else f"{parameter}={value!r}"
    flag = flag or _FLAGS.get(parameter, "--" + parameter.replace("_", "-"))
    return flag if value is None or value is True else f"{flag} {value}"


_EXTRAS = {
    "torch": ("torch", "torchvision", "timm", "captum", "safetensors"),
    "review": ("fastapi", "uvicorn"),
    "onnx": ("onnx", "onnxruntime"),
    "transformers": ("transformers",),
    "cluster": ("distributed",),
    "xgboost": ("xgboost",),
    "lightgbm": ("lightgbm",),
}


def has_extra(extra: str) -> bool:
    """Whether an optional part is installed; imports nothing."""
    return all(find_spec(module) for module in _EXTRAS[extra])


def require_extra(extra: str, purpose: str) -> None:
    """Raise, with the install command, unless the optional part is installed."""
    if not has_extra(extra):
        raise MissingExtraError(
            f"{purpose} needs the '{extra}' extra. "
            f'In your clone of clinaudit, run: pip install ".[{extra}]"'
        )


def quoted(value: object, width: int = 60) -> str:
    """A user's value as it goes into a message: in quotes, and cut if it is long."""
    text = str(value)
    return repr(text if len(text) <= width else text[: width - 1] + "…")


def listing(values: Iterable[object], most: int = 12) -> str:
    """Values in quotes, separated by commas, with the overflow counted."""
    items = list(values)
    shown = ", ".join(quoted(item) for item in items[:most]) or "none"
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def nearest(name: object, options: Iterable[object], cutoff: float = 0.6) -> str | None:
    """The option spelt most like ``name``, if any is close."""
    folded = {str(option).casefold(): str(option) for option in options}
    match = difflib.get_close_matches(str(name).casefold()[:200], folded, n=1, cutoff=cutoff)
    return folded[match[0]] if match else None


def suggestion(name: object, options: Iterable[object]) -> str:
    """A sentence offering the nearest option, or else all of them."""
    options = list(options)
    match = nearest(name, options)
    return f"Did you mean {quoted(match)}?" if match else f"Choose from {listing(options)}."
