"""What a training run shows: how good the model is on its test set, and what that leaves open."""

from collections.abc import Iterator

from clinaudit import text
from clinaudit.findings.finding import high, low, medium
from clinaudit.results import Finding
from clinaudit.results.train import TrainData

_EXCLUSIONS = {"no_label": "without a label", "unreadable_image": "that could not be read"}
# Fewer test images of a class leave its interval wider than about 40 points.
_FEW = 10


def findings(data: TrainData) -> Iterator[Finding]:
    """The faults, then the test figures, then how they came about."""
    yield from _faults(data)
    yield from _test_figures(data)
    yield from _guidance(data)
    yield from _images(data)


def _faults(data: TrainData) -> Iterator[Finding]:
    """A class in which even the interval's upper end is under a half, or no skill in either."""
    positive = data["positive"]
    sensitivity, specificity = (data["performance"][x] for x in ("sensitivity", "specificity"))
    counts = data["splits"]["train"]
    weighted = data["settings"].get("remedies", {}).get("class_weights")
    for estimate, own, images in (
        (sensitivity, "positive", f"with {positive}"),
        (specificity, "negative", f"without {positive}"),
    ):
        if text.side(estimate, 0.5) < 0:
            rare = not weighted and counts[own] < sum(counts.values()) / 3
            advice = " They were rare in training, so class weights may help." if rare else ""
            yield high(
                "misses_class",
                f"The model is wrong about most test images {images}: it gets "
                f"{text.share(estimate)} right.{advice}",
                images=own,
            )
            return
    if min(data["splits"]["test"].values()) < _FEW:
        return
    # A guess has a sensitivity and a specificity that sum to 1, however it is biased.
    if (sensitivity["low"] or 0) + (specificity["low"] or 0) <= 1 and _youden(data) < 0.3:
        yield medium(
            "near_chance",
            f"The test set does not show that the model tells images with {positive} from the "
            "others better than a guess would.",
        )


def _youden(data: TrainData) -> float:
    return sum(data["performance"][x]["value"] or 0 for x in ("sensitivity", "specificity")) - 1


def _test_figures(data: TrainData) -> Iterator[Finding]:
    figures, positive, test = data["performance"], data["positive"], data["splits"]["test"]
    yield low(
        "test_accuracy",
        f"On test images that it never saw, the model's accuracy is "
        f"{text.phrase(figures['accuracy'])}. Among images with {positive} it is "
        f"{text.phrase(figures['sensitivity'])}; among the others, "
        f"{text.phrase(figures['specificity'])}.",
    )
    if min(test.values()) < _FEW:
        yield low(
            "too_few",
            f"The test set has {text.count(test['positive'], 'image')} with {positive} and "
            f"{test['negative']:,} without, which is too few to tell how good the model is.",
        )
    yield low(
        "lesion_untested",
        "Accuracy does not show that the model needs the lesion: a tag or a camera that goes with "
        "the label would score as well. The lesion audit tests that.",
    )


def _guidance(data: TrainData) -> Iterator[Finding]:
    if not (outlined := data["images"].get("outlined")):
        return
    diseased = data["splits"]["train"]["positive"]
    counted = f"{outlined:,} of the {diseased:,} training images with {data['positive']}"
    if outlined < diseased / 2:
        yield medium(
            "few_outlines",
            f"Only {counted} have a usable outline. The others were shown whole, so the model "
            "can still learn a shortcut from them.",
        )
    else:
        yield low("guided", f"The training was guided by the lesions' outlines in {counted}.")


def _images(data: TrainData) -> Iterator[Finding]:
    images, epochs = data["images"], data["settings"]["epochs"]
    sizes = {name: sum(counts.values()) for name, counts in data["splits"].items()}
    kept = data["settings"].get("kept_epoch", epochs)
    yield low(
        "splits",
        f"It learnt from {text.count(sizes['train'], 'image')} for {text.count(epochs, 'epoch')}"
        f"{f', and has the weights of epoch {kept:,}' if kept < epochs else ''}; "
        f"{sizes['validation']:,} were kept for validation and {sizes['test']:,} for the test.",
    )
    if images["copies"]:
        yield low(
            "copies",
            f"{text.count(images['copies'], 'image looks', 'images look')} the same as another. "
            "Each was kept in the same set as its twin.",
        )
    if images["excluded"]:
        reasons = (f"{n:,} {_EXCLUSIONS[reason]}" for reason, n in images["excluded"].items())
        yield low("left_out", f"Left out of {images['listed']:,} images: {text.joined(reasons)}.")
