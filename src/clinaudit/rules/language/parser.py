"""Parses conditions and formulas. Nothing is ever passed to ``eval``."""

import math
from collections.abc import Callable

from clinaudit.errors import InputError, listing, quoted
from clinaudit.rules.language.conditions import (
    And,
    Compare,
    Condition,
    Member,
    Missing,
    Not,
    Or,
    join,
)
from clinaudit.rules.language.formulas import (
    FUNCTIONS,
    Constant,
    Formula,
    Name,
    Operation,
    calculate,
    inputs,
)
from clinaudit.rules.language.tokens import Token, syntax_error, tokenise
from clinaudit.tables import label_key

MAX_DEPTH = 30
MAX_OPERATIONS = 100

_MIRROR = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_COMPARISONS = (*_MIRROR, "==", "!=")

Node = Condition | Formula | str


def parse_condition(source: str, formulas: dict[str, Formula]) -> Condition:
    """Parse a condition. Arithmetic in it is added to ``formulas``, named by its own text."""
    parser = _Parser(source, formulas)
    return parser.condition(parser.whole())


def parse_formula(source: str) -> Formula:
    """Parse arithmetic that reads at least one column."""
    parser = _Parser(source, {})
    formula = parser.formula(parser.whole())
    if not _reads_columns(formula):
        raise InputError(f"the formula {quoted(source)} names no column.")
    return formula


def _reads_columns(node: Node) -> bool:
    return isinstance(node, Formula) and any(inputs(node))


