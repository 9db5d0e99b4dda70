"""Random protocols against plain Python that decides one patient at a time."""

import json
import operator
import random
from dataclasses import replace
from itertools import combinations, product

import pandas as pd
import pytest

from clinaudit.errors import InputError
from clinaudit.rules import parse_protocol
from clinaudit.rules.checking.analysis import check_protocol

# One value in every region that the thresholds 1 and 2, or the categories x and y, mark out.
DOMAIN = {"A": [0, 1, 1.5, 2, 3], "B": [0, 1, 1.5, 2, 3], "C": ["x", "y", "z"]}
PATIENTS = [
    dict(zip(DOMAIN, x, strict=True)) for x in product(*([*v, None] for v in DOMAIN.values()))
]
FRAME = pd.DataFrame(PATIENTS)
SIGNS = {"<": "lt", "<=": "le", ">": "gt", ">=": "ge", "==": "eq", "!=": "ne"}


def comparison(rng, names, missing):
    """A test as (its text, a function of a patient that gives True, False or None)."""
    name = rng.choice(names)
    if missing and name != "S" and rng.random() < 0.12:
        return f"{name} is missing", lambda p: p[name] is None
    sign = rng.choice(["==", "!="] if name == "C" else list(SIGNS))
    value = rng.choice({"C": "xy", "S": range(-1, 6)}.get(name, [1, 2]))
    test = getattr(operator, SIGNS[sign])
    text = f"{name} {sign} {json.dumps(value)}"
    return text, lambda p: None if p[name] is None else test(p[name], value)


def condition(rng, names="ABC", depth=2, missing=True):
    kind = rng.choice(["one", "and", "and", "or", "not"]) if depth else "one"
    if kind == "one":
        return comparison(rng, names, missing)
    (left, f), (right, g) = (condition(rng, names, depth - 1, missing) for _ in range(2))
    if kind == "not":
        return f"not ({left})", lambda p: None if f(p) is None else not f(p)
    decisive = kind == "or"

    def kleene(p):
        answers = [f(p), g(p)]
        return decisive if decisive in answers else None if None in answers else not decisive

    return f"({left}) {kind} ({right})", kleene


class Protocol:
    def __init__(self, seed, scored=False):
        rng = random.Random(seed)
        names = "SSSA" if scored else "ABC"
        self.rules = [
            (
                *condition(rng, names, rng.choice([0, 1] if scored else [0, 1, 2]), not scored),
                rng.choice("pq"),
            )
            for _ in range(rng.randint(1, 4))
        ]
        self.ordered = rng.random() < 0.6
        self.otherwise = rng.choice([None, None, "p", "r"])
        text, self.eligible = condition(rng, "AB", 1, False) if rng.random() < 0.3 else (None, None)
        file = {
            "format": 1,
            "ordered": self.ordered,
            "eligible": text,
            "rules": [{"if": text, "then": outcome} for text, _, outcome in self.rules],
            "otherwise": self.otherwise,
        }
        self.total = None
        if scored:
            file["scores"] = {"S": {"items": self.items(rng)}}
        self.parsed = parse_protocol(json.dumps(file))

    def items(self, rng):
        first = [rng.randint(-1, 2) for _ in range(3)]
        table = [[rng.randint(0, 2) for _ in range(3)] for _ in range(2)]
        text, holds = condition(rng, depth=1, missing=False)
        self.total = lambda p: (
            first[(p["A"] >= 1) + (p["A"] >= 2)]
            + table[p["C"] != "x"][(p["B"] > 1) + (p["B"] > 2)]
            + 2 * holds(p)
        )
        by = [
            {"feature": "C", "categories": ["x", ["y", "z"]]},
            {"feature": "B", "cuts": [1, 2], "closed": "right"},
        ]
        return [
            {"feature": "A", "cuts": [1, 2], "points": first},
            {"by": by, "points": table},
            {"if": text, "points": 2},
        ]

    def admits(self, patient):
        return self.eligible is None or self.eligible(patient) is True

    def answers(self, patient):
        return [holds(patient) for _, holds, _ in self.rules]

    def clashes(self, patient):
        fired = [i for i, answer in enumerate(self.answers(patient)) if answer]
        pairs = combinations([] if self.ordered or not self.admits(patient) else fired, 2)
        return {(i, j) for i, j in pairs if self.rules[i][2] != self.rules[j][2]}

    def decide(self, patient):
        """The outcome and the rule's name, by the letter of the file format."""
        answers, abstains = self.answers(patient), (None, None)
        first = answers.index(True) if True in answers else len(answers)
        matched = first < len(answers)
        outcome = self.rules[first][2] if matched else self.otherwise
        doubts = [self.rules[i][2] for i in range(first) if answers[i] is None]
        if outcome is None or not self.admits(patient):
            return abstains
        if (self.ordered or not matched) and any(doubt != outcome for doubt in doubts):
            return abstains
        return outcome, f"Rule {first + 1}" if matched else "Otherwise"

    def possibilities(self, patient):
        """The patient, with each total that filling in their gaps can give."""
        if self.total is None:
            return [patient]
        choices = (DOMAIN[k] if x is None else [x] for k, x in patient.items())
        totals = {self.total(dict(zip(DOMAIN, x, strict=True))) for x in product(*choices)}
        return [patient | {"S": total} for total in sorted(totals)]


