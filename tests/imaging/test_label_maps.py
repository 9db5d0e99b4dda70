import numpy as np
import pytest
from matplotlib import colormaps
from PIL import Image
from scipy import ndimage

from clinaudit.errors import InputError
from clinaudit.imaging import trust
from clinaudit.imaging.io.maps import load_map
from clinaudit.imaging.io.masks import classes_in, load_mask

from .test_image_files import saved

pytestmark = pytest.mark.filterwarnings("ignore::clinaudit.errors.ClinauditWarning")


@pytest.fixture
def parts(disc):
    return disc((12, 12), 6), disc((32, 32), 8), disc((10, 38), 7)


@pytest.mark.parametrize(
    ("name", "dtype", "ignore"),
    [("m.png", "u1", 255), ("m.png", "u2", 65535), ("m.npy", "i8", -1), ("m.npy", "f4", -100)],
)
def test_a_code_for_ignore_is_not_lesion(tmp_path, parts, name, dtype, ignore):
    first, second, unlabelled = parts
    codes, path = (first + 2 * second + ignore * unlabelled).astype(dtype), tmp_path / name
    np.save(path, codes) if name.endswith("npy") else saved(path, codes)
    assert (load_mask(path) == first | second).all()
    assert (load_mask(path, classes=["2"]) == second).all()
    assert (load_mask(path, classes=[str(ignore)]) == unlabelled).all()


def test_a_thin_rim_of_255_does_not_displace_the_lesion(tmp_path, parts):
    rim = ndimage.binary_dilation(parts[1]) & ~parts[1]
    picture = Image.fromarray((parts[1] + 255 * rim).astype(np.uint8))
    assert (load_mask(saved(tmp_path / "grey.png", picture)) == parts[1]).all()
    picture.putpalette([0, 0, 0, 128, 0, 0, *[0] * 759, 224, 224, 192])  # As Pascal VOC has it.
    assert (load_mask(saved(tmp_path / "palette.png", picture)) == parts[1]).all()
    assert (load_mask(saved(tmp_path / "colour.png", picture.convert("RGB"))) == parts[1]).all()


def test_a_chosen_class_may_be_a_few_faint_pixels(tmp_path, parts):
    greys = np.uint8(255 * parts[1])
    greys[3, 3:6] = 85
    assert load_mask(saved(tmp_path / "m.png", greys), classes=["85"]).sum() == 3


def test_classes_may_be_colours_places_in_a_palette_or_greys(tmp_path, parts):
    codes = (parts[0] + 2 * parts[1]).astype(np.uint8)
    colours = np.array([[0, 0, 0], [255, 0, 0], [0, 255, 0]], np.uint8)
    indexed = Image.fromarray(codes)
    indexed.putpalette(colours.ravel().tolist())
    greys = np.array([0, 128, 255], np.uint8)[codes]
    for picture, names in [
        (colours[codes], ("#ff0000", "#00ff00")),
        (indexed, ("1", "2")),
        (greys, ("128", "255")),
        (np.dstack([greys] * 3), ("128", "255")),
    ]:
        path = saved(tmp_path / "m.png", picture)
        assert set(classes_in(path)) == set(names)
        assert (load_mask(path) == parts[0] | parts[1]).all()
        assert (load_mask(path, classes=names[1:]) == parts[1]).all()


def test_shades_are_no_classes(tmp_path, parts):
    soft = np.rint(ndimage.gaussian_filter(parts[1] * 255.0, 1)).astype(np.uint8)
    path = saved(tmp_path / "m.png", soft)
    assert classes_in(path) == ()
    with pytest.raises(InputError, match="shades, not classes"):
        load_mask(path, classes=["255"])


def relabel(eyes, codes):
    for i, mask in enumerate(eyes.masks):
        eyes.save(f"mask{i}.png", codes(i, mask).astype(np.uint8))


def test_an_audit_names_the_classes_and_scores_the_chosen_one(eyes, disc, cli):
    plain = trust(eyes.path, positive="ill")
    assert not plain["warnings"]
    relabel(eyes, lambda _, mask: np.where(mask, 2, disc((24, 24), 16)))
    assert "several classes ('1', '2')" in trust(eyes.path, positive="ill")["warnings"][-1]
    chosen = trust(eyes.path, positive="ill", lesions=[2])
    assert (chosen["models"], chosen["warnings"]) == (plain["models"], [])
    assert "that have the class" in chosen.save(eyes.folder / "out").read_text()
    refusal = cli("trust", eyes.path, "--positive", "ill", "--lesion", "3", code=2).stderr
    assert "Choose from '1', '2'" in refusal


