"""No planted identity reaches the output of `amend`, though a rule would gain by naming one."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

canaries = SimpleNamespace(**runpy.run_path(str(Path(__file__).with_name("test_canaries.py"))))
folder = canaries.folder


@pytest.mark.parametrize("headers", canaries.HEADERS)
@pytest.mark.parametrize("patient", [False, True])
def test_an_amendment_lets_no_identity_out(folder, cli, headers, patient):
    table = canaries.planted(canaries.HEADERS[headers])
    # The three patients of the rare ward are all cases, whom the protocol misses or leaves.
    outcome = table["outcome"].mask(table["ward"] == "Zanzibar", 1)
    table.assign(outcome=outcome).to_csv("table.csv", index=False)
    command = "amend table.csv --protocol other.yaml --truth outcome --prediction model --out out"
    by = ["--patient", canaries.HEADERS[headers][0]] * patient
    outputs = {"amend": cli(*command.split(), "--group", "sex*ward", *by).output}
    outputs |= {x.as_posix(): canaries.contents(x) for x in Path("out").iterdir()}
    assert "glucose >= 140" in outputs["out/amended.yaml"]
    assert canaries.leaks(outputs, canaries.IDENTITIES, canaries.RARE, canaries.EXTREME) == {}
