"""Real exports give the scores that their authors published."""

import hashlib
import json

import pandas as pd
import pytest

from clinaudit.surveys import norms, survey
from clinaudit.surveys.exports import Export, RedcapDictionary
from clinaudit.surveys.scales import SCS, SUS


@pytest.fixture
def surveys(shared):
    return shared / "data" / "surveys"


def means(results):
    return {name: round(group["score"]["value"], 2) for name, group in results["groups"].items()}


def test_google_forms(cli_json, surveys):
    group = cli_json("survey", surveys / "google_forms_sus.csv", "--scale", "sus")["groups"]["all"]
    assert (group["score"]["n"], group["score"]["value"], group["median"]["value"]) == (
        10,
        68.75,
        70,
    )


def test_all_165_limesurvey_scores(surveys):
    published = pd.read_csv(surveys / "limesurvey_published_scores.csv", dtype={"id": str})
    systems = {name: f"NOTATION0{n}" for n, name in enumerate(published["notation"].unique(), 1)}
    result = survey(surveys / "limesurvey_sus.csv", scale="sus", systems=systems, respondent="id")
    ours = result.cases.set_index(["respondent", "group"])["score"].to_dict()
    assert len(ours) == 165
    assert ours == published.set_index(["id", "notation"])["sus"].to_dict()
    assert list(means(result).values()) == [49.68, 56.32, 58.00]


def test_paired_clinicians(cli_json, surveys):
    files = [surveys / "clinicians_without_ai.csv", surveys / "clinicians_with_ai.csv"]
    results = cli_json("survey", *files, "--scale", "sus", "--respondent", "physician_number")
    assert means(results) == {"clinicians_without_ai": 70.67, "clinicians_with_ai": 81.78}
    assert (results["comparisons"][0]["paired"], results["comparisons"][0]["n"]) == (True, [45, 45])


@pytest.mark.parametrize("options", [[], ["--by", "System"]])
def test_sus_analysis_toolkit(cli_json, surveys, options):
    results = cli_json("survey", surveys / "sus_toolkit.csv", "--scale", "sus", *options)
    assert means(results) == {"Example A": 85.00, "Example B": 74.75}


@pytest.mark.parametrize("scale", ["scs", "sus"])
@pytest.mark.parametrize("name", ["qualtrics_seven_point.csv", "redcap_export.csv"])
def test_other_questionnaires_are_refused(cli, surveys, name, scale):
    assert "does not hold" in cli("survey", surveys / name, "--scale", scale, code=2).stderr


def test_the_real_layouts_are_understood(surveys):
    qualtrics = Export.read(surveys / "qualtrics_seven_point.csv", None, RedcapDictionary())
    assert qualtrics.wording["2GenPriv"] == "In general, I trust websites."
    assert qualtrics.responses["ResponseId"].str.startswith("R_").all()
    dictionary = RedcapDictionary.read(surveys / "redcap_dictionary.csv")
    redcap = Export.read(surveys / "redcap_export.csv", None, dictionary)
    assert redcap.choices["pmq4"] == {"0": "Not open", "1": "Undecided", "2": "Very open"}
    assert redcap.exclusions(["has_diabetes"]).tolist() == ["", ""]
    assert redcap.exclusions(["pmq1"]).tolist() == ["unfinished"] * 2


def test_our_dictionary_has_redcaps_columns(cli, surveys, tmp_path):
    cli("form", "sus", "--out", tmp_path)
    ours = pd.read_csv(tmp_path / "sus_redcap_dictionary.csv")
    assert list(ours) == list(pd.read_csv(surveys / "redcap_dictionary.csv"))


def test_norms(surveys):
    published = json.loads((surveys / "sus_norms.json").read_text())
    for band in published["sauro_lewis_grades"]:
        assert norms.grade(band["score_from"]) == norms.grade(band["score_to"]) == band["grade"]
    for score, percentile in published["score_to_percentile"]:
        assert norms.percentile(score) == percentile


def test_the_statements_are_quoted_exactly(shared):
    paper = (shared / "papers" / "causability-scale.txt").read_text()
    for scale in (SCS, SUS):
        for number, item in enumerate(scale.items, 1):
            assert f"{number}. {item.statement.rstrip('.')}" in paper


def test_the_statements_have_not_changed_since_they_were_checked_against_the_paper():
    text = " ".join(item.statement for scale in (SCS, SUS) for item in scale.items)
    assert hashlib.sha256(text.encode()).hexdigest()[:16] == "ddcfaa70d0f8d17f"
