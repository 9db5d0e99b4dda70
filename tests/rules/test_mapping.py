"""A protocol's words for its outcomes, and what the outcomes mean in the truth's labels."""

import itertools

import numpy as np
import pandas as pd
import pytest

from clinaudit import InputError, parse_protocol

TIERS = """
format: 1
ordered: %s
rules:
  - {if: a >= 2 and b >= 1, then: poor}
  - {if: a == 1, then: fair}
  - {if: %s, then: good}
otherwise: other
"""
GRID = pd.DataFrame(itertools.product([0, 1, 2, np.nan], repeat=2), columns=["a", "b"])


@pytest.mark.parametrize("text", [TIERS % ("true", "b < 1"), TIERS % ("false", "a < 1 and b < 1")])
@pytest.mark.parametrize("abstains", ["poor", "fair", "good", "other"])
def test_an_abstaining_outcome_takes_no_patient_from_the_others(text, abstains):
    rules = parse_protocol(text)
    expected = [None if x == abstains else x for x in rules.apply(GRID)["outcome"]]
    assert rules.mapped({abstains: "abstain"}).apply(GRID)["outcome"].tolist() == expected


def test_outcomes_are_restated_on_the_command_line(cli, tmp_path):
    (tmp_path / "p.yaml").write_text(TIERS % ("true", "b < 1"))
    (tmp_path / "t.csv").write_bytes("a,b,é\n2,1,x\n1,0,x\n0,0,x\nUNK,0,x\n".encode("cp1252"))
    pairs = ["--map", "Poor=1", "--map", "good=0", "--map", "fair=abstain"]
    options = ["--protocol", tmp_path / "p.yaml", "--encoding", "cp1252", "--missing", "UNK"]
    rows = cli("apply", tmp_path / "t.csv", *options, *pairs).stdout.splitlines()
    assert rows[1:] == ["2,1,x,1,Rule 1", "1,0,x,,", "0,0,x,0,Rule 3", "UNK,0,x,,"]


def test_a_map_of_an_unknown_outcome_is_refused():
    with pytest.raises(InputError, match="'por', which the protocol never gives"):
        parse_protocol(TIERS % ("true", "b < 1")).mapped({"por": 1})


def test_labels_are_kept_and_leave_the_hash_alone():
    text = "format: 1\nrules: [{if: a > 1, then: 1}]\n"
    plain, worded = parse_protocol(text), parse_protocol(text + "labels: {1: sepsis, 0: well}")
    assert parse_protocol(worded.to_yaml()).labels == {"1": "sepsis", "0": "well"}
    assert [worded.word(x) for x in (True, "0.0", 2)] == ["sepsis", "well", "2"]
    assert (plain.labels, plain.hash) == ({}, worded.hash)
