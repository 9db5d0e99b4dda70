import json

import nibabel
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy import stats
from statsmodels.stats.proportion import proportion_confint

from clinaudit.errors import ClinauditWarning, InputError
from clinaudit.imaging import Geometry, TrustResult, load_image, trust


def audit(eyes, **options):
    return trust(eyes.path, positive="ill", **options)


def model_of(eyes, **options):
    return audit(eyes, **options)["models"]["precomputed"]


def spoil(eyes, rows, column="attribution"):
    for i in rows:
        noise = np.random.default_rng(i).normal(size=(48, 48))
        eyes.table.loc[i, column] = eyes.save(f"noise{i}.npy", noise - 3 * eyes.masks[i])


def test_the_papers_score_and_its_table(eyes, cli_json):
    spoil(eyes, [0, 1])
    eyes.table.loc[[7, 11], "prediction"] = ["well", "ill"]
    data = cli_json("trust", eyes.path, "--positive", "ILL", "--cases", eyes.folder / "cases.csv")
    model, cases = data["models"]["precomputed"], pd.read_csv(eyes.folder / "cases.csv")
    assert (data["format"], data["kind"], data["positive"]) == (1, "trust", "ill")
    low, high = proportion_confint(5, 7, method="wilson")
    expected = {"value": 5 / 7, "low": low, "high": high, "k": 5, "n": 7}
    assert model["trust"]["paper"] == model["trust"]["calibrated"] == pytest.approx(expected)
    assert model["counts"] == {"tp": 7, "fn": 1, "tn": 3, "fp": 1}
    assert [figure["value"] for figure in model["performance"].values()] == [10 / 12, 7 / 8, 3 / 4]
    assert model["excluded"] == {"misclassified": 1}
    assert model["misclassified"]["trust"]["paper"]["k"] == 1
    assert model["auc"]["value"] == pytest.approx(cases["auc"][:7].mean())
    for case, mask in zip(cases.itertuples(), eyes.masks, strict=False):
        values = np.load(case.attribution)
        p = stats.mannwhitneyu(values[mask], values[~mask], alternative="greater").pvalue
        row = (case.p_paper, case.mean_lesion, case.mean_rest)
        assert row == pytest.approx((p, values[mask].mean(), values[~mask].mean()), rel=1e-9)


def test_controls_are_paired_and_the_headline_is_against_the_best(eyes):
    result = audit(eyes)
    model, cases = result["models"]["precomputed"], result.cases.dropna(subset="auc")
    for name, control in model["controls"].items():
        lead = (cases["auc"] - cases[f"{name}_auc"]).mean()
        assert control["difference"]["auc"]["value"] == pytest.approx(lead)
        assert control["calibrated"]["n"] == control["auc"]["n"] == 8
    best = max(model["controls"], key=lambda name: model["controls"][name]["auc"]["value"])
    assert (model["headline"]["control"], model["headline"]["verdict"]) == (best, "better")
    assert "better than every control" in result.summary()
    assert result.scores.loc[("precomputed", "calibrated"), "k"] == 8
    assert len(result.controls) == 9


def test_a_map_that_is_only_brightness_is_said_to_be_no_better(eyes, disc):
    for i, mask in enumerate(eyes.masks):
        image = (disc((24, 24), 22) * 100 + mask * 100).astype(np.uint8)
        eyes.save(f"eye{i}.png", image)
        eyes.save(f"map{i}.npy", image)
    result = audit(eyes)
    model = result["models"]["precomputed"]
    assert model["trust"]["calibrated"]["value"] == 1
    assert model["headline"]["difference"]["value"] == 0
    assert model["headline"]["difference"]["high"] > 0
    assert "tie with plain brightness" in result.summary()


def test_a_few_images_never_make_a_model_better(eyes):
    eyes.table = eyes.table.iloc[5:]
    assert model_of(eyes)["headline"]["verdict"] == "too_few"


def blank_first(eyes, column):
    eyes.table.loc[0, column] = None


