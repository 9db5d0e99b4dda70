"""A saved remedy gives the same decisions in an audit, in the wrapper and by hand."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from clinaudit import (
    ClinauditWarning,
    InputError,
    MendedClassifier,
    audit,
    mend,
    parse_protocol,
)
from clinaudit.dossier import compare

KINDS = ("threshold", "recalibration", "overrule", "overrule_undone", "referral")
INPUTS = ["glucose", "marker"]


@pytest.fixture(scope="module")
def model(patients):
    """It is trained to miss cases."""
    table = patients(1)
    return LogisticRegression(class_weight={0: 8, 1: 1}).fit(table[INPUTS], table["ill"])


@pytest.fixture(scope="module")
def saved(patients, protocol, model, tmp_path_factory):
    """Each kind of remedy's file and steps."""
    files = {}
    for kind in KINDS:
        result = mend(patients(), protocol=protocol, truth="ill", models={"m": model}, choose=kind)
        path = tmp_path_factory.mktemp(kind) / "remedy.yaml"
        path.write_text(result.to_yaml(), "utf-8")
        files[kind] = path, result["models"]["m"]["remedies"][kind]["steps"]
    return files


@pytest.fixture(scope="module")
def fresh(patients, model):
    table = patients(2, 500)[[*INPUTS, "ill"]]
    return table.assign(m=model.predict_proba(table[INPUTS])[:, 1])


def by_hand(table, steps):
    risk, high, low = table["m"], table["glucose"] >= 126, table["glucose"] < 100
    if steps["remedy"] == "recalibration":
        risk = expit(steps["intercept"] + steps["slope"] * logit(risk))
    own = risk >= steps.get("threshold", 0.5)
    return (
        {"overrule": high | own & ~low, "overrule_undone": high | own, "referral": high | own}.get(
            steps["remedy"], own
        )
        .astype(int)
        .tolist()
    )


def audited(table, protocol, remedy, **options):
    return audit(table, protocol=protocol, truth="ill", remedy=remedy, **options or {"risks": "m"})


def findings(result, code):
    return [x for x in result["findings"] if x["code"] == code]


@pytest.mark.parametrize("kind", KINDS)
def test_an_audit_and_the_wrapper_decide_as_the_file_says(kind, saved, fresh, protocol, model):
    path, steps = saved[kind]
    expected = by_hand(fresh, steps)
    assert expected != model.predict(fresh[INPUTS]).tolist()
    for source in ({"risks": "m"}, {"models": {"m": model}}):
        result = audited(fresh, protocol, path, cases=True, **source)
        assert result.cases["prediction"].astype(int).tolist() == expected
        assert result["models"]["m"]["confusion"]["1"]["1"] == fresh["ill"] @ expected
        assert [x["severity"] for x in findings(result, "under_remedy")] == ["low"]
    assert MendedClassifier(model, path, protocol=protocol).predict(fresh).tolist() == expected


def test_recalibration_mends_the_audited_risks(saved, fresh, protocol):
    before, after = (
        audited(fresh, protocol, x)["models"]["m"]["calibration"]["intercept"]
        for x in (None, saved["recalibration"][0])
    )
    assert after["low"] < 0 < after["high"] < before["low"]


def test_the_bare_model_is_not_probed_for_the_reasons_of_a_mended_one(
    saved, fresh, protocol, model
):
    result = audited(fresh, protocol, saved["overrule"][0], models={"m": model})
    glucose = result["models"]["m"]["conditions"]["glucose"]
    assert (glucose["method"], glucose["verdict"]) == ("predictions", "follows")


def test_referrals_are_counted_and_never_pass_for_cases_found(saved, fresh, protocol, model):
    path = saved["referral"][0]
    differs = np.where(fresh["m"] >= 0.5, fresh["glucose"] < 100, fresh["glucose"] >= 126)
    result = audited(fresh, protocol, path)
    counted = result["remedy"]["models"]["m"]
    assert (counted["referred"], counted["referred_cases"]) == (
        differs.sum(),
        fresh["ill"] @ differs,
    )
    assert findings(result, "referrals")[0]["severity"] == "medium"
    decided = MendedClassifier(model, path, protocol=protocol).decide(fresh)
    assert decided["outcome"].isna().tolist() == differs.tolist()
    assert (decided["decided_by"] == "referral").tolist() == differs.tolist()


