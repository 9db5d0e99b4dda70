import copy
import pickle

import numpy as np
import pytest
import torch
from torch import nn

from clinaudit.errors import InputError
from clinaudit.imaging import ImageModel
from clinaudit.imaging.networks import METHODS


class Ending(nn.Module):
    def __init__(self, body, end):
        super().__init__()
        self.body, self.end = body, end

    def forward(self, x):
        return self.end(self.body(x))


def two(z):
    return torch.cat([1 - z / 2, 1 + z / 2], dim=1)


ENDINGS = {
    "(n,) logits": lambda z: z[:, 0],
    "(n, 1) logits": lambda z: z,
    "(n, 1, 1, 1) logits": lambda z: z[..., None, None],
    "(n, 2) logits": two,
    "logits in a dict": lambda z: {"features": z.expand(-1, 5), "logits": z},
    "a dict of one": lambda z: {"risk": z.sigmoid()},
    "squeezed logits": lambda z: z.squeeze(),
    "(n,) probabilities": lambda z: z.sigmoid()[:, 0],
    "(n, 1) probabilities": torch.sigmoid,
    "(n, 2) probabilities": lambda z: two(z).softmax(dim=1),
    "(n, 2) log-probabilities": lambda z: two(z).log_softmax(dim=1),
}


@pytest.mark.parametrize("shape", ENDINGS)
def test_every_kind_of_output(shape, small, explainer, maps, images, pixels, probability, gap):
    module = Ending(small, ENDINGS[shape])
    expected = probability(small)(pixels).tolist()
    assert explainer(module).predict(images) == pytest.approx(expected, abs=1e-6)
    assert gap(maps(module), maps(small)) < 1e-3


def test_logits_that_look_like_probabilities(small, explainer):
    small[-1].weight.data *= 1e-4
    small[-1].bias.data[:] = 0.3
    assert explainer(small).settings["outputs"] == "logits"


def test_one_of_several_classes(small, explainer, described, images, pixels):
    small[-1] = nn.Linear(32, 4)
    logits = small((pixels - 0.4) / 0.25).detach()
    for outputs, expected in [("logits", logits.softmax(dim=1)), ("multilabel", logits.sigmoid())]:
        model = described(small, outputs=outputs, positive_output=2)
        assert explainer(model).predict(images) == pytest.approx(expected[:, 2].numpy(), abs=1e-6)
    with pytest.raises(InputError, match="has 4 outputs"):
        explainer(small)


@pytest.mark.parametrize("method", METHODS)
def test_a_model_in_training_mode_is_handed_back_as_it_came(method, small, explainer, maps, images):
    expected = maps(small, method=method)
    small.train()[4].eval().bias.requires_grad_(False)
    small[0].weight.grad = torch.ones_like(small[0].weight)

    def state():
        parts = [(m.training, sorted(vars(m)), len(m._forward_hooks)) for m in small.modules()]
        weights = [(p.requires_grad, repr(p.grad)) for p in small.parameters()]
        values = [x.tolist() for x in (*small.state_dict().values(), torch.get_rng_state())]
        return parts, weights, values, repr(small)

    before = state()
    np.testing.assert_array_equal(maps(small, method=method), expected)
    explainer(small, method=method).randomised(0).attribute(images[:1])
    assert state() == before


def test_a_caller_without_gradients(small, maps):
    expected = maps(small)
    with torch.inference_mode():
        np.testing.assert_array_equal(maps(small), expected)


def test_a_grey_model_gets_luma(explainer, images):
    module = nn.Sequential(nn.Conv2d(1, 1, 32), nn.Flatten())
    grey = torch.tensor(images[0] @ np.float32([0.299, 0.587, 0.114]))
    expected = module((grey[None, None] - 0.4) / 0.25).sigmoid().item()
    assert explainer(module).predict(images[:1]) == pytest.approx([expected], abs=1e-6)


def test_assumptions_are_named(small, explainer):
    (caution,) = explainer(ImageModel(Ending(small, two))).cautions
    assert all(word in caution for word in ("(size)", "(mean, std)", "(positive_output)"))
    assert explainer(small).cautions == []


@pytest.mark.parametrize(
    ("end", "message"),
    [
        (lambda z: (z > 0).long(), "returns classes"),
        (lambda z: z * np.nan, "NaN"),
        (lambda z: z[:, None].expand(-1, 4, 4), r"shape \(2, 4, 4\)"),
        (lambda z: {"age": z, "sex": z}, "dict of 'age', 'sex'.*output_key"),
        (lambda z: z + torch.randn_like(z), "changes between calls"),
        (lambda z: z @ torch.ones(5, 5), "fails on a batch shaped 2 × 3 × 32 × 32"),
    ],
)
def test_a_model_that_cannot_be_audited(end, message, small, explainer):
    with pytest.raises(InputError, match=f"Model 'Ending': .*{message}"):
        explainer(Ending(small, end))


def test_logits_declared_as_probabilities(small, explainer, described, images):
    small[-1].bias.data += 5
    with pytest.raises(InputError, match="no probability"):
        explainer(described(small, outputs="probabilities")).predict(images)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"mean": 127.5}, "Divide it by 255"), ({"std": 0}, "above 0"), ({"outputs": "x"}, "logits")],
)
def test_a_bad_description(options, message, small):
    with pytest.raises(InputError, match=message):
        ImageModel(small, **options)


def test_the_fingerprint_follows_what_changes_a_map(small, explainer, described):
    other = copy.deepcopy(small)
    other[0].weight.data[0, 0, 0, 0] += 1e-6
    first = explainer(small)
    changed = [explainer(other), explainer(small, steps=20), explainer(described(small, resize=40))]
    changed += [explainer(small, method="lrp"), first.randomised(0), first.randomised(1)]
    assert len({each.fingerprint for each in (first, *changed)}) == 7
    assert explainer(copy.deepcopy(small)).fingerprint == first.fingerprint


def test_random_weights_keep_nothing_learnt(small, explainer, warmed, images):
    first = explainer(small).randomised(0).attribute(images)[0].map
    for parameter in small.parameters():
        nn.init.normal_(parameter)
    second = explainer(warmed(small)).randomised(0).attribute(images)[0].map
    assert first.any()
    np.testing.assert_array_equal(first, second)


@pytest.mark.parametrize("method", ["integrated-gradients", "grad-cam"])
def test_an_explainer_travels_to_a_worker(method, small, explainer, images):
    here = explainer(small, method=method)
    expected = here.attribute(images)[0].map
    there = pickle.loads(pickle.dumps(here))
    np.testing.assert_array_equal(there.attribute(images)[0].map, expected)
