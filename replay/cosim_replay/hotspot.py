"""One run of HotSpot, from its own flags and files: the function behind `cosim hotspot`."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import isclose
from typing import BinaryIO

import numpy as np

from cosim.arrays import Floats, Ints
from cosim.errors import InputError
from cosim.thermal.block_leakage import leakage_by_area
from cosim.thermal.integrators import Rows
from cosim.thermal.leakage import Leakage
from cosim.thermal.network import Network, build_network
from cosim.thermal.stack import Stack
from cosim.thermal.steady import steady_state
from cosim.thermal.temperatures import Temperatures
from cosim.thermal.transient import PowerSummary, stream
from cosim_adapters.hotspot.comet_flags import COMET_FLAGS, read_comet_leakage
from cosim_adapters.hotspot.nodes import cells_text, nodes_text, one_layer_text, read_nodes
from cosim_adapters.hotspot.options import Options, config_text
from cosim_adapters.hotspot.outputs import Outputs
from cosim_adapters.hotspot.stacks import stack_from
from cosim_adapters.hotspot.traces import format_header, format_rows, open_spool, open_trace

notes = logging.getLogger("cosim")

_ZERO_CELSIUS_K = 273.15
_COMET_GRID_LAYER = 5  # the only one in CoMeT's grid file


@dataclass(frozen=True)
class HotSpotRun:
    """What a run computed, beside the files that it wrote."""

    network: Network
    mean_power_w: Floats
    leakage: Leakage | None
    final: Temperatures | None  # after the last row, if a transient was asked for
    decimals: int  # of node files
    prints_steady: bool

    @cached_property
    def steady(self) -> Temperatures:
        """The steady state of the mean power, solved when it is first asked for."""
        return steady_state(self.network, self.mean_power_w, self.leakage)

    def nodes_text(self, temperatures: Temperatures) -> str:
        return nodes_text(self.network.stack, temperatures.named_k, self.decimals)


def hotspot(arguments: Sequence[object], match: str | None = None) -> HotSpotRun:
    """Do what `hotspot ARGUMENTS` does, without its defects or exactly as the program `match`."""
    options = Options.from_arguments(list(map(str, arguments)))
    # CoMeT's fork has its own leakage, and writes its trace in Celsius.
    comet = match == "comet" or (not match and any(flag in options for flag in COMET_FLAGS))
    if not (trace_path := options.path("p")):
        raise InputError("name a power trace with -p")
    stack = stack_from(options)

    with open_spool() as spool, Outputs(options) as outputs, np.errstate(all="ignore"):
        with open_trace(trace_path) as trace:
            columns = trace.sources(stack)
            power = PowerSummary.of(spool.keep(chunk[:, np.argsort(columns)] for chunk in trace))
        files = _Files.open(outputs, stack, comet)
        start_k = _start_k(options, stack) if files.need_transient else None
        network = build_network(stack, match)
        row_leakage, steady_leakage = _leakage(options, network, comet, files.need_transient)
        quiet = not comet or options.switch("steady_state_print_disable")
        step_s = options.number("sampling_intvl") if files.need_transient else 0.0
        options.note_unused()
        if not match:
            _note_differences(stack, comet, restarts=row_leakage is not None)

        final = None
        if files.need_transient:
            writer = _TraceWriter(files, trace.names, columns, comet, step_s)
            blank_power = match == "comet" and not row_leakage
            final = writer.write(
                stream(network, spool, power, step_s, start_k, row_leakage), blank_power
            )
        run = HotSpotRun(
            final.network if final else network,
            power.mean_w,
            steady_leakage,
            final,
            decimals=4 if comet else 2,
            prints_steady=not quiet or not any(vars(files).values()),
        )
        _write_states(files, run, comet)
        if files.settings:
            used = options.effective()
            if options.switch("package_model_used"):
                used["r_convec"] = f"{stack.package.convection_k_w:.6g}"
            files.settings.write(config_text(used).encode())
        if run.prints_steady:
            _ = run.steady  # a failure here must leave no files either
    return run


@dataclass(frozen=True)
class _Files:
    trace: BinaryIO | None
    applied_power: BinaryIO | None
    final: BinaryIO | None
    steady: BinaryIO | None
    settings: BinaryIO | None
    grid_trace: BinaryIO | None
    grid_steady: BinaryIO | None

    @classmethod
    def open(cls, outputs: Outputs, stack: Stack, comet: bool) -> "_Files":
        return cls(
            outputs.open("o"),
            outputs.open("pTot") if comet else None,
            outputs.open("all_transient_file"),
            outputs.open("steady_file"),
            outputs.open("d"),
            outputs.open("grid_transient_file") if stack.grid else None,
            outputs.open("grid_steady_file") if stack.grid else None,
        )

    @property
    def need_transient(self) -> bool:
        return any((self.trace, self.applied_power, self.final, self.grid_trace))


@dataclass(frozen=True)
class _TraceWriter:
    files: _Files
    names: Sequence[str]
    columns: Ints
    celsius: bool
    step_s: float

    def write(self, chunks: Iterable[Rows], blank_power: bool) -> Temperatures:
        """Write every row, and return the last one's field."""
        files, done = self.files, 0
        for file in filter(None, (files.trace, files.applied_power)):
            file.write(format_header(self.names))
        for rows in chunks:
            if files.trace:
                shown = rows.sources_k[:, self.columns] - _ZERO_CELSIUS_K * self.celsius
                files.trace.write(format_rows(shown))
            if files.applied_power:
                shown = np.zeros_like(rows.power_w) if blank_power else rows.power_w
                files.applied_power.write(format_rows(shown[:, self.columns]))
            if files.grid_trace:
                for row in range(len(rows.power_w)):
                    files.grid_trace.write(b"t = %.6f\n" % ((done + row) * self.step_s))
                    files.grid_trace.writelines(cells_text(rows.at(row).cells_k))
            done += len(rows.power_w)
        return rows.at(-1)


