import base64
import io
import json
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image
from pycocotools import mask as pycoco

from clinaudit.errors import ClinauditWarning, InputError
from clinaudit.imaging.annotations import read_annotations
from clinaudit.imaging.annotations.run_lengths import brush_alpha, coco_mask

SHAPE = (100, 200)
ROWS, COLUMNS = np.mgrid[:100, :200] + 0.5


def box(top, bottom, left, right, shape=SHAPE):
    mask = np.zeros(shape, bool)
    mask[top:bottom, left:right] = True
    return mask


def iou(first, second):
    return (first & second).sum() / (first | second).sum()


def packed_brush(alpha, literal=False):
    """Label Studio's bit stream: a literal block for each pixel, or two repeats."""
    bits = f"{alpha.size * 4:032b}{7:05b}" + "".join(f"{w - 1:04b}" for w in (3, 4, 8, 16))
    for value in alpha.ravel():
        if literal:
            bits += f"000{3:03b}{9:08b}{9:08b}{9:08b}{value:08b}"
        else:
            bits += f"101{2:04b}{200:08b}110{0:08b}{value:08b}"
    bits += "0" * (-len(bits) % 8)
    return int(bits, 2).to_bytes(len(bits) // 8)


def png(mask):
    buffer = io.BytesIO()
    Image.fromarray(mask.astype(np.uint8)).save(buffer, "PNG")
    return base64.b64encode(buffer.getvalue()).decode()


def result(shape=SHAPE, **value):
    return {"original_height": shape[0], "original_width": shape[1], "value": value}


def rectangle(label="scar", x=10):
    return result(x=x, y=20, width=10, height=30, rectanglelabels=[label])


def task(*results, image="a.jpg"):
    return {"data": {"photo": image}, "annotations": [{"completed_by": 7, "result": list(results)}]}


def coco(*annotations, name="a.jpg"):
    return {
        "images": [{"id": 0, "file_name": name, "height": 100, "width": 200}],
        "categories": [{"id": 0, "name": "scar"}],
        "annotations": [{"image_id": 0, "category_id": 0, **entry} for entry in annotations],
    }


def labelme(*shapes, image="a.jpg"):
    drawn = [{"label": "scar", **shape} for shape in shapes]
    return {"imagePath": image, "imageHeight": 100, "imageWidth": 200, "shapes": drawn}


CORNERS = {"shape_type": "rectangle", "points": [[40, 20], [20, 50]]}


def save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content))
    return path


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("export") / "export.json"
    return lambda content, **options: read_annotations(save(path, content), **options)


EXACT = {
    "rectangle": task(rectangle()),
    "rectangle with no recorded size": task({"value": rectangle()["value"]}),
    "rectangle turned about its corner": task(result(x=20, y=20, width=15, height=20, rotation=90)),
    "numbers in quotes": task(result(("100", "200"), x="10", y="20.0", width=10, height=30)),
    "polygon": [task(result(points=[[10, 20], [20, 20], [20, 50], [10, 50]]))],
    "bitmask": task(result(imageDataURL="data:image/png;base64," + png(box(20, 50, 20, 40)))),
    "COCO parts": coco(
        {"segmentation": [[20, 20, 40, 20, 40, 30, 20, 30], [20, 30, 40, 30, 40, 50, 20, 50]]}
    ),
    "COCO runs": coco(
        {
            "iscrowd": "false",
            "segmentation": {"size": SHAPE, "counts": [2020, *[30, 70] * 19, 30, 16050]},
        }
    ),
    "COCO box": coco({"segmentation": [], "bbox": [20, 20, 20, 30]}),
    "CVAT turned box": coco({"bbox": [15, 25, 30, 20], "attributes": {"rotation": 90}}),
    "LabelMe corners": labelme(
        CORNERS, {"label": "__ignore__", "points": [[0, 0], [9, 0], [0, 9]]}
    ),
    "LabelMe polygon": labelme({"points": [[20, 20], [40, 20], [40, 50], [20, 50]]}),
    "LabelMe mask": labelme(
        {"shape_type": "mask", "points": [[20, 20], [39, 49]], "mask": png(np.ones((30, 20)))}
    ),
    "LabelMe hole": labelme(
        {"shape_type": "rectangle", "points": [[20, 20], [90, 50]]},
        {"shape_type": "rectangle", "points": [[40, 0], [99, 99]], "label": "_background_"},
    ),
}


