"""A remedy file matched to the models of an audit or a monitor, and applied to their rows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from clinaudit._typing import Codes, Floats
from clinaudit.errors import InputError, listing, option, quoted
from clinaudit.files import StrPath, sha256
from clinaudit.remedies.remedy import REFERRED, Remedy, checksum, fingerprint
from clinaudit.remedies.remedy_file import load_remedies, locate
from clinaudit.results.remedy import AppliedRemedy
from clinaudit.tables import match_column

Totals = Counter[str | tuple[str, str]]


@dataclass(frozen=True)
class BoundRemedies:
    """``models`` are keyed by the names that they have in this analysis."""

    path: Path
    models: dict[str, Remedy]
    rule_names: list[str]
    same_protocol: bool
    tables: list[str]

    @property
    def beyond_threshold(self) -> list[str]:
        """The models whose remedy does more than set their threshold."""
        return [name for name, x in self.models.items() if x.remedy != "threshold"]

    def apply(
        self,
        truth: Codes,
        protocol: Codes,
        rule: Codes,
        decisions: Mapping[str, Codes],
        risks: Mapping[str, Floats],
    ) -> tuple[dict[str, Codes], dict[str, Floats], Totals]:
        """Every model's decisions and risks under its remedy, and the sums for `describe`.

        A referred patient counts as flagged: a clinician must look at them. Leaving them out
        would hide every disagreement, and make the model look perfect.
        """
        decisions, risks, totals = dict(decisions), dict(risks), Totals()
        for name, remedy in self.models.items():
            totals["answers", name] = checksum(truth, decisions[name], risks.get(name))
            own, risk = remedy.on_model(decisions[name], risks.get(name))
            final = remedy.beside_protocol(own, protocol, rule, self.rule_names)
            referred = (final == REFERRED) & (own >= 0)
            totals["overruled", name] = int(((final != own) & ~referred).sum())
            totals["referred", name] = int(referred.sum())
            totals["referred_cases", name] = int((referred & (truth == 1)).sum())
            totals["referred_non_cases", name] = int((referred & (truth == 0)).sum())
            decisions[name] = np.where(referred, 1, final).astype(np.int8)
            if risk is not None:
                risks[name] = risk
        return decisions, risks, totals

    def describe(self, totals: Totals, tables: Collection[str]) -> AppliedRemedy:
        """What was applied, from the sums of `apply` and the SHA-256 of the tables read."""
        same_tables = bool(self.tables) and set(self.tables) <= set(tables)
        return {
            "file": self.path.name,
            "sha256": sha256(self.path),
            "same_protocol": self.same_protocol,
            "models": {
                name: {
                    **remedy.steps(),
                    "same_data": same_tables
                    or remedy.chosen_on == fingerprint(totals["answers", name]),
                    "overruled": totals["overruled", name],
                    "referred": totals["referred", name],
                    "referred_cases": totals["referred_cases", name],
                    "referred_non_cases": totals["referred_non_cases", name],
                }
                for name, remedy in self.models.items()
            },
        }


def bind_remedies(
    path: StrPath,
    has_risks: Mapping[str, bool],
    *,
    positive: str | None,
    protocol_hash: str,
    rule_names: Sequence[str],
    horizon: float | None = None,
) -> tuple[BoundRemedies, list[str]]:
    """Match a file's remedies to the models, by name, and warn of anything that differs."""
    path = locate(path)
    saved = load_remedies(path)
    saved.check_positive(positive, path)
    if horizon is not None and saved.horizon not in (None, horizon):
        raise InputError(
            f"{path} was chosen for risks by a horizon of {saved.horizon:g}, not {horizon:g}. "
            "Run mend again at this horizon, or correct 'horizon' in the file if only the unit "
            "differs."
        )
    cautions = saved.protocol_cautions(protocol_hash, list(rule_names), path)
    owners = {name: match_column(has_risks, name) for name in saved.models}
    if len(owners) == len(has_risks) == 1 and not any(owners.values()):
        (name,), (owner,) = owners, has_risks
        owners[name] = owner
        cautions.append(
            f"The remedy was chosen for {quoted(name)}, and is applied to {quoted(owner)}. "
            "It holds only if they are the same model."
        )
    models = {owner: saved.models[name] for name, owner in owners.items() if owner is not None}
    if not models:
        raise InputError(
            f"{path} has remedies for {listing(saved.models)}, but the models here are "
            f"{listing(has_risks)}. Give a model the name that it has in the file."
        )
    for name, remedy in models.items():
        if remedy.threshold is not None and not has_risks[name]:
            raise InputError(
                f"{path} sets a threshold for {quoted(name)}, which has no risks here. "
                f"Give them with {option('risks')}."
            )
    same_protocol = protocol_hash == saved.protocol.hash
    return BoundRemedies(path, models, list(rule_names), same_protocol, saved.data), cautions
