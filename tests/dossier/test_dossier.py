import gzip
import json
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from clinaudit.dossier import compare, dossier, judge, pool
from clinaudit.errors import InputError
from clinaudit.files import sha256
from clinaudit.report.dossier.tripod import ITEMS

HEAD = "format: 1\ntitle: Marker model\nintended_use: Flags <b>adults</b> for a work-up.\n"
RUNS = """\
limits: One synthetic cohort.
evidence:
  audit: {data: cohort.csv, protocol: marker.yaml, truth: sick, predictions: [a, b], groups: sex}
  study:
    {data: cohort.csv, protocol: marker.yaml, truth: sick, features: [marker, age], seed: 3,
     estimator: logistic, alphas: [0, 1.5], leaves: [2], folds: 3, repeats: 1}
  maps: {run: trust, manifest: manifest.csv, positive: 1}
  survey: {data: answers.csv, scale: scs}
criteria:
  - {figure: audit.models.a.relative.accuracy, at_least: 60%}
  - {figure: survey.groups.all.score, at_least: 0.99}
tripod: {17: No approval was needed for synthetic data.}
"""
STORED = Path(__file__).parents[1] / "release/ce6c872/results"


@pytest.fixture(scope="module")
def folder(tmp_path_factory, cohort, protocol, audited):
    folder, rng = tmp_path_factory.mktemp("dossier"), np.random.default_rng(0)
    table = cohort(300, 1)
    table.loc[:6, "sick"] = None
    table.to_csv(folder / "cohort.csv", index=False)
    (folder / "marker.yaml").write_text(protocol.read_text())
    answers = pd.DataFrame(rng.integers(2, 6, (8, 10)), columns=range(1, 11)).add_prefix("scs_")
    answers.to_csv(folder / "answers.csv", index=False)
    mask = np.zeros((48, 48), np.uint8)
    mask[10:18, 20:28] = 255
    Image.fromarray(mask).save(folder / "mask.png")
    np.save(folder / "map.npy", mask + rng.random(mask.shape))
    lines = ["image,label,mask,prediction,attribution"]
    for i in range(4):
        Image.fromarray(rng.integers(99, 255, (48, 48, 3), np.uint8)).save(folder / f"{i}.png")
        lines.append(f"{i}.png,1,mask.png,1,map.npy" if i else "0.png,0,,0,")
    (folder / "manifest.csv").write_text("\n".join(lines))
    (folder / "stored.json").write_text(audited(table).to_json())
    (folder / "all.yaml").write_text(HEAD + RUNS)
    return folder


@pytest.fixture(scope="module")
def made(cli, folder):
    run = cli("dossier", folder / "all.yaml", "--out", folder / "out", code=1)
    return run, json.loads((folder / "out/results.json").read_text())


@pytest.fixture
def written(folder):
    def write(text, head=HEAD):
        (folder / "plan.yaml").write_text(head + text)
        return folder / "plan.yaml"

    return write


def test_all_four_analyses_run_from_one_file(made, folder, audited):
    run, data = made
    kinds = [part["kind"] for part in data["evidence"].values()]
    assert kinds == ["audit", "study", "trust", "survey"]
    alone = audited(folder / "cohort.csv")["models"]["a"]
    assert data["evidence"]["audit"]["models"]["a"]["relative"] == alone["relative"]
    assert data["evidence"]["study"]["seed"] == 3
    assert [item["verdict"] for item in data["criteria"]["items"]] == ["met", "not_met"]
    assert "Of 2 criteria: 1 met and 1 not met." in run.stdout
    assert shlex.split(data["command"])[:3] == ["clinaudit", "dossier", "all.yaml"]


def test_the_report(made, folder, printed):
    page = printed(folder / "out/report.html")
    front = page.inner_text(".front")
    assert page.locator(".front h2").all_inner_texts() == [
        *("Intended use", "Findings", "Who gains and who loses", "Criteria", "Limits")
    ]
    assert "<b>adults</b>" in front and made[1]["findings"][0]["text"] in front
    assert all(f"{name} (" in front for name in ("audit", "study", "maps", "survey"))
    assert re.search(r"300 rows read\s+7 left out.*\s293 rows", page.inner_text("#flow"), re.S)
    assert sha256(folder / "cohort.csv") in page.inner_text("#provenance")
    assert "Relative accuracy" in page.inner_text("#glossary")
    items = dict(row.split("\t", 1) for row in page.locator("#tripod tbody tr").all_inner_texts())
    assert "No approval" in items["17"] and "Cohort flow" in items["20a"]
    assert items["18a"].endswith("not supplied")


def test_the_checklist_has_its_27_items_in_52_entries():
    assert len(ITEMS) == 52
    assert {int(item.rstrip("abcdefg")) for item in ITEMS} == set(range(1, 28))


