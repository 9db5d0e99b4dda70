"""``encoding`` and ``missing``, in every format."""

import gzip
import pickle

import numpy as np
import pandas as pd
import pytest

from clinaudit import InputError
from clinaudit.tables import open_table, read_table

TEXT = "Größe;Ort\n" + "".join(f"{n},5;Zürich\n" for n in range(3000))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_file_is_read_in_the_encoding_given(encoding, pack, tmp_path, monkeypatch):
    monkeypatch.setattr("clinaudit.tables.delimited.BLOCK_BYTES", 10_000)
    (tmp_path / "t.csv").write_bytes(pack(TEXT.encode(encoding)))
    parts = list(open_table(tmp_path / "t.csv", encoding=encoding).partitions())
    frame = pd.concat(pickle.loads(pickle.dumps(part)).read() for part in parts)
    assert len(parts) > 1
    assert frame["Größe"].tolist() == [n + 0.5 for n in range(3000)]
    assert set(frame["Ort"]) == {"Zürich"}


@pytest.mark.parametrize(
    ("encoding", "message"),
    [
        (None, "line 1: not UTF-8 text. Give its encoding: encoding='cp1252'"),
        ("ascii", "is not ascii text"),
        ("klingon", "'klingon', which is not an encoding"),
        ("hex", "'hex', which is not an encoding"),
    ],
)
def test_a_wrong_encoding_is_refused(encoding, message, tmp_path):
    (tmp_path / "t.csv").write_bytes(TEXT.encode("cp1252"))
    with pytest.raises(InputError, match=message):
        open_table(tmp_path / "t.csv", encoding=encoding)


@pytest.mark.parametrize("kind", ["csv", "excel", "parquet", "memory"])
def test_markers_are_missing_in_every_format(kind, tmp_path):
    source = frame = pd.DataFrame(
        {"age": [40, -99, 990], "bmi": [-99.0, 25.5, -99.5], "y": ["yes", " unk", "UNKNOWN"]}
    )
    if kind != "memory":
        source = tmp_path / f"t.{kind.replace('excel', 'xlsx')}"
        getattr(frame, f"to_{kind}")(source, index=False)
    read = read_table(source, missing=["UNK", "-99"])
    np.testing.assert_array_equal(read["age"], [40, np.nan, 990])
    np.testing.assert_array_equal(read["bmi"], [np.nan, 25.5, -99.5])
    assert read["y"].isna().tolist() == [False, True, False]
    assert frame["age"].tolist() == [40, -99, 990]


def test_a_marker_leaves_a_column_numeric_and_every_row_in_place(tmp_path):
    (tmp_path / "t.csv").write_text("a;b\n1,5;2\nn.d.;n.d.\n999,0;3\n")
    read = read_table(tmp_path / "t.csv", missing=["n.d.", 999])
    np.testing.assert_array_equal(read, [[1.5, 2], [np.nan, np.nan], [np.nan, 3]])
