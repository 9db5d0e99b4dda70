import pytest
from trials.cohorts import quick_audit
from trials.time_to_event import HORIZON, THRESHOLD, followed


@pytest.fixture(scope="session")
def run():
    """Audits a table that `followed` made; any argument can be replaced."""

    def run_(table, **options):
        defaults = {"protocol_column": "rule", "risks": "risk", "threshold": THRESHOLD}
        if "truth" not in options:
            defaults |= {"time": "years", "event": "status", "horizon": HORIZON}
        return quick_audit(table, **defaults | {"features": ["x"], "leaves": 2} | options)

    return run_


@pytest.fixture
def table():
    return followed(0, 300).drop(columns=["case", "naive"])
