"""The study against the same design written out with plain scikit-learn."""

import json
from itertools import pairwise, product

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from clinaudit.errors import InputError
from clinaudit.findings import derive
from clinaudit.learning import StudyResult, cross_validation, load_model, study
from clinaudit.learning.folds import make_folds
from clinaudit.rules import parse_protocol
from clinaudit.text import percent

SMALL = {"alphas": [4], "leaves": [3], "folds": 3, "repeats": 2, "estimator": "logistic"}


@pytest.fixture(scope="module")
def run(table, protocol):
    def run_(data=table, **options):
        given = {"protocol": protocol, "truth": "Outcome", "positive": "ill"}
        return study(data, **(given | SMALL | options))

    return run_


def by_hand(features, truth, decided, alpha):
    """For each fold: its training rows, its test rows and every row's risks."""
    features = features.assign(Glucose=features["Glucose"].replace(0, np.nan))
    for fold in make_folds(truth, "abc"[: truth.max() + 1], None, folds=3, repeats=2, seed=0):
        train = fold.train(len(truth))
        numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
        prepare = make_column_transformer((numbers, ["Glucose", "BMI"]), remainder=OneHotEncoder())
        model = make_pipeline(prepare, LogisticRegression())
        weights = 1 + alpha * (decided == truth)[train]
        model.fit(features.iloc[train], truth[train], logisticregression__sample_weight=weights)
        yield train, fold.test, model.predict_proba(features)


def codes(labels, order):
    return pd.Index(order).get_indexer(labels)


def test_metrics_counts_and_tests_equal_scikit_learns(run, table, decided):
    truth, decided = (codes(x, ["well", "ill"]) for x in (table["Outcome"], decided))
    result, accuracies = run(), []
    for entry in result["alphas"]:
        rows, fixed = [], 0
        for _, test, risks in by_hand(table.iloc[:, :3], truth, decided, entry["alpha"]):
            y, r, guess = truth[test], decided[test], risks[test].argmax(axis=1)
            fixed += ((r >= 0) & (r != y) & (guess == y)).sum()
            rows.append(
                {
                    ("performance", "accuracy"): metrics.accuracy_score(y, guess),
                    ("performance", "sensitivity"): metrics.recall_score(y, guess),
                    ("performance", "specificity"): metrics.recall_score(y, guess, pos_label=0),
                    ("performance", "precision"): metrics.precision_score(y, guess),
                    ("performance", "f1"): metrics.f1_score(y, guess),
                    ("performance", "balanced_accuracy"): metrics.balanced_accuracy_score(y, guess),
                    ("performance", "mcc"): metrics.matthews_corrcoef(y, guess),
                    ("performance", "roc_auc"): metrics.roc_auc_score(y, risks[test, 1]),
                    ("relative", "accuracy"): (guess == y)[r == y].mean(),
                    ("relative", "sensitivity"): guess[(r == 1) & (y == 1)].mean(),
                    ("relative", "specificity"): 1 - guess[(r == 0) & (y == 0)].mean(),
                }
            )
        folds = pd.DataFrame(rows)
        for (section, key), mean in folds.mean().items():
            assert entry[section][key]["value"] == pytest.approx(mean), key
        assert entry["changes"]["fixed"] == fixed / 2
        assert sum(entry["changes"].values()) == len(table)
        assert sum(row[-1] for row in entry["counts"]["rows"]) == 2 * len(table)
        accuracies.append(folds["performance", "accuracy"])
    d = accuracies[1] - accuracies[0]
    t = d.mean() / np.sqrt((1 / 6 + 1 / 2) * d.var())
    test = result["alphas"][1]["tests"]["performance"]["accuracy"]
    assert (test["t"], test["p"]) == pytest.approx((t, 2 * stats.t.sf(abs(t), 5)))
    assert result["protocol"]["right"] == (decided == truth).sum()


