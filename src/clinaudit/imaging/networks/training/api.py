"""Trains an image classifier as Parra et al. (2021) did, ready for the lesion audit."""

from __future__ import annotations

import hashlib
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from clinaudit.errors import InputError, quoted, require_extra
from clinaudit.files import StrPath, naming, write_together
from clinaudit.imaging.io.manifest import read_manifest
from clinaudit.imaging.networks.training.dataset import ImageDataset, read_dataset
from clinaudit.imaging.networks.training.splits import SPLITS
from clinaudit.results import Result, estimates_table
from clinaudit.stats import proportion_of
from clinaudit.tables import to_csv_text

if TYPE_CHECKING:
    from clinaudit.imaging.networks.training.fitting import Trainer

_MANIFESTS = ("test.csv", "splits.csv")


class TrainResult(Result):
    """What `train` did: the splits, each epoch's loss, and the figures on the test set."""

    KIND = "train"

    @property
    def performance(self) -> pd.DataFrame:
        """Accuracy, sensitivity and specificity on the test set, with 95% intervals."""
        return estimates_table({(k,): v for k, v in self["performance"].items()}, ["metric"])

    @property
    def history(self) -> pd.DataFrame:
        """The training loss, validation loss and validation accuracy of each epoch."""
        return pd.DataFrame(self["history"]).set_index("epoch")


def train(
    manifest: Any,
    *,
    architecture: str,
    out: StrPath,
    positive: object = None,
    pretrained: bool = True,
    weights: StrPath | None = None,
    size: int | None = None,
    epochs: int = 50,
    batch_size: int = 32,
    learning_rate: float = 0.01,
    momentum: float = 0.0,
    patient: str | None = None,
    test_column: str | None = None,
    sheet: str | None = None,
    device: str | None = None,
    random_state: int = 0,
) -> TrainResult:
    """Train a network to tell one label from all others, and test it on held-out images.

    The defaults are the recipe of Parra et al. (2021): a 70/10/20 split, random flips and crops,
    and stochastic gradient descent on binary cross-entropy. The last epoch's weights are kept.
    The images of one patient, and copies of one photograph, stay in one split.

    ``out`` receives ``model.safetensors``, the manifests ``test.csv`` and ``splits.csv``, the
    report, and ``checkpoint.safetensors``, from which the same call resumes.

    Parameters
    ----------
    manifest
        A file or table with the columns ``image`` and ``label``. ``patient``, ``duplicate_of``
        and ``split`` (train, validation, test or blank) are respected when present.
    architecture
        ``"cnn"`` for the six-layer network, a timm name such as ``"vgg16"`` or ``"resnet18"``,
        or ``"tiny"``, the demo's network.
    positive
        The label to find; optional for 0/1 and true/false.
    pretrained, weights
        A timm network starts from its weights on the Hugging Face hub, from the safetensors
        file or folder ``weights``, or at random if ``pretrained`` is false. The other two always
        start at random.
    size
        The side that images are stretched to. By default the architecture's own.
    patient
        The column of patients, if it is not called ``patient``.
    test_column
        A column in which 1 puts an image in the test set.
    device
        ``"cpu"``, ``"cuda"`` or ``"cuda:N"``. By default CUDA when present.
    random_state
        Fixes the splits, which do not depend on the architecture, and every other random draw.
    """
    require_extra("torch", "Training")
    from clinaudit.imaging.networks import devices
    from clinaudit.imaging.networks.loading import architectures, network, storage
    from clinaudit.imaging.networks.training import fitting

    recipe = fitting.Hyperparameters(epochs, batch_size, learning_rate, momentum, random_state)
    processor, out = devices.choose_device(device), Path(out)
    listed = read_manifest(manifest, positive=positive, patient=patient, sheet=sheet)
    _check_folder(out, manifest)
    with devices.compute_settings(tensor_float=True):
        with fitting.seeded(random_state):
            start = architectures.initial_network(architecture, size, pretrained, weights)
        data = read_dataset(listed, start.geometry, test_column, random_state)
        settings = {**start.settings, **vars(recipe)}
        run = {**settings, "images, labels or splits": _digest(data)}
        run["starting weights"] = network.weights_hash(start.network)
        del run["epochs"]
        trainer = fitting.Trainer(start.network, data, recipe, processor)
        trainer.resume(out / storage.CHECKPOINT_FILE, run)
        trainer.fit(out / storage.CHECKPOINT_FILE, run)
        predicted = trainer.logits(data.indices("test")) >= 0
    notes = storage.ModelMetadata(
        **start.settings,
        positive=listed.positive,
        negative=[label for label in listed.labels if label != listed.positive],
        training_hashes=sorted({data.hashes[i] for i in np.flatnonzero(data.split != 2)}),
    )
    model = storage.to_bytes(start.network.body.state_dict(), notes)
    settings |= {"device": processor.type, "model_sha256": hashlib.sha256(model).hexdigest()}
    result = _result(trainer, predicted, settings)
    table = data.as_manifest(out)
    contents: dict[str, str | bytes] = {
        storage.MODEL_FILE: model,
        "test.csv": to_csv_text(table.iloc[data.indices("test")]),
        "splits.csv": to_csv_text(table),
        "report.html": result.to_html(),
        "results.json": result.to_json(),
    }
    write_together(out, contents)
    return result


