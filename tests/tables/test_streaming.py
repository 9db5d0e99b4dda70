import hashlib
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from clinaudit.errors import ClinauditWarning, InputError
from clinaudit.tables import open_table, read_table, to_numbers

N = 3000


@pytest.fixture
def small_partitions(monkeypatch):
    monkeypatch.setattr("clinaudit.tables.delimited.BLOCK_BYTES", 10_000)
    monkeypatch.setattr("clinaudit.tables.columnar.PARTITION_ROWS", 200)
    monkeypatch.setattr("clinaudit.tables.table.PARTITION_ROWS", 200)


@pytest.fixture
def cohort():
    """Its last row alone has a gap, a fraction, and a word among digits."""
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "age": pd.array([*rng.integers(20, 90, N - 1), None], dtype="Int64"),
            "dose": [*rng.integers(0, 9, N - 1), 0.5],
            "code": [*map(str, range(N - 1)), "x"],
            "note": rng.choice(["plain", 'said "no", twice', "two\r\nlines"], N),
        }
    )


WRITERS = {
    "a.csv": lambda frame, path: frame.to_csv(path, index=False, lineterminator="\r\n"),
    "a.csv.gz": lambda frame, path: frame.to_csv(path, index=False),
    "groups.parquet": lambda frame, path: frame.to_parquet(path, row_group_size=70),
    "one-group.parquet": lambda frame, path: frame.to_parquet(path),
    "bare.parquet": lambda f, path: f.to_parquet(path, row_group_size=500, write_statistics=False),
}


@pytest.mark.parametrize("name", WRITERS)
def test_partitions_cover_the_table_with_steady_types(tmp_path, small_partitions, cohort, name):
    WRITERS[name](cohort, tmp_path / name)
    table = open_table(tmp_path / name)
    partitions = [pickle.loads(pickle.dumps(part)) for part in table.partitions()]
    frames = [part.read() for part in partitions]
    assert len(frames) > 5
    assert [part.start for part in partitions] == list(np.cumsum([0, *map(len, frames)][:-1]))
    assert len({tuple(map(str, frame.dtypes)) for frame in frames}) == 1
    assert str(frames[0]["note"].dtype) == "category"
    whole = table.read()
    first = 1 if name.endswith("parquet") else 2
    assert table.n_rows == N
    assert list(whole.index) == list(range(first, first + N))
    for column in ("code", "note", "dose"):
        assert whole[column].tolist() == cohort[column].tolist()
    np.testing.assert_array_equal(whole["age"], cohort["age"].to_numpy(float, na_value=np.nan))
    assert list(table.read(["note", "age"])) == ["note", "age"]
    assert len(table.read([])) == N


@pytest.mark.parametrize("name", ["a.csv", "groups.parquet"])
def test_a_partition_is_a_reference_that_notices_change(tmp_path, small_partitions, cohort, name):
    WRITERS[name](cohort, tmp_path / name)
    partition = list(open_table(tmp_path / name).partitions())[1]
    assert len(pickle.dumps(partition)) < 1500
    WRITERS[name](cohort[5:], tmp_path / name)
    with pytest.raises(InputError, match="changed while it was being read"):
        partition.read()


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz"])
def test_a_process_parses_a_file_once(tmp_path, small_partitions, cohort, name, monkeypatch):
    monkeypatch.setattr("clinaudit.tables.spool.MEMORY_BYTES", 1000)
    WRITERS[name](cohort, tmp_path / name)
    table = open_table(tmp_path / name)
    in_workers = [pickle.loads(pickle.dumps(part)).read() for part in table.partitions()]
    monkeypatch.delattr("pyarrow.csv.read_csv")
    pd.testing.assert_frame_equal(table.read(), pd.concat(in_workers))


def test_a_late_fault_gets_its_row(tmp_path, small_partitions):
    (tmp_path / "a.csv").write_text("a,b\n" + '1,"x\ny"\n' * N + "1,2,3\n")
    with pytest.raises(InputError, match=f"row {N + 2}: 3 cells"):
        open_table(tmp_path / "a.csv")


def test_tables_in_memory_agree():
    columns = {"age": [50, None], "sex": ["f", "m"], "risk": [0.25, 0.5]}
    pandas = pd.DataFrame(columns, index=[7, 7])
    for source in (pandas, pl.DataFrame(columns), pa.table(columns), columns):
        table = open_table(source)
        pd.testing.assert_frame_equal(table.read(), pd.DataFrame(columns))
        assert table.sha256 == {}
        assert table.read(["sex"]).shape == (2, 1)
        assert read_table(source, as_text=True)["risk"].tolist() == ["0.25", "0.5"]
    assert list(pandas.index) == [7, 7]


def test_a_named_index_becomes_a_column():
    assert list(read_table(pd.DataFrame({"id": [4], 0: [1]}).set_index("id"))) == ["id", "0"]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (np.zeros((2, 2)), "got ndarray"),
        (pd.Series([1]), "got Series"),
        (pd.DataFrame({"a": []}), "has no rows"),
    ],
)
def test_what_is_not_a_table_is_refused(source, message):
    with pytest.raises(InputError, match=message):
        open_table(source)


def test_parquet_types_keep_their_values(tmp_path):
    columns = {
        "decimal": [Decimal("29.9"), None],
        "single": pa.array([29.9, 0.000986], pa.float32()),
        "long id": [2**62 + 1, None],
        "flag": [True, None],
        "bytes": [b"f", None],
        "nested": [[1], [2]],
    }
    pq.write_table(pa.table(columns), tmp_path / "a.parquet")
    with pytest.warns(ClinauditWarning, match="left out.*'nested'"):
        table = open_table(tmp_path / "a.parquet")
    frame = table.read()
    assert frame.loc[1, ["decimal", "long id", "bytes"]].tolist() == [29.9, str(2**62 + 1), "f"]
    assert to_numbers(frame["single"]).tolist() == [29.9, 0.000986]
    np.testing.assert_array_equal(to_numbers(frame["flag"]), [1, np.nan])
    digest = hashlib.sha256((tmp_path / "a.parquet").read_bytes()).hexdigest()
    assert table.sha256 == {"a.parquet": digest}


def test_bad_parquet_is_named(tmp_path):
    path = tmp_path / "a.parquet"
    pq.write_table(pa.table({"note": ["x" * 100_001]}), path)
    with pytest.raises(InputError, match="'note', is over the limit"):
        read_table(path)
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(InputError, match="cannot be read as Parquet"):
        read_table(path)


@pytest.mark.parametrize("copies", [1, N])
def test_the_cells_as_written_need_no_second_parse(tmp_path, small_partitions, copies, monkeypatch):
    (path := tmp_path / "a.csv").write_text("a,a,,,b\n" + "1.50, x ,UNK,,NA\n,,,,\n" * copies)
    table, expected = open_table(path, missing="UNK"), read_table(path, as_text=True)
    monkeypatch.delattr("pyarrow.csv.read_csv")
    pd.testing.assert_frame_equal(table.as_written().read(), expected)
    assert expected.iloc[0].tolist() == ["1.50", " x ", "UNK", "NA"]


def test_the_first_of_two_late_faults_is_named(tmp_path, small_partitions):
    rows = b"1,2\n" * N
    (tmp_path / "a.csv").write_bytes(b"a,b\n" + rows + b"\xff,2\n" + rows + b'"1,2\n')
    with pytest.raises(InputError, match=f"line {N + 2}: not UTF-8"):
        open_table(tmp_path / "a.csv")
