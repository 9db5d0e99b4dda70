"""What an audit returns."""

import json
from collections.abc import Iterator

import pandas as pd

from clinaudit.errors import InputError, quoted, suggestion
from clinaudit.metrics import Family, MetricEstimates
from clinaudit.results import Result, estimates_table
from clinaudit.results.audit import AuditData
from clinaudit.results.audit_decisions import GroupFigures
from clinaudit.rules.loading import parse_protocol
from clinaudit.rules.ruleset import RuleSet
from clinaudit.stats import Estimate


class AuditResult(Result[AuditData]):
    """What `audit` found: a mapping with the keys of its JSON, and its figures as tables.

    Most tables have a row for each estimate. Their columns are its `value`, the 95% interval from
    `low` to `high`, its counts `k` of `n`, and the `reason` if it is undefined. Under
    censoring, `value` is weighted, while `k` and `n` count real patients of known outcome.

    Examples
    --------
    >>> from clinaudit import audit
    >>> table = {"died": [1, 1, 0, 0], "triage": [1, 1, 0, None], "model": [1, 0, 0, 0]}
    >>> result = audit(table, protocol_column="triage", truth="died", predictions="model")
    >>> float(result.relative.loc[("model", "sensitivity"), "value"])
    0.5
    """

    KIND = "audit"

    @property
    def performance(self) -> pd.DataFrame:
        """Each model's accuracy, sensitivity and the like, against the truth."""
        return self._by_model("performance")

    @property
    def relative(self) -> pd.DataFrame:
        """Each model's relative accuracy, sensitivity and specificity."""
        return self._by_model("relative")

    @property
    def changes(self) -> pd.DataFrame:
        """For each model, the patients kept, newly wrong, fixed, still wrong and uncovered."""
        counts = {name: model["changes"] for name, model in self.data["models"].items()}
        return pd.DataFrame.from_dict(counts, orient="index").rename_axis("model")

    @property
    def explanations(self) -> pd.DataFrame:
        """The fidelity of each model's rules, and their similarity to the protocol's."""
        rows: dict[tuple[str, ...], Estimate] = {}
        for name, model in self.data["models"].items():
            explanation = model["explanation"]
            for key in ("fidelity", "fidelity_f1", "outcome_agreement"):
                rows[name, key] = explanation[key]
            rows |= {(name, measure): x for measure, x in explanation["similarity"].items()}
            rows[name, "xnor_by_chance"] = explanation["chance"]["xnor"]
        return estimates_table(rows, ["model", "metric"])

    @property
    def groups(self) -> pd.DataFrame:
        """Each model's figures in each subgroup."""
        rows = {
            (name, column, value, metric): estimate
            for name, model in self.data["models"].items()
            for column, values in model["groups"].items()
            for value, group in values.items()
            for metric, estimate in [
                ("coverage", group["coverage"]),
                *_metrics(group),
                *_calibration(group),
            ]
        }
        return estimates_table(rows, ["model", "column", "group", "metric"])

    @property
    def comparisons(self) -> pd.DataFrame:
        """For each pair of models, the first one's figures minus the second's."""
        rows = {
            (pair["first"], pair["second"], metric): estimate
            for pair in self.data["comparisons"]
            for metric, estimate in [*_metrics(pair), *pair["similarity"].items()]
        }
        return estimates_table(rows, ["first", "second", "metric"])

    @property
    def cases(self) -> pd.DataFrame:
        """One row for each patient and model. It holds patient data, and is never saved."""
        if "cases" not in self._attachments:
            raise InputError("This result has no case list. Run audit(..., cases=True).")
        return self._attachments["cases"]

    def rules(self, model: str) -> RuleSet:
        """The rules that explain a model. They can be applied, printed and saved.

        Parameters
        ----------
        model : str
            The model's name in this audit.

        Returns
        -------
        RuleSet
            The rules that were extracted from its decisions, or supplied for it.

        Raises
        ------
        InputError
            If there is no such model, or it has no rules.
        """
        if model not in self.data["models"]:
            raise InputError(f"No model {quoted(model)}. {suggestion(model, self['models'])}")
        explanation = self.data["models"][model]["explanation"]
        if explanation["definition"] is None:
            raise InputError(f"{quoted(model)} has no rules: {explanation['fidelity']['reason']}.")
        return parse_protocol(json.dumps(explanation["definition"], ensure_ascii=False))

    def _by_model(self, family: Family) -> pd.DataFrame:
        models = self.data["models"].items()
        rows = {(name, key): x for name, model in models for key, x in model[family].items()}
        return estimates_table(rows, ["model", "metric"])


def _calibration(group: GroupFigures) -> Iterator[tuple[str, Estimate]]:
    if calibration := group.get("calibration"):
        if "observed_expected" in calibration:
            yield "observed_expected", calibration["observed_expected"]
        yield "calibration_intercept", calibration["intercept"]
        yield "calibration_slope", calibration["slope"]


def _metrics(figures: MetricEstimates) -> Iterator[tuple[str, Estimate]]:
    yield from figures["performance"].items()
    yield from ((f"relative_{name}", x) for name, x in figures["relative"].items())
