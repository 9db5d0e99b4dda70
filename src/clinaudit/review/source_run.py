"""Opens an earlier analysis together with its case list."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import pandas as pd

from clinaudit.errors import InputError, listing, option, quoted, suggestion
from clinaudit.files import StrPath
from clinaudit.results import Result
from clinaudit.results.audit import AuditData
from clinaudit.results.review import Provenance
from clinaudit.results.trust import TrustData
from clinaudit.review.thresholds import Threshold
from clinaudit.tables import label_key, read_exported, to_numbers

MAX_MODELS = 8

Data = TypeVar("Data", AuditData, TrustData)


@dataclass(frozen=True)
class SourceRun(Generic[Data]):
    """``cases`` holds, as text, the rows of the chosen ``models``; ``name`` is for messages."""

    results: Data
    cases: pd.DataFrame
    models: list[str]
    name: str
    provenance: Provenance

    @classmethod
    def open(
        cls, result: Result[Data], cases: StrPath | None, models: Sequence[str] | None
    ) -> SourceRun[Data]:
        """Pair a result with its case list: the file `cases`, or else the one that it holds."""
        kind = result["kind"]
        table = getattr(result, "cases", None) if cases is None else read_exported(cases)
        if table is None:
            raise InputError(
                f"Saved results hold no patients. Run clinaudit {kind} with --cases FILE, and "
                f"give that file here as {option('cases')}."
            )
        known = list(result["models"])
        chosen = list(dict.fromkeys([models] if isinstance(models, str) else models or known))
        for model in chosen:
            if model not in known:
                raise InputError(f"There is no model {quoted(model)}. {suggestion(model, known)}")
        if not 1 <= len(chosen) <= MAX_MODELS:
            raise InputError(f"Choose 1 to {MAX_MODELS} models to show with {option('models')}.")
        name = "The case list" if cases is None else str(cases)
        if "model" not in table:
            raise InputError(f"{name} is not a case list. Write one with clinaudit {kind} --cases.")
        table = table[table["model"].isin(chosen)].astype("string").fillna("")
        digest = hashlib.sha256(result.to_json().encode()).hexdigest()
        provenance = Provenance(inputs=result["inputs"], results_sha256=digest)
        return cls(result.data, table, chosen, name, provenance)

    def require(self, columns: Sequence[str]) -> None:
        """Refuse a case list that lacks any of these columns."""
        if missing := [column for column in columns if column not in self.cases]:
            raise self.mismatch(f"it lacks the columns {listing(missing)}")

    def candidates(self, correct: pd.Series, **columns: object) -> pd.DataFrame:
        """The candidates of a `CasePool`, once `correct` is seen to give each model's accuracy."""
        for model in self.models:
            accuracy = self.results["models"][model]["performance"]["accuracy"]
            self.check_count(model, "right predictions", correct == 1, accuracy["k"])
            self.check_count(model, "predictions", correct.notna(), accuracy["n"])
        return self.cases[["model", "prediction"]].assign(correct=correct, **columns)

    def thresholds(
        self, risks: pd.Series, positive: str, stated: Mapping[str, float | None]
    ) -> dict[str, Threshold | None]:
        """Each model's threshold on its `risks`, checked against its answers."""
        answers = self.cases["prediction"]
        flagged = answers.isin([x for x in answers.unique() if label_key(x) == label_key(positive)])
        rows = {name: (self.cases["model"] == name) & (answers != "") for name in self.models}
        return {x: Threshold.of(risks[own], flagged[own], stated[x]) for x, own in rows.items()}

    def check_count(self, model: str, what: str, rows: pd.Series, expected: float) -> None:
        """Sampling probabilities mean nothing if the list was filtered or is another run's."""
        listed = int((rows & (self.cases["model"] == model)).sum())
        if listed != expected:
            raise self.mismatch(f"{quoted(model)} has {listed:,} {what} there, not {expected:,}")

    def mismatch(self, fault: str) -> InputError:
        """The error for a case list that has this `fault`."""
        return InputError(
            f"{self.name} does not belong to these results: {fault}. Give the file, unedited, "
            f"that the same run of clinaudit {self.results['kind']} wrote with --cases."
        )

    def numbers(self, column: str) -> pd.Series:
        """A column of the case list as numbers; NaN where blank."""
        return pd.Series(to_numbers(self.cases[column], self.name), self.cases.index)