FAULTS = {
    "empty_mask": lambda eyes: eyes.save("mask0.png", np.zeros((48, 48), np.uint8)),
    "full_mask": lambda eyes: eyes.save("mask0.png", np.full((48, 48), 255, np.uint8)),
    "no_mask": lambda eyes: blank_first(eyes, "mask"),
    "mask_shape": lambda eyes: eyes.save("mask0.png", np.eye(48, 50, dtype=bool)),
    "unreadable_mask": lambda eyes: (eyes.folder / "mask0.png").unlink(),
    "unreadable_image": lambda eyes: (eyes.folder / "eye0.png").write_text("not a picture"),
    "oversized": lambda eyes: (eyes.folder / "eye0.png").write_text("P5 9000 9000 255 "),
    "no_map": lambda eyes: blank_first(eyes, "attribution"),
    "unreadable_map": lambda eyes: (eyes.folder / "map0.npy").write_bytes(b""),
    "map_shape": lambda eyes: eyes.save("map0.npy", np.eye(7, 9)),
    "non_finite_map": lambda eyes: eyes.save("map0.npy", np.pad([[np.nan]], (0, 47))),
    "no_label": lambda eyes: blank_first(eyes, "label"),
    "no_prediction": lambda eyes: blank_first(eyes, "prediction"),
}


@pytest.mark.parametrize("reason", FAULTS)
def test_one_bad_case_is_counted_and_changes_no_other(eyes, reason):
    before = audit(eyes).cases
    FAULTS[reason](eyes)
    result = audit(eyes)
    model = result["models"]["precomputed"]
    assert model["excluded"] == {reason: 1}
    assert model["flow"] == {"images": 12, "not_diseased": 4, "scored": 7}
    assert model["trust"]["paper"]["n"] == model["controls"]["edges"]["auc"]["n"] == 7
    pd.testing.assert_frame_equal(result.cases[1:], before[1:])
    assert "eye0" not in result.to_json() + result.to_html()


@pytest.mark.parametrize("fault", ["no_mask", "no_map", "non_finite_map"])
def test_a_missed_case_counts_as_missed_whatever_else_is_amiss(eyes, fault):
    FAULTS[fault](eyes)
    eyes.table.loc[:1, "prediction"] = "well"
    result = audit(eyes)
    model = result["models"]["precomputed"]
    assert (model["excluded"], model["misclassified"]["n"]) == ({"misclassified": 2}, 1)
    assert "misses the disease in 2 of 8 diseased images" in result.summary()


def test_dark_lesions_get_a_caution_that_darkness_would_find_them(eyes, disc):
    for i, mask in enumerate(eyes.masks):
        eyes.save(f"eye{i}.png", (disc((24, 24), 22) * (200 - mask * 100)).astype(np.uint8))
    assert audit(eyes)["warnings"][0].count("darkness finds them with an AUC of 1.00") == 1


def test_every_mismatched_mask_is_listed_at_once(eyes, cli):
    for i in (1, 4, 6):
        eyes.save(f"mask{i}.png", np.eye(48, 50, dtype=bool))
    warning = cli("trust", eyes.path, "--positive", "ill").stderr
    assert warning.count("is 48 × 48, but its mask") == 3
    assert all(f"mask{i}.png is 48 × 50" in warning for i in (1, 4, 6))


def test_a_constant_map_counts_as_not_trusted(eyes):
    eyes.save("map0.npy", np.zeros((48, 48)))
    eyes.save("map1.npy", np.full((7, 7), 0.1))
    with pytest.warns(ClinauditWarning, match="on 2 of the 12 images, the map is the same"):
        model = model_of(eyes)
    assert [(score["k"], score["n"]) for score in model["trust"].values()] == [(6, 8)] * 2


def test_an_untestable_image_stays_in_the_papers_score(eyes, disc):
    eyes.save("mask0.png", disc((24, 24), 23))
    model = model_of(eyes)
    assert model["excluded"] == {"untestable": 1}
    assert [score["n"] for score in model["trust"].values()] == [8, 7]
    assert model_of(eyes, field_of_view="whole")["excluded"] == {}
    assert "give `field_of_view`" in audit(eyes)["warnings"][0]


