"""The choices that shape an attribution map. It does not import PyTorch."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass

from clinaudit.errors import InputError, option, quoted, suggestion

INTEGRATED = "integrated-gradients"
METHODS = (INTEGRATED, "gradient-x-input", "deeplift", "lrp", "grad-cam", "occlusion")
MAX_STEPS = 5000

# A user's own method: (network, images) -> maps.
MapFunction = Callable[..., object]


def _letters(name: object) -> str:
    return re.sub("[^a-z]", "", str(name).lower().replace("×", "x"))


_SPELLINGS = {_letters(method): method for method in METHODS}
_SPELLINGS |= {"ig": INTEGRATED, "inputxgradient": "gradient-x-input"}


@dataclass(frozen=True)
class AttributionOptions:
    """A method and its settings. `steps` is None where they are chosen for each image."""

    method: str | MapFunction
    steps: int | None
    layer: str | None
    device: str | None
    half: bool

    @classmethod
    def checked(
        cls,
        method: str | MapFunction,
        steps: int | str,
        layer: str | None,
        device: str | None,
        half: bool,
    ) -> AttributionOptions:
        """The options as a user gave them, checked and with the method's usual spelling."""
        if not callable(method):
            if _letters(method) not in _SPELLINGS:
                hint = suggestion(method, METHODS)
                raise InputError(f"There is no {option('method')} {quoted(method)}. {hint}")
            method = _SPELLINGS[_letters(method)]
        adaptive = _letters(steps) in ("adaptive", "auto")
        in_range = re.fullmatch("[0-9]{1,4}", str(steps)) and 0 < int(steps) <= MAX_STEPS
        if not (adaptive or in_range):
            raise InputError(
                f"{option('steps')} must be 1 to {MAX_STEPS:,}, or adaptive; got {quoted(steps)}."
            )
        if layer is not None and method != "grad-cam":
            raise InputError(f"{option('layer')} applies only to {option('method', 'grad-cam')}.")
        if (half or adaptive) and method != INTEGRATED:
            raise InputError(f"{option('half')} and adaptive steps apply only to {INTEGRATED}.")
        return cls(method, None if adaptive else int(steps), layer, device, half)
