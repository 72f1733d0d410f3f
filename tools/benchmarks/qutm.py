"""3QUTM over several seeds: against CoreMemDTM on held-out programs, and its training."""

import argparse
import shutil
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import Any, get_args

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from cosim.errors import CosimError
from cosim.managers.api import Manager
from cosim.managers.qutm.manager import Qutm
from cosim.managers.qutm.policy import Form
from cosim.platform import LOW_POWER_COSTS
from cosim_adapters.policy_file import POLICY_FILE, read_policy
from cosim_replay import starts
from cosim_replay.experiment import Experiment, prepare
from cosim_replay.gym.envs import ThermalVectorEnv
from cosim_replay.managers import NamedManager, build_manager
from cosim_replay.options import Options
from cosim_replay.policies import SHIPPED_PLATFORMS, shipped_path
from cosim_replay.runs import simulate
from cosim_replay.settling import settle_batch
from cosim_replay.simulation import Point
from cosim_replay.summary import summarise
from cosim_replay.training.folder import CURVE_FILE
from cosim_replay.training.train import train_3qutm
from trace_samples.workloads import names_in

FORMS: tuple[Form, ...] = get_args(Form)
SMALL, LARGE = SHIPPED_PLATFORMS
LIMITS_C = (65.0, 70.0, 75.0)
REFERENCE, OTHERS = "coremem", ("coremem:form=compared", "fixed")

# A transition of 16 cores holds four times as much, so a smaller minibatch does.
LARGE_SETTINGS: dict[str, Any] = {"platform": LARGE, "minibatch": 64}
AFRESH_LPM = "3qutm"
CONVERGED_WITHIN = 0.03  # of the best reward of the training afresh


def place(folder: Path, form: Form, platform: str, lpm: str, seed: int) -> Path:
    return folder / f"{form}-{platform}-{lpm}-{seed}"


def train(folder: Path, seeds: Sequence[int], rounds: int | None = None) -> None:
    """Train each policy that `folder` lacks."""
    for seed, form, lpm in product(seeds, FORMS, LOW_POWER_COSTS):
        jobs: dict[str, dict[str, Any]] = {SMALL: {}}
        jobs[LARGE] = LARGE_SETTINGS | {"fine_tune": place(folder, form, SMALL, lpm, seed)}
        jobs |= {"afresh": LARGE_SETTINGS} if lpm == AFRESH_LPM else {}
        for name, changes in jobs.items():
            if not ((out := place(folder, form, name, lpm, seed)) / CURVE_FILE).exists():
                given: dict[str, Any] = changes | {"form": form, "lpm": lpm, "seed": seed}
                given |= {"rounds": rounds} if rounds and form == "extended" else {}
                train_3qutm(out, overwrite=True, checkpoint_s=np.inf, **given)


def ship(folder: Path) -> None:
    for form, platform, lpm in product(FORMS, SHIPPED_PLATFORMS, LOW_POWER_COSTS):
        trained = place(folder, form, platform, lpm, 0) / POLICY_FILE
        shutil.copyfile(trained, shipped_path(platform, lpm, form))


def spread(values: "pd.Series[float]") -> str:
    return f"{values.mean():.2f}" + (f" ± {values.std():.2f}" if len(values) > 1 else "")


def report_training(folder: Path, seeds: Sequence[int]) -> None:
    rows = []
    for form, seed in product(FORMS, seeds):
        small, tuned, afresh = (
            pd.read_parquet(place(folder, form, name, AFRESH_LPM, seed) / CURVE_FILE)
            for name in (SMALL, LARGE, "afresh")
        )
        aim = afresh.reward.max() - CONVERGED_WITHIN
        row = {"form": form, "4 cores, CPU s": small.cpu_s.max()}
        for name, curve in {"fine-tuned": tuned, "afresh": afresh}.items():
            reached = curve.updates[curve.reward >= aim]
            row[f"{name}: updates"] = reached.min() if len(reached) else np.inf
            row[f"{name}: best reward"] = curve.reward.max()
            row[f"{name}: mean reward"] = curve.reward.mean()
        rows.append(row | {"sooner": row["fine-tuned: updates"] < row["afresh: updates"]})
    table = pd.DataFrame(rows)
    print(f"\nTraining, and updates on 16 cores until within {CONVERGED_WITHIN} of the best afresh")
    print(table.round(3).to_string(index=False))
    print("Medians", table.groupby("form").median().round(2).to_string(), sep="\n")


def suites(recordings: Sequence[Path]) -> Iterator[tuple[str, list[Experiment]]]:
    sources = {
        "held-out kernels": names_in("held-out", 4),
        "held-out kernels ": names_in("held-out", 16),
        "recordings": list(map(str, recordings)),
    }
    for (name, workloads), lpm in product(sources.items(), LOW_POWER_COSTS):
        experiments = []
        for workload in workloads:
            try:
                experiments.append(prepare(workload, Options(lpm=lpm, start="warm")))
            except CosimError as fault:
                print(f"left out: {fault}")
        if experiments:
            yield name.strip(), experiments


