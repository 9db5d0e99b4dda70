"""What raters are shown of a protocol, an audit and a trust run, and what they are not."""

import json
import re
import shutil

import pandas as pd
import pytest
from PIL import Image

from clinaudit import audit
from clinaudit.errors import ClinauditWarning, InputError
from clinaudit.review import Review
from clinaudit.rules import parse_protocol

WORDS = {1: "diabetes", 0: "no diabetes"}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "review.db"


def test_framingham_point_by_point(path, heart, examples, pages):
    review = Review.from_protocol(path, heart, examples / "framingham.yaml", truth="seen")
    shown = {int(row): text for (_, row), text in pages(review).items()}
    # The first patient's points are looked up by hand in the NHLBI's tables.
    assert (
        "Age +8 Total cholesterol +4 Smoking +3 HDL cholesterol 0 Systolic blood pressure 0 "
        "Total (points) 15 Ten-year risk 20%"
    ) in shown[2]
    assert "The protocol says: intermediate" in shown[2]
    assert "Age 55 years Total cholesterol 250 mg/dL" in shown[2]
    assert "Total cholesterol not recorded" in shown[5]
    assert "Total (points) 11 to 16" in shown[6]
    assert "It gives no answer: not eligible" in shown[7]
    assert "Total (points)" not in shown[7]
    assert not re.search("Zed|Seen", "".join(shown.values()))
    cases = review.cases.set_index("reference").sort_index()
    assert cases["correct"].tolist() == [0, 1, 1, pd.NA, pd.NA, pd.NA]
    assert cases["population"].tolist() == [1, 2, 1, 2, 2, 2]
    assert review.analyse()["models"]["Framingham Risk Tool"]["on_wrong"]["n"] == 1


def test_a_protocol_shows_its_derived_values_apart_from_its_cut_offs(path, pages):
    text = "format: 1\nfeatures: {ratio: {formula: a / b}}\nrules: [{if: ratio < 1, then: <b>}]"
    table = pd.DataFrame({"a": [2999999, 1], "b": [3000000, 3]})
    shown = list(pages(Review.from_protocol(path, table, parse_protocol(text))).values())
    assert sorted(re.search(r"ratio (\S+)", page)[1] for page in shown) == ["0.33333", "0.9999997"]
    assert "says: <b>" in shown[0]
    assert "not known" in Review(path).analyse().to_html()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--truth", "Smoker"], "which is the truth"),
        (["--truth", "Name"], "never uses"),
        (["--truth", "Sen"], "Did you mean 'Seen'"),
        (["--label", "medium=moderate"], "the outcomes are 'low'"),
        (["--label", "low"], "VALUE=WORDS"),
        (["--size", "0"], "--size takes"),
        (["--model", "x"], "Give either"),
    ],
)
def test_bad_options_leave_no_review(cli, path, heart, examples, options, message):
    source = ["--protocol", examples / "framingham.yaml", "--data", heart, "--no-serve"]
    assert message in cli("review", "start", path, *source, *options, code=2).stderr
    assert not path.exists()


@pytest.mark.parametrize("outcomes", [("3=Cirrhosis", "no cirrhosis"), ("other", "3=Cirrhosis")])
def test_an_outcome_may_stand_for_all_the_other_labels(cli, path, tmp_path, pages, outcomes):
    protocol, data = tmp_path / "liver.yaml", tmp_path / "liver.csv"
    high, low = outcomes
    protocol.write_text(f"format: 1\nrules: [{{if: a > 1, then: {high}}}]\notherwise: {low}")
    truth = ["3=Cirrhosis", "0=Donor", "1=Hepatitis", "3=Cirrhosis", None]
    pd.DataFrame({"a": [2, 2, 0, 0, 0], "seen": truth}).to_csv(data, index=False)
    options = ["--data", data, "--truth", "seen", "--label", "3=Cirrhosis=scarred", "--no-serve"]
    cli("review", "start", path, "--protocol", protocol, *options)
    cases = Review(path).cases.sort_values("reference")
    expected = [0, 1, 0, 1] if high == "other" else [1, 0, 1, 0]
    assert cases["correct"].tolist() == [*expected, pd.NA]
    assert cases["truth"].tolist()[:4] == truth[:4]
    assert "says: scarred" in "".join(pages(Review(path)).values())


def test_a_typo_in_the_truth_is_warned_of_and_kept_for_the_report(path, heart, examples, pages):
    table = pd.read_csv(heart).assign(
        Seen=["low", "high", "intermediate", "intermedaite", "low", "low"]
    )
    with pytest.warns(ClinauditWarning, match="intermedaite"):
        review = Review.from_protocol(path, table, examples / "framingham.yaml", truth="Seen")
    pages(review)
    assert "intermedaite" in " ".join(review.analyse()["warnings"])


