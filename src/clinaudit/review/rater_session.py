"""One rater's way through a review: the page for each step, and the storing of its answer."""

import base64
import json
from dataclasses import dataclass
from sqlite3 import Connection, Row
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from clinaudit.report.html import render
from clinaudit.review import store
from clinaudit.review.case_pool import Section
from clinaudit.surveys.scales import CHOICES, ITEMS, SCS

MAX_COMMENT = 2000

Rating = Annotated[int, Field(ge=1, le=5)]

_STEPS = "steps LEFT JOIN answers USING (rater, step)"


class Answer(BaseModel):
    """``rely`` answers a case, and ``ratings`` the questionnaire.

    ``revision`` is how often the step had been answered when its page was drawn. Without it, an
    answer replaces whatever is stored.
    """

    model_config = ConfigDict(extra="forbid", strict=True)

    rely: bool | None = None
    ratings: Annotated[list[Rating], Field(min_length=ITEMS, max_length=ITEMS)] | None = None
    comment: Annotated[str, Field(max_length=MAX_COMMENT)] = ""
    revision: int | None = None


class RefusalError(Exception):
    """A request that is turned down, with its HTTP status and words for the rater."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True)
class RaterSession:
    """Every query here is limited to ``rater``, and reads only what a rater may see."""

    db: Connection
    rater: int
    source: str

    def welcome(self) -> str:
        """What the review asks, and a button to the first unanswered step."""
        if store.closed_at(self.db):
            return self._render("review_closed.html")
        waiting = self._first_unanswered()
        return self._render("review_welcome.html" if waiting else "review_done.html", next=waiting)

    def overview(self) -> str:
        """The list of this rater's steps, with their answers."""
        self._refuse_if_closed()
        steps = self.db.execute(
            f"SELECT step, part, case_id, rely, answered_at, verdict FROM {_STEPS} "
            "LEFT JOIN cases ON cases.id = case_id WHERE rater = ? ORDER BY step",
            [self.rater],
        ).fetchall()
        return self._render(
            "review_list.html", steps=steps, reach=self._reach(), next=self._first_unanswered()
        )

    def page(self, number: int) -> str:
        """A case, or the questionnaire that ends a part."""
        self._refuse_if_closed()
        step = self._step(number)
        first, last = self._row(
            "SELECT min(step), max(step) FROM steps WHERE rater = ? AND part = ?", step["part"]
        )
        place = {"step": step, "position": number - first + 1, "cases": last - first}
        place["revision"] = self._revision(step)
        if step["case_id"] is None:
            ratings = json.loads(step["ratings"] or "null") or [None] * ITEMS
            return self._render(
                "review_scale.html", scale=SCS, choices=CHOICES, ratings=ratings, **place
            )
        case = self.db.execute(
            "SELECT verdict, sections, background, image, heat_map "
            "FROM cases JOIN models ON models.id = model WHERE cases.id = ?",
            [step["case_id"]],
        ).fetchone()
        sections = json.loads(case["sections"]) + json.loads(case["background"])
        return self._render(
            "review_case.html",
            verdict=case["verdict"],
            sections=[Section(**fields) for fields in sections],
            pictures=[base64.b64encode(case[n]).decode() for n in ("image", "heat_map") if case[n]],
            **place,
        )

    def answer(self, number: int, answer: Answer) -> str:
        """Store an answer, then return the page after it. The same answer twice is stored once.

        Any answer can be changed until the review is closed. The caller commits.
        """
        ratings = answer.ratings and json.dumps(answer.ratings)
        values = (answer.rely, ratings, answer.comment.strip())
        step = self._step(number)
        is_case = step["case_id"] is not None
        if (answer.rely is not None, answer.ratings is None) != (is_case, is_case):
            raise RefusalError(422, "That answer does not fit this step. Reload this page.")
        if values != (step["rely"], step["ratings"], step["comment"]):
            self._refuse_if_closed()
            if answer.revision not in (None, self._revision(step)):
                raise RefusalError(409, "A newer answer is saved for this step. Reload to see it.")
            self._keep_replaced(step, differs=values[:2] != (step["rely"], step["ratings"]))
            row = [self.rater, number, *values, store.now()]
            self.db.execute("REPLACE INTO answers VALUES (?, ?, ?, ?, ?, ?)", row)
        waiting = self._first_unanswered()
        if waiting is None or store.closed_at(self.db):
            return self.welcome()
        return self.page(number + 1 if is_case and number < self._reach() else waiting)

    def _keep_replaced(self, step: Row, *, differs: bool) -> None:
        later = f"SELECT count(answered_at) FROM {_STEPS} WHERE rater = ? AND part > ?"
        hindsight = differs and self._row(later, step["part"])[0] > 0
        self.db.execute(
            "INSERT INTO replaced_answers SELECT *, ? FROM answers WHERE rater = ? AND step = ?",
            [hindsight, self.rater, step["step"]],
        )

    def _refuse_if_closed(self) -> None:
        if store.closed_at(self.db):
            raise RefusalError(410, "The organiser has closed this review.")

    def _row(self, query: str, *values: int) -> Row:
        return self.db.execute(query, [self.rater, *values]).fetchone()

    def _first_unanswered(self) -> int | None:
        return self._row(f"SELECT min(step) FROM {_STEPS} WHERE rater=? AND answered_at IS NULL")[0]

    def _reach(self) -> int:
        """The last step that is open.

        A model's cases can be taken in any order. Its questionnaire waits for them all, and the
        next model for that, which keeps the balanced order of the models.
        """
        waiting = self._first_unanswered()
        if waiting is None:
            return self._row("SELECT max(step) FROM steps WHERE rater = ?")[0]
        query = "SELECT min(step) FROM steps WHERE rater = ? AND step >= ? AND case_id IS NULL"
        return max(waiting, self._row(query, waiting)[0] - 1)

    def _step(self, number: int) -> Row:
        """A step with its answer so far."""
        if not 1 <= number <= self._reach():
            raise RefusalError(404, "There is no such step yet. Reload this page to carry on.")
        return self._row(f"SELECT * FROM {_STEPS} WHERE rater = ? AND step = ?", number)

    def _revision(self, step: Row) -> int:
        query = "SELECT count(*) FROM replaced_answers WHERE rater = ? AND step = ?"
        return self._row(query, step["step"])[0] + (step["answered_at"] is not None)

    def _render(self, template: str, **context: object) -> str:
        done, total, parts = self._row(
            f"SELECT count(answered_at), count(*), max(part) FROM {_STEPS} WHERE rater = ?"
        )
        progress = {"done": done, "total": total, "parts": parts}
        return str(render(template, source=self.source, longest=MAX_COMMENT, **progress, **context))
