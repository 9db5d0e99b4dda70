"""What the protocol would say of each patient at each value of one feature."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from clinaudit._typing import Codes, Floats, Mask
from clinaudit.adherence.conditions.covariates import normal_scores
from clinaudit.cohort.labels import Classes
from clinaudit.rules.evaluation.columns import TRUE, UNKNOWN, Columns
from clinaudit.rules.evaluation.decisions import decide
from clinaudit.rules.language.conditions import Atom, Compare, Missing, by_feature
from clinaudit.rules.ruleset import RuleSet
from clinaudit.stats.grouping import distinct_rows

_MAX_BANDS = 24


@dataclass(frozen=True)
class Bands:
    """The ranges or sets of a feature's values that the protocol tells apart.

    ``index`` is each row's band, or -1 for a missing value that no rule asks about. ``examples``
    holds a row of each band, in the order of their values, with a missing one last.
    """

    feature: str
    tests: list[Atom]
    values: Floats
    index: Codes
    examples: Codes

    @property
    def is_ordered(self) -> bool:
        """Whether the protocol cuts the feature as a number, and names no single value."""
        return {type(test) for test in self.tests} - {Missing} == {Compare}


@dataclass(frozen=True)
class Switch:
    """Whether the protocol would give ``outcome``, as rows × bands of a feature.

    With ``rules_out``, it is whether the protocol would not clear the patient of it. Rows share
    one of ``cells`` if they agree in the bands of all the protocol's other features.
    """

    bands: Bands
    outcome: int
    rules_out: bool
    table: Mask
    cells: Codes

    def given(self, decisions: Codes) -> Mask:
        """Whether each of the protocol's decisions counts as giving the outcome."""
        return decisions != 0 if self.rules_out else decisions == self.outcome

    @property
    def decisive(self) -> Mask:
        """The rows for which the feature decides. This rests on their other features alone."""
        return (self.table != self.table[:, :1]).any(axis=1) & (self.bands.index >= 0)

    @property
    def leaning(self) -> Floats:
        """For each band, from 0 to 1, how much it inclines the protocol to give the outcome."""
        shares = self.table.mean(axis=0)
        return np.asarray((shares - shares.min()) / (np.ptp(shares) or 1))

    @property
    def trend(self) -> Floats:
        """Each row's value, signed in the protocol's direction; its leaning if there is none."""
        steps, bands = np.diff(self.leaning), self.bands
        one_way = (steps >= 0).all() or (steps <= 0).all()
        if one_way and bands.tests and all(isinstance(test, Compare) for test in bands.tests):
            return np.sign(steps.sum()) * normal_scores(bands.values)
        return self.leaning[bands.index]


def find_bands(protocol: RuleSet, columns: Columns) -> dict[str, Bands]:
    """The bands of each feature that a rule or a score's item tests."""
    tests = by_feature(protocol.atoms(eligibility=False))
    tests = {name: atoms for name, atoms in tests.items() if name not in protocol.total_names}
    # A column that is added to a score has no cuts of its own, so each value is a band.
    added = columns.recorded_behind(protocol.total_names)
    return {
        name: _bands(name, tests.get(name, []), columns) for name in dict.fromkeys([*tests, *added])
    }


def _bands(name: str, tests: list[Atom], columns: Columns) -> Bands:
    values = columns.values(name)
    missing = np.isnan(values)
    # A value such as "<1.8" that does not settle a comparison is as good as missing.
    missing |= np.any([columns.evaluate(test) == UNKNOWN for test in tests], axis=0)
    answers = [(columns.evaluate(test) == TRUE) & ~missing for test in tests]
    answers = [missing, *(answers or [pd.factorize(values)[0] + 1])]
    values = np.where(missing, np.nan, values)
    examples, pattern = distinct_rows(answers, columns.n)
    order = np.argsort(values[examples])
    if not any(isinstance(test, Missing) for test in tests):
        order = order[~missing[examples][order]]
    # Of very many bands, neighbours are merged. The estimates lose precision, and stay valid.
    merged = np.arange(len(order)) * min(len(order), _MAX_BANDS) // max(len(order), 1)
    band = np.full(len(examples), -1)
    band[order] = merged
    first = np.unique(merged, return_index=True)[1]
    return Bands(name, tests, values, band[pattern], examples[order][first])


def find_switches(
    protocol: RuleSet, classes: Classes, columns: Columns, bands: Mapping[str, Bands], feature: str
) -> Iterator[Switch]:
    """The outcomes that a feature decides for somebody.

    Of two classes it is the positive one or, if the feature only rules out, not being cleared.
    """
    own = bands[feature]
    if len(own.examples) < 2:
        return
    others = (x.index + 1 for name, x in bands.items() if name != feature)
    examples, cells = distinct_rows(others, columns.n)
    decisions = _supposed_decisions(protocol, classes, columns, bands, own, examples)[cells]
    if classes.positive is None:
        tables = [(code, False, decisions == code) for code in range(len(classes.names))]
    else:
        tables = [(1, False, decisions == 1), (1, True, decisions != 0)]
    for outcome, rules_out, table in tables:
        if (switch := Switch(own, outcome, rules_out, table, cells)).decisive.any():
            yield switch
            if classes.positive is not None:
                return


def _supposed_decisions(
    protocol: RuleSet,
    classes: Classes,
    columns: Columns,
    bands: Mapping[str, Bands],
    varied: Bands,
    examples: Codes,
) -> Codes:
    """Examples × bands: the class that each of these rows gets in each band of one feature."""
    size = len(varied.examples)
    rows = dict.fromkeys(bands, examples.repeat(size))
    rows[varied.feature] = np.tile(varied.examples, len(examples))
    known = {name: columns.series(name).mask(np.isnan(x.values)) for name, x in bands.items()}
    frame = pd.DataFrame({name: known[name].array.take(x) for name, x in rows.items()})
    # The frame holds the features themselves, so they need no formula or code for missing.
    view = Columns(
        frame, protocol.score_formulas, protocol.scores, columns.categorical, columns.source
    )
    return decide_all(protocol, classes, view).reshape(-1, size)


def decide_all(protocol: RuleSet, classes: Classes, columns: Columns) -> Codes:
    """Class codes for supposed patients, who count as eligible, and on whom rules may conflict."""
    decisions = decide(replace(protocol, eligible=None), columns, mark_conflicts=True)
    return classes.lookup(protocol.outcomes)[decisions.outcome]
