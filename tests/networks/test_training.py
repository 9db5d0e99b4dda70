import json

import numpy as np
import pandas as pd
import pytest
import timm
import torch
from PIL import Image
from safetensors.torch import load_file, save_file

from clinaudit.errors import ClinauditWarning, InputError
from clinaudit.examples import phantoms
from clinaudit.imaging import Geometry, train, trust
from clinaudit.imaging.io.manifest import read_manifest
from clinaudit.imaging.networks.loading import architectures, storage
from clinaudit.imaging.networks.loading.network import Network
from clinaudit.imaging.training import fitting
from clinaudit.imaging.training.dataset import read_dataset

POSITIVE = phantoms.POSITIVE


def fit(manifest, out="run", **options):
    options = {"architecture": "tiny", "epochs": 2, "device": "cpu", "batch_size": 8} | options
    return train(manifest, positive=POSITIVE, out=manifest.parents[1] / out, **options)


def weights(manifest, out="run"):
    return load_file(manifest.parents[1] / out / "model.safetensors")


def edit(manifest, **columns):
    pd.read_csv(manifest).assign(**columns).to_csv(manifest, index=False)


def splits_of(manifest, positive=POSITIVE, test_column=None, seed=0):
    data = read_dataset(read_manifest(manifest, positive=positive), Geometry(8), test_column, seed)
    return pd.read_csv(manifest).assign(split=data.split, copy=data.copies)


def test_train_feeds_trust(eyes, tmp_path, cli, cli_json, open_report):
    run, label = tmp_path / "run", ["--positive", POSITIVE]
    recipe = ["--epochs", 40, "--batch-size", 4, "--learning-rate", 0.1, "--device", "cpu"]
    trained = cli_json("train", eyes, *label, "--architecture", "tiny", *recipe, "--out", run)
    assert [sum(counts.values()) for counts in trained["splits"].values()] == [22, 2, 6]
    assert trained["performance"]["accuracy"]["value"] == 1
    assert trained == json.loads((run / "results.json").read_text())
    assert "6 of 6" in open_report(run / "report.html").inner_text("body")
    audited = cli_json("trust", run / "test.csv", *label, "--model", run)
    assert audited["models"]["run"]["performance"]["accuracy"]["k"] == 6
    assert audited["models"]["run"]["auc"]["value"] > 0.8
    assert "trained or tuned" not in str(audited["warnings"])
    assert "on 24 of the 30 images" in str(trust(eyes, positive=POSITIVE, models=run)["warnings"])
    refused = cli("trust", eyes, "--positive", phantoms.NEGATIVE, "--model", run, code=2)
    assert "was trained to find" in " ".join(refused.stderr.split())


def test_a_stopped_run_resumes_to_the_same_weights(eyes, monkeypatch):
    options = {"architecture": "test_resnet", "pretrained": False, "size": 32, "momentum": 0.9}
    whole, epochs, one_epoch = fit(eyes, "whole", epochs=3, **options), [], fitting.Trainer._epoch

    def stopping(trainer):
        epochs.append(len(trainer.history) + 1)
        if epochs == [1, 2]:
            raise KeyboardInterrupt
        return one_epoch(trainer)

    monkeypatch.setattr(fitting.Trainer, "_epoch", stopping)
    with pytest.raises(KeyboardInterrupt):
        fit(eyes, epochs=3, **options)
    assert fit(eyes, epochs=3, **options).to_dict() == whole.to_dict()
    assert epochs == [1, 2, 2, 3]
    torch.testing.assert_close(weights(eyes), weights(eyes, "whole"), rtol=0, atol=0)


def test_another_run_does_not_replace_a_model(eyes):
    fit(eyes)
    before = weights(eyes)
    for change, named in [({"learning_rate": 0.5}, "learning_rate"), ({"epochs": 1}, "epochs")]:
        with pytest.raises(InputError, match=f"differs in {named}"):
            fit(eyes, **change)
    torch.testing.assert_close(weights(eyes), before)


