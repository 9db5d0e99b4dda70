"""Where a study's mean SUS score stands among published studies. The SCS has no norms.

Grades and percentiles: Sauro and Lewis (2016), Quantifying the User Experience.
Adjectives: Bangor, Kortum and Miller (2009). Both were taken from secondary sources.
"""

import numpy as np

from clinaudit.results.survey import SusFigures
from clinaudit.stats import Estimate, make_estimate

# fmt: off
# The published bands leave gaps of 0.1, so only their lower ends are used.
_GRADE_FROM = {
    "A+": 84.1, "A": 80.8, "A-": 78.9, "B+": 77.2, "B": 74.1, "B-": 72.6,
    "C+": 71.1, "C": 65, "C-": 62.7, "D": 51.7, "F": 0,
}
_PERCENTILE_AT = {
    0: 0, 5: 0.3, 10: 0.4, 15: 0.7, 20: 1, 25: 1.5, 30: 2, 35: 4, 40: 6, 45: 8, 50: 13,
    55: 19, 60: 29, 65: 41, 66: 44, 67: 47, 68: 50, 69: 53, 70: 56, 71: 60, 72: 63, 73: 67,
    74: 70, 75: 73, 76: 77, 77: 80, 78: 83, 79: 86, 80: 88, 85: 97, 90: 99.8, 95: 99.999,
    100: 100,
}
# The mean score of the people who chose each adjective; these are not cut-offs.
_ADJECTIVE_MEAN = {
    "worst imaginable": 12.5, "awful": 20.3, "poor": 35.7, "OK": 50.9, "good": 71.4,
    "excellent": 85.5, "best imaginable": 90.9,
}
# fmt: on


def grade(score: float) -> str:
    """The letter, from A+ to F, that Sauro and Lewis's curved scale gives a mean score."""
    return next(letter for letter, start in _GRADE_FROM.items() if round(score, 9) >= start)


def percentile(score: float) -> float:
    """The percentage of published studies with a lower mean, interpolated in the table."""
    return float(np.interp(score, list(_PERCENTILE_AT), list(_PERCENTILE_AT.values())))


def standing(mean: Estimate) -> SusFigures:
    """The grade, percentile and nearest adjective of a mean, and of its interval's ends."""
    value, low, high = mean["value"], mean["low"], mean["high"]
    assert value is not None and low is not None and high is not None
    return {
        "grade": grade(value),
        "grade_range": [grade(low), grade(high)],
        "percentile": make_estimate(
            percentile(value), percentile(low), percentile(high), n=mean["n"]
        ),
        "adjective": min(_ADJECTIVE_MEAN, key=lambda word: abs(_ADJECTIVE_MEAN[word] - value)),
    }
