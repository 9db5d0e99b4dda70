"""What each survey tool puts around the answers: extra header rows, previews, progress flags."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd

from clinaudit.errors import InputError
from clinaudit.tables import MissingValues, find_column, label_key, name_key, open_table

MAX_RESPONSES = 200_000
MAX_COLUMNS = 5_000

TOOLKIT, REDCAP = "SUS Analysis Toolkit", "REDCap"
# A tool is known by any one of its sets of columns.
_TELLTALE_COLUMNS = {
    "Qualtrics": ({"responseid", "finished"}, {"startdate", "enddate"}, {"distributionchannel"}),
    "LimeSurvey": ({"submitdate"}, {"datesubmitted"}),
    "Microsoft Forms": ({"starttime", "completiontime"},),
    TOOLKIT: ({"question1", "question10", "system"},),
    "Google Forms": ({"timestamp"},),
}
_FORM_STATUS = re.compile(r"[\w ]+[_ ]complete|complete\?.{0,6}")
# Qualtrics joins these words with others, as in "Imported Spam". As digits, a status is a sum of
# flags, of which 1 is a preview, 2 a test and 8 spam.
_NOT_GENUINE = re.compile(r"\b(preview|test|spam)\b")
_NOT_GENUINE_FLAGS = 1 | 2 | 8


@dataclass(frozen=True)
class RedcapDictionary:
    """A REDCap data dictionary: each field's wording, and its choices as code → label."""

    wording: Mapping[str, str] = field(default_factory=dict)
    choices: Mapping[str, Mapping[str, str]] = field(default_factory=dict)

    @classmethod
    def read(cls, source: object, encoding: str | None = None) -> RedcapDictionary:
        """Read a dictionary from a file or a table."""
        table = open_table(source, as_text=True, encoding=encoding)
        fields = table.read().fillna("").astype(str)
        # REDCap's API names the columns one way and its download button another.
        names = ["field_name", "field_label", "select_choices_or_calculations"]
        if names[0] not in fields:
            names = ["Variable / Field Name", "Field Label"]
            names.append("Choices, Calculations, OR Slider Labels")
        role = "a REDCap data dictionary has it"
        columns = [find_column(fields, name, role=role, source=table.name) for name in names]
        wording, choices = {}, {}
        for name, label, listed in fields[columns].itertuples(index=False):
            wording[name_key(name)] = re.sub(r"<[^<>]*>", " ", label)
            pairs = [choice.partition(",") for choice in listed.split("|") if "," in choice]
            if pairs:
                choices[name_key(name)] = {code.strip(): text.strip() for code, _, text in pairs}
        return cls(wording, choices)


@dataclass(frozen=True)
class Export:
    """A file's responses, with the question behind each column as far as the file tells."""

    source: str
    tool: str | None
    responses: pd.DataFrame
    wording: dict[str, str]
    choices: dict[str, Mapping[str, str]]

    @classmethod
    def read(
        cls,
        source: object,
        sheet: str | None,
        dictionary: RedcapDictionary,
        encoding: str | None = None,
        missing: MissingValues = None,
    ) -> Export:
        """Read a file or a table as text, and recognise the tool that wrote it."""
        table = open_table(source, sheet=sheet, as_text=True, encoding=encoding, missing=missing)
        if table.n_rows > MAX_RESPONSES or len(table.columns) > MAX_COLUMNS:
            raise InputError(
                f"{table.name} is larger than the limit for a survey, {MAX_RESPONSES:,} rows "
                f"and {MAX_COLUMNS:,} columns."
            )
        responses = table.read().rename(columns=str)
        keys = {name: name_key(name) for name in responses}
        wording = {name: dictionary.wording.get(key, name) for name, key in keys.items()}
        choices = {
            name: dictionary.choices[k] for name, k in keys.items() if k in dictionary.choices
        }
        tool = _tool(list(responses))
        if extra := _qualtrics_header_rows(responses):
            if not _is_import_row(responses.iloc[0]):
                wording |= responses.iloc[0].dropna().astype(str).to_dict()
            tool, responses = "Qualtrics", responses.iloc[extra:]
        return cls(table.name, tool, responses, wording, choices)

    def exclusions(self, items: Sequence[str]) -> pd.Series:
        """Why the tool says that each response does not count, or "" if it counts."""
        reasons = pd.Series("", index=self.responses.index, dtype=object)
        if self.tool == "Qualtrics":
            reasons[self._labels("finished") == "0"] = "unfinished"
            for column in ("status", "responsetype", "distributionchannel"):
                reasons[self._labels(column).map(_is_not_genuine).astype(bool)] = "preview"
        elif self.tool == "LimeSurvey":
            submitted = self._labels("submitdate").fillna(self._labels("datesubmitted"))
            reasons[submitted.isna() & submitted.notna().any()] = "unfinished"
        elif self.tool == REDCAP and (status := self._form_status(items)):
            reasons[~self._labels(status).isin({"2", "complete"})] = "unfinished"
        return reasons

    def _form_status(self, items: Sequence[str]) -> str | None:
        """REDCap's status column: the one named like the items, or else the next after them."""
        columns = list(self.responses)
        if columns.index(items[0]) > columns.index(items[-1]):
            columns.reverse()
        last, item = max(map(columns.index, items)), _compact_name(items[0]).rstrip("0123456789")
        later = [_compact_name(x) for x in columns[last:] if _FORM_STATUS.fullmatch(name_key(x))]
        named = f"{item}complete"
        return named if named in map(_compact_name, columns) else next(iter(later), None)

    def _labels(self, key: str) -> pd.Series:
        """A column's values in a comparable spelling; all missing if there is no such column."""
        name = next((name for name in self.responses if _compact_name(name) == key), None)
        cells = [None] * len(self.responses) if name is None else self.responses[name]
        return pd.Series(map(label_key, cells), index=self.responses.index, dtype=object)


def _is_not_genuine(status: object) -> bool:
    text = str(status)
    return bool(int(text) & _NOT_GENUINE_FLAGS if text.isdecimal() else _NOT_GENUINE.search(text))


def _compact_name(name: object) -> str:
    return re.sub("[ _]", "", name_key(name))


def _tool(columns: list[str]) -> str | None:
    names = set(map(_compact_name, columns))
    known = (tool for tool, sets in _TELLTALE_COLUMNS.items() if any(x <= names for x in sets))
    statuses = [key for key in map(name_key, columns) if _FORM_STATUS.fullmatch(key)]
    # Without REDCap's identifier, "Training complete" is an ordinary question.
    redcap = any("recordid" in names or not key.endswith(" complete") for key in statuses)
    return next(known, REDCAP if redcap else None)


def _is_import_row(row: pd.Series) -> bool:
    return any("importid" in name_key(cell)[:14] for cell in row)


def _qualtrics_header_rows(responses: pd.DataFrame) -> int:
    """Under its header, Qualtrics has a row of questions and, in CSV, a row of JSON."""
    for position in range(min(2, len(responses))):
        if _is_import_row(responses.iloc[position]):
            return position + 1
    first = set(map(_compact_name, responses.iloc[0]))
    return int(len(first & {"startdate", "finished", "responseid"}) > 1)