def test_three_classes_are_given_by_class_and_as_macro_averages(run, table, decided):
    order, severe = ["grave", "ill", "well"], (table["Outcome"] == "ill") & (table["BMI"] < 30)
    data = table.assign(Outcome=table["Outcome"].mask(severe, "grave"))
    truth, decided = codes(data["Outcome"], order), codes(decided, order)
    entry = run(data, positive=None)["alphas"][1]
    found = [
        (
            metrics.roc_auc_score(truth[test], risks[test], multi_class="ovr"),
            metrics.f1_score(truth[test], risks[test].argmax(axis=1), average="macro"),
            metrics.recall_score(truth[test], risks[test].argmax(axis=1), average=None)[1],
        )
        for _, test, risks in by_hand(table.iloc[:, :3], truth, decided, 4)
    ]
    ours = [entry["performance"][key] for key in ("roc_auc", "f1")]
    ours.append(entry["by_class"]["ill"]["performance"]["sensitivity"])
    assert [x["value"] for x in ours] == pytest.approx(np.mean(found, axis=0), abs=1e-3)
    assert "finds nobody" in entry["by_class"]["grave"]["relative"]["sensitivity"]["reason"]


def box(tree, row):
    """The lower and upper bounds, by feature, of the leaf that a row reaches."""
    low, high, node = [-np.inf] * 2, [np.inf] * 2, 0
    while tree.children_left[node] >= 0:
        feature, threshold = tree.feature[node], tree.threshold[node]
        left = row[feature] <= threshold
        (high if left else low)[feature] = threshold
        node = (tree.children_left if left else tree.children_right)[node]
    return low, high


def vectorise(trees):
    """Turns bounds into a 0/1 vector on the grid of the protocol and these trees."""
    cuts = [{85, 100, 130, 145}, {22, 30, 34}]
    for tree, feature in product(trees, (0, 1)):
        cuts[feature] |= set(tree.threshold[tree.feature == feature])
    cells = [(i, (a + b) / 2) for i in (0, 1) for a, b in pairwise(sorted(cuts[i]))]
    return lambda low, high: np.array([low[i] < middle < high[i] for i, middle in cells])


def test_similarity_fidelity_and_robustness_equal_a_calculation_by_hand(run, table, decided):
    features = table[["Glucose", "BMI"]]
    truth, decided = (codes(x, ["well", "ill"]) for x in (table["Outcome"], decided))
    regions = ([-np.inf, -np.inf], [100, np.inf]), ([130, 30], [np.inf, np.inf])
    folds, kept = [], []
    for both in zip(*(by_hand(features, truth, decided, alpha) for alpha in (0, 4)), strict=True):
        (train, test, _), answers = both[0], [risks.argmax(axis=1) for *_, risks in both]
        x = features.replace(0, np.nan)
        x = x.fillna(x.iloc[train].median()).to_numpy()
        trees = [DecisionTreeClassifier(max_leaf_nodes=3).fit(x[train], y[train]) for y in answers]
        vector, covered = vectorise([t.tree_ for t in trees]), test[decided[test] >= 0]
        a = np.array([vector(*regions[decided[i]]) for i in covered])
        b = np.array([vector(*box(trees[1].tree_, x[i])) for i in covered])
        right = ((decided == truth) & (answers[0] == truth) & (answers[1] == truth))[covered]
        imitated, jaccard = trees[1].predict(x), (a & b).sum(axis=1) / (a | b).sum(axis=1)
        folds.append(
            [
                (a == b).mean(),
                jaccard[right].mean(),
                (imitated == answers[1])[test].mean(),
                metrics.f1_score(answers[1][test], imitated[test]),
                (a[:, None] == b).mean(),
                (imitated == decided)[covered].mean(),
            ]
        )
        kept.append(([t.tree_ for t in trees], x))
    vector = vectorise([tree for pair, _ in kept for tree in pair])
    vectors = np.array([[vector(*box(pair[1], row)) for row in x] for pair, x in kept])
    side = run(exclude=["Smoking"])["explanations"][0]["integrated"]
    ours = [side["similarity"]["xnor"], side["similarity_all_right"]["jaccard"]]
    ours += [side[key] for key in ("fidelity", "fidelity_f1", "chance", "outcome_agreement")]
    assert [x["value"] for x in ours] == pytest.approx(np.mean(folds, axis=0))
    assert side["robustness"]["value"] == pytest.approx((vectors[:, None] == vectors).mean())


