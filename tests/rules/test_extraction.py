import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

from clinaudit.errors import ClinauditWarning, InputError
from clinaudit.rules import load_protocol
from clinaudit.rules.evaluation.columns import Columns
from clinaudit.rules.extraction.surrogate import extract_rules
from clinaudit.rules.extraction.trees import Surrogates, rules_from_tree
from clinaudit.tables import to_labels


@pytest.fixture
def both(tmp_path):
    """A rule set's outcomes, which must be the same after saving and loading."""

    def outcomes(rules, frame):
        rules.save(tmp_path / "rules.yaml")
        said = list(rules.apply(frame).outcome)
        assert list(load_protocol(tmp_path / "rules.yaml").apply(frame).outcome) == said
        return said

    return outcomes


def numbers(rng, n=120):
    frame = pd.DataFrame(
        {
            "BMI": rng.normal(30, 1, n).round(1),
            "tiny `x`": rng.random(n) * 1e-6,
            "not": rng.integers(-2, 3, n) * 1e9 + rng.integers(0, 999, n),
            "Age (years)": rng.integers(0, 4, n).astype(float),
        }
    )
    return frame.mask(rng.random(frame.shape) < rng.choice([0, 0.3]))


@pytest.mark.parametrize("seed", range(30))
def test_a_tree_and_its_rules_agree_on_every_row(seed, both):
    rng = np.random.default_rng(seed)
    frame = numbers(rng)
    kind = ExtraTreeClassifier if seed % 3 == 0 else DecisionTreeClassifier
    tree = kind(max_leaf_nodes=[2, 9, None][seed // 10], random_state=seed)
    tree.fit(frame, rng.choice(["no", "yes", "1"], len(frame)))
    asked = [frame, numbers(rng)]
    for feature, threshold in zip(tree.tree_.feature, tree.tree_.threshold, strict=True):
        if feature >= 0 and np.isfinite(threshold):
            # Both sides of the threshold, and of the places where float32 rounding turns.
            single = np.float32(threshold)
            halves = [
                (float(single) + float(np.nextafter(single, x))) / 2
                for x in np.float32([-9e30, 9e30])
            ]
            near = [
                np.nextafter(x, to) for x in (threshold, *halves) for to in (-np.inf, x, np.inf)
            ]
            asked.append(
                frame.sample(45, random_state=seed).assign(**{frame.columns[feature]: near * 5})
            )
    rows = pd.concat(asked)
    assert both(rules_from_tree(tree), rows) == list(tree.predict(rows))


def test_rules_agree_with_a_tree_on_single_precision_columns(both):
    rng = np.random.default_rng(0)
    frame = numbers(rng).astype("float32")
    tree = DecisionTreeClassifier(random_state=0).fit(frame, rng.choice(["a", "b"], len(frame)))
    rows = numbers(rng, 2000).astype("float32")
    assert both(rules_from_tree(tree), rows) == list(tree.predict(rows))


@pytest.mark.parametrize("seed", range(25))
def test_a_surrogate_and_its_rules_agree_on_every_row(seed, both):
    rng = np.random.default_rng(seed)
    frame = numbers(rng).assign(
        Smoking=rng.choice(["never", 'a"b', "current", "007", None], 120), Fit=rng.random(120) < 0.5
    )
    labels = to_labels(pd.Series(rng.choice(["a", "b", "c"], 120)))
    weights = rng.poisson(1, 120) if seed % 2 else None
    surrogates, sizes = Surrogates(Columns(frame), list(frame)), [2, 3 + seed, 40]
    found = surrogates.extract_sizes(labels, sizes, weights=weights, seed=seed)
    for leaves, rules in zip(sizes, found, strict=True):
        tree = DecisionTreeClassifier(max_leaf_nodes=leaves, random_state=seed)
        tree.fit(matrix := np.transpose(surrogates.encoded), labels.codes, weights)
        assert both(rules, frame) == list(labels.categories[tree.predict(matrix)])
        assert len(rules.rules) == tree.get_n_leaves()


def test_a_value_between_two_single_precision_neighbours(both):
    tree = DecisionTreeClassifier().fit(pd.DataFrame({"BMI": [29.8, 30.0]}), ["lean", "obese"])
    asked = pd.DataFrame({"BMI": [29.9]})
    assert both(rules_from_tree(tree), asked) == list(tree.predict(asked))


def test_close_thresholds_never_look_equal(both):
    frame = pd.DataFrame({"x": [1.0000001e-6, 1.0000002e-6, 1.0000003e-6]})
    rules = extract_rules(frame, ["a", "b", "a"])
    assert both(rules, frame) == ["a", "b", "a"]
    shown = {word for word in str(rules).replace(",", "").split() if word.endswith("e-06")}
    assert len(shown) == 2


def test_a_split_on_missing_values_says_so():
    frame, labels = pd.DataFrame({"Insulin": [1, 2, None, None]}), [0, 0, 1, 1]
    tree = DecisionTreeClassifier().fit(frame, labels)
    for rules in (extract_rules(frame, labels), rules_from_tree(tree)):
        assert "if Insulin is not missing, then 0" in str(rules)
        assert "if Insulin is missing, then 1" in str(rules)
        assert "inf" not in rules.to_yaml()


@pytest.mark.parametrize("container", [dict, pd.DataFrame, pl.DataFrame])
def test_rules_name_categories(container):
    data = container({"Smoking": ["never", "former", "current", "Current "]})
    rules = extract_rules(data, ["low", "low", "high", "high"])
    assert "if Smoking is not Current, then low" in str(rules)
    assert "if Smoking is Current, then high" in str(rules)


def test_a_protocols_formula_units_and_gaps_carry_over(examples, both):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"AST": rng.integers(0, 60, 300), "ALT": rng.integers(1, 60, 300)})
    said = np.where(frame.AST == 0, "unsure", np.where(frame.AST > 2 * frame.ALT, "yes", "no"))
    rules = extract_rules(frame, said, features=["ast", "alt"], protocol=examples / "ast_alt.yaml")
    assert len(rules.rules) == 3
    assert "ratio > 2.0" in str(rules)
    assert both(rules, frame) == list(said)


