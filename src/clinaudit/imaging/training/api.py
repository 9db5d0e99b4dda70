"""Trains an image classifier as Parra et al. (2021) did, ready for the lesion audit."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd

from clinaudit._typing import Mask
from clinaudit.errors import InputError, option, quoted, require_extra
from clinaudit.files import StrPath, naming, write_together
from clinaudit.imaging.io.manifest import read_manifest
from clinaudit.imaging.training.dataset import ImageDataset, read_dataset, with_masks
from clinaudit.imaging.training.splits import SPLITS, TEST
from clinaudit.metrics.estimates import performance_estimates
from clinaudit.results import Result, estimates_table
from clinaudit.results.train import Epoch, Hyperparameters, Remedies, TrainData, TrainSettings
from clinaudit.stats.seeds import check_seed
from clinaudit.tables import to_csv_text

if TYPE_CHECKING:
    from clinaudit.imaging.training.fitting import Trainer

_MANIFESTS = ("test.csv", "splits.csv")
_GUIDANCE = 0.5
_PAPERS_RECIPE = Remedies(guidance=0, class_weights=False, keep="last")


class TrainResult(Result[TrainData]):
    """What `train` did: the splits, each epoch's loss, and the figures on the test set.

    Index it like its JSON, as in `result["performance"]["sensitivity"]`, or use the tables.
    """

    KIND = "train"

    @property
    def performance(self) -> pd.DataFrame:
        """Sensitivity, specificity and the other metrics on the test set, with 95% intervals."""
        return estimates_table({(k,): v for k, v in self.data["performance"].items()}, ["metric"])

    @property
    def history(self) -> pd.DataFrame:
        """The training loss, validation loss and validation accuracy of each epoch."""
        return pd.DataFrame(self.data["history"]).set_index("epoch")


def train(
    manifest: object,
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
    guided: bool = False,
    guidance: float | None = None,
    annotations: StrPath | None = None,
    lesions: Sequence[str] = (),
    class_weights: bool = False,
    keep: Literal["last", "best"] = "last",
    patient: str | None = None,
    test_column: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    columns: Mapping[str, str] | None = None,
    mask_suffix: str | None = None,
    device: str | None = None,
    random_state: int = 0,
) -> TrainResult:
    """Train a network to tell one label from all others, and test it on held-out images.

    The defaults are the recipe of Parra et al. (2021): a 70/10/20 split, random flips and crops,
    stochastic gradient descent on binary cross-entropy, and the last epoch's weights.
    The images of one patient, and copies of one photograph, stay in one split.

    ``out`` receives ``model.safetensors``, the manifests ``test.csv`` and ``splits.csv``, the
    report, and ``checkpoint.safetensors``, from which the same call resumes.

    Parameters
    ----------
    manifest : path or table
        With the columns `image` and `label`. `patient`, `duplicate_of` and `split` (train,
        validation, test or blank) are respected when present.
    architecture : str
        `"cnn"` for the six-layer network, a timm name such as `"vgg16"` or `"resnet18"`,
        or `"tiny"`, the demo's network.
    out : path
        The folder to write to.
    positive : label, optional
        The label to find; needed unless the labels are 0/1 or true/false.
    pretrained : bool, default True
        Start a timm network from its weights on the Hugging Face hub. `"cnn"` and `"tiny"`
        always start at random.
    weights : path, optional
        A safetensors file or folder to start a timm network from instead.
    size : int, optional
        The side that images are stretched to. By default the architecture's own.
    epochs : int, default 50
        Passes over the training set. A higher number extends a finished run.
    batch_size : int, default 32
        Images in each step of gradient descent.
    learning_rate : float, default 0.01
        The step size.
    momentum : float, default 0
        The share of each step that carries over into the next; below 1.
    guided : bool, default False
        Push the network onto the lesions, which the column `mask` outlines: a training image
        keeps its lesion and its label, and gets the background of another, drawn at random.
    guidance : float, optional
        The share of training images that get another background in each epoch; 0.5 by default.
    annotations : path, optional
        Outlines to guide by, in place of the column `mask`, as `trust` reads them.
    lesions : sequence of str, optional
        The labels in `annotations`, or the classes of the masks, that are lesions; all by default.
    class_weights : bool, default False
        Weight the loss so that both classes count equally, however rare one is.
    keep : {"last", "best"}, default "last"
        Keep the last epoch's weights, or those of the epoch with the lowest validation loss.
        With `guided`, that loss also covers the validation images on other backgrounds.
    patient : str, optional
        The column of patients, if it is not called `patient`.
    test_column : str, optional
        A column in which 1 puts an image in the test set.
    sheet : str, optional
        The sheet to read, if the manifest is a workbook.
    encoding : str, optional
        Of a manifest or a table of boxes that is not UTF-8, as in `"cp1252"`.
    columns : mapping, optional
        The manifest's own names for the columns, as in `{"image": "Image Index"}`.
    mask_suffix : str, optional
        Find masks by name: with `"_mask"`, the mask of `86.jpg` is `86_mask.png`.
    device : str, optional
        `"cpu"`, `"cuda"` or `"cuda:N"`. By default CUDA when present.
    random_state : int, default 0
        Fixes the splits, which do not depend on the architecture, and every other random draw.

    Returns
    -------
    TrainResult
        The learning curves, and the figures on the test set at a threshold of 0.5.
    """
    require_extra("torch", "Training")
    from clinaudit.imaging.networks import devices
    from clinaudit.imaging.networks.loading import architectures, network, storage
    from clinaudit.imaging.training import fitting

    seed = check_seed(random_state)
    descent = Hyperparameters(
        epochs=epochs, batch_size=batch_size, learning_rate=learning_rate, momentum=momentum
    )
    fitting.check_hyperparameters(descent)
    if not guided and (guidance is not None or annotations or lesions):
        raise InputError(
            f"{option('guidance')}, {option('annotations')} and "
            f"{option('lesions', flag='--lesion')} apply only with {option('guided', True)}."
        )
    remedies = _remedies(guided, guidance, class_weights, keep)
    processor, out = devices.choose_device(device), Path(out)
    listed = read_manifest(
        manifest,
        positive=positive,
        patient=patient,
        sheet=sheet,
        encoding=encoding,
        columns=columns,
        mask_suffix=mask_suffix,
    )
    _check_folder(out, manifest)
    with devices.compute_settings(tensor_float=True):
        with fitting.seeded(seed):
            initial = architectures.initial_network(architecture, size, pretrained, weights)
        data = read_dataset(listed, initial.geometry, test_column, seed)
        if guided:
            data = with_masks(data, initial.geometry, annotations, lesions, encoding)
        # A checkpoint is resumed only if all of this is the same; more epochs extend it.
        run = {**initial.settings, **descent, "seed": seed}
        run |= {key: x for key, x in remedies.items() if x != _PAPERS_RECIPE.get(key)}
        run["images, labels or splits"] = _digest(data)
        if guided:
            run["masks"] = hashlib.sha256(data.masks.data).hexdigest()
        run["starting weights"] = network.weights_hash(initial.network)
        del run["epochs"]
        trainer = fitting.Trainer(initial.network, data, descent, remedies, processor)
        trainer.fit(out / storage.CHECKPOINT_FILE, run, seed)
        predicted = trainer.logits(data.indices("test")) >= 0
    negative = [label for label in listed.labels if label != listed.positive]
    seen = sorted({data.hashes[i] for i in np.flatnonzero(data.split != TEST)})
    model = initial.to_bytes(listed.positive, negative, seen)
    digest = hashlib.sha256(model).hexdigest()
    settings: TrainSettings = {
        **initial.settings,
        **descent,
        "device": processor.type,
        "model_sha256": digest,
        "remedies": remedies,
        "kept_epoch": trainer.kept_epoch,
    }
    result = _result(trainer, predicted, settings, seed)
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


def _remedies(
    guided: bool, guidance: float | None, class_weights: bool, keep: Literal["last", "best"]
) -> Remedies:
    share = _GUIDANCE if guidance is None else guidance
    if not 0 < share <= 1:
        raise InputError(f"{option('guidance')} must be above 0 and at most 1; got {share}.")
    if keep not in ("last", "best"):
        raise InputError(f"{option('keep')} must be last or best; got {quoted(keep)}.")
    return Remedies(guidance=share if guided else 0, class_weights=bool(class_weights), keep=keep)


def _check_folder(out: Path, manifest: object) -> None:
    """Fail now, not after training, if the output cannot be written or would replace the input."""
    with naming(out, "write to"):
        if isinstance(manifest, str | os.PathLike) and any(
            Path(manifest).resolve() == (out / name).resolve() for name in _MANIFESTS
        ):
            raise InputError(
                f"Training would overwrite {manifest}. Choose another {option('out')}."
            )
        if out.exists() and not out.is_dir():
            raise InputError(f"Cannot write to {out}: it is a file. Give {option('out')} a folder.")


def _digest(data: ImageDataset) -> str:
    rows = zip(data.hashes, data.truth.tolist(), data.split.tolist(), strict=True)
    return hashlib.sha256(repr(list(rows)).encode()).hexdigest()


def _result(trainer: Trainer, predicted: Mask, settings: TrainSettings, seed: int) -> TrainResult:
    data, test = trainer.data, trainer.data.indices("test")
    truth, groups = data.truth[test], data.groups[test]
    figures: TrainData = {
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
            "outlined": int(data.outlined[data.indices("train")].sum()),
        },
        "splits": {name: _class_counts(data.truth[data.indices(name)]) for name in SPLITS},
        "performance": performance_estimates(truth, predicted, patients=groups, seed=seed),
        "history": trainer.history,
    }
    return TrainResult._build(figures, cautions=_cautions(trainer, predicted))


def _class_counts(truth: Mask) -> dict[str, int]:
    return {"positive": int(truth.sum()), "negative": int((~truth).sum())}


def _cautions(trainer: Trainer, predicted: Mask) -> Iterator[str]:
    data = trainer.data
    yield from data.manifest.cautions
    if any(case.patient is None for case in data.cases):
        yield (
            "Images that name no patient may put one patient in both the training and the test "
            "set. The test figures are then too high."
        )
    if disputed := len(set(data.copies[data.truth]) & set(data.copies[~data.truth])):
        yield f"Photographs that appear under both classes: {disputed:,}."
    if len(set(predicted)) == 1 and len(set(data.truth[data.indices("test")])) == 2:
        answer = "with" if predicted[0] else "without"
        yield (
            f"The model calls every test image one {answer} {quoted(data.manifest.positive)}. "
            "It may need more epochs or another learning rate."
        )
    if not trainer.keeps_best:
        yield from _overfitting(trainer.history)
    if trainer.batch.size < trainer.settings["batch_size"]:
        yield (
            f"The GPU's memory held {trainer.batch.size} images at once, so batches were "
            "computed in parts. Batch normalisation saw only a part at a time."
        )


def _overfitting(history: list[Epoch]) -> Iterator[str]:
    """Warn if the validation loss ended well above its lowest, by ratio and by difference."""
    losses = [loss for epoch in history if (loss := epoch["validation_loss"]) is not None]
    if losses and losses[-1] >= max(1.5 * min(losses), min(losses) + 0.1):
        best = losses.index(min(losses)) + 1
        yield (
            f"The validation loss ended at {losses[-1]:.2f}, against {min(losses):.2f} after epoch "
            f"{best}. The last epoch's weights are kept. For the better ones, use "
            f"{option('keep', 'best')} and a new {option('out')}."
        )