def test_grouping_by_patient_stops_a_model_from_remembering_them(run):
    rng = np.random.default_rng(0)
    people = pd.DataFrame({"Glucose": rng.uniform(60, 200, 90), "BMI": rng.uniform(18, 40, 90)})
    people["Outcome"], people["Patient ID"] = rng.choice(["ill", "well"], 90), range(90)
    visits, options = pd.concat([people] * 4), {"estimator": DecisionTreeClassifier(), "leaves": []}
    leaky, grouped = run(visits, **options), run(visits, patient="patient id", **options)
    assert leaky["alphas"][0]["performance"]["accuracy"]["value"] > 0.9
    assert "name the column with `patient`" in leaky["warnings"][0]
    assert grouped["alphas"][0]["performance"]["accuracy"]["value"] < 0.65
    assert (grouped["cohort"]["patients"], grouped["warnings"]) == (90, [])


def test_identifiers_are_names_and_not_numbers(run, table, tmp_path):
    who = [f"{row // 4}.{'10' if row % 2 else '1'}" for row in range(240)]
    table.assign(Who=who).to_csv(tmp_path / "visits.csv", index=False)
    assert run(tmp_path / "visits.csv", patient="Who", leaves=[])["cohort"]["patients"] == 120


def test_a_protocol_that_is_always_wrong_gives_nothing_to_weight(run, table):
    backwards = parse_protocol("format: 1\nrules: [{if: Copy == 'well', then: ill}]")
    with pytest.raises(InputError, match="is right for nobody"):
        run(table.assign(Copy=table["Outcome"]), protocol=backwards)


def test_a_column_that_gives_away_the_truth_draws_a_warning_until_excluded(run, table):
    coded = table.assign(Code=np.where(table["Outcome"] == "ill", "E11", "Z00"))
    assert run(coded, leaves=[])["warnings"][0].startswith("'Code' alone nearly gives away")
    assert run(coded, leaves=[], exclude=["Code"])["warnings"] == []


def test_one_outcome_against_the_rest_equals_a_study_of_the_merged_labels(run, table):
    mild = (table["Outcome"] == "well") & (table["BMI"] > 30)
    three = table.assign(Outcome=table["Outcome"].mask(mild, "mild"), PatientID=range(240))
    result = run(three)
    assert (result["merged"], result["alphas"]) == (["mild", "well"], run()["alphas"])
    assert result["features"]["left_out"]["PatientID"] == "looks like an identifier"


def test_rows_without_a_truth_are_counted_and_change_nothing(run, table):
    result = run(pd.concat([table[:5].assign(Outcome=None), table]))
    assert (result["cohort"]["missing_truth"], result["cohort"]["analysed"]) == (5, 240)
    assert result["alphas"] == run()["alphas"]


def test_the_seed_alone_settles_the_figures(run):
    first, again, other = (run(estimator="network", random_state=seed) for seed in (1, 1, 2))
    assert first.to_json() == again.to_json()
    assert first["alphas"] != other["alphas"]


def test_the_order_of_columns_changes_no_figure(run, table):
    first, other = (run(x, estimator="network", leaves=[4]) for x in (table, table.iloc[:, ::-1]))
    assert (first["alphas"], first["explanations"]) == (other["alphas"], other["explanations"])