def test_running_out_of_memory_splits_the_batch(eyes, monkeypatch):
    monkeypatch.setattr(fitting, "augment", lambda images: images)
    expected, score = fit(eyes, "whole"), Network.score

    def limited(network, images):
        if len(images) > 3:
            raise torch.cuda.OutOfMemoryError
        return score(network, images)

    monkeypatch.setattr(Network, "score", limited)
    with pytest.warns(ClinauditWarning, match="held 2 images"):
        pd.testing.assert_frame_equal(fit(eyes).history, expected.history, atol=1e-5)
    torch.testing.assert_close(weights(eyes), weights(eyes, "whole"))


def test_the_cnn_has_the_papers_depth_and_size():
    parameters = list(architectures.six_layer_cnn().parameters())
    assert sum(p.ndim > 1 for p in parameters) == 6
    assert round(sum(p.numel() for p in parameters) / 1e6, 1) == 5.6


def test_the_cnn_starts_with_its_signal_intact():
    """He initialisation keeps the mean square from layer to layer; PyTorch's divides it by six."""
    torch.manual_seed(0)
    with torch.no_grad():
        hidden = architectures.six_layer_cnn()[:-1](torch.randn(2, 3, 112, 112))
    assert hidden.square().mean() > 0.5


@pytest.mark.parametrize(
    ("losses", "warned"),
    [((0.7, 0.4, 0.9), True), ((0.7, 0.4, 0.5), False), ((0.7, 0.01, 0.05), False)],
)
def test_a_run_that_ends_far_past_its_best_epoch_says_so(losses, warned, eyes, monkeypatch):
    validate = fitting.Trainer._validate

    def planted(trainer, epoch, loss):
        return validate(trainer, epoch, loss) | {"validation_loss": losses[epoch - 1]}

    monkeypatch.setattr(fitting.Trainer, "_validate", planted)
    assert any("after epoch 2." in text for text in fit(eyes, epochs=3)["warnings"]) == warned


def test_vgg16_without_its_weights(eyes, monkeypatch):
    monkeypatch.setattr(storage, "to_bytes", lambda *_: b"")  # Spares the disk a gigabyte.
    table = pd.read_csv(eyes)[:4].assign(split=["train", "train", "test", "test"])
    table.to_csv(eyes, index=False)
    result = fit(eyes, architecture="vgg16", pretrained=False, size=32, epochs=1)
    assert round(result["settings"]["parameters"] / 1e6) == 134
    assert result["history"][0]["training_loss"] == pytest.approx(np.log(2), abs=0.1)


def test_pretrained_weights_from_a_folder(eyes, tmp_path):
    start = timm.create_model("test_resnet").state_dict()
    save_file(start, tmp_path / "model.safetensors")
    fit(eyes, architecture="test_resnet", weights=tmp_path, size=32, learning_rate=1e-9)
    torch.testing.assert_close(
        weights(eyes)["layer1.0.conv1.weight"], start["layer1.0.conv1.weight"]
    )
    assert len(weights(eyes)["fc.weight"]) == 1
    with pytest.raises(InputError, match="Cannot load pretrained weights for resnet18"):
        fit(eyes, "other", architecture="resnet18", weights=tmp_path)


