import random
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clinaudit.errors import InputError
from clinaudit.rules import parse_protocol
from clinaudit.rules.language.parser import parse_condition


@pytest.fixture
def holds(protocol):
    """Whether a condition is true, false or unknown for each row."""

    def holds_(condition, **columns):
        rules = protocol(f"rules:\n- then: 1\n  if: >-\n    {condition}\notherwise: 0")
        return [{"1": True, "0": False}.get(x) for x in rules.apply(columns).outcome]

    return holds_


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("1 < A <= 3", [False, True, True]),
        ("3 > A", [True, True, False]),
        ("A ≥ 2 AND A ≠ 3", [False, True, False]),
        ("A = 1 or A <> 2 and A > 2", [True, False, True]),
        ("not A > 1 or A > 2", [True, False, True]),
        ("A not in (1, 3)", [False, True, False]),
        ("-A ^ 2 == -4", [False, True, False]),
        ("A >= 2 ^ 3 ^ 0", [False, True, True]),
        ("10 - A - 2 == 6", [False, True, False]),
        ("12 / A / 2 == 3", [False, True, False]),
        ("6 / 3 < A", [False, False, True]),
        ("max(A, 2) * min(A, 2) == 4", [False, True, False]),
        ("round(A / 2) == 1", [True, True, False]),
        ("1 / (A - 2) > 0", [False, None, True]),
        ("ln(A - 2) >= 0", [None, None, True]),
    ],
)
def test_precedence_and_spellings(holds, condition, expected):
    assert holds(condition, A=[1, 2, 3]) == expected


def test_a_value_on_a_calculated_threshold_falls_as_it_does_by_hand(holds):
    tenths = [(a, b) for a in range(1, 60) for b in range(1, 60)]
    columns = {"A": [a / 10 for a, _ in tenths], "B": [b / 10 for _, b in tenths]}
    exact = [(Fraction(a, 10), Fraction(b, 10)) for a, b in tenths]
    for text, by_hand in {
        "A >= 1.5 * B": lambda a, b: a >= Fraction(3, 2) * b,
        "A > 3 * B": lambda a, b: a > 3 * b,
        "A - B >= 0.3": lambda a, b: a - b >= Fraction(3, 10),
        "A + 0.2 > B": lambda a, b: a + Fraction(1, 5) > b,
        "(A + 90000) - (B + 90000) >= 0.3": lambda a, b: a - b >= Fraction(3, 10),
        "A / B >= 3": lambda a, b: a / b >= 3,
        "A / B <= 2 / 3": lambda a, b: a / b <= Fraction(2, 3),
        "A * (1 / 3) >= 1": lambda a, b: a >= 3,
        "A / 3 + 2 * B / 3 >= 1": lambda a, b: a + 2 * b >= 3,
        "floor(A / B) >= 7": lambda a, b: a // b >= 7,
    }.items():
        assert holds(text, **columns) == [by_hand(*pair) for pair in exact], text


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("BMI >= 29,5", "decimals with a point"),
        ("Blood Pressure > 80", "backticks"),
        ("Age (years) > 80", "backticks"),
        ("Sex == f", 'in quotes, such as "f"'),
        ('BMI > "30"', "needs a number"),
        ("Stage in [1-3]", "write a range as"),
        ("Age == 40-60", "write a range as"),
        ("log(CRP) > 1", "'ln' or 'log10'"),
        ('Sex == "NA"', "is missing"),
        ("BMI > 1e999", "cannot be read"),
        ("BMI > 1 / 0", "undefined"),
        ("BMI > 30 kg", "expected 'and' or 'or'"),
        ("BMI > 25 and < 30", "expected a column's name"),
        ("BMI > 25 & Age > 30", "unknown symbol"),
        ("A == 1 or 2", "expected a comparison"),
        ("Smoker", "expected a comparison"),
        ("1 < 2", "needs a column's name"),
        ("__import__('os').getcwd() > 1", "unknown symbol"),
    ],
)
def test_slips_are_named(condition, message):
    with pytest.raises(InputError, match=message):
        parse_condition(condition, {})


def survives(text):
    """Whether it parses. What does must also print, parse back alike and run."""
    try:
        rules = parse_protocol(f"format: 1\nrules:\n- then: 1\n  if: >-\n    {text}\n")
        rules.explain({name: [1, 0, None] for name in rules.columns})
    except InputError:
        return False
    assert parse_protocol(rules.to_yaml()).hash == rules.hash, text
    assert "Rule 1: if" in str(rules)
    return True


def test_damaged_conditions_give_only_our_own_errors():
    sound = 'not ( A / `b c` ^ 2 >= - 1.5 or C in [ "x" , "y" ] ) and 1 < min ( A , 3 ) * 2'
    sound += " or D is missing"
    pieces = [*sound.split(), "==", "!=", "+", "ln", "true", "1e308", "0", "'", "`", "\\", "≤", "٣"]
    rng, parsed = random.Random(0), 0
    for _ in range(700):
        tokens = sound.split()
        for _ in range(rng.randint(1, 2)):
            start = rng.randrange(len(tokens))
            tokens[start : start + rng.randint(0, 3)] = rng.choices(pieces, k=rng.randint(0, 2))
        parsed += survives(" ".join(tokens))
    assert 30 < parsed < 600


@settings(max_examples=400)
@given(st.text(max_size=30) | st.text("Ab1.e-+*^<>=()[],\"'`\\u ", max_size=20))
def test_any_text_is_parsed_or_refused(text):
    try:
        condition = parse_condition(text, {})
    except InputError as error:
        assert str(error).startswith("cannot read")
    else:
        assert parse_condition(str(condition), {}) == condition
