"""Following a log row by row: invert the model, reject spikes, and find plateaus of power."""

from typing import NamedTuple

import numpy as np

from cosim.arrays import Floats, Ints, Records
from cosim.bpi.inverse import Inverse
from cosim.bpi.log import SETTLED, Log
from cosim.jit import tight_kernel

MEASURED, REPAIRED, GUESSED = range(3)  # how a row's readings were come by
WINDOW_ROWS = 256  # how far back the start of a plateau can be placed
_LONGEST_SPIKE_ROWS = 3
_MEMORY_ROWS = 128  # of the evidence for slow errors
_MOST_WANDER = 0.01  # of the mean core's power: a larger drift is the ambient's, and harmless

_STATUS = np.dtype(
    [(name, np.int64) for name in ("row", "start", "count", "newest", "spike_rows")]
    + [(name, np.float64) for name in ("total_w", "drift_k", "last_drift_k", "slow_drift_k")]
    + [(name, np.float64) for name in ("misfit_k2", "wander_k2", "breach_w2", "start_doubt_w")]
)
_ROW = np.dtype(
    [(name, np.int64) for name in ("start", "count", "source")]
    + [(name, np.float64) for name in ("total_w", "drift_k", "doubt_w")]
)


class State(NamedTuple):
    """All that evolves. Means and sums of the cores' powers end with those of their total."""

    filtered_w: Floats  # the model's state, pole by pole
    mean_w: Floats  # over the plateau so far
    sums_w: Floats  # a ring of running sums ...
    base_w: Floats  # ... and their value before the plateau
    rows: Ints  # a ring of the rows that were summed
    rise_k: Floats  # the latest readings, above the offset
    seen: Floats  # the part of them that the latest power caused, then the active total
    expected: Floats  # that part, if the plateau went on
    found: Floats  # the latest powers, then the drift
    status: Records


class Track(NamedTuple):
    """What was found in each row, knowing only the rows up to it."""

    raw_w: Floats  # active powers from this row alone
    mean_w: Floats  # their mean since the plateau began
    rise_k: Floats  # the readings above the offset, with the faulty ones replaced
    rows: Records


def at_rest(inverse: Inverse) -> State:
    cores = len(inverse.offset_c)
    mean_w, base_w, seen, expected, found = np.zeros((5, cores + 1))
    return State(
        filtered_w=np.zeros(len(inverse.carry)),
        mean_w=mean_w,
        sums_w=np.zeros((WINDOW_ROWS, cores + 1)),
        base_w=base_w,
        rows=np.zeros(WINDOW_ROWS, np.int64),
        rise_k=np.zeros(cores),
        seen=seen,
        expected=expected,
        found=found,
        status=np.zeros(1, _STATUS),
    )


def empty_track(rows: int, cores: int) -> Track:
    raw_w, mean_w, rise_k = np.zeros((3, rows, cores))
    return Track(raw_w, mean_w, rise_k, np.zeros(rows, _ROW))


def track_log(inverse: Inverse, log: Log) -> Track:
    track = empty_track(*log.temperature_c.shape)
    follow(inverse, at_rest(inverse), log.temperature_c, log.total_w, log.steps, track)
    return track


