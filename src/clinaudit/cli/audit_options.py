"""The options of ``audit`` that other commands take too. Imports nothing heavy."""

from __future__ import annotations

import shlex
from pathlib import Path
from typing import Annotated

from typer import Option

from clinaudit.cli.common import comma_list
from clinaudit.errors import InputError, quoted

Protocol = Annotated[Path | None, Option(metavar="FILE", help="The protocol file.")]
ProtocolColumn = Annotated[
    str | None, Option(metavar="COL", help="Or the protocol's recorded decisions.")
]
Truth = Annotated[
    str | None,
    Option(metavar="COL", help="The column of true outcomes; or give --time, --event, --horizon."),
]
Time = Annotated[
    list[str] | None,
    Option(metavar="COL", help="How long each patient was followed, or two dates: START,END."),
]
Event = Annotated[
    str | None, Option(metavar="COL", help="What ended follow-up: 1 the event, 0 censoring.")
]
Horizon = Annotated[
    str | None,
    Option(metavar="T", help="When the risk is due, in the unit of --time; with dates, as in 5y."),
]
Competing = Annotated[
    list[str] | None,
    Option(metavar="CODE", help="A code in --event that rules the event out. Repeatable."),
]
TimeUnit = Annotated[
    str | None, Option(metavar="UNIT", help="What the numbers in --time count: d, w, mo or y.")
]
DateOrder = Annotated[
    str | None, Option(metavar="ORDER", help="dmy, mdy or ymd, for dates such as 03/04/2024.")
]
Label = Annotated[
    list[str] | None,
    Option(metavar="LABEL=WORDS", help="Words for an outcome, as in 1=diabetes. Repeatable."),
]
Prediction = Annotated[
    list[str] | None, Option(metavar="COL", help="A model's predicted labels. Repeatable.")
]
Risk = Annotated[
    list[str] | None,
    Option(
        metavar="[NAME=]COL",
        help="A model's probability of the positive class; NAME= attaches it to that "
        "prediction. Repeatable.",
    ),
]
Threshold = Annotated[
    list[str] | None,
    Option(
        metavar="[NAME=]T",
        help="A risk at or above T is positive; NAME= sets it for that model. Repeatable.  "
        "[default: 0.5]",
    ),
]
Model = Annotated[
    list[Path] | None, Option(metavar="FILE", help="A skops or ONNX model. Repeatable.")
]
AllowPickle = Annotated[
    bool, Option("--allow-pickle", help="Open pickle and joblib models, which can run code.")
]
PredictionsFile = Annotated[
    Path | None, Option(metavar="FILE", help="A second table that holds the predictions.")
]
On = Annotated[
    list[str] | None, Option(metavar="COL", help="A column that joins that table. Repeatable.")
]
Group = Annotated[
    list[str] | None,
    Option(metavar="COL", help="Subgroups: Sex, Age:40,65 or 'Sex*Age:65'. Repeatable."),
]
Criteria = Annotated[
    Path | None, Option(metavar="FILE", help="Limits to judge; exit 1 unless all are met.")
]


def parse_thresholds(given: list[str] | None, models: list[str]) -> float | dict[str, float] | None:
    """One bare threshold for all models, or ``NAME=T`` for each."""
    thresholds: dict[str, float] = {}
    parts = [text.rpartition("=") for text in dict.fromkeys(given or ())]
    if len(parts) > 1 and not all(name for name, _, _ in parts):
        names = models if len(models) == len(parts) else ["NAME"] * len(parts)
        offer = " ".join(
            f"--threshold {shlex.quote(f'{name or model}={value}')}"
            for (name, _, value), model in zip(parts, names, strict=True)
        )
        raise InputError(f"--threshold is given more than once, so say whose each is: {offer}")
    for name, _, value in parts:
        if name.strip() in thresholds:
            raise InputError(f"--threshold names {quoted(name)} twice.")
        try:
            thresholds[name.strip()] = float(value)
        except ValueError as error:
            raise InputError(f"--threshold must be from 0 to 1; got {quoted(value)}.") from error
    return thresholds.get("", thresholds or None)


def parse_labels(pairs: list[str] | None) -> dict[str, str]:
    """The values of ``--label`` as ``labels``."""
    if bare := [text for text in pairs or () if "=" not in text]:
        raise InputError(f"--label takes LABEL=WORDS, as in 1=diabetes; got {quoted(bare[0])}.")
    return parse_named(pairs, "--label", [])


def parse_columns(text: str | None, option: str, columns: list[str]) -> list[str] | None:
    """Columns separated by commas, or one column that has a comma in its name."""
    return [text] if text in columns else comma_list(text, option, str)


def parse_named(pairs: list[str] | None, option: str, columns: list[str]) -> dict[str, str]:
    """``NAME=VALUE`` pairs. A bare value, or a column with = in its name, is named after itself."""
    named: dict[str, str] = {}
    for text in pairs or ():
        name, sign, value = text.partition("=")
        name, value = (
            (name.strip(), value.strip()) if sign and text not in columns else (text, text)
        )
        if named.setdefault(name, value) != value:
            raise InputError(f"{option} names {quoted(name)} twice.")
    return named
