"""What all results share: they are mappings, and their JSON follows the published schema."""

import gzip
import json
from collections.abc import Mapping
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from clinaudit.results import Result
from clinaudit.results.schema import adapter

STORED = {
    path.parent.name: gzip.decompress(path.read_bytes())
    for path in sorted((Path(__file__).parent / "release").glob("*/results/*/results.json.gz"))
}


@pytest.fixture(scope="module")
def validator(cli):
    schema = json.loads(cli("example", "results-schema").stdout)
    Draft202012Validator.check_schema(schema)
    return Draft202012Validator(schema)


@pytest.mark.parametrize("name", STORED)
def test_stored_results_follow_the_schema_and_its_types(validator, name):
    data = json.loads(STORED[name])
    validator.validate(data)
    adapter(data["kind"]).validate_json(STORED[name], strict=True, extra="forbid")


def test_the_schema_refuses_a_wrong_type_and_allows_a_new_key(validator):
    data = json.loads(STORED["north"])
    assert validator.is_valid(data | {"added_later": 1})
    assert not validator.is_valid(data | {"kind": "trust"})
    data["protocol"]["coverage"]["value"] = "most"
    assert not validator.is_valid(data)


def test_a_result_is_a_mapping(tmp_path):
    for name in ("north", "south"):
        (tmp_path / name).write_bytes(STORED[name])
    result = Result.load(tmp_path / "north")
    data = json.loads(result.to_json())
    assert isinstance(result, Mapping)
    assert "kind" in result and "nothing" not in result
    assert (result.get("nothing", 7), len(result), list(result)) == (7, len(data), list(data))
    assert {**result} == data == result == Result.load(tmp_path / "north")
    assert result != Result.load(tmp_path / "south")
    assert {result: "found"}[result] == "found"
    with pytest.raises(TypeError):
        result["kind"] = "other"
