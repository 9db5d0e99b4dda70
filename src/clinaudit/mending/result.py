"""What `mend` returns."""

from clinaudit.results import Result
from clinaudit.results.mend import MendData


class MendResult(Result[MendData]):
    """The figures of `mend`."""

    KIND = "mend"