def test_nothing_to_score_is_undefined_not_zero(eyes):
    eyes.table["prediction"] = "well"
    result = audit(eyes, gallery=2, per_image=True)
    model = result["models"]["precomputed"]
    assert model["trust"]["paper"]["value"] is model["auc"]["value"] is None
    assert "no image could be scored" in result.to_html()


def test_coarse_maps_are_enlarged_if_their_proportions_fit_or_the_user_says_how(
    eyes, cli, cli_json
):
    for i, mask in enumerate(eyes.masks):
        eyes.save(f"map{i}.npy", mask.reshape(12, 4, 12, 4).mean(axis=(1, 3)))
    model = model_of(eyes)
    assert (model["maps"]["resized"], model["trust"]["calibrated"]["k"]) == (8, 8)
    for name in (f"{kind}{i}.png" for kind in ("eye", "mask") for i in range(8)):
        Image.open(eyes.folder / name).crop((-20, 0, 68, 48)).save(eyes.folder / name)
    command = ("trust", eyes.path, "--positive", "ill")
    assert "is 12 × 12, but its image and mask are 48 × 88" in cli(*command, code=2).stderr
    cropped = cli_json(*command, "--size", 48, "--resize", 48)["models"]["precomputed"]
    assert cropped["auc"] == model["auc"]


def test_a_map_of_the_whole_image_is_stretched_with_it_but_never_taken_for_a_crop(eyes):
    stretched = model_of(eyes, geometry=Geometry((24, 48)))
    assert (stretched["maps"]["resized"], stretched["trust"]["calibrated"]["k"]) == (8, 8)
    assert stretched["auc"]["value"] > 0.99
    with pytest.raises(InputError, match="is 48 × 48, but the model's crop is 36 × 36"):
        audit(eyes, geometry=Geometry(36, resize=48))
    eyes.table = eyes.table[:1].assign(attribution=eyes.save("tall.npy", np.ones((48, 24))))
    with pytest.raises(InputError, match="48 × 24, but its image and mask are 48 × 48, and `geo"):
        audit(eyes, geometry=Geometry((24, 48)))


def test_several_masks_of_one_image_are_united(eyes):
    whole = audit(eyes).cases
    upper = np.arange(48)[:, None] < np.argwhere(eyes.masks[0])[:, 0].mean()
    eyes.save("a.png", eyes.masks[0] & upper)
    eyes.save("b.png", eyes.masks[0] & ~upper)
    eyes.table.loc[0, "mask"] = "a.png; .\\b.png"
    pd.testing.assert_frame_equal(audit(eyes).cases, whole)


@pytest.mark.parametrize("width", [48, 44])
@pytest.mark.parametrize("stored", [False, True])
def test_masks_and_maps_follow_an_exif_rotated_image(eyes, width, stored):
    eyes.table = eyes.table[:1]
    image = np.asarray(Image.open(eyes.folder / "eye0.png"))[:, :width]
    mask, values = eyes.masks[0][:, :width], np.load(eyes.folder / "map0.npy")[:, :width]
    for name, array in (("eye0.png", image), ("mask0.png", mask), ("map0.npy", values)):
        eyes.save(name, array)
    expected = audit(eyes).cases.filter(regex="auc|p_shift")
    exif = Image.Exif()
    exif[274] = 6
    eyes.save("eye0.png", np.rot90(image), exif=exif)
    if stored:
        eyes.save("mask0.png", np.rot90(mask))
        eyes.save("map0.npy", np.rot90(values))
    ambiguous = width == 48
    result = audit(eyes, stored_frame=stored and ambiguous)
    pd.testing.assert_frame_equal(result.cases[expected.columns], expected)
    assert ("EXIF" in str(result["warnings"])) == (ambiguous and not stored)


