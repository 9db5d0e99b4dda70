"""Writes the files that pin a release: python tests/release/make_fixtures.py FOLDER

Run it once, with the release installed, and name the folder after the release's commit. Never
run it over an older folder: those files stand for the ones that users have kept. All the data
is synthetic. Only the public API and the command line are used, so modules are free to move.
"""

import contextlib
import gzip
import inspect
import json
import pickle
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import urllib.error
import urllib.request
from functools import cached_property
from importlib import import_module
from pathlib import Path
from unittest import mock

import joblib
import numpy as np
import pandas as pd
import skops.io
import typer
from PIL import Image
from sklearn.linear_model import LogisticRegression
from typer.testing import CliRunner

import clinaudit
from clinaudit import learning
from clinaudit.cli import app
from clinaudit.review import Review

PACKAGES = ["", ".learning", ".imaging", ".surveys", ".review", ".dossier"]
# The docstring of RuleSet declares its other members internal.
RULESET_MEMBERS = {"name", "outcomes", "hash", "apply", "explain", "to_yaml", "save"}
FEATURES = ["marker", "ast", "alt", "age"]

DOCUMENTS = {
    "plain.yaml": """\
format: 1
name: Marker screening
features:
  marker: {unit: U/L}
  alt: {missing: [0]}
rules:
  - {name: High, if: marker >= 1, then: 1}
  - {name: Low, if: marker < -0.3 and alt < 60, then: 0}
""",
    "ordered.yaml": """\
format: 1
name: Ordered screening
ordered: true
eligible: age >= 25
features:
  alt: {missing: [0]}
rules:
  - {name: Unmeasured, if: alt is missing, then: 0}
  - {name: High, if: marker >= 0.8 or (sex == "m" and 60 <= age < 80), then: 1}
  - {name: Enzyme, if: 'not (alt < 65) and sex in ["f", "x"]', then: 1}
otherwise: 0
""",
    "formula.yaml": """\
format: 1
name: Enzyme ratio
source: Synthetic
description: A formula.
features:
  alt: {unit: U/L, missing: [0]}
  ratio: {formula: ast / alt}
  level: {formula: "max(sqrt(ast), 2) - -1"}
rules:
  - {name: Raised, if: ratio >= 1.2 and level > 6, then: 1}
  - {name: Not raised, if: ast < 0.8 * alt, then: 0}
""",
    "points.yaml": """\
format: 1
name: Points score
scores:
  total:
    items:
      - {feature: marker, cuts: [0, 1], points: [0, 2, 4]}
      - {name: Enzyme, if: ast >= 50, points: 1}
      - name: Age for sex
        by:
          - {feature: sex, categories: [[m, male], [f, female]]}
          - {feature: age, cuts: [45, 65]}
        points: [[0, 1, 2], [0, 0, 1]]
rules:
  - {if: total >= 5, then: 1}
  - {if: total <= 2, then: 0}
""",
    "grades.yaml": """\
format: 1
name: Three grades
rules:
  - {if: marker < -0.5, then: low}
  - {if: marker > 1, then: high}
otherwise: middle
""",
    "criteria.yaml": """\
format: 1
criteria:
  - {name: Keeps right decisions, figure: models.*.relative.accuracy, at_least: 50%}
  - {figure: models.*.changes.newly_wrong, at_most: 100}
""",
    "dossier.yaml": """\
format: 1
title: Two synthetic models
intended_use: A test, for no clinical use.
limits: [Every patient is synthetic.]
evidence:
  audit: ../results/audit
  study: ../results/study
  trust: ../results/trust
  train: ../results/train
  similarity: ../results/similarity
  scs: ../results/scs
  review: ../results/review
  compare: ../results/compare
  pool: ../results/pool
  usability: {run: survey, data: sus.csv, scale: sus}
criteria:
  - {figure: audit.models.a.performance.sensitivity, at_least: 40%}
tripod:
  5a: Synthetic data.
""",
    "dossier_run.yaml": """\
format: 1
title: One synthetic model
intended_use: A test, for no clinical use.
evidence:
  audit: {data: north.csv, protocol: plain.yaml, truth: sick, predictions: [a], groups: [sex]}
""",
}

