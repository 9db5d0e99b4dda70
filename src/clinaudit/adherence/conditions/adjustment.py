"""The response to a feature from recorded predictions, by adjusting for the other columns.

This is the partialling-out estimator (Robinson 1988; Chernozhukov et al. 2018). The protocol is
a known function, so its expected answer given the other columns follows from the chance of each
band of the feature. That is fitted once, and each model then costs one more column in a regression.
"""

from collections.abc import Collection, Sequence

import numpy as np
from scipy.special import expit

from clinaudit._typing import Codes, Floats, Mask
from clinaudit.adherence.conditions.covariates import MIN_PATIENTS, Covariates, normal_scores
from clinaudit.adherence.conditions.evidence import Evidence, cell_shares, in_play
from clinaudit.adherence.conditions.regression import (
    Units,
    affordable,
    logistic,
    residuals,
    slopes,
)
from clinaudit.adherence.conditions.switches import Bands, Switch
from clinaudit.stats import Estimate, undefined

DETERMINED = 0.95  # the R² from which other columns leave too little of a feature to study
_SOFTNESS = (0.1, 0.3)  # in standard deviations of an index
_MAX_CONFOUNDERS = 12  # besides the protocol's own features


def choose_confounders(
    covariates: Covariates, switches: Sequence[Switch], tested: Sequence[str], others: Sequence[str]
) -> tuple[list[str], list[str]]:
    """The columns to adjust a feature for, and those that determine it and must move with it.

    ``tested`` are the protocol's other features, given up only if they alone determine it.
    """
    bands = switches[0].bands
    decisive = np.any([switch.decisive for switch in switches], axis=0)
    score = normal_scores(bands.values)
    usual = 1.0 * (bands.index == np.bincount(bands.index[decisive]).argmax())
    related = covariates.most_related(others, np.column_stack([score, usual]), _MAX_CONFOUNDERS)
    # A column may give away the value, as height and weight do BMI, or only the side of the cut.
    targets = [(score, ~np.isnan(bands.values)), (usual, decisive)]
    confounders, together = [*tested, *related], list[str]()
    for target, rows in targets:
        while _determine(covariates, confounders, target, rows):
            needed = list(confounders)
            for name in [*tested, *reversed(related)]:
                fewer = [x for x in needed if x != name]
                needed = fewer if _determine(covariates, fewer, target, rows) else needed
            together += [name for name in needed if name not in tested] or needed
            confounders = [name for name in confounders if name not in together]
    return confounders, together


def _determine(covariates: Covariates, names: Sequence[str], target: Floats, rows: Mask) -> bool:
    target = target[rows]
    if not names or len(target) == 0 or (target != np.median(target)).sum() < MIN_PATIENTS:
        return False
    terms = affordable(covariates.terms(names)[rows])
    left = residuals(terms, target, np.ones(len(target)))
    return bool(left @ left / (len(target) - terms.shape[1]) < (1 - DETERMINED) * target.var())


def band_chances(bands: Bands, terms: Floats, weights: Floats) -> Floats:
    """Rows × bands: the chance of each band given the terms, by continuation-ratio logits."""
    chances, left = [], np.ones(len(terms))
    for band in range(len(bands.examples) - 1):
        here = _chance(bands.index == band, terms, bands.index >= band, weights)
        chances.append(left * here)
        left = left * (1 - here)
    return np.column_stack([*chances, left])


def _chance(event: Mask, terms: Floats, rows: Mask, weights: Floats) -> Floats:
    """The chance of an event for every row, by a logistic regression on some of them."""
    varying = np.flatnonzero(np.ptp(terms[rows], axis=0) > 0)
    if len(varying) == 0 or np.ptp(1 * event[rows]) == 0:
        return np.full(len(terms), np.average(event[rows], weights=weights[rows]))
    design = np.column_stack([terms[:, varying], np.ones(len(terms))])
    return np.asarray(expit(design @ logistic(design[rows], event[rows], weights[rows])))


def _guesses(terms: Floats, answers: Floats, weights: Floats) -> Floats:
    """Rows × models × soft steps in a linear index of the terms, which mimic each model.

    A model's answer is far from linear in its inputs. What these take out of it is noise to the
    response, so they narrow the interval, and that decides between "ignores" and "unclear".
    """
    index = answers - residuals(terms, answers, weights)
    steps = [
        np.quantile(x, 1 - share) for x, share in zip(index.T, answers.mean(axis=0), strict=True)
    ]
    distance = (index - steps) / index.std(axis=0).clip(1e-3)
    return np.asarray(expit(distance[:, :, None] / _SOFTNESS))


def adjusted_evidence(
    switch: Switch,
    chances: Floats | None,
    terms: Floats,
    protocol: Codes,
    predictions: Collection[Codes],
    units: Units,
) -> Evidence:
    """The response of each model's ``predictions``, adjusted for ``terms``.

    ``chances`` is None where others of the protocol's features move with this one, so that the
    switch's table, which holds them still, does not apply.
    """
    given = switch.given(protocol)
    answers = np.column_stack([given, *(x == switch.outcome for x in predictions)]).astype(float)
    known = switch.bands.index >= 0
    if chances is None:
        decisive, expected = known, _chance(given, terms, known, units.weights)
    else:
        decisive, expected = switch.decisive, (chances * switch.table).sum(axis=1)
    guesses = np.zeros((len(known), len(predictions), len(_SOFTNESS)))
    guesses[known] = _guesses(affordable(terms[known]), answers[known, 1:], units.weights[known])
    rows, some = np.flatnonzero(decisive), units[decisive]
    confounders = affordable(np.column_stack([expected, terms])[rows])
    # By Frisch, Waugh and Lovell, the terms that all models share can be taken out first.
    shared = np.column_stack([switch.trend, answers, guesses.reshape(len(known), -1)])[rows]
    shared, own = np.hsplit(residuals(confounders, shared, some.weights), [len(predictions) + 2])
    spent, response, trend, elsewhere = confounders.shape[1] + len(_SOFTNESS), [], [], []
    for model, guess in enumerate(np.hsplit(own, len(predictions))):
        value, exposure, answer = residuals(guess, shared[:, [0, 1, model + 2]], some.weights).T
        response += slopes(exposure, exposure, answer[:, None], some, spent=spent)
        trend += slopes(value, exposure, answer[:, None], some, spent=spent)
        elsewhere += _elsewhere(switch, chances, answers[:, model + 1], guesses[:, model], units)
    return Evidence(
        response,
        trend,
        elsewhere,
        rows,
        rows,
        answers[rows],
        protocol[rows] >= 0,
        confounders,
        some,
    )


def _elsewhere(
    switch: Switch, chances: Floats | None, answers: Floats, guess: Floats, units: Units
) -> list[Estimate]:
    """One model's response to the feature's band, among the patients whom it does not decide."""
    rows = (switch.bands.index >= 0) & ~switch.decisive
    if chances is None or not rows.any():
        return [undefined("the feature decides every patient")]
    shares = cell_shares(switch.cells[rows], answers[rows], guess[rows, -1])
    some = Units(units.weights[rows] * in_play(shares), units.patients[rows])
    terms = np.column_stack(
        [np.ones(len(shares)), shares, (chances @ switch.leaning)[rows], guess[rows]]
    )
    both = np.column_stack([switch.leaning[switch.bands.index], answers])[rows]
    left = residuals(terms, both, some.weights)
    return slopes(left[:, 0], left[:, 0], left[:, 1:], some, spent=terms.shape[1])
