"""Random wards, against a reading of the definitions one row at a time."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clinaudit import alerts, parse_protocol
from clinaudit.alerting import dealing
from clinaudit.alerting.observations import last_known
from clinaudit.alerting.placing import moments
from clinaudit.tables import table

PROTOCOL = parse_protocol(
    "format: 1\nfeatures: {a: {missing: [0]}}\nrules: [{if: a >= 3 and b >= 2, then: 1}]\n"
    "otherwise: 0"
)
WINDOW, CARRY, END = 6, 4, 30
PLACES = st.lists(st.tuples(st.integers(0, 2), st.integers(-5, 12)), max_size=12)


def random_ward(seed, stays=25):
    rng = np.random.default_rng(seed)
    scores = pd.DataFrame({"stay": rng.integers(0, stays, 400), "t": rng.integers(0, END, 400)})
    scores = scores.drop_duplicates().reset_index(drop=True)
    scores["risk"] = rng.random(len(scores)).round(2)
    scores.loc[::17, "risk"] = np.nan
    observations = pd.DataFrame(
        {
            "stay": rng.integers(0, stays + 2, 700),
            "t": rng.integers(-3, END, 700),
            "parameter": rng.choice(["a", "b", "other"], 700),
            "value": rng.choice([0, 1, 2, 3, 4, np.nan], 700),
        }
    )
    events = pd.DataFrame({"stay": rng.integers(0, stays, 20), "t": rng.integers(0, END + 9, 20)})
    return scores, observations, events


def audit(scores, observations, events, **options):
    usual = {"protocol": PROTOCOL, "encounter": "stay", "time": "t", "time_unit": "h"}
    usual |= {"risks": "risk", "threshold": 0.7, "window": WINDOW, "carry": CARRY}
    return alerts(scores, observations=observations, events=events, **usual | options)


def protocol_flags(scores, observations):
    known = {}
    for x in observations.sort_values("t", kind="stable").itertuples():
        if not (np.isnan(x.value) or (x.parameter, x.value) == ("a", 0)):
            known.setdefault((x.stay, x.parameter), []).append((x.t, x.value))

    def last(row, name):
        valid = [x for t, x in known.get((row.stay, name), ()) if row.t - CARRY <= t <= row.t]
        return valid[-1] if valid else np.nan

    return np.array([last(x, "a") >= 3 and last(x, "b") >= 2 for x in scores.itertuples()])


def by_definition(scores, flagged, events, snooze):
    """The number of alerts, and the lead of each event that is caught."""
    first, raised, leads, awake_from = events.groupby("stay")["t"].min().to_dict(), 0, {}, {}
    for stay, t in sorted(scores.loc[flagged, ["stay", "t"]].to_numpy().tolist()):
        lead = first.get(stay, np.inf) - t
        if lead > 0 and t >= awake_from.get(stay, -np.inf):
            raised, awake_from[stay] = raised + 1, t + snooze
        if 0 < lead <= WINDOW:
            leads.setdefault(stay, lead)
    return raised, leads


@given(PLACES, PLACES, st.integers(0, 6))
def test_the_value_carried_is_the_last_that_is_not_later(observed, asked, carry):
    observed = sorted(observed)
    found = last_known(*(moments(*np.array(x).reshape(-1, 2).T) for x in (observed, asked)), carry)
    for (stay, now), position in zip(asked, found, strict=True):
        valid = [i for i, (s, t) in enumerate(observed) if s == stay and now - carry <= t <= now]
        assert position == max(valid, default=-1)


@settings(max_examples=20)
@given(st.integers(0, 10**6), st.integers(5, END - 5), st.booleans())
def test_no_row_uses_a_later_observation(seed, now, beside):
    """Whatever is observed after each stay's last score, the result is the same."""
    scores, observations, events = random_ward(seed)
    scores = scores[scores["t"] <= now]
    last_score = observations["stay"].map(scores.groupby("stay")["t"].max())
    past = observations[observations["t"] <= last_score]
    soon = scores.groupby("stay", as_index=False)["t"].max().eval("t = t + 0.000001")
    future = pd.concat(soon.assign(parameter=name, value=4) for name in "ab")
    futures = [past, pd.concat([future, observations])]
    if beside:
        # There the later values come in rows of their own, which lie at their stay's event.
        scores = scores.assign(a=np.where(scores["t"] % 3, np.nan, 1), b=4)
        results = [
            audit(pd.concat([scores, soon.assign(a=a, b=4, risk=0)]), None, soon) for a in (1, 4)
        ]
        assert results[1]["protocol"]["burden"]["alerts"] == 0
    else:
        results = [audit(scores, x, pd.concat([events, soon[:1]])) for x in futures]
    assert results[0]["protocol"] == results[1]["protocol"]


