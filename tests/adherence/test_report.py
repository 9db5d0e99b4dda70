"""The report, the case list and the stored result."""

import json

import numpy as np
import openpyxl
import pandas as pd
import pytest
from axe_playwright_python.sync_playwright import Axe

from clinaudit import AuditResult, InputError, audit, parse_protocol

HOSTILE = ["<script>alert(1)</script>", 'a"b', "$x_{$", "=SUM(A1)"]


def test_the_report_opens_offline_and_is_accessible(command, cli, tmp_path, open_report):
    models = [
        "--prediction",
        "logistic",
        "--risk",
        "logistic=logistic_risk",
        "--risk",
        "forest_risk",
    ]
    said = cli(*command, *models, "--group", "Age:30,45", "--out", tmp_path).stdout
    stored = json.loads((tmp_path / "results.json").read_text())
    lost = stored["models"]["logistic"]["changes"]["newly_wrong"]
    sentence = f"Of 200 patients the protocol gets right, “logistic” gets {lost} wrong"
    page = open_report(tmp_path / "report.html")
    assert sentence in said and sentence in page.inner_text(".findings")
    assert (stored["format"], stored["kind"], stored["positive"]) == (1, "audit", "1")
    violations = Axe().run(page).response["violations"]
    assert [x["id"] for x in violations if x["impact"] in ("serious", "critical")] == []


def test_the_reference_cohort_and_protocol(shared, pima, cli_json, tmp_path):
    table = pd.read_csv(shared / "data/tables/pima.csv").assign(model=pima["forest"])
    table.to_csv(tmp_path / "t.csv", index=False)
    options = ["--truth", "Outcome", "--prediction", "model"]
    result = cli_json(
        "audit", tmp_path / "t.csv", "--protocol", shared / "cases/pima.yaml", *options
    )
    assert result["models"]["model"]["relative"]["accuracy"]["n"] == 200


def test_the_command_counts_whom_the_protocol_gets_right(command, cli_json, pima):
    high = (pima.Glucose >= 126) & (pima.BMI >= 30)
    low = pima.Glucose.between(1, 100) & pima.BMI.between(1, 25)
    right = (high & (pima.Outcome == 1)) | (low & (pima.Outcome == 0))
    kept = cli_json(*command, "--prediction", "forest")["models"]["forest"]["relative"]["accuracy"]
    assert (kept["k"], kept["n"]) == ((right & (pima.forest == pima.Outcome)).sum(), right.sum())


def test_a_bad_plot_is_named_as_its_caller_spells_it(run, command, cli):
    with pytest.raises(InputError, match="`plot` takes two numeric features"):
        run(plot=["Age", "Age"])
    refused = cli(*command, "--prediction", "forest", "--plot", "Age,Age", code=2)
    assert "--plot takes two numeric features" in refused.stderr


def test_a_stored_result_opens_whole(run, tmp_path):
    result = run(risks=["logistic_risk", "forest_risk"], groups=["Age:40"])
    result.save(tmp_path)
    stored = AuditResult.load(tmp_path)
    assert stored.to_html() == result.to_html() and "srcdoc" in stored._repr_html_()
    for name in ("performance", "relative", "changes", "explanations", "groups", "comparisons"):
        assert len(getattr(stored, name)) > 0
    assert stored.relative.loc[("forest_risk", "accuracy"), "n"] == 200
    assert stored.rules("forest_risk").hash == result.rules("forest_risk").hash
    assert run().groups.empty and run().comparisons.empty


def test_the_same_inputs_give_the_same_results(run):
    assert run().to_json() == run().to_json() != run(random_state=1).to_json()


def test_single_patients_appear_only_on_request(run, pima):
    pima["Name"] = [f"Synthetic person {i}" for i in range(768)]
    plain, shown = run(pima), run(pima, points=True, cases=True)
    assert "Synthetic person" not in shown.to_html() + shown.to_json()
    assert "<image" in shown.to_html() and "<image" not in plain.to_html()
    assert plain.to_json() == shown.to_json()
    with pytest.raises(InputError, match="cases=True"):
        _ = plain.cases


def test_the_plot_shows_the_protocols_regions(run):
    plot = run()["plot"]
    (left, right), (bottom, top) = plot["limits"]
    assert plot["features"] == ["BMI", "Glucose"]
    assert plot["regions"] == [[left, 25, bottom, 100, 0], [30, right, 126, top, 1]]


