import numpy as np
import pytest
import torch
from torch import nn

from clinaudit.errors import InputError
from clinaudit.imaging.explainers import ClassOutputs

NAMES = ["normal", "Mass", "Effusion", "Nodule"]


@pytest.fixture
def logits(small, pixels):
    small[-1] = nn.Linear(32, 4)
    return small((pixels - 0.4) / 0.25).detach()


def test_the_call_is_the_largest_output_unless_a_threshold_is_given():
    table = np.array([[0.4, 0.35, 0.25], [0.3, 0.1, 0.6]])
    three = ClassOutputs(positive=0, exclusive=True, count=3)
    assert three.calls(table).tolist() == [[1, 0, 0], [0, 0, 1]]
    assert three.calls(table, 0.5).tolist() == [[0, 1, 0], [0, 0, 1]]
    assert three.calls(table, 0.3).tolist() == [[1, 0, 0], [1, 0, 0]]
    assert ClassOutputs(count=3).calls(table * 1.5).tolist() == [[1, 1, 0], [0, 0, 1]]
    two = ClassOutputs(positive=1, exclusive=True, count=2)
    assert two.calls(np.array([[0.5, 0.5], [0.6, 0.4]])).tolist() == [[0, 1], [1, 0]]


@pytest.mark.parametrize("multilabel", [False, True])
def test_every_class_is_predicted(multilabel, small, logits, explainer, described, images):
    model = explainer(described(small, classes=NAMES), positive="mass", multilabel=multilabel)
    expected = logits.sigmoid() if multilabel else logits.softmax(dim=1)
    assert model.predict_classes(images) == pytest.approx(expected.numpy(), abs=1e-6)
    assert model.outputs == ClassOutputs(tuple(NAMES), 1, not multilabel, 4)


@pytest.mark.parametrize("stated", [None, "logits", "multilabel", "probabilities"])
@pytest.mark.parametrize("end", [nn.Sigmoid(), nn.Softmax(dim=1)], ids=["sigmoid", "softmax"])
@pytest.mark.parametrize("gradients", [True, False])
def test_probabilities_are_never_squashed_again(
    stated, end, gradients, small, logits, explainer, described, images
):
    small[-1].weight.data *= 5
    logits = 5 * (logits - small[-1].bias.data) + small[-1].bias.data
    whole = nn.Sequential(small, end).eval()
    model = whole if gradients else lambda x: whole(torch.as_tensor(x)).detach().numpy()
    found = explainer(described(model, outputs=stated, positive_output=2))
    assert found.predict_classes(images) == pytest.approx(end(logits).numpy(), abs=1e-5)
    assert found.outputs.exclusive == isinstance(end, nn.Softmax)


def test_names_that_do_not_fit(small, logits, explainer, described):
    with pytest.raises(InputError, match="Did you mean 'Nodule'"):
        explainer(described(small, classes=NAMES), positive="nodules")
    with pytest.raises(InputError, match="4 outputs, but classes names 2"):
        explainer(described(small, classes=NAMES[:2]), positive="Mass")
    at_odds = explainer(described(small, classes=NAMES, positive_output=2), positive="Mass")
    assert "which it calls 'Effusion', is 'Mass'" in at_odds.cautions[0]


class Heads(nn.Module):
    def __init__(self, body, pack):
        super().__init__()
        self.body, self.pack = body, pack

    def forward(self, x):
        return self.pack(-self.body(x), self.body(x))


@pytest.mark.parametrize(
    ("pack", "key"), [(lambda a, b: {"age": a, "ill": b}, "ill"), (lambda a, b: (a, b), 1)]
)
def test_one_of_several_heads(pack, key, small, explainer, described, maps, gap):
    assert gap(maps(described(Heads(small, pack), output_key=key)), maps(small)) < 1e-3
    with pytest.raises(InputError, match="output_key is 'x'"):
        explainer(described(Heads(small, pack), output_key="x"))


def test_a_model_without_gradients_gets_occlusion_unless_told_otherwise(small, explainer):
    detached = Heads(small, lambda _, z: z.detach())
    assert explainer(detached).settings["method"] == "occlusion"
    with pytest.raises(InputError, match=r"needs gradients.*occlusion"):
        explainer(detached, method="integrated-gradients")
