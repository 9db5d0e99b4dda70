"""Asks a model about one image again, with its lesion erased, each sham, and each region."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from clinaudit.errors import InputError
from clinaudit.imaging.explainers import Classifier
from clinaudit.imaging.geometry import Pixels
from clinaudit.imaging.io.images import image_hash
from clinaudit.imaging.metrics.erasure import REGIONS, SHAMS, Eraser
from clinaudit.imaging.pipeline.case_table import Row, batches

# Values that are held at once: all of a photograph's pictures, but only one large volume.
_BATCH_VALUES = 4_000_000


def erasure_columns(model: Classifier, eraser: Eraser, threshold: float | None, seed: int) -> Row:
    """The probabilities and changed calls of an image that the model rightly calls positive."""
    if not eraser.has_room:
        return {"not_erased": "no_room"}
    groups = batches(_pictures(eraser, seed), max(_BATCH_VALUES // eraser.image.size, 1))
    try:
        classes = np.concatenate([model.predict_classes(group) for group in groups]).astype(float)
    except InputError:
        raise
    except Exception:  # A model is a user's code, and can raise anything.
        return {"not_erased": "model_failed"}
    answered, positive = np.isfinite(classes).all(axis=1), model.outputs.positive
    if not answered[: 1 + SHAMS].all():
        return {"not_erased": "model_failed"}
    risks = classes[:, positive]
    flips = np.where(answered, ~model.outputs.calls(classes, threshold)[:, positive], np.nan)
    return {
        "erased_probability": risks[0],
        "erased_flip": flips[0],
        "sham_probability": risks[1 : 1 + SHAMS].mean(),
        "sham_flip": flips[1 : 1 + SHAMS].mean(),
        **{f"{name}_flip": x for name, x in zip(REGIONS, flips[1 + SHAMS :], strict=True)},
    }


def _pictures(eraser: Eraser, seed: int) -> Iterator[Pixels]:
    # Seeded by the image, so that its shams do not depend on its row, its worker or the model.
    rng = np.random.default_rng([seed, int(image_hash(eraser.image)[:16], 16)])
    yield eraser.without(eraser.hole)
    yield from map(eraser.without, eraser.shams(rng))
    yield from map(eraser.without_region, REGIONS)
