"""What an audit concludes from tables small enough to count by hand. All data is synthetic."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score

from clinaudit import AuditResult, InputError, audit, parse_protocol

COLUMNS = ["group", "truth", "rule", "model"]


def table(*cells):
    """Each cell is a count, then its group, truth, protocol's decision and prediction."""
    return pd.DataFrame([row for n, *row in cells for _ in range(n)], columns=COLUMNS)


def audited(frame, **options):
    options = {"predictions": "model", "exclude": ["group"]} | options
    return audit(frame, protocol_column="rule", truth="truth", **options)


def found(result, code):
    return [finding for finding in result["findings"] if finding["code"] == code]


def serious(result):
    return [(x["code"], x["severity"]) for x in result["findings"] if x["severity"] != "low"]


def test_the_cases_are_counted_over_all_patients():
    cases = [(90, "a", 1, 1, 1), (2, "a", 1, 1, 0), (5, "a", 1, 0, 1), (30, "a", 1, None, 0)]
    others = [(100, "a", 0, 0, 0), (3, "a", 0, 1, 0), (4, "a", 0, None, 1)]
    result = audited(table(*cases, *others), labels={1: "sepsis"})
    assert result.summary().splitlines()[:2] == [
        "Of 127 cases of sepsis among 234 patients, the protocol finds 92, misses 5 and leaves 30 "
        "undecided; “model” finds 95. Of 107 non-cases, the protocol flags 3 and leaves 4 "
        "undecided; “model” flags 4.",
        "Of 192 patients the protocol gets right, “model” gets 2 wrong (all missed cases).",
    ]


def test_a_model_that_flags_next_to_nobody_is_not_praised():
    result = audited(table((4, "a", 1, 1, 0), (95, "a", 0, 0, 0), (1, "a", 0, 1, 1)))
    assert serious(result) == [("flags_nobody", "high")]
    assert result.summary().startswith("High: “model” finds 0 of 4 cases")


def test_a_model_that_flags_everybody_is_not_praised():
    result = audited(table((40, "a", 1, 1, 1), (59, "a", 0, 0, 1), (1, "a", 0, 0, 0)))
    assert serious(result) == [("flags_everybody", "high")]
    assert "99 of 100 patients, with 59 false alarms" in result["findings"][0]["text"]


@pytest.mark.parametrize(
    ("truth", "lost", "n", "expected"),
    [
        (1, 100, 2000, []),
        (1, 1, 10, []),
        (1, 24, 200, [("misses_cases", "medium")]),
        (1, 60, 200, [("misses_cases", "high")]),
        (0, 100, 2000, []),
        (0, 60, 200, [("new_false_alarms", "medium")]),
        (0, 100, 200, [("new_false_alarms", "high")]),
    ],
)
def test_a_loss_must_be_large_and_clear(truth, lost, n, expected):
    other = 1 - truth
    cells = (lost, "a", truth, truth, other), (n - lost, "a", truth, truth, truth)
    result = audited(table(*cells, (200, "a", other, other, other)))
    assert serious(result) == expected
    assert bool(found(result, "too_little_data")) == (n == 10)


def test_too_few_cases_are_said_before_any_reassurance():
    result = audited(table((5, "a", 1, 1, 1), (500, "a", 0, 0, 0)))
    codes = [x["code"] for x in result["findings"]]
    assert codes[:3] == ["cases_found", "too_little_data", "new_errors"]
    assert "up to 43%" in result["findings"][1]["text"]  # Wilson: 3.84 / 8.84


def test_each_of_more_classes_is_judged():
    cells = [(100, "a", 0, 0, 0), (60, "a", 1, 1, 1), (40, "a", 1, 1, 0), (30, "a", 2, 2, 2)]
    frame = table(*cells)
    models = {
        "lossy": frame["model"],
        "blind": frame["truth"].clip(0, 1),
        "flat": 0 * frame["truth"],
    }
    result = audited(frame, predictions=models, labels={2: "severe disease"}, features=[])
    assert [(x["code"], *x["subject"].values()) for x in result["findings"][:3]] == [
        ("flags_nobody", "blind", "2"),
        ("flags_everybody", "flat", "0"),
        ("misses_cases", "lossy", "1"),
    ]
    assert "0 of 30 cases of severe disease" in result["findings"][0]["text"]


# Half of the cases are missed in both groups, but one has far more of them.
PREVALENCE = [(30, "m", 1, 1, 0), (30, "m", 1, 1, 1), (20, "m", 0, 0, 0)]
PREVALENCE += [(5, "f", 1, 1, 0), (5, "f", 1, 1, 1), (200, "f", 0, 0, 0)]