def test_a_derived_feature_is_an_axis_of_the_extracted_rules(run):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.choice([10.0, 20, 40, 80], (200, 2)), columns=["AST", "ALT"])
    data["Outcome"] = np.where(data["AST"] >= data["ALT"], "ill", "well")
    ratio = parse_protocol(
        "format: 1\nfeatures: {ratio: {formula: AST / ALT}}\n"
        "rules: [{if: ratio > 0.75, then: ill}]\notherwise: well"
    )
    result = run(data, protocol=ratio, estimator=DecisionTreeClassifier(), leaves=[2])
    side = result["explanations"][0]["integrated"]
    assert result["features"]["derived"] == ["ratio"]
    assert side["similarity"]["xnor"]["value"] == side["fidelity"]["value"] == 1
    assert result.final_model().feature_names_in_.tolist() == ["ALT", "AST"]
    with pytest.raises(InputError, match="Add 'ALT' to `features`"):
        run(data, protocol=ratio, features=["ratio", "AST"])


def test_a_points_score_is_studied_like_the_rules_that_it_equals(run, table):
    head = "format: 1\nfeatures: {Glucose: {missing: [0]}}\n"
    score = parse_protocol(
        head + "scores:\n  points:\n    items:\n"
        "      - {name: Sugar, feature: Glucose, cuts: [130], points: [0, 1]}\n"
        "      - {name: Weight, feature: BMI, cuts: [30], points: [0, 1]}\n"
        "rules: [{if: points >= 1, then: ill}]\notherwise: well"
    )
    plain = parse_protocol(
        head + "rules:\n"
        "  - {if: Glucose >= 130 and BMI >= 30, then: ill}\n"
        "  - {if: Glucose >= 130 and BMI < 30, then: ill}\n"
        "  - {if: Glucose < 130 and BMI >= 30, then: ill}\n"
        "  - {if: Glucose is missing and BMI >= 30, then: ill}\n"
        "  - {if: Glucose < 130 and BMI < 30, then: well}\n"
    )
    assert run(protocol=score)["alphas"] == run(protocol=plain)["alphas"]
    measured = table[table["Glucose"] > 0]
    plain = parse_protocol(plain.to_yaml().replace("Glucose is missing", "Glucose >= 130"))
    assert (
        run(measured, protocol=score)["explanations"]
        == run(measured, protocol=plain)["explanations"]
    )


@pytest.mark.parametrize("estimator", ["network", "logistic", "forest", "boosting"])
def test_the_final_model_survives_saving_and_knows_its_rows(run, table, estimator, tmp_path):
    result = run(estimator=estimator, folds=2, repeats=1, leaves=[])
    model = result.final_model()
    assert model.alpha_ == result["recommendation"]["alpha"]
    model.save(tmp_path / "final.skops")
    loaded = load_model(tmp_path / "final.skops")
    np.testing.assert_array_equal(loaded.predict_proba(table), model.predict_proba(table))
    assert (loaded.predict(table) == table["Outcome"]).mean() > 0.65
    assert (loaded.seen(table), loaded.seen(table.assign(BMI=29.0))) == (240, 0)


def test_the_final_model_answers_in_the_truths_own_type(run, table):
    numbered = parse_protocol("format: 1\nrules: [{if: Glucose >= 130, then: 1}]")
    data = table.assign(Outcome=(table["Outcome"] == "ill").astype(int))
    model = run(data, protocol=numbered, positive=None, leaves=[]).final_model(1.5)
    assert (model.predict(data) == data["Outcome"]).mean() > 0.65


def test_stored_results_hold_no_rows_but_still_give_tables(run, tmp_path):
    result = run()
    (tmp_path / "results.json").write_text(result.to_json())
    stored = StudyResult.load(tmp_path)
    assert stored.trade.loc[4, "kept"] == result["alphas"][1]["changes"]["kept"]
    relative = json.loads(result.to_json())["alphas"][0]["relative"]
    assert stored.metrics.loc[(0, "relative_accuracy"), "value"] == relative["accuracy"]["value"]
    with pytest.raises(InputError, match="no patient rows"):
        stored.final_model()


