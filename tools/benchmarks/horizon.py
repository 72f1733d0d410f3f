"""`horizon` against its rivals and the optimum, with a wrong model or noise, blind, and on EDP."""

import argparse
import os
from dataclasses import replace
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.bpi_chips import Shuffler
from cosim.managers.horizon.manager import Horizon
from cosim.platform import LOW_POWER_COSTS, Platform
from cosim.platforms import named_platform
from cosim.thermal.stack import Material
from cosim_replay import bpi, run
from cosim_replay.chip import build_chip
from cosim_replay.experiment import prepare
from cosim_replay.experiments.rivals import FREE_HORIZON, held_out, slowdowns
from cosim_replay.experiments.scope import Scope, find_recordings
from cosim_replay.experiments.standings import LIMITS_C, standings
from cosim_replay.horizon import horizon
from cosim_replay.options import Options
from cosim_replay.planning.plans import sleepers
from trace_samples.workloads import names_in

CELL = ["group", "workload", "lpm", "limit_c"]


def judge(table: pd.DataFrame) -> pd.DataFrame:
    """A row per cell of the `managers` experiment. Losses are shares of the unmanaged time."""
    rows = []
    for cell, runs in slowdowns(table, *CELL).groupby(CELL, sort=False):
        runs = runs.set_index("manager")
        loss, kept = runs["slowdown"] - 1, runs["over_k"] == 0
        rivals = loss[kept].drop(["horizon", FREE_HORIZON, "optimum"], errors="ignore")
        row = dict(zip(CELL, cell, strict=True)) | {"over_k": runs["over_k"]["horizon"]}
        row |= {"rival": rivals.idxmin() if len(rivals) else None, "rival_loss": rivals.min()}
        row |= {"loss": loss["horizon"], "free_loss": loss[FREE_HORIZON]}
        row |= {"best_loss": loss[kept].min(), "coremem_loss": loss.get("coremem", np.nan)}
        rows.append(row)
    return pd.DataFrame(rows)


def print_judgement(table: pd.DataFrame) -> None:
    cells = judge(table)
    for prefix in ("", "free_"):
        loss, rival = cells[f"{prefix}loss"], cells["rival_loss"]
        # Matching allows for 0.1 % of rounding in the settling.
        cells[f"{prefix}halves"] = loss <= rival.where(rival < 0.01, rival / 2) + 1e-3
        cells[f"{prefix}near_best"] = (1 + loss) <= 1.03 * (1 + cells["best_loss"])
        cells[f"{prefix}beats"] = loss <= rival + 1e-3
    cells["keeps"] = cells["over_k"] == 0
    cells["gain"] = (1 - (1 + cells["loss"]) / (1 + cells["coremem_loss"])).where(
        cells["limit_c"] == 65
    )
    feasible = cells[cells["best_loss"].notna()]
    counts = [
        "keeps",
        "beats",
        "free_beats",
        "halves",
        "free_halves",
        "near_best",
        "free_near_best",
    ]
    groups = feasible.groupby(["group", "lpm"], sort=False)
    summary = groups[counts].sum().assign(cells=groups.size(), over_k=groups["over_k"].max())
    means = groups[["loss", "free_loss", "rival_loss", "best_loss", "gain"]].mean()
    print(summary.join(means).round(3).to_string(), end="\n\n")

    print("| Workload | Costs | " + " | ".join(f"{limit:g} °C" for limit in LIMITS_C) + " |")
    print("|---" * (2 + len(LIMITS_C)) + "|")
    for (workload, lpm), rows in cells.groupby(["workload", "lpm"], sort=False):
        print(f"| {workload} | {lpm} | {' | '.join(map(_describe, rows.to_dict('records')))} |")


def _describe(cell: dict[object, float]) -> str:
    if np.isnan(cell["best_loss"]):
        return "nothing keeps it"
    loss, free, rival, best = (
        f"{100 * cell[key]:z.1f}" for key in ("loss", "free_loss", "rival_loss", "best_loss")
    )
    over = f", **{cell['over_k']:.2f} K over**" if cell["over_k"] else ""
    against = f"{rival} {cell['rival']}" if isinstance(cell["rival"], str) else "no rival"
    return f"{loss} ({free}) / {against} / {best}{over}"