def test_the_other_masks_show_what_255_means(eyes, disc):
    relabel(eyes, lambda i, mask: mask * (255 if i % 2 else 1))
    two_styles = trust(eyes.path, positive="ill")
    assert two_styles.cases["auc"].count() == 8
    assert not two_styles["warnings"]
    relabel(eyes, lambda i, mask: np.where(mask & (i > 0), 1, 255 * disc((24, 6), 3)))
    ignoring = trust(eyes.path, positive="ill")
    assert ignoring.cases["excluded"][0] == "empty_mask"
    assert ignoring.cases["auc"][1:8].tolist() == two_styles.cases["auc"][1:8].tolist()
    assert "In 8 of the masks, '255' is taken to mean 'ignore'" in ignoring["warnings"][-1]


HEAT = ndimage.gaussian_filter(np.random.default_rng(0).random((48, 48)), 4)
HEAT = (HEAT - HEAT.min()) / np.ptp(HEAT)
SCAN = np.random.default_rng(1).random((48, 48, 1))
PICTURES = {
    "bytes": lambda rgba: np.uint8(rgba[..., :3] * 255),
    "bytes as floats": lambda rgba: np.float32(np.uint8(rgba[..., :3] * 255)) / 255,
    "floats": lambda rgba: rgba[..., :3],
    "blue first": lambda rgba: rgba[..., 2::-1],
    "channels first": lambda rgba: np.moveaxis(rgba[..., :3], -1, 0)[None],
    "with opacity": lambda rgba: rgba,
    "over the image": lambda rgba: np.uint8(127 * (rgba[..., :3] + SCAN)),
}


@pytest.mark.parametrize("scale", ["jet", "viridis", "inferno", "coolwarm"])
@pytest.mark.parametrize("style", PICTURES)
def test_a_coloured_picture_is_not_scored_as_a_map(tmp_path, scale, style):
    np.save(tmp_path / "a.npy", PICTURES[style](colormaps[scale](HEAT)))
    with pytest.raises(InputError, match=r"a\.npy is a coloured picture"):
        load_map(tmp_path / "a.npy")


def test_an_overlay_of_floats_and_a_coloured_png_are_refused(tmp_path):
    colours = colormaps["jet"](HEAT)[..., :3]
    np.save(tmp_path / "a.npy", 0.6 * colours + 0.4 * SCAN)
    for path in (tmp_path / "a.npy", saved(tmp_path / "a.png", np.uint8(colours * 255))):
        with pytest.raises(InputError, match="coloured picture"):
            load_map(path)


@pytest.mark.parametrize("seed", range(5))
def test_true_attributions_to_three_channels_are_summed(tmp_path, seed):
    rng = np.random.default_rng(seed)
    signed = HEAT[..., None] * rng.normal(size=(48, 48, 3))
    sizes = np.abs(signed) / np.abs(signed).max()
    for values in (signed, sizes, 1e-6 * sizes, 200 * sizes, HEAT[..., None] * rng.random(3)):
        np.save(tmp_path / "a.npy", values)
        assert load_map(tmp_path / "a.npy") == pytest.approx(values.sum(axis=-1))


@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA", "P"])
def test_a_grey_picture_is_a_map(tmp_path, mode):
    grey = np.uint8(HEAT * 255)
    assert (load_map(saved(tmp_path / "a.png", Image.fromarray(grey).convert(mode))) == grey).all()


def test_sixteen_bit_pictures_score_as_their_arrays_do(eyes):
    expected = trust(eyes.path, positive="ill").cases["auc"]
    for i in range(8):
        values = np.load(eyes.folder / f"map{i}.npy")
        picture = np.uint16((values - values.min()) / np.ptp(values) * 65535)
        eyes.table.loc[i, "attribution"] = eyes.save(f"map{i}.png", picture)
    found = trust(eyes.path, positive="ill").cases["auc"]
    assert found[:8].tolist() == pytest.approx(expected[:8].tolist(), abs=1e-4)
