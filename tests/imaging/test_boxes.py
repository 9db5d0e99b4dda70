import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clinaudit.errors import ClinauditWarning, InputError
from clinaudit.imaging import read_annotations, trust

SHAPE = (40, 50)
MASS, NODULE = np.zeros((2, *SHAPE), bool)
MASS[4:12, 10:30] = NODULE[20:30, 35:40] = True


def voc(*objects, name="a.png"):
    parts = "".join(
        f"<object><name>{label}</name><bndbox><xmin>{a}</xmin><ymin>{b}</ymin>"
        f"<xmax>{c}</xmax><ymax>{d}</ymax></bndbox></object>"
        for label, a, b, c, d in objects
    )
    size = "<size><width>50</width><height>40</height></size>"
    return f"<annotation><filename>{name}</filename>{size}{parts}</annotation>"


LAYOUTS = {
    "nih": {
        "b.csv": "Image Index,Finding Label,Bbox [x,y,w,h],,,\n"
        "a.png,Mass,10.02,4,20,8,,,\na.png,Nodule,35,20,5,10\n"
    },
    "vindr": {
        "b.csv": "image_id,class_name,class_id,rad_id,x_min,y_min,x_max,y_max\n"
        "a,Mass,8,R1,10,4,30,12\na,Nodule,9,R2,35,20,40,30\na,No finding,14,R3,,,,\n"
    },
    "drawn at twice the size": {
        "b.csv": "filename;width;height;class;xmin;ymin;xmax;ymax\n"
        "a.jpg;100;80;Mass;20;8;60;24\na.jpg;100;80;Nodule;70;40;80;60\n"
    },
    "voc": {"a.xml": voc(("Mass", 11, 5, 30, 12), ("Nodule", 36.0, 21, 40, 30))},
    "yolo": {
        "a.txt": "0 0.4 0.2 0.4 0.2\r\n1 0.75 0.625 0.1 0.25\r\n",
        "classes.txt": "Mass\nNodule\n",
    },
    "yolo polygons": {
        "labels/train/a.txt": "0 .2 .1 .6 .1 .6 .3 .2 .3\n\n1 0.75 0.625 0.1 0.25",
        "data.yaml": "names:\n  0: Mass\n  1: Nodule\n",
    },
}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder / next(iter(files))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_boxes(tmp_path, layout):
    file = write(tmp_path, LAYOUTS[layout])
    for source in (file, file.parent, tmp_path):
        drawn = read_annotations(source).for_image(tmp_path / "images/train/a.png")
        assert drawn.labels == ["Mass", "Nodule"]
        assert (drawn.mask(SHAPE) == MASS | NODULE).all()
        assert (drawn.mask(SHAPE, label="mass") == MASS).all()


def test_a_row_without_a_box_is_a_reader_who_found_nothing(tmp_path):
    drawn = read_annotations(write(tmp_path, LAYOUTS["vindr"])).for_image("a.dicom")
    assert drawn.annotators == ["R1", "R2", "R3"]
    assert not drawn.mask(SHAPE, annotator="R3").any()
    rsna = "patientId,x,y,width,height,Target\n007,10.0,4.0,20.0,8.0,1\n7,,,,,0\n"
    ill, well = read_annotations(write(tmp_path, {"r.csv": rsna})).for_images(["007.dcm", "7.dcm"])
    assert (ill.mask(SHAPE) == MASS).all()
    assert not well.mask(SHAPE).any()


def test_boxes_of_larger_images_are_refused_even_where_one_would_fit(tmp_path):
    text = "Image Index,Finding Label,Bbox [x,y,w,h]\na.png,Mass,1,1,9,9\nb.png,Mass,700,600,9,9\n"
    drawn = read_annotations(write(tmp_path, {"b.csv": text})).for_image("a.png")
    assert drawn.mask((1024, 1024)).sum() == 81
    with pytest.raises(
        InputError, match=r"reach 609 × 709, but the image is 224 × 224.*image_width"
    ):
        drawn.mask((224, 224))


