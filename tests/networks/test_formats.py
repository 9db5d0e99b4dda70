"""Models as users bring them, each against its own library's answer."""

import json
from pathlib import Path

import nibabel
import numpy as np
import pandas as pd
import pytest
import timm
import torch
from captum.attr import IntegratedGradients
from PIL import Image
from torch import nn

from clinaudit.errors import InputError
from clinaudit.imaging import ImageModel, trust
from clinaudit.imaging.networks import make_explainer, model_name
from clinaudit.imaging.networks.loading import hugging_face

LABELS = ["ill", "well", "other"]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_timms_model_args_and_label_names(images, pixels):
    """Neither the activation nor the pooling leaves a trace in the weights."""
    arguments = {"act_layer": "silu", "global_pool": "max"}
    network = timm.create_model("test_resnet", num_classes=3, **arguments).eval()
    Path("net").mkdir()
    timm.models._hub.save_for_hf(
        network, "net", {"label_names": LABELS}, model_args=arguments, safe_serialization=True
    )
    model = make_explainer(ImageModel("net", size=32, mean=0, std=1), positive="Well")
    assert model.outputs.names == tuple(LABELS)
    expected = network(pixels).softmax(dim=1)[:, 1].tolist()
    assert model.predict(images) == pytest.approx(expected, abs=1e-6)

    network.pretrained_cfg["label_names"] = LABELS
    assert make_explainer(ImageModel(network, size=32), positive="other").outputs.positive == 2
    config = json.loads(Path("net/config.json").read_text())
    Path("net/config.json").write_text(
        json.dumps(config | {"model_args": {"checkpoint_path": "x"}})
    )
    with pytest.raises(InputError, match="would load another file"):
        make_explainer("net", positive="well")


OWN_CLASS = """
from torch import nn

class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.net = nn.Sequential(nn.Conv2d(3, 1, 32), nn.Flatten())

    def forward(self, x):
        return self.net(x)
"""


def test_checkpoints_that_wrap_their_weights(images, pixels):
    network = timm.create_model("test_resnet", num_classes=1).eval()
    expected, state = network(pixels).sigmoid()[:, 0].tolist(), network.state_dict
    loss = {"criterion.pos_weight": torch.ones(1)}
    optimiser = torch.optim.SGD(network.parameters()).state_dict()
    for content in (
        {"net": state(), "optimizer": optimiser, "model": "test_resnet"},
        {"run": {"best": state(prefix="module._orig_mod.")}, "loss": torch.ones(1)},
        {"state_dict": state(prefix="backbone.") | loss, "ema": state()},
    ):
        torch.save(content, "last.ckpt")
        model = ImageModel("test_resnet:last.ckpt", size=32, mean=0, std=1)
        assert make_explainer(model, allow_code=True).predict(images) == pytest.approx(expected)
    torch.save({"teacher": state(), "student": state()}, "last.ckpt")
    with pytest.raises(InputError, match="several sets of weights: 'teacher', 'student'"):
        make_explainer(model, allow_code=True)
    head = {"head.weight": torch.ones(1, 1)}
    torch.save({"state_dict": state(prefix="backbone.") | head}, "last.ckpt")
    with pytest.raises(InputError, match="do not fit"):
        make_explainer(model, allow_code=True)


def test_a_checkpoint_of_ones_own_class(images, pixels):
    Path("eye").mkdir()
    Path("eye/nets.py").write_text(OWN_CLASS)
    Path("eye/eye.yaml").write_text("model: last.pt\narchitecture: nets.py:Net\nsize: 32\n")
    layer = nn.Conv2d(3, 1, 32)
    torch.save({"model_state_dict": layer.state_dict(prefix="module.net.0.")}, "eye/last.pt")
    with pytest.raises(InputError, match=r"nets\.py:Net can run any code"):
        make_explainer("eye/eye.yaml")
    found = make_explainer("eye/eye.yaml", allow_code=True).predict(images)
    assert found == pytest.approx(layer(pixels).sigmoid().flatten().tolist(), abs=1e-6)


def save_onnx(weights, *, batch, channels_last, sigmoid):
    """A logistic regression on the pixels."""
    import onnx
    from onnx import helper, numpy_helper

    shape = [batch, *weights.shape] if channels_last else [batch, 3, 32, 32]
    column = (weights if channels_last else weights.transpose(2, 0, 1)).reshape(-1, 1)
    nodes = [
        helper.make_node("Flatten", ["image"], ["flat"]),
        helper.make_node("MatMul", ["flat", "weights"], ["sum"]),
        helper.make_node("Sigmoid" if sigmoid else "Identity", ["sum"], ["answer"]),
    ]
    ports = [("image", shape), ("answer", [batch, 1])]
    ports = [[helper.make_tensor_value_info(x, onnx.TensorProto.FLOAT, y)] for x, y in ports]
    graph = helper.make_graph(nodes, "eye", *ports, [numpy_helper.from_array(column, "weights")])
    versions = {"opset_imports": [helper.make_opsetid("", 17)], "ir_version": 8}
    onnx.save(helper.make_model(graph, **versions), "eye.onnx")


@pytest.mark.parametrize(
    ("batch", "channels_last", "sigmoid"), [("n", False, False), (1, True, True), (2, False, True)]
)
def test_onnx(batch, channels_last, sigmoid, images):
    weights = np.random.default_rng(0).normal(0, 0.05, (32, 32, 3)).astype(np.float32)
    save_onnx(weights, batch=batch, channels_last=channels_last, sigmoid=sigmoid)
    model = make_explainer("eye.onnx")
    expected = [1 / (1 + np.exp(-(image * weights).sum())) for image in images]
    assert model.predict(images) == pytest.approx(expected, abs=1e-5)
    assert (model.settings["method"], model.geometry.size) == ("occlusion", (32, 32))
    hidden = images[0].copy()
    hidden[:4, :4] = 0
    corner = model.attribute(images[:1])[0].map[0, 0]
    assert corner == pytest.approx(expected[0] - model.predict([hidden])[0], abs=1e-5)
    assert make_explainer("eye.onnx").fingerprint == model.fingerprint


