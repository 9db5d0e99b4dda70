"""The erasure test on real lesions, and its time beside Integrated Gradients.

The image trials run on real lesions pasted into healthy eyes, seeds 0 to 19. Each seed splits the
eyes and the lesions, so that a network is audited on none that it was trained on.

    python benchmarks/bench_erasure.py [trials|time] [--seeds N] [--first SEED]
"""

import argparse
from collections import Counter
from functools import cache

import fundus
import numpy as np
import pandas as pd
from harness import Row, measure_in_turns
from scipy import ndimage
from trials import images

from clinaudit.imaging import load_image
from clinaudit.imaging.io.masks import load_mask
from clinaudit.imaging.metrics.erasure import Eraser
from clinaudit.imaging.metrics.field_of_view import find_field
from clinaudit.imaging.metrics.rank_tests import bounding_box
from clinaudit.imaging.networks import make_explainer
from clinaudit.imaging.pipeline.erasing import erasure_columns

FRAME = images.FRAME
# A lesion is pasted if it has this many pixels at that size, and its colour differs this much from
# the tissue that it covers. A small network cannot learn the fainter ones in seconds.
AREAS, CONTRAST = (20, 150), 0.15
TIMED_IMAGES = 4


@cache
def material():
    """The healthy eyes with their fields, and the mask and pixels of each eye's largest lesion."""
    table = pd.read_csv(fundus.FOLDER / "all.csv").query("duplicate_of.isna()")
    eyes, lesions = [], []
    for row in table.query("label == 'healthy' or mask.notna()").itertuples():
        image = FRAME.image(load_image(fundus.FOLDER / row.image))
        field = find_field(image)
        if row.label == "healthy":
            # The other hospital's camera leaves glare, which looks like a lesion at this size.
            eyes += [(image, field)] if row.site == "clinicas" else []
            continue
        whole = FRAME.mask(load_mask(fundus.FOLDER / row.mask))
        parts, _ = ndimage.label(whole & field)
        mask = parts == 1 + np.bincount(parts.ravel(), minlength=2)[1:].argmax()
        if AREAS[0] <= mask.sum() <= AREAS[1]:
            box = bounding_box(mask)
            lesions.append((mask[box], image[box]))
    return eyes, lesions


class PastedLesions:
    """Real healthy eyes, into which the pixels of a real lesion are pasted."""

    def __init__(self, seed):
        rng = np.random.default_rng(seed)
        self.parts = {False: [], True: []}
        for items in material():
            order = rng.permutation(len(items))
            self.parts[True].append([items[i] for i in order[: len(items) // 3]])
            self.parts[False].append([items[i] for i in order[len(items) // 3 :]])

    def eye(self, rng, diseased, audited):
        eyes, lesions = self.parts[audited]
        step = rng.choice((1, -1), 2)
        image, field = (x[:: step[0], :: step[1]] for x in eyes[rng.integers(len(eyes))])
        image, mask = image * np.float32(rng.uniform(0.9, 1.1)), np.zeros_like(field)
        while diseased and not mask.any():
            turns = rng.integers(4)
            shape, pixels = (np.rot90(x, turns) for x in lesions[rng.integers(len(lesions))])
            start = rng.integers(np.subtract(field.shape, shape.shape))
            box = tuple(map(slice, start, start + shape.shape))
            contrast = np.linalg.norm(pixels - image[box], axis=-1)[shape].mean()
            if field[box][shape].all() and contrast >= CONTRAST:
                mask[box] = shape
                image[box][shape] = pixels[shape]
        return image, mask


def trials(seeds=20, first=0):
    right, starts = Counter(), Counter()
    for seed in range(first, first + seeds):
        experiment = images.Experiment(PastedLesions, seed)
        right.update(name for name in images.ROWS if getattr(experiment, name)())
        starts.update(experiment.starts)
    for name, (planted, verdict) in images.ROWS.items():
        outcome, met = f"{right[name]} of {seeds}", right[name] >= 0.9 * seeds
        yield Row(
            f"Real lesions: {planted[0].lower()}{planted[1:]}", verdict, "", outcome, "90%", met
        )
    outcome = f"{starts.total() - starts[None]} of {starts.total()}; {starts[1]} at the first start"
    work = "Real lesions: networks that learnt what was planted"
    yield Row(work, "Checked without erasure", "", outcome, "All", not starts[None])


def timing():
    rows = fundus.diseased().sample(TIMED_IMAGES, random_state=0)
    pictures, masks = fundus.pictures(rows), [fundus.FRAME.mask(load_mask(x)) for x in rows["mask"]]
    explainer = make_explainer(fundus.described(fundus.classifier("resnet18", "cpu")), device="cpu")
    explainer.attribute(pictures[:1])

    def erase():
        erasers = map(Eraser, pictures, masks, map(find_field, pictures))
        return [erasure_columns(explainer, eraser, None, 0) for eraser in erasers]

    ours, peer = measure_in_turns([erase, lambda: explainer.attribute(pictures)], repeats=3)
    assert all("field_flip" in columns for columns in ours.value)
    ratio = peer.seconds / ours.seconds
    work = f"Erasure with 8 shams and 3 regions, ResNet18 at 224 px, {TIMED_IMAGES} images, CPU"
    name = f"Our Integrated Gradients, 50 steps: {peer}"
    yield Row(work, str(ours), name, f"{ratio:.1f}×", "1×", ratio >= 1)


def run(part=None, **seeds):
    if fundus.is_missing():
        return
    if part != "time":
        yield from trials(**seeds)
    if part != "trials":
        yield from timing()


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("part", nargs="?", choices=("trials", "time"))
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--first", type=int, default=0)
    for row in run(**vars(parser.parse_args())):
        print(row, flush=True)