_PLAIN = "--protocol inputs/plain.yaml --truth sick"
_TWO = "--prediction a --prediction b --features marker,ast,alt,age --leaves 3"
_RISKS = "--risk a=a_risk --risk b=b_risk"
# Each runs in the fixtures' folder, with --out results/NAME added.
COMMANDS = {
    "audit": f"audit inputs/north.csv {_PLAIN} {_TWO} {_RISKS} --group sex --group age:50 "
    "--patient patient --criteria inputs/criteria.yaml --cases results/audit_cases.csv",
    "north": f"audit inputs/north.csv {_PLAIN} {_TWO} {_RISKS} --group sex",
    "south": f"audit inputs/south.csv {_PLAIN} {_TWO} {_RISKS} --group sex",
    "multiclass": "audit inputs/north.csv --protocol inputs/grades.yaml --truth grade "
    "--prediction graded --features marker,age --leaves 3",
    "recorded": "audit inputs/north.csv --protocol-column decision --truth sick --prediction a "
    "--features marker,age --leaves 3",
    "check": "check inputs/ordered.yaml inputs/north.csv",
    "check_points": "check inputs/points.yaml",
    "similarity": "similarity inputs/north.csv inputs/plain.yaml inputs/formula.yaml "
    "inputs/points.yaml --truth sick",
    "study": f"study inputs/north.csv {_PLAIN} --features marker,ast,alt,age,sex --alphas 0,1.5 "
    "--leaves 2,3 --folds 2 --repeats 2 --save-model models/study.skops",
    "study_logistic": f"study inputs/north.csv {_PLAIN} --features marker,ast,alt,age "
    "--alphas 0,1.5 --leaves 2 --folds 2 --repeats 1 --estimator logistic "
    "--save-model models/study_logistic.skops",
    "saved_model": f"audit inputs/south.csv {_PLAIN} --model models/study.skops "
    "--features marker,age --leaves 3",
    "trust": "trust inputs/images/maps.csv --positive ill --group site --no-cache "
    "--cases results/trust_cases.csv",
    "train": "train inputs/images/images.csv --architecture tiny --positive ill --size 32 "
    "--epochs 12 --batch-size 4 --learning-rate 0.05 --momentum 0.5 --device cpu",
    "trust_model": "trust inputs/images/images.csv --positive ill --model tiny=results/train "
    "--steps 8 --device cpu --no-cache --cases results/trust_model_cases.csv",
    "scs": "survey inputs/scs.csv --scale scs --by model --respondent respondent",
    "sus": "survey inputs/sus.csv --scale sus",
    "review": "review report review.db",
    "compare": "compare results/north results/south",
    "compare_paired": "compare results/north results/north --match a=b --match b=a",
    "pool": "pool results/north results/south --criteria inputs/criteria.yaml",
    "hidden": "pool results/north --hide-below 5",
    "dossier": "dossier inputs/dossier.yaml",
    "dossier_hidden": "dossier inputs/dossier_run.yaml --hide-below 5",
}


def run(command):
    result = CliRunner().invoke(app, shlex.split(command), catch_exceptions=False)
    assert result.exit_code == 0, f"{command}\n{result.output}"
    return result.stdout


def write_json(path, data):
    Path(path).write_text(json.dumps(data, indent=1, ensure_ascii=False) + "\n", "utf-8")