@tight_kernel
def follow(
    inverse: Inverse,
    state: State,
    temperature_c: Floats,
    total_w: Floats,
    steps: Ints,
    track: Track,
) -> None:
    """Advance `state` through the rows, and fill `track`."""
    status, found, cores = state.status[0], state.found, len(state.rise_k)
    for row in range(len(total_w)):
        if steps[row] > 1:
            _heat(inverse.poles, state.filtered_w, state.mean_w, steps[row] - 1)
        source = _observe(inverse, state, temperature_c[row], total_w[row])
        active_w = state.seen[cores]
        meter_w = max(inverse.meter_w, inverse.meter_share * status.total_w)

        allowed_w2 = 25 * meter_w**2 * (1 + 1 / max(status.count, 1))
        is_new = (active_w - state.mean_w[cores]) ** 2 > allowed_w2
        is_restart = status.row == 0 or steps[row] == SETTLED or (steps[row] > 1 and is_new)
        if is_new or is_restart:
            status.start, status.count = status.row, 0
        elif status.count and steps[row] == 1:
            verdict = _remove_spike(inverse, state, meter_w)
            if verdict == GUESSED and row > 0:
                track.rows[row - 1].source = GUESSED
            source = max(source, int(verdict == REPAIRED))
        if source == REPAIRED and status.count == 0:
            source = GUESSED

        _multiply(state.seen, inverse.solve, found)
        status.start_doubt_w *= inverse.forgetting * (status.start_doubt_w > 1e-9)
        if is_restart and source == MEASURED:
            _restart(inverse, state, steps[row] == SETTLED)
        _heat(inverse.poles, state.filtered_w, found, 1)

        result = track.rows[row]
        result.total_w, result.drift_k, result.source = active_w, found[cores], source
        result.doubt_w = status.start_doubt_w + _follow_drift(inverse, state, source, meter_w)
        found[cores] = active_w
        if source == GUESSED:
            for i in range(cores + 1):
                state.mean_w[i] = found[i]
        else:
            _extend_plateau(inverse, state, meter_w)
            result.doubt_w = np.sqrt(result.doubt_w**2 + _slow_error_w2(inverse, state, meter_w))
        result.start, result.count = status.start, status.count
        for i in range(cores):
            track.raw_w[row, i], track.mean_w[row, i] = found[i], state.mean_w[i]
            track.rise_k[row, i] = state.rise_k[i]
        status.row += 1


@tight_kernel
def sensed_w2(inverse: Inverse, core: int, count: float) -> float:
    """The variance that sensor noise leaves in a core's mean power over `count` rows."""
    rows = min(max(count, 1), WINDOW_ROWS)
    return float((inverse.white_w2[core] + inverse.edge_w2[core] / rows) / rows)


@tight_kernel
def _heat(poles: Floats, filtered_w: Floats, power_w: Floats, steps: int) -> None:
    cores = len(power_w) - 1
    for m in range(len(poles)):
        kept = poles[m] if steps == 1 else poles[m] ** float(steps)
        for i in range(cores):
            filtered_w[m * cores + i] = power_w[i] + kept * (filtered_w[m * cores + i] - power_w[i])


@tight_kernel
def _observe(inverse: Inverse, state: State, temperature_c: Floats, total_w: float) -> int:
    """Fill `seen` and `expected`. A missing reading becomes what the others lead one to expect."""
    status, seen, expected, cores = state.status[0], state.seen, state.expected, len(temperature_c)
    _multiply(state.filtered_w, inverse.carry, seen)
    _multiply(state.mean_w, inverse.direct, expected)
    source, leaked_w, drift_k = MEASURED, inverse.idle_total_w, 0.0
    for i in range(cores):
        expected[i] += status.drift_k
        rise_k = temperature_c[i] - inverse.offset_c[i]
        if not abs(rise_k) < np.inf:  # fast math compiles `isfinite` away
            rise_k, source = seen[i] + expected[i], REPAIRED
        state.rise_k[i], seen[i] = rise_k, rise_k - seen[i]
        leaked_w += inverse.leakage_w_per_k * rise_k
        drift_k += seen[i] * inverse.solve[i, cores]
    if not abs(total_w) < np.inf:
        total_w = leaked_w + (status.drift_k - drift_k) / inverse.solve[cores, cores]
        source = REPAIRED
    status.total_w, seen[cores] = total_w, total_w - leaked_w
    return source


