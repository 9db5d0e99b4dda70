"""A protocol while it is amended: its text, its rules, and what may not be touched."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from clinaudit.amending.document import ProtocolText
from clinaudit.documents import MAX_BYTES
from clinaudit.errors import InputError, option, quoted, suggestion
from clinaudit.files import StrPath, read_text
from clinaudit.rules.checking.analysis import check_protocol
from clinaudit.rules.language.conditions import Compare, atoms
from clinaudit.rules.loading import parse_protocol
from clinaudit.rules.ruleset import RuleSet
from clinaudit.tables import Table, name_key

MAX_RULES = 100

# Reading YAML is most of the cost of trying an edit, and the same text often comes up again.
parsed = lru_cache(maxsize=256)(parse_protocol)


@dataclass(frozen=True)
class Draft:
    """``rules`` are those of the ``file``, bound to the table's ``columns``.

    ``closed`` holds the positions of the rules that get no exception, with `otherwise` after the
    last. ``settled`` holds the cuts that stay, each as its feature and value.
    """

    file: ProtocolText
    rules: RuleSet
    columns: Sequence[str]
    closed: frozenset[int] = frozenset()
    settled: frozenset[tuple[str, float]] = frozenset()
    locked_scores: frozenset[str] = frozenset()

    @classmethod
    def open(cls, protocol: StrPath | RuleSet, name: str, table: Table) -> Draft:
        """The user's protocol, which is known to load, and is called ``name``."""
        if isinstance(protocol, RuleSet):
            text = protocol.to_yaml()
        else:
            text = read_text(protocol, max_bytes=MAX_BYTES)
        rules = replace(parsed(text).bind(table.columns, table.name), name=name)
        if not 1 <= len(rules.rules) <= MAX_RULES:
            raise InputError(
                f"A protocol to amend has from 1 to {MAX_RULES} rules; "
                f"{quoted(name)} has {len(rules.rules):,}."
            )
        if not (checked := check_protocol(rules)).passed:
            raise InputError(
                f"{quoted(name)} does not pass `clinaudit check`, so no amended one could. "
                f"Put this right first: {checked['findings'][0]['text']}"
            )
        return cls(ProtocolText(text), rules, table.columns)

    @property
    def open_rules(self) -> list[int]:
        """The positions of the rules that may get an exception. Every draft has the same rules."""
        return [i for i in range(len(self.rules.rule_names)) if i not in self.closed]

    def lockable(self, names: Sequence[str]) -> list[str]:
        """Names of rules and scores as the protocol spells them."""
        known = {name_key(x): x for x in (*self.rules.score_names, *self.rules.rule_names)}
        for name in names:
            if name_key(name) not in known:
                raise InputError(
                    f"{option('lock')} names {quoted(name)}, which is no rule or score of "
                    f"{quoted(self.rules.name)}. {suggestion(name, known.values())}"
                )
        return list(dict.fromkeys(known[name_key(name)] for name in names))

    def locked(self, names: Sequence[str]) -> Draft:
        """With these rules and scores locked. A rule that reads a total locks the scores too."""
        rules = self.rules
        closed = frozenset(i for i, name in enumerate(rules.rule_names) if name in names)
        tests = [x for i, y in enumerate(rules.rules) if i in closed for x in atoms(y.condition)]
        settled = frozenset((x.feature, x.threshold) for x in tests if isinstance(x, Compare))
        reads_total = any(x.feature in rules.total_names for x in tests)
        scores = frozenset(x for x in rules.score_names if reads_total or x in names)
        return replace(self, closed=closed, settled=settled, locked_scores=scores)

    def rewritten(self, file: ProtocolText, *cuts: tuple[str, float]) -> Draft:
        """With another text, in which these cuts are new. No later edit moves them again."""
        rules = replace(parsed(file.text).bind(self.columns), name=self.rules.name)
        return replace(self, file=file, rules=rules, settled=self.settled | set(cuts))
