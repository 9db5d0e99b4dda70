"""The lesion audit, from a manifest to its result."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import chain, combinations

from clinaudit.errors import InputError, option
from clinaudit.files import StrPath
from clinaudit.imaging.explainers import as_classifier
from clinaudit.imaging.geometry import Geometry
from clinaudit.imaging.io.manifest import linked_groups, read_manifest
from clinaudit.imaging.io.mask_classes import choose_mask_classes
from clinaudit.imaging.metrics.map_scores import check_scoring
from clinaudit.imaging.metrics.rank_tests import ALPHA, MIN_POSITIONS
from clinaudit.imaging.pipeline import cautions
from clinaudit.imaging.pipeline.alignment import FIELD_CHOICES, Task
from clinaudit.imaging.pipeline.cache import open_cache
from clinaudit.imaging.pipeline.case_table import Row, batches, cases_table
from clinaudit.imaging.pipeline.classes import by_class, output_labels
from clinaudit.imaging.pipeline.gallery import MAX_GALLERY, worst_first
from clinaudit.imaging.pipeline.lesions import checked_field_of_view, make_tasks, read_outlines
from clinaudit.imaging.pipeline.models import ModelScorer, make_explainers
from clinaudit.imaging.pipeline.precomputed import precomputed_outputs, score_precomputed
from clinaudit.imaging.pipeline.reliance import MIN_UNITS, erasure
from clinaudit.imaging.pipeline.scoring import ScoringOptions
from clinaudit.imaging.pipeline.summary import SIZES, FigureEstimator
from clinaudit.imaging.result import TrustResult
from clinaudit.parallel import map_tasks, progress
from clinaudit.results.trust import ExplainerSettings, TrustData
from clinaudit.stats.seeds import check_seed

_MAPS_A_BATCH = 8


def trust(
    manifest: object,
    *,
    positive: object = None,
    models: object = None,
    method: str | Callable[..., object] | None = None,
    steps: int | str = 50,
    layer: str | None = None,
    sign: str = "signed",
    threshold: float = 0.5,
    geometry: Geometry | None = None,
    annotations: StrPath | None = None,
    lesions: Sequence[str] = (),
    annotator: str | None = None,
    brush_opacity: float = 0.5,
    mask_suffix: str | None = None,
    columns: Mapping[str, str] | None = None,
    field_of_view: StrPath = "auto",
    stored_frame: bool = False,
    tolerance: float | None = None,
    groups: Sequence[str] = (),
    patient: str | None = None,
    split: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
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
    """Test whether image models need the lesion, and score what their maps show.

    On each diseased image that a model gets right, the lesion is erased and the model is asked
    again; so it is with shams of the same shape elsewhere. That needs `models`. The image's map
    is scored as by `score_map`, beside controls that use no model. The paper's score and the
    calibrated score are the shares of images with `p_paper` and `p_shift` under 0.05. An image
    that cannot be scored is counted by reason, and named in a warning.

    Parameters
    ----------
    manifest : path or table
        Has `image`, `label` and `mask`, with paths relative to the file (for a table in memory,
        to the working directory). Without `models` it also has `prediction` and `attribution`,
        or `prediction_NAME` and `attribution_NAME` for each model. A prediction is a label, or the
        probability of `positive`.
    positive : label, optional
        The diseased label; not needed for 0/1 and true/false. An image is diseased if this is
        its label or one of its labels, as in `Mass|Effusion`.
    models : model, list or mapping, optional
        One model, several, or a mapping from their names. Each is a `torch.nn.Module`, an
        `ImageModel`, a callable, the path of a model file or a Hugging Face model's name.
    method : str or callable, optional
        The attribution method, or your own function. By default it is Integrated Gradients, or
        occlusion for a model without gradients. For precomputed maps it is only recorded.
    steps : int or "adaptive"
        The steps of Integrated Gradients.
    layer : str, optional
        Grad-CAM's layer; by default the last that has a grid.
    sign : {"signed", "absolute"}
        Whether evidence against the disease ranks lowest, as in the paper, or counts by size.
    threshold : float
        A model says positive at or above this probability. While it is 0.5, a model of three or
        more exclusive classes calls its largest output instead.
    geometry : Geometry, optional
        How the models resize and crop an image. By default a model's own is used, and
        precomputed maps are scored at their image's size.
    annotations : path, optional
        Outlines or boxes to use in place of the column `mask`, as `read_annotations` takes them.
    lesions : list of str
        The labels in `annotations`, or the classes of the masks, that are lesions; all by
        default. A mask's class is a number, a colour such as `"#ff0000"` or a segment's name.
    annotator : str, optional
        Whose outlines to use; by default everyone's, united.
    brush_opacity : float
        A Label Studio brush counts where it has more than this share of its full opacity.
    mask_suffix : str, optional
        Find masks by name: with `"_mask"`, the mask of `86.jpg` is `86_mask.png`.
    columns : mapping, optional
        The manifest's own names for the columns, as in `{"image": "Image Index"}`.
    field_of_view : "auto", "whole" or path
        The picture without its black surround: found in each image, the whole frame, or a mask
        file. A column `field_of_view` overrides it for single images.
    stored_frame : bool
        Masks and maps match an EXIF-rotated image's stored pixels, not the upright picture.
        It matters only where their shape does not show which.
    tolerance : float, optional
        Of the pointing game, in pixels; by default 15 for every 224 of the shorter side.
    groups : list of str
        Columns to break the results down by: `"site"`, `"age:40,65"` for bands, or
        `"site*age:65"` for their intersection. Each is tested as a predictor of the calls.
    patient : str, optional
        The column of patients, who are resampled whole; `patient` or `patient_id` by default.
    split : str, optional
        Audit only the rows with this value in the column `split`.
    sheet : str, optional
        The sheet, if the manifest is a workbook.
    encoding : str, optional
        The encoding of the manifest and of a table of boxes, such as `cp1252`, if it is not UTF-8.
    randomised : bool
        Add each model with random weights as a control. It doubles the work.
    all_maps : bool
        Also make maps for the images that are not scored, for a clinician's review.
    gallery : int
        Put this many of each model's worst images into the report, which then shows patients.
    per_image : bool
        Put a table of the scored images into the report, which then holds their file names.
    cache : path or bool
        The folder that keeps models' maps, so that a stopped run resumes. True is
        `~/.cache/clinaudit/maps`, and False keeps nothing.
    allow_code : bool
        Load model formats that run code.
    device : {"cpu", "cuda"}, optional
        By default CUDA, if it is present.
    half : bool
        Use half precision on a GPU.
    random_state : int
        The seed of the resampling, the shams, the noise and the random weights.
    jobs : int
        The number of local processes, or -1 for one a core. It never changes the results.
    scheduler : str, optional
        The address of a Dask scheduler whose workers see the same files.

    Returns
    -------
    TrustResult
        Each model's erasure test, its accuracy, its maps' scores, and its lead over each control.
    """
    check_scoring(sign, tolerance)
    _check_options(threshold, gallery)
    seed = check_seed(random_state)
    cohort = read_manifest(
        manifest,
        positive=positive,
        patient=patient,
        sheet=sheet,
        encoding=encoding,
        columns=columns,
        mask_suffix=mask_suffix,
    )
    cohort = cohort.in_split(split) if split else cohort
    subgroups = cohort.subgroups(groups)
    outlines, annotator = read_outlines(
        cohort, annotations, lesions, annotator, brush_opacity, encoding
    )
    cohort = cohort if outlines else choose_mask_classes(cohort, lesions, jobs=jobs)
    field = checked_field_of_view(field_of_view)
    options = ScoringOptions(
        field, stored_frame, annotator, cohort.positive, cohort.negative, sign, tolerance, seed
    )
    moved = None if threshold == 0.5 else threshold
    precomputed = precomputed_outputs(cohort, threshold) if models is None else {}
    thresholded = [
        n for n, own in precomputed.items() if any(o.probability is not None for o in own)
    ]
    tasks, units = make_tasks(cohort, outlines, precomputed), linked_groups(cohort.cases)

    settings: dict[str, ExplainerSettings]
    score: Callable[[Sequence[Task]], list[list[Row]]]
    with open_cache(models is not None and cache) as store:
        if models is None:
            score, batch = partial(score_precomputed, options, geometry), _MAPS_A_BATCH
            stated = method if isinstance(method, str) else "precomputed"
            frame = geometry.to_dict() if geometry else None
            settings = {name: {"method": stated, "geometry": frame} for name in precomputed}
            explainers, outputs, labels = {}, {}, {}
        else:
            loading = {"steps": steps, "layer": layer, "device": device, "half": half}
            loading |= {"positive": cohort.positive, "allow_code": allow_code}
            loading |= {"multilabel": cohort.multilabel}
            explainers = make_explainers(models, method, geometry, loading)
            outputs = {name: as_classifier(e).outputs for name, e in explainers.items()}
            labels = {name: output_labels(own, cohort) for name, own in outputs.items()}
            controls = {name: e.randomised(seed) for name, e in explainers.items() if randomised}
            score = ModelScorer(options, explainers, controls, labels, store, moved, all_maps)
            batch = max(explainer.batch_images for explainer in explainers.values())
            settings = {
                n: {**e.settings, "geometry": e.geometry.to_dict()} for n, e in explainers.items()
            }
        done = map_tasks(score, batches(tasks, batch), jobs=jobs, scheduler=scheduler)
        images = progress(chain.from_iterable(done), "Scoring images", len(tasks))
        cases = cases_table(chain.from_iterable(images))
        cautions.note_damaged_cache(cases["row"][cases.pop("cache_damaged")].nunique())
        cautions.name_problems(cases, cohort.name)
        # Each model's rows, indexed by their position in the manifest.
        tables = {
            str(name): rows.reset_index(drop=True).assign(unit=units)
            for name, rows in cases.groupby("model", sort=False)
        }
        pictures = {name: worst_first(t, tasks, options, gallery) for name, t in tables.items()}
    if models is not None and cache is False:
        cases["attribution"] = None

    has_field_masks = field not in FIELD_CHOICES or any(c.field_of_view for c in cohort.cases)
    estimator = FigureEstimator(seed)
    per_model = {name: estimator.model(t, settings[name], subgroups) for name, t in tables.items()}
    for name, own in per_model.items():
        own["classes"] = by_class(tables[name], cohort, labels.get(name, ()), seed)
        if name in explainers:
            own["erasure"] = erasure(tables[name], seed)
            own["calls"] = "largest" if outputs[name].by_largest(moved) else "threshold"
    uses_cut = thresholded or any(own.get("calls") == "threshold" for own in per_model.values())
    figures: TrustData = {
        "seed": seed,
        "inputs": cohort.inputs | (outlines.sha256 if outlines else {}),
        "positive": cohort.positive,
        "threshold": threshold if uses_cut else None,
        "settings": {
            "sign": sign,
            "tolerance": tolerance,
            "split": split,
            "field_of_view": "supplied" if has_field_masks else field,
            "stored_frame": stored_frame,
            "lesions": outlines.labels if outlines else None,
            "mask_classes": list(cohort.mask_classes),
            "brush_opacity": brush_opacity,
            "one_annotator": bool(annotator),
            "alpha": ALPHA,
            "sizes": SIZES,
            "min_positions": MIN_POSITIONS,
            "min_units": MIN_UNITS,
        },
        "cohort": {
            "images": len(cohort.cases),
            "diseased": sum(case.positive for case in cohort.cases),
            "units": len(set(units)),
            "has_patients": any(case.patient for case in cohort.cases),
        },
        "models": per_model,
        "comparisons": [estimator.comparison(a, b, tables) for a, b in combinations(tables, 2)],
    }
    notes = [note for name, table in tables.items() for note in cautions.about_model(name, table)]
    notes += [note for explainer in explainers.values() for note in explainer.cautions]
    notes += [cautions.about_probabilities(n, cohort.positive, threshold) for n in thresholded]
    notes += cautions.about_labels(outlines.labels if outlines and not lesions else [])
    notes += cautions.about_manifest(cohort, has_annotations=outlines is not None)
    attachments = {"cases": cases, "gallery": pictures, "per_image": per_image}
    return TrustResult._build(figures, cautions=notes, attachments=attachments)


def _check_options(threshold: float, gallery: int) -> None:
    if not 0 <= threshold <= 1:
        raise InputError(f"{option('threshold')} must lie between 0 and 1; got {threshold}.")
    if not 0 <= gallery <= MAX_GALLERY:
        raise InputError(f"{option('gallery')} takes 0 to {MAX_GALLERY} images; got {gallery}.")
