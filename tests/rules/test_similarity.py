from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.spatial import distance

from clinaudit import parse_protocol
from clinaudit.adherence.rule_similarity import similarity
from clinaudit.errors import ClinauditWarning, InputError
from clinaudit.rules import load_protocol
from clinaudit.rules.evaluation.explanations import explain
from clinaudit.rules.extraction.surrogate import extract_rules
from clinaudit.rules.similarity.grid import Grid

PATIENTS = {"Glucose": [150, 90, 44, 199], "BMI": [35, 22, 67, 18], "Age": [50, 25, 21, 81]}
TREE = """
name: Tree
rules:
  - {if: Glucose <= 130, then: 0}
  - {if: Glucose > 130 and Age <= 30, then: 0}
  - {if: Glucose > 130 and Age > 30, then: 1}
"""


@pytest.fixture
def pair(examples, protocol):
    return [load_protocol(examples / "diabetes.yaml"), protocol(TREE)]


def values(estimates):
    return [estimate["value"] for estimate in estimates.values()]


def vectors(sets, data):
    """Each set's explanation of each patient, as digits grouped by feature."""
    frame = pd.DataFrame(data)
    grid = Grid(sets, sets[0].view(frame))
    return [
        [
            " ".join("".join(str(int(x)) for x in row[axis.span]) for axis in grid.axes.values())
            for row in grid.vectors(found)[found.region]
        ]
        for found in (explain(rules, rules.view(frame)) for rules in sets)
    ]


def test_the_worked_example(pair):
    protocol, tree = vectors(pair, PATIENTS)  # BMI, glucose, age
    assert protocol[:2] == ["001 0011 11", "100 1000 11"]
    assert tree[:2] == ["111 0001 01", "111 1110 11"]
    found = similarity(PATIENTS, pair)
    assert values(found["similarity"]) == pytest.approx([0.55556, 0.46429, 0.63333, 0.65355], 2e-5)
    assert (found["coverage"]["k"], found["outcome_agreement"]["k"]) == (2, 2)


def test_the_worked_example_from_its_files(cli_json, shared):
    files = (
        shared / "cases/similarity" / x for x in ("patients.csv", "protocol.yaml", "tree.yaml")
    )
    found = cli_json("similarity", *files)["similarity"]
    assert list(found) == ["xnor", "jaccard", "dice", "cosine"]
    assert values(found) == pytest.approx([0.55556, 0.46429, 0.63333, 0.65355], 2e-5)


def test_its_weighted_forms_and_breakdowns_by_hand(pair):
    found = similarity(PATIENTS, pair)
    # The share of BMI, glucose and age on which patient 1's reasons match, then patient 2's.
    by_length = [37 / 49, 151 / 155, 51 / 60, 7 / 49, 125 / 155, 1]
    by_patients = [2 / 4, 1, 2 / 4, 2 / 4, 1, 1]
    assert found["weighted"]["length"]["xnor"]["value"] == pytest.approx(np.mean(by_length))
    assert found["weighted"]["patients"]["xnor"]["value"] == pytest.approx(np.mean(by_patients))
    assert values(found["by_feature"]) == pytest.approx([1 / 3, 5 / 8, 3 / 4])
    assert [
        x["similarity"]["jaccard"]["value"] for x in found["by_rule"].values()
    ] == pytest.approx([3 / 7, 1 / 2])
    assert found.measures.loc[("cells", "xnor"), "value"] == pytest.approx(5 / 9)


def test_only_what_settles_an_outcome_explains_it(protocol):
    rules = protocol("rules: [{if: A > 1 or B > 1, then: x}]\notherwise: y")
    data = {"A": [2, 0, 0], "B": [2, 2, 0]}
    assert vectors([rules], data) == [["01 11", "11 01", "10 10"]]
    assert list(rules.explain(data).reason) == ["A > 1", "B > 1", "A ≤ 1 and B ≤ 1"]


def test_an_ordered_rule_is_explained_with_what_failed_before_it(protocol):
    rules = "rules: [{if: A > 1 and B > 1, then: x}, {if: C > 1, then: x}]"
    data = {"A": [2, 0, 2], "B": [0, 0, 2], "C": [2, 2, 2]}
    assert list(protocol("ordered: true\n" + rules).explain(data).reason) == [
        "B ≤ 1 and C > 1",
        "A ≤ 1 and C > 1",
        "A > 1 and B > 1",
    ]
    assert list(protocol(rules).explain(data).reason) == ["C > 1", "C > 1", "A > 1 and B > 1"]


