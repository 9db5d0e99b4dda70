"""A PyTorch model with an attribution method, as the lesion audit uses them."""

from __future__ import annotations

import copy
import hashlib
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from clinaudit.errors import InputError, quoted
from clinaudit.imaging.explainers import Attribution
from clinaudit.imaging.geometry import Geometry, Pixels
from clinaudit.imaging.networks.attribution import integrated_gradients as integrated
from clinaudit.imaging.networks.attribution.options import INTEGRATED, Options
from clinaudit.imaging.networks.attribution.paths import Plan
from clinaudit.imaging.networks.attribution.speedups import fastest_plan
from clinaudit.imaging.networks.devices import Batch, choose_device, computing
from clinaudit.imaging.networks.loading.files import load
from clinaudit.imaging.networks.loading.network import (
    Function,
    as_batch,
    weights_hash,
    with_random_weights,
)
from clinaudit.imaging.networks.loading.probing import Prepared, first_line, prepare

if TYPE_CHECKING:
    from clinaudit.imaging.networks.attribution.methods import Method

_GPU_IMAGES = 16


class _Runtime:
    """The network on its device, with what is derived from it. Each process makes its own."""

    def __init__(self, prepared: Prepared, options: Options) -> None:
        self.options = options
        is_function = isinstance(prepared.network.body, Function)
        self.device = choose_device(options.device or ("cpu" if is_function else None))
        self.network = prepared.network
        if self.device.type != "cpu":
            self.network = (self.network if is_function else copy.deepcopy(self.network)).cuda(
                self.device
            )
        self.probe = prepared.probes().to(self.device)
        self.batch = Batch.suited_to(self.device, prepared.geometry.size)
        self.half = options.half and self.device.type == "cuda"

    @cached_property
    def plan(self) -> Plan:
        return fastest_plan(self.network, self.probe)

    @cached_property
    def half_plan(self) -> Plan:
        plan = fastest_plan(self.network, self.probe, torch.float16)
        return plan if plan.dtype == torch.float16 else self.plan

    @cached_property
    def method(self) -> Method:
        from clinaudit.imaging.networks.attribution.methods import bind

        return bind(self.options.method, self.network, self.probe, self.options.layer)

    def rehearse(self) -> None:
        """Make one map, so that a method that cannot work is refused before any image is read."""
        if self.options.method == INTEGRATED:
            integrated.integrate(Plan.plain(self.network), self.probe, 1, 1)
        elif self.options.method != "occlusion":
            self.maps(self.probe)

    def probabilities(self, images: Tensor) -> Tensor:
        with torch.no_grad():
            return self.batch.run(lambda n: torch.cat([self.network(x) for x in images.split(n)]))

    def maps(self, images: Tensor) -> tuple[Tensor, Sequence[int | None]]:
        """The maps, and the steps that each took."""
        if self.options.method == INTEGRATED:
            return self.batch.run(lambda size: self._integrate(images, size))
        maps = self.batch.run(lambda n: [self.method.maps(x.clone(), n) for x in images.split(1)])
        return torch.cat(maps).detach().float(), [None] * len(images)

    def _integrate(self, images: Tensor, batch: int) -> tuple[Tensor, list[int]]:
        plan, steps = self.half_plan if self.half else self.plan, self.options.steps
        maps, used = integrated.integrate(plan, images, steps, batch)
        if self.half and (overflown := ~maps.isfinite().flatten(1).all(dim=1)).any():
            maps[overflown] = integrated.integrate(self.plan, images[overflown], steps, batch)[0]
        return maps, used


