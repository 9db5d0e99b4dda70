"""Pools of a time to an event, and of audits under a remedy."""

import json

import numpy as np
import pandas as pd
import pytest
from trials.pooled_follow_up import HORIZON, audited, patients

from clinaudit.dossier import dossier, pool
from clinaudit.errors import InputError
from clinaudit.remedies.remedy_file import RemedyFile

pytestmark = pytest.mark.filterwarnings("ignore::clinaudit.errors.ClinauditWarning")


@pytest.fixture(scope="module")
def tables():
    rng = np.random.default_rng(0)
    return {"north": patients(rng, 0.04, 500), "south": patients(rng, 0.2, 900)}


@pytest.fixture(scope="module")
def audits(tables):
    return {name: audited(table, groups=["sex"]) for name, table in tables.items()}


def with_weights(table):
    """By hand: each censored patient's weight is shared among all who were followed longer."""
    table = table.sort_values("years")
    lost = ((table["event"] == 0) & (table["years"] < HORIZON)).to_numpy()
    weights = np.ones(len(table))
    for at in np.flatnonzero(lost):
        weights[at + 1 :] += weights[at] / (len(table) - at - 1)
        weights[at] = 0
    return table.assign(weight=weights)


def accuracy(rows):
    return np.average(rows["model"] == rows["ill"], weights=rows["weight"])


def test_each_site_and_group_keeps_its_own_weights(tables, audits):
    result, rows = pool(audits), pd.concat(map(with_weights, tables.values()))
    model, known = result["models"]["model"], rows[rows["weight"] > 0]
    assert model["performance"]["accuracy"]["value"] == pytest.approx(accuracy(rows))
    kept = known[known["rule"] == known["ill"]]
    assert model["relative"]["accuracy"]["value"] == pytest.approx(accuracy(kept))
    assert model["changes"]["newly_wrong"] == (kept["model"] != kept["ill"]).sum()
    risk = np.average(rows["ill"], weights=rows["weight"])
    assert result["time_to_event"]["risk"]["value"] == pytest.approx(risk)
    assert result["cohort"]["censored"] == len(rows) - len(known)
    assert result["cohort"]["cases"] == known["ill"].sum()
    women = pd.concat(with_weights(x[x["sex"] == "female"]) for x in tables.values())
    in_group = model["groups"]["sex"]["female"]["performance"]["accuracy"]
    assert in_group["value"] == pytest.approx(accuracy(women))
    assert "Follow-up to year 5" in result.to_html()


def test_repeated_patients_widen_a_weighted_share_and_do_not_move_it(tables, audits):
    thrice = {x: pd.concat([t.assign(id=range(len(t)))] * 3) for x, t in tables.items()}
    repeated = pool({name: audited(table, patient="id") for name, table in thrice.items()})
    ours, once = (x["models"]["model"]["performance"]["accuracy"] for x in (repeated, pool(audits)))
    assert ours["value"] == pytest.approx(once["value"])
    assert ours["high"] - ours["low"] == pytest.approx(once["high"] - once["low"], rel=0.2)


@pytest.mark.parametrize(
    ("options", "why"),
    [
        ({"horizon": 3}, "horizons differ: year 5 and year 3"),
        ({"time": None, "event": None, "horizon": None, "truth": "ill"}, "a plain outcome"),
    ],
)
def test_other_outcomes_are_refused(tables, audits, options, why):
    with pytest.raises(InputError, match=f"{why}.*same kind of outcome and .?horizon"):
        pool(audits | {"south": audited(tables["south"], **options)})


@pytest.mark.parametrize(
    "damage", [lambda x: x.pop("weights"), lambda x: x["weights"]["rows"].pop()]
)
def test_damaged_weights_are_refused(audits, tmp_path, damage):
    stored = audits["north"].to_dict()
    damage(stored["counts"])
    (tmp_path / "north.json").write_text(json.dumps(stored))
    with pytest.raises(InputError, match="damaged"):
        pool([tmp_path / "north.json", audits["south"]])


