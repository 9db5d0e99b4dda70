"""Turns results into sentences and pages. It computes nothing. Internal.

Each kind of result has a folder here, with its charts, its templates and a module ``page``:

- ``title(data)``: the page's heading;
- ``body(data, attachments)``: the HTML after the findings, in ``<section>``s led by ``<h2>``.

They work from the results' JSON, so a stored result renders like a fresh one.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from importlib import import_module
from types import ModuleType

from markupsafe import Markup, escape

from clinaudit.errors import InputError, quoted
from clinaudit.report import criteria
from clinaudit.report.html import render
from clinaudit.results import KINDS, Stamp
from clinaudit.results.criteria import Judged


def view(data: Stamp) -> ModuleType:
    """The module that presents this kind of result."""
    if data["kind"] not in KINDS:
        raise InputError(f"There is no report for results of kind {quoted(data['kind'])}.")
    return import_module(f"{__name__}.{data['kind']}.page")


def summary(data: Judged) -> list[str]:
    """The terminal's lines. Verdicts on criteria come after the findings that could undo them."""
    serious = [x for x in data["findings"] if x["severity"] != "low"]
    return [
        *(f"{x['severity'].capitalize()}: {x['text']}" for x in serious),
        *criteria.findings(data),
        *(x["text"] for x in data["findings"] if x["severity"] == "low"),
    ]


def page(data: Judged, attachments: Mapping[str, object]) -> str:
    """A whole report. A kind's module may name its own page template as `PAGE`."""
    module = view(data)
    body, contents = _with_anchors(module.body(data, attachments))
    return str(
        render(
            getattr(module, "PAGE", "page.html"),
            data=data,
            title=module.title(data),
            findings=data["findings"],
            verdicts=criteria.findings(data),
            contents=contents,
            body=body,
        )
    )


def _with_anchors(body: Markup) -> tuple[Markup, dict[str, Markup]]:
    """The body with an id on each chapter's heading, and the headings by their ids.

    Users' text is escaped by now, so every `<h2>` is a template's.
    """
    headings: dict[str, Markup] = {}

    def anchored(heading: re.Match[str]) -> str:
        anchor = f"part-{len(headings) + 1}"
        headings[anchor] = Markup(heading[1])
        return f'<h2 id="{anchor}">{heading[1]}</h2>'

    return Markup(re.sub(r"<h2>(.*?)</h2>", anchored, str(body))), headings


def notebook_frame(html: str) -> str:
    """A page in a frame, so that its styles stay out of the notebook's."""
    return (
        f'<iframe title="clinaudit report" sandbox srcdoc="{escape(html)}" '
        'style="width:100%;height:48rem;border:1px solid #ccc"></iframe>'
    )
