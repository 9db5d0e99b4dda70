"""The guaranteed threshold, against the order statistics that SciPy's binomial law names."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import beta, binom

from clinaudit import InputError, mend
from clinaudit.mending.guarantee import Promise

shares = st.sampled_from([0.5, 0.6, 0.8, 0.9, 0.95, 0.99])


def expected(risks, keep=0.95, confidence=0.95):
    n = len(risks)
    allowed = np.flatnonzero(binom.cdf(np.arange(n), n, 1 - keep) <= 1 - confidence + 1e-12)
    return np.sort(risks)[allowed[-1]] if len(allowed) else None


def caught(table):
    return table[(table["glucose"] >= 126) & (table["ill"] == 1)]


def guaranteed(table, protocol, **options):
    result = mend(table, protocol=protocol, truth="ill", risks="risk", **options)
    return result, result["models"]["risk"]["remedies"]["threshold"]


def said(result, code):
    return " ".join(x["text"] for x in result["findings"] if x["code"] == code)


@pytest.mark.parametrize(("n", "rank"), [(58, None), (59, 0), (100, 1), (200, 4)])
def test_the_published_ranks(n, rank):
    assert Promise(0.95, 0.95).rank(np.ones(n, bool)) == rank


@given(st.integers(1, 400), shares, shares)
def test_the_rank_is_the_highest_that_keeps_the_promise(n, keep, confidence):
    # The share of future risks below the r-th smallest of n has the law Beta(r, n + 1 − r).
    holds = beta.cdf(1 - keep, np.arange(1, n + 1), np.arange(n, 0, -1)) >= confidence - 1e-12
    promise = Promise(keep, confidence)
    assert promise.rank(np.ones(n, bool)) == (holds.sum() - 1 if holds.any() else None)
    assert holds.any() == (n >= promise.cases_needed)


@given(st.lists(st.tuples(st.integers(0, 9), st.booleans()), min_size=3, max_size=9))
def test_no_outcome_of_the_censored_would_give_a_lower_threshold(rows):
    risks, is_case = (np.array(x) for x in zip(*rows, strict=True))
    if (found := Promise(0.5, 0.6).thresholds(risks / 10, is_case)) is None:
        assert is_case.sum() < 2
        return
    for hidden in product([False, True], repeat=(~is_case).sum()):
        cases = is_case.copy()
        cases[~is_case] = hidden
        assert found[0] <= expected(risks[cases] / 10, 0.5, 0.6)


@pytest.mark.parametrize(("keep", "confidence"), [(0.95, 0.95), (0.8, 0.99), (0.9, 0.5)])
def test_the_threshold_is_an_order_statistic_of_the_caught_cases(
    patients, protocol, keep, confidence
):
    table = patients()
    _, found = guaranteed(table, protocol, keep=keep, confidence=confidence)
    assert found["value"] == expected(caught(table)["risk"], keep, confidence)
    assert found["cases"] == len(caught(table))


@pytest.mark.parametrize("digits", [6, 1])
def test_each_case_is_judged_by_the_threshold_of_the_others(patients, protocol, digits):
    table = patients().round({"risk": digits})
    _, found = guaranteed(table, protocol, keep=0.8)
    risks = caught(table)["risk"].to_numpy()
    rank = int(expected(np.arange(len(risks)), 0.8))
    kept = sum(x >= np.sort(np.delete(risks, i))[rank] for i, x in enumerate(risks))
    assert (found["kept"]["k"], found["kept"]["n"]) == (kept, len(risks))
    assert found["value"] == np.sort(risks)[rank]


def test_too_few_cases_say_how_many_are_needed(patients, protocol):
    table = patients()
    result, found = guaranteed(table[: caught(table).index[40]], protocol)
    assert (found["value"], found["cases"], found["needed"]) == (None, 40, 59)
    assert found["reason"] == "the protocol catches 40 cases, and 59 are needed"
    assert found["reason"] in said(result, "too_few_cases")
    assert guaranteed(table[: caught(table).index[59]], protocol)[1]["value"] is not None


def test_models_that_lack_the_same_cases_share_a_finding(patients, protocol):
    result = mend(patients(n=100), protocol=protocol, truth="ill", risks=["risk", "true"])
    (finding,) = (x for x in result["findings"] if x["code"] == "too_few_cases")
    assert finding["text"].startswith("“risk” and “true” have no guaranteed threshold")


def test_every_group_takes_the_lowest_of_their_thresholds(patients, protocol):
    table = patients()
    table.loc[table["sex"] == "male", "risk"] /= 5
    own = {sex: expected(x["risk"]) for sex, x in caught(table).groupby("sex")}
    _, found = guaranteed(table, protocol, groups=["sex"], every_group=True)
    assert found["value"] == own["male"] < expected(caught(table)["risk"])
    assert {x["value"]: x["threshold"] for x in found["by_group"]} == own


def test_a_small_group_is_named_and_leaves_no_guarantee(patients, protocol):
    table = patients().assign(site=np.repeat(["annex", "main"], [100, 900]))
    _, found = guaranteed(table, protocol, groups=["site"], every_group=True)
    assert found["value"] is None
    assert f"{len(caught(table[:100]))} cases in the group site: annex, and 59" in found["reason"]


def test_a_few_blank_group_values_are_said_not_to_be_covered(patients, protocol):
    table = patients()
    table.loc[:30, "sex"] = None
    result, found = guaranteed(table, protocol, groups=["sex"], every_group=True)
    assert [x["value"] for x in found["by_group"] if x["exempt"]] == ["(missing)"]
    assert "in every group but where sex is missing" in said(result, "guaranteed_threshold")


@pytest.mark.parametrize("named", ["mrn", None])
def test_a_patient_counts_once_with_their_lowest_risk(patients, protocol, named):
    first = patients().rename_axis("mrn").reset_index()
    table = pd.concat([first, first.assign(risk=first["risk"] / 2), first], ignore_index=True)
    result, found = guaranteed(table, protocol, patient=named)
    assert found["cases"] == len(caught(first))
    assert found["value"] == expected(caught(first)["risk"] / 2)
    assert "all the protocol's cases in at least 95% of future patients" in said(
        result, "guaranteed_threshold"
    )
    assert bool(said(result, "repeated_patients")) == (named is None)


def test_no_sample_guarantees_every_case(patients, protocol):
    result, found = guaranteed(patients(), protocol, keep=1)
    assert (found["value"], found["obstacle"]) == (None, "keeps_all")
    assert result["models"]["risk"]["remedies"]["overrule"]["kept"]["value"] == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"keep": 95}, "keep.* between 0 and 1, such as 0.95; got '95'"),
        *(({"keep": x}, "keep.* between 0 and 1") for x in (0, -1, np.nan, "0.9", True, None)),
        ({"confidence": 1}, "confidence.* between 0 and 1"),
        ({"confidence": 0.05}, "at least 0.5.* Did you mean 0.95"),
        *(({"worth": x}, "worth.* above 0") for x in (0, np.inf, np.nan, "2")),
        ({"choose": "treshold"}, "not a remedy.*threshold"),
        ({"every_group": True}, "Name the groups"),
    ],
)
def test_bad_options_are_named(patients, protocol, options, message):
    with pytest.raises(InputError, match=message):
        guaranteed(patients(n=50), protocol, **options)
