"""The lesion audit, from a manifest to its result."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any

import pandas as pd

from clinaudit.errors import InputError
from clinaudit.files import StrPath
from clinaudit.imaging.geometry import Geometry
from clinaudit.imaging.io.manifest import Manifest, linked_groups, read_manifest
from clinaudit.imaging.metrics.map_scores import check_scoring
from clinaudit.imaging.metrics.rank_tests import ALPHA, MIN_POSITIONS
from clinaudit.imaging.pipeline import cautions
from clinaudit.imaging.pipeline.alignment import Task
from clinaudit.imaging.pipeline.cache import open_cache
from clinaudit.imaging.pipeline.case_table import batches, cases_table
from clinaudit.imaging.pipeline.gallery import MAX_GALLERY, worst_first
from clinaudit.imaging.pipeline.groups import grouping
from clinaudit.imaging.pipeline.scoring import Scorer
from clinaudit.imaging.pipeline.summary import MIN_UNITS, SIZES, Summariser
from clinaudit.imaging.pipeline.tasks import Lesions, Plan, explainers_for
from clinaudit.imaging.result import TrustResult
from clinaudit.parallel import map_tasks, progress
from clinaudit.results import Json


def trust(
    manifest: Any,
    *,
    positive: object = None,
    models: Any = None,
    method: str | Callable[..., Any] | None = None,
    steps: int | str = 50,
    layer: str | None = None,
    sign: str = "signed",
    threshold: float = 0.5,
    geometry: Geometry | None = None,
    annotations: StrPath | None = None,
    lesions: Sequence[str] = (),
    annotator: str | None = None,
    field_of_view: StrPath = "auto",
    stored_frame: bool = False,
    tolerance: float | None = None,
    groups: Sequence[str] = (),
    patient: str | None = None,
    split: str | None = None,
    sheet: str | None = None,
    randomised: bool = True,
    all_maps: bool = False,
    gallery: int = 0,
    per_image: bool = False,
    cache: StrPath | bool = True,
    allow_code: bool = False,
    device: str | None = None,
    half: bool = False,
    random_state: int = 0,
    jobs: int = 1,
    scheduler: str | None = None,
) -> TrustResult:
    """Score whether image models look at the lesion, beside controls that use no model.

    Each diseased image that a model gets right has its map scored as by :func:`score_map`. The
    paper's score and the calibrated score are the shares of images with ``p_paper`` and
    ``p_shift`` under 0.05. An image that cannot be scored is counted by reason, and named in
    a warning.

    Parameters
    ----------
    manifest : path or table
        Has ``image``, ``label`` and ``mask``, with paths relative to the file (for a table in
        memory, to the working directory). Without ``models`` it also has ``prediction`` and
        ``attribution``, or ``prediction_NAME`` and ``attribution_NAME`` for each model.
    positive
        The diseased label; optional for 0/1 and true/false. Every other label is negative.
    models
        One model, a list, or a mapping from names. Each is a ``torch.nn.Module``, an
        ``ImageModel``, a callable (for occlusion) or what ``--model`` takes.
    method, steps, layer
        The attribution method, Integrated Gradients by default, or your own function; its steps,
        or ``"adaptive"``; and Grad-CAM's layer. For precomputed maps, ``method`` is only recorded.
    sign : "signed" or "absolute"
        Whether evidence against the disease ranks lowest, as in the paper, or counts by size.
    threshold
        A model says positive at or above this probability.
    geometry
        How the models resize and crop an image. By default a model's own is used, and
        precomputed maps are scored at their image's size.
    annotations, lesions, annotator
        A Label Studio, COCO or LabelMe export to use in place of ``mask``, the labels in it that
        are lesions (all by default), and whose outlines to use (everyone's, united, by default).
    field_of_view : "auto", "whole" or a mask file
        A ``field_of_view`` column overrides it for single images.
    stored_frame
        Masks and maps match an EXIF-rotated image's stored pixels, not the upright picture.
        It matters only where their shape does not show which.
    tolerance
        Of the pointing game, in pixels; by default 15 for every 224 of the shorter side.
    groups, patient, split, sheet
        Columns to break the results down by (``"site"``, or ``"age:40,65"`` for bands); the
        column of patients (``patient`` or ``patient_id`` by default), who are resampled whole;
        the only ``split`` to audit; and a workbook's sheet.
    randomised
        Add each model with random weights as a control. It doubles the work.
    all_maps
        Also make maps for the images that are not scored, for a clinician's review.
    gallery, per_image
        Put the worst ``gallery`` images of each model, or a table of all the scored ones, into
        the report. It then holds patients' images or file names.
    cache
        The folder that keeps models' maps, so that a stopped run resumes. True is
        ``~/.cache/clinaudit/maps``, and False keeps nothing.
    allow_code, device, half
        Load model formats that run code; ``"cpu"`` or ``"cuda"`` (CUDA if present); half
        precision on a GPU.
    random_state, jobs, scheduler
        The seed, the number of local processes, and a Dask scheduler whose workers see the
        same files. The last two never change the results.
    """
    check_scoring(sign, tolerance)
    _check_options(threshold, gallery)
    listed = read_manifest(manifest, positive=positive, patient=patient, sheet=sheet)
    listed = listed.in_split(split) if split else listed
    parts = dict(grouping(listed, spec) for spec in _as_list(groups))
    truth = Lesions.of(
        listed, annotations, _as_list(lesions), annotator, field_of_view, stored_frame
    )
    scorer = Scorer(listed.positive, listed.negative, truth.reading, sign, tolerance, random_state)

    with open_cache(models is not None and cache) as store:
        if models is None:
            plan = Plan.for_maps(listed, scorer, geometry, method)
        else:
            options = {"steps": steps, "layer": layer, "device": device, "half": half}
            options |= {"positive": listed.positive, "allow_code": allow_code}
            explainers = explainers_for(models, method, geometry, options)
            plan = Plan.for_models(explainers, scorer, store, threshold, all_maps, randomised)
        tasks = plan.tasks(truth)
        cases = _run(plan, tasks, jobs, scheduler)
        cautions.name_problems(cases, listed.name)
        tables = _by_model(cases, listed)
        pictures = {n: worst_first(t, tasks, truth.reading, gallery) for n, t in tables.items()}
    if models is not None and cache is False:
        cases["attribution"] = None

    settings = {"sign": sign, "tolerance": tolerance, "split": split, **truth.settings}
    fixed = {"alpha": ALPHA, "sizes": SIZES, "min_positions": MIN_POSITIONS, "min_units": MIN_UNITS}
    summariser = Summariser(random_state)
    figures = {
        "seed": random_state,
        "inputs": listed.inputs | truth.inputs,
        "positive": listed.positive,
        "threshold": None if models is None else threshold,
        "settings": settings | fixed,
        "cohort": _cohort(listed),
        "models": {
            name: {"settings": plan.settings[name], **summariser.model(table, parts)}
            for name, table in tables.items()
        },
        "comparisons": summariser.comparisons(tables),
    }
    notes = [*cautions.about_models(tables), *plan.cautions, *truth.cautions]
    notes += cautions.about_manifest(listed)
    attachments = {"cases": cases, "gallery": pictures, "per_image": per_image}
    return TrustResult._build(figures, cautions=notes, attachments=attachments)


def _check_options(threshold: float, gallery: int) -> None:
    if not 0 <= threshold <= 1:
        raise InputError(f"--threshold must lie between 0 and 1; got {threshold}.")
    if not 0 <= gallery <= MAX_GALLERY:
        raise InputError(f"--gallery takes 0 to {MAX_GALLERY} images a model; got {gallery}.")


def _as_list(names: Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _run(plan: Plan, tasks: Sequence[Task], jobs: int, scheduler: str | None) -> pd.DataFrame:
    done = map_tasks(plan.work, batches(tasks, plan.batch), jobs=jobs, scheduler=scheduler)
    images = progress(chain.from_iterable(done), "Scoring images", len(tasks))
    return cases_table(chain.from_iterable(images))


def _by_model(cases: pd.DataFrame, manifest: Manifest) -> dict[str, pd.DataFrame]:
    """Each model's rows, indexed by position in the manifest."""
    units = linked_groups(manifest.cases)
    return {
        str(name): rows.reset_index(drop=True).assign(unit=units)
        for name, rows in cases.groupby("model", sort=False)
    }


def _cohort(manifest: Manifest) -> Json:
    return {
        "images": len(manifest.cases),
        "diseased": sum(case.positive for case in manifest.cases),
        "units": len(set(linked_groups(manifest.cases))),
        "has_patients": any(case.patient for case in manifest.cases),
    }
