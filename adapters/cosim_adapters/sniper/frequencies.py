"""Each core's clock in each interval, from its log or from the console."""

import numpy as np

from cosim.arrays import Floats
from cosim.errors import InputError
from cosim_adapters.sniper.config import LEAST
from cosim_adapters.sniper.source import FREQUENCY_LOG, Source


def read_frequencies(source: Source) -> Floats:
    """GHz, (intervals, cores)."""
    timeline, changes = source.timeline, source.console.frequency_changes
    start_ghz = source.config.per_core("perf_model/core/frequency", source.cores)
    if start_ghz.min() < LEAST:
        raise source.config.error("perf_model/core/frequency", "must be positive")
    frequency_ghz = np.tile(start_ghz, (timeline.count, 1))
    changes = [change for change in changes if change[1] < source.cores]

    if log := source.log(FREQUENCY_LOG):
        logged_ghz = log.in_order(source.cores)
        if (stopped := np.flatnonzero(logged_ghz.min(axis=1) < LEAST)).size:
            raise InputError("frequencies must be positive", log.path, list(log.rows)[stopped[0]])
        frequency_ghz[timeline.logged] = logged_ghz
        frequency_ghz[timeline.logged.stop :] = logged_ghz[-1]
        for core, ghz in {core: ghz for _, core, ghz in changes}.items():
            frequency_ghz[timeline.logged.stop :, core] = ghz
    elif any(time_s > 0 for time_s, _, _ in changes):
        _apply_changes(frequency_ghz, timeline.edges_s, changes)
    elif source.stats.total("performance_model.cpiSyncDvfsTransition").any():
        raise InputError(
            f"frequencies changed during the run, but {FREQUENCY_LOG} is missing", source.folder
        )
    return frequency_ghz


def _apply_changes(
    frequency_ghz: Floats, edges_s: Floats, changes: list[tuple[float, int, float]]
) -> None:
    """Give each interval the mean of the frequencies that were set in it."""
    times_s, cores, new_ghz = np.array(changes).T
    for core, column in enumerate(frequency_ghz.T):
        own = (cores == core) & (times_s < edges_s[-1])
        steps_s = np.maximum.accumulate([0, *times_s[own], edges_s[-1]])
        cycles = np.cumsum([0, *np.diff(steps_s) * [column[0], *new_ghz[own]]])
        column[:] = (np.diff(np.interp(edges_s, steps_s, cycles)) / np.diff(edges_s)).round(6)
