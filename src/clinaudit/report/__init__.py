"""Turns results into sentences and pages. It computes nothing. Internal.

Each kind of result has a folder here, with its charts, its templates and a module ``page``:

- ``title(data)``: the page's heading;
- ``findings(data)``: the plain sentences that open the report and the terminal summary;
- ``body(data, attachments)``: the HTML after the findings, in ``<section>``s led by ``<h2>``.

They work from the results' JSON, so a stored result renders like a fresh one.
"""

from __future__ import annotations

from collections.abc import Mapping
from importlib import import_module
from types import ModuleType

from markupsafe import escape

from clinaudit.errors import InputError, quoted
from clinaudit.report.html import render
from clinaudit.results import KINDS, Stamp


def view(data: Stamp) -> ModuleType:
    """The module that presents this kind of result."""
    if data["kind"] not in KINDS:
        raise InputError(f"There is no report for results of kind {quoted(data['kind'])}.")
    return import_module(f"{__name__}.{data['kind']}.page")


def findings(data: Stamp) -> list[str]:
    """The plain sentences that open a report, and make up the terminal summary."""
    return view(data).findings(data)


def page(data: Stamp, attachments: Mapping[str, object]) -> str:
    """A whole report. A kind's module may name its own page template as ``PAGE``."""
    module = view(data)
    return str(
        render(
            getattr(module, "PAGE", "page.html"),
            data=data,
            title=module.title(data),
            findings=module.findings(data),
            body=module.body(data, attachments),
        )
    )


def notebook_frame(html: str) -> str:
    """A page in a frame, so that its styles stay out of the notebook's."""
    return (
        f'<iframe title="clinaudit report" sandbox srcdoc="{escape(html)}" '
        'style="width:100%;height:48rem;border:1px solid #ccc"></iframe>'
    )
