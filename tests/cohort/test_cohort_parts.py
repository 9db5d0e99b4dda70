"""The rules for identifiers, typos, groups and seeds, each by itself."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clinaudit import InputError
from clinaudit.cohort.groups import split_groups
from clinaudit.cohort.labels import match_labels
from clinaudit.cohort.patients import identify_patients, patient_hashes
from clinaudit.stats.seeds import check_seed
from clinaudit.tables import delimited, join_tables, open_table


@pytest.mark.parametrize(
    ("first", "second", "patients"),
    [
        ("1.1", "1.10", 2),
        ("007", "7", 2),
        ("1e3", "1000", 2),
        ("true", "1", 2),
        ("12345678901234567", "12345678901234568", 2),
        ("?", "?", 2),
        (None, None, 2),
        ("7", "7.0", 1),
        (7, 7.0, 1),
        ("ab 1", " AB  1\u00a0", 1),
        ("e\u0301", "É", 1),
    ],
)
def test_when_two_identifiers_are_one_patient(first, second, patients):
    assert identify_patients(pd.Series([first, second], dtype=object)).count == patients


@given(st.lists(st.sampled_from(["1.1", "1.10", "a", "A ", "", None]), min_size=2), st.integers(0))
def test_partitions_find_the_same_patients_as_the_whole(identifiers, cut):
    column, cut = pd.Series(identifiers, dtype=object), cut % len(identifiers)
    parts = [patient_hashes(x, x.index.to_numpy())[0] for x in (column[:cut], column[cut:])]
    assert (pd.factorize(np.concatenate(parts))[0] == identify_patients(column).codes).all()


@pytest.mark.parametrize("form", ["csv", "streamed", "commas", "xlsx"])
def test_identifiers_are_read_as_written(tmp_path, monkeypatch, form):
    frame = pd.DataFrame({"id": ["1.1", "1.10", "NA", "2.5"] * 20, "x": 1.5})
    path = tmp_path / "table"
    if form == "xlsx":
        frame.to_excel(path := tmp_path / "table.xlsx", index=False)
    elif form == "commas":
        path.write_text(frame.to_csv(index=False, sep=";").replace(".", ","))
    else:
        frame.to_csv(path, index=False)
    if form == "streamed":
        monkeypatch.setattr(delimited, "BLOCK_BYTES", 200)
    read = open_table(path).with_identifiers("ID", None, "absent").read()
    assert read["id"].fillna("NA").tolist() == frame["id"].tolist()
    assert read["x"].eq(1.5).all()


def test_a_join_keeps_identifiers_apart_that_are_equal_as_numbers(tmp_path):
    (tmp_path / "a.csv").write_text("id,x\n1.1,1\n1.10,2\n")
    (tmp_path / "b.csv").write_text("id,y\n1.10,20\n1.1,10\n")
    joined, _ = join_tables(open_table(tmp_path / "a.csv"), open_table(tmp_path / "b.csv"), "id")
    assert joined.read()["y"].tolist() == [10, 20]


@pytest.mark.parametrize("typo", ["diabtes", "diabetis", "diabetse", "diabetess", "diabetes?"])
@pytest.mark.parametrize("positive", ["diabetes", None])
def test_a_label_one_keystroke_from_another_is_named(typo, positive):
    (caution,) = match_labels(["diabetes", typo, "healthy"], {}, positive).cautions
    assert repr(typo) in caution


@pytest.mark.parametrize(
    "labels",
    [
        ["grade 1", "grade 2"],
        ["stage II", "stage III"],
        ["hepatitis B", "hepatitis C"],
        ["hyperthyroid", "hypothyroid"],
        ["typical", "atypical"],
        ["CLL", "CML"],
        ["T1a", "T1b"],
        ["1.5", "15"],
        ["ill", "well", "well."],
    ],
)
def test_labels_that_differ_on_purpose_or_count_alike_pass(labels):
    assert match_labels(labels, {}, labels[0]).cautions == ()


def test_one_label_may_stand_against_very_many():
    labels = [f"class {i}" for i in range(30)]
    assert match_labels(labels, {}, "class 3", binary=True).names == ("not class 3", "class 3")
    with pytest.raises(InputError, match="limit of 20"):
        match_labels(labels, {}, "class 3")


def test_a_column_may_be_grouped_with_bands_and_without():
    groups = split_groups(pd.DataFrame({"grade": [1, 2, 3]}), ["grade:2", "grade", "Grade:2"], "t")
    assert {name: x.tolist() for name, x in groups.items()} == {
        "grade": ["under 2", "2 or more", "2 or more"],
        "grade (each value)": ["1", "2", "3"],
    }


def test_any_whole_number_from_zero_is_a_seed():
    assert [check_seed(x) for x in (0, np.int64(5), 2**32 + 3)] == [0, 5, 3]
    assert 0 <= check_seed(None) < 2**32
