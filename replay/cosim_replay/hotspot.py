"""One run of HotSpot, from its own flags and files: the function behind `cosim hotspot`."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from math import isclose
from typing import TextIO

import numpy as np

from cosim.arrays import Floats
from cosim.errors import AccuracyError, InputError
from cosim.thermal.block_leakage import leakage_by_area
from cosim.thermal.leakage import Leakage
from cosim.thermal.linear import ILL_CONDITIONED
from cosim.thermal.network import Network, build_network
from cosim.thermal.stack import Stack
from cosim.thermal.steady import steady_state
from cosim.thermal.temperatures import Temperatures
from cosim.thermal.transient import PowerSummary, stream
from cosim_adapters.hotspot.comet_flags import COMET_FLAGS, read_comet_leakage
from cosim_adapters.hotspot.nodes import read_nodes
from cosim_adapters.hotspot.options import Options, config_text
from cosim_adapters.hotspot.outputs import Outputs
from cosim_adapters.hotspot.results import Results
from cosim_adapters.hotspot.stacks import stack_from
from cosim_adapters.hotspot.traces import open_spool, open_trace

notes = logging.getLogger("cosim")


@dataclass(frozen=True)
class HotSpotRun:
    """What a run computed, beside the files that it wrote."""

    network: Network
    mean_power_w: Floats
    leakage: Leakage | None
    final: Temperatures | None  # after the last row, if a transient was asked for

    @cached_property
    def steady(self) -> Temperatures:
        """The steady state of the mean power, solved when it is first asked for."""
        return steady_state(self.network, self.mean_power_w, self.leakage)


def hotspot(
    arguments: Sequence[object], match: str | None = None, console: TextIO | None = None
) -> HotSpotRun:
    """Do what `hotspot ARGUMENTS` does, without its defects or exactly as the program `match`.

    The steady state is printed to `console` if CoMeT would print it, or if no file is asked for.
    """
    options = Options.from_arguments(list(map(str, arguments)))
    comet = match == "comet" or (not match and any(flag in options for flag in COMET_FLAGS))
    if not (trace_path := options.path("p")):
        raise InputError("name a power trace with -p")
    stack = stack_from(options)

    with _arithmetic_checked(), open_spool() as spool, Outputs(options) as outputs:
        with open_trace(trace_path) as trace:
            columns = trace.sources(stack)
            power = PowerSummary.of(spool.keep(chunk[:, np.argsort(columns)] for chunk in trace))
        results = Results(outputs, grid=stack.grid is not None, comet=comet)
        network, final = build_network(stack, match), None
        row_leakage, steady_leakage = _leakage(options, network, comet, results.want_transient)
        if results.want_transient:
            step_s, start_k = options.number("sampling_intvl"), _start_k(options, stack)
            chunks = stream(network, spool, power, step_s, start_k, row_leakage)
            blank = match == "comet" and not row_leakage
            final = results.write_transient(chunks, trace.names, columns, step_s, blank_power=blank)

        # In still air, the steady state starts from the convection that the transient ended with.
        run = HotSpotRun(final.network if final else network, power.mean_w, steady_leakage, final)
        if results.want_steady:
            results.write_steady(run.steady)
        if dump := outputs.open("d"):
            dump.write(_effective_options(options, stack).encode())
        announces = comet and not options.switch("steady_state_print_disable")
        if console and (announces or not (results.want_steady or final)):
            console.write("Unit\tSteady(Kelvin)\n" + results.nodes_text(run.steady))
    options.note_unused()
    if not match:
        _note_differences(stack, comet, restarts=row_leakage is not None)
    return run


@contextmanager
def _arithmetic_checked() -> Iterator[None]:
    """Absurd sizes end in one error. NumPy need not warn, since results are checked."""
    try:
        with np.errstate(all="ignore"):
            yield
    except (np.linalg.LinAlgError, ArithmeticError):
        raise AccuracyError(ILL_CONDITIONED) from None


def _effective_options(options: Options, stack: Stack) -> str:
    used = options.effective()
    if options.switch("package_model_used"):
        used["r_convec"] = f"{stack.package.convection_k_w:.6g}"
    return config_text(used)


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
