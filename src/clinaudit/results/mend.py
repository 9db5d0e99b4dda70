"""The JSON of `mend`."""

from clinaudit.results.criteria import Judged


class MendData(Judged):
    """The figures of `mend`."""