def misjudged(platform: Platform, conduction: float, capacity: float) -> Platform:
    """The platform with its conductances and heat capacities off by these factors."""

    def wrong(material: Material) -> Material:
        return Material(material.conductivity_w_mk * conduction, material.heat_capacity_j_m3k)

    stacks = []
    for stack in platform.stacks:
        spreader, sink = stack.package.spreader, stack.package.sink
        package = replace(
            stack.package,
            spreader=replace(spreader, material=wrong(spreader.material)),
            sink=replace(sink, material=wrong(sink.material)),
            convection_k_w=stack.package.convection_k_w / conduction,
        )
        layers = tuple(replace(layer, material=wrong(layer.material)) for layer in stack.layers)
        factor = stack.capacity_factor * capacity
        stacks.append(replace(stack, layers=layers, package=package, capacity_factor=factor))
    return replace(platform, stacks=tuple(stacks))


def handicapped(workload: str, lpm: str) -> pd.DataFrame:
    options = Options(lpm=lpm, epoch_ms=1.0, start="warm")
    exact = prepare(workload, options)
    noisy = prepare(workload, replace(options, sensors="noise_k=0.5"))
    if lpm != "comet" and not sleepers(exact.chip, exact.workload):
        return pd.DataFrame()
    coolest = f"fixed:ghz=1{',asleep=all' * bool(sleepers(exact.chip, exact.workload))}"
    limits_c = standings(exact, coolest, windows=1).query("over_k == 0")["limit_c"].tolist()
    if not limits_c:
        return pd.DataFrame()
    tables = {"0.5 K noise": standings(noisy, "horizon", limits_c)}
    for name, factor in (("model 10 % too cool", 1.1), ("model 10 % too hot", 0.9)):
        model = build_chip(misjudged(exact.chip.platform, factor, factor)).thermal
        misled = Horizon(model=model)
        misled.decision_us = horizon(exact).decision_us
        tables[name] = standings(exact, misled, limits_c)
    return pd.concat(rows.assign(handicap=name) for name, rows in tables.items())


def print_robustness(scope: Scope) -> None:
    table = scope.gather(handicapped, product(held_out(scope), LOW_POWER_COSTS))
    over_k = table.groupby(["platform", "handicap"])["over_k"]
    print(over_k.agg(cells="size", worst_k="max", past=lambda k: (k > 0.25).sum()).round(2))
    print(table.query("over_k > 0.25")[["workload", "lpm", "limit_c", "handicap", "over_k"]])


def print_blind() -> None:
    """Identify a 2D chip from one ordinary run, and manage other workloads with that model."""
    ddr = named_platform("ddr")
    chip = replace(
        ddr, stacks=ddr.stacks[:1], memory=replace(ddr.memory, blocks=(), grid=(0, 0, 0))
    )
    shuffler = Shuffler(100, (1.0, 2.0, 3.0, 4.0), seed=0)
    logged = run(["fp", "fp"], shuffler, platform=chip, duration_s=20.0, start="ambient")
    with TemporaryDirectory() as scratch:
        bpi.save_model(bpi.fit(logged), path := Path(scratch, "model.safetensors"))
        for workload in ("mix", *names_in("held-out", 4)):
            experiment = prepare(workload, Options(chip))
            top_c = standings(experiment, "fixed", [200.0])["settled_peak_c"][0]
            limits_c = [45 + share * (top_c - 45) for share in (0.8, 0.6, 0.4)]
            true, blind = (
                standings(experiment, m, limits_c) for m in ("horizon", f"horizon:bpi={path}")
            )
            slower = blind["sustained_response_s"] / true["sustained_response_s"] - 1
            for limit_c, share, over_k in zip(limits_c, slower, blind["over_k"], strict=True):
                print(f"{workload:16} {limit_c:.1f} °C: {share:+.1%} time, {over_k:.2f} K over")


def print_edp() -> None:
    """The change in energy × delay from `fixed` at the top frequency."""

    def edp_js(workload: str, manager: str, lpm: str) -> float:
        summary = run(workload, manager, lpm=lpm).summary
        return summary.energy_j * summary.makespan_s

    workloads = ["fp", "mix", *names_in("training", 4), *names_in("held-out", 4)]
    for lpm, workload in product(LOW_POWER_COSTS, workloads):
        own_js = edp_js(workload, "horizon:objective=edp", lpm)
        print(f"{lpm:6} {workload:16} {own_js / edp_js(workload, 'fixed', lpm) - 1:+.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=["table", "robustness", "blind", "edp"])
    parser.add_argument("paths", nargs="*", help="the managers' summary.parquet, or recordings")
    given = parser.parse_args()
    if given.job == "table":
        print_judgement(pd.concat(map(pd.read_parquet, given.paths)))
    elif given.job == "robustness":
        print_robustness(Scope(recordings=find_recordings(given.paths), jobs=os.cpu_count() or 1))
    elif given.job == "blind":
        print_blind()
    else:
        print_edp()


if __name__ == "__main__":
    main()
