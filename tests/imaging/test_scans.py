import highdicom as hd
import nibabel
import numpy as np
import pydicom
import pytest
from pydicom import Dataset, uid
from pydicom.sr.codedict import codes

from clinaudit.errors import InputError
from clinaudit.imaging import load_image, read_annotations, trust
from clinaudit.imaging.io import scans
from clinaudit.imaging.io.maps import load_map
from clinaudit.imaging.io.masks import classes_in, load_mask

from .test_image_files import dicom, saved

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def item(**tags):
    dataset = Dataset()
    dataset.update(tags)
    return dataset


def shown(tmp_path, row, dtype, photometric="MONOCHROME2", **tags):
    path = dicom(tmp_path / "a.dcm", np.array([row] * 2, dtype), photometric, **tags)
    return load_image(path)[0].squeeze()


def test_an_enhanced_file_is_rescaled_and_windowed_by_its_functional_groups(tmp_path):
    def window(centre):
        return [item(WindowCenter=centre, WindowWidth=400, VOILUTFunction="LINEAR_EXACT")]

    rescale = [item(RescaleSlope=2, RescaleIntercept=-1000)]
    shared = [item(PixelValueTransformationSequence=rescale, FrameVOILUTSequence=window(0))]
    row, tags = [0, 450, 500, 600, 2000], {"SharedFunctionalGroupsSequence": shared}
    assert shown(tmp_path, row, "u2", **tags) == pytest.approx([0, 0.25, 0.5, 1, 1])
    tags["PerFrameFunctionalGroupsSequence"] = [item(FrameVOILUTSequence=window(200))]
    assert shown(tmp_path, row, "u2", **tags) == pytest.approx([0, 0, 0, 0.5, 1])


