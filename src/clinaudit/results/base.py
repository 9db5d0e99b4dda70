"""What every analysis returns: figures as JSON, and the ways to show and store them."""

from __future__ import annotations

import copy
import json
import math
import platform
import warnings
from collections.abc import Iterable, Iterator, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any, ClassVar, Generic, Literal, Self, TypeVar, cast, get_args

import numpy as np
import pandas as pd
from typing_extensions import TypedDict

from clinaudit._version import __version__
from clinaudit.errors import ClinauditWarning, InputError, quoted
from clinaudit.files import StrPath, read_text, write_together
from clinaudit.stats import Estimate

FORMAT = 1
KINDS = (
    "alerts",
    "amend",
    "audit",
    "check",
    "compare",
    "dossier",
    "mend",
    "monitor",
    "pool",
    "review",
    "similarity",
    "study",
    "survey",
    "train",
    "trust",
)
MAX_BYTES = 200_000_000

Json = dict[str, Any]


Severity = Literal["high", "medium", "low"]
SEVERITIES: tuple[Severity, ...] = get_args(Severity)


class Finding(TypedDict):
    """One conclusion. Programs read its `code` and `subject`; the wording of `text` may change."""

    code: str
    severity: Severity
    subject: dict[str, str]
    text: str


class Stamp(TypedDict, total=False):
    """The keys that every stored result has. An analysis leaves them to ``Result._build``."""

    format: int
    kind: str
    findings: list[Finding]
    warnings: list[str]
    software: dict[str, str]


Key = TypeVar("Key", bound=tuple[object, ...])
Data = TypeVar("Data", bound=Stamp, covariant=True)


class Result(Mapping[str, Any], Generic[Data]):
    """The figures of one analysis: a read-only mapping with the keys of its JSON.

    The JSON holds no patient rows. Anything about single patients or images is kept apart,
    and reaches a report only when the analysis was asked for it.
    """

    KIND: ClassVar[str | None] = None

    def __init__(self, data: Data, attachments: Mapping[str, Any] | None = None) -> None:
        self._data = data
        self._attachments = dict(attachments or {})

    @classmethod
    def _build(
        cls,
        figures: Mapping[str, object],
        *,
        cautions: Iterable[str] = (),
        attachments: Mapping[str, Any] | None = None,
    ) -> Self:
        """Stamp freshly computed figures with their format, and raise their warnings."""
        cautions = list(dict.fromkeys(cautions))
        for caution in cautions:
            warnings.warn(caution, ClinauditWarning, stacklevel=3)
        software = {"clinaudit": __version__, "python": platform.python_version()}
        software |= {name: version(name) for name in ("numpy", "scipy", "scikit-learn", "pandas")}
        stamp = {"format": FORMAT, "kind": cls.KIND}
        data = {**stamp, **figures, "warnings": cautions, "software": software}
        return cls(_with_findings(plain(data)), attachments)

    @classmethod
    def load(cls, path: StrPath) -> Self:
        """Open a ``results.json``, or the folder that holds one."""
        path = Path(path, "results.json") if Path(path).is_dir() else Path(path)
        try:
            data = json.loads(read_text(path, max_bytes=MAX_BYTES))
        except (json.JSONDecodeError, RecursionError) as error:
            raise InputError(f"{path} is not a results file: {error}.") from error
        if not (isinstance(data, dict) and type(data.get("format")) is int and "kind" in data):
            raise InputError(f"{path} is not a results file: it has no 'format' and 'kind'.")
        if data["format"] != FORMAT:
            raise InputError(
                f"{path} has format {data['format']}; this clinaudit reads format {FORMAT}. "
                "A newer format needs a newer clinaudit."
            )
        if cls.KIND not in (None, data["kind"]):
            raise InputError(
                f"{path} holds results of kind {quoted(data['kind'])}; "
                f"{quoted(cls.KIND)} is needed here."
            )
        if "findings" in data or data["kind"] not in KINDS:
            return cls(cast(Data, data))
        try:
            return cls(_with_findings(data))
        except (LookupError, TypeError, AttributeError, ValueError) as error:
            raise InputError(f"{path} is damaged: {error!r}. Run the analysis again.") from error

    @property
    def data(self) -> Data:
        """The figures under their own type, whose keys an editor and mypy can check."""
        return self._data

    def __getitem__(self, key: str) -> Any:
        return cast(Json, self._data)[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._data)

    def __len__(self) -> int:
        return len(self._data)

    def __eq__(self, other: object) -> bool:
        # Not Mapping's own, which calls items(): a survey's `items` is its table of questions.
        return isinstance(other, Mapping) and self._data == dict(other)

    def __hash__(self) -> int:
        # Mapping takes the hash away, and a result may serve as a dictionary's key.
        return hash(self._data["kind"])

    def to_dict(self) -> Json:
        """A copy of the figures as plain dictionaries and lists."""
        return copy.deepcopy(dict(self._data))

    def to_json(self) -> str:
        """The figures as strict JSON, as ``results.json`` holds them."""
        return json.dumps(self._data, indent=2, ensure_ascii=False, allow_nan=False) + "\n"

    def to_html(self) -> str:
        """The report: one page that works offline."""
        return _report().page(self._data, self._attachments)

    def summary(self) -> str:
        """The findings in plain sentences."""
        return "\n".join(_report().summary(self._data))

    def save(self, folder: StrPath) -> Path:
        """Write ``report.html`` and ``results.json``, whole or not at all; return the former."""
        write_together(folder, self._files())
        return Path(folder, "report.html")

    def _files(self) -> dict[str, str]:
        return {"report.html": self.to_html(), "results.json": self.to_json()}

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>\n{self.summary()}"

    def _repr_html_(self) -> str:
        return _report().notebook_frame(self.to_html())


def _with_findings(data: Any) -> Any:
    """The figures with their findings, which follow the format and kind in the JSON."""
    from clinaudit.findings import derive

    findings = derive(data)
    return dict.fromkeys(("format", "kind", "findings")) | data | {"findings": findings}


def _report() -> Any:
    from clinaudit import report

    return report


def plain(value: Any) -> Any:
    """``value`` as JSON types: keys as text, NaN as null."""
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value


def estimates_table(rows: Mapping[Key, Estimate], names: list[str]) -> pd.DataFrame:
    """Estimates as a table, a row each, indexed by their keys under the given level names."""
    index = pd.MultiIndex.from_frame(pd.DataFrame(list(rows), columns=names))
    columns = ["value", "low", "high", "k", "n", "reason"]
    table = pd.DataFrame(list(rows.values()), index=index, columns=columns)
    return table.astype({"value": float, "low": float, "high": float, "k": "Int64", "n": "Int64"})
