"""A review's contents as tables, for the organiser."""

import json
from sqlite3 import Connection

import numpy as np
import pandas as pd

from clinaudit.review import store
from clinaudit.surveys.scales import ITEMS, SCS

RATINGS = [f"scs_{number}" for number in range(1, ITEMS + 1)]
# How often an answer was changed, and whether after the rater had answered on a later model.
HISTORY = ["changes", "hindsight"]

_ANSWERED = """
    SELECT raters.name AS rater, models.name AS model, part, step, {}, comment, answered_at,
    ifnull(changes, 0) AS changes, ifnull(hindsight, 0) AS hindsight
    FROM answers JOIN steps USING (rater, step) LEFT JOIN (
        SELECT rater, step, count(*) AS changes, max(hindsight) AS hindsight
        FROM replaced_answers GROUP BY rater, step) USING (rater, step)
    JOIN raters ON raters.id = rater JOIN models ON models.id = model
    WHERE case_id IS {} ORDER BY raters.id, step"""


def cases(db: Connection) -> pd.DataFrame:
    """The drawn cases with all that raters do not see."""
    table = store.query(
        db,
        """SELECT cases.id AS "case", name AS model, reference, stratum, population, probability,
        prediction, truth, correct, scores
        FROM cases JOIN models ON models.id = model ORDER BY cases.id""",
    )
    scores = pd.DataFrame(map(json.loads, table.pop("scores")), dtype=float)
    return table.astype({"correct": "Int64"}).join(scores)


def answers(db: Connection) -> pd.DataFrame:
    """A row for each rater and case that they answered."""
    table = store.query(db, _ANSWERED.format('case_id AS "case", rely', "NOT NULL"))
    drawn = cases(db).drop(columns="model")
    return _history_last(table.astype({"case": int}).merge(drawn, how="left"))


def ratings(db: Connection) -> pd.DataFrame:
    """A row for each rater and model whose questionnaire they sent."""
    table = store.query(db, _ANSWERED.format("ratings", "NULL"))
    items = np.array([json.loads(row) for row in table.pop("ratings")], int).reshape(-1, ITEMS)
    table = table.join(pd.DataFrame(items, columns=RATINGS)).assign(score=SCS.score(items))
    return _history_last(table)


def _history_last(table: pd.DataFrame) -> pd.DataFrame:
    return table.drop(columns=HISTORY).join(table[HISTORY])


def progress(db: Connection) -> pd.DataFrame:
    """A row for each rater: steps answered, the last answer, and whether their link works."""
    return store.query(
        db,
        """SELECT name AS rater, count(answered_at) AS answered, count(*) AS steps,
        max(answered_at) AS last_answer, link_hash IS NULL AS revoked
        FROM raters JOIN steps ON steps.rater = raters.id LEFT JOIN answers USING (rater, step)
        GROUP BY raters.id ORDER BY raters.id""",
    ).astype({"revoked": bool})
