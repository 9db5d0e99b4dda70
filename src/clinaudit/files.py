"""Reading, hashing and writing files, with errors that name them."""

from __future__ import annotations

import hashlib
import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from clinaudit.errors import InputError

StrPath = str | os.PathLike[str]


@contextmanager
def naming(path: StrPath, action: str = "read") -> Iterator[None]:
    """Turn an operating-system error about ``path`` into an `InputError`."""
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot {action} {path}: {error.strerror or error}.") from error


def read_text(path: StrPath, *, max_bytes: int) -> str:
    """A UTF-8 file's text; a file over ``max_bytes`` is refused before it is held in memory."""
    with naming(path), Path(path).open("rb") as file:
        raw = file.read(max_bytes + 1)
    if len(raw) > max_bytes:
        raise InputError(f"{path} is larger than the limit of {max_bytes:,} bytes.")
    try:
        return raw.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: not UTF-8 text. Save it as UTF-8.") from error


def sha256(path: StrPath) -> str:
    """The hexadecimal SHA-256 of a file's bytes."""
    with naming(path), Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_together(folder: StrPath, contents: Mapping[str, str | bytes]) -> None:
    """Write files into a folder. None replaces an earlier file until all are on disk."""
    folder = Path(folder)
    with naming(folder, "write to"):
        folder.mkdir(parents=True, exist_ok=True)
        for name in contents:
            if (folder / name).is_dir():
                raise InputError(f"Cannot write {folder / name}: it is a folder.")
        with tempfile.TemporaryDirectory(dir=folder, prefix=".writing-") as staging:
            for name, content in contents.items():
                raw = content.encode() if isinstance(content, str) else content
                Path(staging, name).write_bytes(raw)
            for name in contents:
                Path(staging, name).replace(folder / name)
