"""Training on phantoms in which both a lesion and a corner tag separate the classes.

The tag is 14 of 64 pixels wide, so that no random crop removes it. Both runs of a seed have the
same images, network and settings; only `guided` differs.
"""

import tempfile
import warnings
from functools import lru_cache
from pathlib import Path

import numpy as np

from clinaudit.examples import phantoms
from clinaudit.imaging import train
from clinaudit.imaging.networks import make_explainer
from trials import serious, trial

PLANTED = "Lesion and corner tag both separate the classes"
RECIPE = {
    "architecture": "test_resnet",
    "pretrained": False,
    "size": 32,
    "epochs": 25,
    "batch_size": 16,
    "learning_rate": 0.02,
    "momentum": 0.9,
    "keep": "best",
    "device": "cpu",
}


def fitted(images, masks, seed, folder, **options):
    manifest = phantoms.write_images(Path(folder), images, masks)
    options = RECIPE | {"positive": phantoms.POSITIVE, "random_state": seed} | options
    with warnings.catch_warnings(action="ignore"):
        return train(manifest, out=Path(folder, "run"), **options)


@lru_cache
def tagged(seed, guided):
    """A run on 80 tagged images, and its accuracy on 100 new ones without the tag."""
    rng = np.random.default_rng(seed)
    images, masks = phantoms.phantoms(80, rng)
    images[masks.any(axis=(1, 2)), :14, :14] = (0, 0, 1)
    untagged, lesions = phantoms.phantoms(100, rng)
    with tempfile.TemporaryDirectory() as folder:
        result = fitted(images, masks, seed, folder, guided=guided)
        model = make_explainer(Path(folder, "run"), device="cpu")
    calls = model.predict([model.geometry.image(image) for image in untagged]) >= 0.5
    return result, np.mean(calls == lesions.any(axis=(1, 2)))


@trial(PLANTED, "Guided training reaches 0.9 without the tag", seeds=20, test_seeds=(0,))
def guided(seed):
    return tagged(seed, True)[1] >= 0.9


@trial(PLANTED, "Plain training does not", seeds=20, test_seeds=(0,))
def plain(seed):
    return tagged(seed, False)[1] < 0.9


@trial("A guided run that learns", "No serious finding", clean=True, seeds=20, test_seeds=(0,))
def learns(seed):
    return not serious(tagged(seed, True)[0])


@trial("Images that say nothing of their labels", "A serious finding", seeds=20, test_seeds=(0,))
def nothing_to_learn(seed):
    rng = np.random.default_rng(seed)
    images, masks = phantoms.phantoms(200, rng)
    with tempfile.TemporaryDirectory() as folder:
        return bool(serious(fitted(rng.permutation(images), masks, seed, folder, epochs=2)))
