"""Which columns become features, and when patients are seen to repeat. The data are synthetic."""

import numpy as np
import pandas as pd
import pytest

from clinaudit import InputError
from clinaudit.cohort.features import choose_features
from clinaudit.cohort.groups import split_groups
from clinaudit.cohort.labels import match_labels
from clinaudit.cohort.patients import identify_patients
from clinaudit.cohort.repeats import Repeats
from clinaudit.rules.evaluation.columns import Columns

N = 300
RNG = np.random.default_rng(0)
EVEN = 150_000 + RNG.choice(300_000, N, replace=False)
WHO = np.arange(N) // 5


def choose(columns, **options):
    return choose_features(Columns(pd.DataFrame(columns)), None, {"y": "the truth"}, **options)


@pytest.mark.parametrize(
    ("values", "stays"),
    [
        (RNG.normal(250_000, 60_000, N).round(), True),
        (np.exp(RNG.normal(10, 2, N)).round(), True),
        (RNG.normal(3300, 500, N).round(), True),
        (RNG.integers(20, 90, N), True),
        (EVEN, True),  # as evenly spread as record numbers, but the truth follows it
        (RNG.permutation(EVEN), False),
        (RNG.permutation(N), False),
        (4_000_000 + RNG.choice(9000, N, replace=False), False),
        (RNG.choice(["North", "South", "East"], N), True),
        (RNG.choice([f"Ward {i}" for i in range(12)], N), True),
        ([f"Person{'x' * i}" for i in WHO], False),
        ([f"0{1 + i % 9}/03/1950" for i in range(N)], False),
        ([f"Note {i}" if i % 10 == 0 else "none" for i in range(N)], False),
    ],
)
def test_measurements_and_categories_stay_whatever_the_header(values, stays):
    assert choose({"y": EVEN < 220_000, "v": values}).used == ["v"] * stays


def test_a_number_that_a_model_reads_stays():
    columns = {"y": np.arange(N) % 2, "v": RNG.permutation(EVEN)}
    assert choose(columns, inputs=["v"]).used == ["v"]


@pytest.mark.parametrize("seed", range(5))
def test_the_choice_does_not_follow_the_order_of_rows_or_columns(seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"y": WHO % 2, "a": 132_500 + 7 * WHO, "b": [f"K{i:03}" for i in WHO]})
    table = table.assign(row=np.arange(N) * 3, plt=np.sort(EVEN), x=rng.normal(size=N))
    first, second = choose(table), choose(table.sample(frac=1, random_state=seed).iloc[:, ::-1])
    assert sorted(first.used) == sorted(second.used) == ["plt", "x"]
    assert (first.left_out, first.cautions) == (second.left_out, second.cautions)
    assert first.repeats.count == 60


def test_identifiers_that_are_equal_only_as_numbers_do_not_repeat():
    ids = [float(f"{site}.{number}") for site in range(1, 6) for number in range(1, 21)]
    assert choose({"y": np.arange(100) % 3 == 0, "patient_id": ids}).cautions == []


def test_copies_of_a_row_multiply_the_variance_by_their_number():
    assert Repeats("id", WHO, []).design_effect(1.0 * (WHO % 3 == 0)) == pytest.approx(5)


@pytest.mark.parametrize(
    "identifiers",
    [
        ["1.23456E+11", "1.23457E+11"],
        ["1,23E+08", "7"],
        ["123456000000", "123457000000", "123458000000"],
        ["1234567890123450", "1234567890123460", "1234567890123470"],
        [1.2345678901234567e17, 1.0],
        np.array([20_000_001, 5], dtype="float32"),
    ],
)
def test_rounded_identifiers_are_refused(identifiers):
    with pytest.raises(InputError, match="rounded the identifiers in 'id'"):
        identify_patients(pd.Series(identifiers, name="id"))


def test_exact_identifiers_in_scientific_notation_pass():
    assert identify_patients(pd.Series(["1e+05", "1.23456789012E+11", "100001"])).count == 3


@pytest.mark.parametrize("unknown", ["UNK", "?", "Pending", "lost to follow-up"])
@pytest.mark.parametrize("positive", ["1", None])
def test_an_unknown_outcome_is_no_class(unknown, positive):
    with pytest.raises(InputError, match="leave those rows out with missing="):
        match_labels(["0", "1", unknown], {"Model": ["0", "1"]}, positive)


@pytest.mark.parametrize("labels", [["0", "1", "99"], ["1", "2", "3", "unknown"]])
def test_what_may_be_a_real_class_is_only_queried(labels):
    (caution,) = match_labels(labels, {}, "1").cautions
    assert f"missing='{labels[-1]}'" in caution


def test_rare_values_share_one_group():
    wards = ["North"] * 50 + ["Far away"] * 4 + ["Elsewhere"] * 2 + [None]
    groups = split_groups(pd.DataFrame({"ward": wards}), ["ward"], "t")["ward"]
    counts = [("North", 50), ("(rare values)", 6), ("(missing)", 1)]
    assert list(groups.value_counts(sort=False).items()) == counts
