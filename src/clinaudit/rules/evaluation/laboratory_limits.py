"""Says which features hold laboratory limits, and what is made of them."""

from collections import Counter
from collections.abc import Iterable, Iterator

from clinaudit.errors import quoted
from clinaudit.rules.evaluation.columns import Columns


def count_limits(columns: Columns, names: Iterable[str]) -> Counter[str]:
    """The cells such as ``<1.8`` in each of these columns that has any. Partitions' counts add."""
    read = (name for name in names if columns.formula(name) is None)
    return +Counter({name: int(columns.inexact(name).sum()) for name in read})


def limit_cautions(counts: Counter[str]) -> Iterator[str]:
    """A sentence for each column of `count_limits`."""
    for name, n in counts.items():
        yield (
            f"{quoted(name)} has {n:,} {'result' if n == 1 else 'results'} beyond a laboratory's "
            "limit, written with < or >. A rule uses such a result only where the limit settles "
            "its comparison; whatever is fitted here takes the limit as the value."
        )
