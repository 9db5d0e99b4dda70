import numpy as np
import pandas as pd
import pytest
from scipy.special import expit


@pytest.fixture(autouse=True)
def _quick(quick_surrogates):
    """No test here rests on the refits."""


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
