"""Opens a model file without running code that it holds, unless the user allows that."""

import os
import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from clinaudit.errors import InputError, listing, option
from clinaudit.files import StrPath, naming
from clinaudit.predictors.base import Predictor, as_input_error
from clinaudit.predictors.boosters import LightGBMPredictor, XGBoostPredictor
from clinaudit.predictors.onnx import OnnxPredictor

_PICKLES = (".pkl", ".pickle", ".joblib", ".sav")
_FORMATS: dict[str, tuple[str, Callable[[Path, str], Predictor]]] = {
    ".onnx": ("an ONNX", OnnxPredictor),
    ".json": ("an XGBoost", XGBoostPredictor),
    ".ubj": ("an XGBoost", XGBoostPredictor),
    ".txt": ("a LightGBM", LightGBMPredictor),
}
_ZIP, _PICKLE = b"PK", b"\x80"
_OWN_PACKAGES = ("clinaudit.learning.", "clinaudit.predictors.", "clinaudit.rules.")
# Named one by one: NumPy and scikit-learn also have functions that run text or open files.
_HARMLESS = frozenset(
    {
        *(f"builtins.{name}" for name in ("bool", "float", "int", "object", "str")),
        "collections.OrderedDict",
        "numpy.dtype",
        "pathlib.PosixPath",
        "pathlib.WindowsPath",
        "pandas._libs.missing.NAType",
        "sklearn.feature_selection._mutual_info.mutual_info_classif",
        "sklearn.feature_selection._univariate_selection.chi2",
        "sklearn.feature_selection._univariate_selection.f_classif",
    }
)


def load_predictor(
    source: object,
    *,
    name: str | None = None,
    allow_pickle: bool = False,
    horizon: float | None = None,
    competing: bool = False,
) -> Predictor:
    """A fitted model or pipeline, or the path of one, as a `Predictor`.

    A survival model gives its risk at `horizon`, and a caution if there are `competing` events.
    """
    # Both import scikit-learn, without which an audit of recorded predictions is a second quicker.
    from clinaudit.predictors.estimator import EstimatorPredictor
    from clinaudit.predictors.survival import SurvivalPredictor, is_survival_model

    if isinstance(source, Predictor):
        return source
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        name = name or path.stem
        if path.suffix.lower() in _FORMATS:
            kind, opener = _FORMATS[path.suffix.lower()]
            with as_input_error(f"Cannot open {path} as {kind} classifier"), naming(path):
                return opener(path, name)
        source = load_model(path, allow_pickle=allow_pickle)
    name = name or type(source).__name__
    if is_survival_model(source):
        return SurvivalPredictor(source, name, horizon, competing)
    return EstimatorPredictor(source, name, horizon)


def load_model(path: StrPath, *, allow_pickle: bool = False) -> Any:
    """Open a model saved by `clinaudit study`, or any other skops file.

    Parameters
    ----------
    path : path
        A skops file. Only types from scikit-learn, NumPy and clinaudit are opened.
    allow_pickle : bool, default False
        Open every type, and pickle and joblib files too. Those can run any code as they open.

    Returns
    -------
    object
        What was saved, such as a `StudyModel` or a scikit-learn pipeline.

    Raises
    ------
    InputError
        If the file is damaged, holds other types, or has a newer format.
    """
    path = Path(path)
    with naming(path), path.open("rb") as file:
        start = file.read(2)
    if start == _ZIP:
        with as_input_error(f"Cannot open {path} as a skops file"):
            return _open_skops(path, allow_pickle)
    if not (start.startswith(_PICKLE) or {s.lower() for s in path.suffixes} & set(_PICKLES)):
        raise InputError(
            f"{path} is not a model that clinaudit can open. Give a .skops or .onnx file, "
            "XGBoost's .json, LightGBM's .txt, "
            f"or a .pkl or .joblib file with {option('allow_pickle', True)}."
        )
    if not allow_pickle:
        raise InputError(
            f"{path} is a pickle or joblib file, which can run any code as it opens. "
            f"Save the model with skops or as ONNX. {_only_if_trusted()}"
        )
    import joblib

    with as_input_error(f"Cannot open {path} as a pickle or joblib file"):
        return joblib.load(path)


def _only_if_trusted() -> str:
    return f"If you trust whoever made it, add {option('allow_pickle', True)}."


def _open_skops(path: Path, allow_any: bool) -> object:
    from skops.io import get_untrusted_types, load

    names = get_untrusted_types(file=path)
    if not allow_any and (foreign := [name for name in names if not _is_trusted(name)]):
        raise InputError(
            f"{path} holds types that could run code as the model is used: "
            f"{listing(foreign)}. {_only_if_trusted()}"
        )
    return load(path, trusted=names)


def _is_trusted(name: str) -> bool:
    """Whether a type is a class of scikit-learn's or ours, or one of scikit-learn's metrics."""
    module, _, attribute = name.rpartition(".")
    if name in _HARMLESS:
        return True
    if module == "numpy":
        # Types of numbers, and arithmetic such as log1p in a FunctionTransformer.
        named = getattr(np, attribute, None)
        is_scalar_type = isinstance(named, type) and issubclass(named, np.generic)
        return is_scalar_type or isinstance(named, np.ufunc)
    if module.startswith(_OWN_PACKAGES):
        # An older file may name a module that its class has since left for another of ours.
        ours = getattr(import_module(module), attribute, None)
        return isinstance(ours, type) and ours.__module__.startswith(_OWN_PACKAGES)
    if not module.startswith("sklearn.") or "test" in module or "externals" in module:
        return False
    # Importing skops has imported every module that scikit-learn's estimators use.
    named = getattr(sys.modules.get(module), attribute, None)
    defined_there = getattr(named, "__module__", None) == module
    return defined_there and (isinstance(named, type) or module.startswith("sklearn.metrics."))
