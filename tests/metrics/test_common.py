"""Properties that every entry of the registry must have."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as sk

from clinaudit import text
from clinaudit.adherence.risks.discrimination import roc_auc
from clinaudit.adherence.risks.distribution import Risks
from clinaudit.cohort.labels import match_labels
from clinaudit.metrics import (
    Decisions,
    all_metrics,
    count_metrics,
    count_table,
    get_metric,
    table_value,
)
from clinaudit.metrics.estimates import estimate, paired_estimates, performance_estimates
from clinaudit.stats.contingency import Cells
from clinaudit.tables.values import to_labels

ROWS = 300


@pytest.fixture(params=count_metrics(), ids=lambda metric: ".".join(metric.path))
def metric(request):
    return request.param


@pytest.fixture(params=[(2, 1), (3, None), (4, 2)], ids=["binary", "averaged", "one-against-rest"])
def rows(request):
    return synthetic(*request.param)


def synthetic(classes, positive, n=ROWS, seed=0):
    rng = np.random.default_rng([seed, classes])
    truth = rng.integers(classes, size=n)
    protocol = np.where(rng.random(n) < 0.5, truth, rng.integers(-1, classes, size=n))
    prediction = np.where(rng.random(n) < 0.6, truth, rng.integers(classes, size=n))
    return Decisions(truth, protocol, prediction, classes, positive)


def take(d, index):
    return replace(
        d, truth=d.truth[index], protocol=d.protocol[index], prediction=d.prediction[index]
    )


def value(metric, d, weights=None):
    return metric.value(d, np.ones(len(d.truth)) if weights is None else weights)


def counted(metric, d, **options):
    """The estimate as an audit makes it: rows are counted in cells first."""
    keys = {"truth": d.truth, "protocol": d.protocol, "prediction": d.prediction}
    cells = Cells.count(keys, **options)
    return estimate(metric, replace(d, **cells.keys), cells)


def ends(figure):
    return [figure["value"], figure["low"], figure["high"]]


def each_class(score, among=lambda d, code: d.everyone):
    """A binary score of scikit-learn, for the positive class or averaged over all of them."""

    def oracle(d, weights):
        codes = range(d.classes) if d.positive is None else [d.positive]
        return np.mean(
            [
                score(d.truth == c, d.prediction == c, sample_weight=weights * among(d, c))
                for c in codes
            ]
        )

    return oracle


def overall(score, among=lambda d: 1):
    return lambda d, weights: score(d.truth, d.prediction, sample_weight=weights * among(d))


true_negative_rate = partial(sk.recall_score, pos_label=False)
ORACLES = {
    ("performance", "accuracy"): overall(sk.accuracy_score),
    ("performance", "sensitivity"): each_class(sk.recall_score),
    ("performance", "specificity"): each_class(true_negative_rate),
    ("performance", "precision"): each_class(sk.precision_score),
    ("performance", "f1"): each_class(sk.f1_score),
    ("performance", "balanced_accuracy"): overall(sk.balanced_accuracy_score),
    ("performance", "mcc"): overall(sk.matthews_corrcoef),
    # A relative metric is the ordinary one among the patients that the protocol settles rightly.
    ("relative", "accuracy"): overall(sk.accuracy_score, lambda d: d.protocol == d.truth),
    ("relative", "sensitivity"): each_class(sk.recall_score, lambda d, c: d.protocol == c),
    ("relative", "specificity"): each_class(
        true_negative_rate, lambda d, c: ~np.isin(d.protocol, [c, -1])
    ),
}


@pytest.mark.parametrize("path", ORACLES, ids=".".join)
@pytest.mark.parametrize("weighted", [False, True])
def test_it_equals_scikit_learn(path, rows, weighted):
    weights = np.random.default_rng(0).lognormal(size=ROWS) if weighted else np.ones(ROWS)
    figure = counted(get_metric(*path), rows, weights=weights if weighted else None)
    assert figure["value"] == pytest.approx(ORACLES[path](rows, weights))


def test_roc_auc_equals_scikit_learn_and_needs_risks():
    rows, risk = synthetic(2, 1), np.random.default_rng(0).random(ROWS).round(1)
    area = roc_auc(Risks.exact(risk, rows.truth, rows.protocol, None, 0))
    assert area["value"] == pytest.approx(sk.roc_auc_score(rows.truth, risk))
    with pytest.raises(ValueError, match="ROC AUC needs risks"):
        value(get_metric("performance", "roc_auc"), rows)


@pytest.mark.parametrize("entry", all_metrics(), ids=lambda metric: ".".join(metric.path))
def test_an_entry_is_complete_and_unique(entry):
    assert [x for x in all_metrics() if entry.path == x.path or entry.title == x.title] == [entry]
    assert not (entry.proportion and entry.formula)
    assert entry.title[0].isupper() and entry.bounds[0] < entry.bounds[1]
    assert all(phrase and not phrase.endswith(".") for phrase in (entry.definition, entry.reason))
    assert text.figure(0.5, entry.style).startswith(("50", "0.5"))


def test_row_order_changes_neither_value_nor_interval(metric, rows):
    shuffled = take(rows, np.random.default_rng(1).permutation(ROWS))
    assert counted(metric, shuffled) == counted(metric, rows)


@pytest.mark.parametrize("names", [[3, 1, 2, 0], ["well", "ill", "dead", "unsure"]])
def test_the_type_and_order_of_labels_do_not_matter(metric, rows, names):
    spelt = np.array([*names[: rows.classes], None], dtype=object)
    columns = [to_labels(pd.Series(spelt[x])) for x in (rows.truth, rows.protocol, rows.prediction)]
    chosen = spelt[1] if rows.classes == 2 else None
    classes = match_labels(columns[0].categories, {}, chosen)
    positive = None if rows.positive is None else classes.lookup([spelt[rows.positive]])[0]
    relabelled = Decisions(*map(classes.encode, columns), rows.classes, positive)
    assert value(metric, relabelled) == pytest.approx(value(metric, rows))


@pytest.mark.parametrize("container", [list, pd.Series, partial(np.asarray, dtype=bool)])
def test_the_container_does_not_matter(container):
    rows = synthetic(2, 1)
    estimates = performance_estimates(container(rows.truth), container(rows.prediction))
    assert estimates == performance_estimates(rows.truth, rows.prediction)
    assert {key: x["value"] for key, x in estimates.items()} == pytest.approx(
        {metric.key: value(metric, rows) for metric in count_metrics("performance")}
    )


def test_it_stays_in_bounds_or_is_undefined_with_its_reason(metric, rows):
    for seed in range(40):
        few = synthetic(rows.classes, rows.positive, n=1 + seed % 10, seed=seed)
        figure = counted(metric, few, resamples=50)
        if figure["value"] is None:
            assert metric.reason in figure["reason"] and figure["low"] is figure["high"] is None
        else:
            low, high = metric.bounds
            assert low <= figure["low"] <= figure["value"] <= figure["high"] <= high
            assert figure["low"] < figure["high"]


def test_without_patients_it_is_undefined_and_not_zero(metric, rows):
    figure = counted(metric, rows, weights=np.zeros(ROWS))
    assert (figure["value"], figure["reason"]) == (None, metric.why_undefined(rows.positive))


def test_a_single_class_leaves_only_some_defined():
    estimates = performance_estimates([False] * 9, [False] * 9)
    assert estimates["accuracy"]["value"] == estimates["specificity"]["value"] == 1
    for key in ("sensitivity", "precision", "f1", "balanced_accuracy", "mcc"):
        assert estimates[key]["value"] is None
    assert all(x["value"] is None for x in performance_estimates([], []).values())


def test_a_perfect_model_has_the_best_value(metric, rows):
    assert value(metric, replace(rows, prediction=rows.truth)) == pytest.approx(metric.best)


def test_whole_weights_equal_repeated_rows(metric, rows):
    times = np.random.default_rng(2).integers(4, size=ROWS)
    repeated = counted(metric, take(rows, np.repeat(np.arange(ROWS), times)))
    assert counted(metric, rows, weights=times)["value"] == pytest.approx(repeated["value"])
    # As counts they stand for more patients, so the interval is that of the repeated rows too.
    assert counted(metric, take(rows, times > 0), counts=times[times > 0]) == repeated


@pytest.mark.parametrize("patients", [None, np.arange(ROWS) // 3])
@pytest.mark.parametrize("scale", [0.001, 1, 250])
def test_the_scale_of_weights_changes_neither_value_nor_interval(metric, rows, scale, patients):
    run = partial(counted, metric, rows, patients=patients, resamples=50)
    weights = np.random.default_rng(3).lognormal(size=ROWS)
    assert ends(run(weights=scale * weights)) == pytest.approx(ends(run(weights=weights)))
    assert ends(run(weights=np.full(ROWS, scale))) == pytest.approx(ends(run()))


def test_tables_add_over_chunks_and_stack(metric, rows):
    weights, k = np.random.default_rng(4).lognormal(size=ROWS), rows.classes
    chunks = np.array_split(np.arange(ROWS), 3)
    tables = np.zeros((3, k, k + 1, k))
    for table, chunk in zip(tables, chunks, strict=True):
        d = take(rows, chunk)
        codes = d.truth, d.protocol % (k + 1), d.prediction
        table += count_table(*codes, classes=k + 1, weights=weights[chunk])[:k, :, :k]
    whole = table_value(metric, tables.sum(axis=0), rows.positive)
    assert whole == pytest.approx(value(metric, rows, weights))
    each = [value(metric, take(rows, chunk), weights[chunk]) for chunk in chunks]
    assert table_value(metric, tables, rows.positive) == pytest.approx(each)


def test_a_proportion_is_its_cells_and_stores_whole_counts(metric, rows):
    figure, masks = counted(metric, rows), metric.masks(rows)
    assert ("k" in figure) == (masks is not None)
    assert type(figure["n"]) is int
    if masks:
        assert type(figure["k"]) is int and not (masks[0] & ~masks[1]).any()
        assert (figure["k"], figure["n"]) == (masks[0].sum(), masks[1].sum())
    assert figure["value"] == pytest.approx(value(metric, rows))


def test_only_a_relative_metric_reads_the_protocol(metric, rows):
    other = value(metric, replace(rows, protocol=rows.truth))
    assert (other == value(metric, rows)) == (metric.family == "performance")


def test_only_a_metric_by_class_reads_the_positive_class(metric):
    values = {float(value(metric, synthetic(3, code))) for code in range(3)}
    assert (len(values) > 1) == metric.by_class


def test_a_paired_difference_is_the_difference_of_the_values(metric, rows):
    other = replace(rows, prediction=np.where(np.arange(ROWS) % 4, rows.prediction, rows.truth))
    keys = {"truth": rows.truth, "protocol": rows.protocol}
    cells = Cells.count(keys | {"a": rows.prediction, "b": other.prediction}, resamples=50)
    figure = paired_estimates(cells, "a", "b", rows.classes, rows.positive)[metric.family][
        metric.key
    ]
    assert figure["value"] == pytest.approx(value(metric, rows) - value(metric, other))
    assert figure["low"] < figure["value"] < figure["high"]
    for ours, theirs in zip(metric.denominators(rows), metric.denominators(other), strict=True):
        np.testing.assert_array_equal(ours, theirs)