def test_the_patients_who_chose_a_remedy_are_known_again(
    saved, patients, protocol, model, tmp_path
):
    table = patients().sample(frac=1, random_state=0)
    table.assign(m=model.predict_proba(table[INPUTS])[:, 1]).to_csv(tmp_path / "t.csv", index=False)
    result = audited(tmp_path / "t.csv", protocol, saved["threshold"][0])
    (finding,) = findings(result, "under_remedy")
    assert finding["severity"] == "medium"
    assert "chosen on these very patients" in finding["text"]


def test_risks_tied_at_the_threshold_stay_flagged_in_single_precision(protocol, tmp_path):
    table = pd.DataFrame({"glucose": 150, "ill": [1] * 70 + [0] * 5, "m": [0.7] * 70 + [0.1] * 5})
    result = mend(table, protocol=protocol, truth="ill", risks="m", choose="threshold")
    (tmp_path / "remedy.yaml").write_text(result.to_yaml())
    later = audited(table.astype({"m": "float32"}), protocol, tmp_path)
    assert later["models"]["m"]["relative"]["sensitivity"]["k"] == 70


def test_the_command_applies_a_remedy_and_reports_it(cli, saved, fresh, protocol, tmp_path):
    fresh.to_csv(tmp_path / "t.csv", index=False)
    options = ["--protocol", protocol, "--truth", "ill", "--risk", "m", "--out", tmp_path]
    output = cli("audit", tmp_path / "t.csv", *options, "--remedy", saved["overrule"][0]).output
    assert "under a remedy: letting the protocol overrule" in output
    assert "The remedy in remedy.yaml" in (tmp_path / "report.html").read_text("utf-8")


def test_an_audit_points_to_the_remedy_that_fits(fresh, protocol):
    with_risks, without = (
        findings(audited(fresh, protocol, None, **x), "try_mend")[0]["text"]
        for x in ({"risks": "m"}, {"predictions": {"m": (fresh["m"] >= 0.5) * 1}})
    )
    assert "a threshold that is guaranteed" in with_risks
    assert "recalibration" in with_risks
    assert "overrule" in without
    assert "threshold" not in without


def test_another_protocol_voids_the_promise_or_is_refused(saved, fresh):
    other = parse_protocol("format: 1\nrules: [{name: Raised, if: glucose >= 140, then: 1}]")
    result = audited(fresh, other, saved["threshold"][0])
    assert "beside another protocol" in findings(result, "under_remedy")[0]["text"]
    with pytest.raises(InputError, match="lets 'High' overrule"):
        audited(fresh, other, saved["overrule_undone"][0])


