"""`horizon` by name."""

from pathlib import Path
from typing import Literal

from cosim.errors import InputError
from cosim.managers.api import Manager
from cosim.managers.horizon.manager import Horizon
from cosim.thermal.epoch_model import EpochModel
from cosim_replay.chip import Chip, build_chip
from cosim_replay.experiment import Experiment

# What a new plan takes in `tools/benchmarks/decisions.py`, as a line through 4 and 16 cores.
_DECISION_US, _DECISION_US_PER_CORE = 40.0, 2.5


def horizon(
    experiment: Experiment,
    objective: Literal["speed", "edp"] = Horizon.objective,
    caution: float = Horizon.caution,
    margin_k: float = Horizon.margin_k,
    credit_k: float = Horizon.credit_k,
    place: bool = Horizon.place,
    bpi: str | None = None,
) -> Manager:
    """With `bpi`, a model from `cosim bpi fit`, it sees neither the true model nor true powers."""
    chip = experiment.chip
    model = None if bpi else modal_model(chip)
    manager = Horizon(objective, caution, margin_k, credit_k, place, model)
    manager.decision_us = _DECISION_US + _DECISION_US_PER_CORE * chip.platform.cores.count
    if bpi is None:
        return manager

    from cosim.bpi.model import Model
    from cosim.managers.horizon.blind import Blind
    from cosim_adapters.bpi.models import read_model

    identified = read_model(Path(bpi))
    if not isinstance(identified, Model):
        raise InputError("horizon needs a model that was fitted with --method simplex", bpi)
    return Blind(manager, identified)


def modal_model(chip: Chip) -> EpochModel | None:
    """None if the chip's own will do. CoMeT's has no modes, so the true network stands in."""
    return None if chip.thermal.decay.ndim == 1 else build_chip(chip.platform, chip.epoch_s).thermal
