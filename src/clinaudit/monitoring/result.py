"""What `monitor` returns."""

import pandas as pd

from clinaudit.results import Result, estimates_table
from clinaudit.results.monitor import MonitorData
from clinaudit.stats import Estimate


class MonitorResult(Result[MonitorData]):
    """What `monitor` found: a mapping with the keys of its JSON.

    Examples
    --------
    >>> from clinaudit import monitor
    >>> table = {"day": ["2025-01-15", "2025-02-15"] * 10, "rule": [1, 1, 0, 0] * 5}
    >>> table["model"] = table["rule"]
    >>> options = {"protocol_column": "rule", "predictions": "model", "date": "day"}
    >>> result = monitor(table, reference_until="2025-01-31", **options)
    >>> result.metrics["value"].xs(("model", "flagged"), level=("model", "metric")).to_dict()
    {'2025-01-01': 0.5, '2025-02-01': 0.5}
    """

    KIND = "monitor"

    @property
    def metrics(self) -> pd.DataFrame:
        """Each model's figures in each period, with their 95% intervals."""
        rows: dict[tuple[str, str, str], Estimate] = {}
        for period in self.data["periods"]:
            for name, model in period.get("models", {}).items():
                estimates = {
                    "flagged": model["flagged"],
                    "disagreement": model["disagreement"],
                    "cleared": model["cleared"],
                    **{f"relative_{key}": x for key, x in model.get("relative", {}).items()},
                    **model.get("performance", {}),
                }
                rows |= {(period["start"], name, key): x for key, x in estimates.items()}
        return estimates_table(rows, ["period", "model", "metric"])
