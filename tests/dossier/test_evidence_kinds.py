"""Dossiers of a time to an event, of alerts, of monitoring, and of remedies and amendments."""

import json
import re
from importlib.resources import files

import pandas as pd
import pytest

import clinaudit
from clinaudit.dossier import dossier
from clinaudit.examples import deployment, follow_up, ward
from clinaudit.report.dossier import cohort_flow, examined, gains

HEAD = "format: 1\ntitle: A model\nintended_use: A test on synthetic rows.\nevidence:\n"
YEARS = """\
  years:
    {run: audit, data: years.csv, protocol: diabetes.yaml, time: years, event: status, horizon: 10,
     competing: 2, risks: risk, threshold: 0.2, groups: Sex}
"""
ALERTS = """\
  alerts:
    {data: scores.csv, events: events.csv, observations: observations.csv, encounter: stay,
     time: time, risks: risk, threshold: 0.1, window: 12h, carry: 8h, protocol: news2.yaml,
     parameter: parameter, value: value, positive: [medium, high], groups: unit}
"""
OTHERS = """\
  monitor:
    {data: visits.csv, date: Visit, reference_until: 2024-06-30, protocol: diabetes.yaml,
     truth: Outcome, risks: risk}
  mend:
    {data: first.csv, protocol: diabetes.yaml, truth: Outcome, risks: risk, threshold: 0.8,
     groups: Sex, every_group: true, keep: 0.9}
  amend: {data: first.csv, protocol: diabetes.yaml, truth: Outcome, risks: risk}
criteria:
  - {figure: monitor.alarm_counts.open, at_most: 0}
  - {figure: alerts.models.*.burden.per_100_patient_days, at_most: 5000}
  - {figure: alerts.models.*.events_kept, at_least: 99%}
  - {figure: years.models.*.performance.sensitivity, at_least: 30%}
  - {figure: mend.models.*.mended.kept, at_least: 50%}
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, visits = tmp_path_factory.mktemp("later"), deployment.two_years(200)
    tables = {
        "years": follow_up.followed_cohort(1000),
        "scores": ward.scores(),
        "events": ward.events(),
        "observations": ward.observations(),
        "visits": visits,
        "first": visits[:1200].drop(columns="Visit"),
        "second": visits[1200:2400].drop(columns="Visit"),
    }
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", index=False)
    for name in ("diabetes.yaml", "news2.yaml"):
        (folder / name).write_bytes((files("clinaudit") / "examples" / name).read_bytes())
    (folder / "all.yaml").write_text(HEAD + YEARS + ALERTS + OTHERS)
    return folder


@pytest.fixture(scope="module")
def made(cli, folder):
    cli("dossier", folder / "all.yaml", "--out", folder / "out", code=1)
    return json.loads((folder / "out/results.json").read_text())


def only(data, name):
    findings = [x for x in data["findings"] if x["subject"]["evidence"] == name]
    return data | {"evidence": {name: data["evidence"][name]}, "findings": findings}


def test_each_runs_from_a_file_and_is_judged(made):
    evidence = made["evidence"]
    assert [x["kind"] for x in evidence.values()] == ["audit", "alerts", "monitor", "mend", "amend"]
    assert evidence["years"]["time_to_event"]["competing"] == ["2"]
    assert evidence["monitor"]["reference"]["until"] == "2024-06-30"
    assert evidence["alerts"]["window"] == 12 and evidence["mend"]["every_group"]
    verdicts = [item["verdict"] for item in made["criteria"]["items"]]
    assert verdicts == ["not_met", "met", "not_met", "met", "met"]


def test_the_first_page_fits_and_every_chapter_is_there(made, folder, printed):
    page = printed(folder / "out/report.html")
    assert all(f"{name} (" in page.inner_text(".front") for name in made["evidence"])
    assert page.locator("section.chapter").count() == 5
    assert page.get_by_role("heading", name="Glossary").count() == 1
    assert "remedies proposed" in page.inner_text("#tripod")
    assert not re.search(r"\bS\d{4}\b", page.content())


def test_the_flow_of_a_time_to_an_event_counts_real_patients(made, folder):
    table = pd.read_csv(folder / "years.csv")
    early = table["status"][table["years"] <= 10]
    censored = ((table["years"] < 10) & (table["status"] == 0)).sum()
    cases, deaths = (early == 1).sum(), (early == 2).sum()
    size, _, ends = cohort_flow.stages(made["evidence"]["years"])[1]
    assert size == 1000
    assert [n for n, _ in ends] == [cases, 1000 - cases - deaths - censored, deaths, censored]
    alone = only(made, "years")
    assert f"by year 10; shares are weighted for the {censored} " in examined.sentences(alone)
    assert f"the {censored} censored are left out" in gains.picture(alone).caption


def test_the_flows_of_scores_and_periods_lose_no_row(made):
    for name in ("alerts", "monitor"):
        (read, _, left_out), (analysed, *_), *_ = cohort_flow.stages(made["evidence"][name])
        assert read - sum(n for n, _ in left_out) == analysed
    assert cohort_flow.stages(made["evidence"]["monitor"])[1][::2] == (
        18 * 200,
        [(200, "in periods that are not judged on outcomes")],
    )


def test_alerts_are_pictured_by_event(made):
    alone = only(made, "alerts")
    events, picture = alone["evidence"]["alerts"]["models"]["risk"]["events"], gains.picture(alone)
    numbers = [int(x) for x in re.findall("\xa0(\\d+)\xa0", picture.svg)]
    assert events["newly_missed"] in numbers and events["newly_caught"] in numbers
    assert "within 12 hours before an event" in examined.sentences(alone)


def test_an_approval_under_a_remedy_says_so(folder):
    options = {"protocol": folder / "diabetes.yaml", "truth": "Outcome", "risks": "risk"}
    clinaudit.mend(folder / "first.csv", **options, choose="overrule").save(folder / "mended")
    run = """\
  audit:
    {data: second.csv, protocol: diabetes.yaml, truth: Outcome, risks: risk,
     remedy: mended/remedy.yaml}
  remedies: mended
"""
    (folder / "remedy.yaml").write_text(HEAD + run)
    for below in (None, 5):
        scope = examined.sentences(dossier(folder / "remedy.yaml", hide_below=below).data)
        assert "“risk” hold only under a remedy: letting the protocol overrule" in scope


def test_small_counts_are_hidden_in_all_of_them(folder):
    result = dossier(folder / "all.yaml", hide_below=5)
    assert [name for name, x in result["evidence"].items() if "withheld" not in x] == ["years"]
    assert "by year 10" in examined.sentences(result.data) and "Cohort flow" in result.to_html()
    verdicts = [item["verdict"] for item in result["criteria"]["items"]]
    assert verdicts[:3] + verdicts[4:] == ["hidden"] * 4