@pytest.mark.parametrize(
    ("photometric", "tags", "expected"),
    [
        ("MONOCHROME2", {}, [0, 0, 0, 0.2, 1]),
        ("MONOCHROME1", {"PresentationLUTShape": "INVERSE"}, [0, 0, 1, 0.8, 0]),
        ("MONOCHROME2", {"PresentationLUTShape": "INVERSE"}, [0, 0, 1, 0.8, 0]),
    ],
)
@pytest.mark.parametrize(("kind", "ends"), [("SS", (-2000, -1990)), ("US", (63536, 63546))])
def test_padding_is_black_and_does_not_set_the_range(
    tmp_path, photometric, tags, expected, kind, ends
):
    path = dicom(
        tmp_path / "a.dcm", np.int16([[-2000, -1995, 0, 100, 500]] * 2), photometric, **tags
    )
    dataset = pydicom.dcmread(path)
    dataset.add_new("PixelPaddingValue", kind, ends[0])
    dataset.add_new("PixelPaddingRangeLimit", kind, ends[1])
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    dataset.save_as(path)
    assert load_image(path)[0, :, 0] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("declared", "word", "step"), [(8, "<u2", 1), (8, "u1", 1), (16, "<u2", 257), (16, "<u2", 1)]
)
def test_look_up_tables_span_black_to_white_however_they_are_packed(tmp_path, declared, word, step):
    data = (np.arange(1024) // 4 * step).astype(word).tobytes()
    row, ramp = [0, 204, 820, 1023, 4000], np.array([0, 0.2, 205 / 255, 1, 1])
    table, palette = Dataset(), Dataset()
    table.add_new("LUTDescriptor", "US", [1024, 0, declared])
    table.add_new("LUTData", "OW", data)
    assert shown(tmp_path, row, "u2", VOILUTSequence=[table]) == pytest.approx(ramp)
    assert shown(tmp_path, row, "u2", ModalityLUTSequence=[table]) == pytest.approx(ramp)
    for colour in ("Red", "Green", "Blue"):
        palette.add_new(f"{colour}PaletteColorLookupTableDescriptor", "US", [1024, 0, declared])
        palette.add_new(f"{colour}PaletteColorLookupTableData", "OW", data)
    tags = {element.keyword: element.value for element in palette}
    assert shown(tmp_path, row, "u2", "PALETTE COLOR", **tags)[:, 1] == pytest.approx(ramp)


@pytest.mark.parametrize(
    "syntax", [s for s in uid.AllTransferSyntaxes if s.is_compressed and s != uid.RLELossless]
)
def test_the_advice_names_a_decoder_that_pydicom_has_for_the_syntax(monkeypatch, syntax):
    from pydicom.pixels.decoders.pylibjpeg import DECODER_DEPENDENCIES

    monkeypatch.setattr(scans, "find_spec", lambda _: None)
    dataset = Dataset()
    dataset.file_meta = pydicom.FileMetaDataset(item(TransferSyntaxUID=syntax))
    needed = [name.partition(">")[0] for name in DECODER_DEPENDENCIES.get(syntax, ())]
    advice = "pip install " + " ".join(needed) if needed else "without compression"
    assert scans.undecodable(dataset).endswith(advice)


def nifti(path, voxels, spacing=2.0, origin=0.0):
    affine = nibabel.affines.from_matvec(np.eye(3) * spacing, np.broadcast_to(origin, 3))
    nibabel.Nifti1Image(np.float32(voxels), affine).to_filename(path)
    return path


def test_a_crop_is_put_back_if_a_mask_and_refused_if_a_map(tmp_path):
    lesion = np.zeros((16, 16, 16))
    lesion[9:12, 5:7, 10:14] = 1
    image = nifti(tmp_path / "image.nii", lesion)
    crop = nifti(tmp_path / "crop.nii", lesion[8:, 2:10, 8:], origin=[16, 4, 16])
    assert (load_mask(crop, like=image) == lesion).all()
    with pytest.raises(InputError, match="covers only 8 × 8 × 8 of its image's 16 × 16 × 16"):
        load_map(crop, dimensions=3, like=image)
    # The whole volume at half the resolution, under both conventions for its first voxel.
    for origin in (0, 1):
        coarse = nifti(tmp_path / "coarse.nii", lesion[::2, ::2, ::2], 4, origin)
        assert load_map(coarse, dimensions=3, like=image).shape == (8, 8, 8)
    with pytest.raises(InputError, match="elsewhere in space"):
        load_map(nifti(coarse, lesion[::2, ::2, ::2], 4, 12), dimensions=3, like=image)


class Series:
    """Five synthetic CT slices of 20 rows 2 mm apart and 24 columns 1 mm apart, every 3 mm."""

    def __init__(self, folder):
        self.folder = folder
        self.parts = np.zeros((5, 20, 24, 2), bool)
        self.parts[1:3, 3:8, 10:19, 0] = self.parts[2:4, 12:17, 2:6, 1] = True
        people = ("PatientID", "PatientBirthDate", "PatientSex", "AccessionNumber", "StudyID")
        shared = dict.fromkeys((*people, "StudyDate", "StudyTime", "ReferringPhysicianName"), "")
        for name in ("StudyInstanceUID", "SeriesInstanceUID", "FrameOfReferenceUID"):
            shared[name] = uid.generate_uid()
        shared |= {"PixelSpacing": [2, 1], "SliceThickness": 3, "Modality": "CT"}
        shared["ImageOrientationPatient"] = [1, 0, 0, 0, 1, 0]
        values = np.random.default_rng(0).integers(1, 999, (5, 20, 24), np.uint16)
        self.slices = [
            dicom(folder / f"{z}.dcm", values[z], ImagePositionPatient=[-10, 30, 3 * z], **shared)
            for z in range(5)
        ]
        # As dcm2niix saves it: columns first, rows reversed, and the patient's right and front.
        affine = np.array([[-1.0, 0, 0, 10], [0, 2, 0, -68], [0, 0, 3, 0], [0, 0, 0, 1]])
        self.volume = folder / "volume.nii.gz"
        nibabel.Nifti1Image(self.as_nifti(values), affine).to_filename(self.volume)

    @staticmethod
    def as_nifti(array):
        return array.transpose(2, 1, 0)[:, ::-1]

    def seg(self, kind="BINARY", sources=None, parts=None):
        tissue = codes.SCT.Tissue
        segments = [
            hd.seg.SegmentDescription(number, name, tissue, tissue, "MANUAL")
            for number, name in enumerate(["Tumour", "Kidney"], 1)
        ]
        sources = [pydicom.dcmread(path) for path in sources or self.slices]
        parts = np.uint8(self.parts if parts is None else parts)
        identity = (hd.UID(), 1, hd.UID(), 1, "maker", "model", "1", "1")
        hd.seg.Segmentation(sources, parts, kind, segments, *identity).save_as(self.folder / "seg")
        return self.folder / "seg"

    def rtstruct(self, extra=(), heights=(3, 6)):
        def contour(top, bottom, left, right, z):
            x, y = np.array([left, right]) - 10.5, 2 * np.array([top, bottom]) + 29.0
            corners = [(x[i], y[j], z) for i, j in ((0, 0), (1, 0), (1, 1), (0, 1))]
            data = np.ravel(corners).tolist()
            return item(ContourGeometricType="CLOSED_PLANAR", ContourData=data)

        frame = pydicom.dcmread(self.slices[0]).FrameOfReferenceUID
        boxes = {
            "Tumour": [*((3, 8, 10, 19, z) for z in heights), *extra],
            "Kidney": [(12, 17, 2, 6, z) for z in (6, 9)],
        }
        dataset = item(SOPClassUID=uid.RTStructureSetStorage, SOPInstanceUID=uid.generate_uid())
        dataset.StructureSetROISequence = [
            item(ROINumber=number, ROIName=name, ReferencedFrameOfReferenceUID=frame)
            for number, name in enumerate(boxes)
        ]
        dataset.ROIContourSequence = [
            item(ReferencedROINumber=number, ContourSequence=[contour(*box) for box in own])
            for number, own in enumerate(boxes.values())
        ]
        dataset.save_as(self.folder / "rt.dcm", implicit_vr=True, enforce_file_format=True)
        return self.folder / "rt.dcm"


@pytest.fixture
def series(tmp_path):
    return Series(tmp_path)


@pytest.mark.parametrize("kind", ["BINARY", "FRACTIONAL", "LABELMAP", "RTSTRUCT"])
def test_segments_land_on_each_slice_and_on_the_volume(series, kind):
    path = series.rtstruct() if kind == "RTSTRUCT" else series.seg(kind)
    assert classes_in(path) == ("Tumour", "Kidney")
    for index, name in enumerate(["tumour", "KIDNEY"]):
        part = series.parts[..., index]
        assert (load_mask(path, like=series.volume, classes=[name]) == series.as_nifti(part)).all()
        for image, expected in zip(series.slices, part, strict=True):
            assert (load_mask(path, like=image, classes=[name]) == expected).all()


def test_a_radiographs_segments_are_found_by_its_identifier(series):
    for path in series.slices[2:4]:
        dataset = pydicom.dcmread(path)
        del dataset.ImagePositionPatient, dataset.ImageOrientationPatient
        del dataset.FrameOfReferenceUID
        dataset.SOPClassUID = uid.DigitalXRayImageStorageForPresentation
        dataset.save_as(path)
    path = series.seg(sources=series.slices[2:3], parts=series.parts[2:3])
    png = saved(series.folder / "a.png", np.zeros((20, 24), np.uint8))
    for image in (series.slices[2], png):
        assert (load_mask(path, like=image) == series.parts[2].any(axis=-1)).all()
    with pytest.raises(InputError, match="was not drawn on"):
        load_mask(path, like=series.slices[3])


def test_a_contour_inside_another_is_a_hole(series):
    path, expected = series.rtstruct(extra=[(4, 6, 12, 15, 3)]), series.parts[1, ..., 0]
    expected[4:6, 12:15] = False
    assert (load_mask(path, like=series.slices[1], classes=["Tumour"]) == expected).all()


def test_segments_that_cannot_be_placed_or_chosen_are_refused(series, tmp_path_factory):
    other = Series(tmp_path_factory.mktemp("other"))
    png = saved(series.folder / "a.png", np.zeros((20, 24), np.uint8))
    far = nifti(series.folder / "far.nii", np.ones((9, 9, 9)), origin=500)
    for make, image, classes, message in [
        (series.rtstruct, series.volume, [], "'Tumour', 'Kidney'. Choose the lesion"),
        (series.rtstruct, png, ["Tumour"], "gives its position"),
        (series.rtstruct, other.slices[1], ["Tumour"], "was not drawn on"),
        (lambda: series.rtstruct(heights=[4.5]), series.volume, ["Tumour"], "between its image's"),
        (lambda: series.rtstruct(heights=[0, 6, 12]), series.volume, ["Tumour"], "one slice in 2"),
        (series.seg, other.slices[1], [], "was not drawn on"),
        (series.seg, far, [], "was not drawn on"),
        (series.seg, png, [], "a stack of images"),
    ]:
        with pytest.raises(InputError, match=message):
            load_mask(make(), like=image, classes=classes)
    with pytest.raises(InputError, match="in the column 'mask'"):
        read_annotations(series.seg())


def test_an_audit_takes_a_segment_by_name(series):
    np.save(series.folder / "map.npy", series.parts[2, ..., 0])
    row = {
        "image": series.slices[2],
        "mask": series.seg(),
        "attribution": series.folder / "map.npy",
    }
    table = {name: [str(cell)] for name, cell in (row | {"label": 1, "prediction": 1}).items()}
    assert trust(table, lesions=["tumour"]).cases["auc_frame"][0] == 1
    united = trust(table)
    assert united.cases["auc_frame"][0] == pytest.approx((45 + 20 / 2) / 65)
    assert any("several classes ('Kidney', 'Tumour')" in text for text in united["warnings"])
