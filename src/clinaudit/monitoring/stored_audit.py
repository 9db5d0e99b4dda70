"""A stored audit as the reference: its counts, laid out as a period's are."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from clinaudit._typing import Codes
from clinaudit.adherence.cohort_flow import describe_protocol
from clinaudit.adherence.inputs.preparation import PreparedAudit
from clinaudit.adherence.streaming.counts import KEYS
from clinaudit.errors import InputError, listing, option, quoted
from clinaudit.files import StrPath, sha256
from clinaudit.monitoring.tallies import N_CELLS, Layout, Scope, cell_of
from clinaudit.results import Result
from clinaudit.results.audit import AuditData, threshold_of
from clinaudit.results.audit_inputs import ColumnProfile
from clinaudit.stats.effective_size import design_effect
from clinaudit.tables import label_key, match_column


@dataclass(frozen=True)
class StoredAudit:
    """An audit's figures. ``name`` is what messages and reports call it."""

    name: str
    sha256: str
    data: AuditData

    @classmethod
    def open(cls, source: Result | StrPath) -> StoredAudit:
        """From its result, its ``results.json`` or its folder."""
        if isinstance(source, Result):
            result, name = source, "the reference audit"
            digest = hashlib.sha256(source.to_json().encode()).hexdigest()
        else:
            result, path = Result.load(source), Path(source)
            name, digest = path.name, sha256(path / "results.json" if path.is_dir() else path)
        if result["kind"] != "audit":
            raise InputError(
                f"{option('reference')} holds results of kind {quoted(result['kind'])}; "
                "'audit' is needed here."
            )
        if result.get("time_to_event"):
            raise InputError(
                f"{option('reference')} is an audit of a time to an event. Its figures are "
                "weighted for censoring, and a period's are not. Audit a column that holds the "
                f"outcome by the horizon, or give {option('reference_until')}."
            )
        return cls(name or "the reference audit", digest, result.data)

    @property
    def profile(self) -> dict[str, ColumnProfile] | None:
        """Its description of the inputs, which early releases did not store."""
        return self.data.get("profile")

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Report a part that is absent or of the wrong type as bad input."""
        try:
            yield
        except InputError:
            raise
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise InputError(
                f"{option('reference')} is damaged or was edited ({error!r}). Use results.json as "
                "clinaudit wrote it."
            ) from error

    def match(self, prepared: PreparedAudit) -> tuple[dict[str, str], list[str]]:
        """Each model's name in the audit, and warnings. Refuses one that was set up otherwise."""
        spec, audit, cautions = prepared.spec, self.data, []
        role, protocol = option("reference"), describe_protocol(spec)
        if audit["protocol"]["hash"] != protocol["hash"]:
            raise InputError(
                f"{role} was audited against another protocol: {quoted(audit['protocol']['name'])} "
                f"(hash {audit['protocol']['hash'][:12]}), not {quoted(protocol['name'])} (hash "
                f"{protocol['hash'][:12]}). Give the same one, or audit again."
            )
        if label_key(audit["positive"]) != label_key(spec.classes.names[1]):
            was = "no positive label" if audit["positive"] is None else quoted(audit["positive"])
            raise InputError(
                f"The positive label is {quoted(spec.classes.names[1])}, but {role} has {was}. "
                f"Give both the same {option('positive')}."
            )
        names = {}
        for model in spec.models:
            name = match_column(audit["models"], model.name)
            if name is None and len(audit["models"]) == len(spec.models) == 1:
                (name,) = audit["models"]
                cautions.append(
                    f"{quoted(model.name)} is held against {quoted(name)}, the one model of the "
                    "reference audit. That is right only if they are the same model."
                )
            if name is None:
                raise InputError(
                    f"{role} has no model {quoted(model.name)}. Its models are "
                    f"{listing(audit['models'])}; give each the name that it has there."
                )
            self._check_alike(prepared, model.name, name)
            names[model.name] = name
        cohort = audit["cohort"]
        if cohort["missing_truth"] > 0.05 * cohort["rows"]:
            cautions.append(
                f"The reference audit left out {cohort['missing_truth']:,} of {cohort['rows']:,} "
                "rows for want of an outcome. A period's inputs and flags cover every row, so "
                "they may differ for that reason alone."
            )
        return names, cautions

    def _check_alike(self, prepared: PreparedAudit, ours: str, theirs: str) -> None:
        spec, role = prepared.spec, option("reference")
        remedy = spec.remedy and spec.remedy.models.get(ours)
        applied = self.data["remedy"]["models"].get(theirs) if "remedy" in self.data else None
        steps = remedy.steps() if remedy else None
        same = applied is not None and steps and steps.items() <= applied.items()
        if (steps or applied) and not same:
            raise InputError(
                f"{quoted(ours)} is not under the same remedy here as in {role}, so every period "
                f"would differ. Give both the same {option('remedy')}."
            )
        model = next(x for x in spec.models if x.name == ours)
        was = threshold_of(self.data, theirs)
        if model.decided_by == "threshold" and was not in (None, model.cut):
            raise InputError(
                f"{quoted(ours)} has a threshold of {model.cut:g} here, and of {was:g} in {role}. "
                f"Give {option('threshold', was)}, or audit again."
            )

    def tallies(self, layout: Layout, names: dict[str, str]) -> dict[Scope, Codes]:
        """One bucket of counts for the whole audit, and for each of its groups."""
        counts, cohort = self.data["counts"], self.data["cohort"]
        positions = [counts["columns"].index(names[x], len(KEYS)) for x in layout.models]

        def tally(scope: Scope, rows: Sequence[Sequence[int]]) -> Codes:
            table = np.array(rows, np.int64)
            tally = np.zeros((1, layout.width(grouped=bool(scope))), np.int64)
            if table[:, 1:-1].max() > 1 or table[:, 2:].min() < 0:
                raise ValueError("its counts are out of range")
            for i, position in enumerate(positions):
                cells = cell_of(table[:, 2], table[:, 1], table[:, position])
                np.add.at(tally[0], cells + i * N_CELLS, table[:, -1])
            return tally

        tallies: dict[Scope, Codes] = {None: tally(None, counts["rows"])}
        if tallies[None][0, :N_CELLS].sum() != cohort["audited"]:
            raise ValueError("its counts do not add up")
        for column in layout.inputs if self.profile else ():
            for part, n in column.profiled_counts().items():
                if (column.name, part) in layout.parts:
                    tallies[None][0, layout.parts[column.name, part]] = n
        for grouping, groups in counts["groups"].items():
            for value, rows in groups.items():
                scope = grouping, label_key(value) or ""
                tallies[scope] = tally(scope, rows)
        return tallies

    @property
    def effect(self) -> float:
        """How many of its rows count as one. A trait of the patient's has the most."""
        cohort, repeats = self.data["cohort"], self.data.get("repeats")
        if repeats:
            return max(repeats["rows"] / repeats["patients"], repeats["design_effect"])
        if cohort["patients"] == cohort["audited"]:
            return 1.0
        shares = [x["performance"]["accuracy"] for x in self.data["models"].values()]
        seen = max(map(design_effect, [self.data["protocol"]["coverage"], *shares]))
        return max(seen, cohort["audited"] / (cohort["patients"] or cohort["audited"]))

    @property
    def with_outcome(self) -> Codes:
        """The counts of the share of its rows that had an outcome."""
        cohort = self.data["cohort"]
        return np.array([[cohort["rows"] - cohort["missing_truth"]], [cohort["rows"]]])

    @property
    def without_prediction(self) -> Codes:
        """The counts of the share that lacked a prediction, which it left out of all others."""
        cohort = self.data["cohort"]
        lacking = cohort["missing_prediction"]
        return np.array([[lacking], [lacking + cohort["audited"]]])
