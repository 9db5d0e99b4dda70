"""What proposed edits to a protocol cost and gain. Lost cases come first."""

from __future__ import annotations

import re
from collections.abc import Iterator

from clinaudit import text
from clinaudit.findings.audit.inputs import suspect_input
from clinaudit.findings.audit.wording import cases, group_condition, outcome, unit
from clinaudit.findings.finding import high, low, medium
from clinaudit.results import Finding
from clinaudit.results.amend import AmendData, Amendment, Changes, Performance, Verdict

WHY_NOT: dict[Verdict, str] = {
    "no_clear_gain": "its net gain could be chance",
    "loses_too_many": "too few of the protocol's cases would be kept",
    "rests_on_unconfirmed": "it builds on an edit that was not confirmed",
}
_FEWEST = 30  # cases, and non-cases, among the confirming patients
_HARM = 0.025
_NUMBER = re.compile(r"(?<![\w.])\d+(?:\.\d+)?")
_NUMBERED = re.compile(r"(Rule|Proposed \w+) \d+")


def findings(data: AmendData) -> Iterator[Finding]:
    """The findings of `amend`."""
    # A cut that is moved to fit other units would look like a great gain.
    for name, tested in data["protocol_inputs"].items():
        yield from suspect_input(name, tested, data["profile"][name])
    confirmed = {i: x for i, x in enumerate(data["amendments"], 1) if x["confirmed"]}
    for number, edit in confirmed.items():
        yield from _lost_cases(data, number, edit)
    for number, edit in confirmed.items():
        yield from _missed_cases(data, number, edit)
    yield from _harmed_groups(data)
    for number, edit in confirmed.items():
        if edit["leaks"]:
            yield high(
                "leaky_feature",
                f"Edit {number} uses {text.named(edit['feature'])}, which alone nearly gives away "
                "the outcome. If it is not known when the protocol is applied, bar it.",
                edit=str(number),
                feature=edit["feature"],
            )
        yield _proposal(data, number, edit)
    yield from _kept_unsure(data)
    yield from _overall(data) if confirmed else _nothing(data)
    for number, edit in enumerate(data["amendments"], 1):
        if not edit["confirmed"]:
            yield low(
                "not_confirmed",
                f"Not proposed: {edit['summary']}. Among {_among(data)} it "
                f"{_effects(data, edit['changes'])}, but {WHY_NOT[edit['verdict']]}.",
                edit=str(number),
                feature=edit["feature"],
            )
    if data["search"]["held_back"]:
        yield low(
            "held_back",
            f"An edit that gains more was passed over, since it might keep less than "
            f"{text.percent(data['keep'])} of the cases that the protocol catches. A lower "
            "--keep would let it be tested.",
        )
    if data["amendments"]:
        origin = "" if data["worth_given"] else " These rates come from the data."
        yield low(
            "worth",
            f"In weighing an edit, {exchange_rates(data)}.{origin} Another rate, set with "
            "--worth, can give other edits.",
        )


def case_words(data: AmendData, n: float) -> str:
    """So many cases, of the one kind or of any."""
    return text.count(n, "case") if data["positive"] is None else cases(data, n)


def exchange_rates(data: AmendData) -> str:
    """What cases count as, in words."""
    clauses = []
    for name, rates in data["worth"].items():
        kind = "a case" if data["positive"] else f"a case of {outcome(data, name)}"
        found, lost = rates["found"], rates["lost"]
        clauses.append(
            f"{kind} counts as {found:g} false alarm{'s' * (found != 1)}"
            + ("" if found == lost else f" when it is found, and as {lost:g} when lost")
        )
    return "; ".join(clauses)


def _lost_cases(data: AmendData, number: int, edit: Amendment) -> Iterator[Finding]:
    everywhere, among = edit["changes_in_all"], _among(data)
    if lost := everywhere["cases_lost"]:
        yield high(
            "cases_lost",
            f"Edit {number}, on {edit['feature']}, loses {case_words(data, lost)} that the "
            f"protocol caught{' with the edits before it' * (number > 1)}, "
            f"{edit['changes']['cases_lost']:,} of them among {among} to test it. There it keeps "
            f"{text.phrase(edit['kept'])}.",
            edit=str(number),
            feature=edit["feature"],
        )


def _missed_cases(data: AmendData, number: int, edit: Amendment) -> Iterator[Finding]:
    if missed := edit["changes_in_all"]["cases_cleared"]:
        yield high(
            "cases_missed",
            f"Edit {number}, on {edit['feature']}, misses {case_words(data, missed)} that the "
            f"protocol now leaves to clinicians, {edit['changes']['cases_cleared']:,} of them "
            f"among {_among(data)} to test it.",
            edit=str(number),
            feature=edit["feature"],
        )


def _proposal(data: AmendData, number: int, edit: Amendment) -> Finding:
    return medium(
        "amendment",
        f"Edit {number}, a proposal for clinicians: {edit['summary']}. Among {_among(data)} it "
        f"{_effects(data, edit['changes'])}.{_stale_names(edit)}",
        edit=str(number),
        feature=edit["feature"],
    )


