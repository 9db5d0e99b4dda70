"""Finds a model's weights in a checkpoint, under the names that its architecture has for them."""

import re
from collections.abc import Iterable, Iterator, Mapping
from os.path import commonprefix
from pathlib import Path

from torch import Tensor, nn

from clinaudit.errors import InputError, listing

# Where a checkpoint keeps the model itself, beside an optimiser's state or a running average.
_USUAL_KEYS = ("state_dict", "model_state_dict", "model", "model_state", "net", "network")
# DataParallel and torch.compile add these to a weight's name, at any depth.
_WRAPPERS = re.compile(r"^((module|_orig_mod)\.)+|(?<=\.)_orig_mod\.")
# Lightning saves a loss's class weights with the model's.
_OF_THE_LOSS = re.compile(r"\w*(loss|criterion)\w*\.(pos_)?weight")


def model_in(checkpoint: Mapping[object, object], path: Path) -> object:
    """The module or the `state_dict` that a checkpoint holds, however deeply."""
    found = dict(_models(checkpoint, ()))
    usual = [place for key in _USUAL_KEYS for place in found if place[:1] == (key,)]
    places = [place for place in found if not usual or place[0] == usual[0][0]]
    if len(places) == 1:
        return found[places[0]]
    if not places:
        raise InputError(f"{path} holds no weights. Its entries are {listing(checkpoint)}.")
    raise InputError(
        f"{path} holds several sets of weights: {listing('.'.join(x) for x in places)}. "
        "Save the one to audit in a file of its own."
    )


def _models(content: object, place: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], object]]:
    if isinstance(content, nn.Module):
        yield place, content
    elif isinstance(content, Mapping) and len(place) < 4:
        weights = (key for key, value in content.items() if isinstance(value, Tensor))
        if any(re.search(r"(^|\.)weight$", str(key)) for key in weights):
            yield place, content
        else:
            for key, value in content.items():
                yield from _models(value, (*place, str(key)))


def renamed(tensors: Mapping[str, Tensor], like: Iterable[str] = ()) -> dict[str, Tensor]:
    """The weights without the prefix that a wrapper gave them all, and with that of `like`.

    >>> list(renamed({"module.net.conv.weight": 1, "module.net.fc.weight": 2}))
    ['conv.weight', 'fc.weight']
    """
    if set(tensors) == (wanted := set(like)):
        return dict(tensors)
    plain = {_WRAPPERS.sub("", str(key)): value for key, value in tensors.items()}
    plain = {key: x for key, x in plain.items() if key in wanted or not _OF_THE_LOSS.fullmatch(key)}
    theirs, ours = _shared_prefix(plain), _shared_prefix(wanted)
    return {ours + key.removeprefix(theirs): value for key, value in plain.items()}


def _shared_prefix(names: Iterable[str]) -> str:
    shared = commonprefix(list(names))  # noqa: RUF071 (these are names, not paths)
    return shared[: shared.rfind(".") + 1]