@pytest.mark.parametrize("name", EXACT)
def test_every_spelling_of_one_box_gives_its_pixels(read, name):
    drawn = pickle.loads(pickle.dumps(read(EXACT[name]).for_image("a.jpg")))
    mask = drawn.mask(SHAPE)
    assert mask.dtype == bool
    assert np.array_equal(mask, box(20, 50, 20, 40))


BRUSH = task(result((2, 4), rle=list(packed_brush(np.array([[0, 127, 128, 255], [255, 0, 0, 9]])))))


def test_a_brush_counts_above_half_opacity(read):
    assert read(BRUSH).for_image("a.jpg").mask((2, 4)).tolist() == [[0, 0, 1, 1], [1, 0, 0, 0]]


def test_the_opacity_at_which_a_brush_counts_can_be_set(read):
    def painted(opacity):
        return read(BRUSH, brush_opacity=opacity).for_image("a.jpg").mask((2, 4)).sum()

    assert [painted(share) for share in (0, 0.25, 0.5, 0.99)] == [5, 4, 3, 2]
    with pytest.raises(InputError, match="at least 0 and under 1; got 128"):
        painted(128)


def test_an_ellipse_is_centred_and_turned_clockwise_in_pixels(read):
    export = task(result(x=50, y=50, radiusX=20, radiusY=15, rotation=30))
    x, y, angle = COLUMNS - 100, ROWS - 50, np.radians(30)
    along, across = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
    inside = (along / 40) ** 2 + (across / 15) ** 2 <= 1
    assert iou(read(export).for_image("a.jpg").mask(SHAPE), inside) > 0.98


def test_a_circle_is_its_centre_and_a_rim_point(read):
    export = labelme({"shape_type": "circle", "points": [[10, 50], [28, 74]]})
    inside = np.hypot(COLUMNS - 10, ROWS - 50) <= 30
    assert iou(read(export).for_image("a.jpg").mask(SHAPE), inside) > 0.98


def test_lesions_by_label_and_annotator(read):
    export = task()
    export["annotations"] = [
        {"completed_by": 1, "result": [rectangle("Scar"), rectangle("active", x=50)]},
        {"completed_by": {"id": 2, "email": "x@example.org"}, "result": [rectangle("scar ", x=70)]},
        {"completed_by": 3, "result": []},
        {"completed_by": 4, "was_cancelled": True, "result": [rectangle("cancelled")]},
    ]
    export["predictions"] = export["drafts"] = [{"result": [rectangle("predicted")]}]
    annotations = read(export)
    drawn = annotations.for_image("a.jpg")
    assert annotations.labels == drawn.labels == ["Scar", "active"]
    assert annotations.annotators == drawn.annotators == ["1", "2", "3"]
    assert [drawn.mask(SHAPE, annotator=a).sum() for a in (None, *"123")] == [1800, 1200, 600, 0]
    assert drawn.mask(SHAPE, label="SCAR").sum() == 1200
    only = read(export, labels=["Active"]).for_image("a.jpg").mask(SHAPE)
    assert np.array_equal(only, box(20, 50, 100, 120))
    with pytest.raises(InputError, match="Did you mean 'active'"):
        read(export, labels=["activ"])
    with pytest.raises(InputError, match="'4' did not annotate"):
        drawn.mask(SHAPE, annotator="4")


def test_a_shape_takes_the_labels_that_share_its_id(read):
    shape = {"id": "k", **result(x=10, y=20, width=10, height=30)}
    point = {"id": "p", **result(x=1, y=1, width=0.3, keypointlabels=["fovea"])}
    export = task(shape, {"id": "k", "value": {"labels": ["scar"]}}, point, {"type": "relation"})
    with pytest.warns(ClinauditWarning, match=r"no area.*\(1\)"):
        assert read(export).labels == ["scar"]