def _stale_names(edit: Amendment) -> str:
    """A rule such as "Total of 5 or 6" keeps its name when its cut moves."""
    names = dict.fromkeys(x["name"] for x in edit["after"] if not _NUMBERED.fullmatch(x["name"]))
    stale = [x for x in names if edit["from"] in [float(n) for n in _NUMBER.findall(x)]]
    return f" The old cut still stands in the name of {text.named(*stale)}." if stale else ""


def _among(data: AmendData) -> str:
    return f"the {text.count(data['confirming']['rows'], unit(data['cohort']))} held out"


def _effects(data: AmendData, changes: Changes) -> str:
    """Harms before gains."""
    noun = unit(data["cohort"])
    clauses = [
        (changes["cases_lost"], f"loses {text.count(changes['cases_lost'], 'case')}"),
        (n := changes["cases_cleared"], f"misses {text.count(n, 'undecided case')}"),
        (n := changes["false_alarms_added"], f"adds {text.count(n, 'false alarm')}"),
        (n := changes["cases_found"], f"finds {text.count(n, 'more case')}"),
        (n := changes["false_alarms_removed"], f"removes {text.count(n, 'false alarm')}"),
        (n := changes["non_cases_cleared"], f"rightly clears {text.count(n, 'undecided ' + noun)}"),
    ]
    effects = text.joined(words for count, words in clauses if count)
    if undecided := changes["newly_undecided"]:
        left = f"{text.count(undecided, 'more ' + noun)} to clinicians"
        return f"{effects} (leaving {left})" if effects else f"leaves {left}"
    return effects or "makes no decision better or worse"


def _harmed_groups(data: AmendData) -> Iterator[Finding]:
    for column, values in data["amended"]["groups"].items():
        for value, group in values.items():
            loses = text.side(group["kept"], data["keep"]) < 0
            if loses or group["p_harm"] <= _HARM:
                kept = f" It keeps {text.phrase(group['kept'])} of the protocol's cases there."
                yield high(
                    "group_harmed",
                    f"Where {group_condition(column, value)}, the amended protocol "
                    f"{'keeps too few cases' if loses else 'does worse'}: it "
                    f"{_effects(data, group['changes'])}.{kept * loses}",
                    group=column,
                    value=value,
                )


def _kept_unsure(data: AmendData) -> Iterator[Finding]:
    """Edits that withdraw flags may lose cases, though a small table happens to show none."""
    changes, kept = data["amended"]["changes_in_all"], data["amended"]["kept"]
    withdraws = changes["false_alarms_removed"] or changes["cases_lost"]
    if withdraws and kept["low"] is not None and kept["low"] < data["keep"]:
        yield medium(
            "kept_unsure",
            f"These patients cannot show that the amended protocol would keep "
            f"{text.percent(data['keep'])} of the protocol's cases in future. Among {_among(data)} "
            f"it keeps {text.phrase(kept)}.",
        )


def _record(figures: Performance) -> str:
    """What becomes of the cases, and the false alarms."""
    undecided = figures["cases_undecided"]["k"]
    return (
        f"finds {figures['found']['k']:,}, misses {figures['missed']['k']:,}"
        + f", leaves {undecided:,} undecided" * bool(undecided)
        + f" and raises {text.count(figures['false_alarms']['k'], 'false alarm')}"
    )


def _overall(data: AmendData) -> Iterator[Finding]:
    amended, before = data["amended"], data["protocol"]["performance"]
    after = amended["performance"]
    yield low(
        "overall",
        f"Half of the patients were held out of the search, with "
        f"{case_words(data, after['found']['n'])}. The present protocol {_record(before)}. "
        f"The amended one {_record(after)}.",
    )
    for name, share in amended["recovered"].items():
        if share["value"] is None:
            words = "has no clear advantage over the protocol, so there is none to recover"
            yield low("no_advantage", f"{text.named(name)} {words}.", model=name)
        else:
            yield low(
                "recovered",
                f"The amended protocol recovers {text.phrase(share, 'percent')} of the advantage "
                f"that {text.named(name)} has over the protocol, counted as right less wrong "
                "decisions.",
                model=name,
            )
    yield low(
        "proposal",
        "The edits fit one table of patients, and know nothing of why the rules were written. "
        "Clinicians should judge them, and other patients test them, before any is used.",
    )


def _nothing(data: AmendData) -> Iterator[Finding]:
    part = data["confirming"]
    others = part["rows"] - part["cases"]
    if min(part["cases"], others, part["patients"]) < _FEWEST:
        yield low(
            "too_few",
            f"No edit is proposed, but there are too few patients to tell whether one would help: "
            f"the held-out half has {text.count(part['patients'], 'patient')}, with "
            f"{case_words(data, part['cases'])} and {text.count(others, 'non-case')}.",
        )
        return
    ahead = [name for name, x in data["models"].items() if text.side(x["advantage"]) > 0]
    yield low(
        "nothing_confirmed",
        f"No edit is proposed: of {data['search']['tried']:,} that were weighed, none was "
        "confirmed to help. That does not show the protocol to be the best one."
        + (f" No small edit explains the advantage of {text.named(*ahead)}." if ahead else ""),
    )
