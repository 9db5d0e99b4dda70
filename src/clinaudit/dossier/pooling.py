"""Adds up audits from several sites, which share counts and no rows."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from operator import add
from os import PathLike
from pathlib import Path

from clinaudit.adherence.decisions.figures import count_figures
from clinaudit.adherence.streaming.counts import Counts
from clinaudit.dossier import disclosure, pool_follow_up, pool_remedies, site_groups, stored_audits
from clinaudit.dossier.design_effect import widen_intervals
from clinaudit.dossier.heterogeneity import between_sites
from clinaudit.dossier.stored_audits import FIRST_MODEL, ResultOrPath, patients_repeat
from clinaudit.errors import InputError, listing, option, quoted
from clinaudit.results import Result, plain
from clinaudit.results.audit import AuditData
from clinaudit.results.audit_decisions import CohortFlow, CountFigures, CountTable
from clinaudit.results.pool import ExactPool, PoolData, PooledModel, Site
from clinaudit.stats.seeds import check_seed

MAX_SITES = 200


class PoolResult(Result[PoolData]):
    """What `pool` found.

    It has an audit's keys for the figures that follow from counts, and `result["sites"][name]`
    for each site. With `hide_below`, only the main proportions are left.
    """

    KIND = "pool"


def pool(
    results: ResultOrPath | Sequence[ResultOrPath] | Mapping[str, ResultOrPath],
    *,
    hide_below: int | None = None,
    random_state: int = 0,
) -> PoolResult:
    """Pool audits. Every figure that follows from counts equals that of one audit of all rows.

    Audits with different protocols, labels, thresholds, horizons or remedies are refused, and so
    is a cohort given twice. Models are matched by name. Where a site's patients have several rows,
    proportions take their intervals' width from the sites' own, and other figures have no interval.
    For a time to an event, each site's patients keep that site's weights for censoring.

    Parameters
    ----------
    results : AuditResult or path, or a sequence or mapping of them
        Audits: results, `results.json` files or their folders. A site is named by its key in
        a mapping, or else by its file or folder.
    hide_below : int, optional
        Keep only the main proportions, and hide any that could give away a count of patients
        from 1 to one under this number. One audit is enough for that.
    random_state : int, default 0
        Seed of the bootstrap, and of the test between sites.

    Returns
    -------
    PoolResult
        The pooled figures, each site's own, and a test of whether the sites differ.

    Examples
    --------
    >>> import pandas as pd
    >>> from clinaudit import audit
    >>> def audited(n):
    ...     table = pd.DataFrame({"ill": [0, 1, 1, 0] * n, "model": [0, 1, 0, 0] * n})
    ...     table["rule"] = [0, 1, 1, 1] * n
    ...     return audit(table, truth="ill", protocol_column="rule", predictions="model")
    >>> pooled = pool({"north": audited(10), "south": audited(20)})
    >>> kept = pooled["models"]["model"]["relative"]["accuracy"]
    >>> kept["k"], kept["n"]
    (60, 90)
    """
    seed = check_seed(random_state)
    disclosure.check_limit(hide_below)
    sources = _by_site(results)
    sites = {name: stored_audits.open_audit(source) for name, source in sources.items()}
    with stored_audits.reporting_damage("One of the audits"):
        _refuse_mismatches(sites)
        pooled = _pooled(sites, stored_audits.hashes(sources), seed)
        cautions = list(_cautions(sites, pooled))
    if hide_below:
        shown = disclosure.hide_small_counts(pooled, hide_below)
        return PoolResult._build(shown, cautions=disclosure.withhold(cautions))
    return PoolResult._build(pooled, cautions=cautions)


def _by_site(
    results: ResultOrPath | Sequence[ResultOrPath] | Mapping[str, ResultOrPath],
) -> dict[str, ResultOrPath]:
    if isinstance(results, Result | str | PathLike):
        results = [results]
    if isinstance(results, Mapping):
        names, sources = list(map(str, results)), list(results.values())
    else:
        names, sources = _site_names(results), list(results)
    if not 0 < len(sources) <= MAX_SITES:
        raise InputError(f"Pooling takes 1 to {MAX_SITES} audits; got {len(sources):,}.")
    if repeated := [name for name, n in Counter(names).items() if n > 1]:
        raise InputError(
            f"{listing(repeated)} is given twice. Give each site once, and name its file or "
            "folder after it."
        )
    return dict(zip(names, sources, strict=True))


def _site_names(sources: Sequence[ResultOrPath]) -> list[str]:
    """The last part of the paths in which they all differ, as in ``north/audit/results.json``."""
    paths = []
    for position, source in enumerate(sources, 1):
        path = Path(f"site {position}" if isinstance(source, Result) else source).resolve()
        path = path.parent if path.name == "results.json" else path
        paths.append([path.name.removesuffix(".json"), *path.parent.parts[::-1]])
    distinct = (list(names) for names in zip(*paths, strict=False) if len(set(names)) == len(names))
    return next(distinct, [path[0] for path in paths])


def _refuse_mismatches(sites: Mapping[str, AuditData]) -> None:
    # Sites that are like the first are like each other, and a cohort keeps its fingerprint.
    first, one = next(iter(sites.items()))
    by_fingerprint = defaultdict[str, list[str]](list)
    for second, other in sites.items():
        mismatches = stored_audits.mismatches(one, other)
        shared = {name: name for name in one["models"] if name in other["models"]}
        if how := pool_remedies.mismatch(one, other, shared):
            mismatches["remedies"] = how
        if how := stored_audits.threshold_mismatch(one, other, shared):
            mismatches["thresholds"] = how
        for what, how in mismatches.items():
            raise InputError(
                f"{quoted(first)} and {quoted(second)} have different {what}: {how}. Audit every "
                f"site with the same {_to_share(what)}."
            )
        if "time_to_event" in other:
            pool_follow_up.check_weights(other)
        alike = by_fingerprint[other["cohort"]["fingerprint"]]
        for twin in (name for name in alike if stored_audits.same_cohort(sites[name], other)):
            raise InputError(
                f"{quoted(twin)} and {quoted(second)} are audits of the same cohort, whose "
                "patients would count twice. To set one against the other, use 'clinaudit compare'."
            )
        alike.append(second)


def _to_share(mismatch: str) -> str:
    if mismatch == "outcomes":
        return f"kind of outcome and {option('horizon')}"
    if mismatch == "remedies":
        return f"{option('remedy')} file, or with none"
    return f"protocol file, {option('positive')} and {option('threshold')}"


def _pooled(sites: Mapping[str, AuditData], inputs: dict[str, str], seed: int) -> ExactPool:
    audits = list(sites.values())
    first = audits[0]
    names = [name for name in first["models"] if all(name in a["models"] for a in audits)]
    if not names:
        held = "; ".join(f"{site} has {listing(a['models'])}" for site, a in sites.items())
        raise InputError(f"No model has the same name at every site: {held}. Name it alike.")
    groupings = site_groups.shared([audit["counts"] for audit in audits])
    counts = {site: _shared_counts(a["counts"], names, groupings) for site, a in sites.items()}
    total = site_groups.ordered(reduce(add, map(Counts.from_json, counts.values())))
    classes, protocol = first["classes"], first["protocol"]
    # As plain JSON no two figures share an object, so each interval can be widened in place.
    figures: CountFigures = plain(
        count_figures(total, classes=classes, models=names, protocol=protocol, seed=seed)
    )
    models = {name: PooledModel(**model) for name, model in figures["models"].items()}
    if any(map(patients_repeat, audits)):
        widen_intervals(figures, audits)
        for model in models.values():
            # These rest on tests and resamples that would take every row for a patient.
            model["harms"] = model["deployment"] = None
    if len(audits) > 1:
        for name, model in models.items():
            model["between_sites"] = between_sites([a["models"][name] for a in audits], seed)
    pooled = ExactPool(
        kind="pool",
        seed=seed,
        inputs=inputs,
        classes=classes,
        positive=first["positive"],
        labels=first.get("labels", {}),
        threshold=first["threshold"],
        cohort=_cohort(audits),
        protocol=figures["protocol"],
        models=models,
        comparisons=figures["comparisons"],
        counts=figures["counts"],
        sites={site: _site(audit, names, counts[site]["rows"]) for site, audit in sites.items()},
    )
    if "time_to_event" in first:
        pooled["time_to_event"] = pool_follow_up.describe(audits, total, seed)
    if remedy := pool_remedies.added(audits, names):
        pooled["remedy"] = remedy
    return pooled


def _shared_counts(counts: CountTable, models: list[str], groupings: list[str]) -> CountTable:
    """A site's counts, cut down to the models and groupings that all have, in their order."""
    kept = [*range(FIRST_MODEL), *(counts["columns"].index(m, FIRST_MODEL) for m in models), -1]

    def cut(rows: list[list[int]]) -> list[list[int]]:
        return [[row[column] for column in kept] for row in rows]

    groups = {
        name: {x: cut(rows) for x, rows in counts["groups"][name].items()} for name in groupings
    }
    columns = [counts["columns"][column] for column in kept]
    shared = CountTable(columns=columns, rows=cut(counts["rows"]), groups=groups)
    if "weights" in counts:
        shared["weights"] = counts["weights"]
    return shared


