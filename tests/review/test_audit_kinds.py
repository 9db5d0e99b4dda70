"""Reviews of audits that are not plain, and what would undo the raters' blinding."""

import re
import shutil

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

from clinaudit import amend, audit
from clinaudit.errors import ClinauditWarning, InputError
from clinaudit.review import Review
from clinaudit.review.audit_checks import name_cautions
from clinaudit.rules import parse_protocol

RULES = parse_protocol(
    "format: 1\nname: Sugar\nlabels: {1: ill, 0: well}\notherwise: 0\n"
    "rules: [{name: High, if: sugar >= 126, then: 1}]"
)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "review.db"


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    sugar = rng.integers(60, 200, 200)
    return pd.DataFrame({"sugar": sugar, "net": sugar / 250, "y": rng.random(200) < sugar / 250})


def under_remedy(table, tmp_path, remedy, **given):
    (tmp_path / "remedy.yaml").write_text(
        f"format: 1\nkind: remedy\npositive: 1\nprotocol: {{name: Sugar, hash: '{RULES.hash}'}}\n"
        f"models: {{net: {{remedy: {remedy}}}}}"
    )
    options = {"truth": "y", "risks": ["net"], "threshold": 0.7, "remedy": tmp_path, "cases": True}
    return audit(table, **given or {"protocol": RULES}, **options)


@pytest.mark.parametrize(
    ("remedy", "mended"),
    [
        ("threshold, threshold: 0.4", lambda risk: risk),
        (
            "recalibration, threshold: 0.4, intercept: -0.5, slope: 2",
            lambda risk: expit(2 * logit(risk) - 0.5),
        ),
    ],
)
def test_a_remedys_risk_and_threshold_are_those_shown(table, tmp_path, path, pages, remedy, mended):
    result = under_remedy(table, tmp_path, remedy)
    with pytest.warns(ClinauditWarning, match="under its remedy"):
        review = Review.from_results(path, result)
    for page in pages(review).values():
        risk = mended(int(re.search(r"sugar (\d+)", page)[1]) / 250)
        shown = re.search(r"Risk of ill ([\d.]+)% Threshold 40%", page)[1]
        assert float(shown) == pytest.approx(100 * risk, abs=0.05)
        assert ("says: ill" in page) == ("patient's risk reaches" in page) == (risk >= 0.4)


def test_referrals_that_would_pass_for_flags_are_refused(table, tmp_path, path):
    result = under_remedy(table, tmp_path, "referral")
    with pytest.raises(InputError, match="those answers for the model's own"):
        Review.from_results(path, result)
    assert not path.exists()


@pytest.mark.parametrize(
    ("remedy", "lowest", "protocol"),
    [
        ("overrule", 0, {"protocol": RULES}),
        ("overrule_undone, rules: [High]", 126, {"protocol": RULES}),
        ("overrule_undone, rules: [Recorded as true]", 126, {"protocol_column": "said"}),
    ],
)
@pytest.mark.filterwarnings("ignore::clinaudit.errors.ClinauditWarning")
def test_a_case_says_whether_the_protocol_or_the_model_decided_it(
    table, tmp_path, path, pages, remedy, lowest, protocol
):
    # This model's risk falls as sugar rises, and reaches its threshold of 0.7 below 76.
    table = table.assign(net=1.002 - table["net"], said=(table["sugar"] >= 126).astype(int))
    options = {"labels": {1: "ill", 0: "well"}, "features": ["sugar"], **protocol}
    review = Review.from_results(path, under_remedy(table, tmp_path, remedy, **options), size=16)
    kinds = set()
    for page in pages(review).values():
        sugar = int(re.search(r"sugar (\d+)", page)[1])
        kinds.add(left := sugar >= lowest)
        answer = "ill" if (sugar >= 126 if left else sugar < 76) else "well"
        assert f"says: {answer}{' (decided by the protocol)' * left} Who decides" in page
        assert ("It does so for this one" in page) == ("risk has no say" in page) == left
        assert ("it mostly says" in page) == ("This patient's risk" in page) == (not left)
        assert "Threshold 70%" in page
    assert kinds == {True, lowest == 0}
    decided = (table["sugar"] >= lowest).sum()
    assert f"the protocol deciding {decided} of 200 rows" in " ".join(review.analyse()["warnings"])


