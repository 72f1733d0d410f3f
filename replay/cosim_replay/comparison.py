"""Managers side by side, from the same start, ranked by the speed that they can sustain."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cosim.errors import SettingError
from cosim.managers.api import Manager
from cosim.workload.library import missing_knobs
from cosim_replay import starts
from cosim_replay.experiment import Experiment, Sources, prepare
from cosim_replay.managers import resolve_manager
from cosim_replay.options import Options
from cosim_replay.runs import Progress, run_experiment, run_into, settings_of
from cosim_replay.settling import Settled, settle_run
from cosim_replay.summary import Summary

if TYPE_CHECKING:
    import pandas as pd

# Replay's measured error in time: closer results are ties.
TIE_SHARE = 0.025

_DEFAULT_MANAGERS = ("fixed", "best-static", "ondemand", "horizon")
_DEFAULT_MEMORY_MANAGERS = ("fixed:asleep=all", "lowpower", "ondemand+lowpower")


@dataclass(frozen=True)
class Row:
    summary: Summary
    settled: Settled
    rank: int = 0  # from 1; ties share one

    @property
    def keeps_limit(self) -> bool:
        """In the run itself, and once the package has settled."""
        peak_c = self.settled.settled_peak_c
        return peak_c is not None and max(peak_c, self.summary.peak_c) <= self.summary.limit_c

    def as_dict(self) -> dict[str, Any]:
        standing = {"keeps_limit": self.keeps_limit, "rank": self.rank}
        return asdict(self.summary) | asdict(self.settled) | standing


@dataclass(frozen=True)
class Comparison:
    rows: tuple[Row, ...]  # in the order asked for
    notes: tuple[str, ...]  # what could mislead a reader of the rows

    @property
    def table(self) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame([row.as_dict() for row in self.rows])


def compare(
    workload: Sources = None,
    managers: Sequence[str | Manager] = (),
    *,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    comet_traces: bool = False,
    progress: Progress | None = None,
    **options: Any,
) -> Comparison:
    """Run each manager. `options` are as for `run`, but the start is warm.

    The name "defaults" stands for the set that runs if none is given.
    `out` gets the rows, and a folder per manager as `run` writes it.
    """
    if comet_traces and out is None:
        raise SettingError("CoMeT's traces need a folder to go to; pass --out")
    options["start"] = options.get("start") or "warm"
    experiment = prepare(workload, Options(**options))
    resolved = [
        resolve_manager(manager, experiment)
        for asked in ([managers] if isinstance(managers, str) else managers or ["defaults"])
        for manager in (default_managers(experiment) if asked == "defaults" else [asked])
    ]
    if out is not None:
        from cosim_adapters.result_files import result_folder

    rows = []
    with nullcontext() if out is None else result_folder(Path(out), overwrite=overwrite) as folder:
        for index, manager in enumerate(resolved):
            if progress:
                progress(index / len(resolved))
            if folder is None:
                summary = run_experiment(experiment, manager, history=False).summary
            else:
                own = folder / f"{index + 1}-{re.sub(r'[^A-Za-z0-9.=+]+', '-', manager.name)[:60]}"
                own.mkdir()
                summary = run_into(own, experiment, manager, comet_traces).summary
            rows.append(Row(summary, settle_run(experiment, manager)))
        comparison = Comparison(ranked(rows), _notes(experiment, rows))
        if folder is not None:
            _write_rows(folder, comparison, settings_of(experiment, resolved[0]))
    return comparison


def default_managers(experiment: Experiment) -> tuple[str, ...]:
    programs = [task.program for task in experiment.workload.tasks]
    sleeps = "low_power" not in missing_knobs(programs, experiment.chip.platform)
    return _DEFAULT_MANAGERS + _DEFAULT_MEMORY_MANAGERS * sleeps


def ranked(rows: Sequence[Row]) -> tuple[Row, ...]:
    """Rank by sustained mean response time, with all that break the limit last."""
    keys = [(not row.keeps_limit, row.settled.sustained_response_s or math.inf) for row in rows]
    ranks: dict[tuple[bool, float], int] = {}
    leader = None
    for place, key in enumerate(sorted(keys), start=1):
        tied = leader and key[0] == leader[0] and key[1] <= leader[1] * (1 + TIE_SHARE)
        if leader and tied:
            ranks[key] = ranks[leader]
        else:
            ranks[key], leader = place, key
    return tuple(replace(row, rank=ranks[key]) for row, key in zip(rows, keys, strict=True))


def _notes(experiment: Experiment, rows: Sequence[Row]) -> tuple[str, ...]:
    limit_c = experiment.options.limit_c
    coolest_c, fastest_c = starts.steady_peak_range_c(experiment.chip, experiment.point().workload)
    if coolest_c > limit_c:
        return (f"No fixed setting keeps the limit: the coolest settles at {coolest_c:.1f} °C.",)
    if fastest_c <= limit_c and all(row.keeps_limit for row in rows):
        return (
            f"The limit never binds: the top frequency settles at {fastest_c:.1f} °C."
            " Lower it to tell thermal managers apart.",
        )
    return ()


def _write_rows(folder: Path, comparison: Comparison, settings: dict[str, Any]) -> None:
    import pyarrow as pa

    from cosim_adapters.result_files import COMPARISON, SUMMARY_FILE

    settings["managers"] = [row.summary.manager for row in comparison.rows]
    del settings["manager"]
    table = pa.Table.from_pylist([row.as_dict() for row in comparison.rows])
    COMPARISON.write(
        folder / SUMMARY_FILE, table, {"settings": settings, "notes": comparison.notes}
    )
