"""What the readers of images, masks and maps share: limits, errors and scaling."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from PIL import Image

from clinaudit._typing import Array
from clinaudit.errors import InputError
from clinaudit.files import StrPath
from clinaudit.imaging.geometry import Pixels, Shape, shape_text

MAX_PIXELS = 50_000_000
MAX_VOXELS = 150_000_000


class OversizedError(InputError):
    """An image, mask or map is over a limit on size."""


def check_size(shape: Shape, path: StrPath) -> None:
    """Refuse a file whose pixels or voxels would take too much memory."""
    limit = MAX_PIXELS if len(shape) == 2 else MAX_VOXELS
    if math.prod(shape) > limit:
        raise OversizedError(
            f"{path} is {shape_text(shape)}, over the limit of {limit:,} pixels. Reduce it."
        )


@contextmanager
def decoding(path: StrPath, fault: str | None = None) -> Iterator[None]:
    """Turn whatever a decoder raises on a damaged file into an error that names the file."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except InputError:
        raise
    except Image.DecompressionBombError as error:
        raise OversizedError(
            f"{path} is over the limit of {MAX_PIXELS:,} pixels. Reduce it."
        ) from error
    except Image.UnidentifiedImageError as error:
        raise InputError(
            f"Cannot read {path}: it is not an image. Use PNG, JPEG, TIFF, DICOM or NIfTI."
        ) from error
    except Exception as error:
        reason = fault or getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise InputError(f"Cannot read {path}: {reason.rstrip('.')}.") from None


def min_max_scaled(values: Array) -> Pixels:
    """The lowest value as 0 and the highest as 1. What is not a number becomes 0."""
    result = np.array(values, dtype=np.float32)
    finite = np.isfinite(result)
    result -= result.min(where=finite, initial=np.inf) if finite.any() else 0
    result[~finite] = 0
    result /= result.max() or 1
    return result
