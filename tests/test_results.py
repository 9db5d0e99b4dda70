"""What all results share: they are mappings, and their JSON follows the published schema."""

import json
from collections.abc import Mapping
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from clinaudit.results import Result
from clinaudit.results.schema import adapter

STORED = sorted((Path(__file__).parent / "release").glob("*/results/*/results.json"))


@pytest.fixture(scope="module")
def validator(cli):
    schema = json.loads(cli("example", "results-schema").stdout)
    Draft202012Validator.check_schema(schema)
    return Draft202012Validator(schema)


@pytest.mark.parametrize("path", STORED, ids=lambda path: path.parent.name)
def test_stored_results_follow_the_schema_and_its_types(validator, path):
    data = json.loads(path.read_bytes())
    validator.validate(data)
    adapter(data["kind"]).validate_json(path.read_bytes(), strict=True, extra="forbid")


def test_the_schema_refuses_a_wrong_type_and_allows_a_new_key(validator):
    data = Result.load(next(path for path in STORED if path.parent.name == "north")).to_dict()
    assert validator.is_valid(data | {"added_later": 1})
    assert not validator.is_valid(data | {"kind": "trust"})
    data["protocol"]["coverage"]["value"] = "most"
    assert not validator.is_valid(data)


def test_a_result_is_a_mapping():
    result = Result.load(STORED[0])
    data = json.loads(result.to_json())
    assert isinstance(result, Mapping)
    assert "kind" in result and "nothing" not in result
    assert (result.get("nothing", 7), len(result), list(result)) == (7, len(data), list(data))
    assert {**result} == data == result == Result.load(STORED[0]) != Result.load(STORED[1])
    assert {result: "found"}[result] == "found"
    with pytest.raises(TypeError):
        result["kind"] = "other"
