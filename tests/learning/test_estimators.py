import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from clinaudit.errors import ClinauditWarning, InputError
from clinaudit.learning import ProtocolNetClassifier, ProtocolWeightedClassifier, protocol_right
from clinaudit.predictors import load_predictor
from clinaudit.rules import load_protocol, parse_protocol


@pytest.fixture(scope="module")
def xy(table):
    return table.drop(columns="Outcome"), table["Outcome"]


def pipeline(last):
    prepare = make_column_transformer((OneHotEncoder(), ["Smoking"]), remainder=StandardScaler())
    return make_pipeline(prepare, last)


def inapplicable(estimator):
    reason = "in batches, a row of weight 2 is not two rows"
    is_network = isinstance(estimator, ProtocolNetClassifier)
    return {"check_sample_weight_equivalence_on_dense_data": reason} if is_network else {}


@parametrize_with_checks(
    [ProtocolWeightedClassifier(LogisticRegression()), ProtocolNetClassifier(learning_rate=0.01)],
    expected_failed_checks=inapplicable,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_the_protocol_is_right_only_where_it_gives_the_truth(xy, decided, protocol):
    x, y = xy
    np.testing.assert_array_equal(protocol_right(x, y, protocol=protocol), decided == y)
    untidy = x.rename(columns=str.upper).set_axis(range(500, 260, -1))
    np.testing.assert_array_equal(
        protocol_right(untidy, y.str.upper(), protocol=protocol), decided == y
    )


def test_a_third_outcome_is_not_taken_for_the_negative_class():
    rules = "[{if: x == 0, then: well}, {if: x == 1, then: refer}, {if: x == 2, then: ill}]"
    protocol = parse_protocol(f"format: 1\nrules: {rules}")
    x, y = {"x": [0, 1, 1, 2]}, ["well", "well", "ill", "ill"]
    assert protocol_right(x, y, protocol=protocol).tolist() == [True, False, False, True]
    assert protocol_right(x, y, protocol=protocol, positive="ill").tolist() == [1, 1, 0, 1]


@pytest.mark.parametrize(
    "last",
    [
        LogisticRegression(),
        HistGradientBoostingClassifier(max_iter=10),
        RandomForestClassifier(10, random_state=0),
    ],
)
def test_it_equals_the_estimator_given_the_weights(xy, decided, protocol, last):
    x, y = xy
    own = np.linspace(1, 2, len(y))
    weighted = ProtocolWeightedClassifier(pipeline(last), protocol=protocol, alpha=3)
    masked = ProtocolWeightedClassifier(pipeline(last), alpha=3)
    weighted.fit(x, y, own), masked.fit(x, y, own, protocol_right=decided == y)
    peer = pipeline(last)
    peer.fit(x, y, **{f"{peer.steps[-1][0]}__sample_weight": own * np.where(decided == y, 4, 1)})
    for ours in (weighted, masked):
        np.testing.assert_allclose(ours.predict_proba(x), peer.predict_proba(x))


@pytest.mark.parametrize("kind", ["weighted", "network"])
def test_a_grid_search_finds_that_weight_keeps_the_protocols_cases(xy, protocol, kind):
    def kept(model, x, y):
        return (model.predict(x) == y)[protocol_right(x, y, protocol=contrary)].mean()

    contrary = parse_protocol("format: 1\nrules: [{if: BMI < 25, then: ill}]")
    model = ProtocolWeightedClassifier(pipeline(LogisticRegression()), protocol=contrary)
    if kind == "network":
        model = ProtocolNetClassifier(protocol=contrary, learning_rate=0.01, random_state=0)
    search = GridSearchCV(model, {"alpha": [0, 30]}, scoring=kept, cv=3).fit(*xy)
    assert search.cv_results_["mean_test_score"][0] < 0.6 < 0.9 < search.best_score_


def test_the_network_blanks_missing_codes_and_reads_categories(xy, decided, protocol):
    x, y = xy
    ours = ProtocolNetClassifier(protocol=protocol, random_state=0).fit(x, y)
    blanked = x.replace({"Glucose": {0: np.nan}})
    peer = ProtocolNetClassifier(random_state=0).fit(blanked, y, protocol_right=decided == y)
    np.testing.assert_array_equal(ours.predict_proba(x), peer.predict_proba(blanked))
    risks = [ours.predict_proba(x.assign(Smoking=s))[:, 0].mean() for s in ("never", "CURRENT ")]
    assert risks[0] < risks[1]


def test_the_network_takes_a_named_index_and_polars(xy, protocol):
    polars = pytest.importorskip("polars")
    x, y = xy
    risks = [
        ProtocolNetClassifier(protocol=protocol, random_state=0).fit(each, y).predict_proba(each)
        for each in (x, x.rename_axis("visit"), polars.from_pandas(x))
    ]
    np.testing.assert_array_equal(risks[0], risks[1])
    np.testing.assert_array_equal(risks[0], risks[2])


@pytest.mark.parametrize("kind", ["weighted", "network"])
def test_a_fitted_estimator_can_be_saved_for_an_audit(xy, protocol, kind, tmp_path):
    rules = load_protocol(protocol)
    model = ProtocolWeightedClassifier(pipeline(LogisticRegression()), protocol=protocol)
    model = (ProtocolNetClassifier(protocol=rules) if kind == "network" else model).fit(*xy)
    skops.io.dump(model, tmp_path / "model.skops")
    answer = load_predictor(tmp_path / "model.skops").predict(xy[0])
    np.testing.assert_array_equal(answer.probabilities, model.predict_proba(xy[0]))


def test_misuse_is_refused_or_called_out(xy, protocol):
    x, y = xy[0][["Glucose", "BMI"]], xy[1]
    plain = LogisticRegression()
    nobody = parse_protocol("format: 1\nrules: [{if: BMI > 99, then: ill}]")
    for model, message in [
        (
            ProtocolWeightedClassifier(KNeighborsClassifier(), protocol=protocol),
            "no sample weights",
        ),
        (ProtocolWeightedClassifier(plain, protocol=protocol, alpha=-1), "never negative"),
        (ProtocolWeightedClassifier(plain, protocol=nobody), "covers nobody"),
        (ProtocolNetClassifier(protocol=protocol, epochs=0), "epochs"),
        (ProtocolNetClassifier(protocol=protocol, learning_rate=-1), "learning_rate"),
        (make_pipeline(StandardScaler(), ProtocolNetClassifier(protocol=protocol)), "not an array"),
    ]:
        with pytest.raises(InputError, match=message):
            model.fit(x, y)
    with pytest.raises(InputError, match="must be 240 booleans"):
        ProtocolWeightedClassifier(plain).fit(x, y, protocol_right=y)
    with pytest.raises(InputError, match="'haemolysed' is not a number"):
        ProtocolNetClassifier(protocol=protocol).fit(x.assign(CRP=["haemolysed", *range(239)]), y)
    with pytest.warns(ClinauditWarning, match="no row gets extra weight"):
        ProtocolWeightedClassifier(plain).fit(x, y)
    with pytest.warns(ClinauditWarning, match="'Seen' is not used: it holds dates"):
        ProtocolNetClassifier(protocol=protocol).fit(x.assign(Seen=pd.Timestamp(0)), y)
