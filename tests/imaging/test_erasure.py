"""The erasure test, the groups that predict calls, results by class, and the cache's checksum."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy import ndimage, stats

from clinaudit.errors import ClinauditWarning
from clinaudit.imaging import Geometry, TrustResult, trust
from clinaudit.imaging.explainers import Attribution, ClassOutputs
from clinaudit.imaging.metrics.erasure import Eraser
from clinaudit.imaging.metrics.inpainting import inpaint
from clinaudit.imaging.pipeline.reliance import calls_by_group, verdict


@dataclass
class Function:
    """A model without gradients or PyTorch, whose `answer` is an image's probabilities."""

    answer: object
    outputs: ClassOutputs = ClassOutputs()  # noqa: RUF009 (it is frozen)
    geometry: Geometry = Geometry(48)  # noqa: RUF009
    name = fingerprint = "m"
    batch_images, training_hashes, cautions = 4, frozenset(), ()
    settings = {"method": "grey"}  # noqa: RUF012

    def predict_classes(self, images):
        return np.array([np.atleast_1d(self.answer(image)) for image in images], float)

    def predict(self, images):
        return self.predict_classes(images)[:, self.outputs.positive]

    def attribute(self, images):
        return [Attribution(image.mean(axis=-1)) for image in images]

    def randomised(self, seed):
        return None


def sees_blue(image):
    return 0.9 if (image[..., 2] - image[..., 0]).max() > 0.2 else 0.1


def audit(eyes, models, **options):
    return trust(eyes.path, positive="ill", models=models, cache=False, **options)


def repaint(eyes, rows, where, colour):
    for i in rows:
        image = np.array(Image.open(eyes.folder / f"eye{i}.png"))
        image[where] = colour
        eyes.save(f"eye{i}.png", image)


def codes(result):
    return [finding["code"] for finding in result["findings"]]


