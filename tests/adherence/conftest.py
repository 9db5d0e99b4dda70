from importlib.resources import files

import pytest

from clinaudit import audit
from clinaudit.adherence.explanations import surrogates
from clinaudit.examples.cohort import predicted_cohort


@pytest.fixture(autouse=True)
def few_refits(request, monkeypatch):
    """Refits take most of an audit's time, and only a few tests read their intervals."""
    if "all_refits" not in request.fixturenames:
        monkeypatch.setattr(surrogates, "REFITS", 4)
        monkeypatch.setattr(surrogates, "SHUFFLES", 3)


@pytest.fixture
def all_refits():
    pass


@pytest.fixture(scope="session")
def examples():
    return files("clinaudit.examples")


@pytest.fixture(scope="session")
def _pima():
    return predicted_cohort()


@pytest.fixture
def pima(_pima):
    return _pima.copy()


@pytest.fixture
def run(pima, examples):
    """Audits the Pima cohort; any argument can be replaced."""

    def run_(data=None, **options):
        defaults = {"protocol": examples / "diabetes.yaml", "truth": "Outcome"}
        if not {"risks", "models"} & set(options):
            defaults["predictions"] = "logistic"
        return audit(pima if data is None else data, **defaults | options)

    return run_


@pytest.fixture
def command(pima, examples, tmp_path):
    """The start of an audit of the cohort as a file."""
    pima.to_csv(tmp_path / "pima.csv", index=False)
    protocol = examples / "diabetes.yaml"
    return ["audit", tmp_path / "pima.csv", "--protocol", protocol, "--truth", "Outcome"]
