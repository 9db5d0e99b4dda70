import json
from bisect import bisect_right
from itertools import product

import numpy as np
import pandas as pd
import pytest

from clinaudit.cli.example import example
from clinaudit.rules import load_protocol


def crosstab(rules, frame, truth, labels):
    said = rules.apply(frame).outcome.fillna("abstains")
    return {k: list(row) for k, row in pd.crosstab(said, truth)[labels].iterrows()}


def test_diabetes_counts(examples):
    frame = pd.read_csv(examples / "pima.csv")
    counts = crosstab(load_protocol(examples / "diabetes.yaml"), frame, frame.Outcome, [1, 0])
    assert counts == {"1": [152, 64], "0": [0, 48], "abstains": [116, 388]}


def test_ast_alt_counts(examples, shared):
    frame = pd.read_csv(shared / "data/tables/hcv.csv")
    truth = frame.Category.eq("3=Cirrhosis").astype(int)
    counts = crosstab(load_protocol(examples / "ast_alt.yaml"), frame, truth, [1, 0])
    assert counts == {"cirrhosis": [27, 359], "no cirrhosis": [3, 225], "abstains": [0, 1]}


def test_tsh_counts(examples, shared):
    frame = pd.read_csv(shared / "data/tables/thyroid.csv.gz")
    rules, labels = load_protocol(examples / "tsh.yaml"), ["hyper", "hypo", "neither"]
    assert crosstab(rules, frame, frame.thyroid_class, labels) == {
        "hyper": [186, 0, 1869],
        "hypo": [8, 658, 506],
        "neither": [1, 0, 5102],
        "abstains": [33, 1, 808],
    }


def test_the_cut_offs_fall_on_the_published_side(examples):
    liver = load_protocol(examples / "ast_alt.yaml").apply(
        {"AST": [30, 29, 30], "ALT": [30, 30, 0]}
    )
    assert list(liver.outcome) == ["cirrhosis", "no cirrhosis", None]
    thyroid = load_protocol(examples / "tsh.yaml").apply({"TSH": [0.44, 0.45, 4.5, 4.6, None]})
    assert list(thyroid.outcome) == ["hyper", "neither", "neither", "hypo", None]


@pytest.fixture(scope="module")
def published(shared):
    return json.loads((shared / "data/tables/framingham_points.json").read_text())


def test_framingham_worked_examples(framingham, published):
    cases = published["worked_examples"]
    found = framingham.explain(pd.DataFrame([case["input"] for case in cases]))
    items = found[[name for name in found if name.startswith("points: ")]]
    assert items.to_numpy().tolist() == [list(case["points"].values()) for case in cases]
    assert list(found.points) == [str(case["total"]) for case in cases]
    assert list(found.risk) == [case["risk_percent"] for case in cases]
    assert list(found.outcome) == ["intermediate", "low", "low", "high", "intermediate"]


def test_framingham_matches_the_published_tables_in_every_cell(framingham, published):
    cuts = published["cut_points"]
    grid = {"sex": ["male", "female"], "smoker": [False, True], "treated": [False, True]}
    grid |= {k: [cuts[k][0] - 1, *cuts[k]] for k in ("age", "total_cholesterol", "hdl", "sbp")}
    frame = pd.DataFrame(product(*grid.values()), columns=list(grid))

    def look_up(row):
        table, group = published["tables"][row.sex], bisect_right(cuts["age_group"], row.age)
        band = {k: bisect_right(cuts[k], getattr(row, k)) for k in cuts if k != "age_group"}
        total = table["age"][band["age"]] + table["hdl"][band["hdl"]]
        total += table["total_cholesterol"][band["total_cholesterol"]][group]
        total += table["smoker"][group] * row.smoker
        total += table["sbp_treated" if row.treated else "sbp_untreated"][band["sbp"]]
        beyond = "<1" if total < table["risk"]["below"]["points_below"] else ">=30"
        return [str(total), str(table["risk"]["percent_by_points"].get(str(total), beyond))]

    found = framingham.explain(frame)[["points", "risk"]]
    assert found.to_numpy().tolist() == list(map(look_up, frame.itertuples()))


def test_framingham_spellings_gaps_and_population(framingham):
    frame = pd.DataFrame(
        [
            ["M", 55, 250, "Yes", 55, 125, "no"],
            ["male", 55, 250, 1, 55, 125, 0],
            ["F", 25, None, "never", 65, 110, None],
            ["m", 55, None, "y", 55, 125, "N"],
            ["f", 80, 250, "no", 55, 125, "no"],
        ],
        columns=["Sex", "Age", "Total Cholesterol", "Smoker", "HDL", "SBP", "Treated"],
    )
    found = framingham.explain(frame)
    assert list(found.outcome) == ["intermediate", "intermediate", "low", None, None]
    assert list(found.points[:4]) == ["15", "15", "-8 to 5", "11 to 16"]
    assert "Smoking: +3" in found.reason[0]
    assert found.reason[4] == "not eligible"


def test_ast_alt_and_tsh_follow_their_cut_offs_on_synthetic_patients(examples):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.lognormal(0.5, 1.5, (500, 3)).round(2) + 0.01)
    frame = frame.mask(rng.random(frame.shape) < 0.1).set_axis(["AST", "ALT", "TSH"], axis=1)
    liver = [frame.AST >= frame.ALT, frame.AST < frame.ALT], ["cirrhosis", "no cirrhosis"]
    thyroid = [frame.TSH < 0.45, frame.TSH > 4.5, frame.TSH.notna()], ["hyper", "hypo", "neither"]
    for name, (conditions, labels) in {"ast_alt": liver, "tsh": thyroid}.items():
        outcomes = load_protocol(examples / f"{name}.yaml").apply(frame).outcome
        assert list(outcomes.fillna("")) == list(np.select(conditions, labels, ""))


@pytest.mark.parametrize(
    ("patient", "points", "total", "risk", "outcome"),
    [
        # Added up by hand from the ATP III point tables.
        (["male", 55, 250, True, 55, 125, False], [0, 0, 3, 4, 8], "15", "20", "intermediate"),
        (["female", 30, 150, False, 65, 110, False], [-7, -1, 0, 0, 0], "-8", "<1", "low"),
        (["male", 45, 290, True, 35, 165, True], [2, 3, 3, 5, 8], "21", ">=30", "high"),
    ],
)
def test_framingham_by_hand(framingham, patient, points, total, risk, outcome):
    names = ["sex", "age", "total_cholesterol", "smoker", "hdl", "sbp", "treated"]
    row = framingham.explain(dict(zip(names, patient, strict=True))).iloc[0]
    assert sorted(row.filter(like="points: ")) == points
    assert (row["points"], row["risk"], row["outcome"]) == (total, risk, outcome)


def test_the_results_schema_is_printed(capsys):
    example("results-schema")
    assert "conflicts" in json.loads(capsys.readouterr().out)["$defs"]["CheckData"]["properties"]
