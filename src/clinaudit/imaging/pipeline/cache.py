"""Keeps each map on disk under the hash of its model, settings and image."""

from __future__ import annotations

import hashlib
import io
import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from clinaudit.files import StrPath, naming, write_together
from clinaudit.imaging.explainers import Attribution, Explainer
from clinaudit.imaging.geometry import Pixels
from clinaudit.imaging.io.images import image_hash

# Part of every entry's path, so that no version meets another's entries.
FORMAT = 1


class DamagedEntry(Exception):
    """An entry is not as it was written."""


@dataclass(frozen=True)
class MapCache:
    """A map shows its image, so the entries lie in a folder that only their owner can open."""

    folder: Path

    def path(self, explainer: Explainer, image: Pixels) -> Path:
        """Where the map of this image by this model is kept."""
        model = hashlib.sha256(explainer.fingerprint.encode()).hexdigest()
        return self.folder / model[:32] / f"{image_hash(image)[:32]}.npy"

    def get(self, path: Path) -> Attribution | None:
        """The entry; None if it is absent, or has no checksum to vouch for it."""
        try:
            details, values = json.loads(path.with_suffix(".json").read_bytes()), path.read_bytes()
            error, steps = details["completeness_error"], details["steps"]
        except FileNotFoundError:
            return None
        except (OSError, ValueError, KeyError, TypeError):
            raise DamagedEntry from None
        if "sha256" not in details:
            return None
        if details["sha256"] != _checksum(path, values, error, steps):
            raise DamagedEntry
        return Attribution(np.load(io.BytesIO(values)), error, steps)

    def put(self, path: Path, attribution: Attribution) -> None:
        """Store a map and its details, whole or not at all."""
        values = io.BytesIO()
        np.save(values, attribution.map)
        error, steps = attribution.completeness_error, attribution.steps
        checksum = _checksum(path, values.getvalue(), error, steps)
        details = {"completeness_error": error, "steps": steps, "sha256": checksum}
        text = json.dumps(details, default=float)
        write_together(path.parent, {path.name: values.getvalue(), f"{path.stem}.json": text})


def _checksum(path: Path, values: bytes, error: float | None, steps: int | None) -> str:
    """It covers the entry's name too, so that one image's map cannot pass for another's."""
    details = json.dumps([path.parent.name, path.name, error, steps], default=float)
    return hashlib.sha256(details.encode() + values).hexdigest()


@contextmanager
def open_cache(where: StrPath | bool) -> Iterator[MapCache]:
    """The cache in a folder, in the user's own (True), or in a temporary one (False)."""
    if where is False:
        with tempfile.TemporaryDirectory(prefix="clinaudit-") as temporary:
            yield MapCache(Path(temporary))
        return
    if where is True:
        where = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "clinaudit/maps")
    folder = Path(where).resolve() / f"format-{FORMAT}"
    with naming(where, "write to"):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    yield MapCache(folder)