def test_bare_outcomes_are_named_after_their_column(path, examples, pages):
    bare = parse_protocol(re.sub("labels:.*", "", (examples / "diabetes.yaml").read_text()))
    with pytest.warns(ClinauditWarning, match="`labels`"):
        review = Review.from_protocol(path, examples / "pima.csv", bare, truth="Outcome", size=3)
    assert sum("The protocol says: Outcome = 1" in page for page in pages(review).values()) == 1


def from_run(path, run, **options):
    return Review.from_results(path, run, cases=run / "cases.csv", **options)


def test_an_audits_strata_and_pages_match_the_table(path, audit_run, pages):
    review = from_run(path, audit_run, labels=WORDS, size=30)
    table = pd.read_csv(audit_run / "cohort.csv")
    table.index += 2
    high = (table["BMI"] >= 30) & (table["Glucose"] >= 126)
    low = table["BMI"].between(1, 25) & table["Glucose"].between(1, 100)
    shown, strata = pages(review), {}
    for model in ("sugar", "bulk"):
        agree = (high & (table[model] == 1)) | (low & (table[model] == 0))
        names = {2: "model and protocol agree", 1: "model and protocol disagree"}
        strata[model] = (1 * agree + (high | low)).map(names).fillna("protocol abstains")
    for case in review.cases.itertuples():
        row, page = table.loc[int(case.reference)], shown[case.model, case.reference]
        assert case.stratum == strata[case.model][row.name]
        assert case.population == (strata[case.model] == case.stratum).sum()
        assert case.correct == (row[case.model] == row["Outcome"])
        assert pd.isna(case.similarity) == (case.stratum == "protocol abstains")
        assert f"says: {WORDS[row[case.model]]} " in page
        assert f"Glucose {row['Glucose'] or 'not recorded'}" in page
        assert ("It says diabetes, because BMI ≥ 30" in page) == high[row.name]
        assert ("The model's risk" in page) == (case.model == "sugar")
        assert not re.search("sugar|bulk|MRN|Outcome|imilarity|truth|newly|fixed|kept", page)
    assert any("is an exception" in page for page in shown.values())
    assert review.analyse()["protocol"]["name"] == "Diabetes screening"


def test_a_page_is_the_same_whatever_the_truth(tmp_path, pages):
    table = pd.DataFrame({"risk": range(12), "rule": [1, 0, None] * 4, "net": [0] * 6 + [1] * 6})
    shown = []
    for n, truth in enumerate([[0, 1] * 6, [1, 0] * 6]):
        options = {"protocol_column": "rule", "truth": "y", "predictions": ["net"], "cases": True}
        result = audit(table.assign(y=truth), **options)
        shown.append(pages(Review.from_results(tmp_path / f"{n}.db", result, labels=WORDS)))
    assert shown[0] == shown[1]
    assert sorted(int(re.search(r"risk (\d+)", page)[1]) for page in shown[0].values()) == [
        *range(12)
    ]


def test_names_that_an_audit_used_stay_off_the_cards(path, pages):
    table = pd.DataFrame({"x": range(60), "Who": [f"Zed {n // 2}q" for n in range(60)]})
    table = table.assign(ward=["east", "west"] * 29 + ["east", "ask Zed"], truth=[0, 0, 1] * 20)
    table["model"] = table["Who"].isin([f"Zed {n}q" for n in range(0, 30, 7)]).astype(int)
    rules = parse_protocol("format: 1\nrules: [{if: x > 30, then: 1}]")
    options = {"predictions": ["model"], "features": ["x", "ward", "Who"], "cases": True}
    result = audit(table, protocol=rules, truth="truth", **options)
    with pytest.warns(ClinauditWarning, match="do not see 'Who'"):
        review = Review.from_results(path, result, labels=WORDS, size=60)
    shown = " ".join(pages(review).values())
    assert "ward east" in shown
    assert "ward a rare value" in shown
    assert "Zed" not in shown


def test_a_protocol_is_read_with_an_encoding_markers_a_map_and_its_words(
    cli, path, tmp_path, pages
):
    (tmp_path / "t.csv").write_text("Glycémie,ill\n150,1\n90,0\n110,1\n-99,UNK\n", "cp1252")
    (tmp_path / "p.yaml").write_text(
        "format: 1\nordered: true\notherwise: good\nlabels: {1: diabetes}\n"
        "rules: [{if: Glycémie > 125, then: poor}, {if: Glycémie > 100, then: fair}]",
        "utf-8",
    )
    options = ["--protocol", tmp_path / "p.yaml", "--data", tmp_path / "t.csv", "--truth", "ill"]
    options += ["--encoding", "cp1252", "--missing", "UNK", "--missing", "-99", "--no-serve"]
    options += ["--map", "poor=1", "--map", "good=0", "--map", "fair=abstain"]
    cli("review", "start", path, *options)
    correct = Review(path).cases.sort_values("reference")["correct"]
    assert correct.fillna(-1).tolist() == [1, 1, -1, -1]
    assert "It says diabetes" in " ".join(pages(Review(path)).values())


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data.pop("models"),
        lambda data: data.update(protocol=None),
        lambda data: data["models"]["sugar"]["performance"].pop("accuracy"),
        lambda data: data["features"].update(used=7),
        lambda data: data.pop("positive"),
    ],
)
def test_damaged_results_get_a_message_and_leave_no_review(cli, path, audit_run, damage):
    data = json.loads((audit_run / "results.json").read_text())
    damage(data)
    path.with_name("results.json").write_text(json.dumps(data))
    options = ["--results", path.parent, "--cases", audit_run / "cases.csv", "--no-serve"]
    assert "damaged" in cli("review", "start", path, *options, code=2).stderr
    assert not path.exists()


