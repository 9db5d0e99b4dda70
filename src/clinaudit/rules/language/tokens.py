"""Splits a condition or a formula into tokens."""

import json
import math
import re
from typing import NamedTuple

from clinaudit.errors import InputError, quoted
from clinaudit.rules.language.conditions import KEYWORDS

MAX_LENGTH = 10_000

_TOKEN = re.compile(
    r"""(?P<space>\s+)
      | (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)
      | (?P<word>[^\W\d]\w*)
      | `(?P<name>(?:[^`]|``)+)`
      | (?P<escaped>"(?:[^"\\]|\\.)*")
      | (?P<text>'[^']*'|[“„][^“”]*[”“]|‘[^’]*’)
      | (?P<symbol><=|>=|==|!=|<>|\*\*|[-<>=≤≥≠−×+*/^()\[\],])""",
    re.VERBOSE,
)
_SPELLINGS = {"≤": "<=", "≥": ">=", "≠": "!=", "<>": "!=", "=": "==", "−": "-", "×": "*", "**": "^"}


class Token(NamedTuple):
    """``kind`` is ``number``, ``name``, ``text``, ``end``, or the keyword or symbol itself."""

    kind: str
    value: str
    position: int


def syntax_error(source: str, position: int, problem: str) -> InputError:
    """The error for a problem at a position in the text."""
    rest = source[position:].strip()
    where = f"at {quoted(rest, 24)}" if rest else "at the end"
    return InputError(f"cannot read {quoted(source, 90)}: {problem} {where}.")


def tokenise(source: str) -> list[Token]:
    """The tokens in order, closed by one of kind `end`."""
    if len(source) > MAX_LENGTH:
        raise InputError(f"a condition or formula may have {MAX_LENGTH:,} characters at most.")
    tokens, position = [], 0
    while position < len(source):
        match = _TOKEN.match(source, position)
        if match is None:
            unclosed = source[position] in "\"'`“‘"
            raise syntax_error(source, position, "unclosed quote" if unclosed else "unknown symbol")
        try:
            if not match["space"]:
                tokens.append(Token(*_read(match), position))
        except ValueError as error:
            raise syntax_error(source, position, "a number or text that cannot be read") from error
        position = match.end()
    return [*tokens, Token("end", "", len(source))]


def _read(match: re.Match[str]) -> tuple[str, str]:
    text = match[0]
    match match.lastgroup:
        case "number" if not math.isfinite(float(text)):
            raise ValueError(text)
        case "number":
            return "number", text
        case "word":
            return (text.casefold() if text.casefold() in KEYWORDS else "name"), text
        case "name":
            return "name", match["name"].replace("``", "`")
        case "escaped":
            return "text", json.loads(text, strict=False)
        case "text":
            return "text", text[1:-1]
    return _SPELLINGS.get(text, text), text
