import io

import nibabel
import numpy as np
import pydicom
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps
from scipy import ndimage

from clinaudit.errors import InputError
from clinaudit.imaging import Geometry, load_image
from clinaudit.imaging.io.decoding import OversizedError
from clinaudit.imaging.io.images import apply_orientation
from clinaudit.imaging.io.maps import load_map
from clinaudit.imaging.io.masks import load_mask
from clinaudit.imaging.pipeline.pictures import case_pictures

RAMP = np.arange(24 * 32).reshape(24, 32)


def saved(path, picture, **options):
    (Image.fromarray(picture) if isinstance(picture, np.ndarray) else picture).save(path, **options)
    return path


def painted(mask, ink, ground):
    return np.where(mask[..., None], ink, ground).astype(np.uint8)


def with_palette(mask, colours, index=1):
    picture = Image.fromarray(np.where(mask, index, 1 - index).astype(np.uint8))
    picture.putpalette(colours)
    return picture


MASK_STYLES = {
    "one bit": lambda m: m,
    "0 and 1": lambda m: m.astype(np.uint8),
    "0 and 255": lambda m: m.astype(np.uint8) * 255,
    "grey 105": lambda m: m.astype(np.uint8) * 105,
    "16 bits": lambda m: m.astype(np.uint16) * 65535,
    "16 bits, 0 and 1": lambda m: m.astype(np.uint16),
    "pink on black": lambda m: painted(m, [255, 20, 147], [0, 0, 0]),
    "blue on black": lambda m: painted(m, [0, 0, 128], [0, 0, 0]),
    "white on opaque black": lambda m: painted(m, [255] * 4, [0, 0, 0, 255]),
    "white on transparent black": lambda m: painted(m, [255] * 4, [0] * 4),
    "white on transparent white": lambda m: painted(m, [255] * 4, [255, 255, 255, 0]),
    "black on transparent": lambda m: painted(m, [0, 0, 0, 255], [0] * 4),
    "translucent red": lambda m: painted(m, [255, 0, 0, 80], [0] * 4),
    "palette": lambda m: with_palette(m, [0, 0, 0, 128, 0, 0]),
    "palette, white first": lambda m: with_palette(m, [255, 255, 255, 0, 0, 0], index=0),
    "palette on white": lambda m: with_palette(m, [255, 255, 255, 255, 0, 0]),
}


@pytest.mark.parametrize("style", MASK_STYLES)
def test_every_way_of_saving_a_mask_gives_the_same_mask(tmp_path, disc, style):
    mask = disc((20, 25), 9)
    assert (load_mask(saved(tmp_path / "m.png", MASK_STYLES[style](mask))) == mask).all()


@pytest.mark.parametrize("ink", [255, 105])
def test_a_jpeg_masks_fringes_are_not_lesion(tmp_path, disc, ink):
    mask = disc((20, 25), 9)
    path = saved(tmp_path / "m.JPG", mask.astype(np.uint8) * ink, quality=75)
    assert (np.asarray(Image.open(path)) > 0).sum() > 1.3 * mask.sum()
    assert (load_mask(path) ^ mask).sum() <= 2


def test_a_soft_edge_is_cut_at_half(tmp_path, disc):
    soft = np.rint(ndimage.uniform_filter(disc((20, 25), 9) * 255.0, 3)).astype(np.uint8)
    assert (load_mask(saved(tmp_path / "m.png", soft)) == (soft > 127)).all()


@pytest.mark.parametrize("codes", [(1, 5), (60, 255)])
def test_every_class_of_a_label_map_is_lesion(tmp_path, disc, codes):
    labels = (disc((12, 12), 5) * codes[0] + disc((32, 32), 8) * codes[1]).astype(np.uint8)
    assert (load_mask(saved(tmp_path / "m.png", labels)) == (labels > 0)).all()


