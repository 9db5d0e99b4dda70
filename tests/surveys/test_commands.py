import pandas as pd
import pytest
from axe_playwright_python.sync_playwright import Axe

from clinaudit.errors import InputError
from clinaudit.surveys import SurveyResult, survey

NAMES = [f"sus{n}" for n in range(1, 11)]
AWKWARD = ["<script>alert(1)</script>", "=SUM(A1) $x$"]


@pytest.fixture
def export(write, ratings):
    rows = [[f"person{n // 2}", AWKWARD[n % 2], *row] for n, row in enumerate(ratings)]
    return write(rows, ["who", "system", *NAMES])


def test_report_results_and_cases(cli, export, tmp_path, open_report):
    options = ["--scale", "sus", "--by", "system", "--respondent", "who"]
    run = cli("survey", export, *options, "--out", tmp_path, "--cases", tmp_path / "cases.csv")
    assert "6 people who rated both" in run.stdout
    assert "sample is small" in run.stderr
    for name in ("report.html", "results.json"):
        assert "person0" not in (tmp_path / name).read_text()
    cases = pd.read_csv(tmp_path / "cases.csv")
    assert cases.loc[1, ["respondent", "group"]].tolist() == ["person0", "'" + AWKWARD[1]]

    page = open_report(tmp_path / "report.html")
    shown = page.inner_text("main")
    for expected in (*AWKWARD, "sus10", "taken to run 1-5", "failed to replicate"):
        assert expected in shown
    assert [
        v["id"] for v in Axe().run(page).response["violations"] if v["impact"] == "serious"
    ] == []


def test_a_saved_result_renders_alike_but_holds_no_responses(export, tmp_path):
    result = survey(export, scale="sus", by="system")
    result.save(tmp_path)
    stored = SurveyResult.load(tmp_path)
    assert stored.summary() == result.summary()
    assert stored.groups.loc[(AWKWARD[0], "score"), "n"] == 6
    assert (stored.items.sum(axis=1) == 6).all()
    assert stored.comparisons["paired"].tolist() == [False]
    with pytest.raises(InputError, match="no single responses"):
        stored.cases  # noqa: B018


def test_a_group_with_nobody_complete_is_undefined(write):
    rows = [["A", *[3] * 10], ["B", "", *[3] * 9]]
    result = survey(write(rows, ["ward", *NAMES]), scale="sus", by="ward")
    assert result["groups"]["B"]["score"]["reason"] == "no complete responses"
    assert "“B”: no complete SUS response" in result.to_html()


@pytest.mark.parametrize(
    "options",
    [["--scale", "nps"], ["--system", "A"], ["--coding", "1-7"], ["--by", "who", "--items", "a"]],
)
def test_bad_options_exit_2(cli, export, options):
    assert cli("survey", export, "--scale", "sus", *options, code=2).stderr.startswith("Error: ")


def test_an_error_names_the_flag_in_a_command_and_the_parameter_in_python(cli, export):
    assert "Give --scale sus." in cli("survey", export, "--scale", "scs", code=2).stderr
    with pytest.raises(InputError, match="Give scale='sus'"):
        survey(export, scale="scs")


def test_a_result_is_a_mapping_although_items_is_a_table(export):
    result = survey(export, scale="sus")
    assert "groups" in result
    assert dict(result) == result.to_dict()
    assert result.items.shape == (10, 5)


def test_cases_never_overwrites_the_export(cli, export):
    before = export.read_text()
    cli("survey", export, "--scale", "sus", "--cases", export, code=2)
    assert export.read_text() == before


@pytest.mark.parametrize(("scale", "expected"), [("scs", 0.8), ("sus", 50)])
def test_answers_to_our_redcap_form_are_read_back(cli, write, tmp_path, scale, expected):
    cli("form", scale, "--out", tmp_path)
    dictionary = tmp_path / f"{scale}_redcap_dictionary.csv"
    fields = pd.read_csv(dictionary).query("`Field Type` != 'descriptive'")
    header = [*fields["Variable / Field Name"], f"{fields['Form Name'].iloc[0]}_complete"]
    result = survey(write([[1, *[4] * 10, 2]], header), scale=scale, dictionary=dictionary)
    assert result["groups"]["all"]["score"]["value"] == expected
    assert result["mapping"][0]["found_by"] == "wording"


@pytest.mark.parametrize("scale", ["scs", "sus"])
def test_the_form_prints_on_one_sheet(cli, tmp_path, open_report, scale):
    cli("form", scale, "--out", tmp_path, "--system", AWKWARD[0])
    page = open_report(tmp_path / f"{scale}_form.html")
    assert page.locator(".box").count() == 50
    assert AWKWARD[0] in page.inner_text("main")
    page.emulate_media(media="print")
    assert b"/Count 1\n" in page.pdf(format="A4")


def test_our_dictionary_has_the_eighteen_columns_that_redcap_imports(cli, tmp_path):
    cli("form", "sus", "--out", tmp_path)
    columns = list(pd.read_csv(tmp_path / "sus_redcap_dictionary.csv"))
    assert len(columns) == 18
    assert columns[:4] == ["Variable / Field Name", "Form Name", "Section Header", "Field Type"]
    assert columns[-1] == "Field Annotation"
