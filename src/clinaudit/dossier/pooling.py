"""Adds up audits from several sites, which share counts and no rows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from itertools import combinations
from operator import add
from pathlib import Path

from clinaudit.adherence.decisions.figures import count_figures
from clinaudit.adherence.streaming.counts import KEYS, Counts
from clinaudit.dossier import hiding, shares, site_groups, variation
from clinaudit.errors import InputError, listing, quoted
from clinaudit.files import StrPath
from clinaudit.results import Json, Result, plain

MAX_SITES = 200

Source = Result | StrPath


class PoolResult(Result):
    """What :func:`pool` found. It has an audit's keys for the figures that follow from counts,
    and ``result["sites"][name]`` for each site."""

    KIND = "pool"


def pool(
    results: Source | Sequence[Source] | Mapping[str, Source],
    *,
    hide_below: int | None = None,
    random_state: int = 0,
) -> PoolResult:
    """Pool audits. Every figure that follows from counts equals that of one audit of all rows.

    Audits with different protocols, labels or thresholds are refused, and so is a cohort given
    twice. Models are matched by name. Where a site's patients have several rows, proportions
    take their intervals' width from the sites' own, and other figures have no interval.

    Parameters
    ----------
    results
        Audits: results, ``results.json`` files or their folders. A site is named by its key in
        a mapping, or else by its file or folder.
    hide_below
        Keep only the main proportions, and hide any that could give away a count of patients
        from 1 to one under this number. One audit is enough for that.
    random_state
        Seed of the bootstrap, and of the test between sites.
    """
    hiding.check_limit(hide_below)
    sources = _named(results)
    sites = {name: shares.open_audit(source) for name, source in sources.items()}
    with shares.whole("One of the audits"):
        _refuse_unlike(sites)
        figures = _figures(sites, random_state)
        cautions = list(_cautions(sites, figures))
    figures = {"seed": random_state, "inputs": shares.hashes(sources), **figures}
    if hide_below:
        figures, cautions = hiding.hide(figures, hide_below), hiding.withheld(cautions)
    return PoolResult._build(figures, cautions=cautions)


def _named(results: Source | Sequence[Source] | Mapping[str, Source]) -> dict[str, Source]:
    if isinstance(results, Mapping) and not isinstance(results, Result):
        names, sources = list(map(str, results)), list(results.values())
    else:
        listed = isinstance(results, Sequence) and not isinstance(results, str)
        sources = list(results) if listed else [results]  # type: ignore[arg-type]
        names = _names(sources)
    if not 0 < len(sources) <= MAX_SITES:
        raise InputError(f"Pooling takes 1 to {MAX_SITES} audits; got {len(sources):,}.")
    if repeated := [name for name, n in Counter(names).items() if n > 1]:
        raise InputError(
            f"{listing(repeated)} is given twice. Give each site once, and name its file or "
            "folder after it."
        )
    return dict(zip(names, sources, strict=True))


def _names(sources: Sequence[Source]) -> list[str]:
    """The last part of the paths in which they all differ, as in ``north/audit/results.json``."""
    paths = []
    for position, source in enumerate(sources, 1):
        path = Path(f"site {position}" if isinstance(source, Result) else source).resolve()
        path = path.parent if path.name == "results.json" else path
        paths.append([path.name.removesuffix(".json"), *path.parent.parts[::-1]])
    levels = [list(names) for names in zip(*paths, strict=False)]
    distinct = (names for names in levels if len(set(names)) == len(names))
    return next(distinct, [path[0] for path in paths])


def _refuse_unlike(sites: Mapping[str, Json]) -> None:
    for (first, one), (second, other) in combinations(sites.items(), 2):
        both = f"{quoted(first)} and {quoted(second)}"
        for what, how in shares.differences(one, other).items():
            raise InputError(
                f"{both} have different {what}: {how}. Audit every site with the same protocol "
                "file, --positive and --threshold."
            )
        if shares.same_cohort(one, other):
            raise InputError(
                f"{both} are audits of the same cohort, whose patients would count twice. "
                "To set one against the other, use 'clinaudit compare'."
            )


def _figures(sites: Mapping[str, Json], seed: int) -> Json:
    audits = list(sites.values())
    first = audits[0]
    models = [m for m in shares.model_names(first) if all(m in a["models"] for a in audits)]
    if not models:
        held = "; ".join(f"{name} has {listing(a['models'])}" for name, a in sites.items())
        raise InputError(f"No model has the same name at every site: {held}. Name it alike.")
    groupings = site_groups.shared(audits)
    counts = [_counts(audit, models, groupings) for audit in audits]
    total = site_groups.ordered(reduce(add, map(Counts.from_json, counts)))
    found = plain(
        count_figures(
            total, classes=first["classes"], models=models, protocol=first["protocol"], seed=seed
        )
    )
    if any(map(shares.patients_repeat, audits)):
        found = variation.allowing_for_patients(found, audits)
    if len(audits) > 1:
        for name, model in found["models"].items():
            model["between_sites"] = variation.between([a["models"][name] for a in audits], seed)
    return {
        **{key: first[key] for key in ("classes", "positive", "threshold")},
        "cohort": _cohort(audits),
        **found,
        "sites": {
            name: _site(audit, models, own["rows"])
            for (name, audit), own in zip(sites.items(), counts, strict=True)
        },
    }


def _counts(audit: Json, models: list[str], groupings: list[str]) -> Json:
    """A site's counts, cut down to the models and groupings that all have, in their order."""
    held = shares.model_names(audit)
    columns = [*range(len(KEYS)), *(len(KEYS) + held.index(name) for name in models), -1]

    def cut(rows: list[list[int]]) -> list[list[int]]:
        return list(shares.as_table(rows, audit)[:, columns].tolist())

    groups = audit["counts"]["groups"]
    return {
        "columns": [*KEYS, *models, "n"],
        "rows": cut(audit["counts"]["rows"]),
        "groups": {name: {x: cut(rows) for x, rows in groups[name].items()} for name in groupings},
    }


