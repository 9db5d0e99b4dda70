import pandas as pd
import pytest

from clinaudit import amend, parse_protocol


@pytest.fixture(scope="session")
def grid():
    """Every combination of some values, so many times over. Counts can be worked out by hand."""

    def build(copies=1, **values):
        table = pd.MultiIndex.from_product(values.values(), names=values).to_frame(index=False)
        return pd.concat([table] * copies, ignore_index=True)

    return build


@pytest.fixture
def run(tmp_path):
    """Amends a protocol, given as the text after `format: 1`, against a series of outcomes."""

    def run(table, truth, rules, **options):
        path = tmp_path / "protocol.yaml"
        path.write_bytes(f"format: 1\n{rules}".encode())
        truth = truth.astype(int) if truth.dtype == bool else truth
        return amend(table.assign(ill=truth), protocol=path, truth="ill", **options)

    return run


@pytest.fixture(scope="session")
def decisions():
    """Each row's outcome under a protocol's text, with "-" for an abstention."""

    def decide(text, table):
        return parse_protocol(text).apply(table)["outcome"].astype(object).fillna("-").to_numpy()

    return decide
