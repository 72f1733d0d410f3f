"""The thermal step, x ← x∘a + p·B and T = T_ambient + x·C, for a batch of runs.

The products are our own loops in single precision, with the state in double. Unlike BLAS they
add in one order whatever the size of the batch, so a run gives the same bits alone or with others.
"""

from typing import NamedTuple

import numpy as np

from cosim.arrays import Floats
from cosim.epoch.state import State
from cosim.jit import tight_kernel
from cosim.thermal.epoch_model import EpochModel
from cosim.units import ZERO_C_K

# The loops take four blocks at a time, and whole vector registers of modes.
_BLOCK_GROUP, _MODE_GROUP = 4, 16
_CACHE_LINE_BYTES = 64
_NEGLIGIBLE = 1e-20  # a mode that decays further would slow the arithmetic as a subnormal


class Heat(NamedTuple):
    """A thermal model padded with zeros for the loops, and each run's state in it."""

    modes: Floats  # (runs, modes)
    decay: Floats  # (1, modes), or (modes, modes) for a model that is not in modal form
    input_gain: Floats  # (blocks, modes)
    output_gain: Floats  # (blocks, modes)
    pair: Floats  # (2, modes): scratch for the two runs in hand
    mixed: Floats  # (modes,): scratch
    ambient_c: Floats  # (blocks,)

    @classmethod
    def allocate(cls, model: EpochModel, runs: int) -> "Heat":
        blocks, modes = model.input_gain.shape
        shape = (-(-blocks // _BLOCK_GROUP) * _BLOCK_GROUP, -(-modes // _MODE_GROUP) * _MODE_GROUP)
        decay_rows = 1 if model.decay.ndim == 1 else shape[1]
        return cls(
            np.zeros((runs, shape[1])),
            _padded(np.atleast_2d(model.decay), (decay_rows, shape[1]), np.float64),
            _padded(model.input_gain, shape, np.float32),
            _padded(model.output_gain.T, shape, np.float32),
            _padded(np.zeros((0, 0)), (2, shape[1]), np.float32),
            np.zeros(shape[1]),
            np.zeros(blocks) + model.ambient_k - ZERO_C_K,
        )


def _padded(values: Floats, shape: tuple[int, int], dtype: type[np.floating]) -> Floats:
    """`values` in the corner of an array of zeros that starts on a cache line."""
    size = shape[0] * shape[1] * np.dtype(dtype).itemsize
    raw = np.zeros(size + _CACHE_LINE_BYTES, np.uint8)
    padded = raw[-raw.ctypes.data % _CACHE_LINE_BYTES :][:size].view(dtype).reshape(shape)
    padded[: values.shape[0], : values.shape[1]] = values
    return padded


@tight_kernel
def conduct(heat: Heat, state: State) -> None:
    """Step the live runs, two at a time so that each gain is loaded once for both."""
    held = -1
    for index in range(len(state.runs) + 1):
        if index < len(state.runs) and state.runs[index].done:
            continue
        if held < 0:
            held = index
            continue
        # A run without a partner is paired with itself.
        partner = index if index < len(state.runs) else held
        _excite(heat, state.power_w[held], state.power_w[partner])
        _decay(heat, heat.modes[held], heat.pair[0])
        if partner != held:
            _decay(heat, heat.modes[partner], heat.pair[1])
        _read(heat, state.temperature_c[held], state.temperature_c[partner])
        held = -1


@tight_kernel
def _excite(heat: Heat, power_w: Floats, partner_w: Floats) -> None:
    gain, own, other, last = heat.input_gain, heat.pair[0], heat.pair[1], len(power_w) - 1
    for mode in range(len(own)):
        own[mode] = other[mode] = 0
    for a in range(0, len(gain), _BLOCK_GROUP):
        b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
        p0, p1, p2, p3 = power_w[a], power_w[b], power_w[c], power_w[d]
        q0, q1, q2, q3 = partner_w[a], partner_w[b], partner_w[c], partner_w[d]
        row0, row1, row2, row3 = gain[a], gain[a + 1], gain[a + 2], gain[a + 3]
        for mode in range(len(own)):
            g0, g1, g2, g3 = row0[mode], row1[mode], row2[mode], row3[mode]
            own[mode] += p0 * g0 + p1 * g1 + p2 * g2 + p3 * g3
            other[mode] += q0 * g0 + q1 * g1 + q2 * g2 + q3 * g3


@tight_kernel
def _decay(heat: Heat, modes: Floats, excitation: Floats) -> None:
    """Update `modes`, and leave them in `excitation` in single precision."""
    mixed = heat.mixed
    for mode in range(len(modes)):
        mixed[mode] = heat.decay[0, mode] * modes[mode if len(heat.decay) == 1 else 0]
    for source in range(1, len(heat.decay)):
        row, amplitude = heat.decay[source], modes[source]
        for mode in range(len(modes)):
            mixed[mode] += row[mode] * amplitude
    for mode in range(len(modes)):
        amplitude = mixed[mode] + excitation[mode]
        excitation[mode] = modes[mode] = 0.0 if abs(amplitude) < _NEGLIGIBLE else amplitude


@tight_kernel
def _read(heat: Heat, temperature_c: Floats, partner_c: Floats) -> None:
    gain, own, other = heat.output_gain, heat.pair[0], heat.pair[1]
    for a in range(0, len(gain), _BLOCK_GROUP):
        row0, row1, row2, row3 = gain[a], gain[a + 1], gain[a + 2], gain[a + 3]
        t0 = t1 = t2 = t3 = u0 = u1 = u2 = u3 = np.float32(0)
        for mode in range(len(own)):
            x, y = own[mode], other[mode]
            g0, g1, g2, g3 = row0[mode], row1[mode], row2[mode], row3[mode]
            t0, t1, t2, t3 = t0 + x * g0, t1 + x * g1, t2 + x * g2, t3 + x * g3
            u0, u1, u2, u3 = u0 + y * g0, u1 + y * g1, u2 + y * g2, u3 + y * g3
        for offset in range(min(_BLOCK_GROUP, len(temperature_c) - a)):
            # The partner first: for a run paired with itself, only `own` is up to date.
            partner_c[a + offset] = heat.ambient_c[a + offset] + (u0, u1, u2, u3)[offset]
            temperature_c[a + offset] = heat.ambient_c[a + offset] + (t0, t1, t2, t3)[offset]