@pytest.mark.parametrize("seed", range(3))
def test_a_patient_or_a_photograph_stays_in_one_split(seed, eyes):
    table = pd.read_csv(eyes).assign(patient=lambda t: t.index // 2)
    copies = table[:8].assign(image=[f"copy{i}.jpg" for i in range(8)], patient=None)
    for source, name in zip(table["image"], copies["image"], strict=False):
        Image.open(eyes.parent / source).resize((96, 96)).save(eyes.parent / name, quality=95)
    table.loc[20, "duplicate_of"] = table["image"][29]
    pd.concat([table, copies]).to_csv(eyes, index=False)
    found = splits_of(eyes, seed=seed)
    assert found.groupby("patient")["split"].nunique().max() == 1
    assert found["copy"][:8].tolist() == found["copy"][30:].tolist()
    assert found["split"][:8].tolist() == found["split"][30:].tolist()
    assert found["split"][20] == found["split"][29]
    assert (found["copy"].nunique(), found["split"].nunique()) == (30, 3)


def test_the_real_duplicates_are_found_unaided(shared, tmp_path):
    folder = shared / "data/fundus"
    table = pd.read_csv(folder / "all.csv")
    unaided = table[["image", "label"]].assign(image=f"{folder}/" + table["image"])
    unaided.to_csv(tmp_path / "all.csv", index=False)
    copy = splits_of(tmp_path / "all.csv", "toxoplasmosis")["copy"].set_axis(table["image"])
    pairs = table.dropna(subset="duplicate_of")
    assert copy[pairs["image"]].tolist() == copy[pairs["duplicate_of"]].tolist()
    # Beside the twelve listed pairs, these two are one eye photographed twice.
    assert copy["images/47.jpg"] == copy["images/48.jpg"]
    assert len(copy) - copy.nunique() == 13


def test_the_papers_images_go_to_the_test_set(shared):
    found = splits_of(shared / "data/fundus/paper.csv", "toxoplasmosis", "paper_table_a1")
    assert found.query("paper_table_a1 == 1")["split"].tolist() == [2] * 15
    assert np.bincount(found["split"]).tolist() == [111, 16, 32]


def test_marked_images_go_to_the_test_set_with_their_patients(eyes):
    edit(eyes, patient=np.arange(30) // 2, held_out=[1, 0, "yes", None] + [0] * 26)
    split = splits_of(eyes, test_column="held_out")["split"]
    assert split[:4].tolist() == [2] * 4
    # Fifteen pairs of images, shared as nearly 70/10/20 as pairs allow.
    assert np.abs(np.bincount(split) - [21, 3, 6]).max() == 1


def test_exact_copies_are_found_even_without_detail(eyes):
    for name in ("eye-1.png", "eye-9.png"):
        Image.new("RGB", (64, 64), "grey").save(eyes.parent / name)
    copy = splits_of(eyes)["copy"]
    assert (copy[0], copy.nunique()) == (copy[8], 29)


def test_the_command_names_flags(eyes, tmp_path, cli):
    options = ["--positive", POSITIVE, "--architecture", "tiny", "--out", tmp_path / "run"]
    assert "--batch-size must be" in cli("train", eyes, *options, "--batch-size", 1, code=2).stderr
    assert "--no-pretrained" in cli("train", eyes, *options, "--weights", eyes, code=2).stderr


def test_a_stated_split_that_leaks_is_refused(eyes):
    edit(eyes, patient=np.arange(30) % 29, split=["train"] * 25 + ["test"] * 5)
    with pytest.raises(InputError, match=r"two splits .*eye-1\.png.*eye-30\.png"):
        fit(eyes)


def test_an_unreadable_image_costs_only_itself(eyes):
    (eyes.parent / "eye-3.png").write_text("")
    with pytest.warns(ClinauditWarning, match=r"eye-3\.png"):
        assert fit(eyes)["images"]["excluded"] == {"unreadable_image": 1}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"architecture": "resnet-18"}, "Did you mean 'resnet18'"),
        ({"epochs": 0}, "`epochs` must be"),
        ({"random_state": -1}, "`random_state` must be"),
        ({"learning_rate": 1e30}, "diverged"),
        ({"size": 4}, "cannot take images of 4 × 4"),
        ({"test_column": "label"}, "is not a mark"),
        ({"out": "eyes/eye-1.png"}, "it is a file"),
    ],
)
def test_bad_options(options, message, eyes):
    with pytest.raises(InputError, match=message):
        fit(eyes, **options)


def test_the_demo_tells_the_shortcut_from_the_lesion(tmp_path):
    result = phantoms.run(tmp_path)
    clean, shortcut = result["models"]["clean"], result["models"]["shortcut"]
    assert clean["performance"] == shortcut["performance"]
    assert (clean["erasure"]["verdict"], shortcut["erasure"]["verdict"]) == ("relies", "no_sign")
    first = result["findings"][0]
    assert (first["code"], first["subject"]) == ("lesion_not_needed", {"model": "shortcut"})
    assert "corners" in first["text"]
    assert clean["trust"]["calibrated"]["low"] > shortcut["trust"]["calibrated"]["high"]
    assert (clean["headline"]["verdict"], shortcut["headline"]["verdict"]) == ("better", "worse")
    assert result["warnings"] == []