def test_namesakes_in_yolos_splits_stay_apart(tmp_path):
    boxes = {"train": "0 0.4 0.2 0.4 0.2", "val": "0 0.75 0.625 0.1 0.25"}
    write(tmp_path, {f"labels/{split}/1.txt": text for split, text in boxes.items()})
    write(tmp_path, {f"images/{split}/1.png": split for split in (*boxes, "test")})
    images = [tmp_path / f"images/{split}/1.png" for split in (*boxes, "test")]
    train, val, test = read_annotations(tmp_path / "labels").for_images(images)
    assert (train.mask(SHAPE) == MASS).all()
    assert (val.mask(SHAPE) == NODULE).all()
    assert (test, train.labels) == (None, ["0"])


def test_a_renamed_voc_file_goes_by_its_own_name(tmp_path):
    path = write(tmp_path, {"a.xml": voc(("Mass", 11, 5, 30, 12), name="old.png")})
    with pytest.warns(ClinauditWarning, match="matched by their own names"):
        assert read_annotations(path).for_image("a.png").labels == ["Mass"]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("b.csv", "image,x,y,w,h\na,1,2,,4\n", "row 2: the image or a part of the box is blank"),
        ("b.csv", "image,x,y,w,h\na,1,2,wide,4\n", "row 2: 'wide' is not a number"),
        ("b.csv", "image,x1,y1,x2,y2\na,30,30,9,9\n", "ends before it starts"),
        ("b.csv", "image,x,y,w,h\na,.4,.2,.4,.2\n", "shares of the image"),
        ("b.csv", "image,label\na,1\n", "x_min, y_min"),
        ("a.txt", "0 20 8 20 8\n", "line 1: YOLO's numbers are shares"),
        ("a.txt", "0 .4 .2 .4 .2 .93\n", "confidence"),
        ("a.xml", voc(("Mass", 11, "", 30, 12)), "object 1: expected a number in bndbox/ymin"),
        ("a.xml", "<annotation>", "not valid XML"),
        ("a.xml", '<!DOCTYPE a [<!ENTITY b "c">]><annotation/>', "entities"),
    ],
)
def test_faulty_boxes_are_refused_with_their_place(tmp_path, name, text, message):
    with pytest.raises(InputError, match=message):
        read_annotations(write(tmp_path, {name: text}))


@pytest.mark.filterwarnings("ignore::clinaudit.errors.ClinauditWarning")
@given(st.sampled_from(list(LAYOUTS)), st.integers(0, 400), st.text('0-e.,<>"\n x', max_size=4))
def test_damaged_boxes_raise_only_our_error(tmp_path_factory, layout, place, junk):
    name, text = next(iter(LAYOUTS[layout].items()))
    place %= len(text)
    path = write(tmp_path_factory.mktemp("boxes"), {name: text[:place] + junk + text[place + 1 :]})
    try:
        drawn = read_annotations(path).for_image("a.png")
        assert drawn is None or drawn.mask(SHAPE).shape == SHAPE
    except InputError as error:
        assert path.name in str(error)


def test_an_audit_from_boxes_equals_one_from_their_masks(eyes):
    lines = ["patientId,x,y,width,height,Target"]
    for i, mask in enumerate(eyes.masks):
        top, left = np.argwhere(mask).min(axis=0)
        mask[top : top + 9, left : left + 9] = True
        eyes.save(f"mask{i}.png", mask)
        lines.append(f"eye{i},{left},{top},9,9,1")
    expected = trust(eyes.path, positive="ill")["models"]
    del eyes.table["mask"]
    boxes = write(eyes.folder, {"boxes.csv": "\n".join(lines)})
    assert trust(eyes.path, positive="ill", annotations=boxes)["models"] == expected


@pytest.mark.filterwarnings("ignore::clinaudit.errors.ClinauditWarning")
def test_an_audit_says_when_it_unites_the_boxes_of_several_findings(eyes):
    del eyes.table["mask"]
    boxes = eyes.folder / "boxes.csv"
    boxes.write_text("image,label,x,y,w,h\neye0,Lésion,20,20,6,6\neye0,Disc,9,20,4,4\n", "cp1252")
    options = {"positive": "ill", "annotations": boxes, "encoding": "cp1252"}
    assert "several labels ('Disc', 'Lésion')" in trust(eyes.path, **options)["warnings"][-1]
    assert not trust(eyes.path, lesions=["lésion"], **options)["warnings"]
