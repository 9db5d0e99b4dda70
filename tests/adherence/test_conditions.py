"""Reasons, condition by condition. The planted trials in benchmarks/trials give the error rates."""

import json
from itertools import product

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from clinaudit import audit, parse_protocol
from clinaudit.adherence import auditing
from clinaudit.adherence.conditions.regression import Units, residuals, slopes

BOTH = "rules: [{if: a >= 10 and b >= 10, then: 1}]\notherwise: 0"


def patients(n=800):
    rng = np.random.default_rng(0)
    values = 10 + 2 * (0.6 * rng.normal(size=(n, 1)) + 0.8 * rng.normal(size=(n, 3)))
    table = pd.DataFrame(values.round(2), columns=list("abc"))
    return table.assign(site=rng.choice(["north", "south", "east"], n), y=rng.integers(2, size=n))


def run(table, rules=BOTH, probe=False, options=None, **models):
    """Audit functions of a table, by their predictions or by probing."""
    if probe:
        inputs = list(table.columns.drop("y"))
        given = {"models": {name: Model(f, inputs) for name, f in models.items()}}
    else:
        given = {"predictions": {name: np.asarray(f(table)) for name, f in models.items()}}
    protocol = parse_protocol(f"format: 1\nname: P\n{rules}")
    return audit(table, protocol=protocol, truth="y", **given, **options or {})


class Model:
    def __init__(self, predict, inputs):
        self.predict, self.feature_names_in_ = predict, inputs


def copy(table):
    return 1 * ((table.a >= 10) & (table.b >= 10))


def conditions(result, model="m"):
    return result["models"][model]["conditions"]


def verdicts(result, model="m"):
    return {name: x["verdict"] for name, x in conditions(result, model).items()}


def found(result, code):
    return [x for x in result["findings"] if x["code"] == code]


either_way = pytest.mark.parametrize("probe", [False, True], ids=["predictions", "probing"])


def test_a_slope_agrees_with_statsmodels():
    rng = np.random.default_rng(1)
    patient, weights = np.arange(3000) // 3, rng.uniform(0.5, 1.5, 3000)
    terms = sm.add_constant(rng.normal(size=(3000, 2)))
    x = terms[:, 1] + rng.normal(size=1000)[patient]
    y = 0.4 * x + terms[:, 2] + 9 * rng.normal(size=1000)[patient]
    fit = sm.WLS(y, np.c_[x, terms], weights).fit(cov_type="cluster", cov_kwds={"groups": patient})
    left = residuals(terms, np.c_[x, y], weights)
    [ours] = slopes(left[:, 0], left[:, 0], left[:, 1:], Units(weights, patient), spent=3)
    assert ours["value"] == pytest.approx(fit.params[0])
    assert ours["high"] - ours["low"] == pytest.approx(np.ptp(fit.conf_int()[0]), rel=0.03)


@either_way
def test_a_copy_and_its_opposite_score_one_and_minus_one_despite_missing_values(probe):
    table = patients()
    table.loc[::9, "a"] = table.loc[::7, "c"] = np.nan
    result = run(table, probe=probe, m=copy, other=lambda t: 1 - copy(t))
    for feature in "ab":
        assert conditions(result)[feature]["response"]["value"] == pytest.approx(1)
        assert conditions(result)[feature]["response"]["low"] < 1
        assert conditions(result)[feature]["model_cut"]["value"] == 10
        assert conditions(result, "other")[feature]["response"]["value"] == pytest.approx(-1)
    assert {x["subject"]["model"] for x in found(result, "reverses_condition")} == {"other"}


@either_way
def test_a_score_is_judged_item_by_item(probe):
    table = pd.DataFrame(product([0, 1], repeat=7), columns=list("abcdefg"))
    items = ", ".join(f"{{if: {x} >= 1, points: 1}}" for x in table)
    rules = f"scores: {{s: {{items: [{items}]}}}}\nrules: [{{if: s >= 4, then: 1}}]\notherwise: 0"

    def score(t):
        return 1 * (t[list("abcdefg")].sum(axis=1) >= 4)

    result = run(table.assign(y=score), rules, probe, m=score, other=lambda t: 1 - score(t))
    assert verdicts(result) == dict.fromkeys("abcdefg", "follows")
    [finding] = found(result, "reverses_condition")
    assert "“other” reverses every one of the protocol's 7 conditions" in finding["text"]


@either_way
def test_a_protocol_that_only_rules_out_by_a_category_and_a_gap(probe):
    table = patients()
    table.loc[::4, "c"] = np.nan
    rules = 'rules: [{if: site == "north" and not c is missing, then: 0}]'
    result = run(table, rules, probe, m=lambda t: 1 * ((t.site != "north") | t.c.isna()))
    assert verdicts(result) == {"site": "follows", "c": "follows"}
    curve = conditions(result)["site"]["curve"]
    assert dict(zip(curve["labels"], curve["model"], strict=True)) == {"north": 0, "other": 1}


@either_way
def test_columns_that_determine_a_feature_are_taken_with_it(probe):
    table = patients().assign(weight=lambda t: t.a * t.c, a_high=lambda t: t.a >= 10)
    result = run(table, probe=probe, m=lambda t: copy(t.assign(a=t.weight / t.c)))
    assert verdicts(result) == {"a": "follows", "b": "follows"}
    assert {"weight", "c"} <= set(conditions(result)["a"]["together_with"])


