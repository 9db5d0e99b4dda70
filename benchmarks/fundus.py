"""What the gradient benchmarks share: real fundus images, networks for them, and Captum's side."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import timm
import torch
from captum.attr import IntegratedGradients
from sklearn.linear_model import LogisticRegression

from clinaudit.imaging import Geometry, ImageModel, load_image, score_map
from clinaudit.imaging.io.masks import load_mask
from clinaudit.imaging.metrics.field_of_view import find_field

FOLDER = Path(__file__).resolve().parents[2] / "shared/data/fundus"
POSITIVE = "toxoplasmosis"
FRAME = Geometry(224)
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def is_missing():
    if not FOLDER.is_dir():
        print("This benchmark needs the fundus images in ../shared/data", file=sys.stderr)
    return not FOLDER.is_dir()


def manifest():
    table = pd.read_csv(FOLDER / "paper.csv", usecols=["image", "label", "mask"])
    for column in ("image", "mask"):
        table[column] = f"{FOLDER}/" + table[column]
    return table


def diseased():
    return manifest().query("label == @POSITIVE")


def pictures(rows):
    return [FRAME.image(load_image(path)) for path in rows["image"]]


def aucs(maps, rows):
    """Each map's AUC inside the field of view."""
    cases = zip(maps, rows["mask"], pictures(rows), strict=True)
    return np.array(
        [
            score_map(values, FRAME.mask(load_mask(mask)), field_of_view=find_field(picture)).auc
            for values, mask, picture in cases
        ]
    )


def as_tensor(images, device):
    return torch.from_numpy(np.stack(images)).to(device).permute(0, 3, 1, 2).contiguous()


def normalised(pixels):
    mean, std = (pixels.new_tensor(values).view(3, 1, 1) for values in (MEAN, STD))
    return (pixels - mean) / std


def classifier(name, device):
    """A timm network with its last layer fitted to the fundus images, which takes seconds.

    ResNet18 has its ImageNet weights below that layer, and any other network random ones.
    """
    torch.manual_seed(0)
    network = timm.create_model(name, pretrained=name == "resnet18", num_classes=1)
    network, table = network.eval().to(device), manifest()
    with torch.no_grad():
        batches = normalised(as_tensor(pictures(table), device)).split(8)
        features = [network.forward_head(network.forward_features(x), True) for x in batches]
        features = torch.cat(features).cpu().numpy()
        scale = features.std()
        fit = LogisticRegression(C=0.1, max_iter=1000)
        fit.fit(features / scale, table["label"] == POSITIVE)
        network.get_classifier().weight.copy_(torch.tensor(fit.coef_ / scale))
        network.get_classifier().bias.copy_(torch.tensor(fit.intercept_))
    return network


def described(network):
    return ImageModel(network, size=224, mean=MEAN, std=STD, outputs="logits")


def captum_maps(network, pixels, batch):
    """The paper's maps by Captum, with ``batch`` points in the network at once."""
    method = IntegratedGradients(lambda x: network(normalised(x))[:, 0].sigmoid())
    maps = method.attribute(pixels, n_steps=50, internal_batch_size=batch)
    return maps.detach().sum(dim=1).float().cpu().numpy()
