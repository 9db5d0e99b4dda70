"""Finds a questionnaire's ten columns: by wording, by numbered names, or as the user says."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import takewhile

from clinaudit.errors import InputError, listing, option, quoted
from clinaudit.surveys.exports import Export
from clinaudit.surveys.scales import ITEMS, SCALES, Item, Scale
from clinaudit.tables import find_column, match_column, name_key

_MIN_OVERLAP = 0.65
_NEGATIONS = {"not", "no", "never", "without"}


@dataclass(frozen=True)
class ItemSet:
    """One copy of the questionnaire in a file, and how its columns were found."""

    name: str
    columns: list[str]
    found_by: str


def find_item_sets(
    export: Export, scale: Scale, items: Sequence[str] | None, systems: Mapping[str, str] | None
) -> list[ItemSet]:
    """Every copy of the questionnaire: one, unless a row rates several systems."""
    if items is not None and len(items) != ITEMS:
        raise InputError(
            f"{option('items')} names {len(items)} columns; the {scale.name} has {ITEMS}."
        )
    if systems:
        item_sets = [_system(export, scale, *system, items) for system in systems.items()]
    elif items is not None:
        item_sets = [ItemSet("", [_column(export, name) for name in items], "given")]
    else:
        item_sets = _search(export.wording, scale, export.source)
    columns = [column for item_set in item_sets for column in item_set.columns]
    if repeated := sorted({column for column in columns if columns.count(column) > 1}):
        raise InputError(f"{export.source}: {listing(repeated)} cannot stand for two items.")
    for item_set in item_sets:
        _check_wording(item_set, export, scale)
    return item_sets


def reworded(item_set: ItemSet, export: Export, scale: Scale) -> list[int]:
    """The items whose wording is not the questionnaire's, where other items' wording is."""
    numbers = [_item_number(export.wording[column], scale) for column in item_set.columns]
    unlike = [item for item, number in enumerate(numbers, 1) if number is None]
    return unlike if len(unlike) < ITEMS else []


def _column(export: Export, name: str) -> str:
    """The column with this name, or the only one that starts with it."""
    starting = [c for c in export.wording if name_key(c).startswith(name_key(name))]
    if match_column(export.wording, name) is None and len(starting) == 1:
        rest = name_key(starting[0]).removeprefix(name_key(name))
        if not rest[:1].isdigit():
            return starting[0]
    return find_column(export.wording, name, role="an item", source=export.source)


def _system(
    export: Export, scale: Scale, name: str, prefix: str, items: Sequence[str] | None
) -> ItemSet:
    if items is not None:
        return ItemSet(name, [_column(export, prefix + item) for item in items], "given")
    # "Q1" is not a prefix of "Q10_1".
    start = re.compile(re.escape(name_key(prefix)) + (r"(?!\d)" if prefix[-1:].isdigit() else ""))
    wording = {c: text for c, text in export.wording.items() if start.match(name_key(c))}
    item_sets = _by_wording(_matches(wording, scale)) or _by_number(list(wording))
    if len(item_sets) != 1:
        raise InputError(
            f"{export.source}: the prefix {quoted(prefix)} should pick out one set of ten "
            f"numbered or worded items, but picks {len(item_sets)}. "
            f"Its columns: {listing(wording)}."
        )
    [chosen] = item_sets
    return ItemSet(name, chosen.columns, "wording" if chosen.found_by == "wording" else "given")


def _search(wording: Mapping[str, str], scale: Scale, source: str) -> list[ItemSet]:
    matches = _matches(wording, scale)
    if item_sets := _by_wording(matches):
        return item_sets
    absent = [number for number, columns in enumerate(matches) if not columns]
    if not absent:
        counts = ", ".join(str(len(columns)) for columns in matches)
        raise InputError(
            f"{source} has the ten items in unequal numbers ({counts}). To choose, {_remedy()}"
        )
    if len(absent) <= ITEMS // 2:
        raise InputError(
            f"{source} looks like the {scale.name}, but no column is worded like item "
            f"{absent[0] + 1} ({scale.items[absent[0]].statement}) An item that is missing or "
            f"turned round cannot be scored. If it is only reworded, {_remedy()}"
        )
    other = _other_scale(scale)
    numbered = _by_number(list(wording))
    if named := [each for each in numbered if _is_named_after(each, scale)]:
        return [ItemSet(each.name, each.columns, "name") for each in named]
    if all(_matches(wording, other)) or any(_is_named_after(each, other) for each in numbered):
        raise _wrong_scale(source, other)
    # Numbered columns that spell out other questions are some other questionnaire.
    if bare := [b for b in numbered if all(len(wording[c].split()) < 5 for c in b.columns)]:
        return bare
    raise InputError(
        f"{source} does not hold the {scale.name}: no ten columns are worded like its items or "
        f"named like {scale.key}_1 to {scale.key}_10. If it is translated or named otherwise, "
        f"{_remedy()} Its columns are {listing(wording, 30)}."
    )


def _remedy() -> str:
    return f"name the ten columns, in the questionnaire's order, with {option('items')}."


def _wrong_scale(source: str, actual: Scale) -> InputError:
    return InputError(f"{source} holds the {actual.name}. Give {option('scale', actual.key)}.")


def _other_scale(scale: Scale) -> Scale:
    return next(other for other in SCALES.values() if other is not scale)


def _is_named_after(item_set: ItemSet, scale: Scale) -> bool:
    return bool(re.search(rf"(?<![a-z]){scale.key}", name_key(item_set.name)))


def _words(text: str) -> list[str]:
    text = re.sub(r"n['’]t\b", " not", name_key(text[-1000:]))
    return re.findall(r"[^\W\d_]+", text)


def _word_overlap(words: list[str], item: Item) -> float:
    """The share of an item's words that a question has in order; 0 if it means something else."""
    if not re.search(item.key_words, " ".join(words)):
        return 0.0
    wanted = _words(item.statement)
    runs = SequenceMatcher(None, wanted, words, autojunk=False).get_matching_blocks()[:-1]
    span = words[runs[0].b : runs[-1].b + runs[-1].size] if runs else []
    if _NEGATIONS.isdisjoint(span) != _NEGATIONS.isdisjoint(wanted):
        return 0.0
    return sum(run.size for run in runs) / len(wanted)