@pytest.mark.parametrize("shape", [(41, 50), (19, 22, 17)])
def test_the_fill_continues_a_ramp_and_reads_nothing_of_the_hole(shape):
    places = np.indices(shape)
    ramp = (places.sum(axis=0) / sum(shape)).astype(np.float32)[..., None]
    hole = (
        sum((x - n // 2) ** 2 for x, n in zip(places, shape, strict=True)) < (min(shape) / 4) ** 2
    )
    spoilt = np.where(hole[..., None], np.float32(9), ramp)
    filled = inpaint(spoilt, hole, np.ones(shape, bool))
    # A linear function solves Laplace's equation.
    assert filled == pytest.approx(ramp, abs=0.02)
    assert np.array_equal(filled[~hole], ramp[~hole])


def test_the_black_surround_stays_black_and_out_of_the_fill(disc):
    field, lesion = disc((24, 24), 20), disc((24, 7), 3)
    image = (0.5 * field + 0.4 * lesion).astype(np.float32)[..., None]
    eraser = Eraser(image, lesion, field)
    assert eraser.without(eraser.hole)[..., 0] == pytest.approx(0.5 * field, abs=1e-5)


@pytest.mark.parametrize("seed", range(12))
def test_shams_have_the_holes_size_and_keep_to_healthy_tissue(seed, disc):
    rng, field = np.random.default_rng(seed), disc((24, 24), 22)
    spots = [disc(rng.integers(12, 36, 2), rng.integers(1, 6)) for _ in range(1 + seed % 4)]
    lesion = np.any(spots, axis=0) & field
    eraser = Eraser(rng.random((48, 48, 3), np.float32), lesion, field)
    widened = (ndimage.distance_transform_edt(~lesion) <= 2) & field
    assert np.array_equal(eraser.hole, widened)
    shams = list(eraser.shams(rng))
    assert len(shams) == 8
    for sham in shams:
        assert sham.sum() == widened.sum()
        assert not (sham & (widened | ~field)).any()
        if len(spots) == 1:
            assert np.ptp(np.argwhere(sham) - np.argwhere(widened), axis=0).tolist() == [0, 0]


def test_a_model_that_needs_the_lesion_beside_one_that_reads_a_tag(eyes, open_report):
    repaint(eyes, range(8), np.s_[:4, :4], (0, 255, 0))
    models = {"sees": Function(sees_blue), "tag": Function(lambda x: 0.1 + 0.8 * x[1, 1, 1])}
    result = audit(eyes, models, gallery=2, per_image=True)
    sees, tag = (model["erasure"] for model in result["models"].values())
    assert (sees["verdict"], sees["flips"]["k"], sees["sham_flips"]["value"]) == ("relies", 8, 0)
    assert sees["drop"]["value"] == pytest.approx(0.8)
    assert (tag["verdict"], tag["flips"]["k"], tag["drop"]["value"]) == ("no_sign", 0, 0)
    assert [flips["k"] for flips in tag["regions"].values()] == [8, 8, 0]
    assert codes(result)[:2] == ["lesion_not_needed", "needs_lesion"]
    assert "Erasing the corners" in result["findings"][0]["text"]
    assert result.erasure.loc[("tag", "corners_flips"), "k"] == 8
    page = open_report(result.save(eyes.folder / "out"))
    assert page.locator(".gallery img").count() == 2 * 2 * 3
    assert "0.90 before and 0.10 after" in page.locator(".gallery").first.inner_text()
    assert TrustResult.load(eyes.folder / "out") == result


def test_text_on_the_border_and_a_tint_are_told_apart(eyes):
    repaint(eyes, range(8), np.s_[44:47, 18:30], 255)
    models = {"text": Function(lambda x: float(x[45, 24, 0] > 0.9)), "any": Function(lambda x: 0.9)}
    text, colour = (finding["text"] for finding in audit(eyes, models)["findings"][:2])
    assert "Erasing the border" in text
    assert "overall colour" in colour


def test_a_model_that_any_erasure_upsets_never_relies(eyes):
    def fragile(image):
        whole = np.allclose(image * 255, np.round(image * 255), atol=1e-3)
        return sees_blue(image) if whole else 0.1

    result = audit(eyes, Function(fragile))
    test = result["models"]["m"]["erasure"]
    assert (test["flips"]["value"], test["sham_flips"]["value"]) == (1, 1)
    assert (test["verdict"], codes(result)[0]) == ("no_sign", "upset_by_erasure")


def test_a_lesion_without_room_and_a_failure_are_counted(eyes, disc):
    eyes.save("mask0.png", disc((24, 24), 18))
    eyes.table.loc[1, "mask"] = None
    repaint(eyes, [2], np.s_[:2, :2], 255)

    def answer(image):
        return np.nan if image[0, 0, 0] and sees_blue(image) < 0.5 else sees_blue(image)

    result = audit(eyes, Function(answer))
    test = result["models"]["m"]["erasure"]
    assert test["untested"] == {"model_failed": 1, "no_mask": 1, "no_room": 1}
    assert (test["flips"]["n"], test["verdict"]) == (5, "too_few")
    assert "3 more right calls could not be tested" in result["findings"][0]["text"]


def test_shams_do_not_depend_on_the_order_of_the_rows(eyes):
    model = Function(lambda x: 0.5 + x[10:30, 10:30].std())
    first = audit(eyes, model).cases.set_index("image")["sham_probability"].dropna()
    eyes.table = eyes.table[::-1]
    again = audit(eyes, model).cases.set_index("image")["sham_probability"]
    assert first.nunique() == 8
    assert first.equals(again[first.index])


def test_a_volume(tmp_path):
    nibabel = pytest.importorskip("nibabel")
    rng, rows = np.random.default_rng(0), []
    for i in range(6):
        mask = np.zeros((20, 20, 10), np.uint8)
        mask[5 + i : 8 + i, 6:9, 4:6] = 1
        volume = rng.uniform(90, 110, mask.shape) + 100.0 * mask
        volume[0, 0, 0], volume[-1, -1, -1] = 0, 130
        for name, values in (("scan", volume), ("mask", mask)):
            nibabel.save(nibabel.Nifti1Image(values, np.eye(4)), tmp_path / f"{name}{i}.nii")
        rows.append([tmp_path / f"scan{i}.nii", "ill", tmp_path / f"mask{i}.nii"])
    model = Function(lambda x: float(x.max() > 0.9), geometry=Geometry((20, 20, 10)))
    table = pd.DataFrame(rows, columns=["image", "label", "mask"]).astype(str)
    result = trust(table, positive="ill", models=model, cache=False, gallery=1)
    assert result["models"]["m"]["erasure"]["verdict"] == "relies"
    assert result.to_html().count("data:image/png") == 3


def test_without_a_model_the_question_is_unanswered(eyes):
    result = trust(eyes.path, positive="ill")
    assert codes(result)[0] == "erasure_not_run"
    assert "unanswered" in result.summary().splitlines()[0]
    assert "erasure" not in result["models"]["precomputed"]
    assert result.erasure.empty


@pytest.mark.parametrize(
    ("excess", "drop", "units", "expected"),
    [
        ((0.7, 0.4, 0.9), (0.6, 0.4, 0.8), 20, "relies"),
        ((1.0, 0.1, 1.0), (0.9, 0.1, 1.0), 5, "too_few"),
        ((0.5, 0.3, 0.7), (0.4, 0.2, 0.6), 20, "partly"),
        ((0.0, -0.2, 0.2), (0.3, 0.2, 0.4), 20, "partly"),
        ((0.1, 0.0, 0.25), (0.06, 0.01, 0.1), 20, "no_sign"),
        ((0.3, -0.1, 0.8), (0.2, -0.1, 0.6), 6, "too_few"),
    ],
)
def test_the_verdict(excess, drop, units, expected):
    estimates = (dict(zip(("value", "low", "high"), x, strict=True)) for x in (excess, drop))
    assert verdict(*estimates, units) == expected


def group_p(diseased, calls, groups, units=None):
    diseased = np.array(diseased, bool)
    cases = pd.DataFrame({"diseased": diseased, "correct": diseased == np.array(calls, bool)})
    cases["unit"] = cases.index if units is None else units
    return calls_by_group(cases, pd.Series(groups), seed=0)["p"]


def test_the_test_of_groups_is_fishers_for_one_label_and_ignores_prevalence():
    calls, groups = [1] * 8 + [0] * 2 + [1] * 3 + [0] * 7, ["A"] * 10 + ["B"] * 10
    fisher = stats.fisher_exact([[8, 2], [3, 7]]).pvalue
    assert group_p([0] * 20, calls, groups) == pytest.approx(fisher, abs=0.02)
    repeated = (np.repeat(x, 5) for x in ([0] * 20, calls, groups, range(20)))
    assert group_p(*repeated) == group_p([0] * 20, calls, groups)
    assert group_p(calls, calls, groups) == 1
    assert group_p([1] * 10 + [0] * 10, calls, groups) is None


def test_a_camera_that_predicts_the_calls_is_named(eyes):
    eyes.table = pd.concat([eyes.table, eyes.table[8:].assign(image=lambda x: "b" + x.image)])
    for name in eyes.table["image"][12:]:
        (eyes.folder / name).write_bytes((eyes.folder / name[1:]).read_bytes())
    eyes.table["camera"] = np.where(eyes.table["label"] == "ill", "new", "old")
    eyes.table["ward"] = ["a", "b"] * 8
    repaint(eyes, range(8), np.s_[:4, :4], 255)
    models = {"tag": Function(lambda x: x[0, 0, 0]), "sees": Function(sees_blue)}
    findings = audit(eyes, models, groups=["camera", "ward"])["findings"]
    named = [x["subject"] for x in findings if x["code"] == "group_predicts_calls"]
    assert named == [{"model": "tag", "by": "camera"}]


def test_a_site_that_predicts_false_alarms_is_named(eyes):
    others = [(f"{i}.png", "well", "ill" if i < 12 else "well", "AB"[i >= 15]) for i in range(30)]
    columns = ["image", "label", "prediction", "site"]
    eyes.table = pd.concat([eyes.table[:8].assign(site="A"), pd.DataFrame(others, columns=columns)])
    first = trust(eyes.path, positive="ill", groups=["site"])["findings"][0]
    assert (first["code"], first["severity"]) == ("group_predicts_calls", "medium")
    assert "80% (12 of 15) of “A” and 0% (0 of 15) of “B”" in first["text"]


def test_among_several_classes_the_call_is_the_largest_output(eyes):
    eyes.table.loc[10:, "label"] = "scar"
    outputs = ClassOutputs(("Well", "Ill", "Scar"), positive=1, exclusive=True, count=3)
    model = Function(lambda x: (0.3, 0.4, 0.3) if sees_blue(x) > 0.5 else (0.5, 0.2, 0.3), outputs)
    with pytest.warns(ClinauditWarning, match="Only 'ill'"):
        result, strict = (audit(eyes, model, threshold=t) for t in (0.5, 0.45))
    found = result["models"]["m"]
    assert (found["counts"]["tp"], strict["models"]["m"]["counts"]["tp"]) == (8, 0)
    assert (found["calls"], found["erasure"]["verdict"]) == ("largest", "relies")
    counts = {
        label: (own["n"], own["sensitivity"]["k"], own["specificity"]["k"])
        for label, own in found["classes"].items()
    }
    assert counts == {"ill": (8, 8, 4), "well": (2, 2, 8), "scar": (2, 0, 10)}
    assert "its largest output" in result.to_html()


def test_each_of_several_labels_counts_for_its_class(eyes):
    eyes.table["label"] = ["ill|fluid"] * 3 + ["ill"] * 5 + ["fluid"] * 2 + ["well"] * 2
    eyes.table["prediction"] = ["fluid|ill"] + ["ill"] * 8 + ["fluid"] + ["well"] * 2
    with pytest.warns(ClinauditWarning):
        result = trust(eyes.path, positive="ill")
    ill, fluid = (result["models"]["precomputed"]["classes"][x] for x in ("ill", "fluid"))
    assert (ill["n"], ill["sensitivity"]["k"], ill["specificity"]["k"]) == (8, 8, 3)
    assert (fluid["n"], fluid["sensitivity"]["k"], fluid["specificity"]["k"]) == (5, 2, 7)
    assert "calls “ill” in 50% (1 of 2) of the images of “fluid”" in result.summary()


def test_a_damaged_or_swapped_map_is_made_again(eyes, tint):
    def run(model):
        return trust(eyes.path, positive="ill", models=model, cache=eyes.folder / "cache")

    clean = run(tint())
    first, second, third = map(Path, clean.cases["attribution"][:3])
    np.save(first, np.load(first)[::-1])
    for suffix in (".npy", ".json"):
        second.with_suffix(suffix).write_bytes(third.with_suffix(suffix).read_bytes())
    with pytest.warns(ClinauditWarning, match="2 of the images were damaged"):
        assert run(model := tint()) == clean
    assert len(model.explained) == 2


def test_eight_models_and_twenty_groups_fit_a_phone(eyes, open_report):
    eyes.table = pd.concat([eyes.table] * 2).assign(site=[f"Hospital {i % 20}" for i in range(24)])
    models = {
        f"retina_resnet50_2026_fold_{i}_final_candidate": Function(sees_blue) for i in range(8)
    }
    with pytest.warns(ClinauditWarning, match="repeat"):
        result = audit(eyes, models, groups=["site"])
    assert len(result["findings"]) <= 12
    assert open_report(result.save(eyes.folder / "out")).locator("svg").count() == 8 + 8 + 2
