"""No planted identity, and no patient's date, reaches the output of `monitor`."""

import json
import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

canaries = SimpleNamespace(**runpy.run_path(str(Path(__file__).with_name("test_canaries.py"))))
folder = canaries.folder

COMMAND = "monitor table.csv --protocol rule.yaml --truth outcome --prediction model --date seen"
COMMAND += " --reference-until 2024-02 --group ward --out out"
VISIT = r"2024-0\d-23|23 \w+ 2024"


def dated(headers):
    table = canaries.planted(canaries.HEADERS[headers])
    return table.assign(seen=[f"2024-0{1 + i % 4}-23" for i in range(len(table))])


def outputs(cli, table):
    table.to_csv("table.csv", index=False)
    printed = {"terminal": cli(*COMMAND.split()).output}
    return printed | {x.name: canaries.contents(x) for x in Path("out").iterdir()}


@pytest.mark.parametrize("headers", canaries.HEADERS)
def test_a_monitor_lets_no_identity_out(folder, cli, headers):
    found = outputs(cli, dated(headers))
    assert canaries.leaks(found, canaries.IDENTITIES, canaries.RARE, canaries.EXTREME, VISIT) == {}


@pytest.mark.parametrize("source", ["PAT_NAME", "DOB"])
def test_identities_that_slip_into_a_category_are_not_named(folder, cli, source):
    """A shifted column puts them there. A patient with many rows makes a name look common."""
    table = dated("telling")
    slipped = (table["seen"] > "2024-04") & (table.index < 100)
    table["sex"] = table["sex"].mask(slipped, table[source])
    rows = table.index.repeat(np.where(slipped, 25, 1))
    found = outputs(cli, table.loc[rows])
    assert '"new_category"' in json.dumps(json.loads(found["results.json"])["alarms"])
    assert canaries.leaks(found, canaries.IDENTITIES, VISIT) == {}


def test_a_period_of_under_five_patients_shows_only_its_size(folder, cli):
    table = dated("telling")
    table.loc[:17, "seen"] = "2024-05-23"
    last = json.loads(outputs(cli, table)["results.json"])["periods"][-1]
    assert last.keys() == {"start", "role", "partial", "outcomes", "n", "groups"}
    assert (last["n"], last["groups"]) == (18, {})
