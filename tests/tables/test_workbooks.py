import datetime
import zipfile

import openpyxl
import pytest
import xlsxwriter

from clinaudit.errors import InputError
from clinaudit.tables import read_table

ROWS = [["id", "BMI"], [1, 29.9], [2, 1.234]]


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_title_rows_empty_rows_and_empty_sheets_are_passed_over(tmp_path):
    rows = [["Cohort"], [], [None, "id ", "BMI", "seen", "ok"]]
    rows += [[None, "007", 0.1 + 0.2, datetime.date(2024, 3, 1), True], [], [None, 8, "n/a"]]
    frame = read_table(workbook(tmp_path / "a.xlsx", blank=[], data=rows))
    assert frame.loc[4].to_dict() == {"id": "007", "BMI": 0.3, "seen": "2024-03-01", "ok": "TRUE"}
    assert list(frame.index) == [4, 6]
    assert frame["BMI"].isna().tolist() == [False, True]


def test_a_sheet_is_chosen_and_never_guessed(tmp_path):
    path = workbook(tmp_path / "a.xlsx", Notes=[["Read me"]], Cohort=ROWS)
    with pytest.raises(InputError, match=r"several sheets: 'Notes', 'Cohort'.*`sheet`"):
        read_table(path)
    with pytest.raises(InputError, match="Did you mean 'Cohort'"):
        read_table(path, sheet="Cohrt")
    assert read_table(path, sheet="cohort")["BMI"].tolist() == [29.9, 1.234]


def test_a_stored_number_is_never_ambiguous(tmp_path):
    frame = read_table(workbook(tmp_path / "a.xlsx", data=[["a", "b"], [1.234, "2,5"]]))
    assert frame.loc[2].tolist() == [1.234, 2.5]


def test_a_merged_cell_counts_for_each_of_its_rows(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column("A1", ["id", 1, 2, 3])
        sheet.write("B1", "ward")
        sheet.merge_range("B2:B3", "north")
        sheet.write("B4", "south")
    assert read_table(tmp_path / "a.xlsx")["ward"].tolist() == ["north", "north", "south"]


def test_the_content_tells_the_format(tmp_path):
    assert len(read_table(workbook(tmp_path / "really-excel.csv", data=ROWS))) == 2
    (tmp_path / "really-text.xls").write_text("a\tb\n1\t2\n")
    assert len(read_table(tmp_path / "really-text.xls")) == 1
    with pytest.raises(InputError, match="not a workbook"):
        read_table(tmp_path / "really-text.xls", sheet="data")


def test_damaged_files_are_named(tmp_path):
    path = workbook(tmp_path / "a.xlsx", data=ROWS)
    path.write_bytes(path.read_bytes()[:900])
    with pytest.raises(InputError, match="cannot be read as a workbook"):
        read_table(path)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("cohort.csv", "a,b\n1,2\n")
    with pytest.raises(InputError, match="Unpack it"):
        read_table(path)
    with pytest.raises(InputError, match="is empty"):
        read_table(workbook(path, data=[]))


def test_a_far_cell_is_refused_before_the_rectangle_is_built(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "id")
        sheet.write("XFD1048576", 1)
    with pytest.raises(InputError, match="limit of 10,000,000 cells"):
        read_table(tmp_path / "a.xlsx")


def test_cells_without_addresses_are_measured_too(tmp_path):
    cell = "<c><v>1</v></c>"
    rows = f"<row>{cell * 5000}</row>" + "<row/>" * 5000 + f"<row>{cell}</row>"
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w") as archive:
        archive.writestr("xl/workbook.xml", "<workbook/>")
        archive.writestr("xl/worksheets/sheet1.xml", f"<sheetData>{rows}</sheetData>")
    with pytest.raises(InputError, match="limit of 10,000,000 cells"):
        read_table(tmp_path / "a.xlsx")


def test_a_far_cell_that_is_only_formatted_is_harmless(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column("A1", ["id", 1])
        sheet.write_blank("XFD1048576", None, book.add_format({"bold": True}))
    assert read_table(tmp_path / "a.xlsx").shape == (1, 1)


def test_one_long_text_shared_by_many_cells_is_refused(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        book.add_worksheet().write_column("A1", ["x" * 32_000] * 10_000)
    with pytest.raises(InputError, match="characters in a sheet"):
        read_table(tmp_path / "a.xlsx")


def test_an_archive_that_unpacks_too_far_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("clinaudit.tables.limits.MAX_WORKBOOK_BYTES", 1000)
    with pytest.raises(InputError, match="1,000 unpacked bytes"):
        read_table(workbook(tmp_path / "a.xlsx", data=ROWS))