def test_nothing_but_the_models_inputs_becomes_a_reason(tmp_path):
    frame = pd.DataFrame({"BMI": [1, 3, 2, 4], "truth": [0, 0, 1, 1], "said": [0, 0, 1, 1]})
    frame.to_csv(tmp_path / "t.csv", index=False)
    for arguments in ((frame, "said"), (tmp_path / "t.csv", frame.said)):
        with pytest.raises(InputError, match="Name the model's inputs in features"):
            extract_rules(*arguments)
        assert extract_rules(*arguments, features=["bmi"]).columns == ["BMI"]
    assert extract_rules(frame[["BMI"]].rename_axis("id"), frame.said).columns == ["BMI"]
    with pytest.warns(ClinauditWarning, match="equals the predictions"):
        assert extract_rules(frame, frame.said).columns == ["BMI"]


def test_constant_and_missing_predictions(both):
    frame = pd.DataFrame({"A": [1, 2, 3]})
    assert both(extract_rules(frame, ["x", None, "x"]), frame) == ["x"] * 3


@pytest.mark.parametrize(
    ("predictions", "options", "message"),
    [
        ([0.1, 0.9, 0.4], {}, "Turn risks into labels"),
        ([0, 1], {}, "one label for each of 3 rows"),
        ([0, 1, 1], {"leaves": 1}, "from 2 to 500"),
        ([0, 1, 1], {"features": ["BMII"]}, "Did you mean 'BMI'"),
    ],
)
def test_bad_requests(predictions, options, message):
    with pytest.raises(InputError, match=message):
        extract_rules({"BMI": [1, 2, 3]}, predictions, **options)


def test_rules_that_could_not_be_read_back_are_not_saved(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"A": rng.random(2200)})
    tree = DecisionTreeClassifier().fit(frame, frame.A.rank() % 2)
    with pytest.raises(InputError, match="too large to be read back"):
        rules_from_tree(tree).save(tmp_path / "big.yaml")
    assert list(tmp_path.iterdir()) == []


def test_the_order_of_columns_does_not_settle_a_tie():
    frame = pd.DataFrame({"A": [1, 2, 3, 4], "B": [10, 20, 30, 40]})
    first, other = (extract_rules(x, [0, 0, 1, 1]) for x in (frame, frame[["B", "A"]]))
    assert str(first) == str(other)


def test_a_name_that_few_rows_share_is_no_reason_unless_its_column_is_named():
    table = {"who": [f"Person {n // 4}" for n in range(40)], "age": [50] * 40}
    predictions = [1] * 4 + [0] * 36
    assert "Person" not in str(extract_rules(table, predictions))
    assert "who is Person 0" in str(extract_rules(table, predictions, features=["who"]))
