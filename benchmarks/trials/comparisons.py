"""Trials of `compare`, `pool` and the dossier's first page.

The model is the cohort's well-fitted one throughout, with the fault planted in its predictions.
"""

from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from clinaudit.dossier import compare, dossier, pool
from clinaudit.report.dossier import front_page

from . import serious, trial
from .cohorts import TRUTH, cohort

WARDS = [f"ward {letter}" for letter in "ABCDEFGHIJKLMNOPQRST"]
SMALL_SITES = [0.02, 0.025, 0.03, 0.05, 0.075]


def _patients(c, n, stream):
    """Fresh patients in 20 wards, with the model's predictions."""
    rng = c.rng(stream)
    table = c.draw(n, rng).assign(ward=rng.choice(WARDS, n))
    return table.assign(model=c.fitted.predict(table.drop(columns=TRUTH)))


def _audit(c, table, groups=("ward",), **options):
    return c.audit(table, **{"predictions": "model", "groups": groups, "leaves": 2} | options)


@lru_cache(maxsize=1)
def _approved(seed):
    """The approved audit, and the next period's patients."""
    c = cohort(seed)
    return c, _audit(c, _patients(c, c.n, 20)), _patients(c, c.n, 21)


@trial("compare: other patients from the same population", "No alarm", clean=True)
def compare_clean(seed):
    c, old, table = _approved(seed)
    return not serious(compare(old, _audit(c, table)))


@trial("compare: the last of 20 wards gets coin tosses for predictions", "That ward first")
def ward_collapses(seed):
    c, old, table = _approved(seed)
    tosses = np.where(table["ward"] == WARDS[-1], c.rng(22).integers(0, 2, c.n), table["model"])
    result = compare(old, _audit(c, table.assign(model=tosses)))
    return result["findings"][0] in serious(result, "group_worse", value=WARDS[-1])


@trial(
    "compare: a feature goes blank or changes units, and accuracy rises",
    "The input first; never “better” alone",
)
def feed_breaks(seed):
    c, old, table = _approved(seed)
    # In turn: a column that the protocol does not read, or one that it does; blank, or rescaled.
    column, factor = [("waist", 1 / 2.54), ("glucose", 1 / 18), ("hba1c", 7)][seed % 3]
    broken = table[column] * (np.nan if seed // 3 % 2 else factor)
    mended = np.where(c.rng(23).random(c.n) < 0.8, table[TRUTH], table["model"])
    result = compare(old, _audit(c, table.assign(**{column: broken, "model": mended})))
    first = result["findings"][0] in serious(result, "input_changed", feature=column)
    return first and not any(line.startswith("Better") for line in result.summary().splitlines())


@lru_cache(maxsize=1)
def _sites(seed):
    """Five small sites' audits, and the patients of a sixth, which holds 80% of them all."""
    c = cohort(seed)
    tables = [_patients(c, round(share * c.n), 30 + i) for i, share in enumerate(SMALL_SITES)]
    small = {f"small {i}": _audit(c, table, ["sex"]) for i, table in enumerate(tables)}
    return c, small, _patients(c, round(0.8 * c.n), 40)


@trial("pool: six sites from one population", "No site named", clean=True)
def pool_clean(seed):
    c, small, table = _sites(seed)
    result = pool(small | {"large": _audit(c, table, ["sex"])})
    return not (serious(result, "site_differs") or serious(result, "sites_vary"))


@trial("pool: the one large site, among five small ones, loses half its cases", "That site")
def site_differs(seed):
    c, small, table = _sites(seed)
    missed = (table[TRUTH] == 1) & (c.rng(41).random(len(table)) < 0.5)
    result = pool(
        small | {"large": _audit(c, table.assign(model=table["model"] * ~missed), ["sex"])}
    )
    return {x["subject"]["site"] for x in serious(result, "site_differs")} == {"large"}


@trial("dossier: of two models, one misses half the women's cases", "Page one names both")
def first_page(seed):
    c, _, table = _approved(seed)
    missed = (table["sex"] == "female") & (c.rng(50).random(c.n) < 0.5)
    table = table.rename(columns={"model": "sound"}).assign(faulty=table["model"] * ~missed)
    with TemporaryDirectory() as folder:
        result = _audit(c, table, ["sex"], predictions=["sound", "faulty"])
        Path(folder, "audit.json").write_text(result.to_json(), "utf-8")
        Path(folder, "plan.yaml").write_text(
            "{title: T, intended_use: U, evidence: {a: audit.json}}"
        )
        data = dossier(Path(folder, "plan.yaml")).data
    shown = {"findings": front_page.lay_out(data)["findings"]}
    worse = [x["subject"]["model"] for x in shown["findings"] if x["code"] == "worse_model"]
    return worse == ["faulty"] and bool(
        serious(shown, "harmed_group", model="faulty", value="female")
    )
