"""Reading, hashing and writing files, with errors that name them."""

from __future__ import annotations

import errno
import hashlib
import os
import secrets
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from clinaudit.errors import DiskFullError, InputError

StrPath = str | os.PathLike[str]
NO_SPACE = (errno.ENOSPC, errno.EDQUOT)


@contextmanager
def naming(path: StrPath, action: str = "read") -> Iterator[None]:
    """Turn an operating-system error about ``path`` into an `InputError`."""
    try:
        yield
    except OSError as error:
        if error.errno in NO_SPACE:
            raise DiskFullError(
                f"Cannot {action} {path}: the disk is full. Free some space."
            ) from error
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
    """Write files into a folder, all of them or none."""
    write_files({Path(folder, name): content for name, content in contents.items()})


def write_files(
    contents: Mapping[Path, str | bytes], *, keep: Mapping[Path, Path] | None = None
) -> None:
    """Write all of these files or none, and first move the files in `keep` to their new paths.

    Every old file steps aside before any new one takes its place, so that even a crash cannot
    leave old and new side by side.
    """
    token = secrets.token_hex(4)
    # Each is made in its own folder, whose permissions it inherits. A temporary folder's are
    # private on Windows, and would travel with the file.
    staged = {path: path.with_name(f".{path.name[:80]}.{token}.new") for path in contents}
    # A single file is replaced in one step, so that its readers never find it missing.
    replaced = [path for path in contents if len(contents) > 1 and path.is_file()]
    aside = {path: staged[path].with_suffix(".old") for path in replaced} | dict(keep or {})
    with ExitStack() as undo:
        for path, content in contents.items():
            if path.is_dir():
                raise InputError(f"Cannot write {path}: it is a folder.")
            with naming(path.parent, "write to"):
                path.parent.mkdir(parents=True, exist_ok=True)
                undo.callback(staged[path].unlink, missing_ok=True)
                staged[path].write_bytes(content.encode() if isinstance(content, str) else content)
        for source, target in [*aside.items(), *((new, path) for path, new in staged.items())]:
            with naming(source if source in aside else target, "replace"):
                target.parent.mkdir(exist_ok=True)
                source.replace(target)
            undo.callback(target.replace, source)
        undo.pop_all()
    for path in aside.keys() - (keep or {}).keys():
        aside[path].unlink()
