"""Stored results open whole, and the commands that made them give the same figures."""

import inspect
import math
import shlex
import shutil
from fnmatch import fnmatchcase
from pathlib import Path

import pytest

import clinaudit
from clinaudit import dossier, imaging, learning, review, surveys

TYPES = {
    "audit": clinaudit.AuditResult,
    "check": clinaudit.CheckResult,
    "similarity": clinaudit.SimilarityResult,
    "study": learning.StudyResult,
    "trust": imaging.TrustResult,
    "train": imaging.TrainResult,
    "survey": surveys.SurveyResult,
    "review": review.ReviewResult,
    "compare": dossier.CompareResult,
    "pool": dossier.PoolResult,
    "dossier": dossier.DossierResult,
}

# Figures that the release got wrong: {pattern: why the new value is right}. A pattern matches a
# path such as "audit/models/a/performance/f1/value". The key itself must still be there.
CORRECTED_SINCE: dict[str, str] = {
    "*/harms/harmed*": "Relative accuracy made a group with more cases look harmed.",
    "*/headline/verdict": "A tie with a control, here a gap of 0.0006 in AUC, was called worse.",
    "*/models/*/explanation/*": "The held-out split and the refits followed the order of the rows.",
    "*/comparisons/*/similarity/*": "So did the trees that are compared.",
    "*/models/*/failures/*": "So did the half that is searched.",
    "*/models/*/plot/*/lines/*/[xy]/*": "So did the last digit of a contour, at a rounding tie.",
}

# Wording and versions are free to change, and a hash of weights follows the processor's rounding.
NOT_COMPARED = ["*/warnings", "*/notes", "*/software/*", "*/model_sha256", "*/weights_sha256"]
SENTENCES = ["*/reason", "*/text", "*/left_out/*", "*/definition", "*/method", "*/test"]
# These keys are the features that an extracted tree happens to use.
KEYED_BY_TREE = ["*/explanation/by_feature"]
P_VALUES = ["*/p", "*/p_adjusted"]


def matches(path, patterns):
    return any(fnmatchcase(path, pattern) for pattern in patterns)


def margin(path, siblings):
    """How far a number may move: by rounding, or by resampling noise where it is resampled."""
    low, high = siblings.get("low"), siblings.get("high")
    if path.endswith(("/low", "/high")) and all(isinstance(x, int | float) for x in (low, high)):
        return 0.25 * (high - low) + 1e-6
    if matches(path, P_VALUES):
        return 0.02 + 0.15 * math.sqrt(siblings[path.rpartition("/")[2]])
    # Chance levels are simulated.
    return 0.01 if "/chance/" in path else 1e-6


def differences(old, new, path, *, exact=False, siblings=None):
    """Where ``new`` has lost or changed something of ``old``. It may have more keys."""
    if not exact and matches(path, NOT_COMPARED):
        return
    if isinstance(old, dict) and isinstance(new, dict):
        for key, value in old.items():
            if key in new:
                yield from differences(value, new[key], f"{path}/{key}", exact=exact, siblings=old)
            elif exact or not matches(path, KEYED_BY_TREE):
                yield f"{path}/{key} is gone"
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from differences(*pair, f"{path}/{index}", exact=exact)
    elif old != new and (exact or not _excused(old, new, path, siblings or {})):
        yield f"{path} was {old!r:.80} and is {new!r:.80}"


def _excused(old, new, path, siblings):
    if matches(path, CORRECTED_SINCE):
        return True
    if isinstance(old, str) and isinstance(new, str):
        return old.endswith(".") or matches(path, SENTENCES)
    if isinstance(old, float) and isinstance(new, int | float):
        return math.isclose(old, new, rel_tol=1e-4, abs_tol=margin(path, siblings))
    return False


def test_every_kind_is_stored(stored):
    kinds = {stored(path)["kind"] for path in Path("results").glob("*/results.json")}
    assert kinds == set(TYPES)


def test_stored_results_open_whole_and_render(stored, name):
    data = stored(f"results/{name}/results.json")
    result = TYPES[data["kind"]].load(f"results/{name}")
    assert list(differences(data, result.to_dict(), name, exact=True)) == []
    assert result["kind"] == data["kind"]
    assert result.summary()
    assert "</html>" in result.save("saved").read_text("utf-8")
    assert list(differences(data, stored("saved/results.json"), name, exact=True)) == []
    for member, value in inspect.getmembers(type(result)):
        if isinstance(value, property) and not member.startswith("_"):
            try:
                getattr(result, member)
            except clinaudit.InputError:
                assert member in ("cases", "rules"), "Only patients' rows are not stored."


def test_the_same_command_gives_the_same_figures(stored, cli, name):
    """Commands that read results, models or a review read the release's own."""
    # Beside the stored folder, so that relative paths in the output are the same.
    cli(*shlex.split(stored("commands.json")[name]), "--out", "results/again")
    old, new = (stored(f"results/{folder}/results.json") for folder in (name, "again"))
    assert list(differences(old, new, name)) == []


def test_stored_and_new_audits_compare_and_pool(stored, cli):
    shutil.rmtree("results/south")
    commands = stored("commands.json")
    cli(*shlex.split(commands["south"]), "--out", "results/south")
    pooled = dossier.pool(["results/north", "results/south"])["models"]
    assert list(differences(stored("results/pool/results.json")["models"], pooled, "pool")) == []
    assert dossier.compare("results/north", "results/south").summary()


def test_stored_criteria_judge_stored_results(stored):
    result = clinaudit.AuditResult.load("results/north")
    assert dossier.judge(result, dossier.load_criteria("inputs/criteria.yaml"))["criteria"]["met"]


def test_training_resumes_from_the_stored_checkpoint(stored, cli):
    command = [*shlex.split(stored("commands.json")["train"]), "--out", "results/train"]
    del command[(at := command.index("--epochs")) : at + 2]
    old = stored("results/train/results.json")
    # A run that ignored the checkpoint would not notice that it is further on than this.
    assert "checkpoint" in cli(*command, "--epochs", 1, code=2).output
    cli(*command, "--epochs", len(old["history"]) + 1)
    assert stored("results/train/results.json")["history"][:-1] == old["history"]


@pytest.mark.parametrize(
    "change", [{"k": 4}, {"value": 0.501}, {"value": None}, {"low": 0.3}, {"label": "b"}]
)
def test_a_changed_figure_is_noticed(change):
    old = {"value": 0.5, "low": 0.4, "high": 0.6, "k": 5, "label": "a"}
    assert not list(differences(old, old | {"low": 0.41, "added": 1}, "x"))
    assert list(differences(old, old | change, "x"))
    assert list(differences(old | {"removed": None}, old, "x"))
