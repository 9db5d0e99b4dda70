"""Gives a manifest's columns their standard names."""

from collections.abc import Mapping

import pandas as pd

from clinaudit.errors import InputError, listing, option, quoted, suggestion
from clinaudit.tables import find_column, match_column, name_key

_ROLES = (
    "image",
    "label",
    "mask",
    "prediction",
    "attribution",
    "field_of_view",
    "patient",
    "split",
    "duplicate_of",
)
# A model's name may follow these, as in `prediction_old`.
_OF_A_MODEL = ("prediction", "attribution")
_SYNONYMS = {
    "image": (
        "image_path",
        "image_file",
        "image_name",
        "image_index",
        "img",
        "img_path",
        "file",
        "file_name",
        "file_path",
        "path",
    ),
    "label": ("labels", "finding_label", "finding_labels", "class", "diagnosis", "target"),
    "mask": ("masks", "mask_path", "mask_file", "segmentation"),
}


def standard_columns(
    table: pd.DataFrame, given: Mapping[str, str], source: str
) -> tuple[pd.DataFrame, list[str]]:
    """The table under the standard names, and a caution for each name that was inferred.

    `given` has the table's name for each role. A role that is neither given nor present takes
    the column that has a usual name for it, if there is exactly one.
    """
    chosen, cautions = {}, []
    for role, name in given.items():
        if name_key(role) not in _ROLES and name_key(role).partition("_")[0] not in _OF_A_MODEL:
            raise InputError(f"{_option()} has no role {quoted(role)}. {suggestion(role, _ROLES)}")
        chosen[role.strip()] = find_column(table.columns, name, role=_option(), source=source)
    for role, synonyms in _SYNONYMS.items():
        if match_column([*table.columns], role) or match_column(chosen, role):
            continue
        free = [column for column in table.columns if column not in chosen.values()]
        found = [column for name in synonyms if (column := match_column(free, name))]
        if len(found) > 1 and role != "mask":
            raise InputError(
                f"{source}: any of {listing(found)} could be the column {quoted(role)}. "
                f"{how_to_name(role)}"
            )
        if len(found) == 1:
            chosen[role] = found[0]
            cautions.append(f"The column {quoted(found[0])} is taken as {quoted(role)}.")
    replaced = [column for role in chosen if (column := match_column(table.columns, role))]
    # The old column of labels stays, so that results can be grouped by it.
    moved = [name for role, name in chosen.items() if name_key(role) != "label"]
    standard = {role: table[name] for role, name in chosen.items()}
    return table.drop(columns=[*replaced, *moved]).assign(**standard), cautions


def how_to_name(role: str) -> str:
    """The sentence that tells how to say which column plays `role`."""
    return f"Name it with {_option()}, as in {role}=COLUMN."


def _option() -> str:
    return option("columns", flag="--column")
