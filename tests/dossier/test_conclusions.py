"""What comparisons, pools, criteria and a dossier's first page conclude."""

import re

import numpy as np
import pandas as pd
import pytest

from clinaudit import audit
from clinaudit.dossier import compare, dossier, judge, pool
from clinaudit.dossier.runs import ANALYSES, options_model
from clinaudit.errors import InputError
from clinaudit.findings.pool import outliers
from clinaudit.report.dossier.gains import gains_and_losses
from clinaudit.results import Result
from clinaudit.stats import proportion

NAMES = [f"sepsis_gradient_boosting_2026_release_candidate_{i}" for i in range(8)]
WARDS = [f"ward {letter}" for letter in "ABCDEFGHIJKLMNOPQRST"]


def codes(result):
    return [finding["code"] for finding in result["findings"]]


def plan(folder, evidence, criteria="[{no_finding: high}]"):
    for name, result in evidence.items():
        (folder / f"{name}.json").write_text(result.to_json(), "utf-8")
    entries = ", ".join(f"{name}: {name}.json" for name in evidence)
    text = f"title: T\nintended_use: U\nevidence: {{{entries}}}\ncriteria: {criteria}"
    (folder / "plan.yaml").write_text(text)
    return folder / "plan.yaml"


@pytest.fixture(scope="module")
def feeds():
    """With urea blank the model flags fewer patients, and so is more often right."""

    def audited(found, alarms, urea):
        ill = np.arange(100) < 10
        model = (np.arange(100) < found) | (np.arange(100) >= 100 - alarms)
        table = pd.DataFrame({"ill": ill, "rule": ill, "m": model, "urea": urea})
        return audit(table, truth="ill", protocol_column="rule", predictions="m", leaves=2)

    return audited(8, 40, np.arange(100) % 17 + 10.0), audited(4, 3, np.nan)


@pytest.fixture(scope="module")
def harmful(cohort, audited):
    table = cohort(1200, 1, a=0.99)
    table["b"] = table["a"].mask(table["sex"] == "f", 0)
    return audited(table, groups=["sex"])


@pytest.mark.parametrize("profiled", [True, False])
def test_a_blank_feed_comes_before_better_figures(feeds, profiled):
    old, new = (
        Result({k: v for k, v in x.data.items() if profiled or k != "profile"}) for x in feeds
    )
    result = compare(old, new)
    assert result["models"]["m"]["performance"]["accuracy"]["verdict"] == "better"
    first, second = result.summary().splitlines()[:2]
    assert "“urea” is now blank in every row" in first
    assert "from 80% (8 of 10) to 40% (4 of 10)" in second
    assert "Better" not in result.summary() and "are not paired" in result.summary()
    assert ("inputs_unchecked" in codes(result)) != profiled


def test_groups_come_worst_first_and_none_is_left_out(cohort, audited):
    old, new = (cohort(3000, seed, a=0.95).assign(ward=WARDS * 150) for seed in (1, 2))
    for ward, share in zip(WARDS[-7:], [0.35] * 6 + [0.9], strict=True):
        spoilt = new.index[new["ward"] == ward][: round(150 * share)]
        new.loc[spoilt, "a"] = 1 - new.loc[spoilt, "sick"]
    result = compare(*(audited(x, predictions="a", groups=["ward"]) for x in (old, new)))
    assert result["findings"][0]["subject"] == {"model": "a", "group": "ward", "value": "ward T"}
    named = " ".join(x["text"] for x in result["findings"] if x["code"] == "group_worse")
    assert set(re.findall("ward [A-T]", named)) == set(WARDS[-7:])


def test_the_site_that_differs_is_not_the_most_extreme():
    sites = {"tiny": (1, 4), "large": (600, 1000), "a": (90, 100), "b": (178, 200), "c": (5, 5)}
    assert outliers({x: proportion(*counts) for x, counts in sites.items()}, 0.004) == ["large"]