@pytest.mark.parametrize("seed", range(12))
def test_every_count_follows_from_the_definitions(seed, monkeypatch):
    monkeypatch.setattr(dealing, "BUCKET_ROWS", 400 if seed % 2 else 10**6)
    (scores, observations, events), snooze = random_ward(seed), [0, 2, 5, 40][seed // 3]
    result = audit(scores, observations, events, snooze=snooze)
    burden, warned = by_definition(scores, protocol_flags(scores, observations), events, snooze)
    assert result["protocol"]["burden"]["alerts"] == burden

    def at(threshold):
        return by_definition(scores, scores["risk"] >= threshold, events, snooze)

    model = result["models"]["risk"]
    raised, leads = at(0.7)
    cells = Counter((stay in warned, stay in leads) for stay in {*warned, *leads})
    assert model["burden"]["alerts"] == raised
    assert [*model["events"].values()][:3] == [cells[1, 1], cells[1, 0], cells[0, 1]]
    assert model["lead_time"]["median"]["value"] == np.median([*leads.values()])
    for point in model["curve"]:
        raised, leads = at(point["threshold"])
        assert (point["alerts"], point["caught"]) == (raised, len(leads))
    at_risk = ~(scores["t"] >= scores["stay"].map(events.groupby("stay")["t"].min()))
    every = {x: at(x) for x in scores["risk"][at_risk].dropna().unique()}
    fewer = [x for x, (raised, _) in every.items() if raised <= burden]
    more = [x for x, (_, leads) in every.items() if len(leads) >= len(warned) > 0]
    assert model["matched"]["burden"]["threshold"] == min(fewer)
    assert (model["matched"]["catch"] or {}).get("threshold") == max(more, default=None)
    quiet = scores[~scores["stay"].isin(events["stay"])]
    alerted = quiet["stay"][protocol_flags(quiet, observations)].nunique()
    within = [x for x in every if quiet["stay"][quiet["risk"] >= x].nunique() <= alerted]
    if point := model["matched"]["stays"]:
        assert point["burden"]["event_free_stays_alerted"]["k"] <= alerted
        assert point["events_caught"]["k"] == len(every[min(within)][1])
    else:
        assert not (alerted and within)


def test_order_partitions_and_buckets_change_nothing(monkeypatch):
    scores, observations, events = random_ward(0)
    observations = observations.drop_duplicates(["stay", "t", "parameter"])
    scores = scores.assign(patient=scores["stay"] // 2, late=scores["t"] > 2)
    options = {"snooze": 3, "patient": "patient", "groups": "late"}
    whole = audit(scores, observations, events, **options)
    monkeypatch.setattr(dealing, "BUCKET_ROWS", 30)
    monkeypatch.setattr(table, "PARTITION_ROWS", 150)
    shuffled = (x.sample(frac=1, random_state=1) for x in (scores, observations, events))
    assert audit(*shuffled, **options) == whole


def test_workers_give_the_same_result(monkeypatch, dask_cluster):
    monkeypatch.setattr(dealing, "BUCKET_ROWS", 400)
    monkeypatch.setattr(table, "PARTITION_ROWS", 200)
    tables = random_ward(1)
    here = audit(*tables, snooze=3)
    assert audit(*tables, snooze=3, jobs=2) == here
    assert audit(*tables, snooze=3, scheduler=dask_cluster.address) == here
