"""What `amend` returns."""

from clinaudit.results import Result
from clinaudit.results.amend import AmendData


class AmendResult(Result[AmendData]):
    """The figures of `amend`."""

    KIND = "amend"