def test_a_skewed_feature_gets_a_logarithmic_axis():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"TSH": rng.lognormal(0, 2, 500), "Age": rng.uniform(20, 80, 500)})
    frame["ill"], frame["said"] = frame["TSH"] > 4.5, frame["TSH"] > 6
    protocol = parse_protocol("{format: 1, name: TSH, rules: [{if: TSH > 4.5, then: true}]}")
    result = audit(frame, protocol=protocol, truth="ill", predictions="said", points=True)
    plot, drawn = result["plot"], result["models"]["said"]["plot"]["decisions"]["true"]
    (_, right), (bottom, top) = plot["limits"]
    assert plot["scales"] == ["log", "linear"]
    assert plot["regions"] == [[4.5, right, bottom, top, 1]]
    inner = [x for line in drawn["lines"] if line["share"] == 0.5 for x in line["x"]]
    assert 3 < min(inner) < frame["TSH"][frame["said"]].median() < max(inner) < right
    assert "<svg" in result.to_html()


def test_the_case_list_matches_the_counts(command, cli_json, pima, tmp_path):
    models = ["--prediction", "logistic", "--prediction", "forest"]
    result = cli_json(*command, *models, "--cases", tmp_path / "cases.csv")
    cases = pd.read_csv(tmp_path / "cases.csv")
    for name, own in cases.groupby("model"):
        assert own["change"].value_counts().to_dict() == result["models"][name]["changes"]
        assert own["row"].tolist() == list(range(2, 770))
        assert own["Age"].tolist() == pima["Age"].tolist()


def test_the_case_list_never_replaces_the_table(command, cli):
    assert (
        "overwrite" in cli(*command, "--risk", "forest_risk", "--cases", command[1], code=2).stderr
    )


def test_users_text_stays_text(cli, tmp_path, open_report):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({name: rng.normal(size=200) for name in HOSTILE[:2]})
    frame["truth"], frame[HOSTILE[2]], frame["group"] = rng.choice(HOSTILE, (3, 200))
    frame.to_csv(tmp_path / "t.csv", index=False)
    rules = [
        {"name": x, "if": f"`{HOSTILE[0]}` > {1 - i}", "then": x} for i, x in enumerate(HOSTILE)
    ]
    protocol = {"format": 1, "name": HOSTILE[0], "ordered": True, "rules": rules}
    (tmp_path / "p.yaml").write_text(json.dumps(protocol))
    cli(
        *("audit", tmp_path / "t.csv", "--protocol", tmp_path / "p.yaml", "--truth", "truth"),
        *("--prediction", HOSTILE[2], "--group", "group"),
        *("--cases", tmp_path / "c.xlsx", "--out", tmp_path),
    )
    page = open_report(tmp_path / "report.html")
    assert page.locator("script").count() == 0
    assert all(text in page.inner_text("main") for text in HOSTILE)
    cells = [x for row in openpyxl.load_workbook(tmp_path / "c.xlsx").active for x in row]
    assert any(x.value == HOSTILE[3] for x in cells) and all(x.data_type != "f" for x in cells)


@pytest.mark.parametrize("rows", [1, 2, 5, 12])
@pytest.mark.parametrize("condition", ["Glucose > 100", "Glucose > 900"])
def test_tiny_and_uncovered_cohorts_are_reported(pima, rows, condition):
    protocol = parse_protocol(f"format: 1\nrules: [{{if: {condition}, then: 1}}]")
    risks = ["logistic_risk", "forest_risk"]
    result = audit(pima[:rows], protocol=protocol, truth="Outcome", risks=risks, groups="Age:30")
    text = result.to_html() + result.summary()
    assert result["cohort"]["audited"] == rows and "Who gains" in text and " nan" not in text


def test_a_constant_model_is_named(run):
    result = run(predictions=np.zeros(768))
    assert "for every patient" in result["warnings"][0] and "undefined" in result.to_html()


@pytest.mark.parametrize(("limit", "code"), [(0.5, 0), (0.88, 1), (0.99, 1)])
def test_criteria_set_the_exit_code(command, cli, tmp_path, limit, code):
    text = f"format: 1\ncriteria: [{{figure: models.*.relative.accuracy, at_least: {limit}}}]"
    (tmp_path / "c.yaml").write_text(text)
    options = ["--prediction", "logistic", "--criteria", tmp_path / "c.yaml", "--out", tmp_path]
    cli(*command, *options, code=code)
    assert AuditResult.load(tmp_path)["criteria"]["met"] == (code == 0)
