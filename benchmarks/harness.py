"""What the benchmarks share: timing, peak memory and the rows they report.

A benchmark is a module ``bench_NAME.py`` whose ``run()`` yields a :class:`Row` for each
comparison, after checking that both sides gave the same results.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass

import psutil


@dataclass(frozen=True)
class Row:
    work: str
    ours: str
    peer: str
    outcome: str
    target: str
    met: bool

    def __str__(self):
        cells = (self.work, self.ours, self.peer, self.outcome, self.target)
        return f"| {' | '.join(cells)} | {'yes' if self.met else 'no'} |"


@dataclass(frozen=True)
class Timing:
    seconds: float
    megabytes: float
    value: object

    def __str__(self):
        if self.seconds < 0.1:
            shown = f"{self.seconds * 1e3:.3g} ms"
        elif self.seconds < 100:
            shown = f"{self.seconds:.3g} s"
        else:
            shown = f"{self.seconds:,.0f} s"
        return f"{shown}, {self.megabytes:,.0f} MB"


def _peak_megabytes(process):
    """Linux's high-water mark of resident memory; elsewhere, the memory in use now."""
    try:
        with open(f"/proc/{process.pid}/status") as status:  # noqa: PTH123
            return next(int(line.split()[1]) for line in status if "VmHWM" in line) / 1000
    except (FileNotFoundError, StopIteration):
        return process.memory_info().rss / 1e6


def _reset_peak():
    if psutil.LINUX:
        with open("/proc/self/clear_refs", "w") as control:  # noqa: PTH123
            control.write("5")


def measure(function, repeats=3):
    """The median time of a call, this process's peak memory during it, and its last value."""
    _reset_peak()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        value = function()
        times.append(time.perf_counter() - start)
    return Timing(statistics.median(times), _peak_megabytes(psutil.Process()), value)


def measure_in_turns(functions, repeats):
    """The same for several functions, which take turns so that a slow spell falls on all alike."""
    rounds = [[measure(function, 1) for function in functions] for _ in range(repeats)]
    return [
        Timing(
            statistics.median(turn.seconds for turn in turns),
            max(turn.megabytes for turn in turns),
            turns[-1].value,
        )
        for turns in zip(*rounds, strict=True)
    ]


def measure_command(command, repeats=1, *, quiet=False):
    """The same for a whole command in a new process; the value is its standard output.

    A quiet command's warnings are shown only if it fails.
    """
    times, peak = [], 0.0
    for _ in range(repeats):
        with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
            start = time.perf_counter()
            words = [str(part) for part in command]
            process = psutil.Popen(words, stdout=output, stderr=errors if quiet else None)
            while process.poll() is None:
                peak = max(peak, _peak_megabytes(process))
                time.sleep(0.01)
            times.append(time.perf_counter() - start)
            if process.returncode:
                errors.seek(0)
                sys.stderr.write(errors.read())
                raise subprocess.CalledProcessError(process.returncode, command)
            output.seek(0)
            value = output.read()
    return Timing(statistics.median(times), peak, value)
