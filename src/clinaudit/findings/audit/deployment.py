"""Which way to deploy a model does best, or that none clearly does."""

from collections.abc import Iterator

from clinaudit import text
from clinaudit.findings.audit.wording import Counted, alike
from clinaudit.findings.finding import low
from clinaudit.results import Finding
from clinaudit.results.audit_decisions import BestWay

_WAYS = {
    "treat_none": "treating nobody",
    "treat_all": "treating everybody",
    "protocol": "the protocol alone",
    "model": "the model alone",
    "model_where_silent": "the model only where the protocol is silent",
    "either_positive": "acting when either is positive",
}


def findings(data: Counted) -> Iterator[Finding]:
    """One finding for all models. Those with the same best ways share a clause."""
    deployments = {name: x["deployment"] for name, x in data["models"].items() if x["deployment"]}
    verdicts = {name: _verdict(x["best"]) for name, x in deployments.items() if "best" in x}
    if not verdicts:
        return
    refers = any(way["referrals"]["k"] for x in deployments.values() for way in x["ways"].values())
    lead = "Of the ways to deploy" + (" that refer nobody to a clinician" if refers else "")
    if not any(verdicts.values()):
        yield low("no_best_way", f"{lead}, none clearly has the highest net benefit.")
        return
    clauses = [
        f"with {text.named(*names)}, " * (len(verdicts) > 1) + (verdict or "none clearly does best")
        for verdict, names in alike(verdicts).items()
    ]
    yield low("best_way", f"{lead}, by net benefit: {'; '.join(clauses)}.")


def _verdict(rows: list[BestWay]) -> str:
    """The clear winners, each with the risks at which it wins. It is empty if there is none."""
    winners = alike({text.percent(x["threshold"]): x["way"] if x["clear"] else None for x in rows})
    unclear = winners.pop(None, None)
    clauses = [
        f"{_WAYS[str(way)]} {'at' if i else 'does best if one would act at a risk of'} "
        + text.joined(risks, "or")
        for i, (way, risks) in enumerate(winners.items())
    ]
    if clauses and unclear:
        return f"{', and '.join(clauses)} (none clearly does at {text.joined(unclear, 'or')})"
    return ", and ".join(clauses)
