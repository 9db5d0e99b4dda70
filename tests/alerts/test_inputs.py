"""Tables as hospitals extract them give the same figures, or a message that names the cause."""

import re
from datetime import timedelta

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from clinaudit import InputError, parse_protocol

START = pd.Timestamp("2024-03-13 21:00")


def figures(result):
    return result.figures["value"].fillna(-1).round(9).to_dict(), result["protocol"]["abstained"]


def dated(table, layout="%Y-%m-%d %H:%M", start=START):
    return table.assign(hour=(start + pd.to_timedelta(table["hour"], "h")).dt.strftime(layout))


def long(scores):
    return scores[["stay", "hour", "pulse"]].melt(["stay", "hour"], var_name="parameter")


@pytest.mark.parametrize("window", ["3h", "180min", timedelta(hours=3)])
def test_dates_give_what_numbers_do(run, scores, events, window):
    tables = {"data": dated(scores), "events": dated(events, "%d/%m/%Y %I:%M %p")}
    assert figures(run(window=window, time_unit=None, **tables)) == figures(run())


def test_offsets_from_utc_may_differ_between_tables(run, scores, events):
    events = dated(events, "%Y-%m-%dT%H:%M+02:00", START + timedelta(hours=2))
    assert figures(run(data=dated(scores, "%Y-%m-%dT%H:%MZ"), events=events)) == figures(run())


def test_observations_may_be_long_wide_or_beside(run, scores):
    bare, expected = scores.drop(columns="pulse"), figures(run())
    named = long(scores).rename(columns={"parameter": "item", "value": "result"})
    named.loc[::2, "item"] = "PULSE "
    for options in (
        {"observations": long(scores)},
        {"observations": named, "parameter": "item", "value": "result"},
        {"observations": scores.drop(columns="risk")},
        {"data": scores},
    ):
        assert figures(run(**{"data": bare, "carry": 0} | options)) == expected


def test_a_value_is_carried_past_blanks_and_declared_missing_values(run, scores):
    gaps = scores.assign(
        pulse=scores["pulse"].mask(scores["hour"] == 3, 0).where(scores["hour"] != 4)
    )
    found = [run(data=gaps, carry=x)["protocol"] for x in (None, 1, 2)]
    assert [(x["burden"]["alerts"], x["abstained"]) for x in found] == [(2, 14), (3, 7), (4, 0)]


def test_features_may_be_split_between_tables_and_be_categories_or_limits(run, scores):
    rule = 'pulse > 120 and age > 60 and state == "drowsy"'
    rules = parse_protocol(f"format: 1\nrules: [{{if: '{rule}', then: 1}}]\notherwise: 0")
    pulses = long(scores).assign(value=np.where(scores["pulse"] > 120, ">125", "80"))
    observations = pd.concat([pulses, pulses.assign(parameter="state", value="Drowsy")])
    data = scores.assign(pulse=0, age=np.where(scores["stay"] == "lost", 40, 70))
    result = run(data=data, protocol=rules, observations=observations, carry=1)
    assert result["protocol"]["burden"]["alerts"] == 3
    assert any("'pulse' is read from" in x for x in result["warnings"])


def test_value_labels_reach_the_protocol_and_the_groups(run, scores, tmp_path):
    coded = scores.assign(state=1 + (scores["pulse"] > 120))
    labels = {"state": {1: "calm", 2: "racing"}}
    pyreadstat.write_sav(coded, tmp_path / "scores.sav", variable_value_labels=labels)
    rules = parse_protocol("format: 1\nrules: [{if: 'state == \"racing\"', then: 1}]\notherwise: 0")
    result = run(data=tmp_path / "scores.sav", protocol=rules, carry=1, groups="state")
    assert figures(result) == figures(run())
    assert list(result["protocol"]["groups"]["state"]) == ["calm", "racing"]


def test_recorded_decisions_stand_in_for_rules(run, scores):
    recorded = scores.assign(news=np.where(scores["pulse"] > 120, "High", "low"))
    options = {"data": recorded, "protocol": None, "protocol_column": "news"}
    assert figures(run(positive="high", **options)) == figures(run())
    assert figures(run(outcome_map={"high": 1, "low": 0}, **options)) == figures(run())


def test_an_index_of_0_to_100_and_several_models(run, scores):
    data = scores.assign(index=scores["risk"] * 100)
    result = run(data=data, risks={"a": "risk", "b": "index"}, threshold={"a": 0.5, "b": 50})
    assert result.figures.loc["a"].equals(result.figures.loc["b"])


def test_encounters_match_across_types_and_spellings(run, scores, events):
    numbers = {name: 100 + i for i, name in enumerate({*scores["stay"], *events["stay"]})}
    events = events.assign(stay=[f" {numbers[x]}.0" for x in events["stay"]])
    result = run(data=scores.assign(stay=scores["stay"].map(numbers)), events=events)
    assert figures(result) == figures(run())


