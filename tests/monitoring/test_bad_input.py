"""Bad input gets a message that names the cause, and never a patient's date."""

import re

import numpy as np
import pandas as pd
import pytest

from clinaudit import InputError


@pytest.fixture(scope="module")
def table(visits):
    return visits(5, 40).reset_index(drop=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reference_until": None}, "Give one reference"),
        ({"reference": "approved"}, "Give one reference"),
        ({"reference": "nowhere", "reference_until": None}, "nowhere"),
        ({"reference_until": "2023-12-31"}, "reference period is empty.*ends on 2024-01-31"),
        ({"reference_until": "2024-01-20"}, "reference period is empty"),
        ({"reference_until": "2024-05-31"}, "nothing to monitor.*before 2024-05-01"),
        ({"reference_until": "03/04/2024"}, "must be a date written as YYYY-MM-DD"),
        ({"reference_until": "2024-02-30"}, "must be a date written as YYYY-MM-DD"),
        ({"until": "2023-06"}, "every row is dated after"),
        ({"until": "2024-02"}, "nothing to monitor"),
        ({"every": "fortnight"}, "week, month or quarter; got 'fortnight'"),
        ({"date": "dya"}, "Did you mean 'day'"),
        ({"date": ["day"]}, "takes the name of a column"),
        ({"date": "marker"}, "holds numbers"),
        ({"date": "ward"}, "is not a date"),
        ({"date_order": "ddmm"}, "dmy, mdy or ymd"),
        ({"outcome_delay": "30"}, "unit"),
        ({"outcome_delay": "-3d"}, "outcome_delay"),
        ({"complete": 95}, "at most 1, such as 0.95"),
        ({"false_alarm_rate": 5}, "at most 0.5, such as 0.05"),
        ({"false_alarm_rate": 0}, "above 0"),
        ({"groups": "day"}, "is the date"),
    ],
)
def test_a_bad_option(watch, table, options, message):
    with pytest.raises(InputError, match=message):
        watch(table, **options)


def one(cell):
    return lambda days: days.mask(days.index == 150, cell)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (one("2024-04-17T10:00+02:00"), {}, "row 150.*has a time zone, unlike"),
        (one("2024-04-37"), {}, "row 150.*is not a date"),
        (one("2042-04-17"), {}, "row 150.*more than a year after"),
        (one("1924-04-17"), {}, "row 150.*more than a year before"),
        (lambda x: x.mask(x.index > 190, "9999-12-31"), {}, "limit is 600"),
        (lambda x: "07/" + x.str[5:7] + "/2024", {}, "day and month could be swapped"),
        (lambda x: x.str[:7], {"every": "week"}, "only each row's month"),
        (lambda x: None, {}, "is blank"),
    ],
)
def test_a_bad_column_of_dates(watch, table, change, options, message):
    with pytest.raises(InputError, match=message) as error:
        watch(table.assign(day=change(table["day"])), **options)
    assert not re.search(r"04-[13]7|07/0", str(error.value))


def test_the_order_of_day_and_month_can_be_given(watch, table):
    days = "07/" + table["day"].str[5:7] + "/2024"
    assert [x["n"] for x in watch(table.assign(day=days), date_order="dmy")["periods"]] == [40] * 5


def test_a_word_for_an_awaited_outcome_must_be_declared(watch, table):
    table = table.assign(ill=table["ill"].astype(object).mask(table.index >= 160, "pending"))
    with pytest.raises(InputError, match="missing='pending'"):
        watch(table)
    assert watch(table, missing="pending")["periods"][-1]["outcomes"] == "incomplete"


def test_three_outcomes_are_refused(watch, table):
    grade = np.resize(["low", "middle", "high"], len(table))
    options = {"protocol": None, "protocol_column": "rule", "risks": None, "threshold": None}
    with pytest.raises(InputError, match="needs two outcomes"):
        watch(table.assign(ill=grade, rule=grade, m=grade), predictions="m", **options)


def test_too_many_counts_are_refused(watch, visits):
    table = visits(30, 100)
    with pytest.raises(InputError, match="limit is 600,000"):
        watch(table.assign(unit=np.arange(3000) % 150), every="week", groups="unit")


def test_a_series_in_another_order_is_refused(watch, table):
    with pytest.raises(InputError, match=r"order|index"):
        watch(table, truth=pd.Series(table["ill"])[::-1])
