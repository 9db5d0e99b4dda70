"""Runs independent tasks in this process, on local cores or on a Dask cluster."""

from __future__ import annotations

import gc
import operator
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from contextvars import copy_context
from functools import partial
from itertools import islice
from typing import TypeVar

from clinaudit.errors import ON_COMMAND_LINE, InputError, WorkerDiedError, option, require_extra

Item = TypeVar("Item")
Output = TypeVar("Output")

# Each holds a partition in memory, and more than a few would only wait for the interpreter.
THREADS = min(os.cpu_count() or 1, 4)


def map_tasks(
    function: Callable[[Item], Output],
    items: Iterable[Item],
    *,
    jobs: int = 1,
    scheduler: str | None = None,
    threads: bool = False,
) -> Iterator[Output]:
    """Yield ``function(item)`` in the items' order, with only a few tasks in flight.

    A task must depend on its item alone (seed included), so that every way of running
    gives the same results and a cluster can repeat the task of a worker that died. ``threads``
    lets one process use `map_threads`.
    """
    if jobs == 0 or jobs < -1:
        raise InputError(f"{option('jobs')} must be at least 1, or -1 for every core; got {jobs}.")
    function = partial(_as_caller, ON_COMMAND_LINE.get(), function)
    if scheduler:
        require_extra("cluster", option("scheduler"))
        return _on_cluster(function, items, scheduler)
    if jobs == 1:
        return (map_threads if threads else map)(function, items)
    return _on_cores(function, items, jobs)


def map_threads(function: Callable[[Item], Output], items: Iterable[Item]) -> Iterator[Output]:
    """The same on a few threads, for work that Arrow or NumPy does outside the interpreter.

    The function must not run a user's code, nor change the warning filters, which threads share.
    """
    with ThreadPoolExecutor(THREADS) as threads:
        submitted = (threads.submit(copy_context().run, function, item) for item in items)
        pending = deque(islice(submitted, THREADS))
        while pending:
            output = pending.popleft().result()
            pending.extend(islice(submitted, 1))
            yield output


@contextmanager
def meanwhile(function: Callable[[], Output]) -> Iterator[Callable[[], Output]]:
    """Start a task in another process, and give a function that waits for its output.

    The task gets one thread, since more would spin while this process holds the other core.
    It is stopped if the block is left without it.
    """
    from joblib.externals.loky import ProcessPoolExecutor

    one_thread = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "MKL", "OPENBLAS")}
    worker = ProcessPoolExecutor(
        1, initializer=gc.set_threshold, initargs=gc.get_threshold(), env=one_thread
    )
    task = worker.submit(_as_caller, ON_COMMAND_LINE.get(), operator.call, function)
    try:
        yield task.result
    except BrokenProcessPool as error:
        raise _died("Free some memory, and run again.") from error
    finally:
        worker.shutdown(wait=not task.done(), kill_workers=not task.done())


def _on_cores(
    function: Callable[[Item], Output], items: Iterable[Item], jobs: int
) -> Iterator[Output]:
    from joblib import Parallel, delayed

    try:
        yield from Parallel(jobs, return_as="generator")(map(delayed(function), items))
    except BrokenProcessPool as error:
        raise _died(f"Run again with fewer {option('jobs')}.") from error


def _died(remedy: str) -> WorkerDiedError:
    return WorkerDiedError(f"A worker process was killed, most likely for lack of memory. {remedy}")


def _as_caller(on_command_line: bool, function: Callable[[Item], Output], item: Item) -> Output:
    """A worker words its errors for whoever started the work."""
    ON_COMMAND_LINE.set(on_command_line)
    return function(item)


def _on_cluster(
    function: Callable[[Item], Output], items: Iterable[Item], address: str
) -> Iterator[Output]:
    from distributed import Client, Future, KilledWorker

    try:
        client = Client(address, timeout=10, set_as_default=False)
        client.wait_for_workers(1, timeout=30)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler with a worker answers at {address}.") from error
    with client:
        window = 2 * sum(client.nthreads().values())
        pending: deque[Future] = deque()
        # The function may hold a large model, so it is sent once. Unlike scattered data, a task's
        # result can be made again if its worker dies.
        shared = client.submit(lambda: function, pure=False)
        try:
            for item in items:
                pending.append(client.submit(operator.call, shared, item, pure=False))
                if len(pending) > window:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        except KilledWorker as error:
            raise _died("Give the cluster's workers more memory.") from error


def progress(items: Iterable[Item], description: str, total: int | None = None) -> Iterable[Item]:
    """The items, with a progress bar on standard error when a person is watching."""
    from rich.console import Console
    from rich.progress import track

    console = Console(stderr=True)
    watched = console.is_terminal or console.is_jupyter
    return track(items, description, total, console=console, transient=True, disable=not watched)
