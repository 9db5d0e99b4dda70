"""Remedies in words, and what an audit or a monitor must say when it has applied one."""

import re
from collections.abc import Iterator, Mapping, Sequence
from decimal import ROUND_DOWN, Context

from clinaudit import text
from clinaudit.findings.finding import low, medium
from clinaudit.results import Finding
from clinaudit.results.remedy import AppliedRemedy, RemedyKind, RemedySteps

TITLES: dict[RemedyKind, str] = {
    "threshold": "Guaranteed threshold",
    "recalibration": "Recalibration",
    "overrule": "All rules overrule",
    "overrule_undone": "Undone rules overrule",
    "referral": "Refer disagreements",
}


def rounded_down(threshold: float) -> str:
    """A guaranteed threshold as text. Whoever types it in keeps no fewer cases.

    >>> rounded_down(0.12345678), rounded_down(0.3), rounded_down(2.5e-5)
    ('0.123456', '0.3', '0.000025')
    """
    rounded = Context(6, ROUND_DOWN).create_decimal(repr(threshold)).normalize()
    return f"{rounded:f}" if threshold >= 1e-9 else f"{rounded:g}"


def in_words(steps: RemedySteps, protocol_rules: Sequence[Mapping[str, object]] = ()) -> str:
    """What a remedy does, as a phrase. A rule that has only a number goes by its condition.

    >>> in_words({"remedy": "overrule_undone", "rules": ["High"]})
    'letting the rule “High” overrule the model'
    """
    if steps["remedy"] == "threshold":
        return f"flagging at a risk of {rounded_down(steps['threshold'])} or more"
    if steps["remedy"] == "recalibration":
        return f"recalibrating the risks, then flagging at {steps['threshold']:g} or more"
    if steps["remedy"] == "overrule_undone":
        unnamed = (x for x in protocol_rules if re.fullmatch(r"Rule \d+", str(x["name"])))
        conditions = {x["name"]: str(x["if"]) for x in unnamed}
        rules = [conditions.get(name, name) for name in steps["rules"]]
        return f"letting the rule{'s' * (len(rules) > 1)} {text.named(*rules)} overrule the model"
    if steps["remedy"] == "overrule":
        return "letting the protocol overrule the model wherever it decides"
    return "referring to a clinician wherever the model and the protocol disagree"


def applied_findings(applied: AppliedRemedy | None, noun: str = "patient") -> Iterator[Finding]:
    """For each model under a remedy: that it is, and what that does to the figures."""
    if applied is None:
        return
    for name, steps in applied["models"].items():
        words = f"The figures of {text.named(name)} are under a remedy: {in_words(steps)}."
        if steps["remedy"].startswith("overrule"):
            words += (
                f" That changed {text.count(steps['overruled'], 'decision')}; where a rule "
                "overrules, agreement with the protocol is by design."
            )
        doubts = ["on these very patients"] * steps["same_data"]
        doubts += ["beside another protocol"] * (not applied["same_protocol"])
        if doubts:
            words += f" It was chosen {text.joined(doubts)}, so this is no test of its promise."
        yield (medium if doubts else low)("under_remedy", words, model=name)
        if referred := steps["referred"]:
            cases, others = steps["referred_cases"], steps["referred_non_cases"]
            yield (medium if cases else low)(
                "referrals",
                f"{text.named(name)} refers {text.count(referred, noun)} to a clinician, and "
                f"every figure counts them as flagged: {text.count(cases, 'case')} as found, and "
                f"{text.count(others, 'non-case')} as false alarms. A referred case is found only "
                "if the clinician catches it, which these data do not show.",
                model=name,
            )
