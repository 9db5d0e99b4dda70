"""Partitions, samples, local processes and a cluster."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from clinaudit import InputError
from clinaudit.adherence.streaming import scan
from clinaudit.tables import table

OPTIONS = {
    "predictions": "logistic",
    "risks": {"logistic": "logistic_risk", "forest_risk": "forest_risk"},
    "groups": ["Site", "Site*Age:40"],
    "patient": "id",
}


@pytest.fixture
def large(pima):
    """A synthetic cohort of 20,000 rows, resampled from Pima, in which patients repeat."""
    frame = pima.sample(20_000, replace=True, random_state=0).reset_index(names="id")
    frame["Site"] = np.repeat(["East", "West", "west", "North"], 5000)
    frame["Outcome"] = frame["Outcome"].mask(frame.index < 2100)
    return frame


@pytest.fixture
def small_partitions(monkeypatch):
    monkeypatch.setattr(table, "PARTITION_ROWS", 1000)


def lowered(result):
    return result.to_json().lower()


def test_partitions_do_not_change_the_results(run, large, monkeypatch):
    whole = run(large, **OPTIONS)
    monkeypatch.setattr(table, "PARTITION_ROWS", 1000)
    assert lowered(run(large, **OPTIONS)) == lowered(whole)
    assert (whole["sample"]["rows"], whole["sample"]["of"]) == (10_000, 17_900)
    assert list(whole["models"]["logistic"]["groups"]["Site"]) == ["East", "North", "West"]


def test_binned_risks_stay_close(run, large, monkeypatch, small_partitions):
    monkeypatch.setattr(scan, "EXACT_ROWS", 12_000)
    found = run(large, risks="forest_risk")["models"]["forest_risk"]
    known = large.dropna()
    area = roc_auc_score(known["Outcome"], known["forest_risk"])
    assert found["calibration"]["binned"]
    assert found["performance"]["roc_auc"]["value"] == pytest.approx(area, abs=1e-4)


def test_a_label_or_a_bad_cell_in_a_late_partition_is_seen(run, large, small_partitions):
    large = large.astype({"Glucose": object})
    large.loc[19_000, "Glucose"] = "high"
    with pytest.raises(InputError, match="row 19000"):
        run(large)
    large.loc[19_500, "Outcome"] = 2
    with pytest.raises(InputError, match="row 19000"):
        run(large, positive=1)


def test_local_processes_give_the_same_results(run, large, small_partitions):
    assert run(large, jobs=2, **OPTIONS).to_json() == run(large, **OPTIONS).to_json()


def test_a_cluster_survives_a_killed_worker(
    run, large, small_partitions, dask_cluster, monkeypatch
):
    expected, victim = run(large, **OPTIONS).to_json(), dask_cluster.workers[0]

    def killing_midway(parts):
        for position, part in enumerate(parts):
            if position == 6:
                victim.kill()
            yield part

    tasks = scan.map_tasks
    monkeypatch.setattr(scan, "map_tasks", lambda *a, **k: killing_midway(tasks(*a, **k)))
    assert run(large, scheduler=dask_cluster.address, **OPTIONS).to_json() == expected
    assert victim.wait() != 0


def test_the_report_of_150_000_rows_is_small(run, pima, tmp_path):
    frame = pima.sample(150_000, replace=True, random_state=0)
    report = run(frame, risks=["logistic_risk", "forest_risk"], points=True).save(tmp_path)
    assert report.stat().st_size < 2_000_000