@tight_kernel
def _follow_drift(inverse: Inverse, state: State, source: int, meter_w: float) -> float:
    """A drift that jumps beyond its noise says that the model is off. Returns by how many watts."""
    status, cores = state.status[0], len(state.rise_k)
    jump_k = state.found[cores] - status.drift_k
    noise_k2 = inverse.drift_noise_k2 + (inverse.solve[cores, cores] * meter_w) ** 2
    # Ordinary jumps are remembered; a huge one is more likely a spike, and counts for its row.
    status.misfit_k2 += (
        min(jump_k**2, 30 * status.misfit_k2 + 1e-6) - status.misfit_k2
    ) / 32 + 1e-30
    is_trusted = source == MEASURED and (status.count or abs(jump_k) * cores < inverse.spike_k)
    status.drift_k += jump_k / (2 if is_trusted else 16)
    status.last_drift_k = state.found[cores]
    misfit_k2 = max(status.misfit_k2 - 3 * noise_k2, jump_k**2 - 16 * noise_k2, 0.0)
    return float(inverse.w_per_k * np.sqrt(cores * misfit_k2))


@tight_kernel
def _slow_error_w2(inverse: Inverse, state: State, meter_w: float) -> float:
    """The variance of errors that build up over many rows, as when loads outlast the fitted ones.

    They show as a drift that wanders, and as powers below idle that noise does not explain.
    """
    status, cores = state.status[0], len(state.rise_k)
    wander_k = status.drift_k - status.slow_drift_k
    status.slow_drift_k += wander_k / _MEMORY_ROWS
    status.wander_k2 += (wander_k**2 - status.wander_k2) / _MEMORY_ROWS + 1e-30
    noise_k2 = inverse.drift_noise_k2 + (inverse.solve[cores, cores] * meter_w) ** 2
    wander_w2 = cores * inverse.w_per_k**2 * max(status.wander_k2 - noise_k2, 0.0)
    wander_w2 = min(wander_w2, (_MOST_WANDER * state.mean_w[cores] / cores) ** 2)

    breach_w2 = 0.0
    for i in range(cores):
        noise_w2 = inverse.floor_w2[i] + sensed_w2(inverse, i, status.count)
        noise_w2 += (inverse.solve[cores, i] * meter_w) ** 2 / status.count
        breach_w2 = max(breach_w2, min(state.mean_w[i], 0.0) ** 2 - 9 * noise_w2)
    remembered_w2 = min(breach_w2, 30 * status.breach_w2 + inverse.floor_w2[0])  # not a spike's
    status.breach_w2 += (remembered_w2 - status.breach_w2) / _MEMORY_ROWS + 1e-30
    return float(max(wander_w2, breach_w2, status.breach_w2))


@tight_kernel
def _multiply(vector: Floats, matrix: Floats, product: Floats) -> None:
    for j in range(matrix.shape[1]):
        product[j] = 0.0
    for i in range(matrix.shape[0]):
        factor = vector[i]
        for j in range(matrix.shape[1]):
            product[j] += factor * matrix[i, j]


