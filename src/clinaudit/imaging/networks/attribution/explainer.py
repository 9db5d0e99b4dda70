"""A PyTorch model with an attribution method, as the lesion audit uses them."""

from __future__ import annotations

import copy
import hashlib
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from clinaudit._typing import Floats
from clinaudit.errors import InputError, quoted
from clinaudit.imaging.explainers import Attribution, ClassOutputs
from clinaudit.imaging.geometry import Geometry, Pixels
from clinaudit.imaging.networks.attribution import integrated_gradients as integrated
from clinaudit.imaging.networks.attribution.integrator import Integrator
from clinaudit.imaging.networks.attribution.options import INTEGRATED, AttributionOptions
from clinaudit.imaging.networks.attribution.speedups import fastest_integrator
from clinaudit.imaging.networks.devices import CPU, BatchLimit, choose_device, compute_settings
from clinaudit.imaging.networks.loading import files, probing
from clinaudit.imaging.networks.loading.model import ImageModel
from clinaudit.imaging.networks.loading.network import (
    Network,
    as_batch,
    weights_hash,
    with_random_weights,
)
from clinaudit.imaging.networks.loading.onnx import OnnxModel
from clinaudit.results.trust import ExplainerSettings

if TYPE_CHECKING:
    from clinaudit.imaging.networks.attribution.methods import AttributionMethod

_GPU_IMAGES = 16
# Eight models and their controls.
_MOST_RUNTIMES = 16


class _Runtime:
    """The network on its device, with what is derived from it. Each process makes its own."""

    def __init__(self, probed: probing.ProbedModel, options: AttributionOptions) -> None:
        self.options = options
        self.network, self.device = probed.network, choose_device(options.device)
        if self.device.type != "cpu":
            body = self.network.body
            body = body if self.network.is_function else copy.deepcopy(body)
            own = Network(copy.deepcopy(self.network.normalise), body, self.network.readout)
            self.network = own.eval().to(self.device)
        self.probe = probed.probe().to(self.device)
        self.batch = BatchLimit.suited_to(self.device, probed.geometry.size)
        self.half = options.half and self.device.type == "cuda"

    @cached_property
    def integrator(self) -> Integrator:
        return fastest_integrator(self.network, self.probe)

    @cached_property
    def half_integrator(self) -> Integrator:
        integrator = fastest_integrator(self.network, self.probe, torch.float16)
        return integrator if integrator.dtype == torch.float16 else self.integrator

    @cached_property
    def method(self) -> AttributionMethod:
        from clinaudit.imaging.networks.attribution.methods import bind

        return bind(self.options.method, self.network, self.probe, self.options.layer)

    def check_method(self) -> None:
        """Make one map, so that a method that cannot work is refused before any image is read."""
        if self.options.method == INTEGRATED:
            integrated.integrate(Integrator.plain(self.network), self.probe, 1, 1)
        elif self.options.method != "occlusion":
            self.maps(self.probe)

    def probabilities(self, images: Tensor) -> Tensor:
        """Every class's probability."""
        predict = self.network.all_classes
        with torch.no_grad():
            return self.batch.run(lambda n: torch.cat([predict(x) for x in images.split(n)]))

    def maps(self, images: Tensor) -> tuple[Tensor, Sequence[int | None]]:
        """The maps, and the steps that each took."""
        if self.options.method == INTEGRATED:
            return self.batch.run(lambda size: self._integrate(images, size))
        maps = self.batch.run(lambda n: [self.method.maps(x.clone(), n) for x in images.split(1)])
        return torch.cat(maps).detach().float(), [None] * len(images)

    def _integrate(self, images: Tensor, batch: int) -> tuple[Tensor, list[int]]:
        integrate = partial(integrated.integrate, steps=self.options.steps, batch=batch)
        maps, used = integrate(self.half_integrator if self.half else self.integrator, images)
        if self.half and (overflown := ~maps.isfinite().flatten(1).all(dim=1)).any():
            maps[overflown] = integrate(self.integrator, images[overflown])[0]
        return maps, used