@pytest.mark.parametrize(
    ("named", "image", "found"),
    [
        ("/data/upload/1/b5f5ca91-0.jpg", "0.jpg", True),
        ("/data/upload/1/12345678-left_eye_1.jpg", "left eye (1).JPG", True),
        ("/data/local-files/?d=scans%2Fleft%20eye.png", "left eye.dcm", True),
        ("s3://bucket/a.jpg?signature=1", "folder/a.jpg", True),
        ("C:\\scans\\a.jpg", "a.jpg", True),
        ("20240101-1.jpg", "1.jpg", False),
        ("81.jpg", "1.jpg", False),
        ("81.jpg", "8.jpg", False),
        ("1.2.3", "1.2.4", False),
    ],
)
def test_an_image_is_found_by_its_whole_name(read, named, image, found):
    assert (read(task(rectangle(), image=named)).for_image(image) is not None) == found


def test_namesakes_are_told_apart_by_folder_or_refused(read, tmp_path):
    both = read([task(rectangle(side), image=f"{side}/1.jpg") for side in ("left", "right")])
    assert both.for_image("scans/right/1.jpg").labels == ["right"]
    with pytest.raises(InputError, match="could be any of"):
        both.for_image("scans/1.jpg")
    left, right = (save(tmp_path / side / "1.jpg", side) for side in ("left", "right"))
    assert read(task(rectangle(), image="left/1.jpg")).for_image(right) is None
    with pytest.raises(InputError, match=r"'1\.jpg' could be"):
        read(task(rectangle(), image="1.jpg")).for_images([left, right])


@pytest.mark.parametrize("name", ["rectangle", "COCO parts", "COCO runs", "LabelMe mask"])
def test_only_a_uniformly_rescaled_image_fits(read, name):
    drawn = read(EXACT[name]).for_image("a.jpg")
    assert iou(drawn.mask((50, 100)), box(10, 25, 10, 20, (50, 100))) > 0.97
    assert drawn.mask((33, 67)).any()
    for shape in [(200, 100), (100, 201), (64, 64)]:
        with pytest.raises(InputError, match="drawn on an image of 100 × 200"):
            drawn.mask(shape)


def test_subfolders_that_cover_the_same_images_are_annotators(tmp_path):
    save(tmp_path / "first/a.json", labelme(CORNERS, image="..\\images\\a.jpg"))
    save(tmp_path / "second/a.json", labelme())
    save(tmp_path / "third.json", coco({"bbox": [0, 0, 5, 5]}))
    with pytest.warns(ClinauditWarning, match="each is an annotator"):
        drawn = read_annotations(tmp_path).for_image(tmp_path / "images/a.jpg")
    areas = {name: drawn.mask(SHAPE, annotator=name).sum() for name in drawn.annotators}
    assert areas == {"first": 600, "second": 0, "third": 25}


def test_subfolders_of_different_images_are_not_annotators(tmp_path):
    for side in ("left", "right"):
        save(tmp_path / side / "a.json", labelme({**CORNERS, "label": side}))
        save(tmp_path / side / "a.jpg", side)
    annotations = read_annotations(tmp_path)
    assert annotations.annotators == ["1"]
    assert annotations.for_image(tmp_path / "right/a.jpg").labels == ["right"]
    assert list(annotations.sha256) == [tmp_path.name]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ([{"image": "a.jpg", "label": []}], "not JSON-MIN"),
        (task(), "no outlined region"),
        (task(result(x=1, y=1, width=1, height=None)), "height: expected a number"),
        (task(result(x="ten", y=1, width=1, height=1)), r"result\[0\].value.x: expected a number"),
        (task(result((90_000, 90_000), rle=[0])), "over the limit of 50,000,000 pixels"),
        (task(result(rle=[255] * 9)), "holds 1,073,741,823 pixels"),
        (task(result(rle=[256])), "from 0 to 255"),
        (coco({"image_id": 5}), "no image has the id '5'"),
        (coco({"segmentation": {"size": SHAPE, "counts": [10**9]}}), "does not add up"),
        (coco({"segmentation": [[0, 0, 1e8, 0, 5, 5]]}), "far outside the image"),
        (coco({"segmentation": [[0, 0, 200, 100] * 2000]}), "1,000,000 pixels long"),
        (labelme(*[CORNERS] * 2001), "limit of 2,000 regions"),
        (labelme({"shape_type": "cuboid", "points": []}), "'cuboid' are not read"),
        (json.loads("[" * 300 + "]" * 300), "recursion limit"),
    ],
)
def test_a_fault_is_named(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content).for_image("a.jpg").mask(SHAPE)


