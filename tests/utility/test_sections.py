"""The report's sections on subgroups, failures, risks and deployment. All data is synthetic."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

from clinaudit.adherence.auditing import audit
from clinaudit.report.audit import calibration

HEADINGS = ("every group?", "Where the model fails", "mean what they say?", "Ways to deploy")


@pytest.fixture(scope="module")
def table():
    """The model undoes the protocol for women of 70 or more."""
    rng, n = np.random.default_rng(0), 3000
    risk = expit(rng.normal(-0.5, 1.5, n))
    truth, age, sex = (rng.random(n) < risk) * 1, rng.integers(20, 90, n), rng.choice(["f", "m"], n)
    wrong = rng.random(n) < np.where((sex == "f") & (age >= 70), 0.5, 0.05)
    rule = np.where(rng.random(n) < 0.7, truth ^ (rng.random(n) < 0.1), np.nan)
    columns = {"truth": truth, "rule": rule, "said": truth ^ wrong, "risk": risk}
    return pd.DataFrame(columns | {"Sex": sex, "Age": age})


def audited(table, **options):
    return audit(table, protocol_column="rule", truth="truth", **options)


def test_a_harm_comes_first_with_its_counts(table, tmp_path, open_report):
    options = {"predictions": "said", "risks": {"said": "risk"}, "groups": ["Sex", "Sex*Age:70"]}
    result = audited(table, **options)
    harm, failure = result.summary().splitlines()[-2:]
    right = table.query("Sex == 'f' and Age >= 70 and rule == truth")
    assert harm.startswith("Where Sex is f and Age is 70 or more, said keeps")
    assert f"({(right.said == right.truth).sum()} of {len(right)})" in harm
    assert harm.endswith("commoner where Sex is f (said).")
    assert "Sex is f" in failure
    assert "Age > 69.5" in failure
    shown = open_report(result.save(tmp_path)).inner_text("main")
    assert all(heading in shown for heading in HEADINGS)
    assert "Sex: f, Age: 70 or more" in shown


@pytest.mark.parametrize(
    ("shift", "scale", "words"),
    [
        (1, 1, "too high"),
        (-1, 1, "too low"),
        (0, 2, "too extreme"),
        (0, 0.5, "too moderate"),
        (0, -1, "reversed"),
    ],
)
def test_miscalibration_is_named_in_the_right_direction(table, shift, scale, words):
    bent = pd.DataFrame({"truth": table.truth, "rule": table.rule})
    bent["risk"] = expit(shift + scale * logit(table.risk))
    (finding,) = calibration.findings(audited(bent, risks="risk")["models"], "patient")
    assert words in finding


def test_certain_risks_that_prove_wrong_are_a_finding(table):
    risk = table.risk.mask(table.index < 3, 1 - table.truth)
    result = audited(table[["truth", "rule"]], risks={"m": risk})
    finding = result.summary().splitlines()[-1]
    assert finding.endswith("the risks of m are certain (0 or 1) yet wrong for 3 patients.")


@pytest.mark.parametrize(
    "change",
    [{"truth": 0}, {"truth": 1}, {"rule": np.nan}, {"said": 0, "risk": 0.0}, {"risk": np.nan}],
    ids=str,
)
def test_degenerate_cohorts_render_as_undefined(table, change):
    options = {"predictions": "said", "risks": {"said": "risk"}, "groups": ["Sex"]}
    result = audited(table.head(60).assign(**change), **options, exclude=["Age", "Sex"])
    html = result.to_html()
    assert 'class="undefined"' in html
    assert all(heading in html for heading in HEADINGS)
    assert "nan%" not in html


def test_many_groups_and_three_classes(table):
    wards = [f"<b>$ward$ {i % 40}" for i in range(len(table))]
    three = table.assign(Ward=wards, truth=table.truth.mask(table.Age < 30, 2))
    result = audited(
        three[["truth", "rule", "said", "Ward"]],
        predictions={"m": three.truth},
        groups=["Ward"],
        exclude=["Ward", "said"],
    )
    html = result.to_html()
    assert "shows 30 of 40 groups" in html
    assert "averaged over the classes" in html
    assert "<b>$ward$" not in html
    assert "Ward: &lt;b&gt;$ward$ 39" in html
    assert "Ways to deploy" not in html
