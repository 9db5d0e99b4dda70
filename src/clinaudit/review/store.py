"""The review's one SQLite file: its cases, pictures, raters and answers."""

import json
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pandas as pd

from clinaudit.errors import InputError
from clinaudit.files import naming
from clinaudit.results import plain
from clinaudit.review.case_pool import CasePool

SCHEMA_VERSION = 2
PORT = 8000
_APPLICATION_ID = int.from_bytes(b"clin")
# The pool's fields that are kept as settings, and the columns of a case that raters never see.
_FROM_POOL = ("source", "scores", "provenance", "cautions", "shown")
_HIDDEN = ["stratum", "population", "probability", "reference", "prediction", "truth", "correct"]

_SCHEMA = f"""
PRAGMA journal_mode = WAL;
CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE models (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, background TEXT NOT NULL);
CREATE TABLE cases (
    id INTEGER PRIMARY KEY, model INTEGER NOT NULL REFERENCES models,
    stratum TEXT NOT NULL, population INTEGER NOT NULL, probability REAL NOT NULL,
    reference TEXT NOT NULL, prediction TEXT, truth TEXT, correct INTEGER, scores TEXT NOT NULL,
    verdict TEXT NOT NULL, sections TEXT NOT NULL, image BLOB, heat_map BLOB);
-- A revoked rater has no link_hash. arm is the rater's row of the balanced design.
CREATE TABLE raters (
    id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, link_hash BLOB UNIQUE, arm INTEGER NOT NULL);
-- A part is one model's cases and then, in a step with no case, its questionnaire.
CREATE TABLE steps (
    rater INTEGER NOT NULL REFERENCES raters, step INTEGER NOT NULL, part INTEGER NOT NULL,
    model INTEGER NOT NULL REFERENCES models, case_id INTEGER REFERENCES cases,
    PRIMARY KEY (rater, step));
CREATE TABLE answers (
    rater INTEGER NOT NULL, step INTEGER NOT NULL,
    rely INTEGER, ratings TEXT, comment TEXT NOT NULL, answered_at TEXT NOT NULL,
    PRIMARY KEY (rater, step), FOREIGN KEY (rater, step) REFERENCES steps);
PRAGMA application_id = {_APPLICATION_ID};
"""
# Version 2 adds this table, and the setting closed_at. An answer is replaced with hindsight if
# the rater has by then answered on a later model.
_REPLACED_ANSWERS = """TABLE IF NOT EXISTS replaced_answers (
    rater INTEGER NOT NULL, step INTEGER NOT NULL,
    rely INTEGER, ratings TEXT, comment TEXT NOT NULL, answered_at TEXT NOT NULL,
    hindsight INTEGER NOT NULL, FOREIGN KEY (rater, step) REFERENCES steps)"""


def refuse_existing(path: Path) -> None:
    """Never replace a file, since it may be the only copy of the answers."""
    if path.exists():
        raise InputError(
            f"{path} exists, and may hold answers. To carry on with it, run: clinaudit review "
            f"serve {path}. For a new review, give another name."
        )


def create(path: Path, pool: CasePool, drawn: pd.DataFrame, seed: int) -> None:
    """Write a new review that only its owner can read."""
    models = list(dict.fromkeys(drawn["model"]))
    background = _json(list(map(asdict, pool.background)))
    rows = [_case_row(pool, case, models.index(case["model"])) for _, case in drawn.iterrows()]
    fixed = {name: getattr(pool, name) for name in _FROM_POOL}
    refuse_existing(path)
    with naming(path, "create"):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(mode=0o600, exist_ok=False)
    try:
        with _reported(path), closing(sqlite3.connect(path)) as db:
            db.executescript(_SCHEMA)
            with db:
                named = [(number, name, background) for number, name in enumerate(models)]
                db.executemany("INSERT INTO models VALUES (?, ?, ?)", named)
                db.executemany(f"INSERT INTO cases VALUES (NULL{', ?' * len(rows[0])})", rows)
                save_settings(db, {**fixed, "sampling_seed": seed, "port": PORT, "url": None})
                _upgrade(db)
    except BaseException:
        path.unlink()
        raise