def _cohort(audits: list[AuditData]) -> CohortFlow:
    cohorts = [audit["cohort"] for audit in audits]
    patients = [cohort["patients"] for cohort in cohorts]
    return CohortFlow(
        **pool_follow_up.followed_rows(audits),
        rows=sum(cohort["rows"] for cohort in cohorts),
        missing_truth=sum(cohort["missing_truth"] for cohort in cohorts),
        missing_prediction=sum(cohort["missing_prediction"] for cohort in cohorts),
        audited=sum(cohort["audited"] for cohort in cohorts),
        patients=None if None in patients else sum(filter(None, patients)),
        # Sites may spell a label differently, so classes are matched by position.
        classes={
            label: sum(audit["cohort"]["classes"][audit["classes"][code]] for audit in audits)
            for code, label in enumerate(audits[0]["classes"])
        },
    )


def _site(audit: AuditData, names: list[str], rows: list[list[int]]) -> Site:
    protocol, models = audit["protocol"], {name: audit["models"][name] for name in names}
    return Site(
        cohort=_cohort([audit]),
        protocol={"coverage": protocol["coverage"], "accuracy": protocol["accuracy"]},
        models={
            name: {
                "performance": m["performance"],
                "relative": m["relative"],
                "changes": m["changes"],
            }
            for name, m in models.items()
        },
        counts={"rows": rows, "groups": {}},
    )


