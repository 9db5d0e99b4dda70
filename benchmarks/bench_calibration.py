"""How often each test passes maps that know nothing, on the 79 real fundus masks."""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
from harness import Row
from scipy.ndimage import gaussian_filter

from clinaudit.imaging import Geometry, load_image
from clinaudit.imaging.io.manifest import read_manifest
from clinaudit.imaging.io.masks import load_mask
from clinaudit.imaging.metrics.controls import control_maps
from clinaudit.imaging.metrics.field_of_view import find_field
from clinaudit.imaging.metrics.map_scores import LesionScorer

MANIFEST = Path(__file__).resolve().parents[2] / "shared/data/fundus/paper.csv"
DRAWS_A_MASK = 26
SIGNAL = "Blurred mask plus noise"


def synthetic_maps(rng, image, mask):
    for sigma in (0, 1, 2, 4, 8, 16):
        yield f"Noise blurred at σ = {sigma}", gaussian_filter(rng.normal(size=mask.shape), sigma)
    # Found by a plain threshold, so that it is not the field that the test itself uses.
    retina = image.mean(axis=2) > 0.04
    yield "Absolute noise inside the retina", np.abs(rng.normal(size=mask.shape)) * retina
    yield SIGNAL, gaussian_filter(mask * 1.0, 4) + rng.normal(size=mask.shape)


def run():
    if not MANIFEST.is_file():
        print("bench_calibration needs the fundus images in ../shared/data", file=sys.stderr)
        return
    rng, geometry = np.random.default_rng(0), Geometry(224)
    drawn, controls = defaultdict(list), defaultdict(list)
    for case in read_manifest(MANIFEST, positive="toxoplasmosis").cases:
        if case.masks:
            image = geometry.image(load_image(case.image))
            target = LesionScorer(geometry.mask(load_mask(case.masks[0])), find_field(image))
            for name, values in control_maps(image):
                controls[f"Control: {name}"].append(target.score(values))
            for _ in range(DRAWS_A_MASK):
                for name, values in synthetic_maps(rng, image, target.lesion):
                    drawn[name].append(target.score(values))
    for name, scores in (drawn | controls).items():
        paper, shift, auc = np.array([(s.p_paper, s.p_shift, s.auc) for s in scores]).T
        assert np.isfinite(shift).all()
        share = np.mean(shift < 0.05)
        target, met = (
            ("at least 90%", share >= 0.9) if name == SIGNAL else ("at most 7%", share <= 0.07)
        )
        yield Row(
            f"{name}, {len(scores):,} maps",
            f"shift test passes {share:.1%}",
            f"paper's test passes {np.mean(paper < 0.05):.1%}",
            f"mean AUC {auc.mean():.2f}",
            *(("none", True) if name in controls else (target, met)),
        )
