"""The training loop. Each epoch depends only on the seed and the weights that it starts from."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from clinaudit._typing import Codes, Floats
from clinaudit.errors import InputError, option
from clinaudit.files import write_together
from clinaudit.imaging.networks.devices import CPU, BatchLimit
from clinaudit.imaging.networks.loading import storage
from clinaudit.imaging.networks.loading.network import Network
from clinaudit.imaging.training.dataset import ImageDataset
from clinaudit.imaging.training.guidance import BackgroundSwap
from clinaudit.parallel import progress
from clinaudit.results.train import Epoch, Hyperparameters, Remedies

SMALLEST_CROP = 0.8
_BEST = "best/"
_VALIDATION_SWAPS = 4


def check_hyperparameters(settings: Hyperparameters) -> None:
    """Refuse settings that gradient descent cannot run with."""
    limits = {
        "epochs": (1 <= settings["epochs"] <= 10_000, "from 1 to 10,000"),
        "batch_size": (2 <= settings["batch_size"] <= 4096, "from 2 to 4,096"),
        "learning_rate": (0 < settings["learning_rate"] < math.inf, "above 0"),
        "momentum": (0 <= settings["momentum"] < 1, "at least 0 and below 1"),
    }
    for name, (allowed, limit) in limits.items():
        if not allowed:
            raise InputError(f"{option(name)} must be {limit}; got {settings.get(name)}.")


@contextmanager
def seeded(*seeds: int, device: torch.device = CPU) -> Iterator[None]:
    """Seed the CPU's and the device's generators, and afterwards give the caller its own back.

    No other GPU is touched: one that is listed may be busy or unusable.
    """
    seed = int(np.random.SeedSequence(seeds).generate_state(1)[0])
    gpus = [device] if device.type == "cuda" else []
    with torch.random.fork_rng(devices=gpus):
        torch.default_generator.manual_seed(seed)
        for gpu in gpus:
            with torch.cuda.device(gpu):
                torch.cuda.manual_seed(seed)
        yield


def augment(images: Tensor) -> Tensor:
    """Flip each image at random both ways, and enlarge a random crop to the full size."""
    side = torch.empty(len(images), 1).uniform_(SMALLEST_CROP, 1)
    flip = torch.randint(2, (len(images), 2)) * 2 - 1
    shift = (1 - side) * torch.empty(len(images), 2).uniform_(-1, 1)
    matrices = torch.cat([torch.diag_embed(side * flip), shift[..., None]], dim=2).to(images)
    grid = functional.affine_grid(matrices, list(images.shape), align_corners=False)
    return functional.grid_sample(images, grid, "bicubic", "border", False).clamp(0, 1)


def _balancing_weights(data: ImageDataset) -> Floats:
    """Each image's weight, such that both classes of the training set weigh the same in all."""
    prevalence = data.truth[data.indices("train")].mean()
    return np.where(data.truth, 0.5 / prevalence, 0.5 / (1 - prevalence))