# A worker receives a new copy of an explainer with each task. Its runtimes outlast the copies, so
# that a network is moved to the device, traced and checked once. The latest used comes last.
_WORKER_RUNTIMES: dict[tuple[str, str | None], _Runtime] = {}


@dataclass
class NetworkExplainer:
    """The `Explainer` of a PyTorch model. `load_explainer` makes one."""

    name: str
    probed: probing.ProbedModel = field(repr=False)
    options: AttributionOptions
    training_hashes: frozenset[str] = field(default=frozenset(), repr=False)
    cautions: list[str] = field(default_factory=list)
    settings: ExplainerSettings = field(init=False)
    fingerprint: str = field(init=False)
    _in_worker: bool = field(default=False, init=False, repr=False)

    def __post_init__(self) -> None:
        network, method = self.probed.network, self.options.method
        runtime = self._runtime
        # A worker with a GPU must not use half precision where single is recorded.
        self.options = replace(self.options, half=runtime.half)
        self.settings = {
            **self._method_settings(),
            "mean": network.normalise.mean.flatten().double().round(decimals=6).tolist(),
            "std": network.normalise.std.flatten().double().round(decimals=6).tolist(),
            "channels": self.probed.channels,
            "outputs": network.readout.outputs,
            "positive_output": network.readout.positive,
            "device": runtime.device.type,
            "precision": "half" if runtime.half else "single",
            "weights_sha256": _weights_digest(network),
        }
        # The same weights under other code give other scores.
        scores = runtime.network.score(runtime.probe).tolist()
        identity = repr((self.settings, self.geometry, network.body, f"{scores[0]:.4g}"))
        # Nothing shows whether a function has changed, so its maps are never taken from a cache.
        if self.settings["weights_sha256"] is None or callable(method):
            identity = uuid.uuid4().hex
        self.fingerprint = hashlib.sha256(identity.encode()).hexdigest()

    def _method_settings(self) -> ExplainerSettings:
        method = self.options.method
        if method == INTEGRATED:
            steps = self.options.steps or "adaptive"
            return {"method": method, "steps": steps, "baseline": "black", "target": "probability"}
        if callable(method):
            return {"method": str(getattr(method, "__name__", type(method).__name__))}
        return {"method": method, **self._runtime.method.settings}

    def __getstate__(self) -> dict[str, object]:
        return {key: x for key, x in vars(self).items() if key != "_runtime"} | {"_in_worker": True}

    @cached_property
    def _runtime(self) -> _Runtime:
        if not self._in_worker:
            return _Runtime(self.probed, self.options)
        key = self.fingerprint, self.options.device
        runtime = _WORKER_RUNTIMES.pop(key, None) or _Runtime(self.probed, self.options)
        _WORKER_RUNTIMES[key] = runtime
        for stale in list(_WORKER_RUNTIMES)[:-_MOST_RUNTIMES]:
            del _WORKER_RUNTIMES[stale]
        return runtime

    @contextmanager
    def _working(self, *, tensor_float: bool = False) -> Iterator[_Runtime]:
        """Any other error than bad input is one image's, and the audit counts it as such."""
        with _naming_model(self.name, InputError), compute_settings(tensor_float=tensor_float):
            yield self._runtime

    @property
    def geometry(self) -> Geometry:
        """How images are resized for the model."""
        return self.probed.geometry

    @property
    def batch_images(self) -> int:
        """How many images it is best given at once."""
        return _GPU_IMAGES if self.settings["device"] == "cuda" else 1

    @property
    def outputs(self) -> ClassOutputs:
        """What the model's outputs stand for."""
        return self.probed.outputs

    def predict(self, images: Sequence[Pixels]) -> Floats:
        """Each image's probability of the positive class."""
        return self.predict_classes(images)[:, self.outputs.positive]

    def predict_classes(self, images: Sequence[Pixels]) -> Floats:
        """Every class's probability for each image."""
        if not len(images):
            return np.empty((0, self.outputs.count))
        with self._working() as runtime:
            risks = runtime.probabilities(as_batch(images, self.probed.channels, runtime.device))
            if (outside := risks[(risks < -1e-6) | (risks > 1 + 1e-6)]).numel():
                raise InputError(
                    f"it returned {outside[0]:.4g}, which is no probability. Set outputs to logits."
                )
        return risks.clamp(0, 1).cpu().numpy()

    def attribute(self, images: Sequence[Pixels]) -> list[Attribution]:
        """Each image's map, with its completeness error if the method promises none."""
        if not len(images):
            return []
        with self._working(tensor_float=self.settings["precision"] == "half") as runtime:
            batch = as_batch(images, self.probed.channels, runtime.device)
            maps, steps = runtime.maps(batch)
            errors = [None] * len(images)
            if self.options.method in (INTEGRATED, "deeplift"):
                ends = runtime.probabilities(torch.cat([torch.zeros_like(batch[:1]), batch]))
                ends = ends[:, self.outputs.positive]
                errors = (maps.double().flatten(1).sum(dim=1) - (ends[1:] - ends[0])).abs().tolist()
        return [Attribution(*each) for each in zip(maps.cpu().numpy(), errors, steps, strict=True)]

    def randomised(self, seed: int) -> NetworkExplainer | None:
        """The same with random weights, as a control; None if the model has no weights."""
        if next(self.probed.network.body.parameters(), None) is None:
            return None
        network = with_random_weights(self.probed.network, seed)
        with _naming_model(self.name), compute_settings():
            return NetworkExplainer(self.name, replace(self.probed, network=network), self.options)


