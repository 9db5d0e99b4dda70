"""YAML files that people write, validated by pydantic, with errors that give the line."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML, events
from ruamel.yaml.error import YAMLError

from clinaudit.errors import InputError, nearest, quoted
from clinaudit.files import StrPath, read_text

MAX_BYTES = 256_000
MAX_DEPTH = 30
MAX_ENTRIES = 30_000

Model = TypeVar("Model", bound=BaseModel)


@dataclass(frozen=True)
class Document:
    """Parsed YAML 1.2 that remembers where each entry stood."""

    source: str
    content: Any

    @classmethod
    def read(cls, path: StrPath) -> Document:
        """Parse a file."""
        return cls.parse(read_text(path, max_bytes=MAX_BYTES), str(path))

    @classmethod
    def parse(cls, text: str, source: str) -> Document:
        """Parse text, which errors call `source`."""
        if len(text) > MAX_BYTES:
            raise InputError(f"{source} is larger than the limit of {MAX_BYTES:,} bytes.")
        try:
            with warnings.catch_warnings(action="ignore"):
                _check_shape(text, source)
                content = YAML().load(text)
        except InputError:
            raise
        except (YAMLError, ValueError, TypeError, KeyError, AssertionError) as error:
            mark = getattr(error, "problem_mark", None)
            place = f"{source}, line {mark.line + 1}" if mark else source
            problem = getattr(error, "problem", None) or str(error).partition("\n")[0]
            raise InputError(f"{place}: not valid YAML ({problem}). {_remedy(text)}") from error
        if not isinstance(content, dict):
            raise InputError(f"{source} is empty or does not hold 'key: value' entries.")
        return cls(source, content)

    def place(self, *location: str | int) -> str:
        """The file and line of the entry at ``location``, or of its nearest parent."""
        node, line = self.content, None
        for step in location:
            if isinstance(node, dict) and step in node:
                line = node.lc.key(step)[0] if hasattr(node, "lc") else None
            elif isinstance(node, list) and isinstance(step, int) and step < len(node):
                line = node.lc.item(step)[0] if hasattr(node, "lc") else None
            else:
                continue
            node = node[step]
        return self.source if line is None else f"{self.source}, line {line + 1}"

    def validate(self, model: type[Model], *, newest_format: int = 1) -> Model:
        """The content as a pydantic model; the first fault becomes an `InputError`."""
        version = self.content.get("format")
        if isinstance(version, int) and version > newest_format:
            raise InputError(
                f"{self.place('format')}: format {version} is newer than this clinaudit reads "
                f"({newest_format}). Upgrade clinaudit."
            )
        try:
            return model.model_validate(self.content)
        except ValidationError as error:
            # A misspelt key is also a missing one; the spelling is the more useful to report.
            fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
            raise InputError(f"{self.place(*fault['loc'])}: {_reword(fault, model)}") from error


def _remedy(text: str) -> str:
    before, found, _ = text.partition("\N{NO-BREAK SPACE}")
    if found:
        line = before.count("\n") + 1
        return f"Line {line} has a no-break space, as pasted text often does. Type a plain one."
    return (
        "Indent with spaces, and put quotes around a value that contains ': ' or starts with a "
        "symbol."
    )


def _check_shape(text: str, source: str) -> None:
    """Refuse deep nesting and aliases, which can make a small file huge, before building it."""
    depth = entries = 0
    for event in YAML().parse(text):
        depth += isinstance(event, events.CollectionStartEvent)
        depth -= isinstance(event, events.CollectionEndEvent)
        entries += isinstance(event, events.NodeEvent)
        place = f"{source}, line {event.start_mark.line + 1}"
        if entries > MAX_ENTRIES:
            raise InputError(f"{place}: more than the limit of {MAX_ENTRIES:,} keys and values.")
        if depth > MAX_DEPTH:
            raise InputError(f"{place}: nested deeper than the limit of {MAX_DEPTH} levels.")
        if isinstance(event, events.AliasEvent):
            raise InputError(f"{place}: YAML aliases (*name) are not read. Write the value out.")
        if getattr(event, "tag", None):
            raise InputError(
                f"{place}: YAML tags (!) are not read. Write 'not' for a negation, or put the "
                "value in quotes."
            )


def _reword(fault: ErrorDetails, model: type[BaseModel]) -> str:
    key = next((step for step in reversed(fault["loc"]) if isinstance(step, str)), "")
    if fault["type"] == "extra_forbidden":
        schema = model.model_json_schema()
        parts = [schema, *schema.get("$defs", {}).values()]
        match = nearest(key, {name for part in parts for name in part.get("properties", ())})
        hint = f"Did you mean {quoted(match)}?" if match and match != key else "Remove it."
        return f"{quoted(key)} is not a known key here. {hint}"
    if fault["type"] == "missing":
        return f"{quoted(key)} is required."
    if fault["type"] == "value_error":
        return str(fault["ctx"]["error"])
    return f"{quoted(key)} is {quoted(fault['input'])}. {fault['msg']}."
