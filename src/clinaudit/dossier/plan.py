"""The dossier file: what it may hold, and running or gathering the evidence that it names."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints

from clinaudit import report
from clinaudit.documents import Document
from clinaudit.dossier.criteria import Criteria, Criterion, load_criteria
from clinaudit.dossier.shares import file_of, whole
from clinaudit.errors import InputError, quoted, suggestion
from clinaudit.files import StrPath, sha256
from clinaudit.report.dossier.tripod import ITEMS
from clinaudit.results import Json, Result


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Texts = Annotated[list[Text], BeforeValidator(_as_list)]
Label = Annotated[str, BeforeValidator(str)]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


class _Run(_Strict):
    """The options that a file may set. Those that run code, use the network, write files or
    put patients in the report are absent, so only the caller can turn them on."""

    MODULE: ClassVar[str]
    # The options that are paths, the first of which is the function's first argument.
    PATHS: ClassVar[tuple[str, ...]]
    PERMISSIONS: ClassVar[tuple[str, ...]] = ()

    run: str | None = None
    sheet: Text | None = None
    seed: int | None = Field(None, ge=0, lt=2**32)


class _Tabular(_Run):
    data: Text
    truth: Text
    positive: Label | None = None
    patient: Text | None = None
    features: Texts | None = None
    exclude: Texts | None = None


class _Audit(_Tabular):
    MODULE = "adherence.auditing"
    PATHS = ("data", "protocol", "models", "explanations", "predictions_table")
    PERMISSIONS = ("allow_pickle", "jobs")

    protocol: Text | None = None
    protocol_column: Text | None = None
    predictions: dict[str, Text] | Texts | None = None
    risks: dict[str, Text] | Texts | None = None
    models: dict[str, Text] | Texts | None = None
    threshold: float | None = None
    explanations: dict[str, Text] | None = None
    leaves: int | None = None
    groups: Texts | None = None
    predictions_table: Text | None = None
    on: Text | None = None


class _Study(_Tabular):
    MODULE = "learning"
    PATHS = ("data", "protocol")
    PERMISSIONS = ("jobs",)

    protocol: Text
    alphas: list[float] | None = None
    leaves: list[int] | None = None
    integrated_alpha: float | None = None
    tolerance: float | None = None
    folds: int | None = None
    repeats: int | None = None
    estimator: Text | None = None


class _Trust(_Run):
    MODULE = "imaging"
    PATHS = ("manifest", "models", "annotations")
    PERMISSIONS = ("allow_code", "jobs")

    manifest: Text
    positive: Label | None = None
    models: dict[str, Text] | Texts | None = None
    method: Text | None = None
    steps: int | Text | None = None
    layer: Text | None = None
    sign: Text | None = None
    threshold: float | None = None
    annotations: Text | None = None
    lesions: Texts | None = None
    tolerance: float | None = None
    annotator: Text | None = None
    groups: Texts | None = None
    patient: Text | None = None
    split: Text | None = None
    randomised: bool | None = None


class _Survey(_Run):
    MODULE = "surveys"
    PATHS = ("data", "dictionary")

    data: Texts
    scale: Text
    items: Texts | None = None
    systems: dict[str, Text] | None = None
    by: Text | None = None
    respondent: Text | None = None
    coding: Text | None = None
    dictionary: Text | None = None


_RUNS: dict[str, type[_Run]] = {
    "audit": _Audit,
    "study": _Study,
    "trust": _Trust,
    "survey": _Survey,
}


class DossierFile(_Strict):
    format: Literal[1] = 1
    # Both print whole on the first page.
    title: Annotated[Text, StringConstraints(max_length=150)]
    intended_use: Annotated[Text, StringConstraints(max_length=800)]
    limits: Texts = []
    evidence: dict[str, Any] = Field(min_length=1, max_length=30)
    criteria: list[Criterion] = []
    criteria_file: Text | None = None
    tripod: dict[str, Text] = {}


@dataclass(frozen=True)
class Plan:
    """A dossier file, checked whole before any analysis starts."""

    document: Document
    content: DossierFile
    criteria: list[Criteria]
    steps: dict[str, Path | _Run]

    @classmethod
    def read(cls, path: StrPath) -> Plan:
        document, folder = Document.read(path), Path(path).absolute().parent
        content = document.validate(DossierFile)
        for item in content.tripod.keys() - ITEMS.keys():
            raise InputError(
                f"{document.place('tripod', item)}: TRIPOD+AI has no item {quoted(item)}. "
                f"{suggestion(item, ITEMS)}"
            )
        criteria = []
        if content.criteria:
            criteria.append(Criteria._listed_in(document, content.criteria, None))
        if content.criteria_file:
            criteria.append(load_criteria(folder / content.criteria_file))
        entries = document.content["evidence"]
        steps = {str(name): _step(document, name, folder) for name in entries}
        return cls(document, content, criteria, steps)

    def evidence(self, name: str, **permissions: Any) -> tuple[Json, Json]:
        """The results of one entry, and where they came from."""
        step, written = self.steps[name], self.content.evidence[name]
        try:
            if isinstance(step, Path):
                return _gathered(step), {"gathered": written, "sha256": sha256(file_of(step))}
            data = _run(step, Path(self.document.source).absolute().parent, permissions)
            return data, {"options": step.model_dump(exclude_none=True, exclude={"run"})}
        except InputError as error:
            raise type(error)(f"{self.document.place('evidence', name)}: {error}") from error


def _step(document: Document, name: Any, folder: Path) -> Path | _Run:
    entry, place = document.content["evidence"][name], document.place("evidence", name)
    if isinstance(entry, str):
        return folder / entry
    if not isinstance(entry, dict):
        raise InputError(f"{place}: give the path of stored results, or the options of a run.")
    for flag in {str(key).replace("_", "-") for key in entry} & {"allow-pickle", "allow-code"}:
        raise InputError(
            f"{place}: a dossier file cannot allow code to run. Remove that line, and give "
            f"--{flag} on the command line if you trust the model's source."
        )
    kind = str(entry.setdefault("run", str(name)))
    if kind not in _RUNS:
        raise InputError(
            f"{place}: {quoted(kind)} is not an analysis that a dossier runs; name one with "
            f"'run:'. {suggestion(kind, _RUNS)}"
        )
    return Document(document.source, entry).validate(_RUNS[kind])


def _gathered(path: Path) -> Json:
    data = Result.load(path).to_dict()
    if data["kind"] == "dossier":
        raise InputError(f"{path} is itself a dossier. Name the results that it gathered.")
    with whole(path):
        report.findings(data)
    return data


def _run(step: _Run, folder: Path, permissions: dict[str, Any]) -> Json:
    options = step.model_dump(exclude_none=True, exclude={"run"})
    for key in options.keys() & step.PATHS:
        place = _model_in if isinstance(step, _Trust) and key == "models" else Path.joinpath
        options[key] = _each(options[key], place, folder)
    if "seed" in options:
        options["random_state"] = options.pop("seed")
    options |= {key: permissions[key] for key in step.PERMISSIONS}
    analyse = getattr(import_module(f"clinaudit.{step.MODULE}"), str(step.run))
    return dict(analyse(options.pop(step.PATHS[0]), **options).to_dict())


def _each(value: Any, place: Callable[[Path, str], Any], folder: Path) -> Any:
    if isinstance(value, dict):
        return {name: place(folder, path) for name, path in value.items()}
    return [place(folder, v) for v in value] if isinstance(value, list) else place(folder, value)


def _model_in(folder: Path, model: str) -> str:
    """A path, ``ARCHITECTURE:WEIGHTS``, ``FILE.py:NAME`` or an import path, under ``folder``."""
    first, colon, second = model.partition(":")
    if not colon or first.endswith(".py") or (folder / model).exists():
        return str(folder / model)
    return model if second.isidentifier() else f"{first}:{folder / second}"
