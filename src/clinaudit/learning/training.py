"""Trains the networks of many folds and weightings together, in blocks that fit memory."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from types import ModuleType
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clinaudit._typing import Codes, Floats
from clinaudit.errors import InputError, quoted, require_extra
from clinaudit.learning.vectorised_networks import VectorisedNetworks

# Weights in one block. On a CPU the block should stay in the cache; a GPU wants much more.
_CPU_WEIGHTS, _GPU_WEIGHTS = 200_000, 20_000_000
# Cells of training data in one block.
MAX_CELLS = 30_000_000

Layers = list[NDArray[np.float32]]


@dataclass(frozen=True)
class Hyperparameters:
    """The shape of a network and how it is trained. The defaults are the paper's."""

    hidden: tuple[int, ...] = (12, 8)
    epochs: int = 25
    batch_size: int = 20
    learning_rate: float = 0.001


class TrainingSet(NamedTuple):
    """Rows × inputs, a class index for each row, and networks × rows of sample weights.

    Its networks start from the same weights and see the same batches, both drawn from ``seed``.
    """

    inputs: NDArray[np.float32]
    targets: Codes
    weights: Floats
    seed: int


def array_library(device: str) -> ModuleType:
    """NumPy for ``cpu``; PyTorch for ``cuda`` or ``cuda:N``, if that GPU is there."""
    if device == "cpu":
        return np
    kind, _, number = str(device).partition(":")
    if kind != "cuda" or not (number or "0").isdecimal():
        raise InputError(f"The device must be 'cpu', 'cuda' or 'cuda:N'; got {quoted(device)}.")
    require_extra("torch", "Training on a GPU")
    import torch

    if int(number or 0) >= torch.cuda.device_count():
        raise InputError(f"PyTorch finds no GPU {quoted(device)} here. Use the device 'cpu'.")
    return torch


def train_networks(
    sets: Sequence[TrainingSet], n_classes: int, settings: Hyperparameters, device: str = "cpu"
) -> list[list[Layers]]:
    """For each set, a network for each of its weightings. None depends on the others."""
    xp = array_library(device)
    by_shape = defaultdict(list)
    for index, (inputs, _, weights, _) in enumerate(sets):
        batches = math.ceil(len(inputs) / settings.batch_size)
        by_shape[batches, inputs.shape[1], len(weights)].append(index)
    trained: dict[int, list[Layers]] = {}
    for (batches, width, networks), indices in by_shape.items():
        sizes = (width, *settings.hidden, n_classes if n_classes > 2 else 1)
        weights_each = networks * sum((before + 1) * after for before, after in pairwise(sizes))
        cells_each = batches * settings.batch_size * (width + n_classes + networks)
        room = (_CPU_WEIGHTS if xp is np else _GPU_WEIGHTS) // weights_each
        size = max(1, min(room, MAX_CELLS // cells_each))
        for block in np.array_split(indices, math.ceil(len(indices) / size)):
            fitted = _train_in_memory([sets[i] for i in block], sizes, settings, xp, device)
            trained.update(zip(block.tolist(), fitted, strict=True))
    return [trained[index] for index in range(len(sets))]


def _train_in_memory(
    sets: Sequence[TrainingSet],
    sizes: Sequence[int],
    settings: Hyperparameters,
    xp: ModuleType,
    device: str,
) -> list[list[Layers]]:
    """Train a block, in halves if the device runs out of memory."""
    out_of_memory = MemoryError if xp is np else xp.cuda.OutOfMemoryError
    try:
        return train_together(sets, sizes, settings, xp, device)
    except out_of_memory:
        if len(sets) == 1:
            raise
    halves = sets[: len(sets) // 2], sets[len(sets) // 2 :]
    return [each for half in halves for each in _train_in_memory(half, sizes, settings, xp, device)]


def initial_layers(sizes: Sequence[int], rng: np.random.Generator) -> Layers:
    """Glorot's uniform weights and zero biases, each layer (inputs + 1) × outputs."""
    layers = []
    for before, after in pairwise(sizes):
        limit = math.sqrt(6 / (before + after))
        weights = rng.uniform(-limit, limit, (before, after))
        layers.append(np.vstack([weights, np.zeros(after)]).astype(np.float32))
    return layers


def train_together(
    sets: Sequence[TrainingSet],
    sizes: Sequence[int],
    settings: Hyperparameters,
    xp: ModuleType,
    device: str,
) -> list[list[Layers]]:
    """Train sets with equal numbers of batches, inputs and networks in one pass."""
    rngs = [np.random.default_rng(each.seed) for each in sets]
    networks, size = len(sets[0].weights), settings.batch_size
    starts = zip(*(initial_layers(sizes, rng) for rng in rngs), strict=True)
    initial = [np.stack(layer).mT[:, None].repeat(networks, 1) for layer in starts]
    model = VectorisedNetworks(initial, size, xp, device)
    table, batch_scale = (xp.asarray(a, device=device) for a in _padded(sets, sizes[-1], size))
    length, width = batch_scale.shape[1], sizes[0] + 1
    order = np.arange(len(sets) * length).reshape(len(sets), length)
    for _ in range(settings.epochs):
        for index, (each, rng) in enumerate(zip(sets, rngs, strict=True)):
            order[index, : len(each.inputs)] = index * length + rng.permutation(len(each.inputs))
        shuffled = table[xp.asarray(order, device=device)]
        inputs, targets = shuffled[..., :width], shuffled[..., width:-networks].mT[:, None]
        weights = (shuffled[..., -networks:] * batch_scale).mT[:, :, None]
        for start in range(0, length, size):
            rows = slice(start, start + size)
            model.step(
                inputs[:, rows], targets[..., rows], weights[..., rows], settings.learning_rate
            )
    layers = [np.asarray(xp.asarray(layer, device="cpu")) for layer in model.layers]
    return [
        [[layer[index, network].T.copy() for layer in layers] for network in range(networks)]
        for index in range(len(sets))
    ]


def _padded(sets: Sequence[TrainingSet], outputs: int, size: int) -> list[NDArray[np.float32]]:
    """One table of all sets' inputs, targets and weights, with weightless rows to fill the last
    batch; then, for each set and place in an epoch, one over the size of that place's batch."""
    length = math.ceil(len(sets[0].inputs) / size) * size
    widths = (sets[0].inputs.shape[1] + 1, outputs, len(sets[0].weights), 1)
    inputs, targets, weights, batch_scale = (np.zeros((len(sets), length, w), "f4") for w in widths)
    for index, each in enumerate(sets):
        n = len(each.inputs)
        inputs[index, :n, :-1], inputs[index, :n, -1] = each.inputs, 1
        targets[index, :n] = each.targets[:, None] == (np.arange(outputs) if outputs > 1 else 1)
        weights[index, :n] = each.weights.T
        batch_scale[index, :, 0] = 1 / np.minimum(size, n - np.arange(length) // size * size)
    return [np.dstack([inputs, targets, weights]).reshape(len(sets) * length, -1), batch_scale]
