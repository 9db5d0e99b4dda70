"""Chooses the processor, and keeps work within its memory."""

from __future__ import annotations

import math
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

import torch

from clinaudit.errors import InputError, option, quoted

Output = TypeVar("Output")

# Pixels in a batch: on a CPU, what its caches favour; on a GPU, enough to fill it.
_BATCH_PIXELS = {"cpu": 520_000, "cuda": 21_000_000}
_MAX_BATCH = 1024
_LOCK = threading.RLock()


def choose_device(name: str | None) -> torch.device:
    """The named device, or CUDA when present."""
    if name is None:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    if not re.fullmatch(r"cpu|cuda(:(0|[1-9]\d?))?", str(name)):
        raise InputError(f"{option('device')} must be cpu, cuda or cuda:N; got {quoted(name)}.")
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise InputError(f"PyTorch finds no such GPU: {option('device', name)}. Use cpu.")
    return device


@contextmanager
def compute_settings(*, tensor_float: bool = False) -> Iterator[None]:
    """Gradients on, repeatable kernels and, unless ``tensor_float``, true single precision.

    These switches and PyTorch's tracer are global, so threads take turns.
    """
    flags = torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=tensor_float)
    with _LOCK, flags, torch.inference_mode(False), torch.enable_grad():
        yield


@dataclass
class BatchLimit:
    """How many inputs go through a network at once. It halves when a GPU runs out of memory."""

    size: int

    @classmethod
    def suited_to(cls, device: torch.device, size: tuple[int, ...]) -> BatchLimit:
        """The limit to start from, for images of this size on this device."""
        return cls(min(max(_BATCH_PIXELS[device.type] // math.prod(size), 1), _MAX_BATCH))

    def run(self, work: Callable[[int], Output]) -> Output:
        """``work(size)``, begun again with a smaller size for as long as memory runs out."""
        while True:
            try:
                return work(self.size)
            except torch.cuda.OutOfMemoryError:
                if self.size == 1:
                    cpu = option("device", "cpu")
                    raise InputError(
                        f"The GPU has too little free memory for one image. Use {cpu}."
                    ) from None
            # Past the except block the traceback is gone, and with it the tensors that it held.
            self.size //= 2
            torch.cuda.empty_cache()
