"""The words in which findings and reports speak of times, alerts and events."""

from clinaudit import text
from clinaudit.results.alerts import AlertsData, Burden, Catch
from clinaudit.stats import Estimate
from clinaudit.tables.durations import SECONDS

_LONGEST_IN_HOURS = 72


def scale(data: AlertsData) -> tuple[float, str]:
    """The unit that suits the window, after the factor that brings the result's lengths into it."""
    if (unit := data["time_unit"]) is None:
        return 1.0, "time unit"
    hours = data["window"] * SECONDS[unit] / SECONDS["hour"]
    shown = "minute" if hours < 2 else "hour" if hours <= _LONGEST_IN_HOURS else "day"
    return SECONDS[unit] / SECONDS[shown], shown


def length(data: AlertsData, value: float | None) -> str:
    """A length of time, such as ``3.5 hours``."""
    if value is None:
        return "undefined"
    factor, unit = scale(data)
    shown = value * factor
    rounded = round(shown, 1) if abs(shown) >= 1 else float(f"{shown:.2g}")
    return text.count(int(rounded) if rounded == int(rounded) else rounded, unit)


def scaled(data: AlertsData, estimate: Estimate) -> Estimate:
    """An estimate of a length of time, in the unit of `scale`."""
    factor, ends = scale(data)[0], (estimate["value"], estimate["low"], estimate["high"])
    value, low, high = (None if x is None else x * factor for x in ends)
    return estimate | {"value": value, "low": low, "high": high}


def rate(data: AlertsData, burden: Burden) -> tuple[Estimate, str]:
    """The rate of alerts and what it is counted per: patient-days, if those are known."""
    if data["cohort"]["patient_days"]:
        return burden["per_100_patient_days"], "100 patient-days"
    return burden["per_100_stays"], "100 stays"


def caught(catch: Catch) -> int:
    """The number of events caught."""
    return int(catch["events_caught"]["k"])


def threshold(value: float) -> str:
    """A threshold, with enough digits to tell it from its neighbours."""
    return f"{value:.4g}" if not 0.99 < value < 1 else f"{value:.8g}"


def complement(share: Estimate) -> Estimate:
    """The rest of a proportion: the share lost, from the share kept."""
    value, low, high = (None if x is None else 1 - x for x in _mirrored(share))
    return share | {"value": value, "low": low, "high": high, "k": share["n"] - share["k"]}


def negated(estimate: Estimate, per: float = 1) -> Estimate:
    """A gain as a loss, in units of ``per``."""
    value, low, high = (None if x is None else -x / per for x in _mirrored(estimate))
    return estimate | {"value": value, "low": low, "high": high}


def _mirrored(estimate: Estimate) -> tuple[float | None, ...]:
    return estimate["value"], estimate["high"], estimate["low"]
