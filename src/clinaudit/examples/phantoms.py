"""The image demo: synthetic eyes, a network that finds lesions and one that takes a shortcut."""

from __future__ import annotations

import io
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from PIL import Image

from clinaudit._typing import Mask
from clinaudit.errors import require_extra
from clinaudit.files import StrPath, write_together
from clinaudit.imaging.geometry import Pixels
from clinaudit.tables import to_csv_text

if TYPE_CHECKING:
    from torch import Tensor

    from clinaudit.imaging.networks.loading.network import Network
    from clinaudit.imaging.result import TrustResult

SIDE = 64
POSITIVE = "synthetic lesion"
NEGATIVE = "synthetic healthy"

_TRAINING_IMAGES, _TEST_IMAGES = 128, 40
_UPDATES, _BATCH, _RATE = 80, 16, 0.02
_STARTS, _LEARNT = 5, 0.2
_PLACES = np.arange(SIDE) - SIDE / 2 + 0.5 + 1j * (np.arange(SIDE)[:, None] - SIDE / 2 + 0.5)


def run(folder: StrPath, seed: int = 0) -> TrustResult:
    """Write the phantoms and both networks into ``folder``, and audit them.

    Both learn from the same images, half of which get a blue square in a corner. For
    ``clean.safetensors`` that half is drawn at random; for ``shortcut.safetensors`` it is the
    diseased half. So it is in the audited images too, and accuracy cannot tell the networks apart.
    """
    require_extra("torch", "The image demo")
    from clinaudit.imaging import trust

    folder, rng = Path(folder), np.random.default_rng(seed)
    images, masks = phantoms(_TRAINING_IMAGES, rng)
    diseased = _diseased(masks)
    marked = {"clean": rng.random(len(images)) < 0.5, "shortcut": diseased}
    models = {
        f"{name}.safetensors": _trained(_with_marker(images, chosen), diseased, seed)
        for name, chosen in marked.items()
    }
    write_together(folder, models)
    images, masks = phantoms(_TEST_IMAGES, rng)
    manifest = write_images(folder, _with_marker(images, _diseased(masks)), masks)
    return trust(
        manifest,
        positive=POSITIVE,
        models=[folder / name for name in models],
        steps="adaptive",
        gallery=3,
        cache=False,
        device="cpu",
        random_state=seed,
    )


def phantoms(count: int, rng: np.random.Generator) -> tuple[Pixels, Mask]:
    """Images shaped (count, 64, 64, 3) and their masks. Every second one has a lesion."""
    images, masks = zip(*(phantom(rng, diseased=i % 2 == 1) for i in range(count)), strict=True)
    return np.stack(images, dtype=np.float32), np.stack(masks)


def phantom(rng: np.random.Generator, *, diseased: bool) -> tuple[Pixels, Mask]:
    """A red field with a bright disc and dark vessels, which distract the simple controls."""

    def paint(cover: ArrayLike, colour: tuple[float, float, float]) -> None:
        image[:] += np.clip(cover, 0, 1)[..., None] * (np.array(colour) - image)

    image = np.full((SIDE, SIDE, 3), (0.55, 0.25, 0.12))
    side = np.exp(2j * np.pi * rng.random())
    disc = 16 * side
    paint(5 - abs(_PLACES - disc), (0.9, 0.45, 0.15))
    for radius in rng.uniform(14, 40, 4) * (1, -1, 1, -1):
        centre = disc + radius * side * np.exp(1j * rng.uniform(0.4, 1.5))
        paint(1 - abs(abs(_PLACES - centre) - abs(radius)), (0.3, 0.08, 0.05))
    place = -side * np.exp(1j * rng.uniform(-1.5, 1.5)) * rng.uniform(8, 21)
    depth = (rng.uniform(4, 5.5) - abs(_PLACES - place)) * diseased
    paint(depth / 2 + 0.4 * diseased, (0.42, 0.32, 0.22))
    image = image * rng.uniform(0.9, 1.1) + rng.normal(0, 0.02, image.shape)
    paint(abs(_PLACES) - 28, (0, 0, 0))
    return image.clip(0, 1), depth > 0


def _diseased(masks: Mask) -> Mask:
    return np.array([mask.any() for mask in masks])


def _with_marker(images: Pixels, chosen: Mask) -> Pixels:
    marked = images.copy()
    marked[chosen, :8, :8] = (0, 0, 1)
    return marked


def write_images(folder: Path, images: Pixels, masks: Mask) -> Path:
    """Save images and masks as PNG files, and return their manifest."""
    rows, files = [], {}
    for i, (image, mask) in enumerate(zip(images, masks, strict=True), start=1):
        row = {"image": f"eye-{i}.png", "label": NEGATIVE, "mask": ""}
        files[row["image"]] = _png(image)
        if mask.any():
            row |= {"label": POSITIVE, "mask": f"eye-{i}-mask.png"}
            files[row["mask"]] = _png(mask)
        rows.append(row | {"patient": f"synthetic-{i}"})
    write_together(folder, {**files, "manifest.csv": to_csv_text(pd.DataFrame(rows))})
    return folder / "manifest.csv"


def _png(values: Pixels | Mask) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(np.round(255 * values).astype(np.uint8)).save(buffer, "PNG")
    return buffer.getvalue()


def _trained(images: Pixels, diseased: Mask, seed: int) -> bytes:
    """A model file. About one start in ten fixes on the black surround, and is drawn again."""
    import torch

    from clinaudit.imaging.networks import devices
    from clinaudit.imaging.networks.loading import architectures
    from clinaudit.imaging.training import fitting

    inputs, truth = torch.from_numpy(images).permute(0, 3, 1, 2), torch.tensor(diseased).float()
    with devices.compute_settings(), fitting.seeded(seed):
        for _ in range(_STARTS):
            initial = architectures.initial_network("tiny", SIDE, pretrained=False, weights=None)
            if _fit(initial.network, inputs, truth) < _LEARNT:
                break
    return initial.to_bytes(POSITIVE, [NEGATIVE], training_hashes=[])


def _fit(network: Network, inputs: Tensor, truth: Tensor) -> float:
    """The last loss. RMSprop is written out, because ``torch.optim`` takes seconds to import."""
    import torch

    parameters = list(network.parameters())
    squares = [torch.zeros_like(parameter) for parameter in parameters]
    for update in range(_UPDATES):
        batch = torch.randint(len(inputs), (_BATCH,))
        logits = network.score(inputs[batch])
        loss = torch.nn.functional.binary_cross_entropy_with_logits(logits, truth[batch])
        gradients = torch.autograd.grad(loss, parameters)
        rate = _RATE * (1 - update / _UPDATES)
        for parameter, gradient, square in zip(parameters, gradients, squares, strict=True):
            square.lerp_(gradient**2, max(0.1, 1 / (update + 1)))
            parameter.data -= rate * gradient / (square.sqrt() + 1e-8)
    return loss.item()
