"""The report's sections on subgroups, failures, risks and deployment. All data is synthetic."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from clinaudit.adherence.auditing import audit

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


def test_a_harm_is_given_with_its_counts(table, tmp_path, open_report):
    options = {"predictions": "said", "risks": {"said": "risk"}, "groups": ["Sex", "Sex*Age:70"]}
    result = audited(table, **options)
    said = {x["code"]: x["text"] for x in reversed(result["findings"])}
    cases = table.query("Sex == 'f' and Age >= 70 and rule == 1 and truth == 1")
    assert said["harmed_group"].startswith(
        f"Where Sex is f and Age is 70 or more, “said” misses {(cases.said == 0).sum()} of the "
        f"{len(cases)} cases"
    )
    assert "Sex is f" in said["errors_gather"] and "Age > 69.5" in said["errors_gather"]
    shown = open_report(result.save(tmp_path)).inner_text("main")
    assert all(heading in shown for heading in HEADINGS)
    assert "Sex: f, Age: 70 or more" in shown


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


def test_eight_models_and_twenty_groups_fit_a_phone(table, tmp_path, open_report):
    rng, few = np.random.default_rng(1), table.head(1000)
    names = [f"sepsis_gradient_boosted_2026_retrained_v{i}_adults" for i in range(8)]
    risks = {
        x: expit(4 * few.truth - 2 + rng.normal(0, 1 + i / 4, 1000)) for i, x in enumerate(names)
    }
    wards = [f"Department of internal medicine, ward {i % 20}" for i in range(1000)]
    frame = few[["truth", "rule"]].assign(Ward=wards)
    result = audited(frame, risks=risks, groups=["Ward"], exclude=["Ward"])
    page = open_report(result.save(tmp_path))
    lead = next(x["text"] for x in result["findings"] if x["code"] == "cases_found")
    assert all(name in lead for name in names)
    for chart in page.locator(".chart").all():
        labels = {x for x in chart.locator("text").all_text_contents() if "_adults" in x}
        assert len(labels) == 8
