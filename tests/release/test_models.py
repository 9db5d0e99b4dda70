"""Stored protocols and models open, and decide as they did."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import clinaudit
from clinaudit.learning import load_model


@pytest.mark.parametrize(
    "form",
    ["inputs/{}.yaml", "models/rules_{}.yaml", "models/rules_{}.pkl", "models/rules_{}.skops"],
)
def test_a_protocol_decides_as_it_did(stored, protocol, form):
    path, expected = form.format(protocol), stored("protocols.json")[protocol]
    if path.endswith(".yaml"):
        rules = clinaudit.load_protocol(path)
    else:
        rules = load_model(path, allow_pickle=path.endswith(".pkl"))
    assert isinstance(rules, clinaudit.RuleSet)
    assert [rules.name, rules.hash, rules.outcomes] == [
        expected[key] for key in ("name", "hash", "outcomes")
    ]
    assert clinaudit.parse_protocol(rules.to_yaml()).hash == expected["hash"]
    old = pd.DataFrame(expected["rows"], columns=expected["columns"]).drop(columns="reason")
    new = rules.explain(pd.read_csv("inputs/south.csv"))[: len(old)]
    assert "reason" in new
    assert json.loads(new[old.columns].to_json()) == json.loads(old.to_json())


def test_a_model_predicts_as_it_did(stored, model):
    expected = stored("predictions.json")[model]
    opened = load_model(f"models/{model}", allow_pickle=not model.endswith(".skops"))
    table = pd.read_csv("inputs/south.csv")
    rows = table[expected["columns"]][: len(expected["labels"])]
    assert opened.predict(rows).tolist() == expected["labels"]
    np.testing.assert_allclose(opened.predict_proba(rows), expected["probabilities"], atol=1e-6)
    if model.startswith("study"):
        assert opened.seen(pd.read_csv("inputs/north.csv")) == 160
        opened.save("again.skops")
        assert load_model("again.skops").predict(rows).tolist() == expected["labels"]
    else:
        # Only fitting consults the protocol that was saved inside.
        clone(opened).fit(table[expected["columns"]], table["sick"])


def test_the_image_model_predicts_as_it_did(stored, cli):
    old = pd.read_csv("results/trust_model_cases.csv")
    cli(*stored("commands.json")["trust_model"].split())
    new = pd.read_csv("results/trust_model_cases.csv")
    assert set(old) <= set(new)
    assert new["prediction"].tolist() == old["prediction"].tolist()
    np.testing.assert_allclose(new["probability"], old["probability"], atol=1e-5)
