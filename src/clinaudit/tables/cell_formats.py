"""Finds the cells of an .xlsx sheet that do not hold what Excel shows in them."""

from __future__ import annotations

import re
import zipfile
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree
from xml.parsers import expat

from clinaudit.tables.archive import column_number

_BUILT_IN_PERCENT = {"9", "10"}  # ECMA-376, part 1, 18.8.30
# In a number format, a per cent sign that is quoted or escaped is only decoration.
_DECORATION = re.compile(r'"[^"]*"|[\\_*].|\[[^\]]*\]')
_FORMULA = re.compile(rb"<(?:\w+:)?f[\s>/]")


@dataclass
class CellFormats:
    """By a column's position from 0, the numbers of its rows that are of each kind."""

    percentages: dict[int, list[int]] = field(default_factory=lambda: defaultdict(list))
    uncalculated: dict[int, list[int]] = field(default_factory=lambda: defaultdict(list))


def cell_formats(path: Path, sheet: str) -> CellFormats:
    """The sheet's percentages, and its formulas whose result was never stored."""
    with zipfile.ZipFile(path) as archive:

        def part(ending: str) -> bytes:
            names = (
                x for x in archive.namelist() if f"/{x}".lower().endswith(f"/{ending}".lower())
            )
            return next(map(archive.read, names), b"<absent/>")

        book, links, styles = (
            ElementTree.fromstring(part(x))
            for x in ("workbook.xml", "workbook.xml.rels", "styles.xml")
        )
        entry = next(x for x in book.iterfind(".//{*}sheet") if x.get("name") == sheet)
        link = next(value for key, value in entry.items() if key.endswith("}id"))
        cells = part(next(x.attrib["Target"] for x in links if x.get("Id") == link).lstrip("/"))
    scan = _Scan(_percent_styles(styles))
    if scan.percent_styles or _FORMULA.search(cells):
        parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartElementHandler, parser.EndElementHandler = scan.start, scan.end
        parser.CharacterDataHandler = scan.text
        parser.Parse(cells, True)
    # Some libraries store 0 for every formula, and ask Excel to calculate when it opens the file.
    if any(x.get("fullCalcOnLoad") in ("1", "true") for x in book.iterfind("{*}calcPr")):
        scan.found.uncalculated.update({} if scan.has_results else scan.formulas)
    return scan.found


def _percent_styles(styles: ElementTree.Element) -> set[str]:
    formats = _BUILT_IN_PERCENT | {
        x.attrib["numFmtId"]
        for x in styles.iterfind("{*}numFmts/{*}numFmt")
        if "%" in _DECORATION.sub("", x.get("formatCode", ""))
    }
    cell_styles = enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
    return {str(position) for position, x in cell_styles if x.get("numFmtId") in formats}


class _Scan:
    """Follows a sheet's XML, a cell at a time."""

    def __init__(self, percent_styles: set[str]) -> None:
        self.percent_styles, self.found = percent_styles, CellFormats()
        self.formulas: dict[int, list[int]] = defaultdict(list)
        self.cell: dict[str, str] = {}
        self.row = self.column = 0
        self.tag = self.value = ""
        self.is_formula = self.has_results = False

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        self.tag = tag = tag.rpartition(":")[2]
        if tag == "row":
            self.row, self.column = int(attributes.get("r", self.row + 1)), 0
        elif tag == "c":
            letters = attributes.get("r", "").rstrip("0123456789")
            self.column = column_number(letters) or self.column + 1
            self.cell, self.value, self.is_formula = attributes, "", False
        elif tag == "f":
            self.is_formula = True

    def text(self, text: str) -> None:
        if self.tag == "v":
            self.value += text.strip()

    def end(self, tag: str) -> None:
        if tag.rpartition(":")[2] != "c":
            return
        kind, position = self.cell.get("t", "n"), self.column - 1
        if self.value and kind == "n" and self.cell.get("s", "0") in self.percent_styles:
            self.found.percentages[position].append(self.row)
        if self.is_formula:
            self.formulas[position].append(self.row)
            # A formula that gave empty text has the kind "str", and has been calculated.
            if kind != "n" or self.value not in ("", "0"):
                self.has_results = True
            elif not self.value:
                self.found.uncalculated[position].append(self.row)