def _item_number(text: str, scale: Scale) -> int | None:
    """Which item, from 0, a question is."""
    words = _words(text)
    overlaps = [_word_overlap(words, item) for item in scale.items]
    return overlaps.index(max(overlaps)) if max(overlaps) >= _MIN_OVERLAP else None


def _matches(wording: Mapping[str, str], scale: Scale) -> list[list[str]]:
    """For each item, the columns worded like it."""
    numbers = {column: _item_number(text, scale) for column, text in wording.items()}
    return [[column for column in numbers if numbers[column] == n] for n in range(ITEMS)]


def _by_wording(matches: list[list[str]]) -> list[ItemSet]:
    if len({len(columns) for columns in matches}) > 1:
        return []
    copies = [list(columns) for columns in zip(*matches, strict=True)]
    names = [_trimmed(_shared_start(columns)) for columns in copies]
    if len(set(names) - {"", "I"}) < len(names):
        names = [f"set {number}" for number in range(1, len(names) + 1)]
    return [ItemSet(name, columns, "wording") for name, columns in zip(names, copies, strict=True)]


def _by_number(columns: list[str]) -> list[ItemSet]:
    """Sets of columns whose names differ only in a number that runs from 1 to 10."""
    families: dict[tuple[str, str], list[tuple[int, str]]] = defaultdict(list)
    for column in columns:
        for digits in re.finditer(r"\d{1,9}", column[:100]):
            before, after = column[: digits.start()], column[digits.end() :]
            # A question's text may follow its code, and differs from item to item.
            after = "" if len(after.split()) > 2 else after
            families[name_key(before), name_key(after)].append((int(digits[0]), column))
    item_sets: list[ItemSet] = []
    taken: set[str] = set()
    # In S1_Q1 to S10_Q10 the item is the last number, so the longest prefixes go first.
    for (before, after), members in sorted(families.items(), key=lambda pair: -len(pair[0][0])):
        names = [column for _, column in sorted(members)]
        if sorted(n for n, _ in members) == list(range(1, ITEMS + 1)) and taken.isdisjoint(names):
            name = _trimmed(f"{_trimmed(names[0].strip()[: len(before)])} {after.strip('_ ]')}")
            item_sets.append(ItemSet(name, names, "numbering"))
            taken.update(names)
    return sorted(item_sets, key=lambda item_set: columns.index(item_set.columns[0]))


def _shared_start(names: list[str]) -> str:
    shared = takewhile(lambda letters: len(set(letters)) == 1, zip(*names, strict=False))
    return "".join(letters[0] for letters in shared)


def _trimmed(prefix: str) -> str:
    """A prefix as a system's name: without LimeSurvey's [SQ0, an item's "I" or punctuation."""
    return re.sub(r"(?i)\[(SQ0*|I )?$|(?<=\W)I $", "", prefix).strip(" _-.:[]")


def _check_wording(item_set: ItemSet, export: Export, scale: Scale) -> None:
    """However columns were picked, their own wording must not say that they are other items."""
    texts = [export.wording[column] for column in item_set.columns]
    other = _other_scale(scale)
    if all(_item_number(text, other) is not None for text in texts):
        raise _wrong_scale(export.source, other)
    for position, (column, text) in enumerate(zip(item_set.columns, texts, strict=True)):
        if (number := _item_number(text, scale)) not in (None, position):
            raise InputError(
                f"{export.source}: column {quoted(column)} stands for item {position + 1}, but is "
                f"worded like item {(number or 0) + 1}. To mend it, {_remedy()}"
            )
