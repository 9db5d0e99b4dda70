import csv
import gzip
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clinaudit.errors import ClinauditWarning, InputError
from clinaudit.tables import open_table, read_table, to_numbers

CLEAN = "id,BMI,smoking,outcome\n1,29.9,never,1\n2,,former,0\n3,31.25,never,0\n"
EXPECTED = {
    "id": [1, 2, 3],
    "BMI": [29.9, None, 31.25],
    "smoking": ["never", "former", "never"],
    "outcome": [1, 0, 0],
}


def cells(frame):
    return frame.astype(object).where(frame.notna(), None).to_dict("list")


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("csv")

    def save(content, name="cohort.csv"):
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return folder / name

    return save


RESAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": CLEAN.replace("29.9", '"29,9"').replace("31.25", '"31,25"'),
    "byte-order mark": "\ufeff" + CLEAN,
    "Windows": CLEAN.replace("\n", "\r\n"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "title": "Cohort 2024\n\n" + CLEAN,
    "padded title": "Cohort 2024,,,\n,,,\n" + CLEAN,
    "export details": "Exported,2024-01-01\nBy,ward 3\n\n" + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": CLEAN.replace("\n2", "\n\n  \n,,,\n,\n2") + "\n,,,\n",
    "trailing columns": CLEAN.replace("\n", ",,\n"),
    "trailing separator in the header only": CLEAN.replace("outcome", "outcome,"),
    "trailing separator in the rows only": CLEAN.replace("1\n", "1,\n").replace("0\n", "0,\n"),
    "spaces": CLEAN.replace(",", " , "),
    "spaces before quotes": CLEAN.replace(",never", ',   "never"'),
    "missing marker": CLEAN.replace("2,,", "2,n/a,"),
    "gzip": gzip.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("way", RESAVED)
def test_a_resaved_file_gives_the_same_table(saved, way):
    assert cells(read_table(saved(RESAVED[way]))) == EXPECTED


def test_the_index_is_the_row_that_a_spreadsheet_shows(saved):
    path = saved('Title\n\na,b,c\n1,"two\nlines",x\n\n2,plain,y\n')
    with pytest.warns(ClinauditWarning, match="row 3 is taken as the header.*'Title'"):
        assert list(read_table(path).index) == [4, 6]
    assert list(read_table(path, as_text=True).index) == [4, 6]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n \n", "is empty"),
        ("a,b\n", "has no rows"),
        ("a,b\nmg/dL,\n1,2\n", "row 2 looks like units"),
        ("a,b,a \n1,2,3\n", "columns 1 and 3 are both called 'a'"),
        ("a,b,c\n1,2,3\n1,2,5,3\n4,5,6\n", "row 3: 4 cells where the table has 3"),
        ("a,b,c\n1,2,3\n1,2,5,\n4,5,6\n", "row 3: 4 cells where the table has 3"),
        ("a,b,c\n1,2,3\n1,2\n4,5,6\n", "row 3: 2 cells where the table has 3"),
        ("a,b\n1,2,3\n4,5,6\n", "row 2: 3 cells where the table has 2"),
        ('a,b\n1,x\n2,"open\n3,y\n', "row 3: a quotation mark"),
        ('a,b\n1,"open\n2,y\n3,"z"\n', "row 2: a quotation mark"),
        ('"a,b\n1,2\n', "row 1: a quotation mark"),
        ("a,b\n1,x\n2,é\n".encode("cp1252"), "line 3: not UTF-8"),
        ("a,b\n1,2\n".encode("utf-16"), "not UTF-8"),
        ("a,b\n1,2\n".encode("utf-16-le"), "not UTF-8"),
        (gzip.compress(CLEAN.encode())[:-12], "damaged or cut short"),
        ("6,148,33.6\n1,85,26.6\n", "where the header should be"),
        ("a,b\nx,1\ny,2\nTotal,3\n", "row 4: 'Total' starts a row of totals"),
        ("a,b,c\nmg/dL,years,-\n1,2,3\n", "row 2 looks like units"),
        ('a,b\n"1,234",x\n987,y\n', "row 2: '1,234' could mean 1.234 or 1234"),
        ("a;b\n987;1,5\n1.234;2,5\n", "row 3: '1.234' could mean 1.234 or 1234"),
        ("a;b\n987;1\n1.234;2\n", "'1.234' could mean"),
        ("a,b\n1," + "x" * 100_001 + "\n", "limit of 100,000 characters"),
        ("a,b\n1," + "x" * 200_000 + "\n", "limit of 100,000 characters"),
        (",".join(f"c{n}" for n in range(10_001)) + "\n", "limit of 10,000 columns"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "bytes",
)
def test_a_fault_is_named(saved, content, message):
    with pytest.raises(InputError, match=message):
        read_table(saved(content))


def test_an_ambiguous_column_blocks_only_itself(saved):
    table = open_table(saved('cost,age\n"1,234",50\n'))
    assert cells(table.read(["age"])) == {"age": [50]}


@pytest.mark.parametrize(
    ("content", "values"),
    [
        ("a,b\n1.234,1\n2,2\n", [1.234, 2]),
        ("a;b\n1,020;1,5\n1;2\n", [1.02, 1]),
        ("a;b\n1.020;1.5\n1;2\n", [1.02, 1]),
        ("a;b\n0,627;1\n1,234;2\n", [0.627, 1.234]),
        ("a;b\n1.234,5;1\n1.234;2\n", [1234.5, 1234]),
        ("a;b\n1 234,5;1\n-,5;2\n", [1234.5, -0.5]),
        ('a,b\n"1,234.5",1\n"1,234",2\n', [1234.5, 1234]),
        ("a,b\n+5,1\n1E-3,2\n", [5, 0.001]),
        ("a,b\n?,1\n3,2\n", [None, 3]),
        ("a,b\n007,1\n8,2\n", ["007", "8"]),
        ("a,b\n1234567890123456,1\n8,2\n", ["1234567890123456", "8"]),
        ("a,b\n-,1\n+,2\n", ["-", "+"]),
        ("a,b\nnone,1\nNA,2\n", ["none", None]),
        ("a,b\n5'10\",1\n6'1\",2\n", ["5'10\"", "6'1\""]),
    ],
)
def test_cells_are_typed(saved, content, values):
    assert cells(read_table(saved(content)))["a"] == values


def test_none_among_numbers_is_missing_with_a_warning(saved):
    with pytest.warns(ClinauditWarning, match="missing, not 0"):
        assert cells(read_table(saved("a,b\nnone,1\n2,2\n")))["a"] == [None, 2]


def test_the_stray_cell_is_named_among_decimal_commas(saved):
    with pytest.raises(InputError, match=r"column 'a', row 3: '<0,1' is not a number"):
        to_numbers(read_table(saved("a;b\n1,5;1\n<0,1;2\n"))["a"])


def test_rows_between_ditto_marks_are_reported(saved):
    with pytest.warns(ClinauditWarning, match="row 2: one quoted cell holds"):
        read_table(saved('a,b,c\n1,",x\n2,",y\n3,k,z\n'))


def test_as_text_keeps_cells_and_numbers_repeated_names(saved):
    path = saved('Q,Q,Q (2)\n"How\nold?",Sex,x\n"{""id"":1}",NA,\n 1.50,007, \n')
    assert cells(read_table(path, as_text=True)) == {
        "Q": ["How\nold?", '{"id":1}', " 1.50"],
        "Q (3)": ["Sex", "NA", "007"],
        "Q (2)": ["x", None, None],
    }


def test_an_unnamed_index_column_does_not_hide_the_header(saved):
    assert cells(read_table(saved(",label\n0,a\n1,b\n"))) == {
        "column 1": [0, 1],
        "label": ["a", "b"],
    }


def test_a_path_is_only_a_path(saved):
    saved("a,b\n9,9\n", "x1.csv")
    assert cells(read_table(saved(CLEAN, "x[1]'s.csv"))) == EXPECTED
    with pytest.raises(InputError, match="Cannot read"):
        read_table(saved(CLEAN).parent / "x*.csv")
    with pytest.raises(InputError, match="is a folder"):
        read_table(saved(CLEAN).parent)


def test_a_gzip_bomb_is_refused(saved):
    with pytest.raises(InputError, match="limit of 300 unpacked bytes"):
        read_table(saved(gzip.compress(b"a,b\n" + (b"1," + b"x" * 50_000 + b"\n") * 800)))


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=20))
@settings(max_examples=40)
def test_numbers_are_rounded_as_float_rounds_them(saved, numbers):
    texts = [f"{number:.20e}" for number in numbers] + [repr(number / 7) for number in numbers]
    frame = read_table(saved("a,b\n" + "".join(f"{text},x\n" for text in texts)))
    assert frame["a"].tolist() == [float(text) for text in texts]


