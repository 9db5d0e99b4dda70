"""A fitted scikit-learn classifier under a saved remedy."""

from __future__ import annotations

import copy
import warnings
from typing import Any, Self, cast

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from clinaudit._typing import Array, Codes, Floats
from clinaudit.errors import ClinauditWarning, InputError, listing, quoted, suggestion
from clinaudit.files import StrPath
from clinaudit.predictors.survival import is_survival_model
from clinaudit.remedies.at_horizon import AtHorizon
from clinaudit.remedies.remedy import REFERRED, Remedy
from clinaudit.remedies.remedy_file import RemedyFile, load_remedies, locate
from clinaudit.rules import RuleSet, load_protocol
from clinaudit.tables import label_key, match_column


class MendedClassifier(ClassifierMixin, BaseEstimator):
    """A fitted classifier whose decisions follow a remedy that `mend` saved.

    It is ready to predict, and nothing is ever refitted. The remedy and the protocol are read
    once, on first use or by `fit`, so a pickle that is made after that needs neither file.

    Parameters
    ----------
    estimator : classifier
        The fitted model or pipeline that the remedy was chosen for. A lifelines or
        scikit-survival model gives its risk at the remedy's horizon, with the labels 0 and 1.
    remedy : path
        The `remedy.yaml` that `mend` wrote, or its folder.
    protocol : path or RuleSet, optional
        Needed by the remedies that overrule or refer. `X` must then be a table that holds the
        protocol's columns, with raw values. The estimator is given only its own.
    name : str, optional
        The model's name in the file, if that holds several.

    Attributes
    ----------
    classes_ : array of shape (2,)
        The estimator's. If it has more, they are `not LABEL` and the positive `LABEL`.

    Examples
    --------
    >>> import tempfile
    >>> import pandas as pd
    >>> from sklearn.dummy import DummyClassifier
    >>> from clinaudit import mend, parse_protocol
    >>> protocol = parse_protocol("format: 1\\nrules: [{if: BMI >= 30, then: 1}]")
    >>> X, y = pd.DataFrame({"BMI": [22, 24, 26, 31, 35]}), [0, 0, 0, 1, 1]
    >>> model = DummyClassifier().fit(X, y)
    >>> result = mend(X, protocol=protocol, truth=y, predictions=model.predict(X),
    ...               choose="overrule")
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = result.save(folder)
    ...     MendedClassifier(model, folder, protocol=protocol).predict(X).tolist()
    [0, 0, 0, 1, 1]
    """

    def __init__(
        self,
        estimator: BaseEstimator,
        remedy: StrPath,
        *,
        protocol: StrPath | RuleSet | None = None,
        name: str | None = None,
    ) -> None:
        self.estimator, self.remedy, self.protocol, self.name = estimator, remedy, protocol, name

    def fit(self, X: object = None, y: object = None) -> Self:
        """Read the remedy and the protocol again. `X` and `y` are ignored."""
        self.__dict__.pop("_loaded", None)
        self._load()
        return self

    def predict(self, X: object) -> Array:
        """Each row's label. A referred patient gets the positive one; `decide` tells them apart."""
        _, final, _ = self._decide(X)
        return self._labels()[np.where(final == REFERRED, 1, final)]

    @available_if(lambda self: _gives_risks(self.estimator))
    def predict_proba(self, X: object) -> Floats:
        """The probabilities in the order of `classes_`. Only a recalibration changes them."""
        risk = self._on_model(X)[1]
        assert risk is not None
        is_positive = self.classes_ == self._labels()[1]
        return np.where(is_positive, risk[:, None], 1 - risk[:, None])

    def decide(self, X: object) -> pd.DataFrame:
        """Decide each row, and say who did.

        Parameters
        ----------
        X : table or array of shape (n, features)
            The patients.

        Returns
        -------
        pandas.DataFrame
            Each row's `outcome`, which is missing for a referral; the model's `risk`; and
            `decided_by`: `model`, `protocol` where it overruled the model, or `referral`.
        """
        own, final, risk = self._decide(X)
        by = np.select([final == REFERRED, final != own], ["referral", "protocol"], "model")
        outcome = np.array([*self._labels().tolist(), None], dtype=object)[final]
        index = X.index if isinstance(X, pd.DataFrame) else None
        table = {"outcome": pd.Series(outcome, index, object), "risk": risk, "decided_by": by}
        return pd.DataFrame(table)

    @property
    def classes_(self) -> Array:
        """The two labels."""
        own = self._own_classes()
        return own if len(own) == 2 else self._labels()

    def set_params(self, **params: object) -> Self:
        """Set parameters, as for any estimator. The files are then read again."""
        self.__dict__.pop("_loaded", None)
        return super().set_params(**params)

    def __sklearn_clone__(self) -> Self:
        # As with FrozenEstimator: a clone that forgot the model's fit would void the remedy.
        return copy.copy(self)

    def __sklearn_is_fitted__(self) -> bool:
        return is_survival_model(self.estimator) or hasattr(self.estimator, "classes_")

    def _own_classes(self) -> Array:
        is_timed = is_survival_model(self.estimator)
        return np.asarray((AtHorizon if is_timed else self.estimator).classes_)

    def _load(self) -> tuple[RemedyFile, Remedy, RuleSet | None]:
        if "_loaded" not in vars(self):
            path = locate(self.remedy)
            saved = load_remedies(path)
            self._classifier = self._as_classifier(saved, path)
            remedy = self._own_remedy(saved)
            if label_key(saved.positive) not in map(label_key, self._own_classes()):
                raise InputError(
                    f"{path} was chosen with {quoted(saved.positive)} as the positive label, but "
                    f"the estimator's labels are {listing(self._own_classes())}."
                )
            if remedy.threshold is not None and not _gives_risks(self.estimator):
                raise InputError(f"{path} sets a threshold, but the estimator gives no risks.")
            self._loaded = saved, remedy, self._protocol(saved, remedy)
        return self._loaded

    def _as_classifier(self, saved: RemedyFile, path: StrPath) -> Any:
        if is_survival_model(self.estimator):
            return AtHorizon(self.estimator, saved.horizon, path)
        if isinstance(self.estimator, BaseEstimator):
            check_is_fitted(self.estimator)
        if not hasattr(self.estimator, "classes_"):
            raise InputError(
                f"The estimator is a {type(self.estimator).__name__}, which has no `classes_`. "
                "Give a fitted classifier or survival model."
            )
        return self.estimator

    def _own_remedy(self, saved: RemedyFile) -> Remedy:
        if self.name is None and len(saved.models) == 1:
            return next(iter(saved.models.values()))
        if (name := match_column(saved.models, self.name or "")) is None:
            raise InputError(
                f"Say with `name` which model of {self.remedy} this is. "
                + suggestion(self.name or "", saved.models)
            )
        return saved.models[name]

    def _protocol(self, saved: RemedyFile, remedy: Remedy) -> RuleSet | None:
        if not remedy.consults_protocol:
            return None
        if self.protocol is None:
            raise InputError(
                f"The remedy '{remedy.remedy}' consults {quoted(saved.protocol.name)}. "
                "Give it as `protocol`."
            )
        rules = load_protocol(self.protocol).mapped(saved.protocol.map)
        for caution in saved.protocol_cautions(rules.hash, rules.rule_names, self.remedy):
            warnings.warn(caution, ClinauditWarning, stacklevel=4)
        known = set(map(label_key, self._own_classes()))
        if len(known) == 2 and not known >= set(map(label_key, rules.outcomes)):
            raise InputError(
                f"The protocol gives {listing(rules.outcomes)}, but the estimator's labels are "
                f"{listing(self._own_classes())}. Spell them alike."
            )
        return rules

    def _is_positive(self, labels: Array) -> Codes:
        """1 for the positive label, 0 for any other, and -1 for none."""
        positive, (codes, distinct) = label_key(self._load()[0].positive), pd.factorize(labels)
        return np.array([*(label_key(x) == positive for x in distinct), -1], np.int8)[codes]

    def _labels(self) -> Array:
        """The negative label, then the positive one."""
        own, positive = self._own_classes(), self._load()[0].positive
        if len(own) == 2:
            return own[np.argsort(self._is_positive(own))]
        return np.array([f"not {positive}", positive])

    def _on_model(self, X: object) -> tuple[Codes, Floats | None]:
        remedy, model, risk = self._load()[1], self._classifier, None
        if hasattr(X, "columns") and hasattr(model, "feature_names_in_"):
            table, own = cast(pd.DataFrame, X), list(model.feature_names_in_)
            if absent := [name for name in own if name not in table.columns]:
                raise InputError(f"X lacks {listing(absent)}, which the estimator was fitted on.")
            X = table[own]
        if hasattr(model, "predict_proba"):
            risk = model.predict_proba(X) @ self._is_positive(np.asarray(model.classes_))
        return remedy.on_model(self._is_positive(np.asarray(model.predict(X))), risk)

    def _decide(self, X: object) -> tuple[Codes, Codes, Floats | None]:
        """The model's decisions, the final ones, and the risks."""
        _, remedy, rules = self._load()
        if rules is not None and isinstance(X, np.ndarray | list):
            raise InputError("The protocol reads columns by name, so X must be a table.")
        own, risk = self._on_model(X)
        if rules is None:
            return own, own, risk
        decided, names = rules.apply(X), rules.rule_names
        protocol = self._is_positive(decided["outcome"].to_numpy())
        rule = pd.Index(names).get_indexer(pd.Index(decided["rule"]))
        return own, remedy.beside_protocol(own, protocol, rule, names), risk


def _gives_risks(estimator: object) -> bool:
    return is_survival_model(estimator) or hasattr(estimator, "predict_proba")
