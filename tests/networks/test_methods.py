import numpy as np
import pytest
import torch
import torchvision
from captum import attr
from sklearn.metrics import roc_auc_score
from timm.models import SwinTransformer, VisionTransformer
from torch import nn

from clinaudit.errors import InputError


def test_gradient_x_input(small, maps, pixels, probability, gap):
    x = pixels.clone().requires_grad_()
    (gradient,) = torch.autograd.grad(probability(small)(x).sum(), x)
    assert gap(maps(small, method="Gradient × Input"), (gradient * pixels).sum(dim=1)) < 1e-4


def test_deeplift_equals_captum(small, maps, pixels, gap):
    small[2].inplace = False
    inputs, black = (pixels - 0.4) / 0.25, torch.full_like(pixels, -1.6)
    method = attr.DeepLift(nn.Sequential(small, nn.Sigmoid()))
    with pytest.warns(UserWarning, match="hooks"):
        expected = method.attribute(inputs.requires_grad_(), black).sum(dim=1).detach()
    assert gap(maps(small, method="deeplift"), expected) < 1e-3


@pytest.fixture
def shared_relu(warmed):
    """A block that calls one ReLU module twice, and adds a residual."""
    block = torchvision.models.resnet.BasicBlock(4, 4)
    layers = [nn.Conv2d(3, 4, 3), block, nn.AdaptiveAvgPool2d(2), nn.Flatten(), nn.Linear(16, 1)]
    return warmed(nn.Sequential(*layers))


def test_deeplift_stays_complete_with_a_shared_relu(shared_relu, explainer, images):
    for found in explainer(shared_relu, method="deeplift").attribute(images):
        assert found.completeness_error < 1e-3 * abs(found.map.sum())


def test_lrp_with_a_shared_relu(shared_relu, maps, pixels, gap):
    """Through ReLUs, the ε rule is the logit's gradient × input (Ancona et al. 2018)."""
    x = ((pixels - 0.4) / 0.25).requires_grad_()
    (gradient,) = torch.autograd.grad(shared_relu(x).sum(), x)
    assert gap(maps(shared_relu, method="lrp"), (gradient * x).sum(dim=1).detach()) < 0.01


@pytest.mark.parametrize("method", ["deeplift", "lrp", "grad-cam"])
def test_resnet18_is_accepted(method, resnet, explainer, described, images):
    subject = explainer(described(resnet, size=64), method=method)
    found = subject.attribute([np.kron(images[1], np.ones((2, 2, 1), np.float32))])[0]
    assert found.map.shape == (64, 64)
    assert np.isfinite(found.map).all()
    assert found.map.std() > 0
    assert (found.completeness_error or 0) < 0.01
    assert subject.settings.get("layer") == ("layer4" if method == "grad-cam" else None)


@pytest.mark.parametrize("method", ["deeplift", "lrp"])
def test_a_module_without_a_rule_is_named_early(method, small, explainer):
    small[5] = nn.GELU()
    with pytest.raises(InputError, match=r"no rule for the module '5' \(GELU\)"):
        explainer(small, method=method)


def test_grad_cam_by_hand(small, maps, explainer, pixels, gap):
    small[-1].weight.data.abs_()
    features = small[:6]((pixels - 0.4) / 0.25)
    (gradient,) = torch.autograd.grad(small[6:](features).sum(), features)
    coarse = (gradient.mean(dim=(2, 3), keepdim=True) * features).sum(dim=1, keepdim=True).relu()
    expected = nn.functional.interpolate(coarse.detach(), 32, mode="bilinear")[:, 0]
    assert gap(maps(small, method="grad-cam"), expected) < 1e-4
    assert gap(maps(small, method="grad-cam", layer="3"), expected) > 0.1
    with pytest.raises(InputError, match="no module 'conv'"):
        explainer(small, method="grad-cam", layer="conv")


def test_occlusion_of_a_function_without_gradients(explainer, described):
    def one_pixel(batch):
        return batch.astype(float)[:, 0, 10, 20]

    model = described(one_pixel, mean=0, std=1, outputs="probabilities")
    subject = explainer(model, method="occlusion")
    # Four 4 px squares cover each pixel. The map is the mean fall over those four.
    expected = np.zeros((32, 32))
    expected[8:14, 18:24] = 0.8 * np.outer(*[[0.5, 0.5, 1, 1, 0.5, 0.5]] * 2)
    found = subject.attribute([np.full((32, 32, 3), 0.8, np.float32)])[0]
    assert found.map == pytest.approx(expected, abs=1e-6)
    assert subject.randomised(0) is None


def test_a_method_of_ones_own(small, maps, explainer, pixels):
    found = maps(small, method=lambda network, x: x * network(x).view(-1, 1, 1, 1))
    expected = pixels.sum(dim=1) * small((pixels - 0.4) / 0.25).sigmoid()[..., None]
    assert found == pytest.approx(expected.detach().numpy(), abs=1e-5)
    with pytest.raises(InputError, match="map shaped 1 × 1 × 32 × 5"):
        explainer(small, method=lambda network, x: x[:, 0, :, :5])


TRANSFORMERS = {
    "vit": (
        lambda: VisionTransformer(32, 4, num_classes=1, embed_dim=16, depth=2, num_heads=2),
        "blocks.1.norm1",
    ),
    "swin": (
        lambda: SwinTransformer(
            32, 2, num_classes=1, embed_dim=8, depths=(1, 1), num_heads=(1, 2), window_size=2
        ),
        "norm",
    ),
}


@pytest.mark.parametrize("kind", TRANSFORMERS)
def test_grad_cam_finds_what_a_transformer_has_learnt(kind, explainer, described):
    def squares(count):
        masks = torch.zeros(count, 32, 32)
        for mask, (top, left) in zip(
            masks[::2], torch.randint(7, (count // 2, 2)) * 4, strict=True
        ):
            mask[top : top + 8, left : left + 8] = 1
        return 0.2 * torch.rand(count, 3, 32, 32) + masks[:, None] * torch.eye(3)[
            0, :, None, None
        ] * 0.8, masks

    build, layer = TRANSFORMERS[kind]
    network = build()
    if kind == "vit":
        # Attention stays uniform. Where it gates the patches, their gradients can have either sign.
        for block in network.blocks:
            block.attn.qkv.weight.data[:32] = 0
    optimiser = torch.optim.Adam(network.parameters(), 0.005)
    for _ in range(40):
        batch, masks = squares(8)
        optimiser.zero_grad()
        truth = masks.amax(dim=(1, 2))
        nn.functional.binary_cross_entropy_with_logits(network(batch)[:, 0], truth).backward()
        optimiser.step()
    model = explainer(described(network, mean=0, std=1), method="grad-cam")
    assert model.settings["layer"] == layer
    found = model.attribute(list(batch[::2].permute(0, 2, 3, 1).numpy()))
    aucs = [roc_auc_score(y.ravel(), x.map.ravel()) for x, y in zip(found, masks[::2], strict=True)]
    assert np.mean(aucs) > 0.9