def cohort(n, seed):
    rng = np.random.default_rng(seed)
    sick = (rng.random(n) < 0.4).astype(int)
    marker = (rng.normal(size=n) + 1.5 * sick - 0.5).round(2)
    table = {
        "patient": [f"P{seed}-{row * 3 // 4}" for row in range(n)],
        "marker": marker,
        "ast": rng.integers(15, 70, n) + 15 * sick,
        "alt": rng.integers(15, 80, n) * (rng.random(n) > 0.05),
        "age": rng.integers(20, 90, n),
        "sex": rng.choice(["f", "m"], n),
        "sick": sick,
        "decision": np.select([marker >= 1, marker < -0.3], ["1", "0"], ""),
    }
    for name, noise in {"a": 0.6, "b": 1.4}.items():
        risk = (1 / (1 + np.exp(0.8 - marker - sick - rng.normal(0, noise, n)))).round(3)
        table |= {name: (risk >= 0.5).astype(int), f"{name}_risk": risk}
    for name in ("grade", "graded"):
        band = np.digitize(marker + rng.normal(0, 0.4, n), [-0.5, 1])
        table[name] = np.array(["low", "middle", "high"])[band]
    return pd.DataFrame(table)


def write_images(folder):
    folder.mkdir()
    rng, rows = np.random.default_rng(0), []
    for n in range(24):
        ill, lesion = n % 2 == 0, np.zeros((32, 32), bool)
        top, left = rng.integers(3, 21, 2)
        lesion[top : top + 8, left : left + 8] = ill
        pixels = (rng.integers(60, 110, (32, 32)) + 130 * lesion).astype(np.uint8)
        Image.fromarray(pixels).save(folder / f"{n}.png")
        if ill:
            Image.fromarray(lesion).save(folder / f"{n}_mask.png")
        heat = rng.normal(size=(32, 32)) + (3 if n % 3 else -1) * lesion
        np.save(folder / f"{n}.npy", heat.astype(np.float32))
        label, said = ("ill" if x else "well" for x in (ill, ill != (n % 7 == 6)))
        mask, site = f"{n}_mask.png" * ill, "AB"[n // 12]
        rows.append([f"{n}.png", label, mask, f"P{n}", site, said, f"{n}.npy"])
    columns = ["image", "label", "mask", "patient", "site", "prediction", "attribution"]
    table = pd.DataFrame(rows, columns=columns)
    table.to_csv(folder / "maps.csv", index=False)
    table[columns[:5]].to_csv(folder / "images.csv", index=False)


def write_inputs():
    folder, rng = Path("inputs"), np.random.default_rng(0)
    folder.mkdir()
    for name, text in DOCUMENTS.items():
        (folder / name).write_text(text, "utf-8")
    cohort(160, 1).to_csv(folder / "north.csv", index=False)
    cohort(120, 2).to_csv(folder / "south.csv", index=False)
    for scale in ("scs", "sus"):
        answers = rng.integers(1, 4, (16, 10)) + rng.integers(0, 3, (16, 1))
        table = pd.DataFrame(answers, columns=[f"{scale}_{n}" for n in range(1, 11)])
        if scale == "scs":
            table = table.assign(respondent=[*range(8)] * 2, model=["a"] * 8 + ["b"] * 8)
        table.to_csv(folder / f"{scale}.csv", index=False)
    write_images(folder / "images")


def write_models():
    """Pickles and skops files name each class's module, so these hold every kind of rule."""
    north, south = pd.read_csv("inputs/north.csv"), pd.read_csv("inputs/south.csv")
    protocols = {}
    for name in ("plain", "ordered", "formula", "points", "grades"):
        rules = clinaudit.load_protocol(f"inputs/{name}.yaml")
        explained = json.loads(rules.explain(south).to_json(orient="split"))
        protocols[name] = {"name": rules.name, "hash": rules.hash, "outcomes": rules.outcomes}
        protocols[name] |= {"columns": explained["columns"], "rows": explained["data"][:40]}
        # After use, so that whatever a rule set caches is in the file too.
        Path(f"models/rules_{name}.pkl").write_bytes(pickle.dumps(rules))
        skops.io.dump(rules, f"models/rules_{name}.skops", compression=8)
        rules.save(f"models/rules_{name}.yaml")
    write_json("protocols.json", protocols)

    plain, formula = (clinaudit.load_protocol(f"inputs/{x}.yaml") for x in ("plain", "formula"))
    small = {"hidden_layer_sizes": (4,), "epochs": 20, "random_state": 0}
    logistic = LogisticRegression(max_iter=1000)
    models = {
        "net": learning.ProtocolNetClassifier(protocol=plain, **small),
        "weighted": learning.ProtocolWeightedClassifier(logistic, protocol=formula),
    }
    for name, model in models.items():
        model.fit(north[FEATURES], north["sick"])
        skops.io.dump(model, f"models/{name}.skops", compression=8)
        joblib.dump(model, f"models/{name}.joblib")
        Path(f"models/{name}.pkl").write_bytes(pickle.dumps(model))
    joblib.dump(learning.load_model("models/study.skops"), "models/study.joblib")

    expected = {}
    for path in sorted(Path("models").iterdir()):
        if not path.name.startswith("rules_"):
            model = learning.load_model(path, allow_pickle=path.suffix != ".skops")
            columns = list(model.feature_names_in_)
            expected[path.name] = {
                "columns": columns,
                "labels": model.predict(south[columns][:20]).tolist(),
                "probabilities": model.predict_proba(south[columns][:20]).tolist(),
            }
    write_json("predictions.json", expected)


@contextlib.contextmanager
def serving(path):
    """Serves a review on a free loopback port, and yields a function that sends it a request."""
    command = [sys.executable, "-u", "-m", "clinaudit", "review", "serve", path, "--port", "0"]
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            port = next(m[1] for line in server.stdout if (m := re.search(r"port (\d+)", line)))

            def send(method, route, link="", body=None):
                request = urllib.request.Request(
                    f"http://127.0.0.1:{port}{route}",
                    None if body is None else json.dumps(body).encode(),
                    {"Authorization": f"Bearer {link.partition('#')[2]}"},
                    method=method,
                )
                try:
                    reply = opener.open(request, timeout=60)
                except urllib.error.HTTPError as error:
                    reply = error
                with reply:
                    return reply.status, reply.read().decode()

            yield send
        finally:
            server.terminate()


def write_review():
    """Two raters have finished, one is partway, and one has had their link revoked."""
    run(
        "review start review.db --results results/audit --cases results/audit_cases.csv "
        "--size 4 --raters r0 --no-serve"
    )
    review, rng = Review("review.db"), np.random.default_rng(0)
    links = review.invite(["r1", "r2", "r3"])
    with serving("review.db") as send:
        for rater, steps in {"r1": 10, "r2": 10, "r3": 2}.items():
            for step in range(1, steps + 1):
                answer = {"rely": bool(rng.random() < 0.6), "comment": "Synthetic." * (step == 2)}
                if step % 5 == 0:
                    answer = {"ratings": rng.integers(1, 6, 10).tolist()}
                status, page = send("PUT", f"/steps/{step}", links[rater], answer)
                assert status == 200, (step, page)
    revoked = review.invite(["r0"], renew=True)["r0"]
    review.revoke("r0")
    tables = {
        name: json.loads(getattr(review, name).to_json(orient="records"))
        for name in ("cases", "answers", "ratings", "raters")
    }
    write_json("review.json", {"link": links["r3"], "next_step": 3, "revoked": revoked, **tables})


def _constant(value):
    """A default as JSON. An object's repr would name its module, which may change."""
    if isinstance(value, list | tuple):
        return [_constant(item) for item in value]
    if isinstance(value, Path):
        return str(value)
    return value if isinstance(value, str | int | float | None) else "<object>"


def _commands(command, name):
    found, position = {name: {}}, 0
    for parameter in command.params:
        about = {"required": parameter.required, "default": _constant(parameter.default)}
        about["repeatable"] = bool(parameter.multiple or parameter.nargs == -1)
        if parameter.param_type_name == "argument":
            position += 1
            found[name][f"argument {position}"] = about
        else:
            for flag in (*parameter.opts, *parameter.secondary_opts):
                found[name][flag] = about | {"takes_value": not parameter.is_flag}
    for child_name, child in getattr(command, "commands", {}).items():
        found |= _commands(child, f"{name} {child_name}")
    return found


def _parameters(function):
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # Exceptions have no signature.
        return {}
    found = {}
    for position, p in enumerate(p for p in parameters if p.name != "self"):
        variadic = p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
        found[p.name] = {"kind": p.kind.name, "required": p.default is p.empty and not variadic}
        if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD):
            found[p.name]["position"] = position
        if p.default is not p.empty:
            found[p.name]["default"] = _constant(p.default)
    return found


