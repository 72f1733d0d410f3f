"""Time `cosim hotspot` beside HotSpot, as whole processes on one thread. Power is synthetic.

    python tools/benchmarks/hotspot.py --examples HOTSPOT/examples \\
        --hotspot PLAIN_BUILD --hotspot SUPERLU_BUILD --comet COMET_BUILD [CASE ...]

Each peer runs once, and stops when it has used more time than the other build needed.
"""

import argparse
import os
import resource
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from math import ceil
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from cosim.thermal.layouts import core_die, cores_beside_memory, cores_on_memory
from cosim.thermal.stack import Grid, Stack
from cosim_adapters.hotspot.nodes import nodes_text
from cosim_adapters.hotspot.stacks import write_stack
from cosim_adapters.hotspot.traces import format_header, format_rows, read_trace

COSIM = [str(Path(sys.executable).with_name("cosim")), "hotspot"]
REPEATS = 3
# One thread, and Python's bytecode compiled, as it is in any installed package.
ENVIRONMENT = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1", "PYTHONDONTWRITEBYTECODE": ""}


@dataclass(frozen=True)
class Job:
    flags: list[str]
    directory: Path
    peer: str | None = "hotspot"


@dataclass(frozen=True)
class Usage:
    cpu_s: float
    peak_mb: float


def trace_flags(folder: Path, names: list[str], mean_w: np.ndarray, rows: int) -> list[str]:
    """Every block varies independently, which is the hardest case for a reduced model."""
    random, path = np.random.default_rng(0), folder / "power.ptrace"
    with path.open("wb") as file:
        file.write(format_header(names))
        for done in range(0, max(rows, 1), 10_000):
            count = min(10_000, max(rows, 1) - done)
            file.write(format_rows(2 * mean_w * random.random((count, len(names)))))
    flags = ["-p", str(path), "-steady_file", str(folder / "steady")]
    return [*flags, "-o", str(folder / "ttrace")] if rows else flags


def layout(make: Callable[..., Stack], side: int, rows: int, folder: Path, _: Path | None) -> Job:
    stack = make(grid=Grid(side, side))
    names = [block.name for block in stack.sources]
    mean_w = np.array([{"C": 3.0, "X": 0.0}.get(name[0], 0.15) for name in names])
    flags = write_stack(stack, folder) + trace_flags(folder, names, mean_w, rows)
    return Job([*flags, "-sampling_intvl", "0.001"], folder, "hotspot" if side <= 64 else None)


def example(
    number: int, side: int, rows: int, folder: Path, examples: Path | None, step_s: float = 0.01
) -> Job | None:
    if not examples:
        return None
    directory = examples.resolve() / f"example{number}"
    names, power_w = read_trace(next(directory.glob("*.ptrace")))
    flags = ["-c", "example.config", *trace_flags(folder, names, power_w.mean(axis=0), rows)]
    flags += ["-sampling_intvl", str(step_s)]
    if side:
        flags += ["-model_type", "grid", "-grid_rows", str(side), "-grid_cols", str(side)]
    if number == 4:
        flags += ["-grid_layer_file", "ev6_3D.lcf", "-detailed_3D", "on"]
    else:
        flags += ["-f", "ev6.flp", "-materials_file", "example.materials"]
    return Job(flags, directory, "hotspot" if rows <= 100_000 else None)


def comet_epoch(make: Callable[..., Stack], kind: str, folder: Path, _: Path | None) -> Job:
    stack = make()
    (folder / "init").write_text(nodes_text(stack, np.full(len(stack.node_names), 340.0)))
    extra = (
        f"-type {kind} -l {'1,' * 16} -v 1.0,1.0,1.0,1.0 -leakage_used 1 -init_file init "
        "-pTot total -all_transient_file final -grid_steady_file grid -steady_state_print_disable 1"
    )
    return Job(layout(make, 8, 1, folder, None).flags + extra.split(), folder, "comet")


