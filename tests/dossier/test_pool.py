import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import fisher_exact

from clinaudit.dossier import heterogeneity, pool, site_groups
from clinaudit.errors import InputError
from clinaudit.results import Result
from clinaudit.stats import proportion

GROUPS = ["sex", "age:40,65", "sex*age:50"]


@pytest.fixture(scope="module")
def tables(cohort):
    north, south, west = cohort(300, 1), cohort(500, 2, a=0.65), cohort(40, 3)
    north = north[north["age"] >= 40].reset_index(drop=True)
    south.loc[:5, "sex"] = None
    south.loc[6:8, "a"] = None
    west["sex"] = west["sex"].str.upper()
    return {"north": north, "south": south, "west": west}


@pytest.fixture(scope="module")
def sites(tables, audited):
    order = {"north": ["a", "b"], "south": ["b", "a"], "west": ["a", "b"]}
    return {x: audited(t, groups=GROUPS, predictions=order[x]) for x, t in tables.items()}


@pytest.fixture(scope="module")
def folder(sites, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sites")
    for name, site in sites.items():
        (folder / name / "audit").mkdir(parents=True)
        (folder / name / "audit/results.json").write_text(site.to_json())
    return folder


def assert_same_figures(pooled, whole):
    assert pooled["protocol"] == whole["protocol"]
    assert pooled["counts"] == whole["counts"]
    assert pooled["cohort"].items() <= whole["cohort"].items()
    for name, model in pooled["models"].items():
        shared = {key: value for key, value in model.items() if key != "between_sites"}
        assert shared.keys() >= {"performance", "relative", "changes", "groups", "deployment"}
        assert shared == {key: whole["models"][name][key] for key in shared}
    for ours, theirs in zip(pooled["comparisons"], whole["comparisons"], strict=True):
        assert ours.items() <= theirs.items()


def test_a_pool_equals_an_audit_of_all_rows(sites, tables, audited):
    pooled = pool(sites)
    whole = audited(pd.concat(tables.values(), ignore_index=True), groups=GROUPS)
    assert_same_figures(pooled, whole)
    ages = pooled["models"]["a"]["groups"]["age"]
    assert list(ages) == ["under 40", "40 to under 65", "65 or more"]


def test_so_does_a_pool_of_three_classes(audited):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.choice(["x", "y", "z"], (300, 4)), columns=["sick", "rule", "a", "b"])
    table["marker"] = rng.normal(size=300)
    options = {"protocol": None, "protocol_column": "rule"}
    pooled = pool([audited(table[:100], **options), audited(table[100:], **options)])
    assert_same_figures(pooled, audited(table, **options))
    assert "recorded" in pooled["warnings"][0]
    assert "averages over the outcomes" in pooled.to_html()


def test_command_and_forest_plot(cli, folder, tmp_path, open_report):
    run = cli("pool", *sorted(folder.glob("*/audit")), "--out", tmp_path)
    assert "The site “south” differs" in run.stdout
    assert "For “b”, the 3 sites do not clearly differ" in run.stdout
    assert "counts of 1 to 4" in run.stderr
    chart = open_report(tmp_path / "report.html").locator("figure").first.text_content()
    assert all(label in chart for label in ("north", "south", "west", "All sites"))


def test_criteria_gate_a_pool(cli_json, folder, tmp_path):
    criteria = tmp_path / "c.yaml"
    criteria.write_text(
        "criteria: [{figure: sites.*.models.a.performance.accuracy, at_least: 0.75}]"
    )
    found = cli_json("pool", *sorted(folder.glob("*/audit"))[:2], "--criteria", criteria, code=1)
    verdicts = [(item["for"], item["verdict"]) for item in found["criteria"]["items"]]
    assert verdicts == [(["north"], "met"), (["south"], "not_met")]


def test_out_never_overwrites_a_site(cli, folder):
    before = (folder / "north/audit/results.json").read_bytes()
    run = cli("pool", folder / "north/audit", "--out", folder / "north/audit", code=2)
    assert "overwrite" in run.stderr
    assert (folder / "north/audit/results.json").read_bytes() == before


