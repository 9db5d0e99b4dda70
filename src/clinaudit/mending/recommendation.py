"""The rule by which one remedy is recommended, or none."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from clinaudit import text
from clinaudit._typing import Codes
from clinaudit.mending.outcomes import Ways
from clinaudit.results.mend import Recommendation, Verdict, WeighedOutcome, WithoutModel
from clinaudit.results.remedy import RemedyKind
from clinaudit.stats.resampling import NO_SPREAD

_WITHOUT_MODEL: tuple[WithoutModel, ...] = ("protocol", "protocol_or_undecided", "everybody")


def ways_without_model(protocol: Codes) -> dict[str, Codes]:
    """Acting on the protocol's undecided patients too, and on everybody."""
    return {
        "protocol_or_undecided": (protocol != 0).astype(np.int8),
        "everybody": np.ones_like(protocol),
    }


def recommend(
    ways: Ways,
    as_is: WeighedOutcome,
    remedies: Mapping[RemedyKind, WeighedOutcome],
    worth: float,
    *,
    trained_on: bool,
) -> Recommendation:
    """Of the remedies that keep the cases, that of highest net benefit; the first among equals.

    There is none if it gains nothing over the best way without a model, or clearly does worse. If
    the model already keeps the cases, it must clearly beat that, since any change has a cost.
    """
    benefits = {k: x["net_benefit"]["value"] or 0 for k, x in remedies.items() if x["keeps"]}
    best = max(benefits, key=benefits.__getitem__)
    rival = max(_WITHOUT_MODEL, key=lambda way: ways.net_benefit(way, worth)["value"] or 0)
    needed = not as_is["keeps"] or (remedies[best]["gain"]["low"] or 0) > 0
    added = ways.net_benefit(best if needed else "as_is", worth, rival)
    verdict: Verdict = "recommended"
    if as_is["kept"]["value"] is None:
        verdict = "no_cases"
    elif trained_on:
        verdict = "trained_on"
    elif not needed:
        verdict = "not_needed"
    elif text.side(added) < 0 or abs(added["value"] or 0) < NO_SPREAD:
        verdict = "no_gain"
    return {
        "remedy": best if verdict == "recommended" else None,
        "verdict": verdict,
        "best": best,
        "without_model": rival,
        "added": added,
    }