def load_explainer(
    model: object,
    name: str,
    positive: object,
    options: AttributionOptions,
    *,
    allow_code: bool,
    multilabel: bool,
    method_chosen: bool,
) -> NetworkExplainer:
    """Load and probe a model, and refuse it if the method that was chosen cannot work on it."""
    with _naming_model(name), compute_settings():
        loaded = files.load(model, positive, allow_code=allow_code)
        probed, device = _probe(loaded.model, positive, multilabel, options.device)
        options, method = replace(options, device=device), options.method
        if not (probed.differentiable or method == "occlusion" or callable(method)):
            if method_chosen:
                raise InputError(f"{method} needs gradients, and it has none. Use occlusion.")
            options = replace(options, method="occlusion", half=False)
        explainer = NetworkExplainer(name, probed, options, loaded.training_hashes)
        explainer._runtime.check_method()
    if assumptions := [*loaded.assumptions, *probed.assumptions]:
        explainer.cautions.append(
            f"The audit assumed of the model {quoted(name)} that {'; '.join(assumptions)}. "
            "If that is wrong, so are its figures. State it in ImageModel or a model file."
        )
    return explainer


def _probe(
    model: ImageModel, positive: object, multilabel: bool, device: str | None
) -> tuple[probing.ProbedModel, str | None]:
    """The probed model and its device. None leaves the choice to the process that runs it.

    A function's weights cannot be moved, so it gets the CPU, or the GPU if it rejects that.
    """
    probe = partial(probing.probe_model, model, positive, multilabel)
    if isinstance(model.model, OnnxModel):
        return probe(CPU), "cpu"
    if device or isinstance(model.model, torch.nn.Module):
        return probe(choose_device(device)), device
    try:
        return probe(CPU), "cpu"
    except probing.RejectedInput:
        if (gpu := choose_device(None)) == CPU:
            raise
    return probe(gpu), "cuda"


def _weights_digest(network: Network) -> str | None:
    if not network.is_function:
        return weights_hash(network.model)
    function = network.model.function
    return function.sha256 if isinstance(function, OnnxModel) else None


@contextmanager
def _naming_model(name: str, kind: type[Exception] = Exception) -> Iterator[None]:
    """Say which model a fault belongs to. A model is a user's code, and can raise anything."""
    try:
        yield
    except InputError as error:
        raise InputError(f"Model {quoted(name)}: {error}") from error
    except kind as error:
        raise InputError(f"Model {quoted(name)} failed ({probing.first_line(error)}).") from error