def test_a_model_that_never_flags_anyone_is_called_out(run, table):
    rare = table.assign(Outcome=np.where(np.arange(240) < 6, "ill", "well"))
    result = run(rare)
    precision = result["alphas"][0]["performance"]["precision"]
    assert (precision["value"], precision["reason"]) == (None, "the model never gives the outcome")
    assert "never predicts 'ill'" in result["warnings"][-1]
    assert "undefined" in result.to_html()
    assert result["recommendation"]["alpha"] is None
    assert (result["findings"][0]["code"], result["findings"][0]["severity"]) == (
        "flags_nobody",
        "high",
    )
    with pytest.raises(InputError, match="No α is recommended"):
        result.final_model()


def test_a_threshold_moves_the_figures_and_travels_with_the_model(run, table, decided, tmp_path):
    truth, decided = (codes(x, ["well", "ill"]) for x in (table["Outcome"], decided))
    result = run(threshold=0.2)
    folds = by_hand(table.iloc[:, :3], truth, decided, 0)
    found = [metrics.recall_score(truth[test], risks[test, 1] >= 0.2) for _, test, risks in folds]
    assert result["alphas"][0]["performance"]["sensitivity"]["value"] == pytest.approx(
        np.mean(found)
    )
    result.final_model().save(tmp_path / "low.skops")
    model = load_model(tmp_path / "low.skops")
    assert model.threshold_ == result["threshold"] == 0.2
    np.testing.assert_array_equal(
        model.predict(table) == "ill", model.predict_proba(table)[:, 1] >= 0.2
    )
    with pytest.raises(InputError, match="needs two outcomes"):
        run(table.assign(Outcome=["ill", "well", "grave"] * 80), positive=None, threshold=0.2)


def test_encoding_markers_and_a_map_give_the_study_of_a_clean_table(run, table, protocol, tmp_path):
    clean = table.assign(BMI=table["BMI"].mask(table.index % 9 == 0))
    clean = clean.assign(Smoking=table["Smoking"].replace("never", "né").mask(table.index % 7 == 0))
    marked = clean.fillna({"BMI": -99, "Smoking": "UNK"})
    marked.to_csv(tmp_path / "marked.csv", index=False, encoding="cp1252")
    tiers = parse_protocol(protocol.read_text().replace("then: ill", "then: poor"))
    options = {"encoding": "cp1252", "missing": ["UNK", -99], "outcome_map": {"poor": "ill"}}
    result, expected = run(tmp_path / "marked.csv", protocol=tiers, **options), run(clean)
    assert result["alphas"] == expected["alphas"]
    np.testing.assert_allclose(
        result.final_model().predict_proba(marked), expected.final_model().predict_proba(clean)
    )


def said(result):
    return {finding["code"]: finding for finding in result["findings"]}


def test_gains_and_costs_are_those_of_the_recommended_alpha(run):
    result = run(
        alphas=[0.1, 4], integrated_alpha=0.1, tolerance=0.03, threshold=0.3, labels={"ill": "flu"}
    )
    found, chosen = said(result), result["alphas"][-1]
    assert result["recommendation"]["alpha"] == chosen["alpha"]
    sentences = found["weight_gains"]["text"] + found["weight_costs"]["text"]
    for key in ("sensitivity", "specificity", "accuracy"):
        before, after = (
            percent(x["performance"][key]["value"]) for x in (result["alphas"][0], chosen)
        )
        assert f"from {before} to {after}" in sentences
    assert "α = 0.1, which is not the recommended" in found["rule_similarity"]["text"]
    assert "cases of flu" in found["recommended_alpha"]["text"]
    assert "α = 4, which is recommended" in result.to_html()


@pytest.mark.parametrize(("high", "severity"), [(-0.01, "medium"), (0.01, "low")])
def test_only_a_clear_fall_is_a_serious_cost(run, high, severity):
    data = run().to_dict()
    data["recommendation"]["alpha"] = 4
    fall = {"value": -0.06, "low": -0.1, "high": high}
    data["alphas"][1]["tests"]["performance"]["specificity"]["difference"] = fall
    costs = said({"findings": derive(data)})["weight_costs"]
    assert (costs["severity"], "Specificity" in costs["text"]) == (severity, True)


