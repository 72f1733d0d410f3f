"""The words for a run that had to be stopped."""

import sysconfig
import traceback
from difflib import get_close_matches
from pathlib import Path

import numpy as np

import cosim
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
    text = f"{type(fault).__name__}: {fault}"
    if isinstance(fault, AttributeError) and fault.name:
        closest = get_close_matches(fault.name, dir(fault.obj), n=1)
        text += "".join(f"; did you mean '{name}'?" for name in closest if name != fault.name)
    theirs = [f for f in traceback.extract_tb(fault.__traceback__) if _is_users(f.filename)]
    return f"{text} ({Path(theirs[-1].filename).name}:{theirs[-1].lineno})" if theirs else text


def _is_users(filename: str) -> bool:
    others = (sysconfig.get_path("stdlib"), *cosim.__path__, str(Path(__file__).parent))
    installed = "site-packages" in filename or any(map(Path(filename).is_relative_to, others))
    return not installed and not filename.startswith("<")
