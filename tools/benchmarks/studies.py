"""Whole commands, start-up included: a sweep against the batched loop, and reports."""

import argparse
import os
import subprocess
import sys
import time
from contextlib import chdir, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import psutil

import cosim_replay
from cosim_replay.sweeps.workers import local_cores

STUDY = """
manager = "ondemand"
duration_s = 1
[grid]
limit_c = {{from = 65.1, to = 75, step = 0.1}}
seed = {{from = 1, to = {seeds}}}
"""


class Cost(NamedTuple):
    wall_s: float
    cpu_s: float
    memory_mb: float  # the highest sum over all of the command's processes

    def __str__(self) -> str:
        return f"{self.wall_s:.1f} s, {self.cpu_s:.1f} s of CPU, {self.memory_mb:.0f} MB"


def cosim(arguments: str) -> Cost:
    command = [str(Path(sys.executable).with_name("cosim")), *arguments.split()]
    began, peak_bytes = os.times(), 0
    process = psutil.Popen(command, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess, psutil.TimeoutExpired):
            family = [process, *process.children(recursive=True)]
            peak_bytes = max(peak_bytes, sum(member.memory_info().rss for member in family))
            process.wait(0.2)
    if process.returncode:
        sys.exit(f"cosim {arguments} failed")
    spent = np.subtract(os.times(), began)
    return Cost(spent[4], spent[2] + spent[3], peak_bytes / 1e6)


def batched_run_s() -> float:
    """CPU time for each one-second run of a batch of 256."""
    began_s = time.process_time()
    cosim_replay.run_batch(None, "ondemand", limit_c=np.linspace(65, 75, 256), duration_s=1)
    return (time.process_time() - began_s) / 256


def sweep(points: int, workers: int) -> None:
    Path("study.toml").write_text(STUDY.format(seeds=points // 100))
    batched_run_s()  # fills the caches
    before_s = [batched_run_s() for _ in range(2)]
    cost = cosim(f"sweep study.toml --out sweep --workers {workers}")
    run_s = float(np.median([*before_s, batched_run_s(), batched_run_s()]))
    implied_s = run_s * points / workers
    print(f"batched loop: {run_s * 1e3:.2f} µs an epoch, or {implied_s:.1f} s on {workers} cores")
    print(f"sweep of {points:,} points: {cost}")
    in_time, in_cpu = cost.wall_s / implied_s, cost.cpu_s / workers / implied_s
    print(f"  {in_time:.2f} × in time, {in_cpu:.2f} × in CPU")
    print(f"the same again, all reused: {cosim('sweep study.toml --out sweep')}")
    report("sweep")


def report(folder: str) -> None:
    cost = cosim(f"report {folder} --out {folder}.html")
    print(f"report on {folder}: {cost}; {Path(f'{folder}.html').stat().st_size / 1e6:.1f} MB page")


def reports() -> None:
    for epochs in (1000, 100_000):
        cosim(
            f"run --manager lowpower --limit-c 68 --duration-s {epochs / 1e3} --out {epochs}-epochs"
        )
        report(f"{epochs}-epochs")
    print(
        f"floorplan of 64 cores, 16 layers: {cosim('floorplan --cores 64 --layers 16 --out chip')}"
    )
    print(f"run on it: {cosim('run --platform chip --manager lowpower --out 64-cores')}")
    report("64-cores")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["sweep", "reports"])
    parser.add_argument("--points", type=int, default=10_000, help="a multiple of 100")
    parser.add_argument("--workers", type=int, default=local_cores())
    given = parser.parse_args()
    with TemporaryDirectory() as scratch, chdir(scratch):
        if given.only != "reports":
            sweep(given.points, given.workers)
        if given.only != "sweep":
            reports()


if __name__ == "__main__":
    main()
