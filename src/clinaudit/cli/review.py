"""``clinaudit review``"""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from clinaudit.cli.command import Command
from clinaudit.cli.common import AsJson, Out, Seed, Sheet, emit, say
from clinaudit.cli.reading import Encoding, Map, Missing, parse_map
from clinaudit.errors import InputError, quoted
from clinaudit.files import write_together

if TYPE_CHECKING:
    from socket import socket

    from clinaudit.review import Review

app = Typer(
    help="Show explanations to clinicians in a browser, and analyse their answers.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

File = Annotated[Path, Argument(help="The review's file, such as review.db.")]
Host = Annotated[str, Option(metavar="ADDRESS", help="The address to listen on.")]
Url = Annotated[
    str | None, Option(metavar="ADDRESS", help="Where raters reach the server, for their links.")
]


@app.command(cls=Command)
def start(
    file: File,
    results: Annotated[
        Path | None, Option(metavar="DIR", help="The --out of an audit or a trust run.")
    ] = None,
    cases: Annotated[Path | None, Option(metavar="FILE", help="That run's --cases.")] = None,
    model: Annotated[
        list[str] | None, Option(metavar="NAME", help="Show only this model; repeatable.")
    ] = None,
    protocol: Annotated[
        Path | None, Option(metavar="FILE", help="Review this protocol, not a model.")
    ] = None,
    data: Annotated[Path | None, Option(metavar="FILE", help="The protocol's patients.")] = None,
    truth: Annotated[
        str | None, Option(metavar="COL", help="Their true outcomes, which stay hidden.")
    ] = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    missing: Missing = None,
    outcome_map: Map = None,
    label: Annotated[
        list[str] | None,
        Option(metavar="VALUE=WORDS", help="What raters read for an outcome; repeatable."),
    ] = None,
    size: Annotated[int, Option(metavar="N", help="Cases of each model.")] = 12,
    raters: Annotated[
        str, Option(metavar="N|A,B,...", help="How many links to make, or the raters' names.")
    ] = "1",
    seed: Seed = 0,
    host: Host = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    url: Url = None,
    serving: Annotated[bool, Option("--serve/--no-serve", help="Run the server now.")] = True,
) -> None:
    """Draw the cases, print a personal link for each rater, and run the server."""
    from clinaudit.review import Review, api, store
    from clinaudit.review.raters import new_names

    # Everything that can fail comes before the file is made, so the command can be run again.
    store.refuse_existing(file)
    names = new_names(_count_or_names(raters.split(",")), [])
    url = url and api.checked_url(url)
    words = label_words(label or [])
    if results and (encoding or missing or outcome_map):
        raise InputError(
            "--encoding, --missing and --map say how to read --data. With --results, give them to "
            "the run that makes those results."
        )
    with ExitStack() as stack:
        listener = stack.enter_context(api.listen(host, port)) if serving else None
        if results and not (protocol or data or truth or sheet):
            make = partial(Review.from_results, file, results, cases=cases, models=model)
        elif protocol and data and not (results or cases or model):
            make = partial(
                Review.from_protocol,
                file,
                data,
                protocol,
                truth=truth,
                sheet=sheet,
                encoding=encoding,
                missing=missing,
                outcome_map=parse_map(outcome_map),
            )
        else:
            raise InputError("Give either --results with --cases, or --protocol with --data.")
        review = make(labels=words, size=size, random_state=seed)
        review._remember_port(listener.getsockname()[1] if listener else port or store.PORT)
        _print_draw(review)
        _print_links(review.invite(names, url=url))
        if listener:
            _run(review, listener)


@app.command(cls=Command)
def serve(
    file: File,
    host: Host = "127.0.0.1",
    port: Annotated[int | None, Option(min=0, max=65535, help="By default, as last time.")] = None,
) -> None:
    """Run the server for an existing review. Raters carry on where they stopped."""
    from clinaudit.review import api

    review = _open(file)
    _run(review, api.listen(host, review._settings["port"] if port is None else port))


@app.command(cls=Command)
def invite(
    file: File,
    raters: Annotated[list[str], Argument(metavar="N|NAME...", help="A number, or names.")],
    renew: Annotated[bool, Option("--renew", help="Replace existing raters' links.")] = False,
    url: Url = None,
) -> None:
    """Add raters and print their links."""
    who = raters if renew else _count_or_names(raters)
    _print_links(_open(file).invite(who, url=url, renew=renew))


@app.command(cls=Command)
def revoke(file: File, rater: Annotated[str, Argument(help="The rater's name.")]) -> None:
    """End a rater's link at once. Their answers are kept."""
    _open(file).revoke(rater)
    say(f"The link of {rater} no longer works.")


@app.command(cls=Command)
def close(file: File) -> None:
    """End the review, so that no answer can be added or changed."""
    review = _open(file)
    review.close()
    raters = review.raters
    finished = (raters["answered"] == raters["steps"]).sum()
    say(f"The review is closed. Raters who finished: {finished} of {len(raters)}.")


@app.command(cls=Command)
def reopen(file: File) -> None:
    """Undo close. Raters carry on with the links that they have."""
    _open(file).reopen()
    say("The review is open.")


@app.command(cls=Command)
def status(file: File) -> None:
    """Show the drawn cases and how far each rater has come."""
    review = _open(file)
    _print_draw(review)
    for rater in review.raters.itertuples():
        when = f", last at {rater.last_answer}" if rater.answered else ""
        revoked = " (link revoked)" if rater.revoked else ""
        say(f"{rater.rater}: {rater.answered} of {rater.steps} steps{when}{revoked}")
    _print_closure(review)


@app.command(cls=Command)
def report(
    file: File,
    without: Annotated[
        list[str] | None, Option(metavar="NAME", help="Leave out this rater; repeatable.")
    ] = None,
    seed: Seed = 0,
    out: Out = None,
    as_json: AsJson = False,
) -> None:
    """Analyse the answers so far."""
    emit(_open(file).analyse(without=without or (), random_state=seed), out, as_json)


@app.command(cls=Command)
def export(
    file: File, out: Annotated[Path, Option(metavar="DIR", help="Write them here.")]
) -> None:
    """Write the drawn cases, the answers and the SCS ratings as CSV files."""
    from clinaudit.tables import to_csv_text

    review = _open(file)
    tables = {"drawn.csv": review.cases, "answers.csv": review.answers, "scs.csv": review.ratings}
    # The byte-order mark lets Excel show accents in names and comments.
    write_together(out, {name: to_csv_text(t).encode("utf-8-sig") for name, t in tables.items()})
    say("\n".join(str(out / name) for name in tables))


def _open(file: Path) -> Review:
    # Imported here, so that other commands and --help start quickly.
    from clinaudit.review import Review

    return Review(file)


def _count_or_names(parts: list[str]) -> int | list[str]:
    return int(parts[0]) if len(parts) == 1 and parts[0].isdecimal() else parts


def label_words(labels: list[str]) -> dict[str, str]:
    """The values of `--label`, as words by outcome."""
    words = {}
    for label in labels:
        value, _, text = (part.strip() for part in label.rpartition("="))
        if not (value and text):
            raise InputError(f"--label takes VALUE=WORDS, such as 1=diabetes; got {quoted(label)}.")
        words[value] = text
    return words


def _print_draw(review: Review) -> None:
    for model, cases in review.cases.groupby("model", sort=False):
        strata = cases.groupby("stratum", sort=False)["population"].agg(["size", "first"])
        drawn = "; ".join(f"{name}, {n} of {of:,}" for name, n, of in strata.itertuples())
        say(f"Cases of {model}: {drawn}.")
    if shown := review._settings["shown"]:
        say(f"Raters see these values: {', '.join(shown)}.")


def _print_closure(review: Review) -> None:
    if closed_at := review._settings.get("closed_at"):
        say(f"The review was closed at {closed_at}. To undo that: clinaudit review reopen")


def _print_links(links: Mapping[str, str]) -> None:
    say("Send each rater their own link. Links cannot be shown again.")
    say("\n".join(f"{name}: {link}" for name, link in links.items()))


def _run(review: Review, listener: socket) -> None:
    host, port = listener.getsockname()[:2]
    _print_closure(review)
    say(f"Serving on {host}, port {port}. Press Ctrl+C to stop.")
    review._serve(listener)