def test_a_score_is_explained_by_the_band_of_each_known_item(protocol):
    rules = protocol("""
    scores:
      S:
        items:
          - {feature: A, cuts: [1, 2], points: [0, 5, 9]}
          - {feature: C, categories: [x, [y, z]], points: [0, 1]}
    rules: [{if: S >= 5, then: high}]
    otherwise: low
    """)
    data = {"A": [0, 1, 3, 3], "C": ["x", "y", "z", None]}
    assert vectors([rules], data) == [["100 100", "010 011", "001 011", "001 111"]]


def test_cells_for_missing_values_and_none_beyond_the_data(protocol):
    rules = protocol("rules: [{if: A is missing or A > 99, then: x}, {if: A <= 5, then: y}]")
    assert vectors([rules], {"A": [None, 0, 9]})[0][:2] == ["001", "100"]


def test_one_formula_under_two_names_is_one_axis(examples, protocol):
    other = protocol("rules: [{if: ast / alt >= 1, then: cirrhosis}]\notherwise: no cirrhosis")
    found = similarity({"AST": [1, 4], "ALT": [2, 2]}, [examples / "ast_alt.yaml", other])
    assert found["grid"] == {"ratio": ["below 1", "above 1"]}
    assert values(found["similarity"]) == [1, 1, 1, 1]
    inverse = protocol("features: {ratio: {formula: ALT / AST}}\nrules: [{if: ratio < 1, then: x}]")
    with pytest.raises(InputError, match="must mean the same"):
        similarity({"AST": [1], "ALT": [2]}, [examples / "ast_alt.yaml", inverse])


@pytest.mark.parametrize("seed", range(6))
def test_several_sets_agree_with_scipy_on_vectors_built_from_their_text(seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.random((60, 3)), columns=list("ABC"))
    sets = [extract_rules(frame, rng.integers(0, 2, 60), leaves=k) for k in (2, 4, 7)]
    cells = []
    for name in frame:
        cuts = {x.threshold for rules in sets for x in rules.atoms() if x.feature == name}
        edges = sorted({frame[name].min(), frame[name].max(), *cuts}) if cuts else []
        cells += [(name, middle) for middle in np.add(edges[:-1], edges[1:]) / 2]

    def vector(rule):
        tests = [x.split() for x in str(rule.condition).split(" and ")]
        return [
            all((value > float(cut)) == (sign == ">") for k, sign, cut in tests if k == name)
            for name, value in cells
        ]

    explained = [
        [vector(rules.rules[rules.rule_names.index(x)]) for x in rules.apply(frame).rule]
        for rules in sets
    ]
    pairs = [x for a, b in combinations(explained, 2) for x in zip(a, b, strict=True)]
    oracles = (distance.hamming, distance.jaccard, distance.dice)
    expected = [1 - np.mean([f(*x) for x in pairs]) for f in oracles]
    expected.append(1 - np.mean([distance.cosine(*np.array(x, float)) for x in pairs]))
    found = similarity(frame, sets)
    assert values(found["similarity"]) == pytest.approx(expected)
    assert values(similarity(frame[::-1], sets[::-1])["similarity"]) == pytest.approx(expected)
    strangers = [distance.hamming(a, b) for a in explained[0] for b in explained[1]]
    assert found["pairs"][0]["chance"]["xnor"] == pytest.approx(1 - np.mean(strangers), abs=0.01)


def test_inverted_outcomes_show_in_agreement_and_not_in_similarity(protocol):
    sets = [protocol(f"rules: [{{if: A > 1, then: {x}}}]\notherwise: {1 - x}") for x in (0, 1)]
    found = similarity({"A": [0, 2, 2], "y": [0, 1, 1]}, sets, truth="y")
    assert (found["similarity"]["xnor"]["value"], found["outcome_agreement"]["k"]) == (1, 0)
    assert found["similarity"]["xnor"]["low"] < 1
    assert found["similarity_all_right"]["xnor"]["value"] is None


def test_those_whom_all_get_right(pair):
    found = similarity(PATIENTS | {"y": [1.0, 1, 0, None]}, pair, truth="y")
    assert values(found["similarity_all_right"]) == pytest.approx([5 / 9, 3 / 7, 0.6, 0.6])


