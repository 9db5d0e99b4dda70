"""Explanation similarity between rule sets."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd

from clinaudit._typing import Codes, Floats, Mask
from clinaudit.cohort.checks import refuse_truth_as, truth_leak
from clinaudit.cohort.labels import typo_cautions
from clinaudit.cohort.patients import ROLE, identify_patients
from clinaudit.errors import InputError, listing, quoted
from clinaudit.files import StrPath, sha256
from clinaudit.results import Result, estimates_table
from clinaudit.results.rules import Measures
from clinaudit.results.similarity import Agreement, ComparedRuleSet, PairAgreement, SimilarityData
from clinaudit.rules.evaluation.explanations import Explanations, explain
from clinaudit.rules.evaluation.ranges import Ranges
from clinaudit.rules.evaluation.wording import Wording
from clinaudit.rules.language.mapping import OutcomeMap, check_outcomes, mapped
from clinaudit.rules.loading import distinct_names, load_protocol
from clinaudit.rules.ruleset import RuleSet
from clinaudit.rules.similarity.alignment import bind_together, shared_view
from clinaudit.rules.similarity.grid import MEASURES, WEIGHTINGS, Comparison, Grid
from clinaudit.stats import Estimate, mean_of, proportion_of, undefined
from clinaudit.stats.seeds import check_seed
from clinaudit.tables import MissingValues, find_column, label_key, open_table, to_labels

MAX_RULE_SETS = 30

_SHUFFLED_ROWS = 50_000
_NOBODY = "no patient is covered by every rule set"
_NOBODY_BY_RULE = "it decides no covered patient"


class SimilarityResult(Result[SimilarityData]):
    """What `similarity` found: how alike the reasons and the outcomes of rule sets are."""

    KIND = "similarity"

    @property
    def measures(self) -> pd.DataFrame:
        """The four measures, averaged over pairs: plain, weighted, and on those all get right."""
        views = {"cells": self.data["similarity"], **self.data["weighted"]}
        views["all_right"] = self.data["similarity_all_right"] or {}
        rows = {(view, name): x for view, measures in views.items() for name, x in measures.items()}
        return estimates_table(rows, ["view", "measure"])

    @property
    def pairs(self) -> pd.DataFrame:
        """The four measures and the outcome agreement of each pair of rule sets."""
        rows = {
            (pair["first"], pair["second"], name): x
            for pair in self.data["pairs"]
            for name, x in [
                *pair["similarity"].items(),
                ("outcome_agreement", pair["outcome_agreement"]),
            ]
        }
        return estimates_table(rows, ["first", "second", "measure"])


def similarity(
    data: object,
    rule_sets: Sequence[StrPath | RuleSet],
    *,
    truth: str | None = None,
    positive: object = None,
    patient: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    missing: MissingValues = None,
    outcome_map: OutcomeMap | None = None,
    random_state: int = 0,
) -> SimilarityResult:
    """How alike the reasons of two or more rule sets are, on the patients whom all cover.

    Each feature is cut into cells at the thresholds of all the sets, and a patient's explanation
    is the 0/1 vector of the cells that their deciding region allows. For vectors a and b, XNOR is
    the share of matching cells, Jaccard `a·b / (Σa + Σb − a·b)`, Dice `2a·b / (Σa + Σb)` and
    cosine `a·b / √(Σa Σb)`, averaged over patients and over pairs of sets.

    Each runs from 0 to 1, where 1 is the same region for everyone. They ignore outcomes and depend
    on the cells, so read them beside `outcome_agreement` and `chance`, and never subtract the
    figures of two calls.

    Parameters
    ----------
    data : path or table
        A CSV, Excel or Parquet file, or a pandas, Polars or Arrow table.
    rule_sets : sequence of path or RuleSet
        From 2 to 30 protocols or extracted rule sets.
    truth : str, optional
        The column of true outcomes, to add the figures for patients whom all get right.
    positive : label, optional
        Set this outcome against all others.
    patient : str, optional
        The column that identifies patients with several rows, who are then resampled whole.
    sheet : str, optional
        The sheet to read, if `data` is a workbook.
    encoding : str, optional
        The encoding of `data`, such as `cp1252`, if it is not UTF-8.
    missing : str or list of str, optional
        Cells to read as missing in every column, such as `UNK` or `-99`.
    outcome_map : dict, optional
        What a protocol's outcomes mean in the truth's labels: `{"poor": 1, "fair": "abstain"}`.
    random_state : int, default 0
        The seed of the bootstrap, and of the shuffle behind `chance`.

    Returns
    -------
    SimilarityResult
        The measures with 95% intervals. They are undefined when no patient is covered by every set.

    Examples
    --------
    >>> from clinaudit import parse_protocol
    >>> text = "format: 1\\nrules: [{if: BMI >= %d, then: 1}]\\notherwise: 0"
    >>> sets = [parse_protocol(text % cut) for cut in (25, 30)]
    >>> round(similarity({"BMI": [20, 35]}, sets)["similarity"]["xnor"]["value"], 2)
    0.67
    """
    seed = check_seed(random_state)
    if isinstance(rule_sets, str | Path | RuleSet) or not 2 <= len(rule_sets) <= MAX_RULE_SETS:
        raise InputError(f"Give a list of 2 to {MAX_RULE_SETS} rule sets to compare.")
    loaded = [load_protocol(source) for source in rule_sets]
    check_outcomes(outcome_map, [outcome for rules in loaded for outcome in rules.outcomes])
    loaded = [mapped(rules, outcome_map) for rules in loaded]
    table = open_table(data, sheet=sheet, encoding=encoding, missing=missing).with_identifiers(
        patient
    )
    named = [replace(x, name=k) for x, k in zip(loaded, _names(loaded, rule_sets), strict=True)]
    sets = bind_together(named, table.columns, table.name)
    truth, patient = (
        x and find_column(table.columns, x, role=role, source=table.name)
        for x, role in ((truth, "the truth"), (patient, ROLE))
    )
    refuse_truth_as(ROLE, patient, truth)
    read = [name for rules in sets for name in rules.columns]
    frame = table.read([*read, *filter(None, (truth, patient))] or table.columns[:1])
    grid = Grid(sets, shared_view(sets, frame, table.name))
    explained = []
    cautions: list[str] = []
    for rules in sets:
        columns = rules.view(frame, table.name)
        explained.append(explain(rules, columns))
        cautions += Ranges.of(rules, columns).cautions(rules, table.columns)
    labels = to_labels(frame[truth]) if truth else None
    cautions += _label_cautions(sets, labels, positive)
    leaks = (truth_leak(f"The protocol {quoted(x.name)}", x.columns, truth) for x in sets)
    cautions += filter(None, leaks)
    patients = identify_patients(frame[patient]) if patient else None
    cautions += patients.cautions if patients else []
    estimator = _Estimator(patients.codes if patients else None, seed)
    files = [Path(x) for x in rule_sets if not isinstance(x, RuleSet)]
    inputs = zip(distinct_names([x.name for x in files]), map(sha256, files), strict=True)
    encode = partial(_class_codes, {}, label_key(positive))
    outcomes = np.array([encode(x.rules.outcomes, x.decisions.outcome) for x in explained])
    pairs = _Pairs(grid, explained, outcomes, estimator)
    covered, scores, same = pairs.covered, pairs.by_row["cells"], (outcomes == outcomes[0]).all(0)
    all_right = None
    if labels is not None:
        right = covered & same & (outcomes[0] == encode(labels.categories, labels.codes))
        all_right = estimator.measures(scores, right, "no patient is got right by every set")
    rule = explained[0].decisions.rule
    figures: SimilarityData = {
        "seed": seed,
        "inputs": table.sha256 | dict(inputs),
        "truth": truth,
        "positive": None if positive is None else str(positive),
        "patient": patient,
        "rows": len(frame),
        "rule_sets": [_describe(*x, estimator) for x in zip(explained, loaded, strict=True)],
        "grid": grid.cells(patients.codes if patients else None),
        "coverage": estimator.share(covered, np.full(len(covered), True)),
        "missing_truth": None if labels is None else int((covered & (labels.codes < 0)).sum()),
        **estimator.agreement(scores, same, covered),
        "similarity_all_right": all_right,
        "weighted": {
            name: estimator.measures(pairs.by_row[name], covered) for name in WEIGHTINGS[1:]
        },
        "chance": dict(zip(MEASURES, pairs.chance, strict=True)),
        "pairs": pairs.figures,
        "by_feature": {name: estimator.mean(x, covered) for name, x in pairs.by_feature.items()},
        "by_rule": {
            name: estimator.agreement(scores, same, covered & (rule == i), _NOBODY_BY_RULE)
            for i, name in enumerate(sets[0].rule_names)
        },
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


def _class_codes(
    classes: dict[object, int], positive: str | None, labels: Sequence[str], codes: Codes
) -> Codes:
    """Codes of `labels` as codes of `classes`, which grows. A `positive` leaves two classes."""
    keys = [label_key(x) if positive is None else label_key(x) == positive for x in labels]
    return np.array([*(classes.setdefault(key, len(classes)) for key in keys), -1])[codes]


def _label_cautions(
    sets: list[RuleSet], truth: pd.Categorical | None, positive: object
) -> Iterator[str]:
    if truth is not None:
        yield from typo_cautions(truth.categories, positive)
    side = quoted(sets[0].name) if truth is None else "the truth"
    known = sets[0].outcomes if truth is None else list(truth.categories)
    keys = set(map(label_key, known))
    if positive is not None and label_key(positive) not in keys:
        raise InputError(f"{quoted(positive)} is not among the labels of {side}: {listing(known)}.")
    for rules in sets:
        unknown = [x for x in rules.outcomes if label_key(x) not in keys]
        if unknown and (
            positive is None or label_key(positive) not in map(label_key, rules.outcomes)
        ):
            message = (
                f"{quoted(rules.name)} gives {listing(unknown)}, which {side} never uses "
                f"(its labels: {listing(known)}). If they mean the same, spell them alike."
            )
            if truth is not None and unknown == rules.outcomes:
                raise InputError(message)
            yield message


@dataclass(frozen=True)
class _Estimator:
    """Estimates over chosen rows, resampling whole patients where they are known."""

    clusters: Codes | None
    seed: int

    def share(self, hits: Mask, rows: Mask) -> Estimate:
        return proportion_of(hits[rows], _NOBODY, clusters=self._of(rows), seed=self.seed)

    def mean(self, values: Floats, rows: Mask, reason: str = _NOBODY) -> Estimate:
        x = values[rows]
        if np.isnan(x).any():
            return undefined("the rule sets test no feature that varies", n=len(x))
        return mean_of(x, reason, clusters=self._of(rows), bounds=(0, 1), seed=self.seed)

    def measures(self, scores: Floats, rows: Mask, reason: str = _NOBODY) -> Measures:
        return {name: self.mean(scores[:, i], rows, reason) for i, name in enumerate(MEASURES)}

    def agreement(self, scores: Floats, same: Mask, rows: Mask, reason: str = _NOBODY) -> Agreement:
        similarity = self.measures(scores, rows, reason)
        return {"similarity": similarity, "outcome_agreement": self.share(same, rows)}

    def _of(self, rows: Mask) -> Codes | None:
        return None if self.clusters is None else self.clusters[rows]


def _describe(
    explained: Explanations, as_loaded: RuleSet, estimator: _Estimator
) -> ComparedRuleSet:
    words, rule = Wording(explained.rules), explained.decisions.rule
    return {
        "name": explained.rules.name,
        "source": as_loaded.source,
        "hash": as_loaded.hash,
        "coverage": estimator.share(explained.covered, np.full(len(rule), True)),
        "notes": list(words.preamble()),
        "rules": [{**row, "n": int((rule == i).sum())} for i, row in enumerate(words.rule_rows())],
    }


class _Pairs:
    """Compares every two rule sets on the rows that all of them cover.

    `by_row` (for each weighting), `by_feature` and `chance` are means over the pairs.
    """

    def __init__(
        self, grid: Grid, explained: Sequence[Explanations], outcomes: Codes, estimator: _Estimator
    ) -> None:
        self.covered = covered = np.all([x.covered for x in explained], axis=0)
        self.by_row = {name: np.zeros((len(covered), len(MEASURES))) for name in WEIGHTINGS}
        self.by_feature = {name: np.zeros(len(covered)) for name in grid.axes}
        self.chance = np.zeros(len(MEASURES))
        self.figures: list[PairAgreement] = []
        pairs = list(combinations(range(len(explained)), 2))
        for i, j in pairs:
            comparison = Comparison(grid, explained[i], explained[j])
            for weighting, total in self.by_row.items():
                total += comparison.by_row(weighting) / len(pairs)
            for name in self.by_feature:
                self.by_feature[name] += comparison.by_feature[name] / len(pairs)
            chance, weighted_chance = _chance(
                grid, explained[i], explained[j], covered, estimator.seed
            )
            self.chance += chance / len(pairs)
            self.figures.append(
                {
                    "first": explained[i].rules.name,
                    "second": explained[j].rules.name,
                    **estimator.agreement(comparison.by_row(), outcomes[i] == outcomes[j], covered),
                    "chance": dict(zip(MEASURES, chance, strict=True)),
                    "by_patients": {
                        "xnor": estimator.mean(comparison.by_row("patients")[:, 0], covered),
                        "chance": weighted_chance[0],
                    },
                }
            )


def _chance(grid: Grid, first: Explanations, second: Explanations, rows: Mask, seed: int) -> Floats:
    """The ``MEASURES`` when one set's explanations are shuffled among the patients.

    The first row counts each cell once, and the second weighs it by its patients.
    """
    patients = np.flatnonzero(rows)
    if len(patients) == 0:
        return np.full((2, len(MEASURES)), np.nan)
    # A small table is repeated, so that one shuffle pairs enough rows to give a stable mean.
    repeated = np.tile(patients, -(-_SHUFFLED_ROWS // len(patients)))
    shuffled = np.random.default_rng(seed).permutation(repeated)
    comparison = Comparison(grid, first.take(repeated), second.take(shuffled))
    return np.array([comparison.by_row(x).mean(axis=0) for x in ("cells", "patients")])
