"""No encounter, patient or date is in what `alerts` prints or saves, unless it is asked for."""

import re
from pathlib import Path

from clinaudit.examples import ward

IDENTITIES = r"(?i)canary|zanzibar|2025\W\d\d\W\d\d|\b17[345]\d{7}\b"


def test_only_the_case_list_names_anybody(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("scores", "observations", "events"):
        table = getattr(ward, name)().query("stay < 'S0200'")
        if name == "scores":
            table = table.assign(patient="Canary-" + table["stay"].str[:-1])
            table.loc[table["stay"] == "S0007", "unit"] = "Zanzibar"
        table.assign(stay="Canary" + table["stay"]).to_csv(f"{name}.csv", index=False)
    Path("news2.yaml").write_text(cli("example", "news2").stdout, "utf-8")
    words = (
        "alerts scores.csv --events events.csv --observations observations.csv --carry 8h "
        "--protocol news2.yaml --positive medium --positive high --encounter stay --time time "
        "--patient patient --risk risk --threshold 0.05 --window 12h --group unit --out out "
        "--cases missed.csv"
    )
    printed = cli(*words.split()).output
    for text in (printed, *(path.read_text("utf-8") for path in Path("out").iterdir())):
        assert not re.findall(IDENTITIES, text)
    assert re.search(r"CanaryS\d{4},2025-", Path("missed.csv").read_text("utf-8"))
