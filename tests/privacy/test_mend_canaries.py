"""No planted identity reaches the output of `mend`, its remedy file, or an audit under it."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

canaries = SimpleNamespace(**runpy.run_path(str(Path(__file__).with_name("test_canaries.py"))))
folder = canaries.folder


@pytest.mark.parametrize("headers", canaries.HEADERS)
def test_a_remedy_lets_no_identity_out(folder, cli, headers):
    table = canaries.planted(canaries.HEADERS[headers])
    risk = 0.5 * table["model"] + np.random.default_rng(0).uniform(0, 0.4, len(table))
    table.assign(risk=risk.round(2)).to_csv("table.csv", index=False)
    common = "table.csv --protocol rule.yaml --truth outcome --risk risk --group sex*ward"
    commands = {
        "mend": f"mend {common} --keep 0.7 --every-group --choose overrule",
        "audit": f"audit {common} --remedy out/mend",
    }
    outputs = {k: cli(*x.split(), "--out", f"out/{k}").output for k, x in commands.items()}
    outputs |= {x.as_posix(): canaries.contents(x) for x in Path("out").rglob("*") if x.is_file()}
    assert "remedy: overrule" in outputs["out/mend/remedy.yaml"]
    assert canaries.leaks(outputs, canaries.IDENTITIES, canaries.RARE, canaries.EXTREME) == {}
