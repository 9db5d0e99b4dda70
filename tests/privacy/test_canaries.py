"""Synthetic identities are planted in a table, and every output is searched for them.

Each decides the truth or the model's answers, so a rule or a chart would gain by naming it.
"""

import re
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from clinaudit.adherence.explanations import surrogates
from clinaudit.errors import has_extra

PATIENTS, VISITS = 60, 6
# Identifiers, then a rare category, and one patient's extreme. No figure has such digits.
IDENTITIES = r"canary|QX70\d\d|(?<![\w.])8675\d{3}(?!\d)|19[3-8]\d-0\d-17|17/0\d/19[3-8]\d"
IDENTITIES += r"|(?<![\w.])19[3-8]\d0\d17(?!\d)"
RARE, EXTREME = "zanzibar", r"(?<![\d.])987\.6(?!\d)"
HEADERS = {
    "telling": ["patient_id", "MRN", "PAT_NAME", "Surname", "DOB", "birth_date", "born", "Notes"],
    "opaque": ["v1", "Kennung", "Bezeichnung", "who", "Geb", "d0", "start", "Verlauf"],
}
PROTOCOL = """
format: 1
name: Screening
rules:
  - {name: High, if: glucose >= %d, then: 1}
  - {name: Low, if: 20 <= glucose < 110 and ward != "Nowhere", then: 0}
  - {name: Never, if: glucose < 2, then: 0}
"""
DOSSIER = "format: 1\ntitle: Screening\nintended_use: A test.\nevidence: {audit: out/audit}\n"


def planted(headers):
    rng = np.random.default_rng(0)
    who = np.repeat(np.arange(PATIENTS), VISITS)
    born = pd.to_datetime([f"{1930 + i % 59}-0{1 + i % 9}-17" for i in who])
    identities = [
        [f"QX70{i:02}" for i in who],
        8_675_000 + rng.choice(1000, PATIENTS, replace=False)[who],
        [f"Canary{chr(97 + i % 26)}{chr(97 + i // 26)}, Ann" for i in who],
        [f"Canary{chr(97 + i % 26)}{chr(97 + i // 26)}son" for i in who],
        born.strftime("%Y-%m-%d"),
        born.strftime("%d/%m/%Y"),
        born.strftime("%Y%m%d"),
        [f"Seen with canary number {i}" if i % 3 else "none" for i in who],
    ]
    glucose = rng.normal(125, 25, len(who)).round()
    glucose[0] = 987.6
    outcome = ((glucose >= 140) | (who < 6)).astype(int)
    table = pd.DataFrame(dict(zip(headers, identities, strict=True)))
    return table.assign(
        glucose=glucose,
        bmi=rng.normal(28, 4, len(who)).round(1),
        sex=rng.choice(["female", "male"], PATIENTS)[who],
        ward=np.where(who >= 57, "Zanzibar", np.array(["North", "South"])[who % 2]),
        outcome=outcome,
        model=np.where((who >= 57) | (who % 5 == 0), 1 - outcome, outcome),
    )


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(surrogates, "REFITS", 2)
    monkeypatch.setattr(surrogates, "SHUFFLES", 2)
    Path("rule.yaml").write_text(PROTOCOL % 140)
    Path("other.yaml").write_text(PROTOCOL % 160)
    Path("dossier.yaml").write_text(DOSSIER)


def contents(path):
    """A file's text; an archive's members are unpacked, and embedded pictures passed over."""
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            return b"".join(map(archive.read, archive.namelist())).decode("latin-1")
    return re.sub(r'base64,[^"]*| d="[^"]*"', "", path.read_bytes().decode("latin-1"))


def leaks(outputs, *patterns):
    found = {name: re.search("|".join(patterns), text, re.I) for name, text in outputs.items()}
    return {k: x.string[max(x.start() - 60, 0) : x.end() + 20] for k, x in found.items() if x}


def test_the_search_finds_every_planted_value():
    table = planted(HEADERS["opaque"])
    cells = {name: str(table[name][6]) for name in HEADERS["opaque"]}
    assert leaks(cells, IDENTITIES).keys() == cells.keys()
    assert leaks({"csv": table.to_csv()}, RARE)
    assert leaks({"csv": table.to_csv()}, EXTREME)


