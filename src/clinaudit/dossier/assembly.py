"""One report for a governance committee, from one file."""

from __future__ import annotations

import shlex
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import cast

from clinaudit.dossier import disclosure
from clinaudit.dossier.criteria import Criteria, apply_criteria, gather, judged_on
from clinaudit.dossier.dossier_file import DossierFile
from clinaudit.dossier.key_paths import is_estimate, lookup
from clinaudit.dossier.pooling import pool
from clinaudit.dossier.stored_audits import reporting_damage
from clinaudit.errors import ClinauditWarning, InputError, listing, option
from clinaudit.files import StrPath, sha256
from clinaudit.findings import derive
from clinaudit.findings.withheld import tally
from clinaudit.metrics import all_metrics, count_metrics
from clinaudit.results import Result
from clinaudit.results.criteria import CriterionVerdict, Verdicts
from clinaudit.results.dossier import (
    DossierData,
    Evidence,
    Source,
    Withheld,
    is_audit_or_pool,
    is_exact_pool,
    is_suppressed,
)
from clinaudit.results.pool import SuppressedPool
from clinaudit.stats import undefined

# Like the metrics of risks, these do not follow from counts, so a verdict gives no count away.
_UNCOUNTED = {"calibration", "similarity", "auc", "auc_frame"}
_STORED = "One of the stored results"


class DossierResult(Result[DossierData]):
    """What `dossier` gathered.

    `result["evidence"][name]` holds each analysis's figures, and `result["criteria"]` the
    verdicts, or None if no criterion was set.
    """

    KIND = "dossier"

    def to_html(self) -> str:
        """The report: one page that works offline, and prints with its summary on one sheet."""
        with reporting_damage(_STORED):
            return super().to_html()


def dossier(
    path: StrPath,
    *,
    hide_below: int | None = None,
    allow_pickle: bool = False,
    allow_code: bool = False,
    jobs: int = 1,
) -> DossierResult:
    r"""Run or gather the evidence that a dossier file names, and judge its criteria.

    Parameters
    ----------
    path : path
        A YAML file with `title`, `intended_use` and `evidence`, and optionally `limits`,
        `criteria`, `criteria_file` and `tripod`. Paths in it are relative to it.
    hide_below : int, optional
        Keep only figures from which no count of patients under this can be worked out, as
        `pool` does. Evidence other than one audit and any surveys is withheld.
    allow_pickle, allow_code : bool, default False
        Load table or image models whose formats run code. The file cannot set these.
    jobs : int, default 1
        Processes for the analyses that are run.

    Returns
    -------
    DossierResult
        The evidence and the verdicts. Its `save` writes the report for the committee.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> plan = '''
    ... title: A triage model
    ... intended_use: A demonstration on synthetic rows.
    ... evidence:
    ...   audit: {data: cohort.csv, truth: ill, protocol_column: rule, predictions: model}
    ... criteria:
    ...   - {figure: audit.models.model.performance.sensitivity, at_least: 90%}
    ... '''
    >>> with TemporaryDirectory() as folder:
    ...     _ = Path(folder, "cohort.csv").write_text("ill,rule,model" + "\n1,1,1\n0,0,0" * 50)
    ...     _ = Path(folder, "plan.yaml").write_text(plan)
    ...     result = dossier(Path(folder, "plan.yaml"))
    >>> result["criteria"]["met"]
    True
    """
    disclosure.check_limit(hide_below)
    file = DossierFile.read(path)
    evidence, sources = {}, {}
    # Stored results open at once, so a wrong path among them shows before any long run.
    for name in sorted(file.entries, key=lambda name: not isinstance(file.entries[name], Path)):
        evidence[name], sources[name] = file.evidence(
            name, allow_pickle=allow_pickle, allow_code=allow_code, jobs=jobs
        )
    evidence = {name: evidence[name] for name in file.entries}
    with reporting_damage(_STORED):
        verdicts = _all_verdicts(file.criteria, evidence)
        cautions = list(_cautions(evidence, sources))
        if hide_below:
            evidence = _suppress_evidence(evidence, hide_below)
        if hide_below and verdicts:
            items = [_suppress_verdict(item, evidence) for item in verdicts["items"]]
            verdicts = gather(items, verdicts["files"])
    flags = ["--allow-pickle"] * allow_pickle + ["--allow-code"] * allow_code
    flags += ["--hide-below", str(hide_below)] if hide_below else []
    figures = DossierData(
        title=file.content.title,
        intended_use=file.content.intended_use,
        limits=file.content.limits,
        tripod=file.content.tripod,
        inputs={Path(path).name: sha256(path)},
        command=shlex.join(["clinaudit", "dossier", Path(path).name, *flags, "--out", "dossier"]),
        hide_below=hide_below,
        criteria=verdicts,
        sources=sources,
        evidence=evidence,
    )
    return DossierResult._build(figures, cautions=cautions)


