"""Whether a model needs the lesion: small networks trained on eyes with a planted truth.

`Experiment` takes any source of healthy eyes and lesions. The trials here draw phantoms, and
`bench_erasure.py` runs the same rows on real lesions pasted into real healthy eyes.

The lesion finder learns from masks as well as labels. Joined to the tag's reader, it is the model
that needs the lesion on half of the images.

A network counts as planted only once it passes a check that erases nothing: on new eyes, built
with and without each sign, at least 90% of its calls follow the planted rule. Otherwise it is
trained again from another start, and after the last start the run counts as wrong.
"""

import tempfile
import warnings
from functools import cached_property, lru_cache
from itertools import chain, product
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from PIL import Image, ImageDraw
from torch import nn

from clinaudit.examples import phantoms
from clinaudit.imaging import Geometry, ImageModel, load_image, trust
from clinaudit.imaging.metrics.controls import control_maps
from trials import serious, trial

SIDE = 48
FRAME = Geometry(SIDE)
DISEASED, HEALTHY = 20, 6
CHECKED, LEARNT, STARTS = 40, 0.9, 4
WIDTH, BATCH, RATE = 16, 16, 0.02
# Training images and updates, by whether the network has to find lesions.
POOL, UPDATES = {False: 128, True: 640}, {False: 40, True: 200}
# Lesions are as common in both classes, so the sign alone gives the label.
SIGN_ALONE = [(lesion, signed, signed) for lesion in (True, False) for signed in (True, False)]


def tag(image):
    image[:6, :6] = (0, 0, 1)


def text(image):
    page = Image.new("L", (SIDE, SIDE))
    ImageDraw.Draw(page).text((14, SIDE - 10), "OD 45", fill=255)
    image[np.asarray(page) > 80] = 1


def tint(image):
    image[..., 2] += 0.2 * (image.max(axis=-1) > 0.1)
    image[..., 0] *= 0.8


class Phantoms:
    """Synthetic eyes, made at `SIDE`."""

    def __init__(self, seed):
        pass

    def eye(self, rng, diseased, audited):
        image, mask = phantoms.phantom(rng, diseased=diseased)
        return FRAME.image(image.astype(np.float32)), FRAME.mask(mask)


class Detector(nn.Module):
    """Three convolutions give a logit for each cell of a grid, and the largest is the image's."""

    def __init__(self, local):
        super().__init__()
        self.local = local
        layers = [
            (nn.Conv2d(channels, WIDTH, 3, stride, 1), nn.BatchNorm2d(WIDTH), nn.ReLU())
            for channels, stride in ((3, 2), (WIDTH, 2), (WIDTH, 1))
        ]
        self.layers = nn.Sequential(*chain(*layers), nn.Conv2d(WIDTH, 1, 1))

    def prepared(self, images):
        """A `local` network sees each pixel against its neighbourhood, whatever its colour."""
        blurred = nn.functional.avg_pool2d(images, 3, 1, 1) if self.local else 0
        return images - blurred

    def forward(self, images):
        return self.layers(self.prepared(images)).amax(dim=(2, 3))


class Either(nn.Module):
    """Positive if one of two networks is."""

    def __init__(self, *nets):
        super().__init__()
        self.nets = nn.ModuleList(nets)

    def forward(self, images):
        return torch.maximum(*(net(images) for net in self.nets))


def as_tensor(images):
    return torch.from_numpy(np.stack(images)).permute(0, 3, 1, 2)


