"""Words what went wrong with single images: by name for the user, by count for the report."""

from __future__ import annotations

import warnings
from collections.abc import Iterator

import pandas as pd

from clinaudit.errors import ClinauditWarning, InputError, listing, option, quoted
from clinaudit.imaging.io.manifest import Manifest
from clinaudit.imaging.pipeline.summary import scored

# If these leave nothing to score, the input is wrong, and not merely without lesions.
_UNUSABLE = (
    "unreadable_image",
    "unreadable_mask",
    "unreadable_map",
    "oversized",
    "mask_shape",
    "map_shape",
    "model_failed",
)
_INCOMPLETE = 0.05
_CLEARLY_DARK = 0.6
_MANY_OUTSIDE = 0.1

_FLAGS = {
    "trained_on": "it was trained or tuned, so its figures flatter it. Audit it on images "
    "that it has never seen.",
    "rotation_assumed": "there is an EXIF rotation. Masks and maps were taken to match the "
    "upright picture; if they match the stored pixels, use {stored_frame}.",
    "mask_surrounds": "the mask covers the corners and most of the picture. Check that "
    "lesions are white on black, not the reverse.",
    "map_constant": "the map is the same everywhere, which counts as not passing.",
}


def name_problems(cases: pd.DataFrame, source: str) -> None:
    """List every faulty file at once. File names stay out of the results."""
    faulty = cases[cases["problem"].notna()].drop_duplicates(["row", "problem"])
    if faulty.empty:
        return
    lines = "".join(f"\n  row {case.row}: {case.problem}" for case in faulty.itertuples())
    if cases["p_paper"].isna().all() and faulty["excluded"].isin(_UNUSABLE).any():
        raise InputError(f"{source}: no image could be scored.{lines}")
    warnings.warn(f"{source}: these are left out and counted.{lines}", ClinauditWarning, 3)


def note_damaged_cache(images: int) -> None:
    """Say that maps were made again. It is no caution, since the results are as they should be."""
    if images:
        message = f"The cached maps of {images:,} of the images were damaged, and were made again."
        warnings.warn(message, ClinauditWarning, 3)


def about_model(name: str, cases: pd.DataFrame) -> Iterator[str]:
    """Cautions about one model, from its table of cases."""
    subject = f"Model {quoted(name)}:"
    for flag, rest in _FLAGS.items():
        if count := cases[flag].sum():
            rest = rest.format(stored_frame=option("stored_frame", True))
            yield f"{subject} on {count:,} of the {len(cases):,} images, {rest}"
    if count := (cases["completeness_error"] > _INCOMPLETE).sum():
        yield (
            f"{subject} {count:,} of its maps miss the change in its probability by more than "
            f"{_INCOMPLETE}, so they are rough. With Integrated Gradients, raise {option('steps')}."
        )
    correct = scored(cases)
    if (count := correct["auc"].isna().sum()) > _MANY_OUTSIDE * len(correct):
        yield (
            f"{subject} on {count:,} of its images, the lesion fills the field of view or lies "
            "outside it. If dark tissue was taken for the black surround, give "
            f"{option('field_of_view')}."
        )
    # Reversing a map turns its AUC into the complement.
    darkness, auc = 1 - correct["brightness_auc"].mean(), correct["auc"].mean()
    if darkness > max(auc, _CLEARLY_DARK):
        yield (
            f"{subject} the lesions are darker than their surroundings. Plain darkness finds them "
            f"with an AUC of {darkness:.2f}, against {auc:.2f} for its maps."
        )


def about_probabilities(name: str, positive: str, threshold: float) -> str:
    """How a precomputed model's probabilities were turned into calls."""
    return (
        f"Model {quoted(name)}: its predictions are read as the probability of "
        f"{quoted(positive)}, and count as positive from {threshold:g} ({option('threshold')})."
    )


def about_labels(labels: list[str]) -> Iterator[str]:
    """A caution if annotations of several kinds were united because none was chosen."""
    if len(labels) > 1:
        yield (
            f"The annotations have several labels ({listing(labels)}), and all count as lesion. "
            "If some are normal anatomy or another disease, choose with "
            f"{option('lesions', flag='--lesion')}."
        )


def about_manifest(manifest: Manifest, *, has_annotations: bool) -> Iterator[str]:
    """Cautions about the manifest's labels, repeated images and splits."""
    cases = manifest.cases
    if has_annotations and any(case.masks for case in cases):
        yield "The lesions come from the annotations, not the column 'mask'."
    yield from manifest.cautions
    if others := manifest.classes.merged:
        yield f"Only {quoted(manifest.positive)} counts as diseased, and not {listing(others)}."
    if repeats := len(cases) - len({case.image for case in cases}):
        yield (
            f"{repeats:,} of the rows repeat an earlier row's image. Each row is counted, but the "
            "intervals take an image's rows as one. To unite masks, list them in one cell with ';'."
        )
    if training := sum((case.split or "").startswith(("train", "val")) for case in cases):
        yield (
            f"The column 'split' marks {training:,} of the images as training or validation. "
            f"Use {option('split', 'test')} to leave them out."
        )