def test_an_inverted_mask_gets_a_caution(eyes):
    eyes.save("mask0.png", ~eyes.masks[0])
    assert "white on black" in audit(eyes)["warnings"][0]


def test_a_supplied_field_of_view(eyes):
    whole = audit(eyes, field_of_view="whole").cases
    assert whole["auc"][:8].tolist() == pytest.approx(whole["auc_frame"][:8].tolist())
    eyes.save("all.png", np.ones((48, 48), bool))
    assert audit(eyes, field_of_view=eyes.folder / "all.png").cases.equals(whole)
    eyes.table.loc[0, "Field_of_view"] = "all.png"
    same = audit(eyes).cases["lesion_share"] == whole["lesion_share"]
    assert same[:2].tolist() == [True, False]


def test_the_sign_is_an_option_and_is_recorded(eyes):
    for i, mask in enumerate(eyes.masks):
        eyes.save(f"map{i}.npy", -1.0 * mask)
    assert model_of(eyes)["auc"]["value"] == 0
    result = audit(eyes, sign="absolute")
    assert result["models"]["precomputed"]["auc"]["value"] == 1
    assert result["settings"]["sign"] == "absolute"


def test_groups_and_sizes_add_up(eyes, disc):
    eyes.table["site"] = ["North", "north ", None, "South"] * 3
    eyes.save("mask0.png", disc((20, 20), 2))
    eyes.save("mask1.png", disc((20, 20), 10))
    model = model_of(eyes, groups=["site"])
    assert {size: part["n"] for size, part in model["by_size"].items()} == {
        "small": 1,
        "medium": 6,
        "large": 1,
    }
    sites = model["groups"]["site"]
    counts = {
        site: (part["n"], part["performance"]["accuracy"]["n"]) for site, part in sites.items()
    }
    assert counts == {"North": (4, 6), "South": (2, 3), "(missing)": (2, 3)}


def test_a_number_is_cut_into_bands(eyes):
    eyes.table["age"] = [39.9, 40, 64, 65, 90, None] * 2
    bands = model_of(eyes, groups=["Age:40, 65"])["groups"]["Age"]
    counts = [(band, part["performance"]["accuracy"]["n"]) for band, part in bands.items()]
    assert counts == [("under 40", 2), ("40 to under 65", 4), ("65 or more", 4), ("(missing)", 2)]
    with pytest.raises(InputError, match="rising cut-offs"):
        audit(eyes, groups=["age:65,40"])


def test_every_group_is_kept_when_a_column_comes_twice(eyes, cli_json):
    eyes.table["age"], eyes.table["site"] = [30, 50, 70] * 4, ["a", "b"] * 6
    specs = ["age:40", "age:60", "site", "site*age:60"]
    flags = [part for spec in specs for part in ("--group", spec)]
    groups = cli_json("trust", eyes.path, "--positive", "ill", *flags)["models"]["precomputed"][
        "groups"
    ]
    assert groups == model_of(eyes, groups=specs)["groups"]
    assert {
        name: [part["performance"]["accuracy"]["n"] for part in parts.values()]
        for name, parts in groups.items()
    } == {"age": [4, 8], "age:60": [8, 4], "site": [6, 6], "site × age": [4, 2, 4, 2]}


def test_identifiers_are_names_not_numbers(eyes):
    eyes.table["patient"] = ["1.1", "1.10", "7", "7.0", "007", None] * 2
    result = audit(eyes)
    assert result["cohort"]["units"] == 4 + 2
    assert result["warnings"][0].startswith("'patient' is missing in 2 of 12 rows")


@pytest.mark.parametrize(
    ("parameter", "flag", "value"),
    [("threshold", "--threshold", 2), ("tolerance", "--tolerance", -1), ("split", "--split", "x")],
)
def test_an_error_names_the_parameter_or_the_flag(eyes, cli, parameter, flag, value):
    assert flag in cli("trust", eyes.path, "--positive", "ill", flag, value, code=2).stderr
    with pytest.raises(InputError, match=f"`{parameter}`"):
        audit(eyes, **{parameter: value})


