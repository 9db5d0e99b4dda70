"""Many small networks of one shape, held in stacked arrays and stepped together.

A lone network of 200 weights spends its time calling array functions, not inside them. Here one
call serves every network. Gradients are written by hand into fixed buffers, with only functions
that NumPy and PyTorch spell alike, so the same code runs on a CPU and on a GPU.

Arrays are (training sets, networks a set, units, rows of a batch). The networks of a set see the
same batches, so their first layers are one matrix product. Each layer's input ends with a row
of ones, which makes the biases its weights' last column.
"""

import math
from collections.abc import Sequence
from types import ModuleType

import numpy as np
from numpy.typing import NDArray

from clinaudit._typing import Mask

# On a GPU these are PyTorch's tensors, used only in the ways that NumPy's arrays are.
Tensor = NDArray[np.float32]

BETA_1, BETA_2, EPSILON = 0.9, 0.999, 1e-8


class VectorisedNetworks:
    """Networks with ReLU layers and a sigmoid or softmax output, trained by Adam."""

    def __init__(
        self, layers: Sequence[Tensor], batch_size: int, xp: ModuleType, device: str
    ) -> None:
        """``layers`` are the first weights, each (sets, networks, outputs, inputs + 1)."""
        self._xp, self._steps = xp, 0

        def zeros(*shape: int) -> Tensor:
            return xp.zeros(shape, dtype=xp.float32, device=device)

        flat = np.concatenate([layer.ravel() for layer in layers])
        self._flat = xp.asarray(flat, device=device)
        self._flat_gradient, self._momentum, self._squares = (zeros(len(flat)) for _ in range(3))
        self.layers = _views(self._flat, layers)
        self._gradients = _views(self._flat_gradient, layers)
        sets, networks = layers[0].shape[:2]
        units = [layer.shape[2] for layer in layers]
        # A layer's sums, and later in the step the loss's derivatives with respect to them.
        self._sums = [zeros(sets, networks, n, batch_size) for n in units]
        self._activations = [zeros(sets, networks, n + 1, batch_size) + 1 for n in units[:-1]]
        # NumPy's maximum is several times faster against an array than against a scalar.
        self._zeros = [zeros(sets, networks, n, batch_size) for n in units[:-1]]

    def step(self, inputs: Tensor, targets: Tensor, weights: Tensor, learning_rate: float) -> None:
        """One step down the weighted sum of cross-entropies over a batch.

        ``inputs`` is (sets, rows, inputs + 1), ``targets`` (sets, 1, outputs, rows) of 0 and 1,
        and ``weights`` (sets, networks, 1, rows).
        """
        active = self._forward(inputs)
        # The derivative of cross-entropy with respect to the logits is probability minus target.
        errors = self._probabilities()
        errors -= targets
        errors *= weights
        self._backward(inputs, active)
        self._adam(learning_rate)

    def _forward(self, inputs: Tensor) -> list[Mask]:
        """Fill in every layer's sums, and return which hidden units are active."""
        xp, active = self._xp, []
        xp.matmul(_merged(self.layers[0]), inputs.mT, out=_merged(self._sums[0]))
        for index, activation in enumerate(self._activations):
            active.append(self._sums[index] > 0)
            xp.maximum(self._sums[index], self._zeros[index], out=activation[:, :, :-1])
            xp.matmul(self.layers[index + 1], activation, out=self._sums[index + 1])
        return active

    def _probabilities(self) -> Tensor:
        xp, output = self._xp, self._sums[-1]
        if output.shape[2] == 1:
            # The sigmoid through tanh, which cannot overflow.
            output *= 0.5
            xp.tanh(output, out=output)
            output *= 0.5
            output += 0.5
        else:
            output -= xp.amax(output, axis=2, keepdims=True)
            xp.exp(output, out=output)
            output /= output.sum(axis=2, keepdims=True)
        return output

    def _backward(self, inputs: Tensor, active: list[Mask]) -> None:
        xp = self._xp
        for index in reversed(range(len(self._activations))):
            errors, earlier = self._sums[index + 1], self._sums[index]
            xp.matmul(errors, self._activations[index].mT, out=self._gradients[index + 1])
            propagate = xp.multiply if errors.shape[2] == 1 else xp.matmul
            propagate(self.layers[index + 1][..., :-1].mT, errors, out=earlier)
            earlier *= active[index]
        xp.matmul(_merged(self._sums[0]), inputs, out=_merged(self._gradients[0]))

    def _adam(self, learning_rate: float) -> None:
        """Adam (Kingma and Ba 2015), with its constant factors folded into two scalars."""
        xp, work = self._xp, self._flat_gradient
        self._steps += 1
        self._momentum *= BETA_1
        self._momentum += work
        self._squares *= BETA_2
        work *= work
        self._squares += work
        root = math.sqrt((1 - BETA_2) / (1 - BETA_2**self._steps))
        xp.sqrt(self._squares, out=work)
        work += EPSILON / root
        xp.divide(self._momentum, work, out=work)
        work *= learning_rate * (1 - BETA_1) / (1 - BETA_1**self._steps) / root
        self._flat -= work
        if self._steps % 128 == 0:
            # A dead unit's momentum would decay into subnormal numbers, which are slow.
            self._momentum *= abs(self._momentum) > 1e-30


def _views(flat: Tensor, like: Sequence[Tensor]) -> list[Tensor]:
    """Views of consecutive parts of ``flat``, in the shapes of ``like``."""
    ends = np.cumsum([array.size for array in like]).tolist()
    return [flat[end - a.size : end].reshape(a.shape) for a, end in zip(like, ends, strict=True)]


def _merged(array: Tensor) -> Tensor:
    """A view in which the networks of a set are one network with many units."""
    return array.reshape(array.shape[0], -1, array.shape[3])
