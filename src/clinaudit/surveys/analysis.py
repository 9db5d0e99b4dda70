"""Analyses survey exports."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Final, TypeGuard

import pandas as pd

from clinaudit.errors import InputError, listing
from clinaudit.files import StrPath, sha256
from clinaudit.results import Result, estimates_table
from clinaudit.results.survey import LEFT_OUT, SurveyData, SurveyGroup
from clinaudit.stats.seeds import check_seed
from clinaudit.surveys.answers import Coding
from clinaudit.surveys.exports import Export, RedcapDictionary
from clinaudit.surveys.responses import ITEM_COLUMNS, Responses
from clinaudit.surveys.scales import CHOICES, SUS, Scale, scale_named
from clinaudit.surveys.statistics import SMALL_SAMPLE, compare, describe, person_means, rank
from clinaudit.tables import MissingValues

_FIGURES: Final = ("score", "median", "alpha", "usable", "learnable", "percentile")


class SurveyResult(Result[SurveyData]):
    """The scores and comparisons that `survey` returns.

    `result["groups"][name]["score"]` is a group's mean score, with its interval. The properties
    give the same figures as pandas tables.
    """

    KIND = "survey"

    @property
    def groups(self) -> pd.DataFrame:
        """Each group's mean score, median and alpha; for the SUS, subscales and percentile."""
        rows = {
            (name, figure): group[figure]
            for name, group in self.data["groups"].items()
            for figure in _FIGURES
            if figure in group
        }
        return estimates_table(rows, ["group", "figure"])

    @property
    def items(self) -> pd.DataFrame:
        """How many responses gave each answer to each item, by group.

        This table takes the name of a mapping's `items()`; for those, use `result.data.items()`.
        """
        rows = {
            (name, number): item["counts"]
            for name, group in self.data["groups"].items()
            for number, item in enumerate(group["items"], 1)
        }
        index = pd.MultiIndex.from_tuples(rows, names=["group", "item"])
        return pd.DataFrame(rows.values(), index=index, columns=CHOICES)

    @property
    def comparisons(self) -> pd.DataFrame:
        """For each pair of groups, first minus second, with its interval and permutation test."""
        return pd.json_normalize(self["comparisons"], sep="_")

    @property
    def ranking(self) -> pd.DataFrame:
        """Each group's place by mean score, and the best and worst places that it could hold."""
        columns = ["group", "rank", "best", "worst"]
        return pd.DataFrame(self.data.get("ranking", []), columns=columns).set_index("group")

    @property
    def cases(self) -> pd.DataFrame:
        """Each response with its ratings and score, or why it was left out. Never saved."""
        if "cases" not in self._attachments:
            raise InputError("Saved results hold no single responses. Run survey() again.")
        return self._attachments["cases"].copy()


