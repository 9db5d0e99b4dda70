import datetime as dt

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from clinaudit.errors import InputError
from clinaudit.tables import open_table
from clinaudit.tables import table as table_module
from clinaudit.tables.durations import duration
from clinaudit.tables.times import check_comparable, time_column

MOMENT = dt.datetime(2024, 3, 14, 15, 9, tzinfo=dt.UTC).timestamp()
MIDNIGHT = dt.datetime(2024, 3, 14, tzinfo=dt.UTC).timestamp()


def read(cells, order=None, **options):
    table = open_table({"when": cells})
    column = time_column(table, "when", order)
    return np.concatenate([column.read(x.read()["when"], **options) for x in table.partitions()])


@pytest.mark.parametrize(
    "cell",
    [
        "2024-03-14 15:09",
        "2024-03-14T15:09:00.000",
        "2024-03-14 15:09:00.0000000",
        "2024/3/14 15:09",
        "14/03/2024 15:09",
        "14.03.2024 15:09:00",
        "3/14/2024 3:09 PM",
        "3/14/24 15:09",
        "14-Mar-24 15:09",
        "14MAR2024:15:09:00",
        "March 14, 2024 3:09pm",
        "2024-03-14T15:09Z",
        "2024-03-14 15:09:00 UTC",
        "2024-03-14 10:09:00-05",
        "14/03/2024 20:39 +05:30",
        202403141509,
        20240314150900,
        dt.datetime(2024, 3, 14, 15, 9),
        pd.Timestamp("2024-03-14 16:09", tz="Europe/Paris"),
    ],
)
def test_every_spelling_is_the_same_moment(cell):
    np.testing.assert_array_equal(read([cell, None]), [MOMENT, np.nan])


def test_days_months_and_arrow_columns():
    for cell in ("2024-03-14", 20240314, dt.date(2024, 3, 14), "14 March 2024"):
        assert read([cell]) == [MIDNIGHT]
    assert read(["2024-03"]) == [MIDNIGHT - 13 * 86400]
    assert read(["3/14/2024 12:00 AM"]) == [MIDNIGHT]
    stamps = pd.Series([dt.datetime(2024, 3, 14)], dtype=pd.ArrowDtype(pa.timestamp("s")))
    assert read(stamps) == [MIDNIGHT]


@pytest.mark.parametrize("numbers", [[0, 60, 2024], [2024.5, 2024.1], [1710428940], [-1.5, 3.25]])
def test_numbers_stay_numbers(numbers):
    assert read(numbers).tolist() == numbers


def test_offsets_may_differ_and_local_keeps_the_clock():
    cells = ["2024-03-31 01:30+01:00", "2024-03-31 03:30+02:00"]
    assert np.diff(read(cells)) == [3600]
    assert np.diff(read(cells, local=True)) == [7200]


def test_the_order_comes_from_the_whole_column(monkeypatch):
    monkeypatch.setattr(table_module, "PARTITION_ROWS", 2)
    times = read(["01/03/2024", "02/03/2024", "14/03/2024"])
    assert times.tolist() == [MIDNIGHT - 13 * 86400, MIDNIGHT - 12 * 86400, MIDNIGHT]
    assert read(["03/04/2024"], "dmy") - read(["03/04/2024"], "mdy") == 30 * 86400
    assert read(["24/03/14"], "ymd") == [MIDNIGHT]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["03/04/1987", "05/04/1987"], "day and month could be swapped.*date_order='dmy'"),
        (["14/03/24"], "day and year could be swapped"),
        (["13/04/1987", "14/04/1987", "04/15/1987"], "row 2.*day comes first"),
        (["1987-03-04 10:00", "1987-03-04 11:00Z"], "row 1.*has a time zone"),
        (["1987-03-04 10:00Z", "1987-03-04 11:00"], "row 1.*has no time zone"),
        (["1987-03-04 10:00 EST"], "row 0.*is not a date"),
        (["1987-02-28", "1987-02-30"], "row 1.*'####-##-##' is not a date"),
        (["1", "2", "1987-02-03"], "row 2.*is not a number"),
        (["10:30"], "is not a date"),
        ([None, "NA"], "is blank"),
    ],
)
def test_doubtful_times_are_refused_without_showing_them(cells, message):
    with pytest.raises(InputError, match=message) as error:
        read(cells)
    assert "1987" not in str(error.value)


def test_columns_must_be_comparable():
    table = open_table({"n": [1], "local": ["2024-03-14"], "utc": ["2024-03-14 10:00Z"]})
    numbers, local, utc = (time_column(table, name) for name in table.columns)
    check_comparable(local, local)
    with pytest.raises(InputError, match="holds numbers"):
        check_comparable(numbers, local)
    with pytest.raises(InputError, match="'utc', have a time zone"):
        check_comparable(local, utc)


def test_durations():
    assert duration("1.5 Hours", "window", dates=True) == 5400
    assert duration(dt.timedelta(minutes=2), "window", dates=False, unit="minutes") == 2
    assert duration(720, "window", dates=False) == 720
    assert duration(0, "snooze", dates=True, zero=True) == 0


@pytest.mark.parametrize(
    ("value", "dates", "message"),
    [
        (12, True, "with no unit"),
        ("12h", False, "time_unit"),
        ("30m", True, "Use s, min"),
        ("5ms", True, "Use s, min"),
        ("-1h", True, "above 0"),
        (0, False, "above 0"),
        (float("nan"), False, "above 0"),
    ],
)
def test_doubtful_durations_are_refused(value, dates, message):
    with pytest.raises(InputError, match=message):
        duration(value, "window", dates=dates)
