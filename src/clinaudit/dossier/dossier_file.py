"""The dossier file: what it may hold, and running or gathering the evidence that it names."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from clinaudit import report
from clinaudit.documents import Document
from clinaudit.dossier.criteria import Criteria, Criterion, StrictModel, load_criteria
from clinaudit.dossier.runs import ANALYSES, Run, Text, Texts, options_model
from clinaudit.dossier.stored_audits import reporting_damage, results_file
from clinaudit.errors import FILE_KEYS, InputError, option, quoted, suggestion
from clinaudit.files import StrPath, sha256
from clinaudit.findings import derive
from clinaudit.report.dossier.tripod import ITEMS
from clinaudit.results import Result
from clinaudit.results.dossier import Evidence, Source
from clinaudit.stats.seeds import check_seed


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
    entries: dict[str, Path | Run]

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
            data = entry.analyse(Path(self.document.source).absolute().parent, permissions)
            return data, Source(options=entry.model_dump(exclude_none=True, by_alias=True))


@contextmanager
def _errors_at(place: str, entry: Path | Run) -> Iterator[None]:
    """Make errors give the entry's line, and name its options by the file's own keys."""
    fields = {} if isinstance(entry, Path) else type(entry).model_fields
    token = FILE_KEYS.set({name: field.alias or name for name, field in fields.items()})
    try:
        yield
    except InputError as error:
        raise type(error)(f"{place}: {error}") from error
    finally:
        FILE_KEYS.reset(token)


def _entry(document: Document, name: str, folder: Path) -> Path | Run:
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
    if kind not in ANALYSES:
        raise InputError(
            f"{place}: {quoted(kind)} is not an analysis that a dossier runs; name one with "
            f"'run:'. {suggestion(kind, ANALYSES)}"
        )
    run = Document(document.source, entry).validate(options_model(kind))
    with _errors_at(document.place("evidence", name, "seed"), run):
        check_seed(run.random_state)
    return run


def _load(path: Path) -> Evidence:
    data: Evidence = Result.load(path).data
    if data["kind"] == "dossier":
        raise InputError(f"{path} is itself a dossier. Name the results that it gathered.")
    with reporting_damage(path):
        # Wording its heading shows that it is of a known kind, and has that kind's keys.
        report.view(data).title(data)
        derive(data)
        if not isinstance(data["software"], dict):
            raise TypeError("it does not name the software that made it")
    return data