def _cohort(audits: list[Json]) -> Json:
    """``patients`` is None if some site's is."""
    total: Json = {}
    for key in ("rows", "missing_truth", "missing_prediction", "audited", "patients"):
        parts = [audit["cohort"][key] for audit in audits]
        total[key] = None if None in parts else sum(parts)
    total["classes"] = {
        label: sum(audit["cohort"]["classes"][audit["classes"][code]] for audit in audits)
        for code, label in enumerate(audits[0]["classes"])
    }
    return total


def _site(audit: Json, models: list[str], rows: list[list[int]]) -> Json:
    kept = ("performance", "relative", "changes")
    return {
        "cohort": _cohort([audit]),
        "protocol": {key: audit["protocol"][key] for key in ("coverage", "accuracy")},
        "models": {name: {key: audit["models"][name][key] for key in kept} for name in models},
        "counts": {"rows": rows, "groups": {}},
    }


def _cautions(sites: Mapping[str, Json], figures: Json) -> Iterator[str]:
    audits = sites.values()
    if left := sorted({m for a in audits for m in a["models"]} - figures["models"].keys()):
        yield f"Models that some site lacks are left out: {listing(left)}."
    groupings = {name for audit in audits for name in audit["counts"]["groups"]}
    if left := sorted(groupings - figures["counts"]["groups"].keys()):
        yield f"Groups that some site lacks or bands differently are left out: {listing(left)}."
    if repeating := [name for name, audit in sites.items() if shares.patients_repeat(audit)]:
        yield (
            f"Patients have several rows at {listing(repeating)}. Intervals of proportions allow "
            "for that. Other figures have no interval, and no group is tested for harm."
        )
    for name in figures["models"]:
        files = {h for a in audits for file, h in a["inputs"].items() if Path(file).stem == name}
        if len(files) > 1 and all(a["models"][name]["decided_by"] != "prediction" for a in audits):
            yield f"The file of the model {quoted(name)} is not the same at every site."
    if len(sites) > 1 and figures["protocol"]["column"]:
        yield "Decisions were recorded, so nothing shows that the sites' protocol is the same."
    for warning in dict.fromkeys(x for audit in audits for x in audit["warnings"]):
        where = [name for name, audit in sites.items() if warning in audit["warnings"]]
        yield f"{'Every site' if len(where) == len(sites) > 1 else ', '.join(where)}: {warning}"
