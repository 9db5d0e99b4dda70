"""Protocols with a planted flaw for `check`, and pairs of rule sets for `similarity`."""

import warnings

import numpy as np

from clinaudit import check_protocol, parse_protocol, similarity

from . import serious, trial


def _protocol(*rules, more=""):
    listed = ", ".join(f"{{if: {condition}, then: {outcome}}}" for condition, outcome in rules)
    return parse_protocol(f"format: 1\nrules: [{listed}]\n{more}")


def _cuts(seed):
    return np.sort(np.random.default_rng(seed).choice(np.arange(1, 100), 2, replace=False))


def _codes(analysis, *arguments):
    with warnings.catch_warnings(action="ignore"):
        return {finding["code"] for finding in serious(analysis(*arguments))}


def _cohort(seed):
    """300 patients with two measurements that correlate at 0.995."""
    x, noise = np.random.default_rng(seed).normal(size=(2, 300))
    return {"x": x, "twin": x + 0.1 * noise}


def _compared(seed, first, second, more="otherwise: 0"):
    sets = [_protocol((condition, 1), more=more) for condition in (first, second)]
    return _codes(similarity, _cohort(seed), sets)


@trial("Two rules overlap and disagree", "A conflict, in the rules and in the rows")
def conflict(seed):
    low, high = _cuts(seed)
    rules = _protocol((f"x >= {low}", 1), (f"x <= {high}", 0))
    return _codes(check_protocol, rules, {"x": range(101)}) == {"conflict", "conflicting_rows"}


@trial("An earlier rule covers a later one", "The later one is unreachable")
def unreachable(seed):
    low, high = _cuts(seed)
    rules = _protocol((f"x >= {low}", 1), (f"x >= {high}", 0), more="ordered: true")
    return _codes(check_protocol, rules) == {"unreachable_rule"}


@trial("Every patient lies in a protocol's gap", "It decides nobody")
def decides_nobody(seed):
    low, high = _cuts(seed)
    rules = _protocol((f"x < {low}", 0), (f"x > {high}", 1))
    return _codes(check_protocol, rules, {"x": [low, high]}) == {"decides_nobody"}


@trial("A sound protocol with a gap", "No serious finding", clean=True)
def sound(seed):
    low, high = _cuts(seed)
    rules = _protocol((f"x <= {low}", 0), (f"x >= {high}", 1))
    return not _codes(check_protocol, rules, {"x": range(101)})


@trial("Two rule sets agree through different features", "Their reasons differ")
def other_reasons(seed):
    return _compared(seed, "x > 0", "twin > 0") == {"reasons_differ"}


@trial("Two rule sets disagree on a fifth of patients", "Their outcomes differ")
def other_outcomes(seed):
    return "outcomes_differ" in _compared(seed, "x > 0", "x > 0.52")


@trial("Two rule sets decide different patients", "They cannot be compared")
def nobody_in_common(seed):
    return _compared(seed, "x > 0", "x < 0", more="") == {"nobody_in_common"}


@trial("Two rule sets whose cut-offs differ by 0.1 SD", "No serious finding", clean=True)
def alike(seed):
    return not _compared(seed, "x > 0", "x > 0.1")
