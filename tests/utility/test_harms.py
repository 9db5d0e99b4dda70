import numpy as np
import pytest
from scipy.stats import fisher_exact

from clinaudit.metrics.harms import find_harms
from clinaudit.stats.contingency import Cells


def harms(kept_and_wrong, rows_each=1):
    """The protocol is right about everyone listed, and abstains on one more group."""
    rows = [(i, 1, x) for i, (a, b) in enumerate(kept_and_wrong) for x in [1] * a + [0] * b]
    rows += [(len(kept_and_wrong), -1, 0)] * 50
    group, protocol, model = np.repeat(rows, rows_each, axis=0).T
    keys = {"group": group, "truth": np.ones_like(group), "protocol": protocol, "model": model}
    patients = np.arange(len(group)) // rows_each if rows_each > 1 else None
    return find_harms({"ward": (Cells.count(keys, patients=patients), list("ABCD"))}, "model", "01")


@pytest.mark.parametrize("rows_each", [1, 3])
def test_a_harm_has_fishers_p_on_patients_with_holms_correction(rows_each):
    found = harms([(95, 5), (30, 12), (57, 3)], rows_each)
    (harm,) = found["harmed"]
    p = fisher_exact([[12, 30], [8, 152]], alternative="greater").pvalue
    assert (found["tested"], found["untested"], harm["value"]) == (3, 1, "B")
    assert (harm["p"], harm["p_adjusted"]) == pytest.approx((p, 3 * p))
    assert (harm["relative_accuracy"]["value"], harm["rest"]["value"]) == (30 / 42, 152 / 160)
    assert (harm["share"], harm["share_elsewhere"]) == (harm["relative_accuracy"], harm["rest"])
    assert harm["difference"]["high"] < 0 and harm["among"] == "cases"


def test_a_group_that_does_better_is_no_harm():
    assert harms([(20, 0), (80, 20), (80, 20)])["harmed"] == []


def test_one_patient_wrong_many_times_is_no_harm():
    group = np.repeat([0, 1], [10, 200])
    model = (np.arange(210) >= 15) * 1
    keys = {"group": group, "truth": group * 0 + 1, "protocol": group * 0 + 1, "model": model}
    for patients, named in ((None, 1), (np.arange(210).clip(9), 0)):
        found = find_harms(
            {"ward": (Cells.count(keys, patients=patients), ["A", "B"])}, "model", "01"
        )
        assert len(found["harmed"]) == named
