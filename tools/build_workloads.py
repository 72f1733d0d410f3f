"""Rebuild the bundled kernels from the folder of CoMeT runs that they were recorded in."""

import argparse
import math
from dataclasses import replace
from pathlib import Path

from cosim.platforms import named_platform
from cosim.workload.program import Task, Workload
from cosim_adapters.workload_file import write_workload
from cosim_replay import run
from cosim_replay.calibration import fit
from trace_samples.workloads import FOLDER, KERNELS

SHORTEST_S = 0.3


def kernel_workload(runs: Path, kernel: str) -> Workload:
    """The kernel's run at 2 GHz, fitted to its other runs alone and repeated for 300 ms."""
    base = runs / f"{kernel}-2.0GHz"
    # Only the 3D chip's runs count, and only one way of building each cache size.
    left_out = ("DDR", "3Dmem", "2_5D", "128k-4way", "policy")
    others = [
        folder
        for folder in sorted(runs.glob(f"{kernel}-*"))
        if folder != base and not folder.name.endswith(left_out)
    ]
    if not (runs / f"{base.name}-3D").is_dir():
        others.append(runs / "mix-2.0GHz")  # for its power
    fitted = fit(base, others)
    program = replace(fitted.tasks[0].program, name=kernel)
    origin = f"a small synthetic kernel simulated by CoMeT: {fitted.origin}"
    once = Workload(kernel, (Task(program),), named_platform("3d-4core"), origin)
    fastest_s = run(once, "fixed", history=False).summary.makespan_s
    return replace(once, tasks=(Task(program, math.ceil(SHORTEST_S / fastest_s)),))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path)
    parser.add_argument("--out", type=Path, default=FOLDER)
    parser.add_argument("--overwrite", action="store_true")
    given = parser.parse_args()
    for kernel in KERNELS:
        workload = kernel_workload(given.runs, kernel)
        write_workload(given.out / f"{kernel}.parquet", workload, overwrite=given.overwrite)
        task = workload.tasks[0]
        print(
            f"{kernel}: {task.repeats} × {task.program.slices} slices, {task.program.cache_kib} KiB"
        )


if __name__ == "__main__":
    main()
