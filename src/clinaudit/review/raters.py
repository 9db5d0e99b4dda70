"""Raters and their personal links. Only a link's hash is stored."""

import hashlib
import secrets
from collections import Counter
from sqlite3 import Connection

import numpy as np

from clinaudit.errors import InputError, option, quoted, suggestion
from clinaudit.review.sampling import balanced_orders
from clinaudit.tables import name_key

MAX_RATERS = 500
MAX_NAME = 100


def _hashed(token: str) -> bytes:
    # The token has 256 random bits, so a slow or salted hash would add nothing.
    return hashlib.sha256(token.encode()).digest()


def holder_of(db: Connection, token: str) -> int | None:
    """The rater whose live link this is."""
    row = db.execute("SELECT id FROM raters WHERE link_hash = ?", [_hashed(token)]).fetchone()
    return row["id"] if row else None


def names(db: Connection) -> dict[str, int]:
    """Each rater's number, by name."""
    return {name: rater for rater, name in db.execute("SELECT id, name FROM raters ORDER BY id")}


def find(db: Connection, name: str) -> int:
    """A rater's number, whatever the case and spacing of the name."""
    known = names(db)
    for other, rater in known.items():
        if name_key(other) == name_key(name):
            return rater
    raise InputError(f"This review has no rater {quoted(name)}. {suggestion(name, known)}")


def new_names(wanted: int | list[str], taken: list[str]) -> list[str]:
    """Check the names of new raters, or make up ``wanted`` of them."""
    count = wanted if isinstance(wanted, int) else len(wanted)
    if not 0 < count <= MAX_RATERS - len(taken):
        raise InputError(f"Invite at least one rater, and at most {MAX_RATERS} in all.")
    keys = set(map(name_key, taken))
    if isinstance(wanted, int):
        numbered = (f"rater {number}" for number in range(1, MAX_RATERS + 1))
        return [name for name in numbered if name not in keys][:wanted]
    for name in wanted:
        if not 0 < len(name.strip()) <= MAX_NAME or not name.isprintable():
            raise InputError(f"A rater's name is 1 to {MAX_NAME} characters, not {quoted(name)}.")
        if name_key(name) in keys:
            raise InputError(
                f"{quoted(name)} is already a rater. {option('renew', True)} replaces a lost link."
            )
        keys.add(name_key(name))
    return [name.strip() for name in wanted]


def add(db: Connection, name: str, seed: int) -> int:
    """Enrol a rater in the least used order of models, and fix the order of their cases."""
    orders = balanced_orders(db.execute("SELECT count(*) FROM models").fetchone()[0])
    used = Counter(arm for (arm,) in db.execute("SELECT arm FROM raters WHERE link_hash NOTNULL"))
    arm = min(range(len(orders)), key=used.__getitem__)
    rater = db.execute("INSERT INTO raters VALUES (NULL, ?, NULL, ?)", [name, arm]).lastrowid
    assert rater is not None
    rng = np.random.default_rng([seed, rater])
    steps, query = [], "SELECT id FROM cases WHERE model = ? ORDER BY id"
    for part, model in enumerate(orders[arm], 1):
        cases = [case for (case,) in db.execute(query, [model])]
        steps += [(part, model, case) for case in [*rng.permutation(cases).tolist(), None]]
    rows = [(rater, number, *step) for number, step in enumerate(steps, 1)]
    db.executemany("INSERT INTO steps VALUES (?, ?, ?, ?, ?)", rows)
    return rater


def issue_token(db: Connection, rater: int) -> str:
    """A new secret for a rater's link; any earlier one stops working."""
    # Hexadecimal, since mail programs trim a final - or _ from a link.
    token = secrets.token_hex(32)
    db.execute("UPDATE raters SET link_hash = ? WHERE id = ?", [_hashed(token), rater])
    return token


def revoke(db: Connection, rater: int) -> None:
    """End a rater's link."""
    db.execute("UPDATE raters SET link_hash = NULL WHERE id = ?", [rater])
