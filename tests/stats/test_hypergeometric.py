import numpy as np
import pytest
from scipy.stats import hypergeom

from clinaudit.stats.hypergeometric import upper_tail


@pytest.mark.parametrize("n", [1, 2, 9, 300, 50_000, 10_000_000])
def test_the_tail_is_that_of_scipy(n):
    rng = np.random.default_rng(n)
    for _ in range(40):
        marked, drawn = (int(n * rng.random() ** rng.choice([1, 4]) + 0.5) for _ in range(2))
        mean = marked * drawn / n
        k = int(mean + rng.normal(0, 4) * (mean + 1) ** 0.5)
        expected = hypergeom.sf(k - 1, n, marked, drawn)
        assert upper_tail(k, n, marked, drawn) == pytest.approx(expected, rel=1e-6, abs=1e-290)
