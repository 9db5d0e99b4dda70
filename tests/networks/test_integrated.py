import numpy as np
import pytest
import timm
import torch
import torchvision
from torch import nn

from clinaudit.errors import InputError
from clinaudit.imaging.networks import devices
from clinaudit.imaging.networks.attribution import explainer as explainer_module
from clinaudit.imaging.networks.attribution import rewriting
from clinaudit.imaging.networks.attribution.integrator import Integrator
from clinaudit.imaging.networks.loading.architectures import six_layer_cnn


def narrow_vgg16():
    """VGG16's layers, with a sixteenth of its channels."""
    widths = [width if width == "M" else width // 16 for width in timm.models.vgg.cfgs["vgg16"]]
    return timm.models.vgg.VGG(widths, num_classes=1, mlp_ratio=0.01)


ARCHITECTURES = {
    "vgg16": narrow_vgg16,
    "cnn": six_layer_cnn,
    "torchvision resnet": lambda: torchvision.models.resnet18(num_classes=1),
    "efficientnet": lambda: timm.create_model("test_efficientnet", num_classes=1),
    "convnext": lambda: timm.create_model("test_convnext", num_classes=1),
    "vit": lambda: timm.create_model("test_vit", num_classes=1, img_size=32),
}


def integrator_of(explainer):
    return explainer._runtime.integrator


def kinds(module):
    return {type(part) for part in module.modules()}


def test_resnet18_takes_the_fast_path_and_equals_captum(resnet, explainer, maps, by_captum, gap):
    assert gap(maps(resnet), by_captum(resnet)) < 0.01
    integrator = integrator_of(explainer(resnet))
    assert nn.BatchNorm2d not in kinds(integrator.tail)
    assert nn.Conv2d in kinds(integrator.stem)
    assert integrator.layout == torch.channels_last


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_other_architectures_equal_captum(name, warmed, maps, by_captum, gap):
    module = warmed(ARCHITECTURES[name]())
    assert gap(maps(module, steps=10), by_captum(module, 10)) < 0.01


def test_a_linear_model_by_hand(explainer, described, images, pixels):
    """Each pixel gets its share of the logit's rise, times the probability's rise."""
    module = nn.Sequential(nn.Flatten(), nn.Linear(3 * 32 * 32, 1)).requires_grad_(False)
    weights = module[1].weight.view(3, 32, 32)
    parts, black = (weights * pixels[0] / 0.25).sum(dim=0), module[1].bias - 1.6 * weights.sum()
    rise = (black + parts.sum()).sigmoid() - black.sigmoid()
    for steps in (50, "adaptive"):
        found = explainer(described(module), steps=steps).attribute(images[:1])[0]
        assert found.map == pytest.approx((parts / parts.sum() * rise).numpy(), rel=1e-3, abs=1e-7)
        assert found.completeness_error < 1e-5


def test_the_fast_path_equals_the_plain_one(small, maps, gap, monkeypatch):
    fast = maps(small)
    monkeypatch.setattr(
        explainer_module, "fastest_integrator", lambda network, _: Integrator.plain(network)
    )
    assert gap(fast, maps(small)) < 1e-3


class Awkward(nn.Module):
    def __init__(self, forward):
        super().__init__()
        self.conv, self.norm, self.relu = nn.Conv2d(3, 3, 3, 1, 1), nn.BatchNorm2d(3), nn.ReLU(True)
        self.pool, self.last, self.steps = nn.MaxPool2d(2), nn.Linear(3 * 16 * 16, 1), forward

    def forward(self, x):
        return self.last(self.pool(self.steps(self, x)).contiguous().view(x.size(0), -1))


def aliased(m, x):
    """A trace takes += for +, and so misses that ``kept`` changes too."""
    kept = y = m.norm(m.conv(x))
    y += x
    return m.relu(y + kept)


AWKWARD = {
    "branches on its data": lambda m, x: m.conv(x).tanh() if x.sum() < 1e9 else x,
    "uses its input twice": lambda m, x: m.relu(m.norm(m.conv(x))) + x,
    "reuses a convolution": lambda m, x: m.relu(m.conv(m.relu(m.norm(m.conv(x))))),
    "bypasses batch norm": lambda m, x: m.relu(m.norm(y := m.conv(x)) + y),
    "needs one layout": lambda m, x: m.conv(x).view(-1, 3 * 32 * 32).view(-1, 3, 32, 32).relu(),
    "works in place": lambda m, x: m.conv(x).mul_(2).relu_(),
    "names its argument": lambda m, x: m.relu(m.norm(input=m.conv(input=x))),
    "aliases a tensor": aliased,
}


@pytest.mark.parametrize("habit", AWKWARD)
def test_a_model_that_does_not_fit_still_equals_captum(habit, warmed, maps, by_captum, gap):
    module = warmed(Awkward(AWKWARD[habit]))
    assert gap(maps(module), by_captum(module)) < 0.01


def test_a_hook_is_not_rewritten_away(small, maps, by_captum, gap):
    small[0].register_forward_hook(lambda module, inputs, output: output.tanh())
    assert gap(maps(small), by_captum(small)) < 0.01


def test_half_precision_and_its_fallback(small, explainer, images, maps, gap):
    def in_half():
        subject = explainer(small)
        subject._runtime.half = True
        return [
            found.map for found in subject.attribute(images)
        ], subject._runtime.half_integrator.dtype

    expected, (found, dtype) = maps(small), in_half()
    assert gap(found, expected) < 0.15  # Rounding moves the winners of max pools.
    assert dtype == torch.float16
    small[4].weight.data *= 1e6
    small[4].bias.data *= 1e6
    small[-1].weight.data /= 1e6
    found, dtype = in_half()
    assert gap(found, expected) < 1e-3
    assert dtype == torch.float32


def spoil(traced):
    next(traced.parameters()).data *= -1
    return nn.Identity()


@pytest.mark.parametrize("rewrite", [spoil, lambda traced: 1 / 0])
def test_a_faulty_rewrite_is_dropped(rewrite, small, maps, by_captum, gap, monkeypatch):
    monkeypatch.setattr(rewriting, "simplify", rewrite)
    assert gap(maps(small), by_captum(small)) < 0.01


@pytest.mark.parametrize("steps", [200, "adaptive"])
def test_the_batch_size_bounds_memory_and_changes_nothing(steps, small, explainer, images, gap):
    seen, results = [], []
    small.register_forward_pre_hook(lambda module, inputs: seen.append(len(inputs[0])))
    for size in (7, 500):
        # A function is never traced, so the hook sees every batch.
        subject = explainer(lambda x: small(x), steps=steps)
        subject._runtime.batch.size = size
        seen.clear()
        results.append(subject.attribute(images))
        assert size // 50 < max(seen) <= size
    few, many = ([found.map for found in result] for result in results)
    assert gap(few, many) < 1e-3
    assert gap([subject.attribute([image])[0].map for image in images], many) < 1e-3


def test_a_large_image_gets_a_small_batch():
    assert devices.BatchLimit.suited_to(torch.device("cpu"), (2000, 3000)).size == 1


def test_the_completeness_error(small, explainer, images, pixels, probability):
    small[-1].weight.data *= 30
    ends = probability(small)(torch.cat([0 * pixels[:1], pixels[:1]])).tolist()
    rough, fine = (explainer(small, steps=n).attribute(images[:1])[0] for n in (1, 200))
    expected = abs(rough.map.sum() - (ends[1] - ends[0]))
    assert rough.completeness_error == pytest.approx(expected, abs=1e-5)
    assert fine.completeness_error < rough.completeness_error / 10
    assert (rough.steps, fine.steps) == (1, 200)


def test_a_confident_model_keeps_its_map(small, maps, gap):
    """In single precision the sigmoid of 30 is 1, and its gradient 0."""
    small[-1].bias.data += 30
    thirty = maps(small)
    small[-1].bias.data += 1
    assert gap(maps(small) * np.e, thirty) < 1e-3


def test_adaptive_steps_come_near_the_limit(small, explainer, images, maps, gap):
    found = explainer(small, steps="adaptive").attribute(images)
    assert gap([each.map for each in found], maps(small, steps=500)) < 0.25
    assert all(each.steps < 50 for each in found)


def limited(module, most):
    def call(batch):
        if len(batch) > most[0]:
            raise torch.cuda.OutOfMemoryError
        return module(batch)

    return call


def test_running_out_of_memory_shrinks_the_batch(small, explainer, images, maps, gap):
    most = [5]
    subject = explainer(limited(small, most))
    assert gap([found.map for found in subject.attribute(images)], maps(small)) < 1e-3
    assert 3 <= subject._runtime.batch.size <= 5
    most[0] = 0
    with pytest.raises(InputError, match="too little free memory"):
        subject.attribute(images)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"steps": 0}, "`steps` must be 1 to 5,000"),
        ({"steps": "many"}, "`steps` must be"),
        ({"method": "gradcan"}, "grad-cam"),
        ({"layer": "0"}, "`layer` applies only"),
        ({"method": "lrp", "half": True}, "apply only"),
        ({"device": "tpu"}, "`device` must be"),
        ({"device": "cuda:99"}, "no such GPU"),
    ],
)
def test_bad_options(options, message, small, explainer):
    with pytest.raises(InputError, match=message):
        explainer(small, **options)
