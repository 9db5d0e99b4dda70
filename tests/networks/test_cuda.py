import numpy as np
import pytest
import torch

from clinaudit.examples import phantoms
from clinaudit.imaging import train, trust
from clinaudit.imaging.networks import METHODS

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


@pytest.mark.parametrize("method", METHODS)
def test_the_gpu_equals_the_cpu(method, small, explainer, maps, gap):
    small[-1].weight.data.abs_()
    assert explainer(small, method=method, device=None).settings["device"] == "cuda"
    assert gap(maps(small, method=method, device="cuda"), maps(small, method=method)) < 0.01
    assert next(small.parameters()).device.type == "cpu"


@pytest.mark.parametrize(("half", "within"), [(False, 0.01), (True, 0.15)])
def test_the_fast_path_equals_captum(half, within, resnet, explainer, images, by_captum, gap):
    subject = explainer(resnet, device="cuda", half=half)
    assert gap([found.map for found in subject.attribute(images)], by_captum(resnet)) < within
    integrator = subject._runtime.half_integrator if half else subject._runtime.integrator
    assert integrator.dtype == (torch.float16 if half else torch.float32)


def test_a_model_too_large_for_half_precision_falls_back(small, maps, gap):
    small[4].weight.data *= 1e6
    small[-1].weight.data /= 1e6
    assert gap(maps(small, device="cuda", half=True), maps(small)) < 0.01


def test_a_full_gpu_shrinks_the_batch(resnet, explainer, described, gap):
    subject = explainer(described(resnet, size=224), device="cuda", steps=400)
    images = [np.random.default_rng(0).random((224, 224, 3), np.float32)]
    expected, size = subject.attribute(images)[0].map, subject._runtime.batch.size
    torch.cuda.empty_cache()
    total = torch.cuda.get_device_properties(0).total_memory
    torch.cuda.set_per_process_memory_fraction((torch.cuda.memory_reserved() + 1e9) / total)
    try:
        assert gap([subject.attribute(images)[0].map], [expected]) < 0.01
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert subject._runtime.batch.size < size


@pytest.mark.parametrize("architecture", ["cnn", "test_resnet"])
def test_train_resume_and_audit(architecture, eyes, tmp_path):
    options = {"architecture": architecture, "pretrained": False, "momentum": 0.9}
    whole, _, resumed = (
        train(eyes, positive=phantoms.POSITIVE, out=tmp_path / out, epochs=epochs, **options)
        for out, epochs in [("whole", 4), ("run", 2), ("run", 4)]
    )
    assert whole["settings"]["device"] == "cuda"
    assert resumed.history.to_numpy() == pytest.approx(whole.history.to_numpy(), abs=1e-3)
    cases = [
        trust(eyes, positive=phantoms.POSITIVE, models=tmp_path / "run", **where).cases
        for where in ({"steps": "adaptive"}, {"steps": 2, "device": "cpu"})
    ]
    assert cases[0]["probability"].tolist() == pytest.approx(cases[1]["probability"], abs=1e-4)
