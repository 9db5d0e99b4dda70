import pandas as pd
import pytest

from clinaudit import alerts, parse_protocol

PROTOCOL = """
format: 1
name: Fast pulse
features: {pulse: {missing: [0]}}
rules: [{name: Over 120, if: pulse > 120, then: 1}]
otherwise: 0
"""
# With a window of 3 and a threshold of 0.5: each stay's pulses and risks at hours 0 to 5.
STAYS = {
    "kept": ([80, 80, 130, 130, 80, 130], [0.1, 0.1, 0.1, 0.1, 0.6, 0.9]),
    "lost": ([80, 80, 80, 130, 80, 80], [0.1, 0.7, 0.1, 0.3, 0.1, 0.8]),
    "gained": ([130, 80, 80, 80, 80, 80], [0.1, 0.1, 0.5, 0.1, 0.1, 0.1]),
    "neither": ([80, 80, 80, 80, 80, 130], [0.1, 0.1, 0.1, 0.1, 0.2, 0.1]),
    "noisy": ([80, 80, 80, 80, 80, 80], [0.6, 0.6, 0.6, 0.1, 0.6, 0.1]),
    "quiet": ([80, 80, 80, 80, 80, 80], [0.1, 0.1, 0.1, 0.1, 0.1, 0.1]),
    "too soon": ([130, 80, 80, 80, 80, 80], [0.1, 0.1, 0.1, 0.1, 0.1, 0.1]),
    "long after": ([80, 80, 80, 80, 80, 80], [0.1, 0.1, 0.1, 0.1, 0.1, 0.1]),
}
EVENTS = [("kept", 5), ("lost", 5), ("gained", 5), ("neither", 5), ("too soon", 0)]
EVENTS += [("long after", 20), ("never scored", 4), ("kept", 9)]


@pytest.fixture
def scores():
    rows = [
        (stay, hour, pulse, risk)
        for stay, columns in STAYS.items()
        for hour, (pulse, risk) in enumerate(zip(*columns, strict=True))
    ]
    return pd.DataFrame(rows, columns=["stay", "hour", "pulse", "risk"])


@pytest.fixture
def events():
    return pd.DataFrame(EVENTS, columns=["stay", "hour"])


@pytest.fixture
def run(scores, events):
    """Audits the small ward above, with any argument replaced."""
    usual = {"data": scores, "events": events, "protocol": parse_protocol(PROTOCOL)}
    usual |= {"encounter": "stay", "time": "hour", "time_unit": "h", "window": 3}
    usual |= {"risks": "risk", "threshold": 0.5}
    return lambda **changes: alerts(**usual | changes)


@pytest.fixture
def command(scores, events, tmp_path, monkeypatch):
    """The same as a command's words, in a folder that holds its files."""
    monkeypatch.chdir(tmp_path)
    scores.to_csv("scores.csv", index=False)
    events.to_csv("events.csv", index=False)
    (tmp_path / "pulse.yaml").write_text(PROTOCOL)
    words = "alerts scores.csv --events events.csv --protocol pulse.yaml --encounter stay "
    return (words + "--time hour --time-unit h --window 3 --risk risk --threshold 0.5").split()