def save_hugging_face(kind, folder="eye", **settings):
    import transformers as hf

    settings |= {"id2label": dict(enumerate(LABELS))}
    if kind == "vit":
        sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
        config = hf.ViTConfig(image_size=32, patch_size=8, num_hidden_layers=2, **sizes, **settings)
        processor = hf.ViTImageProcessor(size={"height": 32, "width": 32})
    else:
        config = hf.ResNetConfig(embedding_size=8, hidden_sizes=[8], depths=[1], **settings)
        scale = {"image_mean": [0.5, 0.4, 0.3], "image_std": [0.2] * 3}
        processor = hf.ConvNextImageProcessor(size={"shortest_edge": 32}, crop_pct=0.8, **scale)
    model = hf.AutoModelForImageClassification.from_config(config).eval()
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return model, processor


@pytest.mark.parametrize(
    ("kind", "problem", "layer"),
    [
        ("vit", None, "1.layernorm_before"),
        ("resnet", "multi_label_classification", "resnet.encoder"),
    ],
)
def test_hugging_face(kind, problem, layer, monkeypatch):
    network, processor = save_hugging_face(kind, problem_type=problem)
    picture = Image.fromarray(np.random.default_rng(0).integers(0, 256, (6, 9, 3), np.uint8))
    picture = picture.resize((90, 60), Image.Resampling.BICUBIC)
    logits = network(**processor(picture, return_tensors="pt")).logits.detach()
    monkeypatch.setattr(hugging_face, "download", {"clinic/eye": Path("eye")}.get)
    for source in ("eye", "clinic/eye", "hf:clinic/eye"):
        model = make_explainer(source, positive="ill", method="grad-cam")
        found = model.predict_classes([model.geometry.image(np.asarray(picture) / np.float32(255))])
        expected = logits.sigmoid() if problem else logits.softmax(dim=1)
        assert found == pytest.approx(expected.numpy(), abs=1e-3)
        assert (model.name, model.outputs.positive) == ("eye", 0)
    assert "(size)" not in str(model.cautions)
    assert layer in model.settings["layer"]


def test_hugging_face_models_that_would_give_wrong_figures():
    import transformers as hf

    network, _ = save_hugging_face("vit")
    hf.MobileViTImageProcessor(size=32, crop_size=32).save_pretrained("eye")  # It feeds BGR.
    with pytest.raises(InputError, match="prepares images in a way"):
        make_explainer("eye", positive="ill")
    network.vit.save_pretrained("backbone")
    with pytest.raises(InputError, match=r"no weights for 'classifier\.bias'"):
        make_explainer("backbone", positive="ill")


def test_a_path_is_not_sent_to_the_hub(monkeypatch):
    monkeypatch.delattr(hugging_face, "download")
    Path("runs").mkdir()
    for source in ("runs/absent", "absent/model.pt", "./absent/run", Path("absent/run")):
        with pytest.raises(InputError, match="absent"):
            make_explainer(source)
    assert model_name("google/vit-base-patch16-224") == "vit-base-patch16-224"


@pytest.fixture
def finds_bright_voxels():
    blur = nn.Conv3d(1, 1, 3, padding=1)
    blur.weight.data[:], blur.bias.data[:] = 1 / 27, -0.4
    decide = nn.Linear(1, 1)
    decide.weight.data[:], decide.bias.data[:] = 2000, -2
    return nn.Sequential(blur, nn.ReLU(), nn.AdaptiveAvgPool3d(1), nn.Flatten(), decide)


@pytest.mark.parametrize("method", ["integrated-gradients", "grad-cam", "occlusion"])
def test_a_network_for_volumes(method, finds_bright_voxels):
    rng, rows = np.random.default_rng(0), []
    for i in range(6):
        volume, mask = rng.uniform(0, 0.1, (24, 20, 16)), np.zeros((24, 20, 16))
        mask[3 + 2 * i : 9 + 2 * i, 4:10, 8:14] = i % 2
        volume[-1, -1, -1] = 1
        for name, values in ((f"{i}.nii.gz", volume + 0.8 * mask), (f"{i}m.nii.gz", mask)):
            nibabel.save(nibabel.Nifti1Image(values, np.eye(4)), name)
        rows.append({"image": f"{i}.nii.gz", "label": i % 2, "mask": f"{i}m.nii.gz" * (i % 2)})
    model = ImageModel(finds_bright_voxels, size=(24, 20, 16))
    options = {"method": method, "cache": False, "field_of_view": "whole", "randomised": False}
    found = trust(pd.DataFrame(rows), models={"ct": model}, **options)["models"]["ct"]
    assert found["performance"]["accuracy"]["k"] == 6
    assert found["auc"]["value"] > 0.9


def test_integrated_gradients_of_a_volume_equal_captums(finds_bright_voxels, gap):
    volume = np.random.default_rng(0).uniform(0, 0.7, (8, 8, 8, 1)).astype(np.float32)
    found = make_explainer(ImageModel(finds_bright_voxels, size=8)).attribute([volume])[0].map
    peer = IntegratedGradients(lambda x: finds_bright_voxels(x)[:, 0].sigmoid())
    assert gap([found], peer.attribute(torch.from_numpy(volume)[None, None, ..., 0])[0]) < 1e-3
    with pytest.raises(InputError, match="needs its size"):
        make_explainer(finds_bright_voxels)