@pytest.mark.parametrize(
    ("headers", "name", "patient"),
    [
        ("opaque", "table.csv", False),
        ("opaque", "table.xlsx", True),
        ("telling", "table.csv", False),
    ],
)
def test_no_command_lets_an_identity_out(folder, cli, headers, name, patient):
    table = planted(HEADERS[headers])
    getattr(table, "to_csv" if name.endswith("csv") else "to_excel")(name, index=False)
    by = f"--patient {HEADERS[headers][0]}" if patient else ""
    common = f"{name} --protocol rule.yaml --truth outcome {by}"
    commands = {
        "audit": f"audit {common} --prediction model --group sex*ward --cases rows.csv",
        "study": f"study {common} --exclude model --estimator logistic --alphas 0,1 --folds 2 "
        "--repeats 1 --save-alpha 1 --save-model out/model.skops",
    }
    if patient:
        # The other commands read no column but the protocol's, or read only results.
        table.assign(outcome=table["outcome"][::-1].to_numpy()).to_csv("later.csv", index=False)
        commands |= {
            "later": f"audit {common.replace(name, 'later.csv')} --prediction model --group ward",
            "check": f"check rule.yaml {name}",
            "similarity": f"similarity {name} rule.yaml other.yaml --truth outcome {by}",
            "compare": "compare out/audit out/later",
            "pool": "pool out/audit out/later",
            "dossier": "dossier dossier.yaml",
        }
    outputs = {k: cli(*x.split(), "--out", f"out/{k}").output for k, x in commands.items()}
    outputs |= {str(x): contents(x) for x in Path("out").rglob("*") if x.is_file()}
    outputs["apply"] = cli("apply", name, "--protocol", "rule.yaml").stderr
    assert any(path.endswith(".skops") for path in outputs)
    assert leaks(outputs, IDENTITIES, RARE, EXTREME) == {}

    # Raters see patients' measurements, and the file holds every card that they are shown.
    sources = [
        "--results out/audit --cases rows.csv --size 60",
        f"--protocol rule.yaml --data {name}",
    ]
    for file, source in zip(("model.db", "protocol.db"), sources, strict=True):
        printed = cli("review", "start", file, *source.split(), "--no-serve").output
        cards = contents(Path(file))
        assert "glucose" in cards
        assert leaks({"printed": printed, file: cards}, IDENTITIES) == {}


@pytest.mark.parametrize(
    "slip",
    [
        "--truth who --prediction model",
        "--truth outcome --prediction who",
        "--truth outcome --prediction model --group who",
        "--truth outcome --prediction model --group who --patient v1",
        "--truth outcome --prediction model --features who,Verlauf,glucose",
    ],
)
def test_a_column_of_names_in_the_wrong_role_stays_hidden(folder, cli, slip):
    planted(HEADERS["opaque"]).to_csv("table.csv", index=False)
    arguments = ["audit", "table.csv", "--protocol", "rule.yaml", *slip.split(), "--json"]
    runs = slip.startswith("--truth outcome --prediction model")
    assert leaks({slip: cli(*arguments, code=0 if runs else 2).output}, IDENTITIES) == {}


@pytest.mark.parametrize("headers", HEADERS)
def test_manifests_and_survey_exports_let_no_identity_out(folder, cli, headers):
    people = planted(HEADERS[headers])[::VISITS].reset_index(drop=True)
    rng, names = np.random.default_rng(0), people[HEADERS[headers][3]]
    lesion = np.zeros((32, 32), bool)
    lesion[8:14, 8:14] = True
    Image.fromarray(lesion).save("mask.png")
    np.save("map.npy", lesion + rng.normal(size=lesion.shape))
    for name in names:
        Image.fromarray(rng.integers(99, 255, (32, 32, 3), np.uint8)).save(f"{name}.png")
    files = {"image": names + ".png", "mask": "mask.png", "attribution": "map.npy"}
    manifest = people.assign(**files, label=people.index % 2, prediction=people["model"])
    manifest.assign(patient=people[HEADERS[headers][0]]).to_csv("scans.csv", index=False)
    answers = pd.DataFrame(rng.integers(1, 6, (PATIENTS, 10)), columns=range(1, 11))
    people.join(answers.add_prefix("scs_")).to_csv("answers.csv", index=False)
    commands = {
        "trust": "trust scans.csv --positive 1 --group ward",
        "survey": "survey answers.csv --scale scs --by sex",
    }
    if has_extra("torch"):
        commands["train"] = "train scans.csv --positive 1 --architecture tiny --epochs 1"
    outputs = {k: cli(*x.split(), "--out", f"out/{k}").output for k, x in commands.items()}
    # A training run's manifests list its images, as they must.
    written = (x for x in Path("out").rglob("*") if x.is_file() and x.suffix != ".csv")
    outputs |= {str(x): contents(x) for x in written}
    assert "out/trust/report.html" in outputs
    assert leaks(outputs, IDENTITIES, RARE, EXTREME) == {}