@given(arrays(np.uint8, array_shapes(min_dims=2, max_dims=2)), st.booleans())
def test_a_brush_unpacks_to_its_alpha_channel(alpha, literal):
    assert np.array_equal(brush_alpha(packed_brush(alpha, literal), alpha.shape), alpha)


@given(st.integers(0, 60), st.binary(max_size=12), st.integers(0, 60))
@settings(max_examples=500)
def test_a_damaged_brush_gives_only_our_error(start, noise, resume):
    packed = packed_brush(np.arange(12).reshape(3, 4))
    try:
        assert brush_alpha(packed[:start] + noise + packed[resume:], (3, 4)).shape == (3, 4)
    except InputError as error:
        assert "run-length data" in str(error)


@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=40)), st.text(max_size=9))
def test_compressed_runs_agree_with_pycocotools(mask, noise):
    counts = pycoco.encode(np.asfortranarray(mask, np.uint8))["counts"].decode()
    assert np.array_equal(coco_mask(counts, mask.shape), mask)
    try:
        assert coco_mask(counts + noise, mask.shape).shape == mask.shape
    except InputError as error:
        assert "run-length data" in str(error)


ODD = [None, True, -1, 0, 0.5, 1e300, 10**400, float("nan"), "", "\0", "x/" * 3000, [], [[]], [1]]
ODD += [{}, {"a": 1}, [[1, 2]], [None, "a"], [1, float("nan"), 10**400]]


def damaged(content, rng):
    """A copy with one value, at any depth, replaced by something odd."""
    if not isinstance(content, dict | list) or not content or rng.random() < 0.1:
        return ODD[rng.integers(len(ODD))]
    keys = list(content) if isinstance(content, dict) else range(len(content))
    key, copy = keys[rng.integers(len(keys))], content.copy()
    copy[key] = damaged(content[key], rng)
    return copy


@pytest.mark.parametrize("export", [*EXACT.values(), BRUSH], ids=[*EXACT, "brush"])
def test_a_damaged_structure_gives_only_our_error(read, export):
    rng, refused = np.random.default_rng(0), 0
    for _ in range(150):
        try:
            drawn = read(damaged(json.loads(json.dumps(export)), rng)).for_image("a.jpg")
            assert drawn is None or drawn.mask(SHAPE).shape == SHAPE
        except InputError:
            refused += 1
    assert refused > 30


def test_real_brushes_have_the_expected_pixels(shared, read):
    folder = shared / "data/annotations"
    for row in pd.read_csv(folder / "brush_expected.csv").itertuples():
        results = json.loads((folder / row.file).read_text())["annotations"][0]["result"]
        parts = [part for part in results if part.get("id") == row.region]
        shape = (row.height, row.width)
        alpha = brush_alpha(bytes(parts[0]["value"]["rle"]), shape)
        y, x = np.nonzero(alpha)
        assert (alpha.max(), len(x)) == (row.alpha_max, row.pixels_gt0)
        assert (x.min(), y.min(), x.max(), y.max()) == (row.x_min, row.y_min, row.x_max, row.y_max)
        assert read(task(*parts)).for_image("a.jpg").mask(shape).sum() == row.pixels_gt127


def test_real_cvat_polygons_match_their_masks(shared):
    annotations = read_annotations(shared / "data/annotations/coco/cvat_mri_polygons.json")
    paths = sorted((shared / "data/annotations/coco/cvat_mri_masks").iterdir())
    assert len(paths) == 50
    for path, drawn in zip(paths, annotations.for_images(paths), strict=True):
        mask = np.asarray(Image.open(path).convert("RGB")).any(axis=2)
        assert iou(drawn.mask(mask.shape), mask) >= 0.995


def test_real_compressed_runs_match_the_panoptic_pictures(shared):
    annotations = read_annotations(shared / "data/annotations/coco/compressed_rle.json")
    for path in (shared / "data/annotations/coco/panoptic_png").iterdir():
        mask = np.asarray(Image.open(path)).any(axis=2)
        assert np.array_equal(annotations.for_image(path).mask(mask.shape), mask)
