import json

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import LinearConstraint, milp

from clinaudit.dossier import dossier, pool, small_cells
from clinaudit.errors import InputError


def estimates(node, path=()):
    """Every proportion on show, with its keys."""
    if isinstance(node, dict):
        if "k" in node:
            yield path, node
        for key, child in node.items():
            yield from estimates(child, (*path, key))


def equations(shown, cells):
    """What a reader learns, as sums over the joint table of site, group and decisions."""

    def scope(path):
        inside = np.ones(len(cells), dtype=bool)
        if path[0] == "sites":
            inside &= cells["site"] == path[1]
        if "groups" in path:
            at = path.index("groups")
            inside &= cells[path[at + 1]] == path[at + 2]
        return inside

    sick, right = cells["sick"] == 1, cells["protocol"] == cells["sick"]
    for path, estimate in estimates(shown):
        if "protocol" in path:
            covered = cells["protocol"] >= 0
            hit, among = (covered, True) if path[-1] == "coverage" else (right, covered)
        else:
            said = cells[path[path.index("models") + 1]]
            among = {"accuracy": True, "sensitivity": sick, "specificity": ~sick}
            among = among.get(path[-1], said == 1) & (right if "relative" in path else True)
            hit = said == cells["sick"]
        yield scope(path) & among & hit, estimate["k"]
        yield scope(path) & among, estimate["n"]
    sizes = {("all",): shown["cohort"]["audited"]}
    sizes |= {("sites", x): s["cohort"]["audited"] for x, s in shown["sites"].items() if s}
    for column, groups in shown["models"]["a"].get("groups", {}).items():
        sizes |= {("groups", column, value): group["n"] for value, group in groups.items()}
    yield from ((scope(path), n) for path, n in sizes.items() if n is not None)


@pytest.mark.parametrize(("seed", "sizes"), [(0, [150]), (1, [400, 25]), (2, [300, 120, 12])])
def test_no_arithmetic_shows_that_any_count_is_small(cohort, audited, seed, sizes):
    tables = {f"s{i}": cohort(n, 10 * seed + i, a=0.93) for i, n in enumerate(sizes)}
    tables["s0"].loc[:2, "sex"] = "rare"
    shown = pool({x: audited(t, groups=["sex"]) for x, t in tables.items()}, hide_below=5).to_dict()
    rows = pd.concat(table.assign(site=name) for name, table in tables.items())
    rows["protocol"] = np.select([rows["marker"] >= 1, rows["marker"] < -0.3], [1, 0], -1)
    decisions = ["protocol", "sick", "a", "b"]
    cells = rows.groupby(["site", "sex", *decisions], as_index=False).size()
    # The reader is even told which decisions occur at each site and in each group.
    cells = (
        cells[["site", *decisions]]
        .drop_duplicates()
        .merge(cells[["sex", *decisions]].drop_duplicates())
        .merge(cells, how="left")
        .fillna({"size": 0})
    )
    sums, totals = (np.array(x, dtype=float) for x in zip(*equations(shown, cells), strict=True))
    assert (sums @ cells["size"] == totals).all()
    for split in ("site", "sex"):
        for _, cell in cells.groupby([split, *decisions]):
            if cell["size"].sum() < 5:
                big = LinearConstraint(cells.index.isin(cell.index).astype(float), lb=5)
                told = LinearConstraint(sums, totals, totals)
                assert milp(np.zeros(len(cells)), integrality=1, constraints=[told, big]).success
    found = [estimate for _, estimate in estimates(shown)]
    assert len(found) >= 6
    assert not any(0 < x < 5 for e in found for x in (e["k"], e["n"] - e["k"], e["n"]))
    assert "rare" not in json.dumps(shown)


def test_a_large_site_is_hidden_to_protect_a_small_one(cohort, audited):
    small = cohort(60, 2, a=1)
    small.loc[:1, "a"] = 1 - small.loc[:1, "sick"]
    sites = {"large": cohort(2000, 1), "small": small}
    result = pool({x: audited(t, predictions="a") for x, t in sites.items()}, hide_below=5)
    for site in result["sites"].values():
        assert site["models"]["a"]["performance"]["accuracy"]["reason"] == "hidden"
    assert result["models"]["a"]["performance"]["accuracy"]["n"] == 2060
    assert small_cells.caution(result.to_dict()) is None
    assert "58 of 60" not in result.to_html()


def test_large_counts_are_all_shown(cohort, audited):
    site = audited(cohort(5000, 1), predictions="a", groups=["sex"])
    assert small_cells.caution(site.to_dict()) is None
    shown = pool(site, hide_below=5)
    assert shown["models"]["a"]["relative"] == site["models"]["a"]["relative"]
    assert '"hidden"' not in shown.to_json()


def test_a_column_that_repeats_another_is_left_out(cohort, audited):
    site = audited(cohort(3000, 1), predictions="a", groups=["age:50", "age:30,50", "sex*age:50"])
    assert list(pool(site, hide_below=5)["models"]["a"]["groups"]) == ["age"]


def test_a_dossier_gives_nothing_away_through_criteria(cohort, audited, tmp_path):
    table = cohort(600, 1)
    table.loc[:2, "sex"] = "rare"
    table.loc[3:4, "sick"] = None
    (tmp_path / "a.json").write_text(audited(table, predictions="a", groups=["sex"]).to_json())
    plan = tmp_path / "d.yaml"
    plan.write_text(
        "title: T\nintended_use: U\ncriteria:\n"
        "- {figure: audit.models.a.performance.accuracy, at_least: 0.5}\n"
        "- {figure: audit.models.a.groups.sex.*.changes.newly_wrong, at_most: 900}\n"
        "evidence: {audit: a.json}"
    )
    assert dossier(plan)["criteria"]["met"]
    result = dossier(plan, hide_below=5)
    assert [item["verdict"] for item in result["criteria"]["items"]] == ["met", *["hidden"] * 3]
    assert not result["criteria"]["met"]
    for text in (result.to_json(), result.to_html()):
        assert "rare<" not in text and '"rare' not in text and "2 of 600" not in text
    plan.write_text(plan.read_text().replace("a.json}", "a.json, again: a.json}"))
    with pytest.raises(InputError, match="subtracting one"):
        dossier(plan, hide_below=5)


@pytest.mark.parametrize("below", [0, 1, 2.5])
def test_a_useless_limit_is_refused(below):
    with pytest.raises(InputError, match="from 2 up"):
        pool([], hide_below=below)
