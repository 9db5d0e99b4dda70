"""The demo: a model beside its faulty copy, two networks on synthetic images, and a dossier."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from clinaudit.adherence.auditing import audit
from clinaudit.dossier import dossier
from clinaudit.errors import InputError, has_extra, option
from clinaudit.examples.cohort import packaged, planted_risk, predicted_cohort
from clinaudit.files import write_together
from clinaudit.results import Result

_FIRST_LINE = "# Written by clinaudit demo, which replaces the files beside it on each run.\n"
# A screening test accepts more false alarms than a threshold of a half would.
_THRESHOLD = 0.3


def run(folder: Path, seed: int, images: bool) -> Iterator[tuple[Result, Path]]:
    """Write the demo's inputs into ``folder``, then yield each result with its report."""
    images = images and has_extra("torch")
    plan = _FIRST_LINE + packaged("dossier.yaml")
    cohort = predicted_cohort(seed).assign(planted_risk=planted_risk(seed))
    inputs = {
        "pima.csv": cohort.to_csv(index=False),
        "diabetes.yaml": packaged("diabetes.yaml"),
        "dossier.yaml": plan if images else plan.replace("  trust: phantoms\n", ""),
    }
    _refuse_foreign(folder, list(inputs))
    write_together(folder, inputs)
    result = audit(
        folder / "pima.csv",
        protocol=folder / "diabetes.yaml",
        truth="Outcome",
        labels={1: "diabetes"},
        risks={"intact": "logistic_risk", "planted fault": "planted_risk"},
        threshold=_THRESHOLD,
        exclude=["logistic", "forest", "forest_risk"],
        groups=["Age:30,45"],
        random_state=seed,
    )
    yield result, result.save(folder / "audit")
    if images:
        from clinaudit.examples import phantoms

        trust = phantoms.run(folder / "phantoms", seed)
        yield trust, trust.save(folder / "phantoms")
    gathered = dossier(folder / "dossier.yaml")
    yield gathered, gathered.save(folder)


def _refuse_foreign(folder: Path, names: list[str]) -> None:
    """A folder that the demo did not fill may hold a user's own files of these names."""
    plan = folder / "dossier.yaml"
    ours = plan.is_file() and plan.read_bytes().startswith(_FIRST_LINE.encode())
    for name in () if ours else names:
        if (folder / name).exists():
            raise InputError(
                f"The demo would overwrite {folder / name}. Choose another {option('out')}."
            )
