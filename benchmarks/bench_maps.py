"""Scoring attribution maps: the rank test beside its peers, and whole audits of synthetic maps."""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import quantus
from harness import Row, measure, measure_command
from PIL import Image
from scipy import ndimage, stats

from clinaudit.imaging.metrics.rank_tests import rank_test

SIDE = 224


def disc(centre, radius, side):
    rows, columns = np.ogrid[:side, :side]
    return (rows - centre[0]) ** 2 + (columns - centre[1]) ** 2 <= radius**2


def synthetic_case(rng, side=SIDE):
    """A round textured image, a lesion of 1% to 20% of it, and a noisy map that favours it."""
    field = disc((side / 2, side / 2), side / 2, side)
    mask = disc(rng.uniform(0.3, 0.7, 2) * side, rng.uniform(0.05, 0.22) * side, side)
    texture = ndimage.gaussian_filter(rng.standard_normal((side, side), dtype=np.float32), 2)
    image = ((1 + texture + 0.2 * mask) * field)[..., None] * [130, 70, 40]
    values = (rng.standard_normal((side, side)) + 0.05 * mask) * field
    return image.clip(0, 255).astype(np.uint8), mask, values.astype(np.float32)


def rank_test_row(count=200):
    rng = np.random.default_rng(0)
    _, masks, maps = (
        np.array(x) for x in zip(*(synthetic_case(rng) for _ in range(count)), strict=True)
    )
    pairs, metric = list(zip(maps, masks, strict=True)), quantus.AUC(disable_warnings=True)

    def with_scipy(values, mask):
        test = stats.mannwhitneyu(values[mask], values[~mask], alternative="greater")
        return test.statistic / mask.sum() / (~mask).sum(), test.pvalue

    ours = measure(lambda: [rank_test(*pair) for pair in pairs], repeats=5)
    peers = {
        "SciPy": measure(lambda: [with_scipy(*pair) for pair in pairs], repeats=5),
        "Quantus, AUC alone": measure(lambda: metric.evaluate_batch(maps, masks), repeats=5),
    }
    # SciPy rounds to the map's own precision, so the check gives it doubles.
    exact = [with_scipy(values.astype(float), mask) for values, mask in pairs]
    np.testing.assert_allclose(ours.value, exact, rtol=1e-9)
    np.testing.assert_allclose(np.array(ours.value)[:, 0], peers["Quantus, AUC alone"].value)
    ratio = min(peer.seconds for peer in peers.values()) / ours.seconds
    return Row(
        f"Rank test and AUC of a {SIDE} px map",
        f"{1000 * ours.seconds / count:.2f} ms",
        "; ".join(f"{name}: {1000 * p.seconds / count:.2f} ms" for name, p in peers.items()),
        f"{ratio:.1f}×",
        "5×",
        ratio >= 5,
    )


def audit(count, side):
    """Time the whole command, report included, on ``count`` different images."""
    rng, rows = np.random.default_rng(0), []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for i in range(count):
            image, mask, values = synthetic_case(rng, side)
            Image.fromarray(image).save(folder / f"{i}.jpg", quality=90)
            Image.fromarray(mask).save(folder / f"{i}.png")
            np.save(folder / f"{i}.npy", values)
            rows.append({"image": f"{i}.jpg", "mask": f"{i}.png", "attribution": f"{i}.npy"})
        pd.DataFrame(rows).assign(label=1, prediction=1).to_csv(folder / "all.csv", index=False)
        options = ["--json", "--out", folder / "out"]
        run = measure_command(
            [sys.executable, "-m", "clinaudit", "trust", folder / "all.csv", *options]
        )
    model = json.loads(run.value)["models"]["precomputed"]
    assert model["trust"]["calibrated"]["n"] == model["controls"]["edges"]["auc"]["n"] == count
    return run


def run():
    yield rank_test_row()
    whole = audit(1_000, SIDE)
    yield Row(
        f"1,000 precomputed {SIDE} px maps with controls, one process",
        str(whole),
        "none",
        f"{whole.seconds:.0f} s",
        "60 s and 1 GB",
        whole.seconds < 60 and whole.megabytes < 1000,
    )
    few, many = audit(1_000, 64), audit(10_000, 64)
    growth = many.megabytes / few.megabytes
    yield Row(
        "Peak memory of 10,000 precomputed 64 px maps",
        str(many),
        f"1,000 of them: {few}",
        f"{growth:.2f}× the memory",
        "flat (under 1.2×)",
        growth < 1.2,
    )
