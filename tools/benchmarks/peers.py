"""A 1 ms step of the 3D stack in each simulator: its cost apart from start-up, and its error.

Errors are against the exact solution of the same network, from all of its eigenvectors.
"""

import argparse
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeAlias

import numpy as np
from scipy.linalg import eigh
from threadpoolctl import threadpool_limits

from benchmarks.ice import ice_transient
from benchmarks.measuring import COSIM, Row, add_peers, best_launch, cpu_s, floor_s, print_table
from benchmarks.synthetic import stack_flags, stack_power_w
from cosim.arrays import Floats
from cosim.thermal.epoch_model import build_epoch_model
from cosim.thermal.layouts import cores_on_memory
from cosim.thermal.network import build_network
from cosim.thermal.stack import Grid, Layer, Material, Plate, Stack
from cosim.units import ZERO_C_K
from cosim_adapters.hotspot.traces import read_trace

STEP_S, CHECKED_ROWS = 1e-3, 50
# From a stack, its power and the length of a row, to CPU seconds and the sources' temperatures.
Simulator: TypeAlias = Callable[[Stack, Floats, float], tuple[float, Floats]]


def exact_k(stack: Stack, match: str | None, power_w: Floats) -> Floats:
    network = build_network(stack, match)
    circuit = network.circuit
    lag_s, shapes = eigh(np.diag(circuit.capacity_j_k), circuit.conductance.dense())
    states, kept = [np.zeros(len(lag_s))], np.exp(-STEP_S / lag_s.clip(1e-30))
    for target in network.heating(power_w) @ shapes:
        states.append(target + (states[-1] - target) * kept)
    return stack.ambient_k + network.source_sensors(np.array(states[1:]) @ shapes.T)


def by_flags(
    command: list[object],
    stack: Stack,
    power_w: Floats,
    step_s: float,
    zero_k: float = 0.0,
    detailed: bool = False,
) -> tuple[float, Floats]:
    with TemporaryDirectory() as scratch:
        stack = replace(stack, detailed=stack.detailed or detailed)
        flags = stack_flags(stack, power_w, folder := Path(scratch), step_s)
        flags += ["-init_temp", str(stack.ambient_k), "-o", "heat.ttrace"]
        used_s = best_launch([*command, *flags], folder).cpu_s
        return used_s, zero_k + read_trace(folder / "heat.ttrace")[1]


def by_epoch_model(
    match: str | None, stack: Stack, power_w: Floats, step_s: float
) -> tuple[float, Floats]:
    """One step after the other, as in a closed loop."""
    sources_k = np.empty_like(power_w)

    def run() -> None:
        model = build_epoch_model([stack], step_s, match)
        state: Floats = np.zeros(model.states)
        for row, row_w in enumerate(power_w):
            sources_k[row] = model.temperature_k(state := model.step(state, row_w))

    return cpu_s(run), sources_k


def rows_of(
    stack: Stack, match: str | None, entries: Sequence[tuple[str, Simulator, int, int]]
) -> Iterator[Row]:
    """Each entry has the rows of its long run, and the steps that it takes for each row."""
    expected_k = exact_k(stack, match, stack_power_w(stack, CHECKED_ROWS))
    ours_s = None
    for label, simulator, rows, steps in entries:
        power_w = stack_power_w(stack, rows).repeat(steps, axis=0)
        short_s, found_k = simulator(stack, power_w[: CHECKED_ROWS * steps], STEP_S / steps)
        long_s, _ = simulator(stack, power_w, STEP_S / steps)
        row_s = (long_s - short_s) / (rows - CHECKED_ROWS)
        ours_s = ours_s or row_s
        start_s = round(max(short_s - CHECKED_ROWS * row_s, 0.0), 2)
        error_k = float(np.abs(found_k[steps - 1 :: steps] - expected_k).max())
        yield label, start_s, row_s * 1e6, row_s / ours_s, f"{error_k:.3f}"


def ours(match: str | None) -> list[tuple[str, Simulator, int, int]]:
    command: list[object] = [COSIM, "hotspot", *(["--match", match] if match else [])]
    return [
        ("cosim, the closed loop's model", partial(by_epoch_model, match), 200_000, 1),
        ("`cosim hotspot`", partial(by_flags, command), 50_000, 1),
    ]


def without_overhang(stack: Stack) -> Stack:
    """What 3D-ICE can hold exactly: no board, and copper of the chip's own size.

    HotSpot's rim conducts along the package's edges, so the package itself is only foil.
    """
    package, foil = stack.package, Plate(stack.width_m, 1e-6, Material(1.0, 1e6))
    copper = (
        Layer(stack.layers[-1].blocks, plate.thickness_m, plate.material)
        for plate in (package.spreader, package.sink)
    )
    package = replace(package, spreader=foil, sink=foil)
    return Stack((*stack.layers, *copper), package, grid=Grid(8, 8, "avg"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_peers(parser, "hotspot", "superlu", "comet", "ice")
    given, stack = parser.parse_args(), cores_on_memory()
    hotspots, ices = ours(None), ours("hotspot7")
    if given.hotspot:
        hotspots.append(("HotSpot 7", partial(by_flags, [given.hotspot]), 150, 1))
        detailed = partial(by_flags, [given.hotspot], detailed=True)
        hotspots.append(("The same, `-detailed_3D on`", detailed, 150, 1))
    if given.superlu:
        superlu = partial(by_flags, [given.superlu])
        hotspots.append(("HotSpot 7 with SuperLU", superlu, 400, 1))
        hotspots.append(("The same, 10 steps a row", superlu, 100, 10))
    if given.comet:
        comet = partial(by_flags, [given.comet, "-type", "3D"], zero_k=ZERO_C_K)
        hotspots.append(("CoMeT's HotSpot", comet, 200, 1))
    if given.ice:
        for label, steps, rows in (
            ("3D-ICE", 1, 5000),
            ("The same, 10 steps a row", 10, 1000),
            ("The same, 100 steps a row", 100, 200),
        ):
            ices.append((label, partial(ice_transient, given.ice, steps), rows, 1))
        silent = partial(ice_transient, given.ice, 1, written_rows=CHECKED_ROWS)
        ices.insert(3, ("The same, writing nothing", silent, 5000, 1))

    with threadpool_limits(1):
        columns = ["Start-up, s", "µs a row", "× cosim", "Largest error, K"]
        floor: list[str | float] = ["Floor", "", floor_s() * 1e6, "", ""]
        print_table(
            ["`3d-4core`", *columns],
            [floor, *rows_of(replace(stack, detailed=False), None, hotspots)],
        )
        print_table(
            ["Without board and overhang", *columns],
            rows_of(without_overhang(stack), "hotspot7", ices),
        )


if __name__ == "__main__":
    main()
