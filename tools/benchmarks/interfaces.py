"""Every command and its Python counterpart: with empty caches, warm, and at ten times the size."""

import argparse
import logging
import os
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import chdir
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any

import pandas as pd
from threadpoolctl import threadpool_limits

import cosim_replay as api
from benchmarks.bpi_chips import mesh, random_loads, simulate, spoil
from benchmarks.measuring import COSIM, Row, best_launch, cpu_s, launch, print_table
from benchmarks.synthetic import stack_flags, stack_power_w
from cosim.arrays import Floats
from cosim.thermal.layouts import cores_on_memory
from cosim.thermal.stack import Grid
from cosim_adapters.live.install import install
from cosim_adapters.sniper.folder import read_recording
from cosim_replay import bpi
from cosim_replay.hotspot import hotspot
from cosim_replay.live.export import export_policy

SAMPLE = Path(__file__).resolve().parents[2] / "tests/data/mix-live"
GYM = """
import cosim_replay
env = cosim_replay.ThermalEnv(duration_s=1000)
env.reset(seed=0)
for _ in range({}):
    env.step(env.action_space.sample())
"""


@dataclass(frozen=True)
class Case:
    label: str
    command: list[object]
    call: Callable[[], object] | None = None


def case(
    label: str, name: str, function: Callable[..., object], *given: Any, **options: Any
) -> Case:
    """A command whose arguments and flags are those of `function`."""
    options |= {"overwrite": True} if "out" in options or name == "convert" else {}
    words = [COSIM, *name.split(), *given]
    for key, value in options.items():
        words += [f"--{key.replace('_', '-')}", *[value] * (value is not True)]
    return Case(f"`{name}`{label}", words, partial(function, *given, **options))


def usual_cases() -> Iterator[Case]:
    yield Case("`--help`", [COSIM, "--help"])
    yield case("", "list", api.available)
    yield case("", "run", api.run)
    yield case(" under `horizon`", "run", api.run, manager="horizon", limit_c=70)
    yield case("", "comet export", export_policy, out="qutm.h")
    for name in ("tree/run-sniper", "tree/scripts/memTherm_core.py"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).touch()
    yield case("", "comet install", install, "tree", overwrite=True)
    yield case("", "bpi schedule", bpi.calibration_schedule, 4)
    yield from sized_cases(1, SAMPLE)


def sized_cases(scale: int, recording: Path) -> Iterator[Case]:
    epochs, rounds, points = 10_000 * scale, scale, 100 * scale
    run = {"manager": "lowpower", "limit_c": 68, "duration_s": epochs / 1000}
    yield case(f", {epochs:,} epochs written", "run", api.run, "heldout-mixed", **run, out="run")
    yield case(" of that run", "report", api.report, "run", out="run.html")
    rivals = {"limit_c": 68, "duration_s": 0.4 * scale}
    yield case(f", {400 * scale:,} epochs", "compare", api.compare, "heldout-mixed", **rivals)
    grid = f"limit_c = {{from = 66, to = 75}}\nseed = {{from = 1, to = {points // 10}}}"
    Path("study.toml").write_text(f'manager = "ondemand"\nduration_s = 1\n[grid]\n{grid}\n')
    yield case(f", {points:,} runs of 1 s", "sweep", api.sweep, "study.toml", out="all", workers=1)
    yield case(" of that sweep", "report", api.report, "all", out="all.html")
    yield case(f", rounds: {rounds}", "train 3qutm", api.train_3qutm, out="policy", rounds=rounds)
    steps = GYM.format(1000 * scale)
    label = f"Gymnasium, {1000 * scale:,} steps"
    yield Case(label, [sys.executable, "-c", steps], lambda: exec(steps))

    layers = 2 * scale
    size = {"cores": f"{2 * scale}x2", "banks": "4x4", "layers": layers}
    label = f", {4 * scale} cores, {layers} layers"
    yield case(label, "floorplan", api.floorplan, **size, out="chip")
    yield from recording_cases(recording)
    yield from trace_cases(scale)
    yield from bpi_cases(random_loads(4, 28 * scale, 100, seed=1), noise_k=0.1)
    if scale > 1:
        yield from bpi_cases(bpi.calibration_schedule(4 * scale).sampled(1.0), noise_k=0.0)


