"""Tells which rows belong to one patient.

Identifiers are compared by ``tables.identifier_keys``. Open the table with
``Table.with_identifiers`` first, or ``1.10`` is read as the number 1.1.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clinaudit._typing import Codes
from clinaudit.errors import InputError, quoted
from clinaudit.tables import identifier_keys

Hashes = NDArray[np.uint64]

ROLE = "the patient's identifier"

_SCIENTIFIC = r"^\d[.,]?(\d*)([eE])\+(\d{2})$"


@dataclass(frozen=True)
class Patients:
    """``codes`` numbers each row's patient from 0, in order of first appearance."""

    codes: Codes
    count: int
    cautions: list[str]


def identify_patients(column: pd.Series) -> Patients:
    """The patients in a column of identifiers. A row without one is a patient of its own."""
    hashes, blank = patient_hashes(column, np.arange(len(column)))
    codes, distinct = pd.factorize(hashes)
    return Patients(codes, len(distinct), [*blank_cautions(column.name, blank, len(column))])


def patient_hashes(column: pd.Series, positions: Codes) -> tuple[Hashes, int]:
    """For a partition: a hash of each row's patient, and how many rows have no identifier.

    ``positions`` are the rows' places in the whole table, which tell those rows apart.
    """
    refuse_rounded(column.drop_duplicates())
    return identifier_hashes(column, positions)


def identifier_hashes(column: pd.Series, positions: Codes) -> tuple[Hashes, int]:
    """As `patient_hashes`, for a column that the user did not name, so that nothing is refused."""
    codes, values = pd.factorize(column)
    keys = np.asarray(values) if column.dtype.kind in "iuf" else identifier_keys(values)
    blank = np.append(pd.isna(keys), True)[codes]
    hashes = np.append(pd.util.hash_array(keys, categorize=False), np.uint64(0))[codes]
    # The top bit keeps a position from hashing like an identifier that is the same number.
    hashes[blank] = pd.util.hash_array(positions[blank].astype(np.uint64) + np.uint64(2**63))
    return hashes, int(blank.sum())


def refuse_rounded(identifiers: pd.Series) -> None:
    """Refuse identifiers whose last digits are lost, since different patients then share one."""
    if identifiers.dtype.kind == "f":
        exact = 2.0 ** (np.finfo(identifiers.to_numpy().dtype).nmant + 1)
        if (identifiers.abs() > exact).any():
            raise _rounded(identifiers.name)
    if identifiers.dtype.kind in "iuf":
        identifiers = identifiers[identifiers >= 1e11].astype("int64")
    text = identifiers.dropna().astype("string").str.strip()
    # Excel shows 123456789012 as 1.23457E+11, and saves what it shows. R's 1e+05 is exact.
    parts = text[text.str.contains("+", regex=False)].str.extract(_SCIENTIFIC).dropna()
    exponents = parts[2].astype(int)
    cut = (parts[0].str.len() < exponents) & ((parts[1] == "E") | (exponents >= 11))
    # Opened again, it is 123457000000. A cell holds 15 digits, and zeros in place of any more.
    long = text[text.str.len() >= 12].drop_duplicates()
    padded = len(long) >= 3 and long.str.fullmatch(r"\d{6}0{6,}(\.0+)?|\d{15}0+(\.0+)?").all()
    if cut.any() or padded:
        raise _rounded(identifiers.name)


def _rounded(column: object) -> InputError:
    return InputError(
        f"A spreadsheet or another program has rounded the identifiers in {quoted(column)}, so "
        "different patients would count as one. Export the table again with that column as text."
    )


def blank_cautions(column: object, blank: int, rows: int) -> Iterator[str]:
    """The warning for ``blank`` of ``rows`` rows that have no identifier, if there are any."""
    if blank:
        yield (
            f"{quoted(column)} is missing in {blank:,} of {rows:,} rows. "
            "Each of them counts as a patient of its own."
        )
