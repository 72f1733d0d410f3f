"""The stretches of constant power in a log that has been followed to its end."""

from dataclasses import dataclass

import numpy as np

from cosim.arrays import Bools, Floats, Ints
from cosim.bpi.noise import Noise
from cosim.bpi.tracking import GUESSED, Track

_REPEAT_WEIGHT = 0.1


@dataclass(frozen=True)
class Plateaus:
    """Stretches of constant power, as hindsight places them."""

    starts: Ints
    of_row: Ints
    counts: Floats  # rows that entered the mean
    mean_w: Floats
    drift_k: Floats


def plateaus_of(track: Track, noise: Noise) -> Plateaus:
    is_start: Bools = np.zeros(len(track.rows), np.bool_)
    is_start[track.rows["start"]] = True
    starts = np.flatnonzero(is_start)
    of_row = np.cumsum(is_start) - 1
    usable = track.rows["source"] != GUESSED
    counts = np.add.reduceat(usable, starts, dtype=np.float64)
    weights = usable | (counts == 0)[of_row]  # a plateau of guesses keeps them
    if noise.rounding_k > noise.sensor_k / 2:
        # Rounded readings that stay put repeat their error; the rows around a flip tell more.
        flips = np.diff(track.rise_k, axis=0).any(axis=1)
        weights = weights * (_REPEAT_WEIGHT + np.append(flips, 1) + np.append(1, flips))
    weights = weights / np.add.reduceat(weights, starts, dtype=np.float64)[of_row]
    return Plateaus(
        starts,
        of_row,
        counts,
        np.add.reduceat(track.raw_w * weights[:, None], starts),
        np.add.reduceat(track.rows["drift_k"] * weights, starts),
    )