class Trainer:
    """Fits a network with one logit by stochastic gradient descent on binary cross-entropy."""

    def __init__(
        self,
        network: Network,
        data: ImageDataset,
        settings: Hyperparameters,
        remedies: Remedies,
        device: torch.device,
    ):
        self.network, self.data = network.to(device), data
        self.settings, self.device = settings, device
        self.truth = torch.tensor(data.truth, dtype=torch.float32, device=device)
        self.optimiser = torch.optim.SGD(
            network.parameters(), lr=settings["learning_rate"], momentum=settings["momentum"]
        )
        self.batch = BatchLimit(settings["batch_size"])
        self.history: list[Epoch] = []
        self.swap = BackgroundSwap(data, remedies["guidance"]) if remedies["guidance"] else None
        self.weights = _balancing_weights(data) if remedies["class_weights"] else None
        self.keeps_best = remedies["keep"] == "best"
        self._best: dict[str, Tensor] = {}
        if self.keeps_best and not len(data.indices("validation")):
            raise InputError(
                f"{option('keep', 'best')} needs validation images, and {data.manifest.name} "
                "leaves none. Mark some as validation in its 'split' column."
            )

    @property
    def kept_epoch(self) -> int:
        """The epoch whose weights the model gets: the last, or the first with the lowest loss."""
        if not self.keeps_best:
            return len(self.history)
        losses = np.array([epoch["validation_loss"] for epoch in self.history], float)
        return int(np.nan_to_num(losses, nan=np.inf).argmin()) + 1

    def fit(self, checkpoint: Path, run: dict[str, object], seed: int) -> None:
        """Train from `checkpoint`, if `run` left one. Saving takes at most a tenth of the time."""
        if checkpoint.is_file():
            self._resume(checkpoint, run)
        due = 0.0
        remaining = range(len(self.history) + 1, self.settings["epochs"] + 1)
        for epoch in progress(remaining, "Training"):
            with seeded(seed, epoch, device=self.device):
                loss = self._epoch()
            if not math.isfinite(loss):
                raise InputError(
                    f"Training diverged in epoch {epoch}: the loss is {loss}. "
                    f"Lower {option('learning_rate')} from {self.settings['learning_rate']}."
                )
            self.history.append(self._validate(epoch, loss))
            if self.keeps_best and self.kept_epoch == epoch:
                state = self.network.body.state_dict()
                self._best = {name: x.to("cpu", copy=True) for name, x in state.items()}
            if (start := time.monotonic()) >= due or epoch == self.settings["epochs"]:
                self._save(checkpoint, run)
                due = start + 10 * (time.monotonic() - start)
        if self.keeps_best:
            self.network.body.load_state_dict(self._best)

    def logits(self, indices: Codes, swap: BackgroundSwap | None = None) -> Floats:
        """The network's log-odds for these images, whole or as `swap` shows them."""

        def score(part: Codes) -> Tensor:
            images = self._images(part)
            return self.network.score(swap(images, part) if swap else images)

        def work(size: int) -> Tensor:
            parts = np.array_split(indices, math.ceil(len(indices) / size))
            return torch.cat([score(part) for part in parts])

        self.network.eval()
        with torch.no_grad():
            return self.batch.run(work).double().cpu().numpy()

    def _resume(self, checkpoint: Path, run: dict[str, object]) -> None:
        """Take up the weights, momentum and history that the same run left."""
        tensors, metadata = storage.read(checkpoint, storage.CheckpointMetadata)
        stored = metadata.run if metadata else {}
        changed = [key for key in run | stored if stored.get(key) != run.get(key)]
        if metadata and len(metadata.history) > self.settings["epochs"]:
            changed.append(f"epochs, of which it has done {len(metadata.history)}")
        if metadata is None or changed:
            raise InputError(
                f"{checkpoint} belongs to a run that differs in {', '.join(changed)}. "
                f"Choose another {option('out')}, or delete that file to start again."
            )
        for name, parameter in self.network.body.named_parameters():
            if (momentum := tensors.pop(f"momentum/{name}", None)) is not None:
                self.optimiser.state[parameter]["momentum_buffer"] = momentum.to(self.device)
        best = [name for name in tensors if name.startswith(_BEST)]
        self._best = {name.removeprefix(_BEST): tensors.pop(name) for name in best}
        storage.load_weights(self.network.body, tensors, checkpoint, str(run["architecture"]))
        self.history = metadata.history

    def _save(self, checkpoint: Path, run: dict[str, object]) -> None:
        tensors = self.network.body.state_dict()
        tensors.update({_BEST + name: tensor for name, tensor in self._best.items()})
        for name, parameter in self.network.body.named_parameters():
            if (momentum := self.optimiser.state[parameter].get("momentum_buffer")) is not None:
                tensors[f"momentum/{name}"] = momentum
        metadata = storage.CheckpointMetadata(run=run, history=self.history)
        write_together(checkpoint.parent, {checkpoint.name: storage.to_bytes(tensors, metadata)})

    def _epoch(self) -> float:
        self.network.train()
        indices = self.data.indices("train")
        order = indices[torch.randperm(len(indices)).numpy()]
        # A last image joins the batch before it, because batch norm cannot learn from one.
        cuts = range(self.settings["batch_size"], len(order) - 1, self.settings["batch_size"])
        total = 0.0
        for batch in np.split(order, cuts):
            total += self.batch.run(partial(self._accumulate, batch))
            self.optimiser.step()
        return total / len(order)

    def _accumulate(self, batch: Codes, size: int) -> float:
        """The batch's gradient, in as many parts as memory requires, and its summed loss."""
        self.optimiser.zero_grad()
        total = 0.0
        for part in np.array_split(batch, math.ceil(self.settings["batch_size"] / size)):
            if len(part):
                images = self.swap(self._images(part), part) if self.swap else self._images(part)
                logits = self.network.score(augment(images))
                weights = None if self.weights is None else logits.new_tensor(self.weights[part])
                losses = functional.binary_cross_entropy_with_logits(
                    logits, self.truth[part], weights, reduction="sum"
                )
                (losses / len(batch)).backward()
                total += losses.item()
        return total

    def _validate(self, epoch: int, training: float) -> Epoch:
        loss = accuracy = None
        if len(indices := self.data.indices("validation")):
            logits, truth = self.logits(indices), self.data.truth[indices]
            accuracy = float(((logits >= 0) == truth).mean())
            if self.swap and self.keeps_best:
                # Whole validation images have the shortcut too, and would favour an epoch that
                # uses it. Every epoch is shown the same swaps.
                again = np.tile(indices, _VALIDATION_SWAPS)
                with seeded(0):
                    logits = np.append(logits, self.logits(again, BackgroundSwap(self.data, 1)))
                indices = np.append(indices, again)
                truth = self.data.truth[indices]
            # Binary cross-entropy, in a form that cannot overflow.
            losses = np.logaddexp(0, np.where(truth, -logits, logits))
            weights = None if self.weights is None else self.weights[indices]
            loss = float(np.average(losses, weights=weights))
        return Epoch(
            epoch=epoch, training_loss=training, validation_loss=loss, validation_accuracy=accuracy
        )

    def _images(self, indices: Codes) -> Tensor:
        pixels = torch.from_numpy(np.asarray(self.data.pixels[indices])).to(self.device)
        return pixels.permute(0, 3, 1, 2).float()