def _members(cls):
    """The methods and properties that clinaudit, not a library's base class, gives a class."""
    ours = [base for base in cls.__mro__ if base.__module__.startswith("clinaudit")]
    names = {name for base in ours for name in vars(base) if not name.startswith("_")}
    if cls is clinaudit.RuleSet:
        names &= RULESET_MEMBERS
    for name in sorted(names):
        member = inspect.getattr_static(cls, name)
        if isinstance(member, property | cached_property):
            yield name, {}
        elif callable(getattr(cls, name)) and not name.endswith("_request"):
            yield name, _parameters(getattr(cls, name))


def _names():
    found = {}
    for package in PACKAGES:
        module = import_module(f"clinaudit{package}")
        # ProtocolLoss is left out of __all__ so that `import *` works without PyTorch.
        for name in [*module.__all__, *["ProtocolLoss"] * (package == ".learning")]:
            value, path = getattr(module, name), f"{module.__name__}.{name}"
            found[path] = _parameters(value) if callable(value) else {}
            if inspect.isclass(value):
                found |= {f"{path}.{member}": about for member, about in _members(value)}
    return found


def _routes(review):
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "review.db")
        copy.write_bytes(Path(review).read_bytes())
        with mock.patch("uvicorn.Server.run", autospec=True) as started:
            Review(copy).serve(port=0)
    routes = started.call_args.args[0].config.app.routes
    return sorted(
        f"{method} {re.sub('{.*?}', '{}', route.path)}"
        for route in routes
        for method in route.methods
    )


