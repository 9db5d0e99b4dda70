"""What `alerts` returns."""

from collections.abc import Iterator

import pandas as pd

from clinaudit.errors import InputError
from clinaudit.results import Result, estimates_table
from clinaudit.results.alerts import AlertsData, OperatingPoint
from clinaudit.stats import Estimate


class AlertsResult(Result[AlertsData]):
    """What `alerts` found: a mapping with the keys of its JSON, and its figures as tables.

    Examples
    --------
    >>> from clinaudit import alerts
    >>> scores = {"stay": [1, 1, 2, 2], "hour": [1, 2, 1, 2], "risk": [0.1, 0.9, 0.1, 0.2]}
    >>> result = alerts(
    ...     scores | {"news": [0, 1, 1, 0]}, events={"stay": [1, 2], "hour": [3, 3]},
    ...     protocol_column="news", encounter="stay", time="hour", time_unit="h",
    ...     risks="risk", threshold=0.5, window=2,
    ... )
    >>> result.figures["value"].xs("events_kept", level="metric")["risk"].to_dict()
    {'own': 0.5, 'matched_burden': 1.0, 'matched_catch': 1.0}
    """

    KIND = "alerts"

    @property
    def events(self) -> pd.DataFrame:
        """For each model, the events kept, newly missed, newly caught and still missed."""
        counts = {name: model["events"] for name, model in self.data["models"].items()}
        return pd.DataFrame.from_dict(counts, orient="index").rename_axis("model")

    @property
    def figures(self) -> pd.DataFrame:
        """Each model's estimates at its own threshold, and at the matched ones."""
        rows = {
            (name, threshold, metric): estimate
            for name, model in self.data["models"].items()
            for threshold, point in [
                ("own", model),
                ("matched_burden", model["matched"]["burden"]),
                ("matched_catch", model["matched"]["catch"]),
                ("matched_stays", model["matched"]["stays"]),
            ]
            if point
            for metric, estimate in _estimates(point)
        }
        return estimates_table(rows, ["model", "threshold", "metric"])

    @property
    def cases(self) -> pd.DataFrame:
        """The newly missed events. It holds encounters and times, and is never saved."""
        if "cases" not in self._attachments:
            raise InputError("This result has no case list. Run alerts(..., cases=True).")
        return self._attachments["cases"]


def _estimates(point: OperatingPoint) -> Iterator[tuple[str, Estimate]]:
    for key in ("events_kept", "events_caught", "caught_difference"):
        yield key, point[key]
    yield from ((key, x) for key, x in point["burden"].items() if isinstance(x, dict))  # type: ignore[misc]
    yield "median_lead", point["lead_time"]["median"]
    yield "lead_difference", point["lead_time"]["paired"]["difference"]
