"""Chooses the processor, fixes its precision, and keeps work within its memory."""

from __future__ import annotations

import math
import re
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from operator import attrgetter
from typing import Protocol, TypeVar

import torch

from clinaudit.errors import ClinauditWarning, InputError, option, quoted

Output = TypeVar("Output")

CPU = torch.device("cpu")

# Pixels in a batch: on a CPU, what its caches favour; on a GPU, enough to fill it.
_BATCH_PIXELS = {"cpu": 520_000, "cuda": 21_000_000}
_MAX_BATCH = 1024
_LOCK = threading.RLock()
# What PyTorch may compute in TF32 or bfloat16 when given single precision: GPU first, then CPU.
_OPERATIONS = (
    *("cuda.matmul", "cudnn.conv", "cudnn.rnn"),
    *("mkldnn.matmul", "mkldnn.conv", "mkldnn.rnn"),
)


class _Operation(Protocol):
    fp32_precision: str


def choose_device(name: str | None) -> torch.device:
    """The named device, or CUDA when it is present and works."""
    if name is None:
        if not torch.cuda.is_available():
            return CPU
        if fault := _fault(gpu := torch.device("cuda")):
            message = f"The GPU cannot be used ({fault}), so the CPU is."
            warnings.warn(message, ClinauditWarning, stacklevel=2)
        return CPU if fault else gpu
    if not re.fullmatch(r"cpu|cuda(:(0|[1-9]\d?))?", str(name)):
        raise InputError(f"{option('device')} must be cpu, cuda or cuda:N; got {quoted(name)}.")
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise InputError(f"PyTorch finds no such GPU: {option('device', name)}. Use cpu.")
    if device.type == "cuda" and (fault := _fault(device)):
        raise InputError(f"The GPU cannot be used ({fault}). Give {option('device', 'cpu')}.")
    return device


def _fault(gpu: torch.device) -> str | None:
    """Why a listed GPU cannot run a kernel: an old driver, a build without its code, no memory."""
    try:
        torch.ones(1, device=gpu).add(1).cpu()
    except (RuntimeError, AssertionError, torch.cuda.DeferredCudaCallError) as error:
        return str(error).strip().partition("\n")[0][:200] or type(error).__name__
    return None


@contextmanager
def compute_settings(*, tensor_float: bool = False) -> Iterator[None]:
    """Gradients on, repeatable kernels and true single precision, whatever the caller has set.

    `tensor_float` lets a GPU's convolutions round to TF32. The caller's settings come back
    afterwards. These switches and PyTorch's tracer are global, so threads take turns.
    """
    with _LOCK, ExitStack() as stack:
        for name, value in (("enabled", True), ("benchmark", False), ("deterministic", True)):
            stack.enter_context(_switched(torch.backends.cudnn, name, value))
        for switch in _precision_switches(tensor_float):
            stack.enter_context(switch)
        for kind in ("cpu", "cuda"):
            stack.enter_context(torch.autocast(kind, enabled=False))
        with torch.inference_mode(False), torch.enable_grad():
            yield


def _precision_switches(tensor_float: bool) -> Iterator[AbstractContextManager[None]]:
    """PyTorch 2.9 replaced `allow_tf32`, and raises if that is read once its successor is set."""
    if torch.__version__ < "2.9":
        yield _switched(torch.backends.cudnn, "allow_tf32", tensor_float)
        yield _switched(torch.backends.cuda.matmul, "allow_tf32", False)
        return
    for name in _OPERATIONS:
        precision = "tf32" if tensor_float and name.startswith("cudnn") else "ieee"
        yield _precision(attrgetter(name)(torch.backends), precision)


@contextmanager
def _switched(owner: object, name: str, value: object) -> Iterator[None]:
    before = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, before)


@contextmanager
def _precision(operation: _Operation, precision: str) -> Iterator[None]:
    before, operation.fp32_precision = operation.fp32_precision, precision
    try:
        yield
    finally:
        # With "none" it follows its backend again, as it did unless it had a setting of its own.
        operation.fp32_precision = "none"
        if operation.fp32_precision != before:
            operation.fp32_precision = before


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