def test_a_bad_seed_is_refused(eyes):
    with pytest.raises(InputError, match="`random_state`"):
        audit(eyes, random_state=-1)


@pytest.mark.parametrize("column", ["patient", "Patient ID", "duplicate_of"])
def test_linked_images_are_resampled_together(eyes, column):
    spoil(eyes, range(4))
    apart = model_of(eyes)
    eyes.table.loc[:7, column] = ["eye0.png"] * 4 + ["eye4.png"] * 4
    result = audit(eyes)
    together = result["models"]["precomputed"]
    assert result["cohort"]["units"] == 6
    assert together["auc"]["value"] == apart["auc"]["value"]
    assert together["auc"]["low"] < apart["auc"]["low"]
    assert together["trust"]["paper"]["low"] < apart["trust"]["paper"]["low"]


def test_models_are_compared_on_the_images_that_both_get_right(eyes):
    eyes.table["prediction_Old"] = eyes.table["prediction"]
    eyes.table.loc[0, "prediction"] = eyes.table.loc[1, "prediction_Old"] = "well"
    spoil(eyes, range(8), "attribution_Old")
    result = audit(eyes)
    auc = result.cases.pivot(index="row", columns="model", values="auc").iloc[2:8]
    (pair,) = result["comparisons"]
    assert (pair["first"], pair["second"], pair["verdict"]) == ("precomputed", "Old", "better")
    assert pair["auc"]["value"] == pytest.approx((auc["precomputed"] - auc["Old"]).mean())
    assert (pair["auc"]["n"], pair["calibrated"]["value"], pair["accuracy"]["value"]) == (6, 1, 0)


def test_only_one_split_can_be_audited(eyes):
    eyes.table["split"] = ["Train", "Test"] * 6
    assert "split='test'" in audit(eyes)["warnings"][0]
    result = audit(eyes, split="test", groups="split")
    assert (result["cohort"]["images"], result["warnings"]) == (6, [])
    assert result["models"]["precomputed"]["groups"]["split"]["Test"]["n"] == 4


def test_volumes(tmp_path, cli_json):
    rng = np.random.default_rng(0)
    mask = np.zeros((20, 24, 12), np.float32)
    mask[4:9, 10:16, 3:7] = 1
    volumes = {
        "image": rng.random(mask.shape),
        "mask": mask,
        "attribution": mask + rng.random(mask.shape) * 2,
    }
    for name, voxels in volumes.items():
        nibabel.Nifti1Image(voxels, np.diag([-1.0, 1, 3, 1])).to_filename(
            tmp_path / f"{name}.nii.gz"
        )
    rows = [{name: f"{name}.nii.gz" for name in volumes} | {"label": 1, "prediction": 1.0}]
    pd.DataFrame(rows).to_csv(tmp_path / "m.csv", index=False)
    model = cli_json("trust", tmp_path / "m.csv", "--gallery", 1, "--out", tmp_path)["models"]
    values = volumes["attribution"]
    u = stats.mannwhitneyu(values[mask > 0], values[mask == 0]).statistic
    assert model["precomputed"]["auc_frame"]["value"] == pytest.approx(u / 120 / (mask.size - 120))
    assert model["precomputed"]["trust"]["calibrated"]["k"] == 1
    smaller = cli_json("trust", tmp_path / "m.csv", "--size", "10,12,6")["models"]
    assert smaller["precomputed"]["maps"]["resized"] == 1


def label_studio(eyes):
    """On each image, one annotator marks 12 × 12 pixels, and another half of them and a scar."""

    def box(label, x, width):
        value = {"x": x, "y": 25, "width": width, "height": 25, "rectanglelabels": [label]}
        return {"type": "rectanglelabels", "value": value}

    drawn = [
        {"completed_by": 1, "result": [box("active", 25, 25)]},
        {"completed_by": 2, "result": [box("active", 25, 12.5), box("scar", 62.5, 12.5)]},
    ]
    tasks = [{"data": {"image": f"eye{i}.png"}, "annotations": drawn} for i in range(7)]
    (eyes.folder / "export.json").write_text(json.dumps(tasks))
    return eyes.folder / "export.json"


