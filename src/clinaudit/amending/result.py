"""What `amend` returns."""

import pandas as pd

from clinaudit.results import Result
from clinaudit.results.amend import AmendData
from clinaudit.rules.loading import parse_protocol
from clinaudit.rules.ruleset import RuleSet

FILE_NAME = "amended.yaml"


class AmendResult(Result[AmendData]):
    """What `amend` found: a mapping with the keys of its JSON.

    `save(folder)` writes `amended.yaml` beside the report.

    Examples
    --------
    >>> from clinaudit import amend, parse_protocol
    >>> protocol = parse_protocol("{format: 1, rules: [{if: BMI >= 35, then: 1}], otherwise: 0}")
    >>> bmi = list(range(20, 40)) * 10
    >>> result = amend({"BMI": bmi, "ill": [x >= 30 for x in bmi]}, protocol=protocol, truth="ill")
    >>> result.protocol.apply({"BMI": [29, 30]})["outcome"].tolist()
    ['0', '1']
    """

    KIND = "amend"

    @property
    def amendments(self) -> pd.DataFrame:
        """A row for each edit, with its changes among the patients who did not find it."""
        keys = ["kind", "feature", "from", "to", "confirmed", "p"]
        rows = [{key: x[key] for key in keys} | x["changes"] for x in self["amendments"]]
        return pd.DataFrame(rows, columns=[*keys, *self.data["amended"]["changes"]])

    @property
    def protocol(self) -> RuleSet:
        """The protocol with the confirmed edits, which is a proposal for clinicians."""
        return parse_protocol(self.to_yaml(), FILE_NAME)

    def to_yaml(self) -> str:
        """The text of `amended.yaml`. Without a confirmed edit it is the protocol's own."""
        return self.data["amended"]["yaml"]

    def _files(self) -> dict[str, str]:
        # It is written even when unchanged, so that no earlier proposal stays beside this report.
        return super()._files() | {FILE_NAME: self.to_yaml()}
