"""The result of a lesion audit."""

from __future__ import annotations

import pandas as pd

from clinaudit.errors import InputError
from clinaudit.imaging.metrics.map_scores import MEASURES
from clinaudit.results import Result, estimates_table
from clinaudit.results.trust import TrustData
from clinaudit.stats import Estimate


class TrustResult(Result[TrustData]):
    """What `trust` found. Index it like its JSON, or use the tables.

    Examples
    --------
    `result["models"]["resnet"]["erasure"]["verdict"]` says whether that model needs the
    lesion, and `result.save("out")` writes the report.
    """

    KIND = "trust"

    @property
    def erasure(self) -> pd.DataFrame:
        """Each model's erasure test, with intervals. It is empty for precomputed maps."""
        rows: dict[tuple[str, ...], Estimate] = {}
        for name, model in self["models"].items():
            if test := model.get("erasure"):
                rows |= {
                    (name, key): test[key] for key in ("flips", "sham_flips", "excess", "drop")
                }
                rows |= {(name, f"{key}_flips"): x for key, x in test["regions"].items()}
        return estimates_table(rows, ["model", "measure"])

    @property
    def scores(self) -> pd.DataFrame:
        """Each model's accuracy, trust scores and localisation measures, with intervals."""
        rows: dict[tuple[str, ...], Estimate] = {}
        for name, model in self["models"].items():
            figures = {**model, **model["trust"], **model["performance"]}
            rows |= {(name, key): figures[key] for key in (*model["performance"], *MEASURES)}
        return estimates_table(rows, ["model", "measure"])

    @property
    def controls(self) -> pd.DataFrame:
        """Each model's lead over each control on the same images: model minus control."""
        rows = {
            (name, control, measure): estimate
            for name, model in self["models"].items()
            for control, figures in model["controls"].items()
            for measure, estimate in figures["difference"].items()
        }
        return estimates_table(rows, ["model", "control", "measure"])

    @property
    def cases(self) -> pd.DataFrame:
        """A row for each image and model, with every score. It names patients' files.

        ``excluded`` says why a row is outside the calibrated score, ``problem`` names the
        faulty file, and ``attribution`` is the path of the map.
        """
        if "cases" not in self._attachments:
            raise InputError("A saved result holds no cases. Run the audit again to get them.")
        return self._attachments["cases"].copy()
