"""The remedy file: a few lines of YAML that say how each model's decisions are changed."""

from __future__ import annotations

import io
import os
from pathlib import Path
from typing import Literal

from pydantic import Field
from ruamel.yaml import YAML

from clinaudit.documents import Document
from clinaudit.errors import InputError, listing, option, quoted
from clinaudit.files import StrPath
from clinaudit.remedies.remedy import Entry, Remedy
from clinaudit.tables import label_key

FILE_NAME = "remedy.yaml"


class ChosenBeside(Entry):
    """The protocol that a remedy was chosen beside, and what its outcomes were taken to mean."""

    name: str
    hash: str
    map: dict[str, str] | None = None


class RemedyFile(Entry):
    """``data`` holds the SHA-256 of the tables that chose the remedies."""

    format: Literal[1]
    kind: Literal["remedy"]
    models: dict[str, Remedy]
    positive: str
    horizon: float | None = None
    protocol: ChosenBeside
    data: list[str] = Field(default_factory=list)

    def to_yaml(self, comments: list[str]) -> str:
        """The file's text, under these comments."""
        writer, text = YAML(typ="safe", pure=True), io.StringIO()
        writer.width, writer.allow_unicode, writer.default_flow_style = 100_000, True, False
        writer.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
        writer.dump(self.model_dump(exclude_defaults=True), text)
        # A model's name may hold a line break, which would end a comment.
        lines = ("".join(x if x.isprintable() else " " for x in line) for line in comments)
        return "".join(f"# {line}\n" for line in lines) + text.getvalue()

    def check_positive(self, positive: object, source: StrPath) -> None:
        """Refuse to apply a threshold on the risk of one outcome to the risk of another."""
        if label_key(positive) != label_key(self.positive):
            raise InputError(
                f"{source} was chosen with {quoted(self.positive)} as the positive label. Run with "
                f"{option('positive', self.positive)}, or correct 'positive' in the file if the "
                "outcome is only spelt differently here."
            )

    def protocol_cautions(self, hash_: str, rule_names: list[str], source: StrPath) -> list[str]:
        """A warning if the protocol is another. One that lacks an overruling rule is refused."""
        named = [name for remedy in self.models.values() for name in remedy.rules or ()]
        if absent := [name for name in dict.fromkeys(named) if name not in rule_names]:
            raise InputError(
                f"{source} lets {listing(absent)} overrule the model, but this protocol's rules "
                f"are {listing(rule_names)}. Use {quoted(self.protocol.name)}, or run mend again."
            )
        if hash_ == self.protocol.hash:
            return []
        return [
            f"The remedy was chosen beside another protocol, or another version of "
            f"{quoted(self.protocol.name)}, so its guarantee does not cover the cases that this "
            "one catches. Run mend again with this protocol."
        ]


def locate(path: StrPath) -> Path:
    """A remedy file, given itself or as the folder that `mend` wrote."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(
            f"{option('remedy')} takes the path of a {FILE_NAME}; got a {type(path).__name__}. "
            "The result of mend writes one with save(folder)."
        )
    return Path(path, FILE_NAME) if Path(path).is_dir() else Path(path)


def load_remedies(path: StrPath) -> RemedyFile:
    """Read a remedy file that holds at least one remedy."""
    document = Document.read(path)
    if document.content.get("kind") != "remedy":
        raise InputError(
            f"{path} is not a remedy file: it has no line 'kind: remedy'. "
            f"Give the {FILE_NAME} that mend wrote."
        )
    remedies = document.validate(RemedyFile)
    if not remedies.models:
        raise InputError(
            f"{path} holds no remedy, since mend recommended none. To save one all the same, "
            f"run mend with {option('choose', 'overrule')} or another remedy's name."
        )
    return remedies
