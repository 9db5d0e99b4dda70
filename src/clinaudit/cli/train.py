"""``clinaudit train``."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from clinaudit.cli.common import AsJson, Patient, Positive, Seed, Sheet, emit, say
from clinaudit.cli.reading import Encoding
from clinaudit.cli.trust import column_roles


def train(
    manifest: Annotated[Path, typer.Argument(help="A table with the columns image and label.")],
    architecture: Annotated[
        str, typer.Option(metavar="NAME", help="cnn, tiny, vgg16, resnet18 or any other timm name.")
    ],
    out: Annotated[
        Path,
        typer.Option(metavar="DIR", help="For the model, its splits, checkpoint and report."),
    ],
    positive: Positive = None,
    pretrained: Annotated[
        bool, typer.Option(help="Start a timm network from its weights on the Hugging Face hub.")
    ] = True,
    weights: Annotated[
        Path | None,
        typer.Option(metavar="PATH", help="Start from this folder or safetensors file instead."),
    ] = None,
    size: Annotated[
        int | None,
        typer.Option(metavar="N", help="The input's side; by default the architecture's own."),
    ] = None,
    epochs: Annotated[int, typer.Option(metavar="N", help="Passes over the training set.")] = 50,
    batch_size: Annotated[int, typer.Option(metavar="N", help="Images a step.")] = 32,
    learning_rate: Annotated[float, typer.Option(metavar="X", help="The step size.")] = 0.01,
    momentum: Annotated[float, typer.Option(metavar="X", help="Of the gradient descent.")] = 0.0,
    guided: Annotated[
        bool, typer.Option("--guided", help="Push the network onto the lesions, by their masks.")
    ] = False,
    guidance: Annotated[
        float | None,
        typer.Option(metavar="X", help="The share of images given another background; 0.5."),
    ] = None,
    annotations: Annotated[
        Path | None, typer.Option(metavar="PATH", help="Outlines to guide by, in place of masks.")
    ] = None,
    lesion: Annotated[
        list[str] | None,
        typer.Option(metavar="LABEL", help="Guide by this annotation or mask class. Repeatable."),
    ] = None,
    class_weights: Annotated[
        bool, typer.Option("--class-weights", help="Make both classes count equally in the loss.")
    ] = False,
    keep: Annotated[
        Literal["last", "best"],
        typer.Option(help="The last epoch's weights, or those with the lowest validation loss."),
    ] = "last",
    patient: Patient = None,
    test_column: Annotated[
        str | None, typer.Option(metavar="COL", help="A 1 here puts an image in the test set.")
    ] = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    column: Annotated[
        list[str] | None,
        typer.Option(metavar="ROLE=COL", help="The manifest's own name for a column: image=File."),
    ] = None,
    mask_suffix: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help="Find masks by name: _mask finds 86_mask.png."),
    ] = None,
    device: Annotated[
        str | None, typer.Option(metavar="NAME", help="cpu, cuda or cuda:N; CUDA when present.")
    ] = None,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Train an image classifier for `trust`. The same command resumes a stopped run."""
    import shlex

    from clinaudit import imaging

    result = imaging.train(
        manifest,
        architecture=architecture,
        out=out,
        positive=positive,
        pretrained=pretrained,
        weights=weights,
        size=size,
        epochs=epochs,
        batch_size=batch_size,
        learning_rate=learning_rate,
        momentum=momentum,
        guided=guided,
        guidance=guidance,
        annotations=annotations,
        lesions=lesion or (),
        class_weights=class_weights,
        keep=keep,
        patient=patient,
        test_column=test_column,
        sheet=sheet,
        encoding=encoding,
        columns=column_roles(column),
        mask_suffix=mask_suffix,
        device=device,
        random_state=seed,
    )
    emit(result, out, as_json)
    audit = [str(out / "test.csv"), "--positive", result["positive"], "--model", str(out)]
    say(f"To audit it: clinaudit trust {shlex.join(audit)}", err=True)
