import numpy as np
import pandas as pd
import pytest

PROTOCOL = """\
format: 1
name: Two corners
features:
  Glucose: {missing: [0]}
rules:
  - {if: Glucose >= 130 and BMI >= 30, then: ill}
  - {if: Glucose < 100, then: well}
"""


@pytest.fixture(scope="session")
def protocol(tmp_path_factory):
    path = tmp_path_factory.mktemp("protocol") / "corners.yaml"
    path.write_text(PROTOCOL)
    return path


@pytest.fixture(scope="session")
def table():
    """A synthetic cohort. Glucose is 0 where it was not measured."""
    rng, n = np.random.default_rng(0), 240
    glucose, bmi = rng.choice([85.0, 115.0, 145.0], n), rng.choice([22.0, 28.0, 34.0], n)
    smoking = rng.choice(["never", "former", "current"], n)
    risk = (glucose - 115) / 25 + (bmi - 28) / 8 + (smoking == "current") + rng.logistic(size=n)
    glucose[rng.random(n) < 0.1] = 0
    outcome = np.where(risk > 0.8, "ill", "well")
    return pd.DataFrame({"Glucose": glucose, "BMI": bmi, "Smoking": smoking, "Outcome": outcome})


@pytest.fixture(scope="session")
def decided(table):
    """The protocol's outcomes, worked out apart from it; empty where it abstains."""
    ill, well = table.eval("Glucose >= 130 & BMI >= 30"), table.eval("0 < Glucose < 100")
    return np.select([ill, well], ["ill", "well"], "")