def recording_cases(folder: Path) -> Iterator[Case]:
    label = f", folder of {len(read_recording(folder).instructions):,} intervals"
    yield case(label, "validate", api.validate, folder, folder)
    yield case(label, "convert", api.convert, folder, "workload.parquet")


def trace_cases(scale: int) -> Iterator[Case]:
    for side, rows in sorted({(16, 2000 * scale), (round(16 * scale**0.5), 2000)}):
        stack, folder = cores_on_memory(grid=Grid(side, side)), Path(f"{side}-{rows}").resolve()
        flags = [*stack_flags(stack, stack_power_w(stack, rows), folder), "-o", "heat.ttrace"]
        label = f"`hotspot`, {side}×{side}, {rows:,} rows"
        yield Case(label, [COSIM, "hotspot", *flags], partial(hotspot, flags))
        if side == 16:
            yield case(", that trace", "convert", api.convert, folder / "power.ptrace", "power.csv")


def bpi_cases(loads: Floats, noise_k: float) -> Iterator[Case]:
    cores = loads.shape[1]
    log = spoil(simulate(mesh(cores // 4, 4), loads), seed=1, noise_k=noise_k)
    table = pd.DataFrame(log.temperature_c, columns=list(log.sensors))
    table.assign(time_s=log.time_s, total_power_w=log.total_w).round(3).to_csv(
        "log.csv", index=False
    )

    def fit(log: str, out: str, overwrite: bool) -> None:
        bpi.save_model(bpi.fit(log), out, overwrite=overwrite)

    def estimate(model: str, log: str, out: str, overwrite: bool) -> None:
        read = bpi.read_log(log)
        bpi.save_estimate(bpi.estimate(bpi.load_model(model), read), read, out, overwrite=overwrite)

    yield case(f", {cores} cores, {len(log):,} rows", "bpi fit", fit, "log.csv", out="model")
    yield case(" of that log", "bpi estimate", estimate, "model", "log.csv", out="watts.csv")


def warm(each: Case, calls: int) -> list[str | float]:
    usage = best_launch(each.command)
    if not each.call:
        return [usage.cpu_s, round(usage.peak_mb), ""]
    call_s = min(cpu_s(each.call) for _ in range(calls))
    return [usage.cpu_s, round(usage.peak_mb), call_s]


def cold_s(each: Case, scratch: str) -> float:
    cache = mkdtemp(dir=scratch)
    usage = launch(each.command, XDG_CACHE_HOME=cache)
    shutil.copytree(cache, os.environ["XDG_CACHE_HOME"], dirs_exist_ok=True)
    return usage.cpu_s


def usual_rows(scratch: str) -> Iterator[Row]:
    floor = best_launch([sys.executable, "-c", "import numpy, scipy.linalg"])
    yield "Floor: `import numpy, scipy.linalg`", "", floor.cpu_s, round(floor.peak_mb), ""
    for each in usual_cases():
        yield each.label, cold_s(each, scratch), *warm(each, calls=2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--recording", type=Path, default=SAMPLE, help="a long result folder")
    recording = parser.parse_args().recording.resolve()
    logging.getLogger("cosim").setLevel(logging.ERROR)
    with TemporaryDirectory() as scratch, chdir(scratch), threadpool_limits(1):
        os.environ["XDG_CACHE_HOME"] = f"{scratch}/cache"
        columns = ["Warm, s", "MB", "From Python, s"]
        print_table(["Command", "Empty caches, s", *columns], usual_rows(scratch))
        rows = ([each.label, *warm(each, calls=1)] for each in sized_cases(10, recording))
        print_table(["Ten times the size", *columns], rows)


if __name__ == "__main__":
    main()
