"""What every command does around its work: checks its flags, and ends with a true exit code."""

import errno
import sys
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

import typer
from typer.core import TyperCommand

from clinaudit.cli.common import say
from clinaudit.errors import (
    ON_COMMAND_LINE,
    ClinauditWarning,
    DiskFullError,
    InputError,
    WorkerDiedError,
    quoted,
)
from clinaudit.files import NO_SPACE

# Python exits with 1 on any exception, but here 1 means that a criterion is not met.
BAD_INPUT, WORKER_DIED, DISK_FULL, BUG = 2, 3, 4, 5
BROKEN_PIPE = 141  # As a shell reports SIGPIPE.


class Command(TyperCommand):
    """A command that prints warnings plainly, and turns each kind of failure into its code."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Refuse a second value for a flag that takes one, which would replace the first."""
        takes_value = {
            flag: option
            for option in self.params
            if option.param_type_name == "option" and not getattr(option, "is_flag", False)
            for flag in option.opts
        }
        given: dict[str, str] = {}
        words = iter(args[: args.index("--")] if "--" in args else args)
        for word in words:
            flag, attached, value = word.partition("=")
            if flag not in takes_value:
                continue
            value = value if attached else next(words, "")
            if not takes_value[flag].multiple and given.setdefault(flag, value) != value:
                both = f"{quoted(given[flag])} and {quoted(value)}"
                _fail(f"{flag} takes one value, and was given {both}. Keep one.", BAD_INPUT)
        return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> object:
        """Run it."""
        with _on_command_line():
            try:
                return super().invoke(ctx)
            except DiskFullError as error:
                _fail(str(error), DISK_FULL)
            except InputError as error:
                _fail(str(error), BAD_INPUT)
            except WorkerDiedError as error:
                _fail(str(error), WORKER_DIED)
            except MemoryError:
                _fail("The memory ran out. Use fewer --jobs, columns or rows.", WORKER_DIED)
            except Exception as error:
                _fail_unforeseen(error)


@contextmanager
def _on_command_line() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.simplefilter("always", ClinauditWarning)
        warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}", err=True)
        token = ON_COMMAND_LINE.set(True)
        try:
            yield
        finally:
            ON_COMMAND_LINE.reset(token)


def _fail_unforeseen(error: Exception) -> NoReturn:
    if isinstance(error, typer.Exit | typer.Abort | typer.BadParameter):
        raise error
    code = getattr(error, "errno", None)
    if code == errno.EPIPE or code in NO_SPACE:
        # Python would try again to flush the output as it exits, and change the exit code.
        sys.stdout = None
    if code == errno.EPIPE:
        raise typer.Exit(BROKEN_PIPE)
    if code in NO_SPACE or getattr(error, "sqlite_errorname", None) == "SQLITE_FULL":
        _fail("The disk is full. Free some space, and run the command again.", DISK_FULL)
    say("".join(traceback.format_exception(error)), err=True)
    _fail("This is a fault in clinaudit, not a verdict on the model.", BUG)


def _fail(message: str, code: int) -> NoReturn:
    say(f"Error: {message}", err=True)
    raise typer.Exit(code)