def fitted(images, labels, masks=None):
    """A network trained on the labels. With `masks` it also learns where the lesions are, which
    takes it seconds where the labels alone would take minutes."""
    net = Detector(local=masks is not None)
    inputs, truth = net.prepared(as_tensor(images)), torch.tensor(labels).float()
    loss_of, updates = nn.functional.binary_cross_entropy_with_logits, UPDATES[masks is not None]
    if masks is not None:
        outlines = torch.from_numpy(np.stack(masks)).float()[:, None]
        places = nn.functional.max_pool2d(outlines, 3, 4, 1)
    optimiser = torch.optim.Adam(net.parameters(), RATE, betas=(0.9, 0.95))
    for update in range(updates):
        batch = torch.randint(len(inputs), (BATCH,))
        cells = net.layers(inputs[batch])
        loss = loss_of(cells.amax(dim=(1, 2, 3)), truth[batch])
        if masks is not None:
            loss = 0.1 * loss + loss_of(cells, places[batch], pos_weight=torch.tensor(3.0))
        optimiser.param_groups[0]["lr"] = RATE * (1 - update / updates)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    return net.eval()


class Fragile(nn.Module):
    """A network that also turns negative on any picture that it has not seen exactly."""

    def __init__(self, net, images):
        super().__init__()
        self.net, self.known = net, as_tensor(images).flatten(1)

    def forward(self, images):
        gaps = torch.cdist(images.flatten(1), self.known, p=float("inf")).amin(1, keepdim=True)
        return self.net(images) - 100 * (gaps > 0.003)


class Experiment:
    """One seed's networks and audits. A situation is a list of (lesion, sign, label)."""

    def __init__(self, source, seed):
        self.source, self.seed, self.starts = source(seed), seed, []

    def eyes(self, situation, sign, count, stream, audited=False):
        rng, images, masks, labels = np.random.default_rng([self.seed, stream]), [], [], []
        for index in range(count):
            lesion, signed, label = situation[index % len(situation)]
            image, mask = self.source.eye(rng, lesion, audited)
            image = image.astype(np.float32)
            if signed:
                sign(image)
            images.append(np.round(255 * image.clip(0, 1)) / 255)
            masks.append(mask)
            labels.append(label)
        return images, masks, labels

    def follows(self, net, sign, rule):
        """Whether the calls follow `rule(lesion, sign)` in each combination of the two."""
        signs = product((False, True), (False, True) if sign else (False,))
        checks = [(lesion, signed, rule(lesion, signed)) for lesion, signed in signs]
        fresh, _, expected = self.eyes(checks, sign, CHECKED * len(checks), 1, audited=True)
        with torch.no_grad():
            right = (net(as_tensor(fresh))[:, 0] >= 0).numpy() == expected
        return right.reshape(CHECKED, -1).mean(axis=0).min() >= LEARNT

    def planted(self, situation, sign):
        """A network that goes by the sign alone or, without one, by the lesion; or else None."""
        images, masks, labels = self.eyes(situation, sign, POOL[sign is None], 0)
        for start in range(STARTS):
            with torch.random.fork_rng([]):
                torch.manual_seed(STARTS * self.seed + start)
                net = fitted(images, labels, None if sign else masks)
            if self.follows(net, sign, lambda lesion, signed: signed if sign else lesion):
                self.starts.append(start + 1)
                return net
        self.starts.append(None)
        return None

    def audit(self, net, diseased, healthy, sign=None, *, fragile=False):
        """The audit on new eyes, in which `camera` says whether an image has the sign."""
        if net is None:
            return None
        ill = self.eyes(diseased, sign, DISEASED, 2, audited=True)
        well = self.eyes(healthy, sign, HEALTHY, 3, audited=True)
        images = ill[0] + well[0]
        masks = np.stack(ill[1] + [np.zeros((SIDE, SIDE), bool)] * HEALTHY)
        body = Fragile(net, images) if fragile else net
        model = ImageModel(body, size=SIDE, mean=0, std=1, outputs="logits")
        with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
            return trust(
                phantoms.write_images(Path(folder), np.stack(images), masks),
                positive=phantoms.POSITIVE,
                models={"planted": model},
                # Erasure needs no map, so any will do.
                method=lambda _, pixels: pixels.mean(dim=1),
                randomised=False,
                cache=False,
                device="cpu",
                random_state=self.seed,
            )

    @cached_property
    def finder(self):
        return self.planted([(True, False, 1), (False, False, 0)], None)

    def lesion_only(self):
        result = self.audit(self.finder, [(True, False, 1)], [(False, False, 0)])
        return verdict(result) == "relies" and not serious(result)

    @cached_property
    def tag_reader(self):
        return self.planted(SIGN_ALONE, tag)

    def _sign_only(self, net, sign):
        # The lesions of the healthy class are not outlined.
        return leads(self.audit(net, [(True, True, 1)], [(True, False, 0)], sign))

    def tag_only(self):
        return self._sign_only(self.tag_reader, tag)

    def text_only(self):
        return self._sign_only(self.planted(SIGN_ALONE, text), text)

    def tint_only(self):
        return self._sign_only(self.planted(SIGN_ALONE, tint), tint)

    def both_but_learnt_tag(self):
        diseased, healthy = [(True, True, 1)], [(False, False, 0)]
        return leads(self.audit(self.planted(diseased + healthy, tag), diseased, healthy, tag))

    def half_tagged(self):
        net = self.finder and self.tag_reader and Either(self.finder, self.tag_reader)
        diseased, healthy = [(True, True, 1), (True, False, 1)], [(False, False, 0)]
        return verdict(self.audit(net, diseased, healthy, tag)) == "partly"

    def fragile(self):
        result = self.audit(self.finder, [(True, False, 1)], [(False, False, 0)], fragile=True)
        return verdict(result) not in (None, "relies") and bool(serious(result))

    def map_of_edges(self):
        """The map is the edge control, saved as a grey picture, which rounds it a little."""
        images, masks, _ = self.eyes([(True, False, 1)], None, DISEASED, 2, audited=True)
        with tempfile.TemporaryDirectory() as name, warnings.catch_warnings(action="ignore"):
            # A sharp grey lesion on a ramp, so that edges are the best control.
            for image, mask in zip(images, masks, strict=True):
                image[:] = 0.1 * image + np.linspace(0.45, 0.9, SIDE)[:, None]
                image[mask] = 0.15
            path = phantoms.write_images(folder := Path(name), np.stack(images), np.stack(masks))
            table = pd.read_csv(path)
            for image in table["image"]:
                edges = dict(control_maps(load_image(folder / image)))["edges"]
                grey = np.round(255 * edges / edges.max()).astype(np.uint8)
                Image.fromarray(grey).save(folder / f"map-{image}")
            maps = {"prediction": table["label"], "attribution": "map-" + table["image"]}
            table.assign(**maps).to_csv(path, index=False)
            result = trust(path, positive=phantoms.POSITIVE, random_state=self.seed)
        tied = "tie with an edge detector" in result.summary() and "worse" not in result.summary()
        return tied and result["models"]["precomputed"]["headline"]["verdict"] == "no_better"