@either_way
def test_swapping_two_of_three_classes_is_a_reversal(probe):
    def grade(t, below="low", above="high"):
        return np.select([t.a < 8, t.a > 12], [below, above], "normal")

    rules = "rules: [{if: a < 8, then: low}, {if: a > 12, then: high}]\notherwise: normal"
    table = patients().assign(y=grade)
    result = run(table, rules, probe, m=grade, other=lambda t: grade(t, "high", "low"))
    assert (verdicts(result), verdicts(result, "other")) == ({"a": "follows"}, {"a": "reverses"})


def test_a_cut_where_the_protocol_abstains_is_no_fault():
    rules = "rules: [{if: a >= 12, then: 1}, {if: a < 8, then: 0}]"
    result = run(patients(), rules, m=lambda t: 1 * (t.a >= 10), late=lambda t: 1 * (t.a >= 13))
    assert conditions(result)["a"]["model_cut"]["value"] == pytest.approx(10, abs=0.1)
    [finding] = found(result, "moves_cut")
    assert finding["subject"] == {"model": "late", "feature": "a"}
    assert "cuts a at 13 " in finding["text"]
    assert "the protocol's cut is 12." in finding["text"]


def test_too_few_patients_do_not_reassure():
    result = run(patients(12), m=lambda t: 1 * (t.c >= 10))
    assert set(verdicts(result).values()) == {"unclear"}
    assert found(result, "condition_unclear")


def test_repeated_rows_of_a_patient_do_not_narrow_the_interval():
    table = patients(400).assign(id=range(400))
    once, often = (
        conditions(run(t, options={"patient": "id"}, m=lambda t: copy(t) * (t.y | (t.c > 9))))["a"]
        for t in (table, pd.concat([table] * 4, ignore_index=True))
    )
    widths = [x["response"]["high"] - x["response"]["low"] for x in (once, often)]
    assert widths[1] == pytest.approx(widths[0], rel=0.25)


def test_weights_say_whose_answers_count(monkeypatch):
    """The model is the protocol's copy in the north, and its opposite elsewhere."""
    unweighted = auditing.reason_figures

    def weighted(spec, columns, rows, features):
        weights = np.where(columns.frame["site"] == "north", 1, 1e-6)
        return unweighted(spec, columns, rows, features, weights)

    monkeypatch.setattr(auditing, "reason_figures", weighted)
    result = run(patients(), m=lambda t: copy(t) ^ (t.site != "north"))
    assert conditions(result)["a"]["response"]["value"] == pytest.approx(1, abs=0.01)


def test_a_wide_table_names_the_one_column_that_matters():
    noise = pd.DataFrame(np.random.default_rng(2).normal(size=(800, 60))).add_prefix("x")
    table = patients().join(noise).assign(site_again=lambda t: t.site)
    [named] = run(table, m=lambda t: copy(t) * (t.site != "east"))["models"]["m"]["beyond_protocol"]
    assert (named["feature"], named["where"]) == ("site", "site is east")
    assert named["difference"]["value"] == pytest.approx(-copy(table).mean(), abs=0.06)


def test_recorded_decisions_cannot_answer():
    table = patients(100).assign(rule=copy, m=copy)
    result = audit(table, protocol_column="rule", truth="y", predictions="m")
    assert conditions(result) == {}
    assert "recorded decisions" in found(result, "reasons_unknown")[0]["text"]


def test_the_order_of_rows_and_columns_changes_nothing():
    table = patients(300).assign(id=np.arange(300) // 2)
    mixed = table.sample(frac=1, random_state=0).iloc[:, ::-1]
    first, second = (
        run(t, options={"patient": "id"}, m=lambda t: 1 * (t.a + t.c > 21))["models"]["m"]
        for t in (table, mixed)
    )
    for key in ("conditions", "beyond_protocol", "explanation", "failures"):
        assert first[key] == second[key]


def test_no_patients_value_is_stored():
    table = patients()
    table.loc[0, ["a", "b"]] = 987.65, 12
    assert "987" not in json.dumps([x["curve"] for x in conditions(run(table, m=copy)).values()])


def test_the_panels_fit_a_phone_with_eight_models(open_report, tmp_path):
    rules = 'rules: [{if: a >= 10 and site != "east", then: 1}]\notherwise: 0'
    models = {
        f"sepsis_gradient_boosting_2026_{i}": lambda t, i=i: 1 * (t.a >= 7 + i) ^ (t.site == "east")
        for i in range(8)
    }
    page = open_report(run(patients(), rules, **models).save(tmp_path))
    assert page.get_by_text("The protocol cuts at 10").count() == 1


def opposed_by_sex(patients, rows_each):
    """Among women the model opposes the protocol on every other patient; among men, never."""
    who = np.repeat(np.arange(patients), rows_each)
    x, female = np.where(who % 2, 8, 1), who < patients // 2
    table = {"pid": 132_500 + 7 * who, "x": x, "sex": np.where(female, "f", "m"), "y": who % 2}
    table |= {"hour": np.arange(len(who)) % rows_each * 4, "m": who % 2 ^ (female & (who % 4 < 2))}
    protocol = parse_protocol("{format: 1, name: X, rules: [{if: x > 5, then: 1}], otherwise: 0}")
    result = audit(pd.DataFrame(table), protocol=protocol, truth="y", predictions="m", leaves=2)
    return {x["code"]: x["text"] for x in result["findings"]}


def test_a_trait_of_a_few_repeated_patients_is_no_reason():
    findings = opposed_by_sex(12, 6)
    assert "repeated_patients" in findings and "beyond_protocol" not in findings


def test_a_column_that_pushes_both_ways_is_given_no_direction():
    assert "in no one direction" in opposed_by_sex(400, 1)["beyond_protocol"]
