"""Sniper's counters for each interval and core, whether or not the run kept snapshots."""

import numpy as np

from cosim.arrays import Floats
from cosim.recording import Recording


def ratio(numerator: Floats | float, denominator: Floats | float, default: float = 0.0) -> Floats:
    """A quotient, or `default` where the denominator is not positive."""
    usable = np.greater(denominator, 0)
    return np.where(usable, numerator / np.where(usable, denominator, 1), default)


def total(recording: Recording, *prefixes: str) -> Floats:
    """(cores,): the whole run's sum of the counters whose names start with any of `prefixes`."""
    return _sum(recording.totals, prefixes, recording.instructions.shape[1:])


def counted(recording: Recording, *prefixes: str, like: Floats) -> Floats:
    """(intervals, cores): as `total`, from snapshots or else shared in proportion to `like`."""
    if recording.counters:
        return _sum(recording.counters, prefixes, like.shape)
    return like * ratio(total(recording, *prefixes), like.sum(0))


def _sum(counters: dict[str, Floats], prefixes: tuple[str, ...], shape: tuple[int, ...]) -> Floats:
    # Sniper's two core models count the same things under their own names.
    chosen = (
        values
        for name, values in counters.items()
        if name.replace("rob_timer.", "interval_timer.").startswith(prefixes)
    )
    return np.maximum(sum(chosen, np.zeros(shape)), 0)
