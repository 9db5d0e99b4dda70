"""What a lesion audit's models, controls and exclusions are called."""

from typing import NamedTuple

from clinaudit.text import named


class Control(NamedTuple):
    """A control's heading, and its name inside a sentence."""

    label: str
    phrase: str


CONTROLS = {
    "edges": Control("Edges", "an edge detector"),
    "brightness": Control("Brightness", "plain brightness"),
    "centre": Control("Centre", "pointing at the centre"),
    "randomised": Control("Randomised", "the same network with random weights"),
}

REASONS = {
    "misclassified": "disease missed by the model",
    "untestable": "lesion filling or outside the field of view",
    "no_room": "lesion too large for a sham beside it",
    "no_mask": "no mask",
    "empty_mask": "empty mask",
    "full_mask": "mask covers everything",
    "lesion_lost": "lesion lost in resizing or cropping",
    "mask_shape": "mask of another size than its image",
    "unreadable_mask": "unreadable mask",
    "unreadable_image": "unreadable image",
    "oversized": "file over the size limit",
    "no_map": "no map",
    "unreadable_map": "unreadable map",
    "map_shape": "map of other proportions than its image",
    "non_finite_map": "map with missing or infinite values",
    "model_failed": "model failed",
    "no_label": "no label",
    "no_prediction": "no prediction",
}


def subject(*names: str) -> str:
    """One model or several, to open a sentence. Precomputed maps without a name are `The model`."""
    if names == ("precomputed",):
        return "The model"
    return f"{'Model' if len(names) == 1 else 'Models'} {named(*names)}"
