"""The cost of a closed-loop epoch against the floor, on each interface and on larger chips."""

import argparse
import os
import time
from collections.abc import Callable, Iterator
from contextlib import chdir
from functools import partial
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import get_args

import numpy as np
from threadpoolctl import threadpool_limits

import cosim_replay
from benchmarks.measuring import COSIM, Row, cpu_s, floor_s, launch, print_table
from cosim.thermal.stack import Block
from cosim_adapters.hotspot.floorplans import floorplan_text
from cosim_replay.gym.envs import Interface, ThermalEnv, ThermalVectorEnv
from cosim_replay.sweeps.workers import local_cores

BATCH = 256
CHIPS = (
    "cores=4",
    "cores=16",
    "cores=36",
    "grid=32",
    "cores=64,layers=16",
    "cores=64,banks=8x8,grid=16",
    "kind=2.5d,cores=36",
    "subcore=core.flp",
)
# A synthetic core without symmetry: left, bottom, width and height in mm.
CORE_PARTS = [(0, 0, 3.4, 1.4), (0, 1.4, 1, 1), (1, 1.4, 0.6, 1), (1.6, 1.4, 0.6, 1)]
CORE_PARTS += [(2.2, 1.4, 1.2, 1), (0, 2.4, 1.2, 1), (1.2, 2.4, 1.4, 1), (2.6, 2.4, 0.8, 1)]


def per_epoch_s(epochs: int, job: Callable[[], object]) -> Callable[[], float]:
    return lambda: cpu_s(job) / epochs


def stepping(env: ThermalEnv | ThermalVectorEnv, runs: int) -> Callable[[], float]:
    """Under random actions; a vector environment also resets."""
    env.reset(seed=0)
    env.action_space.seed(0)
    actions = cycle([env.action_space.sample() for _ in range(16)])
    return lambda: cpu_s(lambda: env.step(next(actions)), 300) / runs


def interface_rows() -> Iterator[Row]:
    run, limits_c = cosim_replay.run, np.linspace(65, 75, BATCH)
    written = partial(run, duration_s=100, out="run", overwrite=True)
    batch = partial(cosim_replay.run_batch, limit_c=limits_c, duration_s=1)
    measures = {
        "Floor": floor_s,
        "One run, with Parquet results and plot": per_epoch_s(100_000, written),
        "One run, summary only": per_epoch_s(50_000, partial(run, duration_s=50, history=False)),
        f"Each of a batch of {BATCH}": per_epoch_s(BATCH * 1000, batch),
    }
    for name in get_args(Interface):
        single, vector = ThermalEnv(None, name, duration_s=1e3), ThermalVectorEnv(BATCH, None, name)
        measures[f"Gymnasium, `{name}`"] = stepping(single, 1)
        measures[f"The same, each of {BATCH}, `{name}`"] = stepping(vector, BATCH)
    # In turns, so that a drifting machine affects all alike. The first turn warms up.
    turns = [[measure() for measure in measures.values()] for _ in range(4)]
    costs_s = dict(zip(measures, np.median(turns[1:], axis=0), strict=True))

    long = launch([COSIM, "run", "--duration-s", 1000, "--out", "long"])
    costs_s[f"`cosim run` of a million epochs, in {long.peak_mb:.0f} MB"] = long.cpu_s / 1e6
    grid = {"limit_c": list(range(66, 76)), "seed": list(range(500))}
    began_s = time.perf_counter()
    cosim_replay.sweep({"manager": "ondemand", "duration_s": 1, "grid": grid}, "sweep")
    core_s = (time.perf_counter() - began_s) * local_cores()
    costs_s[f"A sweep of 5,000 runs: wall time × {local_cores()} cores"] = core_s / 5e6
    for label, cost_s in costs_s.items():
        yield label, cost_s * 1e6, cost_s / costs_s["Floor"]


def chip_rows() -> Iterator[Row]:
    parts = enumerate(np.divide(CORE_PARTS, 1e3).tolist())
    Path("core.flp").write_text(floorplan_text([Block(f"P{n}", *m) for n, m in parts]))
    launch([COSIM, "run", "--epoch-ms", 2])  # compiles, but builds none of these models
    for keys in CHIPS:
        platform = f"3d-4core:{keys}"
        first = launch([COSIM, "run", "--platform", platform])
        run = partial(cosim_replay.run, platform=platform, history=False)
        result = run()
        epoch_s = min(cpu_s(partial(run, duration_s=5)) for _ in range(2)) / 5000
        blocks, states = len(result.platform.blocks), result.summary.thermal_states
        size = f"`{keys}`", blocks, states
        yield (
            *size,
            first.cpu_s,
            round(first.peak_mb),
            epoch_s * 1e6,
            epoch_s / floor_s(blocks, states),
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["interfaces", "chips"])
    only = parser.parse_args().only
    with TemporaryDirectory() as scratch, chdir(scratch), threadpool_limits(1):
        os.environ["XDG_CACHE_HOME"] = f"{scratch}/cache"
        if only != "interfaces":
            header = ["Chip", "Blocks", "States", "First run, s", "MB", "µs an epoch", "× floor"]
            print_table(header, chip_rows())
        if only != "chips":
            print_table(["Case", "µs an epoch", "× floor"], interface_rows())


if __name__ == "__main__":
    main()
