"""Files as statistics packages, spreadsheets, REDCap and data warehouses write them."""

import datetime

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
import xlsxwriter

from clinaudit import ClinauditWarning, InputError
from clinaudit.tables import join_tables, open_table, read_table, with_value_labels

FRAME = pd.DataFrame(
    {
        "id": [12345678901.0, 2, 3],
        "sex": [1.0, 2, np.nan],
        "bmi": [29.9, np.nan, 1.234],
        "ward": ["north", "", "south"],
    }
)


@pytest.mark.parametrize("writer", ["sav", "dta", "xport", "sas7bdat"])
def test_a_statistics_packages_file_reads_as_its_csv(writer, tmp_path):
    getattr(pyreadstat, f"write_{writer}")(FRAME, tmp_path / "table")
    FRAME.astype({"id": int}).to_csv(tmp_path / "t.csv", index=False)
    expected = read_table(tmp_path / "t.csv").set_axis([1, 2, 3])
    pd.testing.assert_frame_equal(read_table(tmp_path / "table"), expected)
    (tmp_path / "cut").write_bytes((tmp_path / "table").read_bytes()[:150])
    with pytest.raises(InputError, match="cut cannot be read as a file of S"):
        open_table(tmp_path / "cut")


def test_spss_missing_codes_are_blank_and_labels_are_at_hand(tmp_path):
    pyreadstat.write_sav(
        pd.DataFrame({"sex": [2.0, 1, 9], "age": [40.0, 998, 999]}),
        tmp_path / "t.sav",
        variable_value_labels={"sex": {1: "male", 2: "female", 9: "not asked"}},
        missing_ranges={"sex": [9], "age": [{"lo": 990, "hi": 999}]},
    )
    read = read_table(tmp_path / "t.sav")
    np.testing.assert_array_equal(read, [[2, 40], [1, np.nan], [np.nan, np.nan]])
    assert with_value_labels(read["sex"]).tolist()[:2] == ["female", "male"]
    assert read_table(tmp_path / "t.sav", missing="Male")["sex"].count() == 1


@pytest.mark.parametrize("version", [114, 118])
def test_statas_single_precision_meets_a_cut_off(version, tmp_path):
    frame = pd.DataFrame({"bmi": np.float32([29.9]), "seen": pd.to_datetime(["2020-01-02"])})
    frame.to_stata(
        tmp_path / "t.dta", write_index=False, version=version, convert_dates={"seen": "td"}
    )
    assert read_table(tmp_path / "t.dta").iloc[0].tolist() == [29.9, "2020-01-02"]


def workbook(path, *rows, number_format="General"):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
        book.active.cell(book.active.max_row, 1).number_format = number_format
    book.save(path)
    return path


@pytest.mark.parametrize("code", ["0%", "0.0%", "0.00%"])
def test_the_percent_format_is_named(code, tmp_path):
    path = workbook(tmp_path / "t.xlsx", ["risk"], [0.071], [0.5], number_format=code)
    with pytest.warns(ClinauditWarning, match="column 'risk': 2 cells have Excel's percent format"):
        assert read_table(path)["risk"].tolist() == [0.071, 0.5]


@pytest.mark.parametrize("code", ['0.0"%"', r"0.0\%"])
def test_a_percent_sign_for_show_is_no_percent_format(code, tmp_path):
    path = workbook(tmp_path / "t.xlsx", ["hba1c"], [7.1], number_format=code)
    assert not open_table(path).codebook


def test_formulas_without_a_result_stop_only_their_column(tmp_path):
    rows = [["kg", "bmi"], [100, 35], [100, "=A3/2.9"], [90, "=A4/2.9"]]
    with xlsxwriter.Workbook(tmp_path / "zeros.xlsx") as book:
        sheet = book.add_worksheet()
        for at, row in enumerate(rows):
            sheet.write_row(at, 0, row)
    for path in (workbook(tmp_path / "blank.xlsx", *rows), tmp_path / "zeros.xlsx"):
        table = open_table(path)
        assert table.read(["kg"])["kg"].tolist() == [100, 100, 90]
        with pytest.raises(InputError, match=r"formulas in 'B3', 'B4'\. Open the workbook"):
            table.read(["bmi"])
        with pytest.warns(ClinauditWarning, match="no result is stored"):
            read_table(path, as_text=True)


def test_a_redcap_export_is_read_despite_its_repeated_names(tmp_path):
    (tmp_path / "t.csv").write_text(
        "Record ID,Repeat Instrument,Age,Complete?,Complete?\n1,,71,1.5,\n1,Vitals,,,2.5\n"
    )
    with pytest.warns(ClinauditWarning, match="1 row belongs to a repeating instrument"):
        table = open_table(tmp_path / "t.csv")
    assert table.readable == ["Record ID", "Repeat Instrument", "Age"]
    with pytest.raises(InputError, match="columns 4 and 5 are both called"):
        table.with_identifiers("Complete?").read(["Complete?"])
    assert open_table(pd.DataFrame([[1, 2, 3]], columns=["a", "b", "b"])).readable == ["a"]


def test_a_first_row_of_dashes_is_pointed_out(tmp_path):
    (tmp_path / "t.csv").write_text("glucose,y\n-,-\n120,1\n")
    with pytest.warns(ClinauditWarning, match="row 2 holds only dashes"):
        open_table(tmp_path / "t.csv")


def test_far_off_dates_stay_as_stored(tmp_path):
    dates = [datetime.datetime(9999, 12, 31), datetime.datetime(1, 1, 1)]
    table = pa.table({"until": dates, "day": [x.date() for x in dates]})
    pq.write_table(table, tmp_path / "t.parquet", use_deprecated_int96_timestamps=True)
    read = read_table(tmp_path / "t.parquet")
    assert read["until"].dt.year.tolist() == read["day"].dt.year.tolist() == [9999, 1]


def test_rows_are_joined_on_every_key():
    days = ["2020-01-01", "2020-01-02"] * 2
    visits = open_table({"id": ["a1", "a1", "b2", "b2"], "day": pd.to_datetime(days)})
    risks = open_table({"Day": days[:3], "ID": ["B2", "A1", "A1"], "risk": [0.1, 0.2, 0.3]})
    joined, report = join_tables(visits, risks, ["id", "day"])
    np.testing.assert_array_equal(joined.read()["risk"], [0.3, 0.2, 0.1, np.nan])
    assert "'b2 / 2020-01-02'" in report.warning
    with pytest.raises(InputError, match="columns that together tell every row apart"):
        join_tables(visits, risks, "id")
    with pytest.raises(InputError, match="A spreadsheet may have rounded them"):
        join_tables(open_table({"id": [1.23456e11] * 2}), open_table({"id": [1]}), "id")
