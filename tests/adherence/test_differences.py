"""Many models compared on one grid get what each pair gets on a grid of its own."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from clinaudit import load_protocol
from clinaudit.adherence.explanations.differences import similarity_differences
from clinaudit.rules.evaluation.explanations import explain
from clinaudit.rules.extraction.trees import Surrogates
from clinaudit.rules.similarity.grid import Comparison, Grid

PROTOCOL = """
format: 1
name: Mixed
ordered: true
rules:
  - {if: "a > 0.5 and ward == 'x'", then: 1}
  - {if: "code == 2 or fine == 7", then: 0}
  - {if: "b is missing and a < -9", then: 0}
  - {if: "a < 0", then: 0}
"""


@pytest.mark.parametrize("seed", range(8))
def test_each_pair_has_the_scores_of_its_own_grid(seed, tmp_path):
    rng, n = np.random.default_rng(seed), 150
    frame = pd.DataFrame(rng.normal(size=(n, 3)).round(1), columns=["a", "b", "c"])
    frame = frame.mask(rng.random((n, 3)) < 0.1).assign(
        ward=rng.choice(["x", "y", None], n),
        sex=rng.choice(["f", "m"], n),
        code=rng.integers(0, 4, n),
        fine=rng.integers(0, 60, n),
        lab=np.where(rng.random(n) < 0.2, "<5", rng.integers(1, 12, n).astype(str)),
    )
    (tmp_path / "mixed.yaml").write_text(PROTOCOL)
    rules = load_protocol(tmp_path / "mixed.yaml").bind(list(frame), "The table")
    columns = rules.view(frame)
    columns.categorical["lab"] = False
    trees, protocol = Surrogates(columns, list(frame)), explain(rules, columns)
    labels = [*(rng.random((3, n)) < 0.5), columns.values("lab") < 3, np.zeros(n)]
    models = [explain(trees.extract(pd.Categorical(x), leaves=5), columns) for x in labels]
    assert not models[3].covered.all()
    weights = rng.poisson(1, n).astype(float)

    found = similarity_differences(protocol, models, columns, weights)
    for i, j in combinations(range(len(models)), 2):
        grid = Grid([rules, models[i].rules, models[j].rules], columns)
        gaps = np.subtract(*(Comparison(grid, protocol, models[k]).by_row() for k in (i, j)))
        scored = ~np.isnan(gaps[:, 0])
        assert found[i, j] == pytest.approx(np.average(gaps[scored], 0, weights[scored]))