def test_criteria_gate_on_severity_and_met_is_no_approval(harmful, tmp_path):
    path = tmp_path / "c.yaml"
    path.write_text("criteria: [{figure: models.a.relative.accuracy, at_least: 80%}]")
    judged = judge(harmful, path)
    assert judged["criteria"]["met"] and judged.summary().startswith("High: ")
    assert "1 met. A met criterion is no approval" in judged.summary()
    path.write_text("criteria: [{no_finding: high}, {no_finding: medium}]")
    severities = [finding["severity"] for finding in harmful["findings"]]
    counts = [severities.count("high"), len(severities) - severities.count("low")]
    items = judge(harmful, path)["criteria"]["items"]
    assert [(x["estimate"]["value"], x["verdict"]) for x in items] == [
        (n, "not_met") for n in counts
    ]
    assert judge(compare(harmful, harmful), path)["criteria"]["met"]
    path.write_text("criteria: [{no_finding: high, at_most: 2}]")
    with pytest.raises(InputError, match="of its own"):
        judge(harmful, path)


def test_hiding_counts_hides_the_findings_but_not_that_there_are_some(harmful, tmp_path):
    result = dossier(plan(tmp_path, {"audit": harmful}), hide_below=5)
    assert codes(result)[0] == "findings_withheld" and not result["criteria"]["met"]
    assert "harmed_group" not in result.to_json()
    assert codes(pool(harmful, hide_below=5))[0] == "findings_withheld"


def test_gains_and_losses_by_hand(feeds):
    # The protocol is always right; the model misses 2 cases and flags 40 others.
    data = feeds[0].data
    assert gains_and_losses(data, "m", data["counts"]["rows"]) == [(2, 0), (40, 0)]


def test_a_crowded_dossier_prints_its_first_page_on_one_sheet(
    cohort, audited, tmp_path, open_report
):
    table = cohort(2000, 1, a=0.99).assign(ward=WARDS * 100)
    for i, name in enumerate(NAMES):
        table[name] = table["a"].mask(table["ward"].isin(WARDS[20 - i :]), 0)
    result = audited(table, predictions=NAMES, groups=["ward"])
    evidence = {"audit": result, "change": compare(result, result)}
    criteria = "[{no_finding: high}, {figure: audit.models.*.relative.accuracy, at_least: 80%}]"
    page = open_report(dossier(plan(tmp_path, evidence, criteria)).save(tmp_path / "out"))
    front = page.inner_text(".front")
    assert f"“{NAMES[-1]}” keeps fewer" in front and re.search("Where ward is ward [N-T]", front)
    assert "change (re-audit" in front and page.locator(".front svg").count() == 2
    page.evaluate("document.querySelectorAll('.front ~ *, footer').forEach(x => x.remove())")
    page.emulate_media(media="print")
    for paper in ("A4", "Letter"):
        assert len(re.findall(rb"/Type\s*/Page\b", page.pdf(format=paper))) == 1


@pytest.mark.parametrize("analysis", ANALYSES)
def test_a_file_cannot_set_the_callers_own_options(analysis):
    barred = {"allow_pickle", "allow_code", "cases", "points", "gallery", "per_image", "scheduler"}
    assert not (barred | {"cache", "jobs"}) & options_model(analysis).model_fields.keys()


def test_a_file_takes_the_functions_options(tmp_path):
    rows = "ill,rule,r,s,é\n" + "".join(
        f"1,1,0.3,0.3,{x}\n0,0,0.1,0.1,{x}\n" for x in ["UNK", "2.5"] * 10
    )
    (tmp_path / "t.csv").write_bytes(rows.encode("cp1252"))
    (tmp_path / "plan.yaml").write_text(
        "title: T\nintended_use: U\nevidence:\n  audit: {data: t.csv, truth: ill, risks: [r, s],\n"
        "    protocol_column: rule, threshold: {r: 0.2, s: 0.5}, encoding: cp1252, missing: UNK,\n"
        "    labels: {1: sepsis}}"
    )
    made = dossier(tmp_path / "plan.yaml")["evidence"]["audit"]
    assert [x["performance"]["sensitivity"]["k"] for x in made["models"].values()] == [20, 0]
    assert made["labels"]["1"] == "sepsis" and made["profile"]["é"]["missing"] == 20
