"""What the lesion audit's measures, verdicts and methods are called, and what they mean."""

from __future__ import annotations

from typing import NamedTuple


class Measure(NamedTuple):
    """A measure's heading, the style of its figures, and its definition."""

    label: str
    style: str
    meaning: str


MEASURES = {
    "calibrated": Measure(
        "Calibrated score",
        "percent",
        "The share of images that pass the shift test. The lesion's outline is slid to every "
        "position that keeps at least half of it in the field of view. The image passes if fewer "
        "than 5% of positions cover pixels that the map ranks as highly as the true position's.",
    ),
    "paper": Measure(
        "Paper's trust score",
        "percent",
        "The share of images that pass the test of Parra and colleagues (Diagnostics, 2021): a "
        "one-sided Mann–Whitney test, at p < 0.05, that lesion pixels exceed all the others. It "
        "takes neighbouring pixels as independent and counts the black surround as healthy, so "
        "maps that know nothing often pass.",
    ),
    "auc": Measure(
        "AUC",
        "number",
        "Pick one pixel on the lesion and one elsewhere in the field of view. This is the chance "
        "that the map ranks the lesion's higher: 0.5 is a coin toss and 1 is perfect.",
    ),
    "auc_frame": Measure(
        "AUC, whole frame", "number", "The same with the black surround included, which flatters."
    ),
    "pointing": Measure(
        "Pointing game",
        "percent",
        "The share of images whose highest pixel is on or near the lesion.",
    ),
    "mass_accuracy": Measure(
        "Mass accuracy", "number", "The share of the map's positive weight that is on the lesion."
    ),
    "rank_accuracy": Measure(
        "Rank accuracy",
        "number",
        "Take as many of the map's highest pixels as the lesion has. This is the share of them "
        "that is on the lesion.",
    ),
    "overlap": Measure(
        "Overlap",
        "number",
        "The area that those highest pixels share with the lesion, divided by the area that the "
        "two cover together (intersection over union): 0 is none and 1 is an exact match.",
    ),
}

VERDICTS = {
    "better": "better",
    "no_better": "no clear difference",
    "worse": "worse",
    "too_few": "too few images to say",
    "undefined": "undefined",
}

ERASURE_VERDICTS = {
    "relies": "needs the lesion",
    "partly": "needs it in part",
    "no_sign": "no sign that it needs it",
    "too_few": "too few images to say",
}

METHODS = {
    "precomputed": "precomputed, by a method not stated",
    "integrated-gradients": "Integrated Gradients of the probability, from a black image",
    "gradient-x-input": "Gradient × Input",
    "deeplift": "DeepLIFT",
    "lrp": "layer-wise relevance propagation",
    "grad-cam": "Grad-CAM",
}