def test_an_amended_protocol_is_rated_with_its_new_cut(tmp_path, path, pages):
    table = pd.DataFrame({"sugar": np.tile(np.arange(60, 200), 4)})
    amend(table.assign(y=(table["sugar"] >= 150).astype(int)), protocol=RULES, truth="y").save(
        tmp_path
    )
    others = pd.DataFrame({"sugar": [140, 160]})
    shown = pages(Review.from_protocol(path, others, tmp_path / "amended.yaml"))
    low, high = (shown[key] for key in sorted(shown))
    assert "Sugar (proposed amendment)" in low
    assert "says: well" in low and "It would say ill if sugar ≥ 150" in low
    assert "says: ill" in high


def test_a_leak_that_the_protocol_reads_is_not_said_to_be_hideable(table, path):
    table = table.assign(y=(table["sugar"] >= 126).astype(int))
    with pytest.warns(ClinauditWarning) as caught:
        Review.from_results(path, audit(table, protocol=RULES, truth="y", risks="net", cases=True))
    (warning,) = (str(x.message) for x in caught if "Raters see 'sugar'" in str(x.message))
    assert "cannot be hidden" in warning and "--exclude" not in warning


def test_a_column_that_names_a_model_is_warned_of(table, path):
    table = table.assign(forest=table["net"] ** 2, forest_votes=table["sugar"] % 7)
    result = audit(table, protocol=RULES, truth="y", risks=["net", "forest"], cases=True)
    with pytest.warns(ClinauditWarning, match="The name 'forest' occurs"):
        Review.from_results(path, result, size=2)


def test_only_a_whole_name_among_several_models_is_warned_of():
    assert not list(name_cautions(["net", "A"], ["Magnetic field", "A protocol"]))
    assert not list(name_cautions(["net"], ["net"]))
    assert len(list(name_cautions(["deep_net", "tree"], ["Amended beside Deep Net."]))) == 1


def test_values_that_no_longer_give_the_protocols_decision_are_refused(audit_run, tmp_path, path):
    cases = pd.read_csv(audit_run / "cases.csv")
    cases.assign(Glucose=cases["Glucose"] / 18).to_csv(tmp_path / "cases.csv", index=False)
    shutil.copy(audit_run / "results.json", tmp_path)
    with pytest.raises(InputError, match="give another decision"):
        Review.from_results(path, tmp_path, cases=tmp_path / "cases.csv")
    assert not path.exists()


def test_a_time_to_event_shows_its_horizon_and_never_its_follow_up(tmp_path, pages):
    # An event in time, a later event, censoring, a competing event, and follow-up to the end.
    follow_up = [(2, 1), (7, 1), (3, 0), (1, 2), (9, 0)] * 2
    table = pd.DataFrame({"sugar": range(90, 190, 10), "net": [0.8] * 5 + [0.1] * 5})
    rules, shown = parse_protocol("format: 1\nrules: [{if: sugar >= 126, then: 1}]"), []
    options = {"time": "years", "event": "status", "horizon": 5, "competing": [2], "cases": True}
    for n, rows in enumerate([follow_up[::-1], follow_up]):
        table[["years", "status"]] = rows
        result = audit(table, protocol=rules, risks=["net"], **options)
        with pytest.warns(ClinauditWarning, match="Name the event"):
            review = Review.from_results(tmp_path / f"{n}.db", result)
        shown.append(pages(review))
    assert shown[0] == shown[1]
    for page in shown[0].values():
        assert "the period up to a follow-up time of 5 (years)" in page
        assert not re.search("status|ensored", page)
    correct = review.cases.sort_values("reference")["correct"]
    assert correct.fillna(-1).tolist() == [1, 0, -1, 0, 0, 0, 1, -1, 1, 1]
    result = review.analyse()
    counts = [result["models"]["net"][x]["n"] for x in ("reliance", "on_right", "on_wrong")]
    assert counts == [10, 4, 4]
    assert "unknown for 2 of 10 rows" in " ".join(result["warnings"])
