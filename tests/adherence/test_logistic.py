import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from clinaudit.adherence.conditions.regression import logistic


@pytest.mark.parametrize("strength", [0, 1, 50], ids=["noise", "signal", "separated"])
@pytest.mark.parametrize("n", [12, 2000])
def test_the_fit_is_that_of_scikit_learn(n, strength):
    rng = np.random.default_rng(n + strength)
    x = rng.normal(size=(n, 5)) * [1, 1, 3, 0.1, 1]
    x[:, 4] = x[:, 1]
    event, weights = rng.random(n) < expit(strength * x[:, 0] - 1), rng.uniform(0.1, 1, n)
    peer = LogisticRegression(solver="newton-cholesky", tol=1e-3).fit(x, event, weights)
    ours = logistic(np.column_stack([x, np.ones(n)]), event, weights)
    assert ours == pytest.approx([*peer.coef_[0], *peer.intercept_], abs=1e-8)
