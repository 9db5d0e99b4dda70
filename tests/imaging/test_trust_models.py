import io
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from clinaudit.errors import ClinauditWarning, InputError
from clinaudit.imaging import Geometry, load_image, trust
from clinaudit.imaging.io.images import image_hash
from clinaudit.imaging.pipeline.pictures import case_pictures
from clinaudit.tables import read_exported, write_table


def audit(eyes, models, **options):
    options = {"cache": eyes.folder / "cache"} | options
    return trust(eyes.path, positive="ill", models=models, **options)


def test_models_side_by_side_each_in_its_own_frame(eyes, tint):
    models = {"sees": tint(geometry=Geometry(36, 40)), "blind": tint(blind=True, fingerprint="b")}
    result = audit(eyes, models)
    sees, blind = result["models"].values()
    assert sees["performance"]["accuracy"]["k"] == blind["performance"]["accuracy"]["k"] == 12
    assert sees["auc"]["value"] > 0.99
    assert (sees["headline"]["verdict"], result["comparisons"][0]["verdict"]) == ("better",) * 2
    assert blind["controls"]["randomised"]["difference"]["auc"]["value"] == 0
    assert "randomised" in blind["headline"]["not_beaten"]
    assert sees["maps"]["completeness_error"] == {"median": 0.001, "max": 0.001}
    assert "cropped to 36 × 36" in result.to_html()
    assert str(eyes.folder) not in result.to_json()


def test_the_threshold_is_inclusive(eyes, tint):
    for threshold, found in [(0.9, 8), (0.91, 0)]:
        assert audit(eyes, tint(), threshold=threshold)["models"]["tint"]["counts"]["tp"] == found


def test_a_killed_run_resumes(eyes, tint):
    def die(model, image):
        if len(model.explained) == 4:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        audit(eyes, tint(before_each=die))
    model = tint()
    assert audit(eyes, model).to_dict() == audit(eyes, tint(), cache=False).to_dict()
    assert len(model.explained) == 8 - 3


def test_the_cache_is_private_and_notices_changes_and_damage(eyes, tint):
    first = Path(audit(eyes, tint()).cases["attribution"][0])
    assert first.parents[1].stat().st_mode & 0o077 == 0
    first.write_bytes(first.read_bytes()[:200])
    eyes.save("eye1.png", np.asarray(Image.open(eyes.folder / "eye1.png")) // 2 * 2)
    for model, expected in [(tint(), 2), (tint(), 0), (tint(fingerprint="retrained"), 8)]:
        audit(eyes, model)
        assert len(model.explained) == expected


def test_the_default_cache_and_none(eyes, tint, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(eyes.folder / "home"))
    result = audit(eyes, tint(), cache=False, gallery=1)
    assert result.cases["attribution"].isna().all()
    assert "data:image/png" in result.to_html()
    assert not (eyes.folder / "home").exists()
    audit(eyes, tint(), cache=True, randomised=False)
    assert len(list((eyes.folder / "home/clinaudit/maps").rglob("*.npy"))) == 8


def test_a_model_that_fails_on_one_image_loses_only_that_one(eyes, tint):
    unlucky = load_image(eyes.folder / "eye4.png")

    def fail(model, image):
        if np.array_equal(image, unlucky):
            raise RuntimeError("out of luck")

    (eyes.folder / "eye10.png").write_text("")
    with pytest.warns(ClinauditWarning, match=r"(?s)eye4\.png: .*out of luck.*eye10\.png"):
        model = audit(eyes, tint(before_each=fail))["models"]["tint"]
    assert model["excluded"] == {"model_failed": 1, "unreadable_image": 1}
    assert (model["auc"]["n"], model["performance"]["accuracy"]["n"]) == (7, 11)
    with pytest.raises(InputError, match="no image could be scored"):
        audit(eyes, tint(before_each=lambda *_: 1 / 0), cache=False)


def test_a_diseased_image_without_a_mask_still_counts_in_accuracy(eyes, tint):
    eyes.table.loc[0, "mask"] = None
    model = audit(eyes, tint())["models"]["tint"]
    assert (model["excluded"], model["counts"]["tp"]) == ({"no_mask": 1}, 8)


def test_a_lesion_that_the_crop_removes_is_counted(eyes, tint, disc):
    eyes.save("mask0.png", disc((24, 4), 2))
    model = audit(eyes, tint(geometry=Geometry(32, 48)))["models"]["tint"]
    assert model["excluded"] == {"lesion_lost": 1}


def test_training_images_are_noticed(eyes, tint):
    seen = frozenset(image_hash(load_image(eyes.folder / f"eye{i}.png")) for i in (0, 9))
    result = audit(eyes, tint(training_hashes=seen, cautions=("An assumption.",)))
    assert "on 2 of the 12 images, it was trained or tuned" in result["warnings"][0]
    assert result["warnings"][1] == "An assumption."


def test_two_models_need_two_names(eyes, tint):
    with pytest.raises(InputError, match="Two models are called 'tint'"):
        audit(eyes, [tint(), tint()])


def test_pictures_for_a_review_come_from_the_saved_table(eyes, tint):
    cases = audit(eyes, tint(geometry=Geometry(36, 40)), all_maps=True).cases
    assert cases["attribution"].notna().all()
    write_table(cases, eyes.folder / "cases.csv")
    row = read_exported(eyes.folder / "cases.csv").iloc[0].to_dict()
    image, heat_map = (Image.open(io.BytesIO(png)) for png in case_pictures(row, side=36))
    assert image.info == heat_map.info == {}
    seen = Geometry(36, 40).image(load_image(row["image"]))
    assert np.asarray(image) / 255 == pytest.approx(seen, abs=1 / 255)
    amber = np.asarray(heat_map)[..., 0] > 200
    lesion = Geometry(36, 40).mask(eyes.masks[0])
    assert amber.sum() > lesion.sum() / 2
    assert not (amber & ~lesion).any()


def test_a_pytorch_model_from_end_to_end(eyes):
    torch = pytest.importorskip("torch")
    from clinaudit.imaging.networks import ImageModel

    nn = torch.nn
    network = nn.Sequential(
        nn.Conv2d(3, 1, 1), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(1, 1)
    )
    weights = ([[[[-1.0]], [[0.0]], [[1.0]]]], [0.0], [[400.0]], [-2.0])
    network.load_state_dict(
        dict(zip(network.state_dict(), map(torch.tensor, weights), strict=True))
    )
    model = ImageModel(network, mean=0, std=1, outputs="logits")
    found = audit(eyes, {"blue": model}, steps=16, geometry=Geometry(48))["models"]["blue"]
    assert found["performance"]["accuracy"]["value"] == found["auc"]["value"] == 1
    assert found["controls"]["randomised"]["auc"]["n"] == 8
    assert found["maps"]["completeness_error"]["max"] < 0.01