def test_jpeg_masks_united_and_reduced_match_the_small_lesion(tmp_path, disc):
    lesions = [((10, 12), 6), ((30, 30), 9)]
    large = [disc((8 * y + 3.5, 8 * x + 3.5), 8 * r + 1, 384) for (y, x), r in lesions]
    masks = [load_mask(saved(tmp_path / "m.jpg", mask.astype(np.uint8) * 255)) for mask in large]
    union, small = Geometry(48).mask(masks[0] | masks[1]), disc(*lesions[0]) | disc(*lesions[1])
    assert (union & small).sum() / (union | small).sum() > 0.95


def test_the_real_jpeg_masks_agree_with_their_reduced_unions(shared):
    folder = shared / "data/fundus"
    masks = [load_mask(path) for path in folder.glob("originals/masks/86*")]
    reduced = load_mask(folder / "masks/86.png")
    union = Geometry(reduced.shape).mask(np.logical_or.reduce(masks))
    assert (union & reduced).sum() / (union | reduced).sum() > 0.98


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_sixteen_bits_keep_their_depth(tmp_path, name):
    values = (RAMP * 80).astype(np.uint16)
    assert load_image(saved(tmp_path / name, values))[..., 0] == pytest.approx(values / 65535)


def test_a_float_tiff_is_stretched(tmp_path):
    path = saved(tmp_path / "a.tif", (RAMP - 100).astype(np.float32))
    assert load_image(path)[..., 0] == pytest.approx(RAMP / RAMP.max())


def test_a_tiff_stack_is_refused_not_cut_to_its_first_page(tmp_path):
    page = Image.new("L", (8, 8))
    with pytest.raises(InputError, match="several pages"):
        load_image(saved(tmp_path / "a.tif", page, save_all=True, append_images=[page]))


@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_rotation_is_applied_and_can_be_repeated_on_an_array(tmp_path, orientation):
    stored, exif = (RAMP % 251).astype(np.uint8), Image.Exif()
    exif[274] = orientation
    path = saved(tmp_path / "a.png", stored, exif=exif)
    upright = np.asarray(ImageOps.exif_transpose(Image.open(path)))
    assert (np.rint(load_image(path)[..., 0] * 255) == upright).all()
    assert (apply_orientation(stored, orientation) == upright).all()


@pytest.mark.parametrize("side", [8_000, 20_000])
def test_an_oversized_image_is_refused_before_it_is_decoded(tmp_path, side):
    (tmp_path / "big.pgm").write_bytes(b"P5 %d %d 255 " % (side, side))
    with pytest.raises(OversizedError, match=r"big\.pgm .*limit of 50,000,000"):
        load_image(tmp_path / "big.pgm")


def dicom(path, values, photometric="MONOCHROME2", **tags):
    dataset = pydicom.Dataset()
    dataset.set_pixel_data(values, photometric, values.itemsize * 8)
    dataset.SOPClassUID, dataset.PatientName = pydicom.uid.CTImageStorage, "SECRET^NAME"
    dataset.update(tags)
    dataset.save_as(path, enforce_file_format=True)
    return path


@pytest.mark.parametrize("photometric", ["MONOCHROME1", "MONOCHROME2"])
def test_dicom_is_rescaled_windowed_and_inverted(tmp_path, photometric):
    # Hounsfield -1024, -160, 40, 239 and 976, in a window from -160 to 239.
    stored = np.array([[0, 432, 532, 1000]] * 2, np.int16)
    tags = {"RescaleSlope": 2, "RescaleIntercept": -1024}
    tags |= {"WindowCenter": [40, 600], "WindowWidth": [400, 2000]}
    grey = load_image(dicom(tmp_path / "IM0001", stored, photometric, **tags))[0, :, 0]
    expected = np.array([0, 0, 200 / 399, 1])
    assert grey == pytest.approx(1 - expected if photometric == "MONOCHROME1" else expected)