def test_a_laboratory_limit_and_a_sum_of_scores_are_shown_as_they_are(path, pages):
    item = "{{items: [{{name: {0}, feature: {0}, cuts: [10], points: [0, 2]}}]}}"
    rules = parse_protocol(
        f"format: 1\nscores: {{first: {item.format('CRP')}, second: {item.format('WBC')}}}\n"
        "features: {both: {formula: first + second}}\n"
        "rules: [{if: both >= 2, then: ill}]\notherwise: well"
    )
    table = pd.DataFrame({"CRP": ["<5", "20"], "WBC": [12, 12]})
    shown = " ".join(pages(Review.from_protocol(path, table, rules)).values())
    assert re.search("CRP < ?5", shown)
    assert "both 4" in shown


def test_a_column_that_gives_the_truth_away_is_warned_of(path):
    table = pd.DataFrame({"code": [*"abcb"] * 9, "y": [0, 1] * 18, "net": [0, 1, 1] * 12})
    rules = table.assign(rule=1)
    result = audit(rules, protocol_column="rule", truth="y", predictions=["net"], cases=True)
    with pytest.warns(ClinauditWarning, match="Raters see 'code'"):
        Review.from_results(path, result, labels=WORDS)


def test_a_score_with_merged_classes_and_supplied_rules(path, heart, examples, pages):
    table = pd.read_csv(heart).assign(net=["high", "low"] * 3)
    own = parse_protocol("format: 1\nrules: [{if: Age > 70, then: high}]")
    options = {"truth": "Seen", "positive": "high", "predictions": ["net"], "cases": True}
    result = audit(
        table, protocol=examples / "framingham.yaml", explanations={"net": own}, **options
    )
    review = Review.from_results(path, result)
    shown = [page for _, page in sorted(pages(review).items())]
    assert review.cases.sort_values("reference")["correct"].tolist() == [0, 1, 1, 1, 0]
    assert "It says not high risk, because" in shown[0]
    assert "Total (points) 15" in shown[0]
    assert "No rule describes the model" in shown[1]
    assert re.search("Where Age > 70.* mostly says high", shown[2])


@pytest.mark.parametrize("run", ["audit_run", "trust_run"])
def test_a_filtered_case_list_is_refused(path, tmp_path, request, run):
    folder = request.getfixturevalue(run)
    pd.read_csv(folder / "cases.csv").iloc[1:].to_csv(tmp_path / "cases.csv", index=False)
    shutil.copy(folder / "results.json", tmp_path)
    with pytest.raises(InputError, match="does not belong to these results"):
        from_run(path, tmp_path)


def test_pictures_are_the_same_wherever_the_lesion_is_drawn(tmp_path, trust_run, cli):
    moved = shutil.copytree(trust_run, tmp_path / "moved")
    with Image.open(moved / "mask.png") as mask:
        mask.rotate(90).save(moved / "mask.png")
    options = ["--positive", "ill", "--out", moved, "--cases", moved / "cases.csv"]
    cli("trust", moved / "manifest.csv", *options)
    query = "SELECT verdict, sections, image, heat_map FROM cases ORDER BY reference"
    reviews = [from_run(tmp_path / f"{n}.db", run) for n, run in enumerate([trust_run, moved])]
    first, second = (r._read(lambda db: list(map(tuple, db.execute(query)))) for r in reviews)
    assert len(first) == 8
    assert first == second
    assert sorted(reviews[0].cases["auc"].dropna()) != sorted(reviews[1].cases["auc"].dropna())


def test_images_show_their_threshold_and_one_word_for_all_other_classes(path, trust_run, pages):
    cases = pd.read_csv(trust_run / "cases.csv")
    cases["probability"] = cases["prediction"].map({"ill": 0.75, "well": 0.25})
    cases.loc[cases["label"] == "well", "prediction"] = "scarred"
    cases.to_csv(path.with_name("cases.csv"), index=False)
    shown = pages(Review.from_results(path, trust_run, cases=path.with_name("cases.csv")))
    found = (
        re.search(r"says: (\D+?) The image.* Risk of ill (\S+) Threshold between 25% and 75%", x)
        for x in shown.values()
    )
    assert {x.groups() for x in found} == {("ill", "75%"), ("not ill", "25%")}