def _write_states(files: _Files, run: HotSpotRun, comet: bool) -> None:
    if files.final and run.final:
        files.final.write(run.nodes_text(run.final).encode())
    if files.steady:
        files.steady.write(run.nodes_text(run.steady).encode())
    if files.grid_steady and comet:
        files.grid_steady.write(one_layer_text(run.steady.cells_k[: _COMET_GRID_LAYER + 1][-1]))
    elif files.grid_steady:
        files.grid_steady.writelines(cells_text(run.steady.cells_k))


def _start_k(options: Options, stack: Stack) -> Floats | float:
    if not (path := options.path("init_file")):
        return options.kelvin("init_temp")
    start_k = read_nodes(path, stack)
    if options.switch("dtm_used"):  # scale the start down to what a manager would have allowed
        allowed_k = options.kelvin("thermal_threshold") - stack.ambient_k
        peak_k = float(start_k[: len(stack.all_layers[0].blocks)].max()) - stack.ambient_k
        if peak_k > max(allowed_k, 0):
            return stack.ambient_k + (start_k - stack.ambient_k) * (allowed_k / peak_k)
    return start_k


def _leakage(
    options: Options, network: Network, comet: bool, transient: bool
) -> tuple[Leakage | None, Leakage | None]:
    """The law for each row of a transient, and the one for the steady state."""
    if not options.switch("leakage_used"):
        return None, None
    options.choice("leakage_mode", ["0"])
    stack, rules = network.stack, network.rules
    if not comet:
        if transient:
            notes.warning("note: -leakage_used affects only the steady state, as in HotSpot")
        return None, leakage_by_area(stack)
    settings = read_comet_leakage(options)
    law, idle_w = settings.law(stack, rules), np.zeros(len(stack.sources))
    if not law(idle_w, idle_w + stack.ambient_k).any():
        notes.warning("note: no block leaks; check -type, -l and the names C_n, B_n and LC_n")
    return law, settings.law(stack, rules, steady=True)


def _note_differences(stack: Stack, comet: bool, restarts: bool) -> None:
    """Say so if the original is known to be off on this input."""
    if not (grid := stack.grid):
        return
    if comet:
        if restarts:
            notes.warning(
                "note: CoMeT's results differ (it restarts each row from block temperatures and "
                "picks leakage by position); --match comet reproduces them"
            )
        return
    square = isclose(stack.width_m / grid.cols, stack.height_m / grid.rows, rel_tol=1e-3)
    defects = {
        "it swaps the axes of oblong cells": not square,
        "detailed_3D counts half of the convection twice": stack.detailed,
    }
    if found := [defect for defect, applies in defects.items() if applies]:
        notes.warning(
            f"note: HotSpot 7 is off on this input ({'; '.join(found)}); "
            "--match hotspot7 or hotspot7-superlu reproduces its numbers"
        )
