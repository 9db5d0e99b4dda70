import pandas as pd
import pytest

from clinaudit.errors import InputError
from clinaudit.imaging import build_manifest, trust
from clinaudit.imaging.io.manifest import read_manifest

pytestmark = pytest.mark.filterwarnings("ignore::clinaudit.errors.ClinauditWarning")


def labelled(labels, positive):
    table = pd.DataFrame({"image": [f"{i}.png" for i in range(len(labels))], "label": labels})
    return read_manifest(table, positive=positive)


@pytest.mark.parametrize(
    "cell",
    ["Mass|Effusion", "mass | Effusion", "Mass;Effusion", "Mass, Effusion", "['Mass', 'Effusion']"],
)
def test_an_image_is_positive_for_each_of_its_labels(cell):
    manifest = labelled(["Mass", cell, "Effusion|Nodule", "No Finding", None, "Massive"], "Mass")
    assert [case.positive for case in manifest.cases] == [True, True, False, False, False, False]
    assert [label.casefold() for label in manifest.cases[1].labels] == ["mass", "effusion"]
    assert manifest.positive in manifest.cases[1].labels
    assert len(manifest.labels) == 5
    assert manifest.multilabel
    assert "1 of the images have" in manifest.cautions[0]


def test_a_comma_in_a_name_and_a_whole_cell_as_positive_stay_whole():
    assert labelled(["Scar, old", "Mass"], "Mass").labels == ("Mass", "Scar, old")
    cases = labelled(["Mass|Effusion", "Mass"], "Mass|Effusion").cases
    assert [case.positive for case in cases] == [True, False]


def test_predictions_may_name_several_labels_too(eyes):
    eyes.table.loc[:2, "label"] = "ill|scar"
    eyes.table.loc[[0, 5, 11], "prediction"] = "scar|ill"
    eyes.table.loc[1, "prediction"] = "scar"
    cases = trust(eyes.path, positive="ill").cases
    assert cases["diseased"].sum() == 8
    assert cases.index[~cases["correct"]].tolist() == [1, 11]


def test_a_probability_is_cut_at_the_threshold(eyes):
    eyes.table["prediction"] = [1, 0.9, 0.8, 0.7, 0.6, 0.5, 0.4, None, 0.65, 0.2, 0.1, 0]
    result = trust(eyes.path, positive="ill")
    assert result.cases["prediction"].fillna("").tolist() == (
        ["ill"] * 6 + ["well", "", "ill"] + ["well"] * 3
    )
    assert (result["threshold"], result.cases["probability"][1]) == (0.5, 0.9)
    assert "probability of 'ill'" in result["warnings"][-1]
    assert trust(eyes.path, positive="ill", threshold=0.7).cases["correct"].sum() == 8
    eyes.table.loc[2, "prediction"] = -2.5
    with pytest.raises(InputError, match=r"row 4: '-2.5' is neither a label nor a probability"):
        trust(eyes.path, positive="ill")


def test_columns_may_have_other_names(eyes, cli):
    expected = trust(eyes.path, positive="ill")["models"]
    names = {"image": "Photo", "label": "Dx", "mask": "ROI", "attribution": "attribution_v2"}
    eyes.table = eyes.table.rename(columns=names).assign(label="stale")
    assert trust(eyes.path, positive="ill", columns=names)["models"] == expected
    flags = [word for role, name in names.items() for word in ("--column", f"{role}={name}")]
    assert "(8 of 8)" in cli("trust", eyes.path, "--positive", "ill", *flags).stdout
    for options, message in [
        ([], "--column, as in image=COLUMN"),
        (["--column", "Photo"], "takes ROLE=COL"),
        (["--column", "imag=Photo"], "Did you mean 'image'"),
        (["--column", "image=Foto"], "Did you mean 'Photo'"),
    ]:
        assert message in cli("trust", eyes.path, "--positive", "ill", *options, code=2).stderr


def test_usual_names_are_recognised_and_said_unless_two_compete(eyes):
    table = eyes.table.rename(columns={"image": "Image Index", "label": "Finding Labels"})
    manifest = read_manifest(table, positive="ill")
    assert sum(case.positive for case in manifest.cases) == 8
    assert manifest.cautions[0] == "The column 'Image Index' is taken as 'image'."
    built = build_manifest(eyes.folder, labels=table[["Image Index", "Finding Labels"]]).table
    assert (built["label"] == "ill").sum() == 8
    with pytest.raises(InputError, match="'Finding Labels', 'class' could be the column 'label'"):
        read_manifest(table.assign(**{"class": 1}), positive="ill")


@pytest.mark.parametrize(
    ("pattern", "suffix"),
    [("eye{}_mask.png", "_mask"), ("masks/EYE{}-seg.PNG", "-seg.png"), ("masks/eye{}.png", ".png")],
)
def test_masks_are_found_by_suffix(eyes, pattern, suffix):
    expected = trust(eyes.path, positive="ill")["models"]
    (eyes.folder / "masks").mkdir()
    for i, mask in enumerate(eyes.masks):
        eyes.save(pattern.format(i), mask)
    del eyes.table["mask"]
    assert trust(eyes.path, positive="ill", mask_suffix=suffix)["models"] == expected
    with pytest.raises(InputError, match=r"finds no mask such as 'eye0_gt\.png'"):
        trust(eyes.path, positive="ill", mask_suffix="_gt")


def test_a_suffix_unites_numbered_masks_and_never_pairs_by_prefix(tmp_path):
    for name in ("8_mask.png", "8_mask_1.png", "81_mask.png", "a/x", "b/x", "masks/1_mask.png"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()

    def read(*images):
        table = pd.DataFrame({"image": images, "label": 1})
        return read_manifest(table, root=tmp_path, mask_suffix="_mask").cases

    assert [mask.name for mask in read("8.jpg")[0].masks] == ["8_mask.png", "8_mask_1.png"]
    with pytest.raises(InputError, match="could be the mask of"):
        read("a/1.png", "b/1.png")


def test_a_manifest_and_a_table_of_labels_may_have_another_encoding(eyes, cli):
    path = eyes.folder / "latin.csv"
    eyes.table.replace("ill", "lésé").to_csv(path, index=False, encoding="cp1252")
    assert "8 diseased" in cli("trust", path, "--positive", "lésé", "--encoding", "cp1252").stdout
    options = ["--labels", path, "--encoding", "cp1252", "--out", eyes.folder / "built.csv"]
    assert "lésé 8" in cli("manifest", eyes.folder, *options).stdout
