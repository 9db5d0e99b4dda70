"""The analyses that a dossier file can run. Their options are read off their signatures."""

from __future__ import annotations

import datetime
import inspect
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cache, reduce
from importlib import import_module
from operator import or_
from os import PathLike
from pathlib import Path
from types import UnionType
from typing import Annotated, ClassVar, Literal, Union, get_args, get_origin, get_type_hints

from pydantic import BeforeValidator, Field, StringConstraints, create_model

from clinaudit.dossier.criteria import StrictModel
from clinaudit.results import Result
from clinaudit.results.dossier import Evidence

ANALYSES = {
    "audit": "clinaudit",
    "alerts": "clinaudit",
    "monitor": "clinaudit",
    "mend": "clinaudit",
    "amend": "clinaudit",
    "study": "clinaudit.learning",
    "trust": "clinaudit.imaging",
    "survey": "clinaudit.surveys",
}

_AS_LIST = BeforeValidator(lambda x: x if isinstance(x, list) else [x])
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Texts = Annotated[list[Text], _AS_LIST]
Label = Annotated[str, BeforeValidator(str)]
Labels = Annotated[list[Label], _AS_LIST]

# Python takes tables, arrays and models for these, so their annotations do not say what a file can.
_COLUMNS = {
    "truth": Text,
    "competing": Labels,
    "protocol_column": Text,
    "predictions": dict[str, Text] | Texts,
    "risks": dict[str, Text] | Texts,
}
_FILES = {
    "data": Text,
    "manifest": Text,
    "events": Text,
    "observations": Text,
    "predictions_table": Text,
    "models": dict[str, Text] | Texts,
}
_LISTS = {"survey": {"data": Texts}, "alerts": {"positive": Labels}}
# Options that choose the machine, write files or put patients in the report.
_CALLERS_OWN = re.compile(r"jobs|scheduler|device|cache|gallery|out(put)?(_.*)?|save.*")
# Switches that only change a method.
_OPEN_SWITCHES = {"every_group"}


class Run(StrictModel):
    """The options of one analysis, as a file gives them. `options_model` adds the fields."""

    PATHS: ClassVar[tuple[str, ...]]

    run: str = Field(exclude=True)
    random_state: int | None = Field(None, alias="seed")

    def analyse(self, folder: Path, permissions: Mapping[str, object]) -> Evidence:
        """Run it, with paths under `folder`, and those of the caller's options that it takes."""
        function, options = _function(self.run), self.model_dump(exclude_none=True)
        parameters = inspect.signature(function).parameters
        for key in options.keys() & self.PATHS:
            locate = _image_model if (self.run, key) == ("trust", "models") else Path.joinpath
            # A default such as "auto" shows that the option takes words as well as paths.
            if not isinstance(parameters[key].default, str) or (folder / options[key]).exists():
                options[key] = _under(folder, options[key], locate)
        options |= {key: value for key, value in permissions.items() if key in parameters}
        return function(**options).data


@cache
def options_model(analysis: str) -> type[Run]:
    """What a file may set for one of `ANALYSES`.

    A switch that is off by default is the caller's alone, since that is how an analysis guards
    running code and showing patients. A new one is therefore closed to files from the start.
    """
    function = _function(analysis)
    hints, fields, paths = get_type_hints(function), {}, []
    loose = _COLUMNS | _FILES | _LISTS.get(analysis, {})
    for name, parameter in inspect.signature(function).parameters.items():
        guarded = parameter.default is False and name not in _OPEN_SWITCHES
        if guarded or _CALLERS_OWN.fullmatch(name) or name in Run.model_fields:
            continue
        if kind := loose.get(name) or _written(hints[name]):
            required = parameter.default is parameter.empty
            fields[name] = (kind, ...) if required else (kind | None, None)  # type: ignore[operator]
            paths += [name] * (name in _FILES or _takes_paths(hints[name]))
    model: type[Run] = create_model(analysis, __base__=Run, **fields)  # type: ignore[call-overload]
    model.PATHS = tuple(paths)
    return model


def _function(analysis: str) -> Callable[..., Result[Evidence]]:
    return getattr(import_module(ANALYSES[analysis]), analysis)


def _written(hint: object) -> object:
    """The part of a type that YAML can hold, or None if there is none."""
    origin, arguments = get_origin(hint), get_args(hint)
    if origin in (Union, UnionType):
        kinds = [kind for kind in map(_written, arguments) if kind]
        return reduce(or_, kinds) if kinds else None
    if origin in (Mapping, dict):
        return (value := _written(arguments[1])) and dict[Label, value]  # type: ignore[valid-type]
    if origin in (Sequence, Iterable, Collection, list, tuple):
        return (item := _written(arguments[0])) and Annotated[list[item], _AS_LIST]  # type: ignore[valid-type]
    if origin is Literal or hint in (int, float, bool):
        return hint
    return Text if hint is str else Label if hint in (object, datetime.date) else None


def _takes_paths(hint: object) -> bool:
    return PathLike in (hint, get_origin(hint)) or any(map(_takes_paths, get_args(hint)))


def _under(
    folder: Path, paths: str | list[str] | dict[str, str], locate: Callable[[Path, str], object]
) -> object:
    if isinstance(paths, dict):
        return {name: locate(folder, path) for name, path in paths.items()}
    return [locate(folder, p) for p in paths] if isinstance(paths, list) else locate(folder, paths)


def _image_model(folder: Path, model: str) -> str:
    """A path, ``ARCHITECTURE:WEIGHTS``, ``FILE.py:NAME`` or an import path, under ``folder``."""
    first, colon, second = model.partition(":")
    if not colon or first.endswith(".py") or (folder / model).exists():
        return str(folder / model)
    return model if second.isidentifier() else f"{first}:{folder / second}"
