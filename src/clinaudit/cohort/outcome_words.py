"""The words that a protocol or its user gives to the outcomes."""

from collections.abc import Mapping
from typing import TypeVar

from clinaudit.cohort.labels import Classes
from clinaudit.errors import InputError, listing, option, quoted
from clinaudit.tables import label_key

# A mapping's keys are invariant, so `object` would refuse a `dict[int, str]`.
Label = TypeVar("Label")


def outcome_words(
    classes: Classes, of_protocol: Mapping[str, str], given: Mapping[Label, str]
) -> dict[str, str]:
    """Words by class. A label that is merged with others into one class does not name it."""
    role, named = option("labels", flag="--label"), {label_key(x): x for x in classes.names}
    words = {
        named[key]: x for label, x in of_protocol.items() if (key := label_key(label)) in named
    }
    for label, text in given.items():
        if label_key(label) not in named:
            raise InputError(
                f"{role} names {quoted(label)}, which is not an outcome here. "
                f"The outcomes are {listing(classes.names)}."
            )
        if not (isinstance(text, str) and text.strip()):
            raise InputError(f"{role} needs words for {quoted(label)}; got {quoted(text)}.")
        words[named[label_key(label)]] = text.strip()
    if len(set(words.values())) < len(words):
        raise InputError(f"Two outcomes have the same words. Tell them apart with {role}.")
    return {name: words[name] for name in classes.names if name in words}
