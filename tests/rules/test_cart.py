"""The trees are scikit-learn's, node by node."""

import numpy as np
import pytest
import sklearn
from packaging.version import Version
from sklearn.tree import DecisionTreeClassifier

from clinaudit.rules.extraction.cart import Cart, predict

# Earlier versions split columns with missing values otherwise, sometimes at a threshold of NaN.
PEER_FOR_MISSING_VALUES = Version(sklearn.__version__) >= Version("1.9")


def table(rng):
    """Few values and repeated columns, so that many splits tie."""
    n, width = int(rng.choice([4, 12, 40, 300])), int(rng.integers(1, 9))
    x = rng.integers(0, rng.choice([1, 2, 5, 200], width), (n, width)).astype(float)
    x[rng.random(x.shape) < rng.choice([0, 0, 0.2, 1], width, p=[0.3, 0.3, 0.35, 0.05])] = np.nan
    x = np.column_stack([x, x[:, 0], 200 - x[:, -1]])
    weights = rng.poisson(1.0, n) + (np.arange(n) == 0)
    return x, rng.integers(0, rng.integers(1, 5), n), weights if rng.random() < 0.7 else None


@pytest.mark.parametrize("seeds", [range(start, start + 100) for start in (0, 100, 200)])
def test_every_node_is_that_of_scikit_learn(seeds):
    for seed in seeds:
        rng = np.random.default_rng(seed)
        (x, y, weights), leaves = table(rng), int(rng.choice([2, 4, 8, 60]))
        if not PEER_FOR_MISSING_VALUES:
            x = np.nan_to_num(x)
        peer = DecisionTreeClassifier(max_leaf_nodes=leaves, random_state=seed).fit(x, y, weights)
        nodes, tree = Cart(list(x.T)).grow(y, leaves, weights, seed), peer.tree_
        assert [node.left for node in nodes] == tree.children_left.tolist(), seed
        for at in np.flatnonzero(tree.children_left >= 0):
            ours = nodes[at].column, nodes[at].threshold, nodes[at].missing_left
            assert ours == (tree.feature[at], tree.threshold[at], tree.missing_go_to_left[at]), seed
        unseen = np.where(rng.random(x.shape) < 0.1, np.nan, rng.permuted(x, axis=0))
        assert predict(nodes, list(unseen.T)).tolist() == peer.predict(unseen).tolist(), seed


def test_fractional_weights_do_not_split_a_pure_leaf():
    x = np.arange(200.0)
    nodes = Cart([x, x % 7]).grow(x > 60, 8, np.random.default_rng(0).random(200))
    assert [(node.column, node.left) for node in nodes] == [(0, 1), (-1, -1), (-1, -1)]
    assert nodes[0].threshold == 60.5
