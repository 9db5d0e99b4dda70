"""Divides images into training, validation and test sets, with no patient or photograph in two."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from clinaudit._typing import Codes
from clinaudit.errors import InputError, listing, option, quoted
from clinaudit.imaging.geometry import Pixels, resample
from clinaudit.imaging.io.manifest import Case

SPLITS = ("train", "validation", "test")
SHARES = (0.7, 0.1, 0.2)
UNASSIGNED, TEST = -1, SPLITS.index("test")

# In 412 fundus photographs, copies score above 0.99, a retake 0.97 and any other pair under 0.93.
_SAME_PHOTOGRAPH = 0.95
_SPELLINGS = {"train": 0, "training": 0, "val": 1, "valid": 1, "validation": 1, "test": 2}
_BLOCK = 1000


def signature(image: Pixels) -> Pixels:
    """An image's fine detail as a unit vector, which survives resizing and compression.

    Strong edges are capped, since every photograph from one camera shares its frame.
    """
    small = resample(image.mean(axis=2), (32, 32))
    detail = np.tanh(255 * (small - gaussian_filter(small, 1))).ravel()
    detail -= detail.mean()
    return detail / max(np.linalg.norm(detail), 1.0)


def find_copies(hashes: Sequence[str], signatures: Pixels) -> Codes:
    """A number for each image, shared by those that show the same photograph."""
    _, first, kind = np.unique(hashes, return_index=True, return_inverse=True)
    links = list(enumerate(first[kind]))
    for start in range(0, len(signatures), _BLOCK):
        alike = signatures[start : start + _BLOCK] @ signatures.T > _SAME_PHOTOGRAPH
        for i, row in enumerate(alike, start):
            # A few links each are enough to connect a run of copies, and bound the memory.
            links += [(i, j) for j in np.flatnonzero(row[:i])[-10:]]
    graph = coo_array((np.ones(len(links), bool), tuple(np.transpose(links))), (len(hashes),) * 2)
    return connected_components(graph, directed=False)[1]


def stated_split(case: Case, forced_to_test: bool, source: str) -> int:
    """The split that the manifest gives an image, or ``UNASSIGNED``."""
    if case.split is not None and case.split not in _SPELLINGS:
        raise InputError(
            f"{source}, row {case.row}: 'split' is {quoted(case.split)}. "
            "Write train, validation or test, or leave it blank."
        )
    stated = _SPELLINGS.get(case.split or "", UNASSIGNED)
    if forced_to_test and stated not in (UNASSIGNED, TEST):
        raise InputError(
            f"{source}, row {case.row}: 'split' is {quoted(case.split)}, but "
            f"{option('test_column')} marks the image for the test set. Change one of them."
        )
    return TEST if forced_to_test else stated


def assign(cases: Sequence[Case], groups: Codes, stated: Codes, seed: int, source: str) -> Codes:
    """Each image's split. Whole groups go, largest first, where their classes are most lacking."""
    positive = np.array([case.positive for case in cases])
    counts = np.column_stack([np.bincount(groups, side) for side in (~positive, positive)])
    placed = _stated_by_group(cases, groups, stated, source)
    shortfall = np.outer(SHARES, counts.sum(axis=0))
    np.subtract.at(shortfall, placed[placed != UNASSIGNED], counts[placed != UNASSIGNED])
    order = np.random.default_rng(seed).permutation(len(counts))
    for group in order[np.argsort(-counts[order].sum(axis=1), kind="stable")]:
        if placed[group] == UNASSIGNED:
            placed[group] = np.argmax(shortfall @ counts[group])
            shortfall[placed[group]] -= counts[group]
    return placed[groups]


def _stated_by_group(cases: Sequence[Case], groups: Codes, stated: Codes, source: str) -> Codes:
    placed = np.full(groups.max() + 1, UNASSIGNED)
    np.maximum.at(placed, groups, stated)
    conflicting = (stated != UNASSIGNED) & (stated != placed[groups])
    if conflicting.any():
        indices = np.flatnonzero(groups == groups[conflicting.argmax()]).tolist()
        rows = listing(f"row {cases[i].row}: {cases[i].image.name}" for i in indices)
        raise InputError(
            f"{source} puts one patient or one photograph in two splits ({rows}); "
            f"{len(set(groups[conflicting])):,} in all. Give them one split, or leave it blank."
        )
    return placed
