"""One rater's way through a review: the page for each step, and the storing of its answer."""

import base64
import json
from dataclasses import dataclass
from datetime import UTC, datetime
from sqlite3 import Connection, Row
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from clinaudit.report.html import render
from clinaudit.surveys.scales import CHOICES, ITEMS, SCS

MAX_COMMENT = 2000
_FINISHED = "That part is finished. Reload this page to carry on."

Rating = Annotated[int, Field(ge=1, le=5)]


class Answer(BaseModel):
    """``rely`` answers a case, and ``ratings`` the questionnaire."""

    model_config = ConfigDict(extra="forbid", strict=True)

    rely: bool | None = None
    ratings: Annotated[list[Rating], Field(min_length=ITEMS, max_length=ITEMS)] | None = None
    comment: Annotated[str, Field(max_length=MAX_COMMENT)] = ""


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
        return self._render("review_welcome.html" if self._steps_left() else "review_done.html")

    def page(self, number: int) -> str:
        """A case, or the questionnaire that ends a part."""
        step = self._step(number)
        if self._part_finished(step):
            raise RefusalError(409, _FINISHED)
        first, last = self._row(
            "SELECT min(step), max(step) FROM steps WHERE rater = ? AND part = ?", step["part"]
        )
        place = {"step": step, "position": number - first + 1, "cases": last - first}
        if step["case_id"] is None:
            return self._render("review_scale.html", scale=SCS, choices=CHOICES, **place)
        case = self.db.execute(
            "SELECT verdict, sections, background, image, heat_map "
            "FROM cases JOIN models ON models.id = model WHERE cases.id = ?",
            [step["case_id"]],
        ).fetchone()
        return self._render(
            "review_case.html",
            verdict=case["verdict"],
            sections=json.loads(case["sections"]) + json.loads(case["background"]),
            pictures=[base64.b64encode(case[n]).decode() for n in ("image", "heat_map") if case[n]],
            **place,
        )

    def answer(self, number: int, answer: Answer) -> str:
        """Store an answer, then return the page after it. The same answer twice is stored once.

        A case's answer can be changed until its part's questionnaire is sent. The caller commits.
        """
        ratings = answer.ratings and json.dumps(answer.ratings)
        values = (answer.rely, ratings, answer.comment.strip())
        step = self._step(number)
        is_case = step["case_id"] is not None
        if (answer.rely is not None, answer.ratings is None) != (is_case, is_case):
            raise RefusalError(422, "That answer does not fit this step. Reload this page.")
        if values != (step["rely"], step["ratings"], step["comment"]):
            if self._part_finished(step):
                raise RefusalError(409, _FINISHED)
            now = datetime.now(UTC).isoformat(timespec="seconds")
            row = [self.rater, number, *values, now]
            self.db.execute("REPLACE INTO answers VALUES (?, ?, ?, ?, ?, ?)", row)
        if not self._steps_left():
            return self.welcome()
        return self.page(self._steps_done() + 1 if self._part_finished(step) else number + 1)

    def _row(self, query: str, *values: int) -> Row:
        return self.db.execute(query, [self.rater, *values]).fetchone()

    def _steps_done(self) -> int:
        return self._row("SELECT count(*) FROM answers WHERE rater = ?")[0]

    def _steps_left(self) -> int:
        return self._row("SELECT count(*) FROM steps WHERE rater = ?")[0] - self._steps_done()

    def _step(self, number: int) -> Row:
        """A step with its answer so far. Steps are reached in order."""
        query = "SELECT * FROM steps LEFT JOIN answers USING (rater, step) WHERE rater=? AND step=?"
        step = self._row(query, number) if 1 <= number <= self._steps_done() + 1 else None
        if step is None:
            raise RefusalError(404, "There is no such step yet. Reload this page to carry on.")
        return step

    def _part_finished(self, step: Row) -> bool:
        query = (
            "SELECT 1 FROM steps JOIN answers USING (rater, step) "
            "WHERE rater = ? AND part = ? AND case_id IS NULL"
        )
        return self._row(query, step["part"]) is not None

    def _render(self, template: str, **context: object) -> str:
        total, parts = self._row("SELECT count(*), max(part) FROM steps WHERE rater = ?")
        progress = {"done": self._steps_done(), "total": total, "parts": parts}
        return str(render(template, source=self.source, longest=MAX_COMMENT, **progress, **context))