@pytest.mark.parametrize("rows_each", [1, 2])
def test_a_stored_group_that_only_has_more_cases_is_no_longer_named(tmp_path, rows_each):
    frame = table(*PREVALENCE).reset_index(names="id")
    fresh = audited(pd.concat([frame] * rows_each), groups=["group"], patient="id")
    assert not found(fresh, "harmed_group") and found(fresh, "no_group_named")
    stored = {key: x for key, x in fresh.to_dict().items() if key not in ("findings", "labels")}
    model = stored["models"]["model"]
    men, women = (model["groups"]["group"][x]["relative"]["accuracy"] for x in "mf")
    harm = {"group": "group", "value": "m", "relative_accuracy": men, "rest": women, "p": 0.0}
    model["harms"] = {"level": 0.05, "tested": 2, "untested": 0, "harmed": [harm]}
    (tmp_path / "results.json").write_text(json.dumps(stored))
    opened = AuditResult.load(tmp_path)
    assert opened["findings"] == fresh["findings"]
    assert "Groups clearly below" not in opened.to_html()


@pytest.mark.parametrize(
    ("truth", "rule", "among", "severity", "words"),
    [
        (1, 1, "cases", "high", "misses 20 of the 40 cases that the protocol finds (50%)"),
        (1, None, "cases", "medium", "misses 20 of the 40 cases that the protocol leaves"),
        (0, 0, "non_cases", "high", "flags 20 of the 40 non-cases that the protocol clears"),
    ],
)
def test_a_harm_says_among_whom(tmp_path, truth, rule, among, severity, words):
    wrong = 1 - truth
    cells = (
        (20, "f", truth, rule, wrong),
        (20, "f", truth, rule, truth),
        (400, "m", truth, rule, truth),
    )
    result = audited(table(*cells, (100, "m", wrong, wrong, wrong)), groups=["group"])
    (harm,) = found(result, "harmed_group")
    assert harm["subject"] == {"model": "model", "group": "group", "value": "f", "among": among}
    assert harm["severity"] == severity and words in harm["text"]
    stored = {key: x for key, x in result.to_dict().items() if key != "findings"}
    del stored["models"]["model"]["harms"]["tests"]
    (tmp_path / "results.json").write_text(json.dumps(stored))
    assert found(AuditResult.load(tmp_path), "harmed_group") == [harm]


def test_the_worse_model_is_named_whatever_the_order():
    frame = table((30, "a", 1, 1, 0), (70, "a", 1, 1, 1), (100, "a", 0, 0, 0))
    models = {"poor": frame["model"], "good": frame["truth"]}
    for order in (models, dict(reversed(models.items()))):
        (worse,) = found(audited(frame, predictions=order), "worse_model")
        assert worse["subject"] == {"model": "poor", "other": "good"}
        assert "by 30.0 points" in worse["text"]


def test_the_best_way_to_deploy_is_named_only_if_it_is_clear():
    # The model errs only where the protocol is right, and is right wherever that is silent.
    cells = [(60, "a", 1, 1, 0), (60, "a", 0, 0, 1), (100, "a", 1, None, 1), (300, "a", 0, None, 0)]
    result = audited(table(*cells))
    best = result["models"]["model"]["deployment"]["best"]
    assert [(x["way"], x["clear"]) for x in best] == [("model_where_silent", True)] * 3
    assert "only where the protocol is silent does best" in found(result, "best_way")[0]["text"]
    assert found(audited(table(*[(1, *cell[1:]) for cell in cells])), "no_best_way")


@pytest.fixture(scope="module")
def risks():
    rng = np.random.default_rng(0)
    risk = expit(rng.normal(-0.5, 1.5, 20_000))
    truth = 1 * (rng.random(len(risk)) < risk)
    return pd.DataFrame({"truth": truth, "rule": 1 * (risk > 0.6), "group": "a", "risk": risk})


@pytest.mark.parametrize(
    ("shift", "scale", "words"),
    [
        (1, 1, "too high"),
        (-1, 1, "too low"),
        (0, 2, "too extreme"),
        (0, 0.5, "too moderate"),
        (0, -1, "reversed"),
        (0.15, 1.1, None),
    ],
)
def test_miscalibration_is_named_if_it_matters(risks, shift, scale, words):
    bent = risks.assign(risk=expit(shift + scale * logit(risks["risk"])))
    result = audited(bent, predictions=None, risks="risk")
    assert [words in x["text"] for x in found(result, "miscalibrated")] == [True] * bool(words)
    assert words or result["models"]["risk"]["calibration"]["intercept"]["high"] < 0