def surface(review):
    """Every command, public name and route of the installed clinaudit."""
    commands = _commands(typer.main.get_command(app), "clinaudit")
    return {"commands": commands, "names": _names(), "routes": _routes(review)}


def pack():
    """Shrinks the results, and takes the working folder's name out of the lists of images."""
    for path in Path("results").glob("*/results.json"):
        path.with_suffix(".json.gz").write_bytes(gzip.compress(path.read_bytes(), mtime=0))
        path.unlink()
    for path in Path("results").glob("*_cases.csv"):
        path.write_bytes(path.read_bytes().replace(bytes(Path.cwd()), b"{folder}"))


def unpack(source, folder):
    """Copies the fixtures into a folder, as the release wrote them."""
    shutil.copytree(source, folder, dirs_exist_ok=True)
    for path in folder.glob("results/*/results.json.gz"):
        path.with_suffix("").write_bytes(gzip.decompress(path.read_bytes()))
        path.unlink()
    for path in folder.glob("results/*_cases.csv"):
        path.write_bytes(path.read_bytes().replace(b"{folder}", bytes(folder)))


def main(folder):
    folder.mkdir(parents=True)
    # Relative paths keep the name of the folder out of the files.
    with contextlib.chdir(folder):
        write_inputs()
        for name, command in COMMANDS.items():
            if name == "review":
                write_review()
            run(f"{command} --out results/{name}")
            Path(f"results/{name}/report.html").unlink()
        write_models()
        write_json("commands.json", COMMANDS)
        write_json("surface.json", surface("review.db"))
        pack()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
