"""The workers run in another folder, so every path here is relative on purpose."""

import pandas as pd
import pytest

from clinaudit.imaging import Geometry, trust
from clinaudit.imaging.pipeline import audit


def test_a_model_runs_on_the_workers_and_fills_the_cache(eyes, dask_cluster, monkeypatch):
    torch = pytest.importorskip("torch")
    nn = torch.nn
    torch.manual_seed(0)
    layers = nn.Conv2d(3, 4, 3), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(4, 2)
    monkeypatch.chdir(eyes.folder)
    options = {"positive": "ill", "threshold": 0, "steps": 4, "geometry": Geometry(48)}
    options |= {"models": nn.Sequential(*layers), "device": "cpu"}
    spread = trust(eyes.path.name, cache="maps", scheduler=dask_cluster.address, **options)
    alone = trust(eyes.path.name, cache=False, **options)
    assert spread.to_dict() == alone.to_dict()
    assert spread.cases["auc"].count() == 8
    assert len(list((eyes.folder / "maps").rglob("*.npy"))) == 16


def test_losing_a_worker_midway_changes_nothing(eyes, dask_cluster, monkeypatch):
    eyes.table = pd.concat([eyes.table] * 10)
    monkeypatch.chdir(eyes.folder)
    alone = trust(eyes.path.name, positive="ill")

    def kill_midway(images, *_):
        for number, image in enumerate(images):
            if number == 30:
                dask_cluster.workers[0].kill()
            yield image

    monkeypatch.setattr(audit, "progress", kill_midway)
    spread = trust(eyes.path.name, positive="ill", scheduler=dask_cluster.address)
    assert dask_cluster.workers[0].wait(10) != 0
    assert spread.to_dict() == alone.to_dict()
    pd.testing.assert_frame_equal(spread.cases, alone.cases)