def _check_folder(out: Path, manifest: Any) -> None:
    """Fail now, not after training, if the output cannot be written or would replace the input."""
    with naming(out, "write to"):
        if isinstance(manifest, str | os.PathLike) and any(
            Path(manifest).resolve() == (out / name).resolve() for name in _MANIFESTS
        ):
            raise InputError(f"Training would overwrite {manifest}. Choose another --out.")
        if out.exists() and not out.is_dir():
            raise InputError(f"Cannot write to {out}: it is a file. Give --out a folder.")


def _digest(data: ImageDataset) -> str:
    rows = zip(data.hashes, data.truth.tolist(), data.split.tolist(), strict=True)
    return hashlib.sha256(repr(list(rows)).encode()).hexdigest()


def _result(trainer: Trainer, predicted: np.ndarray, settings: dict[str, Any]) -> TrainResult:
    data, seed = trainer.data, settings.pop("seed")
    test = data.indices("test")
    truth, groups = data.truth[test], data.groups[test]
    subsets = {
        "accuracy": (np.ones_like(truth), "no test images"),
        "sensitivity": (truth, "no positive test images"),
        "specificity": (~truth, "no negative test images"),
    }
    figures = {
        "positive": data.manifest.positive,
        "threshold": 0.5,
        "seed": seed,
        "inputs": data.manifest.inputs,
        "settings": settings,
        "images": {
            "listed": len(data.manifest.cases),
            "excluded": data.excluded,
            "copies": len(data.rows) - len(set(data.copies)),
            "groups": len(set(data.groups)),
            "by_patient": any(case.patient for case in data.cases),
        },
        "splits": {name: _class_counts(data.truth[data.indices(name)]) for name in SPLITS},
        "performance": {
            metric: proportion_of((predicted == truth)[of], why, clusters=groups[of], seed=seed)
            for metric, (of, why) in subsets.items()
        },
        "history": trainer.history,
    }
    return TrainResult._build(figures, cautions=_cautions(trainer, predicted))


def _class_counts(truth: np.ndarray) -> dict[str, int]:
    return {"positive": int(truth.sum()), "negative": int((~truth).sum())}


def _cautions(trainer: Trainer, predicted: np.ndarray) -> list[str]:
    data, cautions = trainer.data, []
    if unknown := sum(case.patient is None for case in data.cases):
        cautions.append(
            f"No patient is named for {unknown:,} of {len(data.rows):,} images. If one patient "
            "has images in both the training and the test set, the test figures are too high."
        )
    if disputed := len(set(data.copies[data.truth]) & set(data.copies[~data.truth])):
        cautions.append(f"Photographs that appear under both classes: {disputed:,}.")
    if len(set(predicted)) == 1 and len(set(data.truth[data.indices("test")])) == 2:
        answer = "with" if predicted[0] else "without"
        cautions.append(
            f"The model calls every test image one {answer} {quoted(data.manifest.positive)}. "
            "It may need more epochs or another learning rate."
        )
    cautions += _past_its_best(trainer.history)
    if trainer.batch.size < trainer.recipe.batch_size:
        cautions.append(
            f"The GPU's memory held {trainer.batch.size} images at once, so batches were "
            "computed in parts. BatchLimit normalisation saw only a part at a time."
        )
    return cautions


def _past_its_best(history: list[dict[str, Any]]) -> list[str]:
    if (last := history[-1]["validation_loss"]) is None:
        return []
    lowest, epoch = min((row["validation_loss"], row["epoch"]) for row in history)
    if last < max(1.5 * lowest, lowest + 0.1):
        return []
    return [
        f"The validation loss ended at {last:.2f}, against {lowest:.2f} after epoch {epoch}. The "
        f"last epoch's weights are kept. For the better ones, use --epochs {epoch} and a new --out."
    ]
