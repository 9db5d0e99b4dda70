"""Explanation similarity between rule sets."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from clinaudit.errors import InputError, listing, quoted
from clinaudit.files import StrPath, sha256
from clinaudit.results import Json, Result, estimates_table
from clinaudit.rules.evaluation.columns import Floats
from clinaudit.rules.evaluation.decisions import Codes
from clinaudit.rules.evaluation.explanations import Explanations, Mask, explain
from clinaudit.rules.evaluation.ranges import Ranges
from clinaudit.rules.evaluation.wording import Wording
from clinaudit.rules.loading import distinct_names, load_protocol
from clinaudit.rules.ruleset import RuleSet
from clinaudit.rules.similarity.alignment import bind_together, shared_view
from clinaudit.rules.similarity.grid import MEASURES, Comparison, Grid
from clinaudit.stats import (
    Estimate,
    from_replicates,
    mean_of,
    proportion_of,
    undefined,
)
from clinaudit.stats.resampling import RESAMPLES
from clinaudit.tables import find_column, label_key, open_table, to_labels

MAX_RULE_SETS = 30

_WEIGHTED = ("length", "patients")
_FEW_ROWS = 2000
_SHUFFLED_ROWS = 50_000
_NOBODY = "no patient is covered by every rule set"


class SimilarityResult(Result):
    """What :func:`similarity` found."""

    KIND = "similarity"

    @property
    def measures(self) -> pd.DataFrame:
        """The four measures, averaged over pairs: plain, weighted, and on those all get right."""
        views = {"cells": self["similarity"], **self["weighted"]}
        views["all_right"] = self["similarity_all_right"] or {}
        rows = {(view, name): x for view, found in views.items() for name, x in found.items()}
        return estimates_table(rows, ["view", "measure"])

    @property
    def pairs(self) -> pd.DataFrame:
        """The four measures and the outcome agreement of each pair of rule sets."""
        rows = {
            (pair["first"], pair["second"], name): estimate
            for pair in self["pairs"]
            for name, estimate in (
                pair["similarity"] | {"outcome_agreement": pair["outcome_agreement"]}
            ).items()
        }
        return estimates_table(rows, ["first", "second", "measure"])


def similarity(
    data: Any,
    rule_sets: Sequence[StrPath | RuleSet],
    *,
    truth: str | None = None,
    positive: Any = None,
    patient: str | None = None,
    sheet: str | None = None,
    random_state: int = 0,
) -> SimilarityResult:
    """How alike the reasons of two or more rule sets are, on the patients whom all cover.

    Each feature is cut into cells at the thresholds of all the sets, and a patient's explanation
    is the 0/1 vector of the cells that their deciding region allows. For vectors a and b, XNOR is
    the share of matching cells, Jaccard a·b / (Σa + Σb − a·b), Dice 2a·b / (Σa + Σb) and cosine
    a·b / √(Σa Σb), averaged over patients and over pairs of sets.

    Each runs from 0 to 1, where 1 is the same region for everyone. They ignore outcomes and depend
    on the cells, so read them beside ``outcome_agreement`` and ``chance``, and never subtract the
    figures of two calls. They are undefined when no patient is covered by every set.

    ``data`` is a path, or a pandas, Polars or Arrow table; ``rule_sets`` are protocol files or
    :class:`RuleSet` objects. ``truth`` names a column, to add the figures for patients whom all
    get right. ``positive`` sets one label against all others. ``patient`` names the column that
    identifies patients with several rows, who are then resampled whole.

    >>> from clinaudit.rules import parse_protocol
    >>> text = "format: 1\\nrules: [{if: BMI >= %d, then: 1}]\\notherwise: 0"
    >>> sets = [parse_protocol(text % cut) for cut in (25, 30)]
    >>> round(similarity({"BMI": [20, 35]}, sets)["similarity"]["xnor"]["value"], 2)
    0.67
    """
    if isinstance(rule_sets, str | Path | RuleSet) or not 2 <= len(rule_sets) <= MAX_RULE_SETS:
        raise InputError(f"Give a list of 2 to {MAX_RULE_SETS} rule sets to compare.")
    loaded = [load_protocol(source) for source in rule_sets]
    table = open_table(data, sheet=sheet)
    named = [replace(x, name=k) for x, k in zip(loaded, _names(loaded, rule_sets), strict=True)]
    sets = bind_together(named, table.columns, table.name)
    truth, patient = (
        x and find_column(table.columns, x, role=role, source=table.name)
        for x, role in ((truth, "--truth"), (patient, "--patient"))
    )
    read = [name for rules in sets for name in rules.columns]
    frame = table.read([*read, *filter(None, (truth, patient))] or table.columns[:1])
    grid = Grid(sets, shared_view(sets, frame, table.name))
    found = []
    cautions: list[str] = []
    for rules in sets:
        columns = rules.view(frame, table.name)
        found.append(explain(rules, columns))
        cautions += Ranges.of(rules, columns).cautions(rules, table.columns)
    labels = to_labels(frame[truth]) if truth else None
    cautions += _label_cautions(sets, labels, positive)
    if truth in read:
        cautions.append(f"The truth, {quoted(truth)}, is also read by the rules.")
    sample = _Sample(_clusters(frame[patient]) if patient else None, random_state)
    files = [Path(x) for x in rule_sets if not isinstance(x, RuleSet)]
    inputs = zip(distinct_names([x.name for x in files]), map(sha256, files), strict=True)
    figures = {
        "seed": random_state,
        "inputs": table.sha256 | dict(inputs),
        "truth": truth,
        "positive": None if positive is None else str(positive),
        "patient": patient,
        "rows": len(frame),
        "rule_sets": [_describe(x, rules, sample) for x, rules in zip(found, loaded, strict=True)],
        "grid": grid.cells(),
        **_figures(grid, found, sample, labels, label_key(positive)),
    }
    return SimilarityResult._build(figures, cautions=cautions)


def _names(loaded: list[RuleSet], sources: Sequence[StrPath | RuleSet]) -> list[str]:
    """Their titles; files that share a title go by their stems."""
    titles = Counter(rules.name for rules in loaded)
    return distinct_names(
        [
            rules.name if titles[rules.name] == 1 or isinstance(x, RuleSet) else Path(x).stem
            for rules, x in zip(loaded, sources, strict=True)
        ]
    )


def _clusters(column: pd.Series) -> Codes:
    """A number for each patient. A row without an identifier is a patient of its own."""
    codes = pd.factorize(column)[0]
    return np.where(codes < 0, len(codes) + np.arange(len(codes)), codes)


def _label_cautions(
    sets: list[RuleSet], truth: pd.Categorical | None, positive: Any
) -> Iterator[str]:
    side = quoted(sets[0].name) if truth is None else "the truth"
    known = sets[0].outcomes if truth is None else list(truth.categories)
    keys = set(map(label_key, known))
    if positive is not None and label_key(positive) not in keys:
        raise InputError(f"{quoted(positive)} is not among the labels of {side}: {listing(known)}.")
    for rules in sets:
        strange = [x for x in rules.outcomes if label_key(x) not in keys]
        if strange and (
            positive is None or label_key(positive) not in map(label_key, rules.outcomes)
        ):
            message = (
                f"{quoted(rules.name)} gives {listing(strange)}, which {side} never uses "
                f"(its labels: {listing(known)}). If they mean the same, spell them alike."
            )
            if truth is not None and strange == rules.outcomes:
                raise InputError(message)
            yield message


@dataclass(frozen=True)
class _Sample:
    """Estimates over chosen rows, resampling whole patients where they are known."""

    clusters: Codes | None
    seed: int

    def share(self, hits: Mask, rows: Mask) -> Estimate:
        return proportion_of(hits[rows], _NOBODY, clusters=self._of(rows), seed=self.seed)

    def mean(self, values: Floats, rows: Mask, reason: str = _NOBODY) -> Estimate:
        x = values[rows]
        if np.isnan(x).any():
            return undefined("the rule sets test no feature that varies", n=len(x))
        if self.clusters is not None or len(x) <= _FEW_ROWS:
            return mean_of(x, reason, clusters=self._of(rows), bounds=(0, 1), seed=self.seed)
        # Resampling rows is a multinomial draw on bins, here too narrow to move the interval.
        bins = pd.factorize((x * 500).astype(int))[0]
        counts = np.bincount(bins)
        draws = np.random.default_rng(self.seed).multinomial(len(x), counts / len(x), RESAMPLES)
        means = draws @ (np.bincount(bins, weights=x) / counts) / len(x)
        return from_replicates(x.mean(), means, reason, n=len(x), bounds=(0, 1))

    def measures(self, scores: Floats, rows: Mask, reason: str = _NOBODY) -> dict[str, Estimate]:
        return {name: self.mean(scores[:, i], rows, reason) for i, name in enumerate(MEASURES)}

    def _of(self, rows: Mask) -> Codes | None:
        return None if self.clusters is None else self.clusters[rows]


def _describe(found: Explanations, as_loaded: RuleSet, sample: _Sample) -> Json:
    words, rule = Wording(found.rules), found.decisions.rule
    return {
        "name": found.rules.name,
        "source": as_loaded.source,
        "hash": as_loaded.hash,
        "coverage": sample.share(found.covered, np.full(len(rule), True)),
        "notes": list(words.preamble()),
        "rules": [row | {"n": (rule == i).sum()} for i, row in enumerate(words.rule_rows())],
    }


def _figures(
    grid: Grid,
    found: list[Explanations],
    sample: _Sample,
    truth: pd.Categorical | None,
    positive: str | None,
) -> Json:
    covered = np.all([x.covered for x in found], axis=0)
    classes: dict[object, int] = {}

    def encode(labels: Sequence[str], codes: Codes) -> Codes:
        keys = [label_key(x) if positive is None else label_key(x) == positive for x in labels]
        return np.array([*(classes.setdefault(key, len(classes)) for key in keys), -1])[codes]

    said = np.array([encode(x.rules.outcomes, x.decisions.outcome) for x in found])
    couples = list(combinations(range(len(found)), 2))
    means = {name: np.zeros((len(covered), len(MEASURES))) for name in ("cells", *_WEIGHTED)}
    features = {name: np.zeros(len(covered)) for name in grid.axes}
    pairs, chances = [], []
    for i, j in couples:
        comparison = Comparison(grid, found[i], found[j])
        for weighting, total in means.items():
            total += comparison.by_row(weighting) / len(couples)
        for name in features:
            features[name] += comparison.by_feature[name] / len(couples)
        chances.append(_chance(grid, found[i], found[j], covered, sample.seed))
        pairs.append(
            {
                "first": found[i].rules.name,
                "second": found[j].rules.name,
                "similarity": sample.measures(comparison.by_row(), covered),
                "outcome_agreement": sample.share(said[i] == said[j], covered),
                "chance": dict(zip(MEASURES, chances[-1], strict=True)),
            }
        )
    agree, all_right = (said == said[0]).all(axis=0), None
    if truth is not None:
        right = covered & agree & (said[0] == encode(truth.categories, truth.codes))
        all_right = sample.measures(means["cells"], right, "no patient is got right by every set")
    by_rule = {}
    for position, name in enumerate(found[0].rules.rule_names):
        rows = covered & (found[0].decisions.rule == position)
        by_rule[name] = {
            "similarity": sample.measures(means["cells"], rows, "it decides no covered patient"),
            "outcome_agreement": sample.share(agree, rows),
        }
    return {
        "coverage": sample.share(covered, np.full(len(covered), True)),
        "missing_truth": None if truth is None else (covered & (truth.codes < 0)).sum(),
        "similarity": sample.measures(means["cells"], covered),
        "similarity_all_right": all_right,
        "weighted": {name: sample.measures(means[name], covered) for name in _WEIGHTED},
        "outcome_agreement": sample.share(agree, covered),
        "chance": dict(zip(MEASURES, np.mean(chances, axis=0), strict=True)),
        "pairs": pairs,
        "by_feature": {name: sample.mean(values, covered) for name, values in features.items()},
        "by_rule": by_rule,
    }


def _chance(grid: Grid, first: Explanations, second: Explanations, rows: Mask, seed: int) -> Floats:
    """The ``MEASURES`` when one set's explanations are shuffled among the patients."""
    patients = np.flatnonzero(rows)
    if len(patients) == 0:
        return np.full(len(MEASURES), np.nan)
    repeated = np.tile(patients, -(-_SHUFFLED_ROWS // len(patients)))
    shuffled = np.random.default_rng(seed).permutation(repeated)
    return Comparison(grid, first.take(repeated), second.take(shuffled)).by_row().mean(axis=0)
