"""The rule set: a clinical protocol, or the rules extracted from a model."""

import hashlib
import io
import json
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from ruamel.yaml import YAML

from clinaudit.documents import MAX_BYTES
from clinaudit.errors import ClinauditWarning, InputError, quoted
from clinaudit.files import StrPath, write_together
from clinaudit.rules.evaluation.columns import Columns
from clinaudit.rules.evaluation.decisions import Decisions, decide
from clinaudit.rules.evaluation.explanations import explain
from clinaudit.rules.evaluation.ranges import Ranges
from clinaudit.rules.evaluation.reasons import reasons
from clinaudit.rules.evaluation.wording import Wording
from clinaudit.rules.language.mapping import OutcomeMap, check_outcomes, mapped
from clinaudit.rules.language.rulebase import Rule, RuleBase
from clinaudit.rules.language.schema import MAX_RULES
from clinaudit.rules.language.tokens import MAX_LENGTH
from clinaudit.tables import label_key, open_table

# Stored models name `Rule` in this module.
__all__ = ["Rule", "RuleSet"]


@dataclass(frozen=True, repr=False)
class RuleSet(RuleBase):
    """Rules that give each patient an outcome, or abstain.

    Get one from `load_protocol`, `parse_protocol`, `extract_rules` or `rules_from_tree`.
    `str()` puts it in plain language. Members that are not documented here are internal.

    Attributes
    ----------
    name : str
        Its title in reports.
    outcomes : list of str
        The labels that it can give.
    labels : dict of str to str
        The words that reports use for coded outcomes, from the file's `labels`.

    Examples
    --------
    >>> from clinaudit import parse_protocol
    >>> rules = parse_protocol("format: 1\\nrules: [{if: BMI >= 30, then: obese}]")
    >>> rules.apply({"BMI": [35, 22]})["outcome"].tolist()
    ['obese', None]
    """

    def apply(self, data: object) -> pd.DataFrame:
        """Decide each row of a table.

        Parameters
        ----------
        data : path, table or dict
            A CSV, Excel or Parquet file; a pandas, Polars or Arrow table; or one patient as a
            dictionary. Columns are found by name, whatever their letter case.

        Returns
        -------
        pandas.DataFrame
            Each row's `outcome` and the `rule` that gave it; both are missing where it abstains.
            A DataFrame's own index is kept.
        """
        return self._apply(data, explained=False)

    def explain(self, data: object) -> pd.DataFrame:
        """Decide each row of a table, and say why.

        Parameters
        ----------
        data : path, table or dict
            A CSV, Excel or Parquet file; a pandas, Polars or Arrow table; or one patient as a
            dictionary. Columns are found by name, whatever their letter case.

        Returns
        -------
        pandas.DataFrame
            The columns of `apply`, each row's `reason` in words, each score's points by item, and
            each formula's value.
        """
        return self._apply(data, explained=True)

    def to_yaml(self) -> str:
        """The text of a protocol file that decides every row as this rule set does."""
        writer, text = YAML(typ="safe", pure=True), io.StringIO()
        writer.width, writer.allow_unicode = 100_000, True
        writer.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
        writer.dump(self.to_dict(), text)
        return text.getvalue()

    def save(self, path: StrPath) -> None:
        """Write a protocol file, which `load_protocol` reads back.

        Parameters
        ----------
        path : path
            The file to write. It is replaced whole or not at all.
        """
        text = self.to_yaml()
        longest = max((len(str(rule.condition)) for rule in self.rules), default=0)
        if len(self.rules) > MAX_RULES or len(text.encode()) > MAX_BYTES or longest > MAX_LENGTH:
            raise InputError(
                f"{quoted(self.name)} is too large to be read back: a protocol file holds at most "
                f"{MAX_RULES:,} rules in {MAX_BYTES:,} bytes, and {MAX_LENGTH:,} characters in a "
                "condition. Use fewer leaves."
            )
        write_together(Path(path).parent, {Path(path).name: text})

    @cached_property
    def hash(self) -> str:
        """SHA-256 of what decides patients. Titles, units, comments and layout do not count."""
        meaning = {
            "rules": [(str(rule.condition), label_key(rule.outcome)) for rule in self.rules],
            "otherwise": label_key(self.otherwise),
            "ordered": self.ordered,
            "eligible": self.eligible and str(self.eligible),
            "features": sorted(
                (x.feature.casefold(), sorted(map(str, x.missing)), str(x.formula))
                for x in self.declared
                if x.missing or x.formula
            ),
            "scores": [
                (score.name, [([x.to_dict() for x in i.axes], i.table) for i in score.items])
                for score in self.scores
            ],
        }
        text = json.dumps(meaning, ensure_ascii=False).casefold()
        return hashlib.sha256(text.encode()).hexdigest()

    def __str__(self) -> str:
        return Wording(self).document()

    def __repr__(self) -> str:
        return f"<RuleSet {self.name!r}: {len(self.rule_names)} rules>"

    def mapped(self, outcome_map: OutcomeMap | None) -> Self:
        """This rule set with its outcomes restated as other labels, or as abstentions. Internal."""
        restated = mapped(self, outcome_map)
        check_outcomes(outcome_map, self.outcomes)
        return restated

    def view(self, frame: pd.DataFrame, source: str = "The table") -> Columns:
        """A table as this bound rule set, and any extracted under it, reads it. Internal."""
        return Columns(frame, self.declared, self.scores, self.categorical, source)

    def report(self, columns: Columns, *, explained: bool = False) -> pd.DataFrame:
        """The table of `apply`, or of `explain`, for a view. Internal."""
        if not explained:
            return self.decision_table(decide(self, columns), columns)
        explanations = explain(self, columns)
        return pd.concat(
            [self.decision_table(explanations.decisions, columns), reasons(explanations, columns)],
            axis=1,
        )

    def decision_table(self, decisions: Decisions, columns: Columns) -> pd.DataFrame:
        """Decisions as each row's `outcome` and `rule`, by name. Internal."""
        table = {
            "outcome": np.array([*self.outcomes, None], dtype=object)[decisions.outcome],
            "rule": np.array([*self.rule_names, None], dtype=object)[decisions.rule.clip(-1)],
        }
        return pd.DataFrame(table, index=columns.frame.index, dtype=object)

    def _apply(self, data: object, *, explained: bool) -> pd.DataFrame:
        if isinstance(data, Mapping) and all(map(pd.api.types.is_scalar, data.values())):
            data = {name: [value] for name, value in data.items()}
        table = open_table(data)
        rules = self.bind(table.columns, table.name)
        columns = rules.view(table.read(rules.columns or table.columns[:1]), table.name)
        for caution in Ranges.of(rules, columns).cautions(rules, table.columns):
            warnings.warn(caution, ClinauditWarning, stacklevel=3)
        index = data.index if isinstance(data, pd.DataFrame) else pd.RangeIndex(columns.n)
        return rules.report(columns, explained=explained).set_axis(index)