@pytest.mark.parametrize(
    ("threshold", "serious"),
    [(0.4, []), (0.001, ["flags_everybody"]), (0.999, ["flags_nobody"])],
)
def test_a_bad_threshold_is_called_out_and_a_sound_one_is_not(run, threshold, serious):
    result = run(threshold=threshold, alphas=[0.1], leaves=[], folds=5, repeats=4)
    assert [x["code"] for x in result["findings"] if x["severity"] != "low"] == serious


def test_a_weight_that_finds_cases_wins_over_an_accurate_one_that_finds_none(run):
    result = run(threshold=0.9, leaves=[])
    assert result["recommendation"]["alpha"] == 4
    assert said(result)["flags_nobody"]["severity"] == "medium"


def test_a_model_that_misses_most_of_the_protocols_cases_is_called_out(run, table):
    eager = parse_protocol("format: 1\nrules: [{if: Glucose >= 100, then: ill}]")
    result = run(protocol=eager, threshold=0.75, alphas=[0.1], leaves=[], folds=5)
    assert said(result)["misses_cases"]["severity"] == "high"


def test_a_model_that_gives_one_of_three_outcomes_is_not_recommended(run, table):
    three = table.assign(Outcome=["ill", "grave", *["well"] * 38] * 6)
    result = run(three, positive=None, leaves=[], alphas=[0.1])
    assert list(said(result)) == ["one_outcome"]


def test_a_stored_recommendation_of_a_model_that_finds_no_case_is_void(run, tmp_path):
    data = run(threshold=0.999, leaves=[]).to_dict()
    data["recommendation"]["alpha"] = 0
    del data["findings"]
    (tmp_path / "results.json").write_text(json.dumps(data))
    assert StudyResult.load(tmp_path).summary().startswith("High: No α is recommended.")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": 130}, "rows, fewer than the 130 folds"),
        ({"rule": "{if: Glucose > 900, then: ill}"}, "covers nobody"),
        ({"rule": "{if: Outcome == 'well', then: ill}"}, "reads 'Outcome', which is the truth"),
        ({"rule": "{if: BMI > 30, then: il}"}, "'il', which the truth never uses"),
        ({"alphas": [0, -1]}, "never negative"),
        ({"alphas": [float("nan")]}, "alpha must be a number"),
        ({"alphas": range(1000)}, "at most 50"),
        ({"integrated_alpha": 0}, "above 0"),
        ({"leaves": [1]}, "`leaves` takes whole numbers from 2"),
        ({"repeats": 10**9}, "`repeats` takes whole numbers from 1 to 1,000"),
        ({"repeats": 334}, "repeats=333 or fewer"),
        ({"folds": 500, "repeats": 10}, "fewer than the 500 folds"),
        ({"threshold": 50}, "a risk above 0 and below 1"),
        ({"tolerance": 5}, "a share"),
        ({"estimator": KNeighborsClassifier()}, "takes no sample weights"),
        ({"estimator": LinearRegression()}, "must be a scikit-learn classifier"),
        ({"estimator": LinearSVC()}, "gives no probabilities"),
        ({"estimator": "forrest"}, "Did you mean 'forest'"),
        ({"device": "cuda"}, "trains on the CPU"),
        ({"positive": None}, "`positive`"),
        ({"patient": "Outcome"}, "is the truth, so it cannot also be the patient"),
        ({"features": ["Outcome"]}, "is the truth"),
        ({"exclude": ["Glucose", "BMI", "Smoking"]}, "No column is left"),
        ({"jobs": 0}, "`jobs`"),
        ({"random_state": -1}, "`random_state` must be a whole number"),
    ],
)
def test_bad_input_is_refused_before_any_training(run, options, message, monkeypatch):
    monkeypatch.setattr(cross_validation, "fit_models", lambda *_: pytest.fail("training began"))
    if "rule" in options:
        options = {"protocol": parse_protocol(f"format: 1\nrules: [{options['rule']}]")}
    with pytest.raises(InputError, match=message):
        run(**options)
