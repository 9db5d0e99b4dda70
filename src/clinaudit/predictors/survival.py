"""A fitted lifelines or scikit-survival model, as a classifier of the event by a horizon."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.pipeline import Pipeline

from clinaudit._typing import Floats
from clinaudit.errors import InputError, option, quoted
from clinaudit.predictors.base import as_input_error
from clinaudit.predictors.categories import Categories
from clinaudit.predictors.estimator import EstimatorPredictor

LIFELINES, SKSURV = "lifelines", "sksurv"
_CELLS = 5_000_000  # scikit-survival gives each row's whole curve, so rows go in blocks
_OTHER_UNITS = 50  # follow-up this many times the horizon suggests days against years


def is_survival_model(model: object) -> bool:
    """Whether a model, or the last step of its pipeline, comes from either library."""
    return _library(_unwrapped(model)[1]) is not None


class SurvivalPredictor(EstimatorPredictor):
    """Gives 1 − S(horizon) as the probability of class 1."""

    decides = False

    def __init__(self, model: Any, name: str, horizon: float | None, competing: bool) -> None:
        subject = f"Model {quoted(name)}"
        if horizon is None:
            raise InputError(
                f"{subject} predicts the time to an event, so it has a risk only at a horizon. "
                f"Give {option('time')}, {option('event')} and {option('horizon')} in place of "
                f"{option('truth')}."
            )
        self.name, self.classes, self._horizon = name, [0, 1], horizon
        self._steps, self._final = _unwrapped(model)
        if not hasattr(self._final, "predict_survival_function"):
            raise InputError(
                f"{subject} is a {type(self._final).__name__}, which gives no survival curve for "
                "each patient, and so no risk. Give a fitted model that has "
                "predict_survival_function, such as a Cox model."
            )
        with as_input_error(f"{subject} cannot be used"):
            self._times = _training_times(self._final)
            if _library(self._final) == LIFELINES and not self._steps:
                self._model, self._takes_category_type = model, False
                self.columns, self.categories = _lifelines_inputs(self._final)
                others = {*self.categories, *_strata(self._final)}
                self._numeric = {name for name in self.columns if name not in others}
            else:
                self._trace_inputs(_searched(model))
        self.cautions += self._check_horizon(subject)
        if competing:
            self.cautions += (
                f"{subject} knows one kind of event, and its risk is 1 − survival. If it was "
                "trained with competing events as censored, that overstates the risk, since it "
                "assumes that nobody has one first. Its calibration shows by how much. For a "
                f"cumulative incidence, give a column in {option('risks')}.",
            )

    def _check_horizon(self, subject: str) -> tuple[str, ...]:
        longest = float(self._times.max())
        learnt = (
            f"{subject} was trained on follow-up times of up to about {float(f'{longest:.2g}'):g}, "
            f"and the horizon is {self._horizon:g}. Both must be in the same units."
        )
        if self._horizon <= longest:
            return (learnt,) if longest > _OTHER_UNITS * self._horizon else ()
        if hasattr(self._final, "_cumulative_hazard"):  # Only lifelines' parametric models have it.
            return (f"{learnt} Its risks are extrapolated.",)
        raise InputError(f"{learnt} It has no risk for a time beyond its training.")

    def _answer(self, frame: pd.DataFrame) -> tuple[ArrayLike, ArrayLike]:
        rows = self._rows(frame)
        for step in self._steps:
            rows = step.transform(rows)
        survival = (self._lifelines if _library(self._final) == LIFELINES else self._sksurv)(rows)
        return 1 * (1 - survival >= 0.5), np.column_stack([survival, 1 - survival])

    def _lifelines(self, rows: Any) -> Floats:
        rows = pd.DataFrame(rows).reset_index(drop=True)
        # A formula would drop such rows.
        if blank := [x for x in _lifelines_inputs(self._final)[0] if rows[x].isna().any()]:
            raise ValueError(f"{quoted(blank[0])} has missing values. Impute them first")
        if hasattr(self._final, "cumulative_hazards_"):
            # Aalen's additive model ignores `times`, and its survival can exceed 1.
            curves = self._final.predict_survival_function(rows).clip(upper=1)
            return self._at_horizon(curves.to_numpy().T, curves.index.to_numpy())
        curves = self._final.predict_survival_function(rows, times=[self._horizon])
        # A stratified model answers stratum by stratum, not in the order of the rows.
        return curves.iloc[0].reindex(rows.index).to_numpy(dtype=float)

    def _sksurv(self, rows: Any) -> Floats:
        size, predict = max(1, _CELLS // len(self._times)), self._final.predict_survival_function
        blocks = (rows[start : start + size] for start in range(0, rows.shape[0], size))
        return np.concatenate(
            [self._at_horizon(predict(x, return_array=True), self._times) for x in blocks]
        )

    def _at_horizon(self, curves: Floats, times: Floats) -> Floats:
        """The height of step functions, given as rows × times; each starts at 1."""
        steps = np.searchsorted(times, self._horizon, side="right")
        return curves[:, steps - 1].copy() if steps else np.ones(len(curves))


def _unwrapped(model: Any) -> tuple[list[Any], Any]:
    """The transformers that rows pass through, and the model at the end of them."""
    model = _searched(model)
    if not isinstance(model, Pipeline):
        return [], model
    steps, final = _unwrapped(model.steps[-1][1])
    return [x for _, x in model.steps[:-1] if x not in (None, "passthrough")] + steps, final


def _searched(model: Any) -> Any:
    """The model inside a search, and inside the wrapper that gives the search its score."""
    model = getattr(model, "best_estimator_", model)
    is_scorer = type(model).__module__ == "sksurv.metrics"
    return getattr(model, "estimator_", model) if is_scorer else model


def _library(model: object) -> str | None:
    packages = {parent.__module__.partition(".")[0] for parent in type(model).__mro__}
    return next((x for x in (LIFELINES, SKSURV) if x in packages), None)


def _training_times(model: Any) -> Floats:
    times = getattr(model, "durations" if _library(model) == LIFELINES else "unique_times_", None)
    if times is None:
        raise ValueError("it is not fitted, or was fitted without a baseline survival curve")
    return np.asarray(times, dtype=float)


def _lifelines_inputs(model: Any) -> tuple[list[str], dict[str | int, Categories]]:
    """The columns behind its covariates, formulas and strata, and the categories that it knows."""
    columns: list[str] = []
    categories: dict[str | int, Categories] = {}
    for inputs in model.regressors.mappings.values():
        if isinstance(inputs, list):
            columns += [name for name in inputs if name != "Intercept"]
            continue
        columns += sorted(map(str, inputs.required_variables))
        for term, (_, state) in inputs.encoder_state.items():
            name = term.removeprefix("C(").removesuffix(")").partition(",")[0].strip("` ")
            if "categories" in state and name in columns:
                categories.setdefault(name, Categories()).add(list(state["categories"]))
    return list(dict.fromkeys([*columns, *_strata(model)])), categories


def _strata(model: object) -> list[str]:
    strata = getattr(model, "strata", None) or []
    return [strata] if isinstance(strata, str) else strata
