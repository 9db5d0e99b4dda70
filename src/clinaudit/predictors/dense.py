"""Probabilities and labels from a study's model: a network as plain arrays, or an estimator."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, softmax

from clinaudit._typing import Codes, Floats


def probabilities(model: Any, inputs: NDArray[np.floating]) -> Floats:
    """Rows × classes from a list of layers or a fitted estimator."""
    if isinstance(model, list):
        return class_probabilities(model, inputs)
    return np.asarray(model.predict_proba(inputs), dtype=np.float64)


def likeliest(risks: NDArray[np.floating], threshold: float | None = None) -> Codes:
    """Each row's class. A tie goes to the later one, as a risk at the threshold is positive.

    Of two classes, a `threshold` picks the second wherever its risk is at least that.
    """
    if threshold is not None:
        return (risks[:, 1] >= threshold).astype(np.intp)
    return risks.shape[1] - 1 - risks[:, ::-1].argmax(axis=1)


def class_probabilities(
    layers: Sequence[NDArray[np.floating]], inputs: NDArray[np.floating]
) -> Floats:
    """Rows × classes from ReLU layers, ended by a sigmoid (one output) or a softmax.

    A layer is (inputs + 1) × outputs, with the biases in its last row.
    """
    signal = np.asarray(inputs, dtype=np.float64)
    for layer in layers[:-1]:
        signal = np.maximum(signal @ layer[:-1] + layer[-1], 0)
    logits = signal @ layers[-1][:-1] + layers[-1][-1]
    return expit(np.hstack([-logits, logits])) if logits.shape[1] == 1 else softmax(logits, axis=1)
