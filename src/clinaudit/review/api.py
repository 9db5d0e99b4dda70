"""The organiser's side of a review."""

import ipaddress
import re
import socket
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from sqlite3 import Connection
from typing import Any, Self, TypeVar

import pandas as pd

from clinaudit.errors import ClinauditWarning, InputError, option, quoted, require_extra
from clinaudit.files import StrPath
from clinaudit.results import Result
from clinaudit.review import raters, records, sampling, store
from clinaudit.review.analysis import ReviewResult, analyse
from clinaudit.review.case_pool import CasePool
from clinaudit.review.source_run import SourceRun
from clinaudit.rules import RuleSet, load_protocol
from clinaudit.rules.language.mapping import OutcomeMap
from clinaudit.stats.seeds import check_seed
from clinaudit.tables import MissingValues, open_table

LOOPBACK = "127.0.0.1"
MAX_SIZE = 200

Value = TypeVar("Value")


class Review:
    """A study in which clinicians judge explanations case by case, then answer the SCS.

    It lives in one SQLite file that only its owner can read, with the drawn cases and their
    pictures copied in. ``Review(path)`` opens one; `from_results` and
    `from_protocol` make one. Every method but `serve` works without the ``review``
    extra, and while a server is running.

    Parameters
    ----------
    path : path
        The file of an existing review.
    """

    def __init__(self, path: StrPath) -> None:
        self.path = Path(path)
        self._read(store.settings)

    @classmethod
    def from_results(
        cls,
        path: StrPath,
        results: Result[Any] | StrPath,
        *,
        cases: StrPath | None = None,
        models: Sequence[str] | None = None,
        labels: Mapping[Any, str] | None = None,
        size: int = 12,
        random_state: int = 0,
    ) -> Self:
        """Make a review of the models in an audit or a trust run.

        Parameters
        ----------
        path : path
            The new file. An existing one is never replaced.
        results : AuditResult, TrustResult or the path of saved results
            The run whose predictions and explanations are shown.
        cases : path, optional
            The file that the same run wrote with ``--cases``; needed with saved results.
        models : list of names, optional
            All of them by default.
        labels : dict, optional
            What raters read for an outcome, such as ``{1: "diabetes", 0: "no diabetes"}``.
        size : int, default 12
            Cases of each model, shared equally among its strata. Every rater sees the same.
        random_state : int, default 0
            Seed of the draw, and of each rater's order.

        Returns
        -------
        Review
            With its cases drawn, and no raters yet.
        """
        from clinaudit.review.from_images import from_trust
        from clinaudit.review.from_tables import from_audit

        seed = check_seed(random_state)
        result = results if isinstance(results, Result) else Result.load(results)
        if (kind := result["kind"]) not in ("audit", "trust"):
            raise InputError(f"A review is built from an audit or a trust run, not {quoted(kind)}.")
        build = from_audit if kind == "audit" else from_trust
        try:
            run: SourceRun[Any] = SourceRun.open(result, cases, models)
            return cls._create(Path(path), build(run, labels or {}), size, seed)
        except (LookupError, TypeError, AttributeError) as error:
            if isinstance(results, Result):
                raise
            # A file can have the right types and still lack a figure that the draw needs.
            raise InputError(
                f"{results} is damaged: {error!r}. Run clinaudit {kind} again."
            ) from error

    @classmethod
    def from_protocol(
        cls,
        path: StrPath,
        data: object,
        protocol: StrPath | RuleSet,
        *,
        truth: str | None = None,
        sheet: str | None = None,
        encoding: str | None = None,
        missing: MissingValues = None,
        outcome_map: OutcomeMap | None = None,
        labels: Mapping[Any, str] | None = None,
        size: int = 12,
        random_state: int = 0,
    ) -> Self:
        """Make a review of a protocol's own explanations, such as a score's points.

        Parameters
        ----------
        path : path
            The new file. An existing one is never replaced.
        data : path or table
            The patients. Raters see only the columns that the protocol reads.
        protocol : RuleSet or path
            The protocol, or its file.
        truth : str, optional
            The column of true outcomes. It stays hidden, and lets the analysis count reliance
            on wrong answers.
        sheet : str, optional
            The sheet to read, if `data` is a workbook.
        encoding : str, optional
            The encoding of `data`, such as `cp1252`, if it is not UTF-8.
        missing : str or list of str, optional
            Cells to read as missing in every column, such as `UNK` or `-99`.
        outcome_map : dict, optional
            What the protocol's outcomes mean in the truth's labels; for
            example, `{"poor": 1, "fair": "abstain"}`.
        labels : dict, optional
            What raters read for an outcome, such as `{1: "diabetes", 0: "no diabetes"}`.
        size : int, default 12
            Cases, shared equally among the protocol's outcomes and its abstentions.
        random_state : int, default 0
            Seed of the draw, and of each rater's order.

        Returns
        -------
        Review
            With its cases drawn, and no raters yet.
        """
        from clinaudit.review.from_tables import from_protocol

        seed, rules = check_seed(random_state), load_protocol(protocol).mapped(outcome_map)
        table = open_table(data, sheet=sheet, encoding=encoding, missing=missing)
        pool = from_protocol(table, rules, truth, labels or {})
        return cls._create(Path(path), pool, size, seed)

    @classmethod
    def _create(cls, path: Path, pool: CasePool, size: int, seed: int) -> Self:
        if not 1 <= size <= MAX_SIZE:
            raise InputError(f"{option('size')} takes 1 to {MAX_SIZE} cases a model; got {size}.")
        store.create(path, pool, sampling.draw(pool.candidates, pool.strata, size, seed), seed)
        for caution in (*pool.cautions, *pool.advice):
            warnings.warn(caution, ClinauditWarning, stacklevel=3)
        return cls(path)

    def invite(
        self, who: int | Sequence[str], *, url: str | None = None, renew: bool = False
    ) -> dict[str, str]:
        """Add raters, and make each one's personal link.

        Parameters
        ----------
        who : int or list of str
            The raters' names, or how many to add.
        url : str, optional
            Where raters reach the server. It is remembered, and is at first
            `http://127.0.0.1:PORT`.
        renew : bool, default False
            Give existing raters new links, which keep their answers and end the old links.

        Returns
        -------
        dict
            Each rater's link, by name. A link cannot be looked up later.
        """
        wanted = who if isinstance(who, int) else [who] if isinstance(who, str) else list(who)
        with store.connect(self.path) as db, store.transaction(db):
            if store.closed_at(db):
                raise InputError(f"{self.path} is closed. Reopen it before you invite raters.")
            if url is not None:
                store.save_settings(db, {"url": checked_url(url)})
            settings = store.settings(db)
            if not renew:
                names = raters.new_names(wanted, list(raters.names(db)))
                ids = {name: raters.add(db, name, settings["sampling_seed"]) for name in names}
            elif isinstance(wanted, int) or not wanted:
                raise InputError("To renew links, give the raters' names.")
            else:
                ids = {name: raters.find(db, name) for name in wanted}
            address = settings["url"] or f"http://{LOOPBACK}:{settings['port']}"
            return {name: f"{address}/#{raters.issue_token(db, i)}" for name, i in ids.items()}

    def revoke(self, name: str) -> None:
        """End a rater's link at once. Their answers are kept.

        Parameters
        ----------
        name : str
            The rater's name.
        """
        with store.connect(self.path) as db, store.transaction(db):
            raters.revoke(db, raters.find(db, name))

    def close(self) -> None:
        """End the review at once, so that its answers are final.

        Raters can no longer see a case, answer or correct an answer. Until then they can.
        """
        with store.connect(self.path, upgrade=True) as db, store.transaction(db):
            store.save_settings(db, {"closed_at": store.closed_at(db) or store.now()})

    def reopen(self) -> None:
        """Undo `close`. Raters carry on with the links that they have."""
        with store.connect(self.path) as db, store.transaction(db):
            store.save_settings(db, {"closed_at": None})

    def serve(self, *, host: str = LOOPBACK, port: int | None = None) -> None:
        """Run the web app until interrupted.

        Parameters
        ----------
        host : str, default "127.0.0.1"
            The address to listen on. The server does not encrypt, so others are warned of.
        port : int, optional
            It is remembered, and is at first 8000.
        """
        self._serve(listen(host, self._settings["port"] if port is None else port))

    def analyse(self, *, without: Sequence[str] = (), random_state: int = 0) -> ReviewResult:
        """Analyse the answers so far.

        Parameters
        ----------
        without : list of str, optional
            Raters to leave out. The result records how many.
        random_state : int, default 0
            Seed of the bootstrap.

        Returns
        -------
        ReviewResult
            Reliance, agreement between raters and SCS scores, with 95% intervals.
        """
        names, seed = [without] if isinstance(without, str) else without, check_seed(random_state)
        return self._read(lambda db: analyse(db, names, seed))

    @property
    def raters(self) -> pd.DataFrame:
        """How far each rater has come."""
        return self._read(records.progress)

    @property
    def cases(self) -> pd.DataFrame:
        """The drawn cases: stratum, sampling probability, true outcome and our scores."""
        return self._read(records.cases)

    @property
    def answers(self) -> pd.DataFrame:
        """Each rater's answer and comment on each case, beside the columns of `cases`."""
        return self._read(records.answers)

    @property
    def ratings(self) -> pd.DataFrame:
        """Each rater's ten SCS ratings of each model, and their score."""
        return self._read(records.ratings)

    def __repr__(self) -> str:
        return f"Review({str(self.path)!r})"

    def _read(self, read: Callable[[Connection], Value]) -> Value:
        with store.connect(self.path) as db, store.transaction(db, "DEFERRED"):
            return read(db)

    @property
    def _settings(self) -> dict[str, Any]:
        return self._read(store.settings)

    def _remember_port(self, port: int) -> None:
        with store.connect(self.path) as db, store.transaction(db):
            store.save_settings(db, {"port": port})

    def _serve(self, listener: socket.socket) -> None:
        from clinaudit.review import server

        self._remember_port(listener.getsockname()[1])
        server.run(self.path, listener)


def listen(host: str, port: int) -> socket.socket:
    """Take the address for a server that starts later."""
    require_extra("review", "Serving a review")
    from clinaudit.review import server

    listener = server.listen(host, port)
    warn_if_exposed(listener.getsockname()[0])
    return listener


def warn_if_exposed(address: str) -> None:
    """Warn unless only this machine can reach the address."""
    if not ipaddress.ip_address(address).is_loopback:
        warnings.warn(
            f"Other machines can reach {address}, and this server does not encrypt. Patient data "
            "and links are exposed unless a TLS proxy is the only way in.",
            ClinauditWarning,
            stacklevel=2,
        )


def checked_url(url: str) -> str:
    """The address that links start with, without a final slash."""
    if not re.fullmatch(r"https?://[^\s/?#@]+(/[^\s?#]*)?", url):
        raise InputError(
            f"{option('url')} takes an address such as https://review.example, not {quoted(url)}."
        )
    return url.rstrip("/")