def verdict(result):
    return result and result["models"]["planted"]["erasure"]["verdict"]


def leads(result):
    return verdict(result) == "no_sign" and result["findings"][0]["code"] == "lesion_not_needed"


NOT_NEEDED = "`no_sign`, and `lesion_not_needed` first"
ROWS = {
    "lesion_only": ("Only the lesion tells the classes apart", "`relies`; no serious finding"),
    "tag_only": ("Only a corner tag does", NOT_NEEDED),
    "text_only": ("Only burnt-in text does", NOT_NEEDED),
    "tint_only": ("Only the camera's tint does", NOT_NEEDED),
    "both_but_learnt_tag": ("Lesion and tag both do, and the model learnt the tag", NOT_NEEDED),
    "half_tagged": ("Half have the tag, and the model needs the lesion on the rest", "`partly`"),
    "fragile": ("A model that turns negative under any erasure", "Never `relies`"),
    "map_of_edges": ("A map equal to the edge control", "A tie, not `worse`"),
}


@lru_cache(maxsize=1)
def on_phantoms(seed):
    return Experiment(Phantoms, seed)


def _register(name):
    def run(seed):
        return getattr(on_phantoms(seed), name)()

    run.__name__ = name
    trial(*ROWS[name], clean=name == "lesion_only", seeds=20, test_seeds=(0,))(run)


for row in ROWS:
    _register(row)