def test_certain_risks_that_prove_wrong_are_said(risks):
    frame = risks.head(300)
    frame = frame.assign(risk=frame["risk"].mask(frame.index < 3, 1 - frame["truth"]))
    (finding,) = found(audited(frame, predictions=None, risks="risk"), "certain_and_wrong")
    assert "3 patients by “risk”" in finding["text"]


@pytest.fixture
def two_risks(tmp_path):
    risk = [0.1, 0.3, 0.4, 0.7]
    frame = pd.DataFrame({"y": [0, 1, 1, 1], "rule": [0, 1, 1, 1], "a": risk, "b": risk})
    frame.to_csv(tmp_path / "t.csv", index=False)
    options = ["--truth", "y", "--protocol-column", "rule", "--risk", "a", "--risk", "b"]
    return ["audit", tmp_path / "t.csv", *options]


def test_each_model_has_its_own_threshold(two_risks, cli_json):
    models = cli_json(*two_risks, "--threshold", "a=0.2", "--threshold", "b=0.35")["models"]
    assert [(x["threshold"], x["performance"]["sensitivity"]["k"]) for x in models.values()] == [
        (0.2, 3),
        (0.35, 2),
    ]
    assert cli_json(*two_risks, "--threshold", "a=0.2")["models"]["b"]["threshold"] == 0.5
    assert cli_json(*two_risks, "--threshold", "0.2")["threshold"] == 0.2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--threshold 0.2 --threshold 0.5", "--threshold a=0.2 --threshold b=0.5"),
        ("--threshold a=0.2 --threshold a=0.5", "twice"),
        ("--threshold c=0.2", "not a model"),
        ("--threshold a=20", "from 0 to 1"),
        ("--threshold high", "from 0 to 1"),
        ("--label sepsis", "LABEL=WORDS"),
        ("--label 2=sepsis", "not an outcome"),
        ("--label 1=ill --label 0=ill", "the same words"),
    ],
)
def test_unclear_thresholds_and_labels_are_refused(two_risks, cli, options, message):
    assert message in cli(*two_risks, *options.split(), code=2).stderr


def test_a_threshold_needs_risks():
    with pytest.raises(InputError, match="gives no risks"):
        audited(table((1, "a", 1, 1, 1), (1, "a", 0, 0, 0)), threshold={"model": 0.2})


def test_outcomes_take_the_protocols_words_unless_given_others():
    protocol = parse_protocol("format: 1\nlabels: {1: gout}\nrules: [{if: x > 1, then: 1}]")
    frame = {"x": [0, 2, 3], "y": [0, 1, 1], "m": [0, 1, 0]}
    result = audit(frame, protocol=protocol, truth="y", predictions="m")
    assert result["labels"] == {"1": "gout"} and "Truth: no gout" in result.to_html()
    result = audit(frame, protocol=protocol, truth="y", predictions="m", labels={1.0: "pain"})
    assert "2 cases of pain" in result.summary()


def test_a_groups_risks_are_those_of_its_own_audit(risks):
    frame = risks.head(900).assign(group=["a", "A ", "b"] * 300)
    frame.loc[frame["group"] == "b", "risk"] /= 2
    frame.loc[:10, "risk"] = np.nan
    options = {"predictions": {"m": frame["truth"]}, "risks": {"m": "risk"}}
    groups = audited(frame, **options, groups=["group"])["models"]["m"]["groups"]["group"]
    assert len(groups) == 2
    for value, group in groups.items():
        own = frame[(frame["group"] == "b") == (value == "b")].dropna()
        alone = audited(own, predictions=None, risks="risk")["models"]["risk"]["calibration"]
        area = roc_auc_score(own["truth"], own["risk"])
        assert group["performance"]["roc_auc"]["value"] == pytest.approx(area)
        assert group["calibration"]["risk"] == pytest.approx(own["risk"].mean())
        assert group["calibration"]["intercept"] == pytest.approx(alone["intercept"])
    assert groups["b"]["calibration"]["intercept"]["low"] > 0


def test_a_harm_that_is_barely_significant_is_only_a_hint():
    cells = (7, "f", 1, 1, 0), (33, "f", 1, 1, 1), (10, "m", 1, 1, 0), (190, "m", 1, 1, 1)
    result = audited(table(*cells, (100, "m", 0, 0, 0)), groups=["group"])
    (harm,) = result["models"]["model"]["harms"]["harmed"]
    assert 0.01 < harm["p_adjusted"] < 0.05
    assert [x["severity"] for x in found(result, "harmed_group")] == ["low"]
