from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from clinaudit.errors import InputError
from clinaudit.imaging.io.images import load_image
from clinaudit.imaging.io.manifest import read_manifest
from clinaudit.imaging.io.masks import load_mask
from clinaudit.imaging.pipeline.pairing import build_manifest


def fill(folder, *names, value=255):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.eye(4, dtype=np.uint8) * value).save(folder / name, "PNG")
    return folder


def pairs(pairing):
    table = pairing.table.dropna(subset="mask")
    return {
        Path(image).name: sorted(Path(mask).name for mask in masks.split(";"))
        for image, masks in zip(table["image"], table["mask"], strict=True)
    }


def test_masks_are_united_and_never_paired_by_bare_prefix(tmp_path):
    fill(tmp_path / "images", "8.jpg", "86.JPG", ".hidden.jpg")
    fill(tmp_path / "masks", "81.jpg", "86.jpg", "86-a.jpg", "mask_86.png", "86_mask_2.png")
    (tmp_path / "images/notes.txt").write_text("x")
    pairing = build_manifest(tmp_path)
    assert pairs(pairing) == {"86.JPG": ["86-a.jpg", "86.jpg", "86_mask_2.png", "mask_86.png"]}
    assert pairing.table["label"].tolist() == ["healthy", "diseased"]
    assert pairing.unpaired == {
        "Files that are not images": ["notes.txt"],
        "Masks without an image": ["81.jpg"],
        "Images without a mask": ["8.jpg"],
    }


def test_a_mask_whose_image_is_lost_goes_to_no_other(tmp_path):
    fill(tmp_path / "images", "7.jpg", "7-2.jpg", "9.jpg")
    fill(tmp_path / "masks", "7-2.png", "7-3.png", "7_mask_2.png", "9-2_mask.png")
    pairing = build_manifest(tmp_path / "images", tmp_path / "masks")
    assert pairs(pairing) == {"7-2.jpg": ["7-2.png"], "7.jpg": ["7_mask_2.png"]}
    assert pairing.unpaired["Masks without an image"] == ["7-3.png", "9-2_mask.png"]


def test_folders_tell_namesakes_apart_and_give_labels_and_splits(tmp_path):
    fill(tmp_path / "images", "test/benign/1.jpg", "test/malignant/1.jpg", "train/benign/2.jpg")
    fill(tmp_path / "masks", "malignant/1.png", "1.png", "malignant/2.png")
    pairing = build_manifest(tmp_path)
    assert pairing.table["label"].tolist() == ["benign", "malignant", "benign"]
    assert pairing.table["split"].tolist() == ["test", "test", "train"]
    assert pairing.table["mask"].notna().tolist() == [False, True, False]
    assert pairing.unpaired["Masks that fit several images"] == ["1.png"]
    assert pairing.unpaired["Masks without an image"] == ["malignant/2.png"]


def test_masks_may_lie_beside_their_images_and_a_blank_one_is_healthy(tmp_path):
    fill(tmp_path, "a (1).png", "a (1)_mask.png", "a (2).png")
    pairing = build_manifest(fill(tmp_path, "a (2)_mask.png", value=0))
    assert pairs(pairing) == {"a (1).png": ["a (1)_mask.png"], "a (2).png": ["a (2)_mask.png"]}
    assert pairing.table["label"].tolist() == ["diseased", "healthy"]


def test_labels_and_other_columns_come_from_a_table(tmp_path):
    fill(tmp_path, "01.jpg", "02.jpg", "03.jpg")
    (tmp_path / "labels.csv").write_text("Image;Label;patient\n02;sick;007\n01.JPG;well;8\n9;x;1\n")
    pairing = build_manifest(tmp_path, labels=tmp_path / "labels.csv")
    assert pairing.table.loc[:1, ["label", "patient"]].to_numpy().tolist() == [
        ["well", "8"],
        ["sick", "007"],
    ]
    assert pairing.unpaired == {
        "Rows of the table without an image": ["9"],
        "Images without a label": ["03.jpg"],
    }


@pytest.mark.parametrize(
    ("names", "labels", "message"),
    [
        ([], None, "holds no PNG"),
        (["a.png"], None, "Nothing in .* tells the labels"),
        (["images/a.png", "masks/b.png"], None, "No mask in"),
        (["a;b.png"], None, "has ';' in it"),
        (["a.png"], {"image": ["a", "a"], "label": ["x", "y"]}, "rows that disagree"),
        (["x/a.png", "y/a.png"], {"image": ["a.png"], "label": ["x"]}, "could be any of"),
        (["a.png"], {"image": ["b.png"], "label": ["x"]}, "No image in"),
    ],
)
def test_a_fault_is_named(tmp_path, names, labels, message):
    with pytest.raises(InputError, match=message):
        build_manifest(fill(tmp_path, *names), labels=labels)


def test_the_command_writes_paths_that_move_with_the_folder(tmp_path, cli):
    folder = fill(tmp_path / "old", "=1.png", "=1_mask.png", "2.png")
    printed = cli("manifest", folder, "--out", folder / "list.csv").stdout
    assert "Labels from the masks" in printed
    assert "Images without a mask (1):\n  2.png" in printed
    assert "--force" in cli("manifest", folder, "--out", folder / "list.csv", code=2).stderr
    moved = folder.rename(tmp_path / "new")
    cases = read_manifest(moved / "list.csv", positive="diseased").cases
    assert {(case.image, case.masks) for case in cases} == {
        (moved / "=1.png", (moved / "=1_mask.png",)),
        (moved / "2.png", ()),
    }


def test_a_folder_of_jpeg_images_and_masks_pairs_and_loads(tmp_path, cli, disc):
    for name in ("images/5", "images/86", "masks/86", "masks/86-a"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.fromarray(disc((20, 20), 8).astype(np.uint8) * 255).save(tmp_path / f"{name}.jpg")
    cli("manifest", tmp_path, "--out", tmp_path / "manifest.csv")
    healthy, diseased = read_manifest(tmp_path / "manifest.csv", positive="diseased").cases
    assert (healthy.masks, len(diseased.masks), diseased.positive) == ((), 2, True)
    for mask in diseased.masks:
        assert np.array_equal(load_mask(mask), disc((20, 20), 8))


def test_the_fundus_originals_pair_and_load(shared, tmp_path, cli):
    cli("manifest", shared / "data/fundus/originals", "--out", tmp_path / "manifest.csv")
    cases = read_manifest(tmp_path / "manifest.csv", positive="diseased").cases
    counts = {case.image.stem: len(case.masks) for case in cases}
    assert counts == {"5": 0, "81": 1, "86": 3, "117": 2, "120": 1, "148": 1}
    for case in cases:
        shape = load_image(case.image).shape[:2]
        for mask in map(load_mask, case.masks):
            assert mask.shape == shape
            assert 0 < mask.mean() < 0.5
