import pytest
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.stats.proportion import proportion_confint

from clinaudit.dossier.criteria import _sample_size, judge, load_criteria
from clinaudit.errors import InputError
from clinaudit.report import criteria as words
from clinaudit.results import Result
from clinaudit.stats import make_estimate, proportion

RESULT = Result(
    {
        "models": {
            "v1.2": {
                "relative": {"accuracy": proportion(182, 200), "specificity": proportion(0, 0)},
                "performance": {"roc_auc": make_estimate(0.8, 0.75, 0.85)},
                "changes": {"newly_wrong": 18},
                "groups": {"BMI": {"29.9 or more": {"coverage": proportion(5, 5)}}},
            },
            "v1": {"relative": {"accuracy": proportion(199, 200)}, "performance": {}, "groups": {}},
        },
        "alphas": [{"alpha": 0.0, "x": proportion(1, 9)}, {"alpha": 1.5, "x": proportion(8, 9)}],
        "comparisons": [],
        "findings": [],
        "no_interval": make_estimate(0.99, reason="one case"),
    }
)


@pytest.fixture
def judged(tmp_path):
    def run(figure, limits):
        path = tmp_path / "criteria.yaml"
        path.write_text(f"format: 1\ncriteria:\n  - {{figure: '{figure}', {limits}}}\n")
        return judge(RESULT, load_criteria(path))

    return run


@pytest.mark.parametrize(
    ("figure", "limits", "expected"),
    [
        # 182 of 200 has the interval 0.862 to 0.942.
        ("models.v1.2.relative.accuracy", "at_least: 0.85", ["met"]),
        ("models.v1.2.relative.accuracy", "at_least: 90%", ["inconclusive"]),
        ("models.v1.2.relative.accuracy", "at_least: 0.95", ["not_met"]),
        ("models.v1.2.relative.accuracy", "at_most: 0.85", ["not_met"]),
        ("models.v1.2.relative.accuracy", "at_least: 0.8, at_most: 0.93", ["inconclusive"]),
        ("models.*.relative.accuracy", "at_least: 0.95", ["not_met", "met"]),
        ("models.v1.2.relative.specificity", "at_least: 0", ["inconclusive"]),
        ("no_interval", "at_least: 0.5", ["inconclusive"]),
        ("models.*.performance.roc_auc", "at_least: 0.7", ["met", "inconclusive"]),
        ("models.v1.2.changes.newly_wrong", "at_most: 18", ["met"]),
        ("models.v1.2.changes.newly_wrong", "at_most: 17", ["not_met"]),
        ("models.v1.2.groups.BMI.29.9 or more.coverage", "at_least: 0.9", ["inconclusive"]),
        ("models.v1.2.groups.*.*.coverage", "at_least: 0.5", ["met"]),
        ("alphas.alpha=1.5.x", "at_least: 0.5", ["met"]),
        ("alphas.0.x", "at_least: 0.5", ["not_met"]),
    ],
)
def test_verdicts(judged, figure, limits, expected):
    criteria = judged(figure, limits)["criteria"]
    assert [item["verdict"] for item in criteria["items"]] == expected
    assert criteria["met"] == (set(expected) == {"met"})


@pytest.mark.parametrize(
    ("figure", "limits", "message"),
    [
        ("models.*.relative.acuracy", "at_least: 0.9", "line 3.*Did you mean 'accuracy'"),
        ("models.v2.relative.accuracy", "at_least: 0.9", "no 'v2' under 'models'"),
        ("models.v1.groups.*.*.coverage", "at_least: 0.9", "nothing under"),
        ("comparisons.*.accuracy", "at_least: 0.9", "nothing under"),
        ("models.v1.relative", "at_least: 0.9", "not a figure"),
        ("models.v1.relative.accuracy", "at_most: 5", "write 5% or 0.05"),
        ("models.v1.relative.accuracy", "at_leest: 0.9", "Did you mean 'at_least'"),
        ("models.v1.relative.accuracy", "name: x", "needs 'at_least'"),
        ("models.v1.relative.accuracy", "at_least: .nan", "not a limit"),
        ("models.v1.relative.accuracy", "at_least: true", "not a limit"),
        ("models.v1.relative.accuracy", "at_least: 0.5, at_most: ", "not a limit"),
        ("models.v1.relative.accuracy", "at_least: 0.9, at_most: 0.8", "nothing could meet"),
    ],
)
def test_a_faulty_criterion_is_an_error(judged, figure, limits, message):
    with pytest.raises(InputError, match=message):
        judged(figure, limits)


@pytest.mark.parametrize(
    ("content", "message"), [("format: 2\ncriteria: []", "newer"), ("criteria: []", "at least 1")]
)
def test_a_newer_or_empty_file_is_refused(tmp_path, content, message):
    (tmp_path / "c.yaml").write_text(content)
    with pytest.raises(InputError, match=message):
        load_criteria(tmp_path / "c.yaml")


@given(st.integers(0, 40), st.floats(0.05, 0.95))
def test_the_patients_needed_are_the_fewest_that_settle_it(k, place):
    estimate = proportion(k, 40)
    share, limit = k / 40, estimate["low"] + place * (estimate["high"] - estimate["low"])
    if abs(share - limit) < 1e-3:
        return

    def open_at(n):
        low, high = proportion_confint(share * n, n, method="wilson")
        return low < limit < high

    needed = _sample_size(estimate, limit, float("inf"))
    assert open_at(needed - 1.001) and not open_at(needed + 0.001)


def test_repeated_patients_raise_the_number_needed():
    plain, repeated = (proportion(182, 200, design_effect=d) for d in (1, 3))
    assert _sample_size(plain, 0.9, 2) == 3458  # 1.96² × 0.9 × 0.1 / 0.01²
    assert _sample_size(repeated, 0.9, 2) == pytest.approx(3 * 3458, abs=3)
    assert _sample_size(plain, 0.91, 2) is None


def test_words(judged):
    data = judged("models.*.relative.accuracy", "name: <b>Keeps, at_least: 0.9").to_dict()
    tally, line = words.findings(data)
    assert tally == "Of 2 criteria: 1 met and 1 inconclusive."
    assert "(v1.2)" in line and "at least 90%" in line and "3,458" in line
    assert "&lt;b&gt;Keeps" in words.section(data)
    assert (words.findings(RESULT.to_dict()), words.section(RESULT.to_dict())) == ([], "")
