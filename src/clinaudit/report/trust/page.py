"""The lesion audit as a page."""

from __future__ import annotations

import base64
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from markupsafe import Markup

from clinaudit.findings.trust.wording import CONTROLS, REASONS
from clinaudit.metrics import get_metric
from clinaudit.report.html import render
from clinaudit.report.trust import charts as trust_charts
from clinaudit.report.trust.wording import ERASURE_VERDICTS, MEASURES, METHODS, VERDICTS
from clinaudit.results import plain
from clinaudit.results.trust import TrustData

PAGE = "trust_page.html"


def title(data: TrustData) -> str:
    """The report's heading."""
    subject = "Does the model" if len(data["models"]) == 1 else "Do the models"
    return f"{subject} need the lesion?"


def body(data: TrustData, attachments: Mapping[str, Any]) -> Markup:
    """The sections after the findings."""
    models = data["models"]
    first = next(iter(models.values()))
    comparable = {name: model for name, model in models.items() if model["headline"]["control"]}
    erasures = {name: model["erasure"] for name, model in models.items() if "erasure" in model}
    tested = {name: test for name, test in erasures.items() if test["flips"]["n"]}
    cases = attachments.get("cases") if attachments.get("per_image") else None
    return render(
        "trust.html",
        data=data,
        models=models,
        metrics=[get_metric("performance", key) for key in first["performance"]],
        erasures=erasures,
        erasure_verdicts=ERASURE_VERDICTS,
        erasure_chart=trust_charts.calls_erased(tested) if tested else None,
        measures=MEASURES,
        controls=CONTROLS,
        reasons=REASONS,
        verdicts=VERDICTS,
        methods=METHODS,
        excluded=[r for r in REASONS if any(r in model["excluded"] for model in models.values())],
        controls_chart=trust_charts.against_controls(comparable) if comparable else None,
        accuracy_chart=trust_charts.accuracy_against_trust(comparable) if comparable else None,
        gallery=plain(attachments.get("gallery", {})),
        png=lambda picture: "data:image/png;base64," + base64.b64encode(picture).decode(),
        per_image=None if cases is None else _per_image(cases),
    )


def _per_image(cases: pd.DataFrame) -> object:
    """The diseased images, in the manifest's order."""
    shown = ["model", "excluded", "mean_lesion", "mean_rest", "p_paper", "p_shift", "auc"]
    shown += ["probability", "erased_probability"]
    diseased = cases[cases["diseased"]]
    names = [Path(image).name for image in diseased["image"]]
    return plain(diseased[shown].assign(name=names).to_dict("records"))