CASES: dict[str, Callable[[Path, Path | None], Job | None]] = {
    "3d-64-steady": partial(layout, cores_on_memory, 64, 0),
    "3d-32-100-rows": partial(layout, cores_on_memory, 32, 100),
    "3d-64-2-rows": partial(layout, cores_on_memory, 64, 2),
    "2.5d-32-100-rows": partial(layout, cores_beside_memory, 32, 100),
    "ex2-32-200-rows": partial(example, 2, 32, 200),
    "ex2-32-2000-rows": partial(example, 2, 32, 2000),
    "ex2-64-200-rows": partial(example, 2, 64, 200),
    "ex4-32-300-rows": partial(example, 4, 32, 300),
    "ex4-64-30-rows": partial(example, 4, 64, 30),
    "ex4-32-500-short-rows": partial(example, 4, 32, 500, step_s=3.333e-6),
    "ex1-2000-rows": partial(example, 1, 0, 2000),
    "ex1-steady": partial(example, 1, 0, 0),
    "ex2-32-steady": partial(example, 2, 32, 0),
    "comet-3d-epoch": partial(comet_epoch, cores_on_memory, "3D"),
    "comet-core-epoch": partial(comet_epoch, core_die, "Core"),
    "3d-128-steady": partial(layout, cores_on_memory, 128, 0),
    "3d-256-steady": partial(layout, cores_on_memory, 256, 0),
    "ex2-32-million-rows": partial(example, 2, 32, 1_000_000),
}


def measure(command: list[str], directory: Path, limit_s: float = 3600) -> Usage | None:
    """One run's cost, or None if it fails or passes the limit."""
    process = subprocess.Popen(
        command,
        cwd=directory,
        env=os.environ | ENVIRONMENT,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        preexec_fn=partial(resource.setrlimit, resource.RLIMIT_CPU, (ceil(limit_s),) * 2),
    )
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    # HotSpot's block model can crash while freeing memory, after its results are written.
    finished = process.returncode in ((0,) if command[:2] == COSIM else (0, -11))
    return Usage(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024) if finished else None


def best_of(command: list[str], directory: Path) -> Usage:
    runs = [measure(command, directory) for _ in range(REPEATS)]
    if not all(runs):
        sys.exit(f"failed: {' '.join(command)}")
    return min(filter(None, runs), key=lambda usage: usage.cpu_s)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--examples", type=Path, help="HotSpot 7's examples folder")
    parser.add_argument("--hotspot", type=Path, action="append", default=[], help="a build")
    parser.add_argument("--comet", type=Path, action="append", default=[], help="CoMeT's build")
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    options = parser.parse_args()
    floor = best_of([sys.executable, "-c", "import numpy"], Path.cwd())
    print(f"floor (Python importing NumPy): {floor.cpu_s:.2f} s")
    print(f"{'case':24}{'cosim s':>9}{'MB':>7}{'peer s':>9}{'MB':>7}{'ratio':>8}  faster build")
    for name in options.cases or CASES:
        with TemporaryDirectory() as scratch:
            if not (job := CASES[name](Path(scratch), options.examples)):
                continue
            match = ["--match", "comet"] if job.peer == "comet" else []
            ours, best, verdict = best_of(COSIM + match + job.flags, job.directory), None, ""
            for build in getattr(options, job.peer) if job.peer else ():
                limit_s = best.cpu_s if best else 3600
                peer = measure([str(build.resolve()), *job.flags], job.directory, limit_s)
                if peer and peer.cpu_s < limit_s:
                    best, ratio = peer, peer.cpu_s / ours.cpu_s
                    verdict = f"{peer.cpu_s:9.2f}{peer.peak_mb:7.0f}{ratio:8.2f}  {build}"
            print(f"{name:24}{ours.cpu_s:9.2f}{ours.peak_mb:7.0f}{verdict}", flush=True)


if __name__ == "__main__":
    main()