@tight_kernel
def _remove_spike(inverse: Inverse, state: State, meter_w: float) -> int:
    """With the total unchanged, power that moves warms one sensor and cools another.

    So a few sensors that jump the same way are at fault, unless the drift shows that the jump
    is a return from a fault in the row before (GUESSED).
    """
    status, seen, expected = state.status[0], state.seen, state.expected
    cores = len(state.rise_k)
    ups = downs = 0
    drift_k = seen[cores] * inverse.solve[cores, cores] - status.drift_k
    caused_k = 0.0
    for i in range(cores):
        surprise_k = seen[i] - expected[i]
        drift_k += seen[i] * inverse.solve[i, cores]
        if abs(surprise_k) > inverse.spike_k:
            ups, downs = ups + (surprise_k > 0), downs + (surprise_k < 0)
            caused_k += surprise_k * inverse.solve[i, cores]
    is_lone = ups * downs == 0 and 0 < ups + downs <= max(1, cores // 2)
    status.spike_rows = status.spike_rows + 1 if is_lone else 0
    if not is_lone or status.spike_rows > _LONGEST_SPIKE_ROWS:
        return MEASURED
    margin_k = 3 * (np.sqrt(inverse.drift_noise_k2) + abs(inverse.solve[cores, cores]) * meter_w)
    if abs(drift_k - caused_k) > abs(drift_k) + (margin_k if status.count > 1 else 0.0):
        if status.count > 1 or abs(status.last_drift_k - status.drift_k) < abs(caused_k) / 2:
            return MEASURED
        status.count = 0
        return GUESSED
    for i in range(cores):
        if abs(seen[i] - expected[i]) > inverse.spike_k:
            state.rise_k[i] += expected[i] - seen[i]
            seen[i] = expected[i]
    return REPAIRED


@tight_kernel
def _restart(inverse: Inverse, state: State, is_settled: bool) -> None:
    """The past is unknown: keep the state or take the row as steady, whichever drifts less."""
    status, cores = state.status[0], len(state.rise_k)
    seen, found, settled = state.seen, state.found, state.expected
    for i in range(cores):
        seen[i] = state.rise_k[i]
    _multiply(seen, inverse.solve_settled, settled)
    kept_k, settled_k = abs(found[cores] - status.drift_k), abs(settled[cores] - status.drift_k)
    doubt = (
        0.0 if is_settled else min(1.0, 3 * min(kept_k, settled_k) / (kept_k + settled_k + 1e-9))
    )
    for i in range(cores):
        status.start_doubt_w = max(status.start_doubt_w, doubt * abs(found[i] - settled[i]))
    if is_settled or doubt == 1 or settled_k < kept_k:
        for i in range(cores):
            found[i] = settled[i]
            for m in range(len(inverse.poles)):
                state.filtered_w[m * cores + i] = settled[i]
        found[cores] = settled[cores]
    status.drift_k = status.slow_drift_k = found[cores]


@tight_kernel
def _extend_plateau(inverse: Inverse, state: State, meter_w: float) -> None:
    """Add a row to the plateau, and start a new one where the latest rows differ from the rest."""
    status, sums_w, found = state.status[0], state.sums_w, state.found
    channels = len(found)
    status.count, before = status.count + 1, status.newest
    status.newest = newest = (before + 1) % WINDOW_ROWS
    state.rows[newest] = status.row
    for i in range(channels):
        if status.count == 1:
            state.base_w[i] = sums_w[before, i] = 0.0
        sums_w[newest, i] = sums_w[before, i] + found[i]

    threshold = channels + 6 * np.sqrt(2 * channels) + 10  # far in the tail of χ²
    reach, latest, has_changed = min(status.count, WINDOW_ROWS), 1, False
    # Windows double in length, and the long ones are tried less often.
    while latest < reach and status.count & max(latest // 4 - 1, 0) == 0:
        has_changed |= _contrast(inverse, state, latest, meter_w) > threshold
        latest *= 2
    if has_changed:
        best, kept = 0.0, 1
        for latest in range(1, reach):
            contrast = _contrast(inverse, state, latest, meter_w)
            if contrast > best:
                best, kept = contrast, latest
        status.start, status.count = state.rows[(newest - kept + 1) % WINDOW_ROWS], kept
        for i in range(channels):
            state.base_w[i] = sums_w[(newest - kept) % WINDOW_ROWS, i]
    for i in range(channels):
        state.mean_w[i] = (sums_w[newest, i] - state.base_w[i]) / status.count


@tight_kernel
def _contrast(inverse: Inverse, state: State, latest: int, meter_w: float) -> float:
    """χ² of the difference between the mean of the `latest` rows and that of the earlier ones."""
    status, base_w, cores = state.status[0], state.base_w, len(state.rise_k)
    now_w = state.sums_w[status.newest]
    then_w = state.sums_w[(status.newest - latest) % WINDOW_ROWS]
    late, early = 1 / latest, 1 / (status.count - latest)
    white, edge = late + early, late * late + late * early + early * early
    total_step_w = (now_w[cores] - then_w[cores]) * late - (then_w[cores] - base_w[cores]) * early
    chi2 = total_step_w**2 / (meter_w**2 * max(white, 0.05))
    for i in range(cores):
        step_w = (now_w[i] - then_w[i]) * late - (then_w[i] - base_w[i]) * early
        step_w -= total_step_w * inverse.solve[cores, i]
        variance = inverse.floor_w2[i] + inverse.white_w2[i] * white + inverse.edge_w2[i] * edge
        chi2 += step_w**2 / variance
    return float(chi2)
