"""The template engine, with autoescape on and the wording helpers as filters."""

from __future__ import annotations

from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from clinaudit.report import text


@cache
def _environment() -> Environment:
    # Each report keeps its templates beside its code, as the review app does. Names are unique.
    folders = sorted(Path(__file__).parents[1].glob("**/templates"))
    environment = Environment(
        loader=FileSystemLoader(folders),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "counted": text.count,
        "default_style": text.default_style,
        "figure": text.figure,
        "interval": text.interval,
        "joined": text.joined,
        "number": text.number,
        "p_value": text.p_value,
        "percent": text.percent,
        "phrase": text.phrase,
        "thousands": "{:,}".format,
    }
    return environment


def render(template: str, **context: Any) -> Markup:
    return Markup(_environment().get_template(template).render(**context))
