"""The JSON of `amend`."""

from clinaudit.results.criteria import Judged


class AmendData(Judged):
    """The figures of `amend`."""