@pytest.mark.parametrize("word", ["governance ", "HbA1c MEASURED ", "糖尿病"])
@pytest.mark.parametrize("size", [60, 800])
def test_a_crowded_first_page_still_fits_and_loses_nothing(written, printed, word, size):
    def words(n):
        return (word * n)[:n].strip()

    plan = {
        "title": words(min(size, 150)),
        "intended_use": words(size),
        "limits": [f"{words(size // 3)} {i}." for i in range(15)],
        "evidence": {"audit": "stored.json"},
        "criteria": [
            {"name": words(size // 8), "figure": "audit.models.*.performance.*", "at_least": 0.8}
        ],
    }
    path = written(json.dumps(plan, ensure_ascii=False), head="")
    page = printed(dossier(path).save(path.parent / "crowded"))
    assert "under Limits in full" in page.inner_text(".front")
    assert "14 criteria" in page.inner_text(".front")
    assert all(limit in page.text_content("main") for limit in plan["limits"])
    assert page.locator("#criteria tbody tr").count() == 14


def test_pools_comparisons_and_their_criteria_are_gathered(written, folder, cohort, audited):
    old, new = audited(cohort(200, 1)), audited(cohort(200, 2))
    (folder / "c.yaml").write_text("criteria: [{figure: protocol.coverage, at_least: 0.99}]")
    (folder / "pool.json").write_text(judge(pool([old, new]), folder / "c.yaml").to_json())
    (folder / "change.json").write_text(compare(old, new).to_json())
    plan = written("evidence: {sites: pool.json, change: change.json}")
    result = dossier(plan)
    assert result["criteria"]["items"][0]["figure"] == "sites.protocol.coverage"
    assert not result["criteria"]["met"]
    assert result["sources"]["sites"]["sha256"] == sha256(folder / "pool.json")
    assert result.to_html().count("Glossary</h") == 1
    hidden = dossier(plan, hide_below=5)
    assert hidden["evidence"]["change"]["withheld"]
    assert "Site by site" in hidden.to_html() and "What moved" not in hidden.to_html()


def test_without_criteria_nothing_has_passed(cli, written, folder):
    cli("dossier", written("evidence: {audit: stored.json}"), "--out", folder / "plain")
    assert "nothing here has passed or failed" in (folder / "plain/report.html").read_text()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("evidence: {audit: nowhere}", "line 4: Cannot read"),
        ("evidence: {audit: cohort.csv}", "not a results file"),
        ("evidence: {audti: {data: x}}", "Did you mean 'audit'"),
        ("evidence:\n  audit:\n    data: x\n    truht: y", "line 7.*Did you mean 'truth'"),
        ("evidence: {audit: {data: x, truth: y, allow_pickle: true}}", "cannot allow code"),
        ("evidence: {audit: {data: x, truth: y, scheduler: z}}", "not a known key"),
        ("evidence: {audit: 3}", "give the path"),
        ("evidence: {}", "at least 1"),
        ("evidence: {audit: stored.json}\ntripod: {28: x}", "no item '28'"),
        (
            "evidence: {audit: stored.json}\ncriteria: [{figure: audit.modls.a, at_most: 1}]",
            "line 5.*Did you mean 'models'",
        ),
    ],
)
def test_a_faulty_file_is_an_error(written, text, message):
    with pytest.raises(InputError, match=message):
        dossier(written(text))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 2}, "newer clinaudit"),
        ({"kind": "other"}, "of kind 'other'"),
        ({"kind": "survey"}, "damaged"),
        ({"kind": "dossier"}, "itself a dossier"),
        ({"cohort": {}}, "damaged"),
        ({"software": None}, "damaged"),
        ({"criteria": {"met": True}}, "damaged"),
    ],
)
def test_stored_results_of_another_kind_or_format(cli, written, folder, change, message):
    data = json.loads((folder / "stored.json").read_text())
    (folder / "edited.json").write_text(json.dumps(data | change))
    plan = written("evidence: {audit: edited.json}")
    assert message in cli("dossier", plan, "--out", folder / "never", code=2).stderr
    assert not (folder / "never").exists()


@pytest.mark.parametrize(
    "name", ["check", "hidden", "review", "similarity", "study", "sus", "train", "trust"]
)
def test_stored_results_of_any_kind_are_evidence(written, folder, name):
    stored = gzip.decompress((STORED / name / "results.json.gz").read_bytes())
    (folder / "any.json").write_bytes(stored)
    path = written("evidence: {it: any.json}")
    page = dossier(path).to_html()
    assert "Evidence: it" in page
    assert ("See Cohort flow" in page) == (name in ("study", "trust"))
    hidden = dossier(path, hide_below=5)
    assert ("Withheld, as its small counts" in hidden.to_html()) == (name not in ("hidden", "sus"))


@pytest.mark.parametrize(
    ("options", "key"),
    [
        ("predictions: a, groups: 'age:65,40'", "'groups'"),
        ("predictions: a, patient: nobody", "'patient'"),
        ("predictions: a, seed: -1", "'seed' must be"),
    ],
)
def test_errors_name_the_files_own_keys(cli, written, options, key):
    run = f"data: cohort.csv, protocol: marker.yaml, truth: sick, {options}"
    path = written(f"evidence: {{audit: {{{run}}}}}")
    with pytest.raises(InputError, match=f"line 4: .*{key}"):
        dossier(path)
    printed = cli("dossier", path, code=2).stderr
    assert key in printed and "--" not in printed


def test_a_permission_is_named_as_its_caller_gives_it(cli, written):
    path = written("evidence: {audit: {data: x, truth: y, allow-pickle: true}}")
    with pytest.raises(InputError, match="give allow_pickle=True"):
        dossier(path)
    assert "give --allow-pickle" in cli("dossier", path, code=2).stderr