def test_what_is_left_out_or_assumed_is_said(run, scores, events):
    def warned(**changes):
        return " ".join(run(**changes)["warnings"])

    blank = pd.DataFrame({"stay": ["kept", None], "hour": [None, 3], "pulse": 1, "risk": 1})
    assert "scores: left out 2 rows" in warned(data=pd.concat([scores, blank]))
    assert "for 1 of 7 events, the encounter has no row" in warned()
    assert "Every encounter has a row" in warned(events=scores[scores["hour"] == 5])
    days = {"data": dated(scores), "events": dated(events, "%Y-%m-%d")}
    assert "events have no time of day" in warned(**days)
    observations = dated(long(scores), "%Y-%m-%d")
    assert "before it was measured" in warned(observations=observations, carry=24, **days)
    twice = pd.concat([long(scores)[6:], long(scores)[6:7].assign(value=99)])
    assert "At 1 time, a parameter has two" in (said := warned(observations=twice, carry=1))
    assert "nothing that the protocol reads for 1 of 8 encounters" in said
    renamed = long(scores).assign(parameter=["pulse", "Pulse (bpm)", "pulse.", "pulse volume"] * 12)
    assert "rows of 'Pulse (bpm)', 'pulse.', which" in warned(observations=renamed, carry=1)
    assert "can never fire" in warned(data=scores.assign(pulse=scores["pulse"] / 60))


def numbered(table, width):
    names = ["kept", "lost", "gained", "neither", "noisy", "quiet", "too soon", "long after"]
    return table.assign(stay=[f"{5 + [*names, x].index(x):0{width}}" for x in table["stay"]])


MIXED = "%Y-%m-%dT%H:%M+01:00"
REFUSALS = {
    "have a time zone, but those of": lambda s, e: {"data": dated(s, MIXED), "events": dated(e)},
    "row 1: .* has no time zone": lambda s, e: {
        "data": pd.concat([dated(s[:1], MIXED), dated(s[1:])]),
        "events": dated(e, MIXED),
    },
    "day and month could be swapped.*date_order": lambda s, e: {
        "data": dated(s, "%d/%m/%Y %H:%M", pd.Timestamp("2024-03-04")),
    },
    "`window` is 3, with no unit": lambda s, e: {
        "data": dated(s),
        "events": dated(e),
        "time_unit": None,
    },
    "`snooze` is '1h', but the times are numbers": lambda s, e: {"snooze": "1h", "time_unit": None},
    "`window` must be a length of time above 0": lambda s, e: {"window": 0},
    "holds dates, but .* holds numbers": lambda s, e: {"events": dated(e)},
    "none of its 7 encounters is in": lambda s, e: {"events": e.assign(stay="x" + e["stay"])},
    "only by leading zeros": lambda s, e: {"data": numbered(s, 2), "events": numbered(e, 1)},
    "differs from one in": lambda s, e: {"data": numbered(s, 1), "events": numbered(e, 2)},
    "rows 7 and 48: one encounter has two scores": lambda s, e: {"data": pd.concat([s, s[7:8]])},
    "clocks went back": lambda s, e: {"data": dated(pd.concat([s, s[:1]])), "events": dated(e)},
    "Every score .* at or after": lambda s, e: {"events": s.assign(hour=0)},
    "events has no row with both": lambda s, e: {"events": e.assign(stay=None)},
    "scores has no row with both": lambda s, e: {"data": s.assign(stay=None)},
    "events has no column 'hour'": lambda s, e: {"events": e.rename(columns={"hour": "at"})},
    "name the same column": lambda s, e: {"time": "stay"},
    "row 0: -1 is not a risk.*`missing`": lambda s, e: {"data": s.assign(risk=-1)},
    "give `threshold` on that scale": lambda s, e: {"data": s.assign(risk=s["risk"] * 100)},
    "holds risks from 0 to 1": lambda s, e: {"threshold": 50},
    "`threshold` must be from 0 to 1": lambda s, e: {"threshold": float("nan")},
    "from which risk 'pulse'": lambda s, e: {"risks": ["risk", "pulse"], "threshold": {"risk": 1}},
    "is blank in every row": lambda s, e: {"data": s.assign(risk=np.nan)},
    "give that as `observations`": lambda s, e: {"data": s.drop(columns="pulse")},
    "Say with `carry`": lambda s, e: {"observations": long(s)},
    "which is not given": lambda s, e: {"parameter": "item"},
    "neither a value of .*Did you mean 'pulses'": lambda s, e: {
        "data": s.drop(columns="pulse"),
        "observations": long(s).assign(parameter="pulses"),
        "carry": 1,
    },
    "names nothing that the protocol reads": lambda s, e: {
        "observations": long(s).assign(parameter="HR"),
        "carry": 1,
    },
    "observations, .* row 0: 'fast' is not a number": lambda s, e: {
        "observations": long(s).assign(value="fast"),
        "carry": 1,
    },
    "no value that the protocol reads for any encounter": lambda s, e: {
        "observations": long(s).assign(stay="other"),
        "carry": 1,
    },
    "Give either": lambda s, e: {"protocol_column": "pulse"},
    "gives 'high', 'low'. Say with `positive`": lambda s, e: {"outcome_map": {1: "high", 0: "low"}},
    "never gives 'yes'": lambda s, e: {"positive": "yes"},
    "read no observations": lambda s, e: {"protocol": None, "protocol_column": "pulse", "carry": 1},
    "belongs to two patients": lambda s, e: {"data": s.assign(who=s.index // 4), "patient": "who"},
    "`groups` cannot be 'hour'": lambda s, e: {"groups": "hour"},
    "'admitted': it holds dates": lambda s, e: {
        "data": s.assign(admitted=START),
        "groups": "admitted",
    },
}


@pytest.mark.parametrize("message", REFUSALS)
def test_bad_input_is_refused_without_an_encounter_or_a_date(run, scores, events, message):
    with pytest.raises(InputError, match=message) as refusal:
        run(**REFUSALS[message](scores, events))
    assert not re.search(r"2024|kept|lost|gained|noisy", str(refusal.value))