def measure(first: Experiment, points: list[Point], manager: Manager, settle: bool) -> pd.DataFrame:
    simulation = simulate(first, manager, points)
    simulation.finish(manager)
    runs = [summarise(simulation, index, "") for index in range(len(points))]
    table = pd.DataFrame(
        [(run.mean_response_s, run.energy_j, run.peak_c - run.limit_c) for run in runs],
        columns=["time", "energy", "over"],
    )
    table["sustained"] = table["settled over"] = np.nan
    if settle:
        settled = settle_batch(first.chip, points, NamedManager("", manager), windows=6)
        table["sustained"] = [run.sustained_response_s or np.nan for run in settled]
        table["settled over"] = [
            (run.settled_peak_c or np.inf) - point.limit_c
            for run, point in zip(settled, points, strict=True)
        ]
    return table


def report_comparison(folder: Path, seeds: Sequence[int], recordings: Sequence[Path]) -> None:
    for name, experiments in suites(recordings):
        first, settle = experiments[0], name != "recordings"
        platform, lpm = first.chip.platform.name, first.chip.platform.memory.low_power.name
        points = [
            experiment.point(limit_c)
            for experiment, limit_c in product(experiments, LIMITS_C)
            if starts.steady_peak_range_c(experiment.chip, experiment.workload)[1] > limit_c
        ]
        managers = [(text, build_manager(text, first)) for text in (REFERENCE, *OTHERS)]
        for form, seed in product(FORMS, seeds):
            policy = read_policy(place(folder, form, platform, lpm, seed))
            managers.append((f"3qutm:form={form}", Qutm(policy)))
            managers += [("3qutm:guard=false", Qutm(policy, False))] * (form == "extended")
        rows, reference = [], None
        for text, manager in managers:
            try:
                table = measure(first, points, manager, settle and "guard" not in text)
            except CosimError as fault:
                print(f"{text}: {fault}")
                continue
            reference = table if reference is None else reference
            saved = 100 * (1 - table / reference).mean()
            rows.append(
                {
                    "manager": text,
                    "time saved, %": saved["time"],
                    "energy saved, %": saved["energy"],
                    "worst over, K": table["over"].max(),
                    "sustained saved, %": saved["sustained"],
                    "worst settled over, K": table["settled over"].max(),
                }
            )
        print(f"\n{name} on {platform}, costs {lpm}: {len(points)} cases in which the limit binds")
        by_manager = pd.DataFrame(rows).groupby("manager", sort=False)
        summary = by_manager.agg(spread)
        summary["worst seed's over, K"] = by_manager["worst over, K"].max().round(2)
        print(summary.to_string(), flush=True)


def report_obstacles(workload: str = "heldout-mixed", limit_c: float = 70.0) -> None:
    """What holds the paper's form back: its 16 banks, and its reward."""
    large = prepare(f"{workload}-16", Options(lpm="3qutm"))
    print(f"\nSteady peak of {workload}-16 with the layer at the board asleep, costs 3qutm")
    ghz, asleep = np.array([1.0, 2.0, 4.0]), np.tile(np.arange(128) < 16, (3, 1))
    peaks_c = starts.steady_states(large.chip, large.workload, ghz, asleep).temperature_c.max(1)
    print(", ".join(f"{f:g} GHz: {c:.1f} °C" for f, c in zip(ghz, peaks_c, strict=True)))

    classes = read_policy(shipped_path(SMALL, "3qutm", "paper")).classes
    actions = np.array([[level] * 4 + [memory] for level, memory in product(range(16), range(25))])
    options: dict[str, Any] = {"lpm": "3qutm", "limit_c": limit_c, "duration_s": 0.2}
    env = ThermalVectorEnv(len(actions), workload, "paper", classes=classes, **options)
    env.reset(seed=0)
    table = pd.DataFrame({"level": actions[:, 0], "memory action": actions[:, -1]})
    table["reward"] = np.mean([env.step(actions)[1] for _ in range(200)], axis=0)
    runs = env.simulation.state.runs
    table["instructions"], table["peak"] = runs["instructions"] / 1e6, runs["highest_c"]
    safe = table[table.peak <= limit_c]
    print(f"Fixed actions that keep {limit_c:g} °C on {workload}: the best paid, and the fastest")
    print(safe.loc[[safe.reward.idxmax(), safe.instructions.idxmax()]].round(2).to_string())


def main() -> None:
    parts = ("training", "comparison")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the policies; those in it are reused")
    parser.add_argument("--recordings", type=Path, nargs="*", default=[], help="16-core results")
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    parser.add_argument("--rounds", type=int, help="of the extended form, in place of its default")
    parser.add_argument("--only", choices=parts, nargs="+", default=parts)
    parser.add_argument("--ship", action="store_true", help="make seed 0 the shipped policies")
    given = parser.parse_args()
    with threadpool_limits(1):
        train(given.folder, given.seeds, given.rounds)
        if given.ship:
            ship(given.folder)
        if "training" in given.only:
            report_training(given.folder, given.seeds)
        if "comparison" in given.only:
            report_comparison(given.folder, given.seeds, given.recordings)
            report_obstacles()


if __name__ == "__main__":
    main()
