"""Measures an .xlsx file before it is read: a small one can stand for billions of cells."""

from __future__ import annotations

import zipfile
from functools import lru_cache
from pathlib import Path
from xml.parsers import expat

from clinaudit.errors import InputError
from clinaudit.tables import limits

_REMEDY = "Delete stray cells far from the table, or save the sheet as CSV or Parquet."


def check_cells(name: str, count: int) -> None:
    """Refuse a sheet with too many cells."""
    limits.check(name, count, limits.MAX_SHEET_CELLS, "cells in a sheet", _REMEDY)


def check_archive(path: Path, name: str) -> None:
    """Refuse a workbook that would unpack, or spread over a sheet, past the limits."""
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        if not any(member.filename.lower().endswith("workbook.xml") for member in members):
            raise InputError(f"{name} is not an .xlsx workbook. Unpack it, or save it as .xlsx.")
        unpacked = sum(member.file_size for member in members)
        limits.check(name, unpacked, limits.MAX_WORKBOOK_BYTES, "unpacked bytes", _REMEDY)
        text_lengths: list[int] = []
        for member in sorted(members, key=lambda m: "sharedstrings" not in m.filename.lower()):
            if member.filename.lower().endswith(".xml"):
                check, parser = _SizeCheck(name, text_lengths), expat.ParserCreate()
                parser.buffer_text = True
                parser.StartElementHandler, parser.CharacterDataHandler = check.start, check.text
                with archive.open(member) as part:
                    while chunk := part.read(2**22):
                        parser.Parse(chunk)


@lru_cache(maxsize=limits.MAX_COLUMNS)
def column_number(letters: str) -> int:
    """1 for column A and 27 for AA; 0 for no letters."""
    return sum((ord(x) - 64) * 26**power for power, x in enumerate(reversed(letters.upper())))


class _SizeCheck:
    """Follows one XML part: the rectangle that filled cells span, and the text they repeat."""

    def __init__(self, name: str, text_lengths: list[int]) -> None:
        self.name, self.text_lengths = name, text_lengths
        self.row = self.column = self.height = self.width = self.characters = 0
        self.tag = ""
        self.in_texts = self.is_shared = False

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        self.tag = tag = tag.rpartition(":")[2]
        if tag == "c":
            place = attributes.get("r", "")[:20]
            letters = place.rstrip("0123456789")
            self.column = column_number(letters) or self.column + 1
            self.row = int(place[len(letters) :] or self.row)
            self.is_shared = attributes.get("t") == "s"
        elif tag in ("v", "is") and (self.row > self.height or self.column > self.width):
            self.height, self.width = max(self.height, self.row), max(self.width, self.column)
            check_cells(self.name, self.height * self.width)
        elif tag == "row":
            self.row, self.column = int(attributes.get("r", self.row + 1)), 0
        elif tag == "si":
            self.text_lengths.append(0)
            self.in_texts = True
            check_cells(self.name, len(self.text_lengths))
        elif tag == "sst":
            check_cells(self.name, int(attributes.get("uniqueCount", 0)))

    def text(self, text: str) -> None:
        if self.in_texts:
            self.text_lengths[-1] += len(text)
        elif self.tag == "v" and self.is_shared and text.isdecimal():
            self.characters += sum(self.text_lengths[int(text) : int(text) + 1])
            limit = limits.MAX_WORKBOOK_BYTES
            limits.check(self.name, self.characters, limit, "characters in a sheet", _REMEDY)
