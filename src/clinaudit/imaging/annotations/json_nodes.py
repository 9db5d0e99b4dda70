"""Walks JSON that may be malformed, with errors that give the place."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic_core import from_json

from clinaudit._typing import Floats
from clinaudit.errors import InputError, quoted
from clinaudit.files import read_text

MAX_BYTES = 250_000_000
MAX_CONTAINERS = 10_000_000
MAX_VALUES = 60_000_000
MAX_NUMBER = 1e9

_NUMBER_IN_QUOTES = re.compile(r"-?\d{1,9}(?:\.\d+)?")


@dataclass(frozen=True, slots=True)
class JsonNode:
    """A JSON value and where it stands. A key that is absent gives a node holding None."""

    value: object
    source: str
    path: str = ""

    @classmethod
    def read(cls, path: Path) -> JsonNode:
        """The root of a JSON file, within the limits on size."""
        text = read_text(path, max_bytes=MAX_BYTES)
        if text.count("[") + text.count("{") > MAX_CONTAINERS or text.count(",") > MAX_VALUES:
            raise InputError(
                f"{path} is over the limit of {MAX_CONTAINERS:,} lists and objects or "
                f"{MAX_VALUES:,} values. Export fewer images at a time."
            )
        try:
            # This parser refuses more than 200 levels of nesting.
            return cls(from_json(text), str(path))
        except ValueError as error:
            raise InputError(f"{path} is not valid JSON ({error}). Export it again.") from error

    @property
    def place(self) -> str:
        """The file, and the path to this value inside it."""
        return f"{self.source}, at {self.path}" if self.path else self.source

    def fault(self, problem: str) -> InputError:
        """An error about this value."""
        return InputError(f"{self.place}: {problem}")

    def expected(self, what: str) -> InputError:
        """An error that this value is not `what` it should be."""
        kinds = {type(None): "nothing", list: "a list of other things", dict: "an object"}
        actual = kinds.get(type(self.value)) or quoted(self.value)
        return self.fault(f"expected {what}, but found {actual}. Export the annotations again.")

    def __bool__(self) -> bool:
        return bool(self.value)

    def __contains__(self, key: str) -> bool:
        return isinstance(self.value, dict) and self.value.get(key) is not None

    def __getitem__(self, key: str) -> JsonNode:
        return JsonNode(self._object().get(key), self.source, f"{self.path}.{key}".lstrip("."))

    def __iter__(self) -> Iterator[JsonNode]:
        if not isinstance(self.value, list | None):
            raise self.expected("a list")
        for position, item in enumerate(self.value or ()):
            yield JsonNode(item, self.source, f"{self.path}[{position}]")

    def _object(self) -> dict[str, object]:
        if not isinstance(self.value, dict | None):
            raise self.expected("an object")
        return self.value or {}

    def entries(self) -> dict[str, JsonNode]:
        """An object's values by key."""
        return {key: self[key] for key in self._object()}

    def text(self) -> str:
        """Text, or a number that serves as a name."""
        if type(self.value) not in (str, int, float):
            raise self.expected("text")
        return str(self.value).removesuffix(".0") if type(self.value) is float else str(self.value)

    def number(self, default: float | None = None) -> float:
        """A number, also when written in quotes; `default` if it is absent."""
        if self.value is None and default is not None:
            return default
        if isinstance(self.value, str) and _NUMBER_IN_QUOTES.fullmatch(self.value):
            return float(self.value)
        if (type(self.value) is int or type(self.value) is float) and abs(self.value) <= MAX_NUMBER:
            return float(self.value)
        raise self.expected("a number")

    def numbers(self) -> Floats:
        """A flat list of numbers."""
        values = self.value
        if not isinstance(values, list) or not set(map(type, values)) <= {int, float}:
            raise self.expected("a list of numbers")
        if values and not -MAX_NUMBER <= min(values) <= max(values) <= MAX_NUMBER:
            raise self.expected("numbers of a usual size")
        array = np.array(values, dtype=np.float64)
        if np.isnan(array).any():
            raise self.expected("a list of numbers")
        return array

    def points(self) -> Floats:
        """A list of [x, y] pairs."""
        pairs = self.value
        if not isinstance(pairs, list) or any(type(p) is not list or len(p) != 2 for p in pairs):
            raise self.expected("a list of [x, y] points")
        flat = [coordinate for pair in pairs for coordinate in pair]
        return JsonNode(flat, self.source, self.path).numbers().reshape(-1, 2)
