"""Tune the baselines on the training workloads, or report them on workloads that are held out."""

import argparse
import json
import subprocess
import sys
from collections.abc import Iterator, Sequence
from functools import cache, reduce
from itertools import product
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from benchmarks.measuring import Row, print_table
from cosim.arrays import Bools
from cosim.managers import tuned
from cosim.managers.baseline import Baseline
from cosim.platform import LOW_POWER_COSTS
from cosim_replay.experiment import Experiment, prepare
from cosim_replay.experiments.standings import standings
from cosim_replay.names import MANAGERS
from cosim_replay.options import Options
from cosim_replay.settling import MAX_WINDOWS
from trace_samples.workloads import names_in

OVERSHOOT_COST_PER_K = 0.5  # as a share of time: ten times what a kelvin of margin costs
_TUNING_WINDOWS = 2  # of settling; reports settle in full
_HOPELESS = 0.02  # a rival this far behind is spared the remaining workloads

_MARGINS_K = (-1.0, -0.5, -0.25, 0.0, 0.25, 0.5, 0.75, 1.0, 1.5, 2.0, 2.5, 3.0, 4.0, 6.0)
_BIASES = (0.0, 0.1, 0.3, 1.0, 3.0)
LADDERS: dict[str, dict[str, Sequence[Any]]] = {
    "coremem": {
        "margin_k": _MARGINS_K,
        "core_gap_k": (0.0, 2.5, 5.0, 7.5, 10.0, 12.5, 15.0),
        "trigger_k": (0.5, 1.0, 2.0, 4.0, 8.0, 16.0),
        "window": (1, 2, 5, 10),
        "step_k": (0.1, 0.25, 0.5, 1.0, 2.0),
        "step_share": (0.015, 0.03, 0.06, 0.125, 0.25, 0.5, 1.0),
        "unit": ("channel", "bank"),
    },
    "fastcool": {
        "margin_k": _MARGINS_K,
        "step_k": (0.1, 0.25, 0.5, 1.0, 2.0),
        "release_k": (0.0, 0.25, 0.5, 1.0, 2.0),
        "min_accesses_per_ms": (0.0, 16_000.0),
        "max_delay": (0.8415, 100.0),
    },
    "tpava": {
        "base_margin_k": (-8.0, -4.0, -2.0, -1.0, 0.0, 1.0, 2.0),
        "trip_k": _MARGINS_K,
        "release_k": (0.0, 0.25, 0.5, 1.0, 2.0),
        "step_levels": (1, 2, 4, 8),
    },
    "fbtm": {
        "sleep_share": (0.0, 0.025, 0.05, 0.1, 0.15, 0.2, 0.3, 0.5, 0.75, 1.0),
        "board_bias": _BIASES,
        "margin_k": _MARGINS_K,
        "cool_k": (0.5, 1.0, 2.0, 4.0, 8.0),
        "step_ghz": (0.1, 0.2, 0.4, 0.8),
    },
    "dca-dvfs": {"margin_k": (0.0, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0), "board_bias": (1.0, 3.0)},
    "tsp": {"margin_k": _MARGINS_K},
}
# These cannot hold 16 cores under any of the limits, and do not feel the low-power costs.
CORES_ONLY = ("tpava", "tsp")

Places: TypeAlias = tuple[int, ...]  # on each of a manager's ladders


class Case(NamedTuple):
    workload: str
    platform: str | None
    lpm: str


@cache
def _experiment(case: Case) -> Experiment:
    return prepare(case.workload, Options(platform=case.platform, lpm=case.lpm, start="warm"))


def measure(case: Case, manager: str, windows: int = MAX_WINDOWS) -> pd.DataFrame:
    """A row per limit: sustained time and energy, and the overshoot in the run or once settled."""
    return standings(_experiment(case), manager, windows=windows).assign(**case._asdict())


def _baseline(name: str) -> type[Baseline]:
    found: type[Baseline] = resolve_name(MANAGERS[name].factory)
    return found