def test_annotations_by_label_and_annotator_with_the_human_ceiling(eyes):
    options = {"annotations": label_studio(eyes), "field_of_view": "whole"}
    result = audit(eyes, lesions=["Active"], **options)
    model = result["models"]["precomputed"]
    assert model["excluded"] == {"no_mask": 1}
    assert model["human"]["overlap"]["value"] == 0.5
    assert model["human"]["dice"]["value"] == pytest.approx(2 / 3)
    assert model["human"]["auc"]["value"] == pytest.approx((0.75 + 1 - 36 / (48**2 - 72)) / 2)
    assert "human ceiling" in result.summary()
    assert "Another annotator" in result.to_html()
    assert set(result["inputs"]) == {"manifest.csv", "export.json"}
    for chosen, pixels in [({}, 216), ({"annotator": "2"}, 144), ({"lesions": ["scar"]}, 72)]:
        assert audit(eyes, **options, **chosen).cases["lesion_share"][0] == pixels / 48**2
    with pytest.raises(InputError, match="no annotator '9'"):
        audit(eyes, annotator="9", **options)


def test_the_model_meets_single_outlines_as_an_annotator_does(eyes):
    first = np.zeros((48, 48))
    first[12:24, 12:24] = 1
    for i in range(7):
        eyes.save(f"map{i}.npy", first)
    human = model_of(eyes, annotations=label_studio(eyes), field_of_view="whole")["human"]
    # The map is the first annotator's outline: it scores 1 on that, and as they do on the other.
    assert human["overlap"]["value"] == pytest.approx(1 / 3)
    for measure in ("auc", "overlap"):
        assert human["model"][measure]["value"] == pytest.approx((1 + human[measure]["value"]) / 2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "the positive one with --positive"),
        (["--positive", "il"], "Did you mean 'ill'"),
        (["--positive", "ill", "--sign", "abs"], "Unknown sign"),
        (["--positive", "ill", "--group", "site"], "no column 'site'"),
        (["--positive", "ill", "--patient", "id"], "no column 'id'"),
        (["--positive", "ill", "--resize", "9"], "--resize needs --size"),
        (["--positive", "ill", "--tolerance", "nan"], "0 or more pixels"),
        (["--positive", "ill", "--gallery", "2"], "give --out"),
        (["--cases", "cases.txt"], "end its name in .csv or .xlsx"),
        (["--positive", "ill", "--lesion", "scar"], "has the class 'scar'"),
        (["--positive", "ill", "--field-of-view", "round"], "auto, whole or a mask file"),
    ],
)
def test_bad_options_are_explained(eyes, cli, options, message):
    assert message in cli("trust", eyes.path, *options, code=2).stderr


@pytest.mark.parametrize("column", ["image", "label", "mask", "prediction", "attribution"])
def test_a_missing_column_is_named(eyes, column):
    del eyes.table[column]
    with pytest.raises(InputError, match=f"no column '{column}'"):
        audit(eyes)


@pytest.mark.parametrize(
    ("rows", "prediction", "refused"),
    [(12, "wel", True), (12, "0.8", True), (8, "illl", True), (8, "1", True), (8, "well", False)],
)
def test_a_prediction_that_is_no_label_is_refused(eyes, rows, prediction, refused):
    eyes.table = eyes.table[:rows].copy()
    eyes.table.loc[0, "prediction"] = prediction
    if refused:
        with pytest.raises(InputError, match=f"'prediction' (has|gives) '{prediction}', .*'ill'"):
            audit(eyes)
    else:
        assert model_of(eyes)["performance"]["specificity"]["value"] is None


