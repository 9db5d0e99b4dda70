"""``clinaudit study``."""

from pathlib import Path
from typing import Annotated

from typer import Option

from clinaudit.cli import audit_options, common
from clinaudit.cli.reading import Encoding, Map, Missing, parse_map
from clinaudit.cli.review import label_words
from clinaudit.errors import InputError


def study(
    data: common.Data,
    protocol: Annotated[Path, Option(metavar="FILE", help="The protocol file.")],
    truth: audit_options.Truth = None,
    time: audit_options.Time = None,
    event: audit_options.Event = None,
    horizon: audit_options.Horizon = None,
    competing: audit_options.Competing = None,
    date_order: audit_options.DateOrder = None,
    time_unit: audit_options.TimeUnit = None,
    positive: common.Positive = None,
    label: Annotated[
        list[str] | None,
        Option(metavar="LABEL=WORDS", help="Words for an outcome, as in 1=diabetes. Repeatable."),
    ] = None,
    threshold: Annotated[
        float | None, Option(metavar="T", help="Flag at or above this risk; by default 0.5.")
    ] = None,
    alphas: Annotated[
        str | None,
        Option(metavar="0,1.5,...", help="Extra weights to try; by default 0 to 4 by 0.5."),
    ] = None,
    leaves: Annotated[
        str | None,
        Option(metavar="2,4,...", help="Sizes of the extracted rule sets; by default 2 to 12."),
    ] = None,
    integrated_alpha: Annotated[
        float | None,
        Option(metavar="ALPHA", help="The one to compare with 0; by default the nearest to 1.5."),
    ] = None,
    folds: Annotated[int, Option(metavar="N", help="Folds of each cross-validation.")] = 10,
    repeats: Annotated[int, Option(metavar="N", help="Cross-validations.")] = 10,
    estimator: Annotated[
        str, Option(metavar="NAME", help="network, logistic, forest or boosting.")
    ] = "network",
    patient: common.Patient = None,
    features: common.Features = None,
    exclude: common.Exclude = None,
    tolerance: Annotated[
        float, Option(metavar="SHARE", help="Accuracy that the recommended weight may cost.")
    ] = 0.01,
    save_model: Annotated[
        Path | None,
        Option(metavar="FILE.skops", help="Train on all rows at the recommended weight, and save."),
    ] = None,
    save_alpha: Annotated[
        float | None, Option(metavar="ALPHA", help="Save the model at this weight instead.")
    ] = None,
    device: Annotated[str, Option(metavar="cpu|cuda", help="Where the networks train.")] = "cpu",
    sheet: common.Sheet = None,
    encoding: Encoding = None,
    missing: Missing = None,
    outcome_map: Map = None,
    seed: common.Seed = 0,
    jobs: common.Jobs = 1,
    scheduler: common.Scheduler = None,
    out: common.Out = None,
    as_json: common.AsJson = False,
) -> None:
    """Train models that respect a protocol, and measure what that costs."""
    from clinaudit import learning
    from clinaudit.learning.alpha import checked_alpha

    if save_model is not None and (save_model.suffix != ".skops" or save_model.is_dir()):
        raise InputError(f"--save-model needs a file name ending in .skops; got {save_model}.")
    if save_alpha is not None:
        checked_alpha(save_alpha, "save_alpha")
        if save_model is None:
            raise InputError("--save-alpha needs --save-model FILE.skops.")
    result = learning.study(
        data,
        protocol=protocol,
        truth=truth,
        time=time or None,
        event=event,
        horizon=horizon,
        competing=competing,
        date_order=date_order,
        time_unit=time_unit,
        positive=positive,
        labels=label_words(label or []),
        threshold=threshold,
        alphas=common.comma_list(alphas, "--alphas", float),
        leaves=common.comma_list(leaves, "--leaves", int),
        integrated_alpha=integrated_alpha,
        folds=folds,
        repeats=repeats,
        estimator=estimator,
        patient=patient,
        features=common.comma_list(features, "--features", str),
        exclude=common.comma_list(exclude, "--exclude", str),
        tolerance=tolerance,
        device=device,
        sheet=sheet,
        encoding=encoding,
        missing=missing,
        outcome_map=parse_map(outcome_map),
        random_state=seed,
        jobs=jobs,
        scheduler=scheduler,
    )
    common.emit(result, out, as_json)
    if save_model is not None:
        model = result.final_model(save_alpha)
        model.save(save_model)
        common.say(f"Model (α = {model.alpha_:g}): {save_model}", err=as_json)
