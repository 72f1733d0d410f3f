"""The words for a run that had to be stopped."""

import traceback
from pathlib import Path

import numpy as np

from cosim.epoch import state as codes
from cosim.epoch.actuation import Requests
from cosim.epoch.state import State
from cosim.epoch.tally import RUNAWAY_C
from cosim.errors import CosimError, ManagerError, ThermalRunawayError
from cosim.platform import Clock, Platform
from cosim.workload.scheduling import STARVATION_S


def describe_fault(
    platform: Platform, state: State, requests: Requests, run: int, manager_name: str
) -> CosimError | None:
    fault, epoch = state.runs[run]["fault"], state.runs[run]["epochs"]
    if fault == codes.NO_FAULT:
        return None
    if fault == codes.RUNAWAY:
        block = platform.blocks[np.argmax(state.temperature_c[run])]
        return ThermalRunawayError(
            f"thermal runaway under manager '{manager_name}': {block} passed {RUNAWAY_C:g} °C"
            f" after {epoch} epochs; lower the power or improve the cooling"
        )
    ways = platform.uncore.cache_ways
    knob, rule = {
        codes.BAD_FREQUENCY: ("frequency_ghz", _span(platform.cores.clock)),
        codes.BAD_UNCORE: ("uncore_ghz", _span(platform.uncore.clock)),
        codes.BAD_WAYS: ("cache_ways", f"be whole numbers that add up to at most {ways}"),
        codes.BAD_RANK: ("core_rank", "be numbers or +inf"),
        codes.BAD_MOVE: ("move_to", "give each thread a core of its own"),
        codes.BAD_COST: ("spared_us", "be 0 or more"),
        codes.STARVED: ("core_rank", f"let a waiting task start within {STARVATION_S:g} s"),
    }[fault]
    asked = " ".join(f"{value:g}" for value in getattr(requests, knob)[run])
    return ManagerError(f"manager '{manager_name}', epoch {epoch}: {knob} must {rule}; got {asked}")


def _span(clock: Clock) -> str:
    return f"lie between {clock.min_ghz:g} and {clock.max_ghz:g}"


def describe_exception(fault: BaseException) -> str:
    """One line for an exception in a user's code, with the last line of theirs that it passed."""
    if isinstance(fault, CosimError):
        return str(fault)
    frames = traceback.extract_tb(fault.__traceback__)
    theirs = [f for f in frames if "site-packages" not in f.filename and f.filename[0] != "<"]
    last = (theirs or frames)[-1]
    return f"{type(fault).__name__}: {fault} ({Path(last.filename).name}:{last.lineno})"
