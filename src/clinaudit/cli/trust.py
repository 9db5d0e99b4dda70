"""`clinaudit trust`"""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from clinaudit.cli.common import (
    AsJson,
    Jobs,
    Out,
    Positive,
    Scheduler,
    Seed,
    Sheet,
    comma_list,
    emit,
)
from clinaudit.cli.reading import Encoding
from clinaudit.errors import InputError, quoted

if TYPE_CHECKING:
    from clinaudit.imaging import Geometry


def trust(
    manifest: Annotated[Path, Argument(help="A table with the columns image, label and mask.")],
    positive: Positive = None,
    model: Annotated[
        list[str] | None,
        Option(
            metavar="[NAME=]MODEL",
            help="What train saved, ARCHITECTURE:WEIGHTS.safetensors, a model .yaml, an ONNX "
            "file, a Hugging Face folder or name, or an import path; repeat to compare. Without "
            "it, the manifest has prediction and attribution, and no lesion can be erased.",
        ),
    ] = None,
    method: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="integrated-gradients (the default), gradient-x-input, deeplift, lrp, grad-cam "
            "or occlusion.",
        ),
    ] = None,
    steps: Annotated[
        str, Option(metavar="N|adaptive", help="Steps of Integrated Gradients.")
    ] = "50",
    layer: Annotated[
        str | None,
        Option(metavar="NAME", help="Grad-CAM's layer; by default the last with a grid."),
    ] = None,
    sign: Annotated[
        str, Option(metavar="signed|absolute", help="Keep the map's sign, or use its size alone.")
    ] = "signed",
    threshold: Annotated[
        float,
        Option(
            metavar="T",
            help="A model says positive at or above this probability. While it is 0.5, a model of "
            "several exclusive classes calls its largest output.",
        ),
    ] = 0.5,
    size: Annotated[
        str | None,
        Option(metavar="N|H,W", help="The size to which the model resizes an image."),
    ] = None,
    resize: Annotated[
        int | None,
        Option(metavar="N", help="It scales the shorter side to this, then crops the centre."),
    ] = None,
    annotations: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="Take lesions from Label Studio, COCO, LabelMe, Pascal VOC, YOLO or a table of "
            "boxes; a file or a folder.",
        ),
    ] = None,
    lesion: Annotated[
        list[str] | None,
        Option(
            metavar="LABEL", help="Use only this label of the annotations, or class of the masks."
        ),
    ] = None,
    annotator: Annotated[
        str | None, Option(metavar="NAME", help="Use only this annotator's outlines.")
    ] = None,
    brush_opacity: Annotated[
        float, Option(metavar="SHARE", help="A brush counts above this share of its full opacity.")
    ] = 0.5,
    mask_suffix: Annotated[
        str | None, Option(metavar="TEXT", help="Find masks by name: _mask finds 86_mask.png.")
    ] = None,
    column: Annotated[
        list[str] | None,
        Option(metavar="ROLE=COL", help="The manifest's own name for a column: image=File."),
    ] = None,
    field_of_view: Annotated[
        str, Option(metavar="auto|whole|FILE", help="The picture without its black surround.")
    ] = "auto",
    stored_frame: Annotated[
        bool, Option("--stored-frame", help="Masks and maps ignore the images' EXIF rotation.")
    ] = False,
    tolerance: Annotated[
        float | None,
        Option(metavar="PIXELS", help="Of the pointing game; by default 15 for every 224."),
    ] = None,
    group: Annotated[
        list[str] | None,
        Option(metavar="COL", help="Break the results down: site, age:40,65 or site*age:65."),
    ] = None,
    patient: Annotated[
        str | None,
        Option(metavar="COL", help="The column of patients, if not patient or patient_id."),
    ] = None,
    split: Annotated[
        str | None, Option(metavar="NAME", help="Audit only this value of the column 'split'.")
    ] = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    randomised: Annotated[
        bool, Option(help="Add each model with random weights as a control; doubles the work.")
    ] = True,
    all_maps: Annotated[
        bool, Option("--all-maps", help="Also make maps for unscored images, for a review.")
    ] = False,
    gallery: Annotated[
        int, Option(metavar="N", help="Show each model's N worst images in the report.")
    ] = 0,
    per_image: Annotated[
        bool, Option("--per-image", help="List the scored images by name in the report.")
    ] = False,
    cases: Annotated[
        Path | None, Option(metavar="FILE", help="Write a row for each image and model here.")
    ] = None,
    cache: Annotated[
        Path | None, Option(metavar="DIR", help="Keep maps here, not in ~/.cache/clinaudit/maps.")
    ] = None,
    no_cache: Annotated[bool, Option("--no-cache", help="Keep no maps on disk.")] = False,
    allow_code: Annotated[
        bool, Option("--allow-code", help="Load a model whose format runs code.")
    ] = False,
    device: Annotated[
        str | None, Option(metavar="cpu|cuda", help="By default CUDA, if present.")
    ] = None,
    half: Annotated[bool, Option("--half", help="Use half precision on a GPU.")] = False,
    seed: Seed = 0,
    jobs: Jobs = 1,
    scheduler: Scheduler = None,
    out: Out = None,
    as_json: AsJson = False,
) -> None:
    """Test whether an image model needs the lesion, and what its maps show."""
    from clinaudit import imaging
    from clinaudit.tables import check_destination

    if (gallery or per_image) and not out:
        raise InputError("--gallery and --per-image add to the report; give --out too.")
    if cache and no_cache:
        raise InputError("Give --cache or --no-cache, not both.")
    if cases:
        check_destination(cases)
        if cases.resolve() == manifest.resolve():
            raise InputError(f"--cases would overwrite the manifest {manifest}. Name another file.")
    result = imaging.trust(
        manifest,
        positive=positive,
        models=[_name_and_model(text) for text in model] if model else None,
        method=method,
        steps=steps,
        layer=layer,
        sign=sign,
        threshold=threshold,
        geometry=_geometry(size, resize),
        annotations=annotations,
        lesions=lesion or (),
        annotator=annotator,
        brush_opacity=brush_opacity,
        mask_suffix=mask_suffix,
        columns=column_roles(column),
        field_of_view=field_of_view,
        stored_frame=stored_frame,
        tolerance=tolerance,
        groups=group or (),
        patient=patient,
        split=split,
        sheet=sheet,
        encoding=encoding,
        randomised=randomised,
        all_maps=all_maps,
        gallery=gallery,
        per_image=per_image,
        cache=cache or not no_cache,
        allow_code=allow_code,
        device=device,
        half=half,
        random_state=seed,
        jobs=jobs,
        scheduler=scheduler,
    )
    emit(result, out, as_json, cases)


def column_roles(texts: list[str] | None) -> dict[str, str]:
    """The column for each role, from the values of `--column`."""
    roles: dict[str, str] = {}
    for text in texts or ():
        role, _, name = text.partition("=")
        if not name or roles.setdefault(role, name) != name:
            raise InputError(f"--column takes ROLE=COL, once for each role; got {quoted(text)}.")
    return roles


def _name_and_model(text: str) -> tuple[str | None, str]:
    match = re.fullmatch(r"([^=/\\]+)=(.+)", text)
    return (match[1], match[2]) if match and not Path(text).exists() else (None, text)


def _geometry(size: str | None, resize: int | None) -> Geometry | None:
    from clinaudit.imaging import Geometry

    sides = comma_list(size and size.lower().replace("x", ","), "--size", int)
    if not sides:
        if resize is not None:
            raise InputError("--resize needs --size, the size of the crop.")
        return None
    return Geometry(tuple(sides * 2 if len(sides) == 1 else sides), resize)