def test_a_site_without_competing_events_and_a_group_without_follow_up_are_named(tables, audits):
    south = tables["south"].copy()
    south.loc[south.index[south["event"] == 1][:20], "event"] = 2
    south = south[(south["sex"] == "male") | (south["years"] < 4)]
    south.loc[south["years"].where(south["sex"] == "female").idxmax(), "event"] = 0
    sites = audits | {"south": audited(south, competing=2, groups=["sex"])}
    warned = " ".join(pool(sites)["warnings"])
    assert "No competing event was declared at 'north'" in warned
    assert "south: nobody in 'sex: female' was followed" in warned


def test_hidden_counts_keep_the_horizon_and_no_weights(audits):
    exact, result = pool(audits), pool(audits, hide_below=5)
    whole, shown = (x["models"]["model"]["performance"]["accuracy"] for x in (exact, result))
    assert shown["value"] == round(whole["value"], 3) != whole["value"]
    assert shown["low"] <= whole["low"] < whole["high"] <= shown["high"]
    assert (shown["k"], shown["n"]) == (whole["k"], whole["n"])
    assert result["time_to_event"].keys() == {"time", "event", "horizon", "unit", "competing"}
    assert '"weights"' not in result.to_json()
    assert "the event by year 5" in result.to_html()


def test_a_hidden_dossier_judges_the_weighted_share_that_it_shows(audits, tmp_path):
    (tmp_path / "south.json").write_text(audits["south"].to_json(), "utf-8")
    figure = "audit.models.*.performance.accuracy"
    plan = {
        "format": 1,
        "title": "Synthetic",
        "intended_use": "None",
        "evidence": {"audit": "south.json"},
        "criteria": [{"name": f"{x}", "figure": figure, "at_least": x} for x in (0.4, 0.95)],
    }
    (tmp_path / "dossier.yaml").write_text(json.dumps(plan))
    result = dossier(tmp_path / "dossier.yaml", hide_below=5)
    shown = result["evidence"]["audit"]["models"]["model"]["performance"]["accuracy"]
    judged = [(x["verdict"], x["estimate"]) for x in result["criteria"]["items"]]
    assert judged == [("met", shown), ("not_met", shown)]


def test_two_censored_patients_cannot_be_found_by_subtraction():
    table = patients(np.random.default_rng(1), 1e-9, 2000)
    table.loc[:1, ["years", "event"]] = 1, 0
    result = pool(audited(table), hide_below=5)
    everyone = result["cohort"]["audited"] or result["protocol"]["coverage"].get("n")
    figures = result["models"]["model"]["performance"]
    sizes = {key: figures[key].get("n", 0) for key in ("accuracy", "sensitivity", "specificity")}
    known = max(sizes["accuracy"], sizes["sensitivity"] + sizes["specificity"])
    assert everyone or known
    assert (everyone, known) != (2000, 1998)


@pytest.fixture(scope="module")
def under(tables, tmp_path_factory):
    """Audits a site's plain outcome under a remedy of this kind."""
    plain = {"time": None, "event": None, "horizon": None, "truth": "ill"}
    protocol = audited(tables["north"], **plain)["protocol"]

    def run(site, kind):
        path = tmp_path_factory.mktemp("remedy") / "remedy.yaml"
        if kind:
            beside = {"name": protocol["name"], "hash": protocol["hash"]}
            models = {"model": {"remedy": kind}}
            saved = RemedyFile(
                format=1, kind="remedy", models=models, positive="1", protocol=beside
            )
            path.write_text(saved.to_yaml([]))
        return audited(tables[site], remedy=kind and path, **plain)

    return run


@pytest.mark.parametrize(("other", "words"), [(None, "none"), ("overrule", "letting the protocol")])
def test_different_remedies_are_refused(under, other, words):
    with pytest.raises(InputError, match=f"different remedies: referring .* against {words}"):
        pool([under("north", "referral"), under("south", other)])


def test_a_common_remedy_is_stated_with_or_without_its_counts(tables, under):
    sites, rows = {x: under(x, "referral") for x in tables}, pd.concat(tables.values())
    result, hidden = pool(sites), pool(sites, hide_below=5)
    referred = (rows["rule"].notna() & (rows["rule"] != rows["model"])).sum()
    assert result["remedy"]["models"]["model"]["referred"] == referred
    assert {"under_remedy", "referrals"} <= {x["code"] for x in result["findings"]}
    assert hidden["remedy_steps"] == {"model": {"remedy": "referral"}}
    assert "under_remedy" in {x["code"] for x in hidden["findings"]}
    assert "remedy" not in hidden.to_dict()
