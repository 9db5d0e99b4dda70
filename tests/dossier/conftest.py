import numpy as np
import pandas as pd
import pytest

from clinaudit import audit

PROTOCOL = """\
format: 1
name: Marker screening
rules:
  - {name: High, if: marker >= 1, then: 1}
  - {name: Low, if: marker < -0.3, then: 0}
"""
# Letter paper less its margins, in CSS pixels. A4 is narrower and taller; this has neither's room.
SHEET = {"width": 688, "height": 949}


@pytest.fixture(scope="session")
def protocol(tmp_path_factory):
    path = tmp_path_factory.mktemp("protocol") / "marker.yaml"
    path.write_text(PROTOCOL)
    return path


@pytest.fixture(scope="session")
def cohort():
    """Synthetic patients. Models `a` and `b` are right at the given rates."""

    def make(n, seed, a=0.85, b=0.8):
        rng = np.random.default_rng(seed)
        sick = (rng.random(n) < 0.4).astype(int)
        table = {
            "marker": (rng.normal(size=n) + 1.5 * sick - 0.5).round(2),
            "age": rng.integers(20, 90, n),
            "sex": rng.choice(["f", "m"], n),
            "sick": sick,
        }
        for name, rate in {"a": a, "b": b}.items():
            table[name] = np.where(rng.random(n) < rate, sick, 1 - sick)
        return pd.DataFrame(table)

    return make


@pytest.fixture(scope="session")
def audited(protocol):
    def run(table, **options):
        defaults = {"protocol": protocol, "truth": "sick", "predictions": ["a", "b"], "leaves": 2}
        return audit(table, **defaults | {"features": ["marker"]} | options)

    return run


@pytest.fixture
def printed(open_report):
    """A dossier as it prints, after checking that the front fits a sheet and nothing sticks out."""

    def show(path):
        page = open_report(path)
        page.emulate_media(media="print")
        page.set_viewport_size(SHEET)
        assert page.locator(".front").bounding_box()["height"] <= SHEET["height"]
        assert page.evaluate("document.documentElement.scrollWidth") <= SHEET["width"]
        return page

    return show
