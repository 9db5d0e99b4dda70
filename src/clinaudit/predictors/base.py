"""What the audit needs from a model, and the checks on what a model answers."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from clinaudit._typing import Array, Floats
from clinaudit.errors import InputError, option, quoted
from clinaudit.predictors.categories import Categories, Input

# Single precision leaves probabilities this far outside 0 to 1, or from a sum of 1.
_ROUNDING = 1e-3


class Predicted(NamedTuple):
    """A label for each row and, if the model gives them, rows × classes of probabilities."""

    labels: Array
    probabilities: Floats | None


@contextmanager
def as_input_error(subject: str) -> Iterator[None]:
    """Turn any failure of a user's model into an `InputError` led by ``subject``."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        cause = " ".join(str(error).split())[:400].rstrip(".")
        raise InputError(f"{subject}: {cause or type(error).__name__}.") from error


def are_probabilities(scores: Floats) -> bool:
    """Whether no score is negative, and each row adds up to 1. Rows with NaN are passed over."""
    return not ((scores < -_ROUNDING).any() or (abs(scores.sum(1) - 1) > _ROUNDING).any())


class Predictor(ABC):
    """A fitted classifier. It can be pickled and run in another process.

    ``columns`` are the input names that the model knows, or None if it takes its inputs by
    position. ``classes`` name the columns of its probabilities. `categories` are those that it
    was trained on, as far as it shows them, and `cautions` say what could not be checked.
    `cleaned` is set when its rows come from a file, through a reader that tidies cells.
    A model that only gives risks never `decides`; a threshold does.
    """

    name: str
    columns: list[str] | None
    classes: list[object]
    categories: Mapping[Input, Categories] = {}
    cautions: tuple[str, ...] = ()
    cleaned = False
    decides = True

    @abstractmethod
    def _answer(self, frame: pd.DataFrame) -> tuple[ArrayLike, ArrayLike | None]:
        """The model's labels and probabilities, unchecked."""

    def predict(self, frame: pd.DataFrame) -> Predicted:
        """Run the model on raw rows."""
        if len(frame) == 0:
            return Predicted(np.array(self.classes)[:0], np.empty((0, len(self.classes))))
        with as_input_error(f"Model {quoted(self.name)} cannot predict these rows"):
            answers, scores = self._answer(self._matched(frame)[0])
            labels = np.asarray(answers)
            if labels.shape not in ((len(frame),), (len(frame), 1)):
                raise ValueError(f"it gave labels of shape {labels.shape} for {len(frame)} rows")
            probabilities = None if scores is None else self._checked(scores, len(frame))
        return Predicted(labels.ravel(), probabilities)

    def unseen(self, frame: pd.DataFrame) -> dict[str, int]:
        """By column, how many rows have a category that the model was not trained on."""
        return self._matched(frame)[1]

    def _matched(self, frame: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, int]]:
        matched, unseen = frame.copy(deep=False), {}
        for key, known in self.categories.items():
            if isinstance(key, int) and key >= frame.shape[1]:
                continue  # Too few columns, which `_answer` reports.
            name = frame.columns[key] if isinstance(key, int) else key
            matched[name], strange = known.match(frame[name], self.name, cleaned=self.cleaned)
            if strange.any():
                unseen[name] = int(strange.sum())
        return matched, unseen

    def seen(self, frame: pd.DataFrame) -> int:
        """How many rows equal one that the model was trained on; 0 when that is unknown."""
        return 0

    def _checked(self, scores: ArrayLike, rows: int) -> Floats:
        probabilities = np.asarray(scores, dtype=float)
        if probabilities.shape != (rows, len(self.classes)):
            raise ValueError(
                f"it gave probabilities of shape {probabilities.shape} "
                f"for {rows} rows and {len(self.classes)} classes"
            )
        if blank := int(np.isnan(probabilities).any(axis=1).sum()):
            raise ValueError(
                f"it gave no probability for {blank:,} of {rows:,} rows. "
                "If they have missing values, put an imputer in the model"
            )
        if not are_probabilities(probabilities):
            raise ValueError(
                "its scores are not probabilities, which lie between 0 and 1 and add up to 1. "
                "End the model with a sigmoid or a softmax"
            )
        return probabilities.clip(0, 1)

    def _check_width(self, frame: pd.DataFrame, width: object) -> None:
        if isinstance(width, int | np.integer) and width != frame.shape[1]:
            raise InputError(
                f"Model {quoted(self.name)} takes {width} unnamed inputs, and was given "
                f"{frame.shape[1]} columns. List its inputs, in order, with {option('features')}."
            )
