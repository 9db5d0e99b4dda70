"""Edits the text of a protocol file in place, so that its comments and layout survive.

A YAML library's round trip keeps comments, but indents, folds and spaces the file its own way.
"""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode

from clinaudit.errors import InputError
from clinaudit.rules.language.conditions import Compare, Or, atoms, value_source
from clinaudit.rules.language.parser import parse_condition

Location = tuple[str | int, ...]

_NUMBER = re.compile(r"[-−]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")
# Text that YAML reads back as it stands, in a block and between braces alike.
_PLAIN = re.compile(r"""(?!(null|true|false)$)[^\W\d][\w <>=!()."*/+^≤≥-]*(?<! )""", re.IGNORECASE)
_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,14}")


class UnwritableError(Exception):
    """The file has no one place for this edit, as when a cut is calculated: ``1.5 * 80``."""


@dataclass(frozen=True)
class ProtocolText:
    """A valid protocol file. Each edit gives a new one."""

    text: str

    def has(self, *location: str | int) -> bool:
        """Whether the file has an entry there."""
        try:
            self._node(location)
        except KeyError:
            return False
        return True

    def condition(self, rule: int) -> str:
        """A rule's condition as the user wrote it, on one line."""
        return re.sub(r"\s*\n\s*", " ", _value(self._node(("rules", rule, "if"))).strip())

    def with_number(self, location: Location, number: float) -> ProtocolText:
        """With another number at a location."""
        return self._spliced(*self._span(self._node(location)), value_source(number))

    def with_threshold(self, location: Location, position: int, number: float) -> ProtocolText:
        """With another threshold in the condition's comparison at this position."""
        node = self._node(location)
        (start, end), condition = self._span(node), _value(node)
        parsed = list(_NUMBER.finditer(condition))
        written = list(_NUMBER.finditer(self.text, start, end))
        if [x[0] for x in parsed] == [x[0] for x in written]:
            for token, place in zip(parsed, written, strict=True):
                edited = condition[: token.start()] + value_source(number)
                if _moves_only(condition, edited + condition[token.end() :], position, number):
                    return self._spliced(*place.span(), value_source(number))
        raise UnwritableError

    def narrowed(self, rule: int, also: str) -> ProtocolText:
        """With one more demand in a rule's condition."""
        node = self._node(("rules", rule, "if"))
        start, end = self._span(node)
        if node.style in (">", "|"):
            return self._spliced(start, end, both(self.text[start:end], also))
        return self._spliced(start, end, _scalar(both(self.condition(rule), also)))

    def with_rule(self, position: int, entries: Mapping[str, str]) -> ProtocolText:
        """With a new rule at a position, laid out like its neighbour."""
        rules = self._node(("rules",))
        neighbour = rules.value[max(position - 1, 0)]
        pairs = [f"{key}: {_scalar(value)}" for key, value in entries.items()]
        braced = "{" + ", ".join(pairs) + "}"
        start, end = neighbour.start_mark.index, self._span(neighbour)[1]
        if rules.flow_style:
            at, added = (end, f", {braced}") if position else (start, f"{braced}, ")
            return self._spliced(at, at, added)
        dash, column = rules.start_mark.column, neighbour.start_mark.column
        body = braced if neighbour.flow_style else (self._newline + " " * column).join(pairs)
        lines = (" " * dash + "-").ljust(column) + body
        if position == 0:
            at = rules.start_mark.index - dash
            return self._spliced(at, at, lines + self._newline)
        at = end + len(re.split(r"[\r\n]", self.text[end:], maxsplit=1)[0])
        return self._spliced(at, at, self._newline + lines)

    def headed(self, comment: str, suffix: str) -> ProtocolText:
        """With a comment on top, and more words after the protocol's name if it has one."""
        renamed = self
        if self.has("name") and (node := self._node(("name",))).tag.endswith(":str"):
            start, end = self._span(node)
            if not node.value.rstrip().endswith(suffix):
                block = node.style in (">", "|")
                name = f"{self.text[start:end] if block else node.value} {suffix}"
                renamed = self._spliced(start, end, name if block else _scalar(name))
        line = f"# {comment}{self._newline}"
        return renamed if renamed.text.startswith(line) else ProtocolText(line + renamed.text)

    @property
    def _newline(self) -> str:
        return "\r\n" if "\r\n" in self.text else "\n"

    def _node(self, location: Location) -> Any:
        """The protocol's format says which kind of node is there."""
        node = _compose(self.text)
        for step in location:
            is_mapping = isinstance(node, MappingNode)
            node = ({key.value: x for key, x in node.value} if is_mapping else node.value)[step]
        return node

    def _span(self, node: Node) -> tuple[int, int]:
        """Where an entry stands, without a block's header line or the blank lines after it."""
        start, end = node.start_mark.index, node.end_mark.index
        if isinstance(node, MappingNode) and not node.flow_style:
            key, last = node.value[-1]
            return start, self._span(last if last.value else key)[1]
        if isinstance(node, ScalarNode) and node.style in (">", "|"):
            lines = [x.strip() for x in re.split(r"[\n\a]", node.value) if x.strip()]
            start = end = self.text.index("\n", start)
            for line in lines:
                end = self.text.index(line, end) + len(line)
            start = self.text.index(lines[0], start) if lines else start
        return start, end

    def _spliced(self, start: int, end: int, new: str) -> ProtocolText:
        return ProtocolText(self.text[:start] + new + self.text[end:])


def both(*conditions: str) -> str:
    """Conditions joined by ``and``.

    >>> both("a > 1 or b > 2", "c < 3")
    '(a > 1 or b > 2) and c < 3'
    """
    loose = [len(conditions) > 1 and isinstance(parse_condition(x, {}), Or) for x in conditions]
    return " and ".join(f"({x})" if y else x for x, y in zip(conditions, loose, strict=True))


@lru_cache(maxsize=64)
def _compose(text: str) -> Node:
    return YAML(pure=True).compose(text)


def _value(node: ScalarNode) -> str:
    """Without the mark that the library leaves wherever it folded a line."""
    return str(node.value).replace("\a", "")


def _moves_only(old: str, new: str, position: int, number: float) -> bool:
    """Whether two conditions differ just in one comparison's threshold."""
    try:
        before, after = (list(atoms(parse_condition(x, {}))) for x in (old, new))
    except InputError:
        return False
    atom = before[position]
    if isinstance(atom, Compare):
        before[position] = Compare(atom.feature, atom.operator, number)
    return before == after


def _scalar(value: str) -> str:
    if _PLAIN.fullmatch(value) or _WHOLE.fullmatch(value):
        return value
    if value.isprintable():
        return "'" + value.replace("'", "''") + "'"
    return json.dumps(value, ensure_ascii=False)
