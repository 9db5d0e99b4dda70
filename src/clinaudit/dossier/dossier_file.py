"""The dossier file: what it may hold, and running or gathering the evidence that it names."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Annotated, ClassVar, Literal

from pydantic import BeforeValidator, Field, StringConstraints

from clinaudit import report
from clinaudit.documents import Document
from clinaudit.dossier.criteria import Criteria, Criterion, StrictModel, load_criteria
from clinaudit.dossier.stored_audits import reporting_damage, results_file
from clinaudit.errors import FILE_KEYS, InputError, option, quoted, suggestion
from clinaudit.files import StrPath, sha256
from clinaudit.report.dossier.tripod import ITEMS
from clinaudit.results import Result
from clinaudit.results.dossier import Evidence, Source
from clinaudit.stats.seeds import check_seed

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Texts = Annotated[list[Text], BeforeValidator(lambda x: x if isinstance(x, list) else [x])]
Label = Annotated[str, BeforeValidator(str)]


class _Run(StrictModel):
    """The options that a file may set. Those that run code, use the network, write files or
    put patients in the report are absent, so only the caller can turn them on."""

    MODULE: ClassVar[str]
    # The options that are paths, the first of which is the function's first argument.
    PATHS: ClassVar[tuple[str, ...]]
    PERMISSIONS: ClassVar[tuple[str, ...]] = ()

    run: str = Field(exclude=True)
    sheet: Text | None = None
    random_state: int | None = Field(None, alias="seed")


class _Tabular(_Run):
    data: Text
    truth: Text
    positive: Label | None = None
    patient: Text | None = None
    features: Texts | None = None
    exclude: Texts | None = None


class _Audit(_Tabular):
    MODULE = "clinaudit"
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
    MODULE = "clinaudit.learning"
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
    MODULE = "clinaudit.imaging"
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
    MODULE = "clinaudit.surveys"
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


class _Content(StrictModel):
    format: Literal[1] = 1
    # Both print whole on the first page.
    title: Annotated[Text, StringConstraints(max_length=150)]
    intended_use: Annotated[Text, StringConstraints(max_length=800)]
    limits: Texts = Field(default_factory=list)
    evidence: dict[str, object] = Field(min_length=1, max_length=30)
    criteria: list[Criterion] = Field(default_factory=list)
    criteria_file: Text | None = None
    tripod: dict[str, Text] = Field(default_factory=dict)


@dataclass(frozen=True)
class DossierFile:
    """A dossier file, checked whole before any analysis starts.

    Each of its ``entries`` is the path of stored results, or the options of a run.
    """

    document: Document
    content: _Content
    criteria: list[Criteria]
    entries: dict[str, Path | _Run]

    @classmethod
    def read(cls, path: StrPath) -> DossierFile:
        """Read and check the file, and the criteria file that it names."""
        document, folder = Document.read(path), Path(path).absolute().parent
        content = document.validate(_Content)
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
        entries = {
            str(name): _entry(document, name, folder) for name in document.content["evidence"]
        }
        return cls(document, content, criteria, entries)

    def evidence(self, name: str, **permissions: object) -> tuple[Evidence, Source]:
        """The results of one entry, and where they came from."""
        entry = self.entries[name]
        with _errors_at(self.document.place("evidence", name), entry):
            if isinstance(entry, Path):
                path = str(self.content.evidence[name])
                return _load(entry), Source(gathered=path, sha256=sha256(results_file(entry)))
            data = _run(entry, Path(self.document.source).absolute().parent, permissions)
            return data, Source(options=entry.model_dump(exclude_none=True, by_alias=True))


@contextmanager
def _errors_at(place: str, entry: Path | _Run) -> Iterator[None]:
    """Make errors give the entry's line, and name its options by the file's own keys."""
    fields = {} if isinstance(entry, Path) else type(entry).model_fields
    token = FILE_KEYS.set({name: field.alias or name for name, field in fields.items()})
    try:
        yield
    except InputError as error:
        raise type(error)(f"{place}: {error}") from error
    finally:
        FILE_KEYS.reset(token)


def _entry(document: Document, name: str, folder: Path) -> Path | _Run:
    entry, place = document.content["evidence"][name], document.place("evidence", name)
    if isinstance(entry, str):
        return folder / entry
    if not isinstance(entry, dict):
        raise InputError(f"{place}: give the path of stored results, or the options of a run.")
    for key in {str(key).replace("-", "_") for key in entry} & {"allow_pickle", "allow_code"}:
        raise InputError(
            f"{place}: a dossier file cannot allow code to run. Remove that line, and give "
            f"{option(key, True)} yourself if you trust the model's source."
        )
    kind = str(entry.setdefault("run", str(name)))
    if kind not in _RUNS:
        raise InputError(
            f"{place}: {quoted(kind)} is not an analysis that a dossier runs; name one with "
            f"'run:'. {suggestion(kind, _RUNS)}"
        )
    run = Document(document.source, entry).validate(_RUNS[kind])
    with _errors_at(document.place("evidence", name, "seed"), run):
        check_seed(run.random_state)
    return run


def _load(path: Path) -> Evidence:
    data: Evidence = Result.load(path).data
    if data["kind"] == "dossier":
        raise InputError(f"{path} is itself a dossier. Name the results that it gathered.")
    with reporting_damage(path):
        report.findings(data)
        if not isinstance(data["software"], dict):
            raise TypeError("it does not name the software that made it")
    return data


def _run(run: _Run, folder: Path, permissions: dict[str, object]) -> Evidence:
    options = run.model_dump(exclude_none=True)
    for key in options.keys() & run.PATHS:
        locate = _image_model if isinstance(run, _Trust) and key == "models" else Path.joinpath
        options[key] = _under(folder, options[key], locate)
    options |= {key: permissions[key] for key in run.PERMISSIONS}
    analyse = getattr(import_module(run.MODULE), run.run)
    return analyse(options.pop(run.PATHS[0]), **options).data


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
