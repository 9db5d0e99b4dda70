"""Group commit: the requests that arrive while the disk is busy share its next flush."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from sqlite3 import Connection

from clinaudit.review import store
from clinaudit.review.rater_session import RefusalError


class GroupCommit:
    """Runs tasks on one thread, and gives no task's result until its transaction is on disk.

    A task that raises ``RefusalError`` must not have written. Any other error undoes and fails
    its whole batch.
    """

    def __init__(self, db: Connection) -> None:
        self._db, self._thread = db, ThreadPoolExecutor(1)
        self._waiting: deque[tuple[Callable[[], str], Future[str]]] = deque()

    def submit(self, task: Callable[[], str]) -> Future[str]:
        """Queue a task. Its future is done once the transaction that ran it is committed."""
        reply = Future[str]()
        reply.set_running_or_notify_cancel()
        self._waiting.append((task, reply))
        self._thread.submit(self._run_waiting)
        return reply

    def _run_waiting(self) -> None:
        batch = [self._waiting.popleft() for _ in range(len(self._waiting))]
        if not batch:
            return
        try:
            with store.transaction(self._db):
                outcomes = [_attempt(task) for task, _ in batch]
        except Exception as error:
            outcomes = [error] * len(batch)
        for (_, reply), outcome in zip(batch, outcomes, strict=True):
            if isinstance(outcome, str):
                reply.set_result(outcome)
            else:
                reply.set_exception(outcome)


def _attempt(task: Callable[[], str]) -> str | Exception:
    try:
        return task()
    except RefusalError as refusal:
        return refusal
