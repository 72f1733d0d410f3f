"""The cost of a closed-loop epoch against the floor: two bare products of a 256-state model."""

import argparse
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from threadpoolctl import threadpool_limits

import cosim_replay


def floor_s() -> Callable[[], float]:
    rng = np.random.default_rng(0)
    into, out_of, power_w = rng.random((256, 132)), rng.random((132, 256)), rng.random(132)
    state, temperature = np.empty(256), np.empty(132)

    def measure() -> float:
        began_s = time.process_time()
        for _ in range(5000):
            np.dot(out_of, np.dot(into, power_w, out=state), out=temperature)
        return (time.process_time() - began_s) / 5000

    return measure


def per_epoch_s(job: Callable[[], int]) -> Callable[[], float]:
    """CPU time of a whole call, set-up and files included, over the epochs that it returns."""

    def measure() -> float:
        began_s = time.process_time()
        epochs = job()
        return (time.process_time() - began_s) / epochs

    return measure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", nargs="*")
    parser.add_argument("--platform", default="3d-4core")
    parser.add_argument("--manager", default="ondemand")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--memory", action="store_true", help="also run a million epochs")
    given = parser.parse_args()
    case = {"workload": given.workload, "manager": given.manager, "platform": given.platform}

    with TemporaryDirectory() as scratch, threadpool_limits(1):

        def written() -> int:
            out = Path(scratch, "run")
            return cosim_replay.run(**case, duration_s=200, out=out, overwrite=True).summary.epochs

        def unwritten() -> int:
            return cosim_replay.run(**case, duration_s=50, history=False).summary.epochs

        def batch() -> int:
            runs = cosim_replay.run_batch(**case, limit_c=np.linspace(65, 75, 256), duration_s=1)
            return sum(run.epochs for run in runs)

        measures = {
            "floor": floor_s(),
            "one run, with Parquet and plot": per_epoch_s(written),
            "one run, summary only": per_epoch_s(unwritten),
            "each of a batch of 256": per_epoch_s(batch),
        }
        # In turns, so that a drifting machine affects all alike. The first turn warms up.
        turns = [[measure() for measure in measures.values()] for _ in range(given.repeats + 1)]
        medians_s = np.median(turns[1:], axis=0)
        for name, cost_s in zip(measures, medians_s, strict=True):
            print(f"{name:32} {cost_s * 1e6:6.2f} µs  {cost_s / medians_s[0]:5.2f} × floor")

        if given.memory:
            command = [str(Path(sys.executable).with_name("cosim")), "run", *given.workload]
            command += ["--platform", given.platform, "--manager", given.manager]
            command += ["--duration-s", "1000", "--out", f"{scratch}/long"]
            began_s = time.perf_counter()
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
            peak_mb = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
            print(f"a million epochs: {time.perf_counter() - began_s:.1f} s, {peak_mb:.0f} MB")


if __name__ == "__main__":
    main()
