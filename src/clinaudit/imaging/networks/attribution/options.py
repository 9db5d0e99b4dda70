"""The choices that shape an attribution map. It does not import PyTorch."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from clinaudit.errors import InputError, quoted, suggestion

INTEGRATED = "integrated-gradients"
METHODS = (INTEGRATED, "gradient-x-input", "deeplift", "lrp", "grad-cam", "occlusion")
MAX_STEPS = 5000


def _letters(name: object) -> str:
    return re.sub("[^a-z]", "", str(name).lower().replace("×", "x"))


_SPELLINGS = {_letters(method): method for method in METHODS}
_SPELLINGS |= {"ig": INTEGRATED, "inputxgradient": "gradient-x-input"}


@dataclass(frozen=True)
class Options:
    """``steps`` is None where they are chosen for each image."""

    method: str | Callable[..., Any]
    steps: int | None
    layer: str | None
    device: str | None
    half: bool

    @classmethod
    def checked(
        cls, method: Any, steps: int | str, layer: str | None, device: str | None, half: bool
    ) -> Options:
        if not callable(method):
            if _letters(method) not in _SPELLINGS:
                hint = suggestion(method, METHODS)
                raise InputError(f"There is no --method {quoted(method)}. {hint}")
            method = _SPELLINGS[_letters(method)]
        adaptive = _letters(steps) in ("adaptive", "auto")
        if not (
            adaptive or (re.fullmatch("[0-9]{1,4}", str(steps)) and 0 < int(steps) <= MAX_STEPS)
        ):
            raise InputError(
                f"--steps must be 1 to {MAX_STEPS:,}, or adaptive; got {quoted(steps)}."
            )
        if layer is not None and method != "grad-cam":
            raise InputError("--layer applies only to --method grad-cam.")
        if (half or adaptive) and method != INTEGRATED:
            raise InputError(f"--half and --steps adaptive apply only to --method {INTEGRATED}.")
        return cls(method, None if adaptive else int(steps), layer, device, half)