def test_a_remedy_goes_to_the_model_of_its_name(saved, fresh, protocol):
    path = saved["threshold"][0]
    both = audited(fresh, protocol, path, risks={"other": "m", "M": "m"})
    assert [x["threshold"] for x in both["models"].values()] == [
        0.5,
        saved["threshold"][1]["threshold"],
    ]
    assert (
        "only if they are the same"
        in audited(fresh, protocol, path, risks={"x": "m"})["warnings"][0]
    )
    with pytest.raises(InputError, match="has remedies for 'm'"):
        audited(fresh, protocol, path, risks={"x": "m", "y": "m"})
    with pytest.raises(InputError, match="no risks here"):
        audited(fresh, protocol, path, predictions={"m": fresh["ill"]})
    with pytest.raises(InputError, match="as the positive label"):
        audited(fresh, protocol, path, risks="m", positive=0)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("format: 1", "format: 2", "format 2 is newer"),
        ("kind: remedy", "kind: dossier", "not a remedy file"),
        ("    slope", "    slop", "Did you mean 'slope'"),
        ("    slope: ", "    slope: -", "line \\d+: 'slope'.*greater than 0"),
        ("threshold: 0.5", "threshold: 50", "line \\d+: 'threshold' is '50'"),
        ("threshold: 0.5", "threshold: .nan", "'threshold'"),
        ("threshold: 0.5", "", "needs 'threshold'"),
        ("remedy: recalibration", "remedy: overrule", "takes no 'intercept'"),
        ("models:", "models: [", "not valid YAML"),
    ],
)
def test_a_damaged_file_is_refused_with_the_cause(
    saved, fresh, protocol, tmp_path, old, new, message
):
    (tmp_path / "remedy.yaml").write_text(saved["recalibration"][0].read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        audited(fresh, protocol, tmp_path)


def test_a_run_without_a_remedy_replaces_an_earlier_one(patients, protocol, tmp_path):
    table = patients()
    for options in ({"choose": "overrule"}, {"threshold": 0.15}):
        mend(table, protocol=protocol, truth="ill", risks="true", **options).save(tmp_path)
    with pytest.raises(InputError, match="holds no remedy"):
        audited(table, protocol, tmp_path, risks="true")


def test_the_wrapper_survives_a_clone_and_a_pickle(saved, fresh, protocol, model, tmp_path):
    path, steps = saved["overrule_undone"]
    (tmp_path / "remedy.yaml").write_text(path.read_text())
    wrapper = clone(MendedClassifier(model, tmp_path, protocol=protocol)).fit()
    (tmp_path / "remedy.yaml").unlink()
    wrapper = pickle.loads(pickle.dumps(wrapper))
    assert wrapper.predict(fresh).tolist() == by_hand(fresh, steps)
    assert wrapper.predict_proba(fresh) == pytest.approx(model.predict_proba(fresh[INPUTS]))


def test_the_wrapper_finds_a_positive_label_that_sorts_first(patients, tmp_path):
    table = patients().replace({"ill": {1: "diabetes", 0: "healthy"}})
    graded = parse_protocol(
        "format: 1\nordered: true\nrules: [{if: glucose >= 126, then: poor}, "
        "{if: glucose >= 100, then: moderate}]\notherwise: good"
    )
    model = LogisticRegression().fit(table[["marker"]], table["ill"])
    options = {"outcome_map": {"poor": "diabetes", "moderate": "abstain", "good": "healthy"}}
    options |= {"protocol": graded, "truth": "ill", "positive": "diabetes", "models": model}
    (tmp_path / "remedy.yaml").write_text(mend(table, choose="overrule", **options).to_yaml())
    wrapper = MendedClassifier(model, tmp_path, protocol=graded)
    own = np.where(table["glucose"] < 100, "healthy", model.predict(table[["marker"]]))
    assert (
        wrapper.predict(table).tolist()
        == np.where(table["glucose"] >= 126, "diabetes", own).tolist()
    )
    assert wrapper.predict_proba(table) == pytest.approx(model.predict_proba(table[["marker"]]))


def test_the_wrapper_takes_a_polars_table(saved, fresh, protocol, model):
    table, (path, steps) = pytest.importorskip("polars").from_pandas(fresh), saved["overrule"]
    decided = MendedClassifier(model, path, protocol=protocol).predict(table)
    assert decided.tolist() == by_hand(fresh, steps)


def test_the_wrapper_says_what_it_lacks(saved, fresh, protocol, model):
    overrule, threshold = saved["overrule"][0], saved["threshold"][0]
    with pytest.raises(InputError, match="Give it as `protocol`"):
        MendedClassifier(model, overrule).predict(fresh)
    with pytest.raises(InputError, match="X must be a table"):
        MendedClassifier(model, overrule, protocol=protocol).predict(fresh[INPUTS].to_numpy())
    with pytest.raises(InputError, match="X lacks 'marker'"):
        MendedClassifier(model, threshold).predict(fresh[["glucose"]])
    with pytest.raises(InputError, match="takes the path"):
        MendedClassifier(model, {"threshold": 0.2}).predict(fresh)
    with pytest.raises(InputError, match="gives no risks"):
        MendedClassifier(LinearSVC().fit(fresh[INPUTS], fresh["ill"]), threshold).predict(fresh)
    with pytest.raises(InputError, match="which model"):
        MendedClassifier(model, threshold, name="forest").predict(fresh)
    other = parse_protocol("format: 1\nrules: [{if: glucose >= 140, then: 1}]")
    with pytest.warns(ClinauditWarning, match="another protocol"):
        MendedClassifier(model, overrule, protocol=other).predict(fresh)


def test_compare_says_that_a_remedy_came_between_two_audits(saved, fresh, protocol):
    bare, mended = (audited(fresh, protocol, x) for x in (None, saved["overrule"][0]))
    (caution,) = (x for x in compare(bare, mended)["warnings"] if "remedy" in x)
    assert "was none, and is now letting the protocol overrule" in caution
    assert "by design" in caution
    assert not any("remedy" in x for x in compare(mended, mended)["warnings"])
