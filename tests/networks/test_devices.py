"""What can be shown of the GPU path without a GPU. PyTorch's meta device stands in for one."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch

from clinaudit.errors import ClinauditWarning, InputError
from clinaudit.imaging.networks import devices
from clinaudit.imaging.networks.attribution import explainer as explaining
from clinaudit.imaging.training import fitting


def test_a_callers_autocast_changes_no_map(small, maps):
    expected = maps(small)
    with torch.autocast("cpu", torch.bfloat16):
        np.testing.assert_array_equal(maps(small), expected)
        assert torch.ones(1, 1).mm(torch.ones(1, 1)).dtype == torch.bfloat16


PRECISIONS = """
import torch
from torch import backends as b
from clinaudit.imaging.networks.devices import compute_settings

def state():
    operations = (b.cuda.matmul, b.cudnn.conv, b.mkldnn.matmul, b.mkldnn.conv)
    return [x.fp32_precision for x in operations] + [b.cudnn.benchmark]

for setting in (
    "b.cudnn.benchmark = True",
    "assert b.cudnn.allow_tf32 and not b.cuda.matmul.allow_tf32",
    "torch.set_float32_matmul_precision('medium')",
    "assert torch.get_float32_matmul_precision() == 'medium' and b.cuda.matmul.allow_tf32",
    "b.fp32_precision = 'tf32'",
    "b.cudnn.conv.fp32_precision = 'ieee'",
):
    exec(setting)
    before = state()
    with compute_settings():
        assert state() == ["ieee"] * 4 + [False], setting
    assert state() == before, setting
with compute_settings(tensor_float=True):
    assert state()[:2] == ["ieee", "tf32"]
"""


@pytest.mark.skipif(torch.__version__ < "2.9", reason="fp32_precision came with PyTorch 2.9")
def test_single_precision_is_enforced_and_the_callers_restored():
    """In a process of its own, because PyTorch's switches cannot all be put back."""
    done = subprocess.run([sys.executable, "-c", PRECISIONS], capture_output=True, check=False)
    assert done.returncode == 0, done.stderr.decode()


@pytest.mark.skipif(torch.cuda.is_available(), reason="it needs a GPU that fails")
def test_a_gpu_that_is_listed_but_unusable(monkeypatch, small, explainer):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    with pytest.warns(ClinauditWarning, match="GPU cannot be used"):
        assert explainer(small, device=None).settings["device"] == "cpu"
    with pytest.raises(InputError, match=r"GPU cannot be used.*device='cpu'"):
        devices.choose_device("cuda")
    with fitting.seeded(1):
        first = torch.rand(3)
    with fitting.seeded(1):
        assert torch.rand(3).equal(first)


@pytest.mark.parametrize(("device", "expected"), [("cuda", ["meta"]), (None, ["cpu", "meta"])])
def test_a_gpu_function_is_probed_on_the_gpu(device, expected, monkeypatch, explainer):
    seen = []

    def on_the_gpu(batch):
        seen.append(batch.device.type)
        if batch.device.type == "cpu":
            raise RuntimeError("Expected all tensors to be on the same device")
        raise InputError("reached")

    monkeypatch.setattr(explaining, "choose_device", lambda _: torch.device("meta"))
    with pytest.raises(InputError, match="reached"):
        explainer(on_the_gpu, device=device)
    assert list(dict.fromkeys(seen)) == expected


def test_half_precision_is_used_only_where_it_is_recorded(small, explainer):
    on_the_cpu = explainer(small, half=True)
    assert (on_the_cpu.settings["precision"], on_the_cpu.options.half) == ("single", False)


def test_a_worker_prepares_a_network_once(small, explainer, images, monkeypatch):
    prepared, prepare = [], explaining.fastest_integrator
    monkeypatch.setattr(explaining, "_WORKER_RUNTIMES", {})
    monkeypatch.setattr(
        explaining, "fastest_integrator", lambda *x: prepared.append(1) or prepare(*x)
    )
    model = explainer(small, steps=2)
    tasks = [pickle.dumps(x) for x in (model, model.randomised(0), model, model)]
    found = [pickle.loads(task).attribute(images[:1])[0].map for task in tasks]
    assert len(prepared) == 2
    assert [np.array_equal(x, found[0]) for x in found] == [True, False, True, True]
