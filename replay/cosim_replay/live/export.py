"""Export a 3QUTM policy for CoMeT's own scheduler: the function behind `cosim comet export`."""

import os
from pathlib import Path

import numpy as np

from cosim.managers.api import Setup
from cosim.managers.qutm.policy import Form
from cosim.platform import LOW_POWER_COSTS
from cosim_adapters.cpp.header import header_text
from cosim_adapters.files import write_atomically
from cosim_adapters.policy_file import read_policy
from cosim_replay.experiment import prepare
from cosim_replay.options import Options
from cosim_replay.policies import qutm
from cosim_replay.specs import typed_value


def export_policy(
    out: str | os.PathLike[str],
    model: str | os.PathLike[str] | None = None,
    *,
    platform: str | None = None,
    form: str | None = None,
    guard: bool | None = None,
    lpm: str | None = None,
    limit_c: float = 75.0,
    epoch_ms: float | None = None,
    overwrite: bool = False,
) -> None:
    """Write the policy in the file or folder `model`, or else a shipped one, as a C++ header.

    A model brings the platform, low-power costs and epoch that it was trained for.
    """
    known_form: Form | None = typed_value("form", form, Form) if form else None
    if model is not None:
        trained = read_policy(Path(model)).domain
        platform = platform or trained.platform
        lpm = lpm or (trained.low_power.name if trained.low_power.name in LOW_POWER_COSTS else None)
        epoch_ms = trained.epoch_s * 1e3 if epoch_ms is None else epoch_ms
    options = Options(platform, limit_c=limit_c, epoch_ms=epoch_ms, lpm=lpm, start="ambient")
    experiment = prepare(None, options)
    manager = qutm(experiment, known_form, None if model is None else os.fspath(model), guard)
    chip, limits_c, seeds = experiment.chip, np.array([[options.limit_c]]), np.zeros(1, int)
    setup = Setup(chip.platform, chip.epoch_s, limits_c, seeds, [[]], chip.thermal, {})
    manager.start(setup)  # says where the setup departs from the training
    with write_atomically(Path(out), overwrite=overwrite) as draft:
        draft.write_text(header_text(manager, setup), "ascii")