def test_unlike_audits_are_refused(sites, tables, audited, protocol, tmp_path):
    other = tmp_path / "other.yaml"
    other.write_text(protocol.read_text().replace(">= 1", ">= 2"))
    west = tables["west"]
    unlike = {
        "different protocols": audited(west, protocol=other),
        "different labels": audited(west, positive=0),
        "different thresholds": audited(west, threshold=0.3, predictions=None, risks="a"),
        "No model has the same name": audited(west, predictions={"c": "a"}),
        "same cohort": audited(tables["north"]),
    }
    for message, site in unlike.items():
        with pytest.raises(InputError, match=message):
            pool([sites["north"], site])


def test_cohorts_sorted_alike_are_not_taken_for_one(cohort, audited):
    halves = [cohort(200, seed).groupby("sick").head(30).sort_values("sick") for seed in (1, 2)]
    assert pool([audited(half) for half in halves])["cohort"]["audited"] == 120


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda d: d.update(kind="survey"), "of kind 'survey'"),
        (lambda d: d.update(format=2), "newer clinaudit"),
        (lambda d: d.pop("counts"), "damaged"),
        (lambda d: d.pop("models"), "damaged"),
        (lambda d: d["counts"]["rows"].pop(), "do not add up"),
        (lambda d: d["counts"]["rows"][0].__setitem__(3, 7), "do not add up"),
        (lambda d: d["counts"]["rows"][0].__setitem__(1, -5), "do not add up"),
    ],
)
@pytest.mark.parametrize("command", ["pool", "compare"])
def test_other_results_are_an_error(cli, sites, folder, tmp_path, edit, message, command):
    data = sites["west"].to_dict()
    edit(data)
    (tmp_path / "west.json").write_text(json.dumps(data))
    assert message in cli(command, folder / "north/audit", tmp_path / "west.json", code=2).stderr


def test_what_a_site_lacks_is_left_out_and_said(sites, tables, audited):
    west = audited(tables["west"], predictions="b", groups=["sex", "age:45"])
    pooled = pool([sites["north"], west])
    assert list(pooled["models"]) == ["b"]
    assert list(pooled["models"]["b"]["groups"]) == ["sex"]
    assert "'a'" in pooled["warnings"][0] and "'age'" in pooled["warnings"][1]


@pytest.mark.parametrize(
    ("values", "apart"),
    [
        (["under 40", "40 to under 65", "65 or more", "(missing)"], True),
        (["under -1.5", "-1.5 to under 0.001"], True),
        (["under 40", "under 45"], False),
        (["f × under 40", "m × 39 or more"], False),
        (["under 40", "39"], False),
    ],
)
def test_overlapping_bands_are_noticed(values, apart):
    assert site_groups._disjoint(values) == apart


def test_repeated_patients_keep_their_wider_intervals(cohort, audited):
    tables = [cohort(200, seed).assign(id=np.arange(200) + 200 * seed) for seed in (1, 2)]
    tables = [pd.concat([table] * 4, ignore_index=True) for table in tables]
    pooled = pool([audited(table, patient="id", groups=["sex"]) for table in tables])
    whole = audited(pd.concat(tables, ignore_index=True), patient="id")["models"]["a"]
    model = pooled["models"]["a"]
    assert model["relative"]["accuracy"] == pytest.approx(whole["relative"]["accuracy"], abs=0.005)
    assert model["groups"]["sex"]["f"]["relative"]["accuracy"]["low"] is not None
    assert model["performance"]["mcc"]["value"] == whole["performance"]["mcc"]["value"]
    assert model["performance"]["mcc"]["low"] is None
    assert "Of 928 rows" in pooled.summary() and "several rows" in pooled.to_html()


@pytest.mark.parametrize(("a", "b"), [(45, 38), (50, 44), (30, 30), (50, 50)])
def test_two_equal_sites_are_tested_as_by_fisher(a, b):
    p = heterogeneity._permutation_p([proportion(k, 50) for k in (a, b)], seed=0)
    assert p == pytest.approx(fisher_exact([[a, 50 - a], [b, 50 - b]]).pvalue, abs=0.01)


def test_a_site_name_stays_text(sites):
    page = pool({"<script>$x$": sites["north"], "b": Result(sites["west"].to_dict())}).to_html()
    assert "<script>" not in page and "&lt;script&gt;$x$" in page
