"""What the benchmarks share: CPU clocks, the floor, and Markdown tables."""

import argparse
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np

Row: TypeAlias = Sequence[str | float]

COSIM = Path(sys.executable).with_name("cosim")
# One thread, and Python's bytecode kept, as it is in any installed package.
_ENVIRONMENT = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1", "PYTHONDONTWRITEBYTECODE": ""}
# A process inherits its parent's peak of memory, so a small parent stands between.
_LAUNCHER = """
import resource, subprocess, sys
status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)
sys.exit(status)
"""
_PEERS = {
    "hotspot": "HotSpot 7",
    "superlu": "HotSpot 7, built with SuperLU",
    "comet": "CoMeT's HotSpot",
    "ice": "3D-ICE-Emulator",
    "examples": "HotSpot 7's examples folder",
}


def add_peers(parser: argparse.ArgumentParser, *names: str) -> None:
    for name in names:
        parser.add_argument(f"--{name}", type=lambda text: Path(text).resolve(), help=_PEERS[name])


class Usage(NamedTuple):
    cpu_s: float
    peak_mb: float


def launch(command: Sequence[object], directory: Path = Path(), **variables: str) -> Usage:
    """The cost of a whole process, which must succeed."""
    words = list(map(str, command))
    done = subprocess.run(
        [sys.executable, "-S", "-c", _LAUNCHER, *words],
        cwd=directory,
        env=os.environ | _ENVIRONMENT | variables,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        sys.exit(f"failed: {' '.join(words)}\n{done.stderr[-2000:]}")
    return Usage(*map(float, done.stdout.split()))


def best_launch(command: Sequence[object], directory: Path = Path()) -> Usage:
    """The best of three runs, or of as many as begin within two seconds."""
    runs = [launch(command, directory)]
    while len(runs) < 3 and sum(run.cpu_s for run in runs) < 2:
        runs.append(launch(command, directory))
    return min(runs)


def cpu_s(job: Callable[[], object], count: int = 1) -> float:
    """The mean of `count` calls."""
    began_s = _clock_s()
    for _ in range(count):
        job()
    return (_clock_s() - began_s) / count


def _clock_s() -> float:
    """Worker processes count once they have ended."""
    workers = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + workers.ru_utime + workers.ru_stime


def floor_s(sources: int = 132, states: int = 256) -> float:
    """The two bare matrix products of an epoch."""
    into, out_of, power_w = np.ones((states, sources)), np.ones((sources, states)), np.ones(sources)
    state, temperature = np.empty(states), np.empty(sources)

    def products() -> None:
        np.dot(out_of, np.dot(into, power_w, out=state), out=temperature)

    return min(cpu_s(products, 1 + 2**25 // into.size) for _ in range(5))


def figure(value: float) -> str:
    """Two or three significant digits, without an exponent."""
    rounded = float(f"{value:.{3 if value >= 10 else 2}g}")
    return f"{rounded:,.0f}" if rounded >= 100 else np.format_float_positional(rounded, trim="-")


def table(header: Sequence[str], rows: Iterable[Row]) -> str:
    return "\n".join(_lines(header, rows))


def print_table(header: Sequence[str], rows: Iterable[Row]) -> None:
    """Each row as soon as it is measured."""
    for line in chain(_lines(header, rows), [""]):
        print(line, flush=True)


def _lines(header: Sequence[str], rows: Iterable[Row]) -> Iterator[str]:
    def cell(value: str | float) -> str:
        if isinstance(value, str):
            return value
        return f"{value:,}" if isinstance(value, int) else figure(value)

    for row in chain([header, ["---"] * len(header)], rows):
        yield f"| {' | '.join(map(cell, row))} |"
