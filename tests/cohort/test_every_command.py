"""One awkward synthetic cohort goes to every command, and all must read it alike."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import clinaudit
from clinaudit import InputError, dossier, imaging, learning, surveys
from clinaudit.review import Review

# 20 patients whose identifiers collide as numbers, one spelt two ways, and 4 rows without any.
PAIRS = [f"{site}.{number}" for site in range(1, 6) for number in (1, 10, 2, 20)]
IDENTIFIERS = [*np.repeat(PAIRS, 2), "7", "7.0", "", " ", "NA", "?"]
ROWS, PATIENTS = 46, 25
ILL = np.arange(ROWS) // 2 % 2 == 0
BLANKS = "'patient' is missing in 4 of 46 rows. Each of them counts as a patient of its own."

PROTOCOL = "format: 1\nname: Rule\nrules: [{if: %s, then: ill}]\notherwise: well\n"
GROUPS = ["site", "age:50", "age:40,60", "site*age:50", "site"]
COMMANDS = {
    "audit": "audit cohort.csv --protocol rule.yaml --truth label --prediction prediction "
    "--features marker --leaves 2",
    "study": "study cohort.csv --protocol rule.yaml --truth label --features marker "
    "--estimator logistic --alphas 0,1 --leaves 2 --folds 2 --repeats 1",
    "similarity": "similarity cohort.csv rule.yaml other.yaml --truth label",
    "trust": "trust cohort.csv --no-cache",
    "train": "train cohort.csv --architecture tiny --size 32 --epochs 1 --device cpu --out model",
    "review": "review start review.db --protocol rule.yaml --data cohort.csv --truth label "
    "--no-serve",
}


@pytest.fixture
def cohort(tmp_path, monkeypatch):
    """A patient table that is also a manifest, in the working directory with its files."""
    monkeypatch.chdir(tmp_path)
    rng, rows = np.random.default_rng(0), np.arange(ROWS)
    mask = np.zeros((32, 32), np.uint8)
    mask[8:16, 8:16] = 255
    Image.fromarray(mask).save("mask.png")
    for row in rows:
        Image.fromarray(rng.integers(60, 255, (32, 32, 3), np.uint8)).save(f"{row}.png")
        np.save(f"{row}.npy", rng.random((32, 32)) + mask / 510)
    (tmp_path / "rule.yaml").write_text(PROTOCOL % "marker >= 0.5")
    (tmp_path / "other.yaml").write_text(PROTOCOL % "marker >= 0.8")
    spellings = np.where(
        ILL,
        np.resize(["ill", "ill", "ill", " Ill", "ILL"], ROWS),
        np.resize(["well", "well", "Well "], ROWS),
    )
    table = pd.DataFrame(
        {
            "patient": IDENTIFIERS,
            "label": spellings,
            "prediction": np.where(ILL | (rows % 7 == 0), "ILL", "well"),
            "marker": (ILL + rng.normal(0, 0.8, ROWS)).round(1),
            "age": np.resize(["30", "40", "50", "60", ""], ROWS),
            "site": np.resize(["North", "south", "north ", "North", "south", "NA"], ROWS),
            "image": [f"{row}.png" for row in rows],
            "mask": np.where(ILL, "mask.png", ""),
            "attribution": [f"{row}.npy" for row in rows],
        }
    )
    table.to_csv("cohort.csv", index=False)
    return table


@pytest.fixture
def run(cohort, cli):
    def run_(command, *more, positive="ILL", code=0):
        if command != "review":
            more += ("--patient", "patient", "--json", *(["--positive", positive] * bool(positive)))
        return cli(*COMMANDS[command].split(), *more, code=code)

    return run_


def relabel(cohort, label):
    cohort.loc[0, "label"] = label
    cohort.to_csv("cohort.csv", index=False)


@pytest.mark.parametrize(
    ("command", "count_patients", "count_ill"),
    [
        ("audit", lambda x: x["cohort"]["patients"], lambda x: x["cohort"]["classes"]["ill"]),
        ("study", lambda x: x["cohort"]["patients"], lambda x: x["cohort"]["classes"]["ill"]),
        ("trust", lambda x: x["cohort"]["units"], lambda x: x["cohort"]["diseased"]),
        (
            "train",
            lambda x: x["images"]["groups"],
            lambda x: sum(split["positive"] for split in x["splits"].values()),
        ),
    ],
    ids=["audit", "study", "trust", "train"],
)
def test_the_same_patients_and_labels(run, command, count_patients, count_ill):
    result = json.loads(run(command).stdout)
    assert (count_patients(result), count_ill(result)) == (PATIENTS, ILL.sum())
    assert result["positive"] == "ill"
    assert BLANKS in result["warnings"]


def test_similarity_resamples_the_same_patients(run, cohort):
    awkward = json.loads(run("similarity").stdout)
    plain = [f"P{row // 2}" if row < 42 else f"Q{row}" for row in range(ROWS)]
    cohort.assign(patient=plain).to_csv("cohort.csv", index=False)
    assert awkward["similarity"] == json.loads(run("similarity").stdout)["similarity"]
    assert BLANKS in awkward["warnings"]


def test_a_survey_tells_the_same_people_apart(cli, tmp_path):
    answers = np.random.default_rng(0).integers(1, 6, (len(PAIRS), 10))
    table = pd.DataFrame(answers, columns=[f"scs_{item}" for item in range(1, 11)])
    arguments = ["survey", tmp_path / "scs.csv", "--scale", "scs", "--respondent", "who"]
    table.assign(who=PAIRS).to_csv(arguments[1], index=False)
    assert cli(*arguments).stdout.startswith("20 people gave")
    table.assign(who=[*PAIRS[2:], "7", "7.0"]).to_csv(arguments[1], index=False)
    assert cli(*arguments).stdout.startswith("19 people, in 20 responses")


@pytest.mark.parametrize("command", ["audit", "trust"])
def test_the_same_groups(run, command):
    result = json.loads(run(command, *(x for spec in GROUPS for x in ("--group", spec))).stdout)
    (model,) = result["models"].values()
    sizes = {
        name: [(value, group["performance"]["accuracy"]["n"]) for value, group in groups.items()]
        for name, groups in model["groups"].items()
    }
    assert list(sizes) == ["site", "age", "age:40,60", "site × age"]
    assert sizes["site"] == [("North", 24), ("south", 15), ("(missing)", 7)]
    assert sizes["age"] == [("under 50", 19), ("50 or more", 18), ("(missing)", 9)]
    bands = [("under 40", 10), ("40 to under 60", 18), ("60 or more", 9), ("(missing)", 9)]
    assert sizes["age:40,60"] == bands
    assert sizes["site × age"][0] == ("North × under 50", 9)


@pytest.mark.parametrize("command", ["audit", "trust"])
def test_falling_cut_offs_get_the_same_message(run, command):
    message = "--group 'age:60,40': after the colon, give rising cut-offs"
    assert message in run(command, "--group", "age:60,40", code=2).stderr


@pytest.mark.parametrize("command", COMMANDS)
def test_a_stray_stop_in_the_truth_is_refused(run, cohort, command):
    relabel(cohort, "ill.")
    message = "The truth has both 'ill' and 'ill.', which count as different outcomes."
    assert message in run(command, code=2).stderr


@pytest.mark.parametrize("command", COMMANDS)
def test_a_likely_typo_in_the_truth_is_named(run, cohort, command):
    relabel(cohort, "illl")
    message = "The truth has both 'ill' and 'illl', which count as different outcomes."
    assert message in run(command).stderr


@pytest.mark.parametrize("command", ["audit", "study", "trust", "train"])
@pytest.mark.parametrize(
    ("positive", "message"),
    [
        (None, "Say which label is the positive one with --positive: 'ill', 'well'."),
        ("il", "The positive label 'il' is not among the labels: 'ill', 'well'. Did you mean"),
    ],
    ids=["absent", "misspelt"],
)
def test_a_bad_positive_label_gets_the_same_message(run, command, positive, message):
    assert message in run(command, positive=positive, code=2).stderr


# A similarity is no figure against the truth, so it is still worth having: it only warns.
@pytest.mark.parametrize(
    ("command", "code"), [("audit", 2), ("study", 2), ("review", 2), ("similarity", 0)]
)
def test_a_protocol_that_reads_the_truth_is_caught(run, tmp_path, command, code):
    (tmp_path / "rule.yaml").write_text(PROTOCOL % "'label == \"ill\"'")
    message = (
        "reads 'label', which is the truth, so it would be right by construction. Check --truth."
    )
    assert message in run(command, code=code).stderr


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_refuses_a_bad_seed(run, command):
    assert "--seed" in re.sub(r"\x1b\[[\d;]*m", "", run(command, "--seed", "-1", code=2).stderr)


TABULAR = {"protocol": "rule.yaml", "truth": "label", "positive": "ill"}
FUNCTIONS = {
    "audit": lambda **x: clinaudit.audit("cohort.csv", predictions="prediction", **TABULAR, **x),
    "study": lambda **x: learning.study("cohort.csv", **TABULAR, **x),
    "similarity": lambda **x: clinaudit.similarity("cohort.csv", ["rule.yaml", "other.yaml"], **x),
    "trust": lambda **x: imaging.trust("cohort.csv", positive="ill", **x),
    "train": lambda **x: imaging.train(
        "cohort.csv", architecture="tiny", out="model", positive="ill", **x
    ),
    "review": lambda **x: Review.from_protocol("review.db", "cohort.csv", "rule.yaml", **x),
    "survey": lambda **x: surveys.survey("cohort.csv", scale="scs", **x),
    "pool": lambda **x: dossier.pool(["north", "south"], **x),
}


@pytest.mark.parametrize("function", FUNCTIONS)
@pytest.mark.parametrize("seed", [-1, 1.5, "7"])
def test_a_function_refuses_a_bad_seed(cohort, function, seed):
    with pytest.raises(InputError, match="`random_state` must be a whole number from 0; got"):
        FUNCTIONS[function](random_state=seed)
