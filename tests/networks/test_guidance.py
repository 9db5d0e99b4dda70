import json

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import load_file

from clinaudit.errors import ClinauditWarning, InputError
from clinaudit.examples import phantoms
from clinaudit.findings import derive
from clinaudit.imaging import Geometry, train
from clinaudit.imaging.io.manifest import read_manifest
from clinaudit.imaging.networks import make_explainer
from clinaudit.imaging.training import fitting
from clinaudit.imaging.training.dataset import read_dataset, with_masks
from clinaudit.imaging.training.guidance import BackgroundSwap, blend

POSITIVE = phantoms.POSITIVE


def fit(manifest, out="run", **options):
    options = {"architecture": "tiny", "epochs": 2, "device": "cpu", "batch_size": 8} | options
    return train(manifest, positive=POSITIVE, out=manifest.parents[1] / out, **options)


def same_weights(manifest, *runs):
    first, second = (load_file(manifest.parents[1] / run / "model.safetensors") for run in runs)
    return all(first[name].equal(second[name]) for name in first)


def test_a_swap_keeps_the_lesion_with_its_label_and_frees_the_tag(tmp_path):
    """Lesions are pure green and tags pure blue, so both can be counted in what comes out."""
    _, masks = phantoms.phantoms(40, np.random.default_rng(0))
    images = np.random.default_rng(0).uniform(0.3, 0.5, (40, 64, 64, 3))
    images[masks], images[masks.any(axis=(1, 2)), :3, :3] = (0, 1, 0), (0, 0, 1)
    listed = read_manifest(phantoms.write_images(tmp_path, images, masks), positive=POSITIVE)
    data = with_masks(read_dataset(listed, Geometry(64), None, 0), Geometry(64), None, ())
    swap, batch = BackgroundSwap(data, share=1), np.repeat(data.indices("train"), 15)
    assert set(swap.usable) == set(data.indices("train"))
    shown = swap(torch.from_numpy(data.pixels[batch]).permute(0, 3, 1, 2).float(), batch).numpy()
    np.testing.assert_array_equal(shown[:, 1] > 0.8, masks[batch])
    tagged, truth = shown[:, 2, 0, 0] > 0.8, data.truth[batch]
    assert [tagged[truth].mean(), tagged[~truth].mean()] == pytest.approx([0.5, 0.5], abs=0.1)


def test_a_tint_does_not_come_along_with_the_lesion():
    background, kept = torch.full((1, 3, 56, 56), 0.4), torch.zeros(1, 1, 56, 56)
    kept[..., 20:30, 20:30] = 1
    tinted = background + torch.tensor([0.2, 0, -0.1]).view(3, 1, 1) + 0.3 * kept
    torch.testing.assert_close(blend(tinted, background, kept), background + 0.3 * kept)


def test_a_guided_run_resumes_and_is_not_taken_for_a_plain_one(eyes):
    options = {"guided": True, "keep": "best", "class_weights": True}
    whole = fit(eyes, "whole", epochs=3, **options)
    fit(eyes, epochs=1, **options)
    assert fit(eyes, epochs=3, **options).to_dict() == whole.to_dict()
    assert whole["images"]["outlined"] == whole["splits"]["train"]["positive"]
    with pytest.raises(InputError, match=r"differs in .*guidance"):
        fit(eyes, epochs=3)


def test_the_best_epoch_is_kept_across_a_resumption(eyes, monkeypatch):
    validate, losses = fitting.Trainer._validate, (0.7, 0.4, 0.9, 0.8)

    def planted(trainer, epoch, loss):
        return validate(trainer, epoch, loss) | {"validation_loss": losses[epoch - 1]}

    monkeypatch.setattr(fitting.Trainer, "_validate", planted)
    fit(eyes, "two", epochs=2)
    fit(eyes, epochs=3, keep="best")
    result = fit(eyes, epochs=4, keep="best")
    assert result["settings"]["kept_epoch"] == 2
    assert same_weights(eyes, "two", "run")
    assert "weights of epoch 2" in str(result)


def test_class_weights_give_the_balanced_loss(eyes, monkeypatch):
    table = pd.read_csv(eyes)
    table.drop(table.index[table["label"] == POSITIVE][:9]).to_csv(eyes, index=False)
    monkeypatch.setattr(fitting, "augment", lambda images: images)
    result = fit(eyes, epochs=1, learning_rate=1e-12, class_weights=True)
    data = read_dataset(read_manifest(eyes, positive=POSITIVE), Geometry(64), None, 0)
    risks = make_explainer(eyes.parents[1] / "run").predict(data.pixels[data.indices("train")])
    truth = data.truth[data.indices("train")]
    expected = -(np.log(risks[truth]).mean() + np.log(1 - risks[~truth]).mean()) / 2
    assert result["history"][0]["training_loss"] == pytest.approx(expected, abs=1e-5)


def test_lesions_without_outlines_are_counted(eyes, cli, tmp_path, open_report):
    table = pd.read_csv(eyes)
    table.loc[:21, "mask"] = None
    table.rename(columns={"mask": "outline"}).to_csv(eyes, index=False)
    flags = ["--guided", "--class-weights", "--keep", "best", "--column", "mask=outline"]
    recipe = ["--architecture", "tiny", "--epochs", 2, "--out", tmp_path / "run"]
    shown = cli("train", eyes, "--positive", POSITIVE, *recipe, *flags).stdout
    assert "of the 11 training images" in " ".join(shown.split())
    found = json.loads((tmp_path / "run/results.json").read_text())["findings"]
    assert {x["code"]: x["severity"] for x in found}["few_outlines"] == "medium"
    assert "50% of the training images" in open_report(tmp_path / "run/report.html").content()


def test_masks_that_cannot_guide(eyes):
    pd.read_csv(eyes).assign(mask="absent.png").to_csv(eyes, index=False)
    with pytest.raises(InputError, match="needs lesion masks"):  # noqa: SIM117
        with pytest.warns(ClinauditWarning, match="is not guided"):
            fit(eyes, guided=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"guidance": 0.3}, "only with guided"),
        ({"guided": True, "guidance": 2}, "at most 1"),
        ({"keep": "first"}, "last or best"),
    ],
)
def test_bad_options(options, message, eyes):
    with pytest.raises(InputError, match=message):
        fit(eyes, **options)


def test_findings_follow_the_test_figures(eyes):
    from clinaudit.stats import proportion

    data = fit(eyes).to_dict()

    def serious(caught, cleared):
        data["splits"]["test"] = {"positive": 20, "negative": 20}
        data["performance"] |= {
            "sensitivity": proportion(caught, 20),
            "specificity": proportion(cleared, 20),
        }
        return [(x["code"], x["severity"]) for x in derive(data) if x["severity"] != "low"]

    assert serious(18, 17) == []
    assert serious(3, 20) == serious(20, 0) == [("misses_class", "high")]
    assert serious(11, 10) == [("near_chance", "medium")]
