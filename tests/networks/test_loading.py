import json
from pathlib import Path

import pytest
import timm
import torch
from safetensors.torch import save_file

from clinaudit.errors import InputError
from clinaudit.imaging import ImageModel
from clinaudit.imaging.networks import make_explainer

NAME = "test_resnet"
SOURCE = """
from pathlib import Path
import torch
Path("ran").touch()
def build():
    layer = torch.nn.Linear(3, 1)
    layer.weight.data[:], layer.bias.data[:] = 2.0, -1.0
    return torch.nn.Sequential(torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten(), layer)
"""


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def module(warmed):
    module = warmed(timm.create_model(NAME, num_classes=2))
    save_file(module.state_dict(), "weights.safetensors")
    return module


def predictions(source, images, **options):
    return make_explainer(ImageModel(source, size=32), device="cpu", **options).predict(images)


def test_an_architecture_with_weights(module, images, pixels):
    mean, std = (torch.tensor(module.pretrained_cfg[key]).view(3, 1, 1) for key in ("mean", "std"))
    expected = module((pixels - mean) / std).softmax(dim=1)[:, 1].tolist()
    assert predictions(f"{NAME}:weights.safetensors", images) == pytest.approx(expected, abs=1e-5)
    assert predictions(module, images) == pytest.approx(expected, abs=1e-5)


def test_a_folder_as_timm_saves_it(module, images, pixels):
    Path("weights.safetensors").rename("model.safetensors")
    config = {"architecture": NAME, "label_names": ["Ill", "well"]}
    config["pretrained_cfg"] = {"mean": [0.1] * 3, "std": [0.2] * 3}
    Path("config.json").write_text(json.dumps(config))
    expected = module((pixels - 0.1) / 0.2).softmax(dim=1)[:, 0].tolist()
    assert predictions(".", images, positive="ill") == pytest.approx(expected, abs=1e-5)


def test_a_model_file_with_paths_from_its_own_folder(module, images, pixels):
    Path("cards").mkdir()
    lines = ["model: ../weights.safetensors", f"architecture: {NAME}", "size: 32", "resize: 40"]
    Path("cards/eye.yaml").write_text(
        "\n".join([*lines, "mean: 0", "std: 2", "positive_output: 0"])
    )
    subject = make_explainer("cards/eye.yaml", device="cpu")
    expected = module(pixels / 2).softmax(dim=1)[:, 0].tolist()
    assert subject.predict(images) == pytest.approx(expected, abs=1e-5)
    assert (subject.name, subject.geometry.resize, subject.cautions) == ("eye", 40, [])


@pytest.mark.parametrize("source", ["own_net.py:build", "own_net:build", "card.yaml"])
def test_an_import_path_runs_only_when_allowed(source, images, pixels):
    Path("own_net.py").write_text(SOURCE)
    Path("card.yaml").write_text("model: own_net.py:build")
    with pytest.raises(InputError, match="allow_code=True"):
        predictions(source, images)
    assert not Path("ran").exists()
    expected = (2 * pixels.mean(dim=(2, 3)).sum(dim=1) - 1).sigmoid().tolist()
    assert predictions(source, images, allow_code=True) == pytest.approx(expected, abs=1e-6)


@pytest.mark.filterwarnings("ignore:.*torch.jit")
@pytest.mark.parametrize("kind", ["whole", "state", "parallel", "lightning", "nested", "script"])
def test_a_pickle_loads_only_when_allowed(kind, module, images):
    state, source = module.state_dict(), f"{NAME}:net.pt"
    if kind == "script":
        torch.jit.script(module).save("net.pt")
    else:
        content = {
            "whole": module,
            "state": state,
            "parallel": {"model_state_dict": module.state_dict(prefix="module."), "epoch": 3},
            "lightning": {"state_dict": module.state_dict(prefix="model.")},
            "nested": {"model": module},
        }
        torch.save(content[kind], "net.pt")
    with pytest.raises(InputError, match="allow_code=True"):
        predictions(source, images)
    found, expected = (
        make_explainer(
            ImageModel(x, size=32, mean=0, std=1), steps=4, allow_code=True, device="cpu"
        )
        for x in (source, module)
    )
    assert found.predict(images) == pytest.approx(expected.predict(images), abs=1e-5)
    assert found.attribute(images)[0].map == pytest.approx(
        expected.attribute(images)[0].map, abs=1e-4
    )


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("weights.safetensors", "holds only weights"),
        ("resnet18:weights.safetensors", "do not fit resnet18"),
        ("resnet81:weights.safetensors", "no architecture 'resnet81'"),
        ("absent.safetensors", "absent.safetensors"),
        ("cut.safetensors", "not a whole safetensors file"),
        ("newer.safetensors", "newer clinaudit"),
        ("cut.onnx", "not an ONNX image model"),
        ("cut.h5", "not a kind of model"),
        ("cut.pt", "cannot load cut.pt"),
        ("absent_module:build", "Cannot import"),
    ],
)
def test_a_model_that_cannot_be_loaded(source, message, module, cli, eyes):
    for suffix in ("safetensors", "onnx", "pt", "h5"):
        Path(f"cut.{suffix}").write_bytes(Path("weights.safetensors").read_bytes()[:5000])
    save_file({}, "newer.safetensors", {"clinaudit": '{"format": 2}'})
    options = ["--positive", "synthetic lesion", "--model", source, "--allow-code"]
    assert message in " ".join(cli("trust", eyes, *options, code=2).stderr.split())