@pytest.mark.parametrize("function", ["LINEAR", "LINEAR_EXACT", "SIGMOID"])
def test_windows_match_pydicoms(tmp_path, function):
    tags = {"WindowCenter": 300, "WindowWidth": 200, "VOILUTFunction": function}
    path = dicom(tmp_path / "a.dcm", RAMP.astype(np.uint16), **tags)
    dataset = pydicom.dcmread(path)
    expected = pydicom.pixels.apply_voi_lut(dataset.pixel_array, dataset) / 65535
    assert load_image(path)[..., 0] == pytest.approx(expected, abs=1e-6)


def test_a_dicom_look_up_table_is_used(tmp_path):
    table = pydicom.Dataset()
    table.add_new("LUTDescriptor", "US", [3, 1, 12])
    table.add_new("LUTData", "US", [0, 819, 4095])
    path = dicom(
        tmp_path / "a.dcm", np.array([[0, 1, 2, 9]] * 2, np.uint16), VOILUTSequence=[table]
    )
    assert load_image(path)[0, :, 0] == pytest.approx([0, 0, 0.2, 1])


def test_dicom_without_a_window_in_colour_and_with_frames(tmp_path):
    plain = load_image(dicom(tmp_path / "a.dcm", RAMP.astype(np.uint16) + 50))
    assert plain[..., 0] == pytest.approx(RAMP / RAMP.max())
    colour = painted(RAMP > 99, [255, 51, 0], [0, 0, 102])
    assert load_image(dicom(tmp_path / "b.dcm", colour, "RGB")) == pytest.approx(colour / 255)
    with pytest.raises(InputError, match="several frames"):
        load_image(dicom(tmp_path / "c.dcm", np.zeros((3, 4, 5), np.uint8)))


def test_a_compression_that_cannot_be_unpacked_is_named(tmp_path):
    dataset = pydicom.dcmread(dicom(tmp_path / "a.dcm", RAMP.astype(np.uint16)))
    dataset.file_meta.TransferSyntaxUID = pydicom.uid.JPEGLosslessSV1
    dataset.PixelData = pydicom.encaps.encapsulate([b"\xff\xd8\xff\xd9"])
    dataset.save_as(tmp_path / "a.dcm")
    with pytest.raises(InputError, match=r"JPEG Lossless.*pip install pylibjpeg pylibjpeg-libjpeg"):
        load_image(tmp_path / "a.dcm")


def test_a_jpeg_mask_of_zeros_and_ones_is_refused(tmp_path, disc):
    with pytest.raises(InputError, match="too faint"):
        load_mask(saved(tmp_path / "a.jpg", disc((24, 24), 15).astype(np.uint8)))