@pytest.mark.parametrize("seed", range(100))
def test_three_valued_decisions(seed):
    protocol = Protocol(seed)
    fine = [not protocol.clashes(patient) for patient in PATIENTS]
    if not all(fine):
        with pytest.raises(InputError, match=f"row {fine.index(False)}: rules of .* conflict"):
            protocol.parsed.apply(FRAME)
    expected = [protocol.decide(p) for p, ok in zip(PATIENTS, fine, strict=True) if ok]
    assert list(protocol.parsed.apply(FRAME[fine]).itertuples(index=False)) == expected
    reread = parse_protocol(protocol.parsed.to_yaml())
    assert reread.rules == protocol.parsed.rules
    assert reread.hash == protocol.parsed.hash


@pytest.mark.parametrize("seed", range(60))
def test_a_score_decides_when_every_possible_total_agrees(seed):
    protocol = Protocol(seed, scored=True)
    cases = [protocol.possibilities(patient) for patient in PATIENTS]
    fine = [not any(map(protocol.clashes, case)) for case in cases]
    if not any(fine):
        protocol.ordered, fine = True, [True] * len(cases)
        protocol.parsed = replace(protocol.parsed, ordered=True)
    found = protocol.parsed.explain(FRAME[fine])
    for case, row in zip((cases[i] for i in found.index), found.itertuples(), strict=True):
        outcomes = {protocol.decide(patient)[0] for patient in case}
        assert row.outcome == (outcomes.pop() if len(outcomes) == 1 else None), case
        if protocol.admits(case[0]):
            low, high = case[0]["S"], case[-1]["S"]
            assert (str(low) if low == high else f"{low} to {high}") == row.S
    assert parse_protocol(protocol.parsed.to_yaml()).scores == protocol.parsed.scores


@pytest.mark.parametrize(
    ("seed", "scored"), [*product(range(120), [False]), *product(range(60), [True])]
)
def test_check_finds_what_trying_every_patient_finds(seed, scored):
    protocol = Protocol(seed, scored)
    everyone = [x for patient in PATIENTS for x in protocol.possibilities(patient)]
    complete = [x for x in everyone if None not in x.values()]
    result = check_protocol(protocol.parsed, FRAME.dropna())

    clashes = sorted(set().union(*map(protocol.clashes, everyone)))
    assert [x["rules"] for x in result["conflicts"]] == [
        [f"Rule {i + 1}", f"Rule {j + 1}"] for i, j in clashes
    ]
    for pair, conflict in zip(clashes, result["conflicts"], strict=True):
        assert conflict["n"] == sum(pair in protocol.clashes(x) for x in complete)

    unreachable = {x["rule"] for x in result["unreachable"]}
    if not clashes:
        deciding = {protocol.decide(patient)[1] for patient in everyone}
        assert unreachable == {rule.name for rule in protocol.parsed.rules} - deciding

    def in_gap(x):
        return not protocol.otherwise and protocol.admits(x) and set(protocol.answers(x)) == {False}

    assert bool(result["gaps"]) == any(map(in_gap, everyone))
    assert sum(gap["n"] for gap in result["gaps"]) == sum(map(in_gap, complete))
    assert result.passed == (not clashes and not unreachable)
