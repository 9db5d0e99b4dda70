"""The demo: a model beside its faulty copy, two networks on synthetic images, and a dossier."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from clinaudit.errors import ClinauditWarning, InputError, has_extra, option
from clinaudit.files import write_together
from clinaudit.parallel import meanwhile

if TYPE_CHECKING:
    from clinaudit.results import Result

_FIRST_LINE = "# Written by clinaudit demo, which replaces the files beside it on each run.\n"
# A screening test accepts more false alarms than a threshold of a half would.
_THRESHOLD = 0.3


def run(folder: Path, seed: int, images: bool) -> Iterator[tuple[Result, Path]]:
    """Write the demo's inputs into ``folder``, then yield each result with its report."""
    images = images and has_extra("torch")
    _refuse_foreign(folder, ["pima.csv", "diabetes.yaml", "dossier.yaml"])
    # The images take longest, so their process starts before this one has loaded its libraries.
    audit_images = partial(_audit_images, (folder / "phantoms").absolute(), seed)
    with meanwhile(audit_images) if images else nullcontext() as wait:
        yield _audit_table(folder, seed, images)
        if wait:
            trust = wait()
            for caution in trust["warnings"]:
                warnings.warn(caution, ClinauditWarning, stacklevel=2)
            yield trust, folder / "phantoms" / "report.html"
    from clinaudit.dossier import dossier

    gathered = dossier(folder / "dossier.yaml")
    yield gathered, gathered.save(folder)


def _audit_table(folder: Path, seed: int, images: bool) -> tuple[Result, Path]:
    from clinaudit.adherence.auditing import audit
    from clinaudit.examples.cohort import packaged, planted_risk, predicted_cohort

    plan = _FIRST_LINE + packaged("dossier.yaml")
    cohort = predicted_cohort(seed).assign(planted_risk=planted_risk(seed))
    inputs = {
        "pima.csv": cohort.to_csv(index=False),
        "diabetes.yaml": packaged("diabetes.yaml"),
        "dossier.yaml": plan if images else plan.replace("  trust: phantoms\n", ""),
    }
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
    return result, result.save(folder / "audit")


def _audit_images(folder: Path, seed: int) -> Result:
    """The stored result alone, whose warnings the first process gives."""
    from clinaudit.examples import phantoms
    from clinaudit.results import Result

    with warnings.catch_warnings(action="ignore", category=ClinauditWarning):
        phantoms.run(folder, seed).save(folder)
    return Result.load(folder)


def _refuse_foreign(folder: Path, names: list[str]) -> None:
    """A folder that the demo did not fill may hold a user's own files of these names."""
    plan = folder / "dossier.yaml"
    ours = plan.is_file() and plan.read_bytes().startswith(_FIRST_LINE.encode())
    for name in () if ours else names:
        if (folder / name).exists():
            raise InputError(
                f"The demo would overwrite {folder / name}. Choose another {option('out')}."
            )
