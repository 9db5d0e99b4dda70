"""A metric that is added to the registry, and nowhere else, reaches the results and reports."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.metrics import precision_score

from clinaudit import audit, parse_protocol
from clinaudit.dossier import compare, pool
from clinaudit.imaging import trust
from clinaudit.learning import study
from clinaudit.metrics import Metric, registry
from clinaudit.results import Result

NPV = Metric(
    key="npv",
    title="Negative predictive value",
    definition="of those cleared, the share without the condition",
    reason="the model clears nobody",
    proportion=lambda d: (~d.case, ~d.flagged),
)
PROTOCOL = "{format: 1, name: Marker, rules: [{if: x > 0.5, then: 1}, {if: x < -0.5, then: 0}]}"


@pytest.fixture
def registered(monkeypatch):
    monkeypatch.setattr(registry, "METRICS", [*registry.METRICS, NPV])


def synthetic(seed=0, cut=0.0, n=400):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=n).round(2)
    truth = x + rng.normal(0, 0.6, n) > 0
    return pd.DataFrame(
        {"x": x, "ward": rng.choice(["A", "B"], n), "y": 1 * truth, "p": 1 * (x > cut)}
    )


def audited(frame):
    protocol = parse_protocol(PROTOCOL)
    return audit(frame, protocol=protocol, truth="y", predictions="p", groups=["ward"], leaves=2)


def expected(frame):
    return pytest.approx(precision_score(frame["y"], frame["p"], pos_label=0))


def shown(result):
    return NPV.title.lower() in result.to_html().lower()


def test_an_audit_with_its_classes_and_groups(registered):
    frame = synthetic()
    result = audited(frame)
    model = result["models"]["p"]
    assert model["performance"]["npv"]["value"] == expected(frame)
    assert model["by_class"]["1"]["performance"]["npv"] == model["performance"]["npv"]
    for ward, rows in frame.groupby("ward"):
        assert model["groups"]["ward"][ward]["performance"]["npv"]["value"] == expected(rows)
    assert shown(result) and NPV.definition in result.to_html()


def test_a_study(registered):
    result = study(
        synthetic().drop(columns="p"),
        protocol=parse_protocol(PROTOCOL),
        truth="y",
        alphas=[0, 1],
        leaves=[2],
        folds=2,
        repeats=2,
        estimator="logistic",
    )
    plain, weighted = result["alphas"]
    assert 0.7 < plain["performance"]["npv"]["value"] < 0.95
    assert "npv" in weighted["tests"]["performance"] and shown(result)


def test_a_comparison(registered):
    result = compare(audited(synthetic(0)), audited(synthetic(1, cut=1.5)))
    assert "npv" in result.to_json() and shown(result)


@pytest.mark.parametrize("hide_below", [None, 2])
def test_a_pool(registered, hide_below):
    sites = {"north": synthetic(0), "south": synthetic(1)}
    result = pool({name: audited(frame) for name, frame in sites.items()}, hide_below=hide_below)
    assert result["models"]["p"]["performance"]["npv"]["value"] == expected(pd.concat(sites))
    north = result["sites"]["north"]["models"]["p"]
    assert north["performance"]["npv"]["value"] == expected(sites["north"])
    assert shown(result)


def test_an_audit_of_images_takes_a_share_of_a_fixed_set_of_images(monkeypatch, tmp_path):
    """It leaves out those, like precision, whose denominator depends on the predictions."""
    miss_rate = Metric(
        key="miss_rate",
        title="Miss rate",
        definition="of those with the condition, the share missed",
        reason="nobody has the outcome",
        proportion=lambda d: (~d.flagged, d.case),
        higher_is_better=False,
    )
    monkeypatch.setattr(registry, "METRICS", [*registry.METRICS, miss_rate])
    rng, mask = np.random.default_rng(0), np.zeros((32, 32), dtype=bool)
    mask[10:16, 10:16] = True
    Image.fromarray(mask).save(tmp_path / "mask.png")
    np.save(tmp_path / "map.npy", mask + rng.normal(0, 0.1, mask.shape))
    for i in range(6):
        Image.fromarray(rng.integers(99, 200, (32, 32), dtype=np.uint8)).save(tmp_path / f"{i}.png")
    rows = [(f"{i}.png", 1, int(i > 0), "mask.png", "map.npy") for i in range(3)]
    rows += [(f"{i}.png", 0, 0, None, None) for i in range(3, 6)]
    manifest = pd.DataFrame(rows, columns=["image", "label", "prediction", "mask", "attribution"])
    manifest.to_csv(tmp_path / "manifest.csv", index=False)
    result = trust(tmp_path / "manifest.csv")
    (model,) = result["models"].values()
    missed = model["performance"]["miss_rate"]
    assert (missed["k"], missed["n"]) == (1, 3) and miss_rate.title in result.to_html()


def test_results_stored_before_it_existed_still_work(request, tmp_path):
    old = audited(synthetic(0))
    results = {"audit": old, "compare": compare(old, old), "pool": pool({"north": old})}
    for name, result in results.items():
        result.save(tmp_path / name)
    request.getfixturevalue("registered")
    for name in results:
        assert not shown(Result.load(tmp_path / name))
    new = audited(synthetic(1))
    assert "Sensitivity" in compare(tmp_path / "audit", new).to_html()
    # Pooling starts from the counts, so it can give the new metric for the old audit too.
    pooled = pool({"north": tmp_path / "audit", "south": new})
    both = pd.concat([synthetic(0), synthetic(1)])
    assert pooled["models"]["p"]["performance"]["npv"]["value"] == expected(both)
    assert shown(pooled)