def survey(
    data: object,
    *,
    scale: str,
    items: Sequence[str] | None = None,
    systems: Mapping[str, str] | None = None,
    by: str | None = None,
    respondent: str | None = None,
    coding: str = "1-5",
    dictionary: StrPath | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    missing: MissingValues = None,
    random_state: int = 0,
) -> SurveyResult:
    """Score SCS or SUS responses, describe each group, and compare and rank the groups.

    Exports are read as they come from Google Forms, Microsoft Forms, Qualtrics, LimeSurvey,
    REDCap and the SUS Analysis Toolkit. A response that skips an item, is unfinished or is a
    preview is counted and left out. A scale that is not five points raises ``InputError``.

    Parameters
    ----------
    data : path or table, a list of paths, or a dict from name to path or table
        Several are a group each, named by their stems or keys, unless ``by`` or ``systems``
        names the groups. A single group is ``"all"``.
    scale : {"scs", "sus"}
        The questionnaire.
    items : list of str, optional
        Ten column names, in the questionnaire's order. By default they are found by their
        wording or by numbered names.
    systems : dict from name to column prefix, optional
        For a row that rates several systems. These are compared in pairs.
    by : str, optional
        The column whose values are the groups.
    respondent : str, optional
        The column that identifies people, which pairs their responses across groups. Several
        responses of one person in a group are averaged.
    coding : str, default "1-5"
        The digits of "strongly disagree" and "strongly agree", such as ``"0-4"`` or ``"5-1"``.
    dictionary : path, optional
        A REDCap data dictionary, which gives the items' wording and codes.
    sheet : str, optional
        The sheet of a workbook.
    encoding : str, optional
        The encoding of `data` and `dictionary`, such as `cp1252`, if it is not UTF-8.
    missing : str or list of str, optional
        Cells to read as missing in every column, such as `9` for no answer.
    random_state : int, default 0
        Seed of the bootstrap, and of the permutations when there are too many to count.

    Returns
    -------
    SurveyResult
        Each group's scores, a comparison of each pair of groups, and the column behind each item.

    Examples
    --------
    >>> import pandas as pd
    >>> answers = pd.DataFrame([[3, 5, 5, 5, 5, 3, 5, 3, 4, 5]], columns=range(1, 11))
    >>> survey(answers.add_prefix("scs_"), scale="scs")["groups"]["all"]["score"]["value"]
    0.86
    """
    instrument, sources, seed = scale_named(scale), _sources_by_name(data), check_seed(random_state)
    fields = (
        RedcapDictionary() if dictionary is None else RedcapDictionary.read(dictionary, encoding)
    )
    responses = Responses(instrument, items, systems, by, respondent, Coding.parse(coding))
    for name, source in sources.items():
        responses.add(name, Export.read(source, sheet, fields, encoding, missing))
    table = responses.table()
    counted = table[table["left_out"] == ""]
    if counted.empty:
        reasons = table["left_out"].value_counts().items()
        why = ", ".join(f"{n:,} {LEFT_OUT[str(reason)]}" for reason, n in reasons)
        raise InputError(f"No response in {listing(sources)} can be scored: {why}.")
    groups: dict[str, SurveyGroup] = {}
    scores = {}
    for group, rows in table.groupby("group", observed=True):
        kept = rows[rows["left_out"] == ""]
        people = kept["person"].to_numpy()
        scores[str(group)] = person_means(kept["score"].to_numpy(), people)
        groups[str(group)] = {
            **describe(kept[ITEM_COLUMNS].to_numpy(), instrument, seed, people),
            "left_out": _left_out(rows),
        }
    files = [Path(source) for source in (*sources.values(), dictionary) if _is_path(source)]
    comparisons = compare(scores, instrument, seed)
    figures: SurveyData = {
        "scale": instrument.key,
        "seed": seed,
        "inputs": {path.name: sha256(path) for path in files},
        "mapping": responses.mappings,
        "respondent": respondent,
        "groups": groups,
        "comparisons": comparisons,
        "ranking": rank(scores, comparisons),
        "people": None if respondent is None else counted["person"].nunique(),
        "repeated_values": responses.repeated,
        "ungrouped": _left_out(table[table["group"].isna()]),
    }
    cases = table[["file", "row", "respondent", "group", *ITEM_COLUMNS, "score", "left_out"]]
    cases = cases.astype(dict.fromkeys(ITEM_COLUMNS, "Int64") | {"group": str})
    cautions = [*responses.cautions, *_cautions(groups, counted, instrument)]
    return SurveyResult._build(figures, cautions=cautions, attachments={"cases": cases})


def _left_out(rows: pd.DataFrame) -> dict[str, int]:
    return {reason: int((rows["left_out"] == reason).sum()) for reason in LEFT_OUT}


def _is_path(source: object) -> TypeGuard[StrPath]:
    return isinstance(source, str | os.PathLike)


def _sources_by_name(data: object) -> dict[str, object]:
    if isinstance(data, Mapping):
        sources = {str(name): source for name, source in data.items()}
    else:
        listed = list(data) if isinstance(data, list | tuple) else [data]
        names = [
            Path(os.fspath(source).removesuffix(".gz")).stem if _is_path(source) else "the table"
            for source in listed
        ]
        if len(set(names)) < len(names):
            raise InputError(
                f"Groups are named after their files, and these names repeat: {listing(names)}. "
                "Rename a file or, in Python, pass a dict from name to data."
            )
        sources = dict(zip(names, listed, strict=True))
    if not sources:
        raise InputError("Give at least one survey file.")
    return sources


def _cautions(
    groups: Mapping[str, SurveyGroup], counted: pd.DataFrame, scale: Scale
) -> Iterator[str]:
    if small := [name for name, group in groups.items() if group["n"] < SMALL_SAMPLE]:
        which = "each group" if len(small) == len(groups) else listing(small)
        where = f" in {which}" if len(groups) > 1 else ""
        yield (
            f"The sample is small: fewer than {SMALL_SAMPLE} people{where}. Expect "
            "other people to give a different score, and read the interval before the mean."
        )
    if scale is SUS and len(counted) >= 5:
        ratings = counted[ITEM_COLUMNS].to_numpy()
        if min(ratings[:, 0::2].mean(), ratings[:, 1::2].mean()) > 3.5:
            yield (
                "People agree with both the positive and the negative items. If the even items "
                "were worded positively or are already reversed, these scores are wrong."
            )