@given(
    st.lists(st.lists(st.text('ab ,;"\n\r\té', max_size=6), min_size=3, max_size=3), max_size=8),
    st.sampled_from(",;\t"),
)
def test_what_the_csv_module_writes_comes_back(saved, rows, separator):
    rows = [["x", "y", "z"]] * 3 + rows
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([["a", "b", "c"], *rows])
    frame = read_table(saved(text.getvalue()), as_text=True)
    written = {n: [c if c.strip() else "" for c in row] for n, row in enumerate(rows, 2)}
    assert dict(zip(frame.index, frame.fillna("").to_numpy().tolist(), strict=True)) == {
        number: row for number, row in written.items() if any(row)
    }


@given(st.text('a1 .,;"\n\r\t\0\ufeff-', max_size=40), st.booleans())
@settings(max_examples=400)
def test_any_text_gives_a_table_or_our_error(saved, text, as_text):
    try:
        table = open_table(saved(text), as_text=as_text)
        assert table.read().shape == (table.n_rows, len(table.columns))
    except InputError as error:
        assert "cohort.csv" in str(error)


@pytest.mark.parametrize("name", ["pima.csv", "hcv.csv", "thyroid.csv.gz"])
def test_real_cohorts_agree_with_pandas(shared, name):
    ours, theirs = (read(shared / "data/tables" / name) for read in (read_table, pd.read_csv))
    pd.testing.assert_frame_equal(ours.reset_index(drop=True), theirs, rtol=1e-15)
    assert np.array_equal(ours.index, theirs.index + 2)


@pytest.mark.parametrize("name", ["cohort.csv", "cohort.csv.gz"])
def test_a_synthetic_cohort_agrees_with_pandas(tmp_path, name):
    rng = np.random.default_rng(0)
    columns = {
        "age": rng.integers(18, 90, 200),
        "tsh": np.where(rng.random(200) < 0.1, np.nan, rng.lognormal(size=200).round(4)),
        "visits": pd.array(rng.choice([1, 2, None], 200), dtype="Int64"),
        "category": rng.choice(["0=Donor", "1=Hepatitis, acute", None], 200),
    }
    pd.DataFrame(columns).to_csv(tmp_path / name, index=False, na_rep="NA")
    ours, theirs = read_table(tmp_path / name), pd.read_csv(tmp_path / name)
    pd.testing.assert_frame_equal(ours.reset_index(drop=True), theirs, rtol=1e-15)
    assert np.array_equal(ours.index, theirs.index + 2)
