"""The model that a study saves. Files name this module and class, so neither may move."""

from pathlib import Path
from typing import NotRequired, TypedDict

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clinaudit._typing import Array, Floats
from clinaudit.files import StrPath, write_together
from clinaudit.predictors.dense import likeliest, probabilities
from clinaudit.predictors.encoding import Encoding, OneHot, Scaling, fingerprints
from clinaudit.rules.evaluation.columns import Columns
from clinaudit.rules.language.rulebase import Feature
from clinaudit.tables import find_column, read_table

# Format 2 adds a threshold, which a reader of format 1 would pass over in silence.
FORMATS = (1, 2)


class State(TypedDict):
    """What a file stores. `model` is a network's layers, or a fitted estimator."""

    format: NotRequired[int]
    alpha: float
    threshold: NotRequired[float]
    horizon: NotRequired[float]
    classes: list[object]
    missing: dict[str, list[float | str]]
    encoding: dict[str, Scaling | OneHot]
    model: object
    fingerprints: NDArray[np.uint64]


class StudyModel:
    """The final model of a study. It takes a table of raw values, as the study did.

    Columns are found by name, and others are ignored. It blanks the missing codes that the
    protocol declared, imputes, encodes and scales by itself. It holds a hash of each training
    row, not the rows; someone who already has a patient's values can test for that patient.
    """

    def __init__(self, state: State) -> None:
        self._state: State = {"format": 2 if "threshold" in state else 1, **state}

    def __getstate__(self) -> State:
        return self._state

    def __setstate__(self, state: State) -> None:
        if state.get("format") not in FORMATS:
            # The loader adds the file's name.
            raise ValueError(
                f"the model has format {state.get('format')}; this clinaudit reads "
                f"up to format {FORMATS[-1]}. A newer format needs a newer clinaudit."
            )
        self._state = state

    @property
    def classes_(self) -> Array:
        """The labels, in the order of `predict_proba`'s columns."""
        return np.array(self._state["classes"])

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        """The columns that it needs."""
        return np.array(list(self._state["encoding"]), dtype=object)

    @property
    def alpha_(self) -> float:
        """The extra weight that it gave to patients whom the protocol gets right."""
        return float(self._state["alpha"])

    @property
    def threshold_(self) -> float | None:
        """The risk at or above which it gives the second of two classes; None for more."""
        return self._state.get("threshold", 0.5 if len(self._state["classes"]) == 2 else None)

    @property
    def horizon_(self) -> float | None:
        """The time by which it predicts the event; None if it was trained on a plain outcome."""
        return self._state.get("horizon")

    def predict_proba(self, X: object) -> Floats:
        """The probability of each class.

        Parameters
        ----------
        X : path or table
            Raw values, as a file or a pandas, Polars or Arrow table.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            The columns follow `classes_`.
        """
        inputs = Encoding(self._state["encoding"]).inputs(self._clean(X))
        return probabilities(self._state["model"], inputs)

    def predict(self, X: object) -> Array:
        """The label for each row: by `threshold_` for two classes, and otherwise the likeliest.

        Parameters
        ----------
        X : path or table
            Raw values, as a file or a pandas, Polars or Arrow table.

        Returns
        -------
        ndarray of shape (n_rows,)
            Labels from `classes_`; a tie goes to the later one.
        """
        return self.classes_[likeliest(self.predict_proba(X), self._state.get("threshold"))]

    def seen(self, X: object) -> int:
        """Count the rows that it was trained on.

        Parameters
        ----------
        X : path or table
            Raw values, as a file or a pandas, Polars or Arrow table.

        Returns
        -------
        int
            The rows that have, in every feature, the values of a training row.
        """
        prints = fingerprints(self._clean(X), self._state["encoding"])
        return int(np.isin(prints, self._state["fingerprints"]).sum())

    def save(self, path: StrPath) -> None:
        """Write a skops file, which `clinaudit audit --model` and `load_model` open.

        Parameters
        ----------
        path : path
            The file to write. It is replaced whole or not at all.
        """
        from skops.io import dumps

        write_together(Path(path).parent, {Path(path).name: dumps(self)})

    def __repr__(self) -> str:
        return f"<StudyModel alpha={self.alpha_:g}, {len(self.feature_names_in_)} features>"

    def _clean(self, table: object) -> pd.DataFrame:
        """The table as the study read it."""
        frame, clean = read_table(table), {}
        for name, encoding in self._state["encoding"].items():
            column = find_column(frame.columns, name, role="a model's input", source="The table")
            feature = Feature(column, missing=tuple(self._state["missing"].get(name, ())))
            view = Columns(frame, [feature], categorical={column: "categories" in encoding})
            clean[name] = view.series(column)
        return pd.DataFrame(clean)