def test_a_stray_label_is_never_taken_for_healthy_in_silence(eyes):
    eyes.table.loc[0, "label"] = "Ill."
    with pytest.raises(InputError, match=r"has both 'ill' and 'Ill\.'"):
        audit(eyes)
    eyes.table.loc[0, "label"] = "iil"
    typo, merged = audit(eyes)["warnings"]
    assert "both 'ill' and 'iil'" in typo
    assert merged == "Only 'ill' counts as diseased, and not 'iil', 'well'."


def test_results_depend_on_neither_jobs_nor_the_order_of_rows(eyes):
    result = audit(eyes)
    assert audit(eyes, jobs=2).to_dict() == result.to_dict()
    eyes.table = eyes.table[::-1]
    numbers = audit(eyes).cases[::-1].select_dtypes(float).reset_index(drop=True)
    pd.testing.assert_frame_equal(numbers, result.cases.select_dtypes(float))


def test_a_table_in_memory(eyes, monkeypatch):
    monkeypatch.chdir(eyes.folder)
    result = trust(eyes.table, positive="ill", geometry=Geometry(48))
    assert result["models"]["precomputed"]["auc"] == model_of(eyes)["auc"]


def test_the_report_keeps_names_as_text_and_images_out_unless_asked(eyes, open_report):
    hostile = '<script>$x$"</script>'
    eyes.table[hostile] = hostile
    eyes.table[f"prediction_{hostile}"] = eyes.table["prediction"]
    eyes.table[f"attribution_{hostile}"] = eyes.table["attribution"]
    spoil(eyes, [5])
    result = audit(eyes, groups=[hostile])
    page = open_report(result.save(eyes.folder / "plain"))
    assert hostile in page.inner_text("main")
    assert page.locator("script, img").count() == 0
    stored = TrustResult.load(eyes.folder / "plain")
    assert stored.to_html() == result.to_html()
    with pytest.raises(InputError, match="holds no cases"):
        _ = stored.cases

    page = open_report(audit(eyes, gallery=3, per_image=True).save(eyes.folder / "full"))
    assert page.locator(".gallery img").count() == 12
    assert page.locator(".gallery figcaption").first.inner_text().startswith("eye5.png")
    assert page.locator("th", has_text=".png").count() == 16


def test_noise_kept_to_the_field_passes_only_the_papers_test(eyes, disc):
    rng, field = np.random.default_rng(0), disc((24, 24), 16)
    for i in range(8):
        mask = disc(rng.integers(20, 29, size=2), 5)
        eyes.save(f"mask{i}.png", mask)
        eyes.save(f"eye{i}.png", (field * 100 + mask * 100).astype(np.uint8))
        eyes.save(f"map{i}.npy", np.abs(rng.normal(size=field.shape)) * field)
    model = model_of(eyes)
    assert (model["trust"]["paper"]["k"], model["trust"]["calibrated"]["n"]) == (8, 8)
    assert model["trust"]["calibrated"]["low"] < 0.05
    assert (model["headline"]["control"], model["headline"]["verdict"]) == ("brightness", "worse")


def test_noise_on_the_real_masks_passes_only_the_papers_test(shared, tmp_path):
    folder, rng = shared / "data/fundus", np.random.default_rng(0)
    table = pd.read_csv(folder / "paper.csv").dropna(subset="mask")
    for row, name in table["image"].items():
        retina = Geometry(224).image(load_image(folder / name)).mean(axis=2) > 0.04
        np.save(tmp_path / f"{row}.npy", np.abs(rng.normal(size=retina.shape)) * retina)
    table = table.assign(
        image=[folder / name for name in table["image"]],
        mask=[folder / name for name in table["mask"]],
        attribution=[tmp_path / f"{row}.npy" for row in table.index],
        prediction=table["label"],
    )
    result = trust(table, positive="toxoplasmosis", geometry=Geometry(224))
    model = result["models"]["precomputed"]
    assert model["trust"]["paper"]["value"] > 0.95
    assert model["trust"]["calibrated"]["n"] == 79
    assert model["trust"]["calibrated"]["low"] < 0.05
    assert (model["headline"]["control"], model["headline"]["verdict"]) == ("edges", "worse")