def _search(
    name: str, cases: list[Case], guesses: list[dict[str, Any]], tries: int
) -> dict[str, Any]:
    """Climb from the best guess, moving one or two parameters along their ladders at a time."""
    ladders, rng = LADDERS[name], np.random.default_rng(0)

    def values(places: Places) -> dict[str, Any]:
        return {key: ladders[key][at] for key, at in zip(ladders, places, strict=True)}

    @cache
    def cost(places: Places, case: Case) -> float:
        text = ",".join(f"{key}={value}" for key, value in values(places).items())
        rows = measure(case, f"{name}:{text}", windows=_TUNING_WINDOWS)
        time = np.log(rows["sustained_response_s"].fillna(np.inf))
        each = time + OVERSHOOT_COST_PER_K * rows["over_k"]
        return float(each.where(_frequency_suffices(case) | (name not in CORES_ONLY), 0).mean())

    def better(best: Places, rival: Places) -> Places:
        lead = 0.0
        for case in cases:
            lead += cost(best, case) - cost(rival, case)
            if lead < -_HOPELESS:
                break
        return rival if lead > 0 else best

    starts = [tuple(ladders[key].index(guess[key]) for key in ladders) for guess in guesses]
    best, tried = reduce(better, starts), set(starts)
    last = np.array(list(map(len, ladders.values()))) - 1
    for _ in range(50 * tries):
        moves = np.zeros(len(best), int)
        moves[rng.integers(len(best), size=2)] = rng.choice([-2, -1, -1, 0, 1, 1, 2], 2)
        if len(tried) < tries:
            tried.add(rival := tuple(np.clip(best + moves, 0, last).tolist()))
            best = better(best, rival)
    before, after = (np.mean([cost(at, case) for case in cases]) for at in (starts[0], best))
    print(name, *cases[0][1:], f"cost {before:.3f} → {after:.3f}", values(best), flush=True)
    return values(best)


@cache
def _frequency_suffices(case: Case) -> Bools:
    """For each limit, whether the lowest frequency keeps it with every bank awake."""
    return np.asarray(measure(case, "fixed:ghz=1")["over_k"] == 0)


def tune(names: Sequence[str], tries_per_parameter: int) -> None:
    """Rewrite the defaults. Each search starts from the untuned values and all earlier results."""
    table = dict(tuned.TUNED)
    for name in names:
        guesses = [_baseline(name).untuned(), *table.get(name, {}).values()]
        table[name] = {}
        targets = list(product((4, 16), LOW_POWER_COSTS))
        for cores, lpm in targets[:1] if name in CORES_ONLY else targets:
            platform = f"3d-{cores}core"
            workloads = ["synthetic-mix:seed=1", *names_in("training", cores)]
            cases = [Case(workload, platform, lpm) for workload in workloads]
            guesses.append(_search(name, cases, guesses, tries_per_parameter * len(LADDERS[name])))
            table[name][f"{platform} {lpm}"] = guesses[-1]
        path = Path(tuned.__file__)
        head = path.read_text().partition(" = ")[0]
        path.write_text(f"{head} = {json.dumps(table)}\n")
        subprocess.run([sys.executable, "-m", "ruff", "format", "-q", path], check=True)


def _forms(names: Sequence[str]) -> Iterator[str]:
    for name in names:
        yield name
        if _baseline(name).stand_in:
            yield f"{name}:form=compared"


def _rows(names: Sequence[str], groups: list[list[Case]]) -> Iterator[Row]:
    rivals = [pd.concat(measure(case, "best-static") for case in cases) for cases in groups]
    for manager in ("best-static", *_forms(names)):
        cells = []
        for cases, rival in zip(groups, rivals, strict=True):
            rows = rival
            if manager != "best-static":
                rows = pd.concat(measure(case, manager) for case in cases)
            time, energy = (
                np.exp(np.log(rows[key].to_numpy() / rival[key].to_numpy()).mean())
                for key in ("sustained_response_s", "sustained_energy_j")
            )
            over_k = rows["over_k"]
            cells.append(f"{time:.3f} / {energy:.3f} / {over_k.max():.2f} ({(over_k > 0).sum()})")
        yield f"`{manager}`", *cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=["tune", "report"])
    parser.add_argument("--manager", action="append", choices=list(LADDERS))
    parser.add_argument("--tries", type=int, default=8, help="for each parameter, in tuning")
    parser.add_argument("--recordings", nargs="+", default=[], help="result folders, to report on")
    given = parser.parse_args()
    names = given.manager or list(LADDERS)
    if given.job == "tune":
        tune(names, given.tries)
        return
    groups = {f"{cores} cores": names_in("held-out", cores) for cores in (4, 16)}
    groups |= {"Recordings": given.recordings} if given.recordings else {}
    for lpm in LOW_POWER_COSTS:
        cases = [[Case(workload, None, lpm) for workload in group] for group in groups.values()]
        print_table([f"`--lpm {lpm}`", *groups], _rows(names, cases))


if __name__ == "__main__":
    main()
