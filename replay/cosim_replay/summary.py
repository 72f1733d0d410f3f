"""The figures of a finished run."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from cosim.epoch.state import POWER_KINDS

if TYPE_CHECKING:
    from cosim_replay.simulation import Simulation


@dataclass(frozen=True)
class Summary:
    manager: str
    workload: str
    platform: str
    limit_c: float
    seed: int
    epoch_ms: float
    lpm: str  # the name of the low-power costs
    start: str
    epochs: int
    makespan_s: float  # the last exit, or the duration if one was given
    mean_response_s: float | None  # from arrival to exit; None if no task has exited
    tasks_finished: int
    migrations: int
    instructions: int
    energy_j: float
    core_dynamic_j: float
    core_leakage_j: float
    bank_dynamic_j: float
    bank_refresh_j: float
    bank_leakage_j: float
    other_j: float
    peak_c: float
    epochs_over_limit: int
    thermal_states: int  # of the reduced model
    thermal_error_k: float  # its checked error against the full network


def summarise(simulation: Simulation, index: int, manager_name: str) -> Summary:
    chip, point, run = simulation.chip, simulation.points[index], simulation.state.runs[index]
    split_j = dict(zip(POWER_KINDS, run["energy_split_j"].tolist(), strict=True))
    return Summary(
        manager=manager_name,
        workload=point.workload.name,
        platform=chip.platform.name,
        limit_c=float(point.limit_c),
        seed=int(point.seed),
        epoch_ms=chip.epoch_s * 1e3,
        lpm=chip.platform.memory.low_power.name,
        start=point.start.label,
        epochs=int(run["epochs"]),
        makespan_s=float(run["time_s"]),
        mean_response_s=float(run["response_sum_s"] / run["exits"]) if run["exits"] else None,
        tasks_finished=int(run["exits"]),
        migrations=int(run["migrations"]),
        instructions=round(float(run["instructions"])),
        energy_j=sum(split_j.values()),
        **{f"{kind}_j": energy_j for kind, energy_j in split_j.items()},
        peak_c=float(run["highest_c"]),
        epochs_over_limit=int(run["epochs_over_limit"]),
        thermal_states=len(chip.thermal.decay),
        thermal_error_k=float(chip.thermal.error_k),
    )
