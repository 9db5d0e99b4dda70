"""Unpacks run-length masks. Every length is checked before anything is allocated."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from clinaudit._typing import Mask
from clinaudit.errors import InputError
from clinaudit.imaging.geometry import Shape, shape_text

MAX_PACKED = 4_000_000

_CHANNELS = 4
_ALPHA = 3


def _damaged(reason: str) -> InputError:
    return InputError(f"the run-length data {reason}. Export the annotations again.")


def _check_length(length: int) -> None:
    if length > MAX_PACKED:
        raise InputError(f"the run-length data is over the limit of {MAX_PACKED:,} entries.")


class _Bits:
    """Bytes read as numbers of any width, high bit first."""

    def __init__(self, packed: bytes) -> None:
        self.packed, self.position = packed, 0

    def take(self, width: int) -> int:
        """The next `width` bits as a number."""
        start, end = self.position, self.position + width
        if end > 8 * len(self.packed):
            raise _damaged("ends before the image does")
        self.position = end
        covering = int.from_bytes(self.packed[start // 8 : (end + 7) // 8])
        return covering >> (-end % 8) & ((1 << width) - 1)


def brush_alpha(packed: bytes, shape: Shape) -> NDArray[np.uint8]:
    """The opacity of a Label Studio brush, whose data describes ``shape`` RGBA pixels."""
    _check_length(len(packed))
    bits = _Bits(packed)
    total, word = bits.take(32), bits.take(5) + 1
    widths = [bits.take(4) + 1 for _ in range(4)]
    if total != shape[0] * shape[1] * _CHANNELS:
        raise _damaged(f"holds {total // _CHANNELS:,} pixels, but the image is {shape_text(shape)}")
    if word != 8:
        raise _damaged(f"has words of {word} bits where a brush has 8")
    alpha, done = bytearray(), 0
    while done < total:
        repeat, field = divmod(bits.take(3), 4)
        length = bits.take(widths[field]) + 1
        if done + length > total:
            raise _damaged("runs past the end of the image")
        if repeat:
            alpha += bytes([bits.take(8)]) * ((done + length) // _CHANNELS - len(alpha))
        else:
            alpha += bits.take(8 * length).to_bytes(length)[
                (_ALPHA - done) % _CHANNELS :: _CHANNELS
            ]
        done += length
    return np.frombuffer(alpha, dtype=np.uint8).reshape(shape)


def _coco_lengths(text: str) -> list[int]:
    """The run lengths in COCO's compressed spelling.

    Each is a signed number in groups of five bits, low group first, and from the fourth on it
    is the difference from the length two before. pycocotools does not check what it unpacks.
    """
    lengths: list[int] = []
    number = shift = 0
    for character in text:
        code = ord(character) - 48
        if not 0 <= code < 64 or shift > 35:
            raise _damaged("is not in COCO's compressed form")
        number |= (code & 31) << shift
        shift += 5
        if code < 32:
            number -= (code >= 16) << shift
            lengths.append(number + (lengths[-2] if len(lengths) > 2 else 0))
            number = shift = 0
    if shift:
        raise _damaged("is cut short")
    return lengths


def coco_mask(counts: str | tuple[int, ...], shape: Shape) -> Mask:
    """Runs of background and lesion in turn, down each column."""
    _check_length(len(counts))
    lengths = _coco_lengths(counts) if isinstance(counts, str) else counts
    if min(lengths, default=0) < 0 or sum(lengths) != shape[0] * shape[1]:
        raise _damaged(f"does not add up to an image of {shape_text(shape)}")
    return np.repeat(np.arange(len(lengths)) % 2 == 1, lengths).reshape(shape, order="F")
