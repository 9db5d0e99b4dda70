"""The stacked trainer against PyTorch's autograd, one network at a time."""

from importlib.util import find_spec

import numpy as np
import pytest

from clinaudit.errors import InputError
from clinaudit.learning import training
from clinaudit.learning.alpha import sample_weights
from clinaudit.learning.training import Hyperparameters, TrainingSet, train_networks

ALPHAS = (0, 1.5, 4)


def make_set(rows, n_classes, seed, width=5):
    rng = np.random.default_rng(seed)
    inputs = rng.normal(size=(rows, width)).astype(np.float32)
    targets = (inputs[:, :n_classes] + rng.normal(size=(rows, n_classes))).argmax(axis=1)
    return TrainingSet(inputs, targets, sample_weights(ALPHAS, rng.random(rows) < 0.3), seed)


def trained_alone(torch, each, alpha, sizes, settings):
    """Plain PyTorch, from the same first weights and through the same batches."""
    from clinaudit.learning import ProtocolLoss

    rng = np.random.default_rng(each.seed)
    linears = []
    for layer in training.initial_layers(sizes, rng):
        linears.append(torch.nn.Linear(len(layer) - 1, layer.shape[1]))
        linears[-1].weight.data, linears[-1].bias.data = map(
            torch.tensor, (layer[:-1].T, layer[-1])
        )
    network = torch.nn.Sequential(*[part for x in linears for part in (x, torch.nn.ReLU())][:-1])
    adam = torch.optim.Adam(network.parameters(), lr=settings.learning_rate)
    x, y, right = map(torch.tensor, (each.inputs, each.targets, each.weights[-1] > 1))
    for _ in range(settings.epochs):
        for rows in torch.tensor(rng.permutation(len(x))).split(settings.batch_size):
            adam.zero_grad()
            ProtocolLoss(alpha)(network(x[rows]), y[rows], right[rows]).backward()
            adam.step()
    return [torch.vstack([x.weight.T, x.bias]).detach().numpy() for x in linears]


@pytest.mark.parametrize("backend", ["numpy", "torch", "cuda"])
@pytest.mark.parametrize(("n_classes", "hidden"), [(2, (12, 8)), (3, (12, 8)), (2, (1, 4, 3))])
def test_a_stacked_network_equals_the_same_network_trained_alone(backend, n_classes, hidden):
    torch = pytest.importorskip("torch")
    if backend == "cuda" and not torch.cuda.is_available():
        pytest.skip("no GPU")
    settings = Hyperparameters(hidden, epochs=35)
    sizes = (5, *hidden, n_classes if n_classes > 2 else 1)
    sets = [make_set(rows, n_classes, seed) for seed, rows in enumerate([61, 80, 73])]
    if backend == "torch":
        stacked = training.train_together(sets, sizes, settings, torch, "cpu")
    else:
        stacked = train_networks(
            sets, n_classes, settings, "cpu" if backend == "numpy" else backend
        )
    for each, networks, position in zip(sets, stacked, range(3), strict=True):
        alone = trained_alone(torch, each, ALPHAS[position], sizes, settings)
        for ours, theirs in zip(networks[position], alone, strict=True):
            np.testing.assert_allclose(ours, theirs, atol=2e-5)


def assert_identical(first, second):
    for networks, others in zip(first, second, strict=True):
        for network, other in zip(networks, others, strict=True):
            for layer, twin in zip(network, other, strict=True):
                np.testing.assert_array_equal(layer, twin)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_network_does_not_depend_on_the_other_sets(n_classes):
    shapes = [(41, 5), (60, 5), (75, 5), (55, 4), (50, 5), (7, 5)]
    sets = [make_set(rows, n_classes, seed, width) for seed, (rows, width) in enumerate(shapes)]
    one_by_one = [train_networks([each], n_classes, Hyperparameters())[0] for each in sets]
    assert_identical(train_networks(sets, n_classes, Hyperparameters()), one_by_one)


def test_a_block_that_runs_out_of_memory_is_halved(monkeypatch):
    sets, real = [make_set(40, 2, seed) for seed in range(5)], training.train_together
    expected = train_networks(sets, 2, Hyperparameters())

    def cramped(block, *rest):
        if len(block) > 2:
            raise MemoryError
        return real(block, *rest)

    monkeypatch.setattr(training, "train_together", cramped)
    assert_identical(train_networks(sets, 2, Hyperparameters()), expected)


@pytest.mark.parametrize("device", ["gpu", "cuda:x", "cuda:99"])
def test_an_absent_device_is_refused(device):
    with pytest.raises(InputError, match=device if find_spec("torch") else f"{device}|extra"):
        train_networks([make_set(20, 2, 0)], 2, Hyperparameters(), device)
