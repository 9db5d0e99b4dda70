"""The template engine, with autoescape on and the functions of ``text`` as filters."""

from __future__ import annotations

from functools import cache
from inspect import getmembers, isfunction
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from clinaudit import text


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
    environment.filters |= dict(getmembers(text, isfunction))
    # Jinja's own ``count`` gives a length, so ours goes by another name.
    environment.filters |= {"count": len, "counted": text.count, "thousands": "{:,}".format}
    return environment


def render(template: str, **context: object) -> Markup:
    """Fill in a template, which is named by its file alone."""
    return Markup(_environment().get_template(template).render(**context))