def test_copies_of_a_patient_do_not_narrow_the_interval(pair, examples):
    frame = pd.read_csv(examples / "pima.csv").rename_axis("id").reset_index()

    def width(rows, **options):
        found = similarity(rows, pair, **options)["similarity"]["jaccard"]
        return found["high"] - found["low"]

    copies = pd.concat([frame] * 9)
    assert width(copies, patient="id") == pytest.approx(width(frame), rel=0.15)
    assert width(copies) == pytest.approx(width(frame) / 3, rel=0.15)


@pytest.mark.parametrize(
    "texts",
    [
        ["rules: [{if: A > 1, then: x}]", "rules: [{if: A < 1, then: x}]"],
        ["otherwise: x", "otherwise: x"],
    ],
)
def test_nothing_to_compare_is_undefined(protocol, texts):
    found = similarity({"A": [0, 2]}, [protocol(text) for text in texts])
    assert found["similarity"]["xnor"]["value"] is None
    assert found["similarity"]["xnor"]["reason"]
    assert "nan" not in found.to_html().split("</style>")[-1]


def test_outcomes_spelt_differently_are_warned_of(protocol):
    sets = [protocol(f"rules: [{{if: A > 1, then: {x}}}]") for x in ("diabetes", "diabetic")]
    with pytest.warns(ClinauditWarning, match="gives 'diabetic', which .* never uses"):
        similarity({"A": [0, 2]}, sets)
    with pytest.raises(InputError, match="2 to 30 rule sets"):
        similarity({"A": [0, 2]}, sets[:1])


def test_the_report_keeps_text_as_text(cli, write, tmp_path, open_report):
    name = '<script>$x$ a"b'
    pd.DataFrame({name: [0, 2, 4], "y": [0, 1, 1]}).to_csv(tmp_path / "t.csv", index=False)
    text = "format: 1\nrules:\n- then: 1\n  if: '`%s` > %d'\notherwise: 0\n"
    files = [write(f"{cut}.yaml", text % (name, cut)) for cut in (1, 2, 3)]
    cli("similarity", tmp_path / "t.csv", *files, "--truth", "y", "--out", tmp_path / "out")
    assert name in open_report(tmp_path / "out/report.html").inner_text("main")


def test_the_worked_example_from_the_command(cli_json, examples, write, tmp_path):
    pd.DataFrame(PATIENTS).to_csv(tmp_path / "patients.csv", index=False)
    rules = [examples / "diabetes.yaml", write("tree.yaml", "format: 1" + TREE)]
    measures = cli_json("similarity", tmp_path / "patients.csv", *rules)["similarity"]
    assert list(measures) == ["xnor", "jaccard", "dice", "cosine"]
    assert values(measures) == pytest.approx([0.55556, 0.46429, 0.63333, 0.65355], 2e-5)


def test_identifiers_that_are_equal_as_numbers_are_different_patients(pair, tmp_path):
    frame = pd.concat([pd.DataFrame(PATIENTS)] * 10)
    decimals = [f"{i}.{tail}" for i in range(1, 21) for tail in ("1", "10")]
    frame.assign(id=decimals).to_csv(tmp_path / "decimals.csv", index=False)
    expected = similarity(frame.assign(id=range(40)), pair, patient="id")
    result = similarity(tmp_path / "decimals.csv", pair, patient="id")
    assert result.measures.equals(expected.measures)
    assert result["coverage"] == expected["coverage"]


@pytest.mark.parametrize("seed", [-1, 1.5])
def test_a_bad_seed_is_refused(pair, seed):
    with pytest.raises(InputError, match="random_state"):
        similarity(PATIENTS, pair, random_state=seed)
    with pytest.raises(InputError, match="random_state"):
        extract_rules(PATIENTS, [0, 1, 0, 1], random_state=seed)


def test_a_typo_in_the_truth_is_pointed_out(protocol):
    rules = protocol("rules: [{if: A > 1, then: diabetes}]\notherwise: healthy")
    data = {"A": [0, 2, 3], "truth": ["healthy", "diabetes", "diabetse"]}
    with pytest.warns(ClinauditWarning, match="If one is a typo"):
        similarity(data, [rules, rules], truth="truth")


def test_close_cut_offs_are_not_different_reasons_however_many_sets_there_are():
    text = "format: 1\nrules: [{if: x > %s, then: 1}]\notherwise: 0"
    sets = [parse_protocol(text % (step / 20)) for step in range(7)]
    found = similarity({"x": np.random.default_rng(0).normal(size=300)}, sets)
    assert "reasons_differ" not in [finding["code"] for finding in found["findings"]]
