"""The JSON Schema of `results.json`, made from the types that the analyses are checked against."""

from functools import cache
from importlib import import_module
from typing import Any

from pydantic import TypeAdapter

from clinaudit.results.base import KINDS, Stamp


@cache
def adapter(kind: str) -> TypeAdapter[Stamp]:
    """Validates the JSON of one kind of result."""
    return TypeAdapter(getattr(import_module(f"clinaudit.results.{kind}"), f"{kind.title()}Data"))


def json_schema() -> dict[str, Any]:
    """One schema for all kinds, in which `kind` chooses the rest.

    It allows unknown keys, because later releases add keys.
    """
    schemas, shared = TypeAdapter.json_schemas([(k, "validation", adapter(k)) for k in KINDS])
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "clinaudit results",
        "required": ["format", "kind"],
        "properties": {"kind": {"enum": list(KINDS)}},
        "allOf": [
            {"if": {"properties": {"kind": {"const": kind}}}, "then": schema}
            for (kind, _), schema in schemas.items()
        ],
        **shared,
    }