def test_twelve_bits_in_sixteen_are_drawn_at_full_brightness(tmp_path):
    np.save(tmp_path / "map.npy", RAMP)
    image = saved(tmp_path / "a.png", (RAMP * 4095 // RAMP.max()).astype(np.uint16))
    drawn, _ = case_pictures({"image": image, "attribution": tmp_path / "map.npy"}, side=32)
    assert np.asarray(Image.open(io.BytesIO(drawn))).max() == 255


def test_no_dicom_tag_reaches_any_output(eyes, cli):
    for i in range(2):
        grey = (load_image(eyes.folder / f"eye{i}.png")[..., 1] * 999).astype(np.uint16)
        eyes.table.loc[i, "image"] = dicom(eyes.folder / f"scan{i}.dcm", grey).name
    damaged = eyes.folder / "scan1.dcm"
    damaged.write_bytes(damaged.read_bytes()[:-99])
    out = eyes.folder / "out"
    options = ["--out", out, "--gallery", 9, "--per-image", "--cases", out / "cases.csv"]
    printed = cli("trust", eyes.path, "--positive", "ill", *options).output
    assert "scan1.dcm: its pixels are damaged" in printed
    assert "SECRET" not in printed + "".join(path.read_text() for path in out.iterdir())


def test_a_nifti_mask_is_turned_to_its_images_axes_or_refused_if_elsewhere(tmp_path):
    mask = np.zeros((8, 9, 10), np.uint8)
    mask[1:3, 2:6, 7:] = 1
    placed = nibabel.Nifti1Image(mask, np.diag([2.0, 2, 3, 1]))
    image, path = tmp_path / "image.nii", tmp_path / "mask.nii.gz"
    placed.to_filename(image)
    placed.as_reoriented([[1, -1], [0, 1], [2, -1]]).to_filename(path)
    assert load_image(image).shape == (8, 9, 10, 1)
    assert (load_mask(path, like=image) == mask).all()
    nibabel.Nifti1Image(mask, placed.affine + np.eye(4, k=3) * 30).to_filename(path)
    with pytest.raises(InputError, match="elsewhere in space"):
        load_mask(path, like=image)


@pytest.mark.parametrize("shape", [(5, 6), (1, 5, 6), (3, 5, 6), (5, 6, 3), (1, 3, 5, 6)])
def test_a_maps_channels_are_summed(tmp_path, shape):
    np.save(tmp_path / "a.npy", np.ones(shape))
    assert load_map(tmp_path / "a.npy").tolist() == [[3 if 3 in shape else 1] * 6] * 5


@pytest.mark.parametrize("values", [np.array([{}]), np.array([["a"]]), np.ones((4, 5, 6)), 1.0])
def test_a_file_that_is_not_one_map_of_numbers_is_refused(tmp_path, values):
    np.save(tmp_path / "a.npy", values)
    with pytest.raises(InputError, match=r"a\.npy"):
        load_map(tmp_path / "a.npy")


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    folder, small = tmp_path_factory.mktemp("samples"), (RAMP[:6, :6] % 256).astype(np.uint8)
    for name in ("a.png", "a.jpg", "a.tif"):
        saved(folder / name, small)
    dicom(folder / "a.dcm", small)
    np.save(folder / "a.npy", small)
    nibabel.Nifti1Image(small[..., None].repeat(2, 2), np.eye(4)).to_filename(folder / "a.nii")
    return sorted(folder.iterdir())


@given(st.integers(0, 5), st.integers(0, 10**6), st.binary(max_size=4), st.booleans())
def test_damaged_files_raise_only_our_error(samples, which, place, junk, cut):
    content = io.BytesIO(samples[which].read_bytes())
    content.seek(place % len(content.getvalue()))
    content.truncate() if cut else content.write(junk)
    path = samples[which].with_stem("damaged")
    path.write_bytes(content.getvalue())
    for read in (load_image, load_mask):
        try:
            assert np.isfinite(read(path)).all()
        except InputError as error:
            assert path.name in str(error)


@pytest.mark.parametrize("shape", [(37, 70), (71, 40)])
@pytest.mark.parametrize("interpolation", ["bilinear", "bicubic"])
def test_resizing_and_cropping_match_torchvision(shape, interpolation):
    torch = pytest.importorskip("torch")
    from torchvision.transforms import InterpolationMode, functional

    image = np.random.default_rng(0).random((*shape, 3), dtype=np.float32)
    tensor = torch.from_numpy(image).permute(2, 0, 1)
    scaled = functional.resize(tensor, 30, InterpolationMode(interpolation), antialias=True)
    expected = functional.center_crop(scaled, 24).permute(1, 2, 0).clamp(0, 1).numpy()
    assert Geometry(24, 30, interpolation).image(image) == pytest.approx(expected, abs=1e-5)


def test_a_geometry_survives_storage_and_refuses_nonsense():
    assert Geometry.from_dict(Geometry((20, 30), 40).to_dict()) == Geometry((20, 30), 40)
    for arguments in [(0,), ((1, 2, 3), 9), (224, 100), (224, None, "sinc"), (10**6,)]:
        with pytest.raises(InputError):
            Geometry(*arguments)