def _cautions(sites: Mapping[str, AuditData], pooled: ExactPool) -> Iterator[str]:
    audits = sites.values()
    if left_out := sorted({m for a in audits for m in a["models"]} - pooled["models"].keys()):
        yield f"Models that some site lacks are left out: {listing(left_out)}."
    groupings = {name for audit in audits for name in audit["counts"]["groups"]}
    if left_out := sorted(groupings - pooled["counts"]["groups"].keys()):
        yield f"Groups that some site lacks or bands differently are left out: {listing(left_out)}."
    if repeating := [name for name, audit in sites.items() if patients_repeat(audit)]:
        yield (
            f"Patients have several rows at {listing(repeating)}. Intervals of proportions allow "
            "for that. Other figures have no interval, and no group is tested for harm."
        )
    if "time_to_event" in pooled:
        yield from pool_follow_up.cautions(sites, pooled["counts"]["groups"])
    for name in pooled["models"]:
        files = {h for a in audits for file, h in a["inputs"].items() if Path(file).stem == name}
        if len(files) > 1 and all(a["models"][name]["decided_by"] != "prediction" for a in audits):
            yield f"The file of the model {quoted(name)} is not the same at every site."
    if len(sites) > 1 and pooled["protocol"]["column"]:
        yield "Decisions were recorded, so nothing shows that the sites' protocol is the same."
    for warning in dict.fromkeys(x for audit in audits for x in audit["warnings"]):
        where = [name for name, audit in sites.items() if warning in audit["warnings"]]
        yield f"{'Every site' if len(where) == len(sites) > 1 else ', '.join(where)}: {warning}"
