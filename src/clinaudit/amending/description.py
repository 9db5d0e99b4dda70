"""An edit in plain language: one sentence, and the rules before and after."""

from __future__ import annotations

from collections.abc import Mapping

from clinaudit import text
from clinaudit.amending.edits import Addition, Move
from clinaudit.amending.search import Step
from clinaudit.results.rules import RuleRow
from clinaudit.rules.evaluation.wording import Wording
from clinaudit.rules.language.conditions import Compare, Condition, Member, Not, value_source
from clinaudit.rules.ruleset import RuleSet
from clinaudit.tables import label_key


def summary(step: Step, labels: Mapping[str, str]) -> str:
    """What to do, as the words of a sentence: "move the cut on Glucose from 126 to 110"."""
    edit, words = step.edit, Wording(step.new.rules)
    if isinstance(edit, Move):
        item = item_name(step)
        return (
            f"move the cut on {edit.feature} from {value_source(edit.cut.value)} to "
            f"{words.quantity(edit.feature, edit.to)}"
            + (f" in the item {text.named(item)}" if item else "")
        )
    scope, condition = edit.scope, words.condition(_condition(edit))
    action = ""
    if scope.outcome is not None:
        action = f"decide {text.named(_word(step.new.rules, labels, scope.outcome))} if {condition}"
    if scope.rule is None:
        lacking = f" because {scope.lacking} is missing" if scope.lacking else ""
        return f"where the protocol is silent{lacking}, {action}"
    rule = text.named(step.old.rules.rule_names[scope.rule])
    if scope.outcome is None:
        return f"do not apply {rule} if {condition}"
    return f"as an exception to {rule}, {action}"


def item_name(step: Step) -> str | None:
    """The item of a score whose band moves, if one does."""
    if not isinstance(step.edit, Move) or step.edit.cut.axis is None:
        return None
    score, item, _ = step.edit.cut.axis
    return step.old.rules.scores[score].items[item].name


def before_and_after(step: Step, labels: Mapping[str, str]) -> tuple[list[RuleRow], list[RuleRow]]:
    """The rules, or the bands of an item, that the edit changes."""
    old, new = (_rows(step, x.rules, labels) for x in (step.old, step.new))
    # A rule without a name goes by its position, which a new rule may shift.
    same = {(x["if"], x["then"]) for x in old} & {(x["if"], x["then"]) for x in new}
    before, after = ([x for x in rows if (x["if"], x["then"]) not in same] for rows in (old, new))
    if isinstance(step.edit, Addition) and step.edit.scope.rule is not None and not before:
        parent = step.edit.scope.rule
        return [old[parent]], [*after, new[parent + 1]]
    return before, after


def _rows(step: Step, rules: RuleSet, labels: Mapping[str, str]) -> list[RuleRow]:
    words = Wording(rules)
    if not isinstance(step.edit, Move) or step.edit.cut.axis is None:
        return [{**x, "then": _word(rules, labels, x["then"])} for x in words.rule_rows()]
    s, i, _ = step.edit.cut.axis
    score, item = rules.scores[s], rules.scores[s].items[i]
    return [
        {
            "name": item.name,
            "if": " and ".join(filter(None, [row["where"], band])),
            "then": f"{points} towards {score.name}",
        }
        for row in words.item_rows(score, item)
        for band, points in row["points"].items()
    ]


def _word(rules: RuleSet, labels: Mapping[str, str], outcome: str) -> str:
    words = {label_key(label): word for label, word in labels.items()}
    return words.get(label_key(outcome)) or rules.word(outcome)


def _condition(edit: Addition) -> Condition:
    feature, operator, value = edit.feature, edit.criterion.operator, edit.criterion.value
    if operator in ("<", ">="):
        return Compare(feature, operator, float(value))
    return Member(feature, (value,)) if operator == "==" else Not(Member(feature, (value,)))
