"""Finds the precomputed models of a manifest: their predictions and their maps."""

from __future__ import annotations

import re
from collections.abc import Sequence

from clinaudit.errors import InputError, listing, nearest, quoted
from clinaudit.imaging.io.manifest import Manifest, path_in
from clinaudit.imaging.pipeline.alignment import Supplied
from clinaudit.tables import label_key, to_labels

_MAPS = re.compile(r"attribution(?:[_ ]+(.+))?", re.IGNORECASE)


def supplied_models(manifest: Manifest) -> dict[str, list[Supplied]]:
    """``prediction`` and ``attribution`` make the model ``precomputed``; ``prediction_NAME``
    and ``attribution_NAME`` make the model NAME."""
    models = {}
    for column in manifest.table.columns:
        if match := _MAPS.fullmatch(str(column).strip()):
            partner = "prediction" + match[0][len("attribution") :]
            paths = (path_in(manifest.folder, cell) for cell in manifest.table[column])
            predictions = _predictions(manifest, partner, f"the classes that go with {column}")
            models[match[1] or "precomputed"] = list(map(Supplied, predictions, paths))
    if not models:
        raise InputError(
            f"{manifest.name} has no column 'attribution'. Give a model with --model, or add the "
            "columns 'prediction' and 'attribution' (a .npy map for each image)."
        )
    return models


def _predictions(manifest: Manifest, column: str, role: str) -> list[str | None]:
    """The predicted labels, spelt as the true ones are."""
    predicted = to_labels(manifest.column(column, role))
    known = {label_key(label): label for label in (*manifest.labels, manifest.positive)}
    strangers = [label for label in predicted.categories if label_key(label) not in known]
    if strangers and not _is_another_class(strangers, list(known.values())):
        raise InputError(
            f"{manifest.name}: the column {quoted(column)} has {listing(strangers)}, but 'label' "
            f"has {listing(manifest.labels)}. Write predictions as labels, spelt alike."
        )
    spelt = [known.get(label_key(label), label) for label in predicted.categories]
    return [spelt[code] if code >= 0 else None for code in predicted.codes]


def _is_another_class(strangers: Sequence[str], labels: Sequence[str]) -> bool:
    """Whether a label that only the predictions use is a class that these images lack.

    That is so when all the images are of one class, and it is neither a misspelling of that
    class nor a number beside a word.
    """
    if len(strangers) > 1 or len(labels) > 1:
        return False
    stranger, label = (label_key(text) or "" for text in (strangers[0], labels[0]))
    if stranger.isdigit() or label.isdigit():
        return stranger.isdigit() and label.isdigit()
    negated = stranger.endswith(label) or label.endswith(stranger)
    return not stranger[0].isdigit() and (negated or nearest(stranger, [label], 0.75) is None)