@dataclass
class NetworkExplainer:
    """Implements :class:`clinaudit.imaging.explainers.Explainer`."""

    name: str
    prepared: Prepared = field(repr=False)
    options: Options
    training_hashes: frozenset[str] = field(default=frozenset(), repr=False)
    cautions: list[str] = field(default_factory=list)
    settings: dict[str, Any] = field(init=False)
    fingerprint: str = field(init=False)

    @classmethod
    def of(
        cls, model: Any, name: str, positive: object, options: Options, allow_code: bool
    ) -> NetworkExplainer:
        with _blaming(name), computing():
            loaded = load(model, positive, allow_code=allow_code)
            prepared = prepare(loaded.model)
            if not (
                prepared.differentiable or options.method == "occlusion" or callable(options.method)
            ):
                raise InputError(
                    f"{options.method} needs gradients, and it has none. Use occlusion."
                )
        cautions = []
        if assumptions := [*loaded.assumptions, *prepared.assumptions]:
            cautions.append(
                f"The audit assumed of the model {quoted(name)} that {'; '.join(assumptions)}. "
                "If that is wrong, so are its figures. State it in ImageModel or a model file."
            )
        explainer = cls(name, prepared, options, loaded.training_hashes, cautions)
        with _blaming(name), computing():
            explainer._runtime.rehearse()
        return explainer

    def __post_init__(self) -> None:
        network, method = self.prepared.network, self.options.method
        opaque = isinstance(network.body, Function)
        with _blaming(self.name), computing():
            runtime = self._runtime
            self.settings = {
                **self._method_settings(runtime),
                "mean": network.normalise.mean.flatten().double().round(decimals=6).tolist(),
                "std": network.normalise.std.flatten().double().round(decimals=6).tolist(),
                "channels": self.prepared.channels,
                "outputs": network.readout.outputs,
                "positive_output": network.readout.positive,
                "device": runtime.device.type,
                "precision": "half" if runtime.half else "single",
                "weights_sha256": None if opaque else weights_hash(network.body),
            }
            # The same weights under other code give other scores.
            scores = runtime.network.score(runtime.probe).tolist()
        identity = repr((self.settings, self.geometry, network.body, f"{scores[0]:.4g}"))
        # Nothing shows whether a function has changed, so its maps are never taken from a cache.
        identity = uuid.uuid4().hex if opaque or callable(method) else identity
        self.fingerprint = hashlib.sha256(identity.encode()).hexdigest()

    def _method_settings(self, runtime: _Runtime) -> dict[str, Any]:
        method = self.options.method
        if method == INTEGRATED:
            steps = self.options.steps or "adaptive"
            return {"method": method, "steps": steps, "baseline": "black", "target": "probability"}
        if callable(method):
            return {"method": str(getattr(method, "__name__", type(method).__name__))}
        return {"method": method, **runtime.method.settings}

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "_runtime"}

    @cached_property
    def _runtime(self) -> _Runtime:
        return _Runtime(self.prepared, self.options)

    @contextmanager
    def _working(self, *, tensor_float: bool = False) -> Iterator[_Runtime]:
        """Any other error than bad input is one image's, and the audit counts it as such."""
        with _blaming(self.name, InputError), computing(tensor_float=tensor_float):
            yield self._runtime

    @property
    def geometry(self) -> Geometry:
        return self.prepared.geometry

    @property
    def batch_images(self) -> int:
        return _GPU_IMAGES if self.settings["device"] == "cuda" else 1

    def predict(self, images: Sequence[Pixels]) -> NDArray[np.float64]:
        if not len(images):
            return np.empty(0)
        with self._working() as runtime:
            found = runtime.probabilities(as_batch(images, self.prepared.channels, runtime.device))
            if (outside := found[(found < -1e-6) | (found > 1 + 1e-6)]).numel():
                raise InputError(
                    f"it returned {outside[0]:.4g}, which is no probability. Set outputs to logits."
                )
        return found.clamp(0, 1).cpu().numpy()

    def attribute(self, images: Sequence[Pixels]) -> list[Attribution]:
        if not len(images):
            return []
        with self._working(tensor_float=self.settings["precision"] == "half") as runtime:
            batch = as_batch(images, self.prepared.channels, runtime.device)
            maps, steps = runtime.maps(batch)
            errors = [None] * len(images)
            if self.options.method in (INTEGRATED, "deeplift"):
                ends = runtime.probabilities(torch.cat([torch.zeros_like(batch[:1]), batch]))
                errors = (maps.double().sum(dim=(1, 2)) - (ends[1:] - ends[0])).abs().tolist()
        return [Attribution(*each) for each in zip(maps.cpu().numpy(), errors, steps, strict=True)]

    def randomised(self, seed: int) -> NetworkExplainer | None:
        if next(self.prepared.network.body.parameters(), None) is None:
            return None
        network = with_random_weights(self.prepared.network, seed)
        return NetworkExplainer(self.name, replace(self.prepared, network=network), self.options)


@contextmanager
def _blaming(name: str, kind: type[Exception] = Exception) -> Iterator[None]:
    """Say which model a fault belongs to. A model is a user's code, and can raise anything."""
    try:
        yield
    except InputError as error:
        raise InputError(f"Model {quoted(name)}: {error}") from error
    except kind as error:
        raise InputError(f"Model {quoted(name)} failed ({first_line(error)}).") from error