def _all_verdicts(criteria: list[Criteria], evidence: dict[str, Evidence]) -> Verdicts | None:
    """The dossier's own verdicts, and those that its evidence came with, which move out of it."""
    findings = [finding for data in evidence.values() for finding in data["findings"]]
    judged = [apply_criteria(evidence, findings, limits) for limits in criteria]
    for name, data in evidence.items():
        if own := data.pop("criteria", None):
            for item in own["items"]:
                item.update({"figure": f"{name}.{item['figure']}", "path": [name, *item["path"]]})
            judged.append(own)
    items = [item for part in judged for item in part["items"]]
    return gather(items, [file for part in judged for file in part["files"]]) if judged else None


def _cautions(evidence: dict[str, Evidence], sources: dict[str, Source]) -> Iterator[str]:
    hashes = {source.get("sha256") for source in sources.values()}
    for name, data in evidence.items():
        if data["kind"] == "review" and data.get("results_sha256") not in hashes:
            yield f"The review '{name}' was made from results that this dossier does not gather."


def _suppress_evidence(evidence: dict[str, Evidence], below: int) -> dict[str, Evidence]:
    counted = [name for name, data in evidence.items() if is_audit_or_pool(data)]
    if len(counted) > 1:
        raise InputError(
            f"{option('hide_below')} cannot protect {listing(counted)} together, since subtracting "
            "one from another could undo it. Keep one audit, or pool them."
        )
    return {name: _suppress(name, data, below) for name, data in evidence.items()}


def _suppress(name: str, data: Evidence, below: int) -> Evidence:
    if is_suppressed(data):
        if (limit := data["hide_below"]) < below:
            raise InputError(f"'{name}' hides counts below {limit} only. Pool it again.")
        return data
    if data["kind"] == "survey":
        return data
    serious = tally(data["findings"])
    if not is_audit_or_pool(data):
        withheld = Withheld(
            kind=data["kind"],
            software=data["software"],
            withheld=True,
            withheld_findings=serious,
            warnings=[],
        )
        if isinstance(seed := data.get("seed"), int):
            withheld["seed"] = seed
        if "inputs" in data:
            withheld["inputs"] = data["inputs"]
        return withheld
    if is_exact_pool(data):
        shown = disclosure.hide_small_counts(data, below)
        shown["warnings"] = disclosure.withhold(data["warnings"])
    else:
        with warnings.catch_warnings(action="ignore", category=ClinauditWarning):
            alone = pool({name: Result(data)}, hide_below=below, random_state=data["seed"])
        shown = cast(SuppressedPool, alone.data)
    shown["format"], shown["kind"] = data["format"], "pool"
    shown["inputs"], shown["software"] = data["inputs"], data["software"]
    # An audit has findings that its counts alone do not give.
    shown["withheld_findings"] = serious
    shown["findings"] = derive(shown)
    return shown


def _suppress_verdict(item: CriterionVerdict, shown: dict[str, Evidence]) -> CriterionVerdict:
    """A verdict on a hidden figure would bound its counts, so it is hidden too, and is no pass."""
    estimate, path = item["estimate"], item["path"]
    figure = lookup(shown, path)
    if "no_finding" in item or figure == (estimate["value"] if estimate.get("exact") else estimate):
        return item
    # A weighted share is shown rounded, and its verdict must not tell more than is shown.
    if is_estimate(figure) and figure.get("weighted") and figure["value"] is not None:
        return judged_on(item, figure)
    uncounted = _UNCOUNTED | {m.key for m in all_metrics() if m not in count_metrics()}
    counted = "k" in estimate or estimate.get("exact") or uncounted.isdisjoint(path)
    if "groups" in path and figure is None:
        item = {**item, "figure": "", "path": ["a group that is not shown"], "for": []}
    verdict = "hidden" if counted else item["verdict"]
    return {**item, "estimate": {**undefined("hidden")}, "verdict": verdict, "needed": None}
