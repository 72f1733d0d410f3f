"""Closed-loop runs and their results. The names here are the public API, loaded on first use."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cosim.managers.api import Decision as Decision
    from cosim.managers.api import Manager as Manager
    from cosim.managers.api import Observation as Observation
    from cosim.managers.api import Setup as Setup
    from cosim_replay.calibration import fit as fit
    from cosim_replay.comparison import compare as compare
    from cosim_replay.contract import check_manager as check_manager
    from cosim_replay.conversion.dispatch import convert as convert
    from cosim_replay.experiments.suite import run_experiments as run_experiments
    from cosim_replay.floorplans import floorplan as floorplan
    from cosim_replay.gym.envs import ThermalEnv as ThermalEnv
    from cosim_replay.gym.envs import ThermalVectorEnv as ThermalVectorEnv
    from cosim_replay.names import available as available
    from cosim_replay.options import Options as Options
    from cosim_replay.reports.api import report as report
    from cosim_replay.result import Result as Result
    from cosim_replay.result import load_result as load_result
    from cosim_replay.runs import run as run
    from cosim_replay.runs import run_batch as run_batch
    from cosim_replay.sweeps.driver import sweep as sweep
    from cosim_replay.training.train import train_3qutm as train_3qutm
    from cosim_replay.validation import validate as validate

_HOMES = {
    "Decision": "cosim.managers.api",
    "Manager": "cosim.managers.api",
    "Observation": "cosim.managers.api",
    "Setup": "cosim.managers.api",
    "compare": "cosim_replay.comparison",
    "convert": "cosim_replay.conversion.dispatch",
    "check_manager": "cosim_replay.contract",
    "available": "cosim_replay.names",
    "Options": "cosim_replay.options",
    "Result": "cosim_replay.result",
    "load_result": "cosim_replay.result",
    "ThermalEnv": "cosim_replay.gym.envs",
    "ThermalVectorEnv": "cosim_replay.gym.envs",
    "train_3qutm": "cosim_replay.training.train",
    "run": "cosim_replay.runs",
    "run_batch": "cosim_replay.runs",
    "run_experiments": "cosim_replay.experiments.suite",
    "floorplan": "cosim_replay.floorplans",
    "sweep": "cosim_replay.sweeps.driver",
    "report": "cosim_replay.reports.api",
    "fit": "cosim_replay.calibration",
    "validate": "cosim_replay.validation",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'cosim_replay' has no attribute '{name}'")
    return getattr(import_module(_HOMES[name]), name)
