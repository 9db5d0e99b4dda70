"""What `mend` returns."""

from typing import cast

import pandas as pd

from clinaudit.remedies.remedy import Remedy
from clinaudit.remedies.remedy_file import FILE_NAME, ChosenBeside, RemedyFile
from clinaudit.results import Result, estimates_table
from clinaudit.results.mend import MendData, as_asked, remedies_of
from clinaudit.stats import Estimate

_FIGURES = ("kept", "found", "false_alarms", "referrals", "fixed", "net_benefit")


class MendResult(Result[MendData]):
    """What `mend` found: a mapping with the keys of its JSON.

    `save(folder)` writes `remedy.yaml` beside the report.

    Examples
    --------
    >>> from clinaudit import mend
    >>> table = {"died": [1, 1, 0, 0], "triage": [1, 1, 0, None], "model": [1, 0, 0, 0]}
    >>> result = mend(table, protocol_column="triage", truth="died", predictions="model")
    >>> result.remedies["value"].xs("kept", level="metric")["model"].dropna().to_dict()
    {'as_is': 0.5, 'overrule_undone': 0.5, 'overrule': 1.0, 'referral': 0.5}
    """

    KIND = "mend"

    @property
    def remedies(self) -> pd.DataFrame:
        """Each model's figures as it is and under each remedy, with their 95% intervals."""
        rows = {
            (name, way, key): cast(dict[str, Estimate], outcome)[key]
            for name, model in self.data["models"].items()
            for way, outcome in [("as_is", model["as_is"]), *remedies_of(model).items()]
            for key in _FIGURES
        }
        return estimates_table(rows, ["model", "remedy", "metric"])

    def to_yaml(self) -> str:
        """The text of the remedy file. It names no model for which no remedy was saved."""
        data, protocol = self.data, self.data["protocol"]
        models = {}
        comments = ["Written by clinaudit mend. Apply it with audit or monitor --remedy."]
        for name, model in data["models"].items():
            steps = model["saved"] and remedies_of(model)[model["saved"]]["steps"]
            if not steps:
                comments.append(f"{name} has no remedy; the report says why.")
                continue
            models[name] = Remedy(**steps, chosen_on=model["fingerprint"])
            if steps["remedy"] == "threshold":
                comments.append(
                    f"With {as_asked(data['confidence'])} confidence, {name} keeps "
                    f"{as_asked(data['keep'])} of the protocol's cases in like patients."
                )
        return RemedyFile(
            format=1,
            kind="remedy",
            models=models,
            positive=data["positive"],
            horizon=data["time_to_event"]["horizon"] if "time_to_event" in data else None,
            protocol=ChosenBeside(
                name=protocol["name"], hash=protocol["hash"], map=protocol["map"] or None
            ),
            data=data["tables"],
        ).to_yaml(comments)

    def _files(self) -> dict[str, str]:
        # It is written even when empty, so that no earlier run's remedy stays beside this report.
        return super()._files() | {FILE_NAME: self.to_yaml()}