class _Parser:
    """Recursive descent, one method for each level of precedence, the loosest first."""

    def __init__(self, source: str, formulas: dict[str, Formula]) -> None:
        self.source, self.formulas = source, formulas
        self.tokens = tokenise(source)[::-1]
        self.depth = self.operations = 0

    def fail(self, problem: str) -> InputError:
        return syntax_error(self.source, self.tokens[-1].position, problem)

    def accept(self, *kinds: str) -> Token | None:
        return self.tokens.pop() if self.tokens[-1].kind in kinds else None

    def expect(self, kind: str) -> None:
        if not self.accept(kind):
            raise self.fail(f"expected {quoted(kind)}")

    def nested(self, level: Callable[[], Node]) -> Node:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise self.fail(f"nested deeper than the limit of {MAX_DEPTH} levels")
        node = level()
        self.depth -= 1
        return node

    def condition(self, node: Node) -> Condition:
        if not isinstance(node, Condition):
            raise self.fail(
                "expected a comparison such as '>= 30' (a name with spaces goes in `backticks`)"
            )
        return node

    def formula(self, node: Node) -> Formula:
        if not isinstance(node, Formula):
            raise self.fail("expected a number or a column's name (in `backticks`, not quotes)")
        return node

    def whole(self) -> Node:
        node = self.disjunction()
        if self.tokens[-1].kind == ",":
            raise self.fail("unexpected comma (write decimals with a point, thousands unmarked)")
        if self.tokens[-1].kind != "end":
            raise self.fail("expected 'and' or 'or' (a name with spaces goes in `backticks`)")
        return node

    def disjunction(self) -> Node:
        return self.series("or", Or, self.conjunction)

    def conjunction(self) -> Node:
        return self.series("and", And, self.negation)

    def series(self, word: str, kind: type[And] | type[Or], level: Callable[[], Node]) -> Node:
        first = level()
        if self.tokens[-1].kind != word:
            return first
        parts = [self.condition(first)]
        while self.accept(word):
            parts.append(self.condition(level()))
        return join(kind, parts)

    def negation(self) -> Node:
        if self.accept("not"):
            return Not(self.condition(self.nested(self.negation)))
        return self.comparison()

    def comparison(self) -> Node:
        left = self.sum()
        if self.accept("is"):
            negated = self.accept("not")
            self.expect("missing")
            return Not(Missing(self.feature(left))) if negated else Missing(self.feature(left))
        if self.accept("not"):
            self.expect("in")
            return Not(self.membership(left))
        if self.accept("in"):
            return self.membership(left)
        links = []
        while token := self.accept(*_COMPARISONS):
            right = self.sum()
            links.append(self.link(left, token.kind, right))
            left = right
        return join(And, links) if links else left

    def link(self, left: Node, symbol: str, right: Node) -> Condition:
        if not _reads_columns(left):
            left, symbol, right = right, _MIRROR.get(symbol, symbol), left
        if symbol not in _MIRROR:
            member = Member(self.feature(left), (self.option(right),))
            return member if symbol == "==" else Not(member)
        if isinstance(right, str):
            raise self.fail(f"{quoted(symbol)} needs a number, not text in quotes,")
        if not _reads_columns(right):
            return Compare(self.feature(left), symbol, self.number(right))
        return Compare(self.feature(self.operation("-", left, right)), symbol, 0.0)

    def membership(self, left: Node) -> Member:
        bracket = self.accept("[", "(")
        if bracket is None:
            raise self.fail('expected a list such as ["a", "b"]')
        options = [self.option(self.sum())]
        while self.accept(","):
            options.append(self.option(self.sum()))
        self.expect("]" if bracket.kind == "[" else ")")
        return Member(self.feature(left), tuple(options))

    def number(self, node: Node) -> float:
        """A threshold: exactly as written, or calculated."""
        formula = self.formula(node)
        value = formula.value if isinstance(formula, Constant) else float(calculate(formula, {}))
        if not math.isfinite(value):
            raise self.fail(f"{formula} is undefined")
        return value

    def option(self, node: Node) -> float | str:
        if isinstance(node, Constant):
            return node.value
        if isinstance(node, Operation) and not _reads_columns(node):
            raise self.fail(f"expected one value, not {node} (write a range as 1 <= x <= 3),")
        if not isinstance(node, str):
            raise self.fail(f'expected a number or a category in quotes, such as "{node}",')
        if label_key(node) is None:
            raise self.fail(f"{quoted(node)} counts as missing, so test it with 'is missing',")
        return node

    def feature(self, node: Node) -> str:
        formula = self.formula(node)
        if not _reads_columns(formula):
            raise self.fail("a comparison needs a column's name on one side")
        if isinstance(formula, Name):
            return formula.feature
        self.formulas[str(formula)] = formula
        return str(formula)

    def operation(self, symbol: str, *nodes: Node) -> Formula:
        operation = Operation(symbol, tuple(map(self.formula, nodes)))
        self.operations += 1
        if self.operations > MAX_OPERATIONS:
            raise self.fail(f"more than the limit of {MAX_OPERATIONS} arithmetic operations")
        return operation

    def sum(self) -> Node:
        return self.chain(("+", "-"), self.product)

    def product(self) -> Node:
        return self.chain(("*", "/"), self.signed)

    def chain(self, symbols: tuple[str, str], level: Callable[[], Node]) -> Node:
        node = level()
        while token := self.accept(*symbols):
            node = self.operation(token.kind, node, level())
        return node

    def signed(self) -> Node:
        if self.accept("-"):
            node = self.nested(self.signed)
            if isinstance(node, Constant):
                return Constant(-node.value)
            return self.operation("*", Constant(-1.0), node)
        node = self.primary()
        return self.operation("^", node, self.nested(self.signed)) if self.accept("^") else node

    def primary(self) -> Node:
        if self.accept("("):
            node = self.nested(self.disjunction)
            self.expect(")")
            return node
        token = self.accept("number", "name", "text", "true", "false")
        if token is None:
            raise self.fail("expected a column's name, a number or a category in quotes")
        if token.kind == "number":
            return Constant(float(token.value))
        if token.kind == "name":
            return self.call(token.value) if self.tokens[-1].kind == "(" else Name(token.value)
        return token.value

    def call(self, name: str) -> Formula:
        # Spreadsheets take log to be base 10; formulas in papers and code mean the natural one.
        if name.casefold() == "log":
            raise self.fail("'log' could mean either base, so write 'ln' or 'log10',")
        if name.casefold() not in FUNCTIONS:
            raise self.fail(
                f"{quoted(name)} is not one of the functions {listing(FUNCTIONS)} "
                "(a name with brackets goes in `backticks`)"
            )
        self.expect("(")
        arguments = [self.nested(self.sum)]
        for _ in range(1, FUNCTIONS[name.casefold()][1]):
            self.expect(",")
            arguments.append(self.nested(self.sum))
        self.expect(")")
        return self.operation(name.casefold(), *arguments)
