import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.stats.proportion import confint_proportions_2indep

from clinaudit.dossier import compare
from clinaudit.dossier.comparison import _direction, _worst_pairing
from clinaudit.errors import InputError
from clinaudit.stats import paired_difference, proportion


@pytest.fixture(scope="module")
def table(cohort):
    """`b` is `a` with 25 more errors."""
    table = cohort(1000, 1)
    table["b"] = table["a"]
    spoilt = table.index[table["a"] == table["sick"]][:25]
    table.loc[spoilt, "b"] = 1 - table.loc[spoilt, "sick"]
    return table


@pytest.fixture(scope="module")
def old(table, audited):
    return audited(table, predictions="a", groups=["sex"])


def accuracy(result, model):
    return result["models"][model]["performance"]["accuracy"]


def test_another_cohort_is_unpaired(old, cohort, audited):
    result = compare(old, audited(cohort(800, 2, a=0.7), predictions="a", groups=["sex"]))
    change = accuracy(result, "a")
    counts = [change[side][key] for side in ("new", "old") for key in "kn"]
    expected = confint_proportions_2indep(*counts, method="newcomb")
    assert (change["difference"]["low"], change["difference"]["high"]) == pytest.approx(expected)
    assert (change["method"], change["verdict"]) == ("unpaired", "worse")
    assert result["models"]["a"]["groups"]["sex"]["f"]["relative"]["accuracy"]["verdict"] == "worse"
    assert {change["verdict"] for change in result["cohort"].values()} == {"no_clear_change"}
    assert result.summary().startswith("High: Worse: for “a”, sensitivity went from")


@pytest.mark.parametrize("order", [["b", "again"], ["again", "b"]])
def test_the_same_cohort_is_paired_exactly_given_both_models(old, table, audited, order):
    new = audited(table.assign(again=table["a"]), predictions=order)
    change = accuracy(compare(old, new, match={"a": "b"}), "b")
    expected = paired_difference(0, 25, 1000)
    assert (change["method"], change["verdict"]) == ("paired", "worse")
    assert list(change["difference"].values()) == pytest.approx(
        [-0.025, expected["low"], expected["high"]]
    )


def test_without_both_models_the_pairing_is_bounded(old, table, audited):
    result = compare(old, audited(table, predictions="b"))
    change = accuracy(result, "b")
    assert result["same_cohort"] and result["models"]["b"]["was"] == "a"
    assert (change["method"], change["verdict"]) == ("worst_pairing", "no_clear_change")
    assert "put both models into the new audit" in result.to_html()


@given(st.lists(st.integers(0, 60), min_size=4, max_size=4).filter(any))
def test_the_worst_pairing_covers_the_true_one(cells):
    (both, gained, lost, _), n = cells, sum(cells)
    old, new = (proportion(both + x, n) for x in (lost, gained))
    bound, true = _worst_pairing(old, new, by_row=True), paired_difference(gained, lost, n)
    assert bound["value"] == pytest.approx(true["value"])
    assert bound["low"] <= true["low"] + 1e-9 and true["high"] <= bound["high"] + 1e-9


def test_an_audit_against_itself(old):
    result = compare(old, old)
    assert accuracy(result, "a")["difference"]["value"] == 0
    assert "same decision on every row" in result.summary()


def test_a_shift_in_the_cohort_is_named(old, cohort, audited):
    table = cohort(1000, 5)
    sicker = pd.concat([table[table["sick"] == 1], table[:300]], ignore_index=True)
    assert "In the cohort, prevalence went" in compare(old, audited(sicker)).summary()


def test_risks_that_drift_are_worse(cohort, audited):
    def with_risk(seed, shift):
        table = cohort(1500, seed)
        log_odds = 1.5 * (table["marker"] - 0.25) + np.log(0.4 / 0.6) + shift
        return audited(table.assign(r=1 / (1 + np.exp(-log_odds))), predictions=None, risks="r")

    model = compare(with_risk(1, 0), with_risk(2, 1))["models"]["r"]
    assert model["calibration"]["intercept"]["verdict"] == "worse"
    assert model["performance"]["roc_auc"]["verdict"] == "no_clear_change"


@pytest.mark.parametrize(
    ("was", "now", "verdict"), [(0.6, 0.9, "better"), (0.9, 1.4, "worse"), (0.6, 1.3, "moved")]
)
def test_a_slope_is_judged_by_its_distance_from_one(was, now, verdict):
    assert _direction(was, now, 1.0) == verdict


def test_another_protocol_or_labels(old, table, audited, protocol, tmp_path):
    other = tmp_path / "other.yaml"
    other.write_text(protocol.read_text().replace(">= 1", ">= 2"))
    result = compare(old, audited(table, predictions="a", protocol=other))
    assert "relative" not in result["models"]["a"]
    assert "protocols differ" in result["warnings"][0]
    assert "Accuracy" in result.to_html()
    with pytest.raises(InputError, match="different labels"):
        compare(old, audited(table, positive=0))


def test_models_must_be_matched(old, table, audited):
    new = audited(table, predictions={"x": "a", "y": "b"})
    with pytest.raises(InputError, match=r"with match={'OLD': 'NEW'}"):
        compare(old, new)
    with pytest.raises(InputError, match="no model 'z'"):
        compare(old, new, match={"a": "z"})


def test_command(cli, old, cohort, audited, tmp_path, open_report):
    new = audited(cohort(800, 2, a=0.7), predictions={"v2": "a"}, groups=["sex"])
    files = [tmp_path / "old.json", tmp_path / "new.json"]
    for file, result in zip(files, (old, new), strict=True):
        file.write_text(result.to_json())
    assert "Worse" in cli("compare", *files, "--match", "a=v2").stdout
    two = audited(cohort(100, 3), predictions={"x": "a", "y": "b"}).save(tmp_path / "two").parent
    assert "with --match OLD=NEW" in cli("compare", files[0], two, code=2).stderr
    assert "OLD=NEW" in cli("compare", *files, "--match", "a", code=2).stderr
    criteria = tmp_path / "c.yaml"
    criteria.write_text(
        "criteria: [{figure: models.*.relative.accuracy.difference, at_least: -2%}]"
    )
    run = cli("compare", *files, "--criteria", criteria, "--out", tmp_path / "out", code=1)
    assert "at least −2 points" in run.stdout
    assert "unpaired" in open_report(tmp_path / "out/report.html").inner_text("main")