def _upgrade(db: sqlite3.Connection) -> None:
    """From the first layout to the current one, inside the caller's transaction."""
    db.execute(f"CREATE {_REPLACED_ANSWERS}")
    db.execute("CREATE INDEX IF NOT EXISTS replaced_by_step ON replaced_answers (rater, step)")
    db.execute(f"PRAGMA user_version = {SCHEMA_VERSION}")


def _case_row(pool: CasePool, case: pd.Series, model: int) -> tuple[object, ...]:
    card = pool.card(case.name)
    hidden = [None if pd.isna(value) else plain(value) for value in case[_HIDDEN]]
    scores = _json({name: case[name] for name in pool.scores})
    sections = _json(list(map(asdict, card.sections)))
    return (model, *hidden, scores, card.verdict, sections, card.image, card.heat_map)


def _json(value: object) -> str:
    return json.dumps(plain(value))


@contextmanager
def _reported(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.DatabaseError as error:
        raise InputError(f"Cannot use {path} as a review: {error}.") from error


@contextmanager
def connect(path: Path, *, upgrade: bool = False) -> Iterator[sqlite3.Connection]:
    """Open an existing review. Writes go inside `transaction`.

    A file of an older layout reads as a current one, and is migrated only with `upgrade`. So
    looking at a review changes nothing under an older server, or in an archive.
    """
    if not path.is_file():
        raise InputError(f"There is no review {path}. Make one with: clinaudit review start")
    with (
        _reported(path),
        closing(sqlite3.connect(path, isolation_level=None, check_same_thread=False)) as db,
    ):
        db.row_factory = sqlite3.Row
        (application,) = db.execute("PRAGMA application_id").fetchone()
        (version,) = db.execute("PRAGMA user_version").fetchone()
        if application != _APPLICATION_ID or version == 0:
            raise InputError(f"{path} is not a review. Make one with: clinaudit review start")
        if version > SCHEMA_VERSION:
            raise InputError(
                f"{path} has schema {version}, newer than this clinaudit reads "
                f"({SCHEMA_VERSION}). Upgrade clinaudit."
            )
        # A commit returns only when the disk has it. fullfsync makes that true on macOS too.
        db.executescript(
            "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA foreign_keys = ON"
        )
        if version < SCHEMA_VERSION and upgrade:
            with transaction(db):
                _upgrade(db)
        elif version < SCHEMA_VERSION:
            db.execute(f"CREATE TEMP {_REPLACED_ANSWERS}")
        yield db


@contextmanager
def transaction(db: sqlite3.Connection, kind: str = "IMMEDIATE") -> Iterator[None]:
    """All or nothing. ``DEFERRED`` gives a reader one consistent view without blocking."""
    db.execute(f"BEGIN {kind}")
    with db:
        yield


def settings(db: sqlite3.Connection) -> dict[str, Any]:
    """The `settings` table, whose values are JSON."""
    return {name: json.loads(value) for name, value in db.execute("SELECT * FROM settings")}


def closed_at(db: sqlite3.Connection) -> str | None:
    """When the organiser closed the review; None while it is open."""
    row = db.execute("SELECT value FROM settings WHERE name = 'closed_at'").fetchone()
    return json.loads(row["value"]) if row else None


def now() -> str:
    """The time, as the file records it."""
    return datetime.now(UTC).isoformat(timespec="seconds")


def save_settings(db: sqlite3.Connection, values: Mapping[str, object]) -> None:
    """Add settings, or replace them."""
    rows = [(name, _json(value)) for name, value in values.items()]
    db.executemany("REPLACE INTO settings VALUES (?, ?)", rows)


def query(db: sqlite3.Connection, sql: str) -> pd.DataFrame:
    """A query's rows as a table."""
    cursor = db.execute(sql)
    return pd.DataFrame(map(tuple, cursor), columns=[column[0] for column in cursor.description])
