"""The dynamic energy of work: recorded where it can be, else from an activity model."""

import numpy as np

from cosim.arrays import Floats
from cosim.recording import Recording
from cosim.workload.counters import counted, ratio

# McPAT's energy at 1 V and 22 nm for each kind of micro-operation, and for the mean recorded
# instruction. `tools/benchmarks/accuracy.py` fits the former and measures their error.
UOP_NJ = {
    "load": 0.847,
    "store": 0.930,
    "branch": 0.420,
    "generic": 0.373,
    "fp_addsub": 0.798,
    "fp_muldiv": 0.584,
}
INSTRUCTION_NJ = 0.63


def micro_operations(recording: Recording) -> Floats:
    """(intervals, cores, kinds of `UOP_NJ`)."""
    names = (f"interval_timer.uop_{kind}" for kind in UOP_NJ)
    return np.stack([counted(recording, name, like=recording.instructions) for name in names], -1)


def activity_energy_j(recording: Recording) -> Floats:
    """(intervals, cores): what the activity model expects the work to have cost at 1 V."""
    by_kind_nj = micro_operations(recording) @ list(UOP_NJ.values())
    return np.where(by_kind_nj > 0, by_kind_nj, recording.instructions * INSTRUCTION_NJ) * 1e-9


def recorded_energy_j(recording: Recording) -> Floats:
    """(intervals, cores, parts): energy above an idle core's, at 1 V; NaN where not logged."""
    cores, decisions = recording.platform.cores, recording.decisions
    if recording.core_dynamic_w is None:
        return np.full((*recording.instructions.shape, cores.parts), np.nan)
    volts = cores.clock.volts(decisions.frequency_ghz)[..., None]
    work_w = np.maximum(recording.core_dynamic_w / volts**2 - cores.idle_w, 0)
    return np.asarray(work_w * np.diff(decisions.edges_s)[:, None, None])


def fill_gaps(recorded_j: Floats, activity_j: Floats, part_shares: Floats) -> Floats:
    """One program's energy, with the activity model in the gaps, scaled to agree elsewhere."""
    known = np.isfinite(recorded_j.sum(-1))
    scale = part_shares
    if activity_j[known].sum() > 0:
        scale = ratio(recorded_j[known].sum(0), activity_j[known].sum())
    return np.where(known[..., None], recorded_j, activity_j[..., None] * scale)
