"""A review's cases from a trust run: images with their heat maps."""

import io
from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
from PIL import Image

from clinaudit.errors import InputError, quoted
from clinaudit.imaging.io.images import load_image
from clinaudit.imaging.metrics.rank_tests import ALPHA
from clinaudit.imaging.pipeline.pictures import case_pictures, row_geometry
from clinaudit.results.trust import TrustData
from clinaudit.review.case_pool import Card, CasePool, Section
from clinaudit.review.outcome_words import OutcomeWords
from clinaudit.review.source_run import SourceRun
from clinaudit.review.thresholds import risk_section
from clinaudit.tables import label_key

_STRATA = ("map is on the lesion", "map misses the lesion", "wrong prediction", "map not scored")
_COLUMNS = ("image", "label", "prediction", "correct", "excluded", "problem", "attribution")
_SIDES = (512, 1024)
_HOW = Section(
    "How the heat map is made",
    "Each point of the image is given a share of the model's answer, and brighter colour "
    "means a larger share. The map shows what the model used, which need not be the cause "
    "of the disease.",
    detail=True,
)


def from_trust(run: SourceRun[TrustData], words: Mapping[object, str]) -> CasePool:
    """The images that have a heat map, in strata by whether the map is on the lesion."""
    run.require([*_COLUMNS, "probability", "auc", "p_shift"])
    cases, positive = run.cases, run.results["positive"]
    correct, p_shift, probability = map(run.numbers, ("correct", "p_shift", "probability"))
    usable = (cases["attribution"] != "") & (cases["problem"] == "") & correct.notna()
    kinds = [(correct == 1) & (p_shift < ALPHA), (correct == 1) & (p_shift >= ALPHA), correct == 0]
    candidates = run.candidates(
        correct,
        stratum=np.select(kinds, _STRATA[:3], _STRATA[3]),
        reference=cases["image"],
        truth=cases["label"],
        auc=run.numbers("auc"),
        trusted=(p_shift < ALPHA).astype(float).where(p_shift.notna()),
    )[usable]
    for model in run.models:
        if not (candidates["model"] == model).any():
            raise InputError(
                f"{run.name} lists no heat map of {quoted(model)}. Run clinaudit trust again "
                "with --all-maps and without --no-cache."
            )
    known = [positive, *cases["label"].unique(), *candidates["prediction"].unique()]
    several = len(set(map(label_key, known)) - {None}) > 2
    labels = OutcomeWords(words, known, "label", against_rest=positive if several else None)
    finding = labels(positive)
    stated = dict.fromkeys(run.models, run.results["threshold"])
    thresholds = run.thresholds(probability, positive, stated)

    def card(index: int) -> Card:
        case = cases.loc[index].to_dict()
        image, heat_map = map(_as_jpeg, case_pictures(case, side=_side(case)))
        sections = [_legend(finding, run.results["settings"]["sign"])]
        if np.isfinite(probability[index]):
            sections.append(risk_section(finding, probability[index], thresholds[case["model"]]))
        return Card(labels(case["prediction"]), sections, image, heat_map)

    return CasePool(
        "trust",
        candidates,
        _STRATA,
        card,
        scores=("auc", "trusted"),
        background=[_HOW],
        provenance=run.provenance | {"positive": positive, "threshold": run.results["threshold"]},
        cautions=list(_cautions(candidates, len(cases))),
        advice=labels.cautions(),
    )


def _side(case: Mapping[str, object]) -> int:
    """Keep the detail that the model saw, for a rater who zooms in, within a page's weight."""
    geometry = row_geometry(case)
    sides = geometry.size if geometry else load_image(str(case["image"])).shape
    return int(np.clip(max(sides[:2]), *_SIDES))


def _as_jpeg(png: bytes) -> bytes:
    """Several times lighter, for phones. Colour keeps its full resolution, for the heat map."""
    jpeg = io.BytesIO()
    Image.open(io.BytesIO(png)).save(jpeg, "JPEG", quality=92, subsampling=0)
    return jpeg.getvalue()


def _legend(positive: str, sign: str) -> Section:
    colours = f"Amber speaks for {positive}, and blue against it."
    if sign == "absolute":
        colours = f"Amber marks what mattered to the model, whether for {positive} or against it."
    return Section("Reading the heat map", colours)


def _cautions(candidates: pd.DataFrame, listed: int) -> Iterator[str]:
    if len(candidates) < listed:
        yield (
            f"Only {len(candidates):,} of {listed:,} predictions have a heat map, and the figures "
            "describe those alone. clinaudit trust --all-maps makes a map for every image."
        )
    if candidates["truth"].nunique() == 1:
        yield "Every image with a heat map has the same true label, which raters may guess."
