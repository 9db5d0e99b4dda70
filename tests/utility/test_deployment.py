import numpy as np
import pandas as pd
import pytest

from clinaudit.adherence.decisions.deployment import THRESHOLDS, deployment_figures
from clinaudit.stats.contingency import Cells

# truth, protocol (-1 abstains), model; the counts are powers of two, so a sum names its parts.
KINDS = np.array([(y, r, p) for y in (1, 0) for r in (1, 0, -1) for p in (1, 0)])
COUNTS = 2 ** np.arange(12)
# Missed cases, false alarms, referred cases and referred non-cases, worked by hand.
BY_HAND = {
    "protocol": (4 + 8, 64 + 128, 16 + 32, 1024 + 2048),
    "model": (2 + 8 + 32, 64 + 256 + 1024, 0, 0),
    "model_where_silent": (4 + 8 + 32, 64 + 128 + 1024, 0, 0),
    "either_positive": (8 + 32, 64 + 128 + 256 + 1024, 0, 0),
    "refer_on_disagreement": (8 + 32, 64 + 1024, 2 + 4, 128 + 256),
}


def figures(kinds, **options):
    keys = dict(zip(("truth", "protocol", "model"), kinds.T, strict=True))
    return deployment_figures(Cells.count(keys, **options), "model")


@pytest.mark.parametrize("way", BY_HAND)
def test_each_ways_errors_and_referrals(way):
    missed, alarms, cases, others = BY_HAND[way]
    found = figures(KINDS, counts=COUNTS)["ways"][way]
    assert (found["referrals"]["k"], found["referrals"]["n"]) == (cases + others, 4095)
    for errors, expected in (
        (found, (missed, alarms)),
        (found["best"], (missed, alarms)),
        (found["worst"], (missed + cases, alarms + others)),
    ):
        assert (errors["missed"]["k"], errors["false_alarms"]["k"]) == expected


def test_gains_are_differences_from_the_protocol_under_the_same_assumption():
    ways = figures(KINDS, counts=COUNTS)["ways"]
    protocol = ways.pop("protocol")
    for way in ways.values():
        for assumption in ("best", "worst"):
            own, base = way[assumption], protocol[assumption]
            gains = own["versus_protocol"]
            triples = [(own[x], base[x], gains[x]) for x in ("missed", "false_alarms")]
            triples += zip(*(x["net_benefit"] for x in (own, base, gains)), strict=True)
            for a, b, gain in triples:
                assert gain["value"] == pytest.approx(a["value"] - b["value"], abs=1e-12)
                assert gain["low"] < gain["value"] < gain["high"]


def test_net_benefit_equals_dcurves():
    dca = pytest.importorskip("dcurves").dca
    counts = np.random.default_rng(0).integers(5, 90, size=12)
    y, r, p = np.repeat(KINDS, counts, axis=0).T
    for assumption, clinician in (("best", y), ("worst", 1 - y)):
        treated = {
            "protocol": np.where(r < 0, clinician, r),
            "model": p,
            "model_where_silent": np.where(r < 0, p, r),
            "either_positive": (r == 1) | (p == 1),
            "refer_on_disagreement": np.where(r == 1 - p, clinician, p),
        }
        table = pd.DataFrame({"y": y, **treated}).astype(float)
        curves = dca(table, "y", list(treated), thresholds=list(THRESHOLDS)).groupby("model")
        found = figures(KINDS, counts=counts)
        ours = {way: found["ways"][way][assumption]["net_benefit"] for way in treated}
        for name, estimates in (ours | {"all": found["treat_all"]}).items():
            expected = curves.get_group(name)["net_benefit"].tolist()
            assert [x["value"] for x in estimates] == pytest.approx(expected, abs=1e-12)


def test_intervals_match_a_plain_bootstrap_of_patients():
    rng = np.random.default_rng(0)
    kinds = KINDS[rng.integers(12, size=600)]
    y, r, p = kinds.T
    position, odds = THRESHOLDS.index(0.3), 0.3 / 0.7
    gain = (p - np.where(r < 0, y, r)) * np.where(y == 1, 1, -odds)
    expected = np.quantile(rng.choice(gain, (4000, 600)).mean(axis=1), [0.025, 0.975])
    patient = np.repeat(np.arange(600), 3)
    for found in (figures(kinds), figures(kinds[patient], patients=patient)):
        ours = found["ways"]["model"]["best"]["versus_protocol"]["net_benefit"][position]
        assert [ours["low"], ours["high"]] == pytest.approx(expected, abs=0.004)


def test_a_model_that_copies_the_protocol_gains_nothing_but_keeps_an_interval():
    found = figures(np.array([[1, 1, 1], [0, 0, 0]]), counts=np.array([10, 10]))
    for gain in found["ways"]["model"]["best"]["versus_protocol"]["net_benefit"]:
        assert gain["low"] < gain["value"] == 0 < gain["high"]
