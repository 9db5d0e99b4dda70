import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from clinaudit.adherence.explanations import surrogates

PROTOCOL = """
format: 1
name: Screening
rules:
  - {name: High, if: glucose >= 126, then: 1}
  - {name: Low, if: glucose < 100, then: 0}
"""


@pytest.fixture(autouse=True)
def quick_surrogates(monkeypatch):
    monkeypatch.setattr(surrogates, "REFITS", 2)
    monkeypatch.setattr(surrogates, "SHUFFLES", 2)


@pytest.fixture(scope="session")
def protocol(tmp_path_factory):
    path = tmp_path_factory.mktemp("protocol") / "screening.yaml"
    path.write_text(PROTOCOL)
    return path


@pytest.fixture(scope="session")
def patients():
    """Draws synthetic patients. `risk` ranks them well, but is too low; `true` is right."""

    def draw(seed=0, n=1000):
        rng = np.random.default_rng(seed)
        glucose, marker = rng.normal(120, 25, n).round(), rng.normal(size=n).round(2)
        odds = (glucose - 128) / 12 + 1.5 * marker
        return pd.DataFrame(
            {
                "glucose": glucose,
                "marker": marker,
                "sex": rng.choice(["female", "male"], n),
                "ill": (rng.random(n) < expit(odds)).astype(int),
                "true": expit(odds).round(6),
                "risk": expit(odds - 2).round(6),
            }
        )

    return draw
