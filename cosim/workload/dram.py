"""What a trip to DRAM costs: Sniper's constant-latency controllers, with an M/D/1 queue.

At a load ρ, the share of time that the controllers are busy, a request waits Q = S/2 · ρ/(1 − ρ)
for its turn, where S is the time to move one line.
"""

import math
from typing import TypeAlias

import numpy as np
from numba.extending import register_jitable

from cosim.arrays import Floats
from cosim.jit import tight_kernel
from cosim.platform import Memory

Amount: TypeAlias = Floats | float  # a number in compiled code, an array in slicing

LINE_BYTES = 64
_EXPOSURE_TO_OTHERS = 1.5
_LEAST_HEADROOM = 0.25
_REFILL_LINES = 512  # a thread's live data: about a first-level cache's worth


def service_s(memory: Memory) -> float:
    """The time for which one access holds its controller."""
    return LINE_BYTES / memory.controller_gb_per_s * 1e-9


def access_s(memory: Memory) -> float:
    """From a request's turn at an awake bank to its data."""
    return memory.latency_ns * 1e-9 + service_s(memory)


def wake_s(memory: Memory) -> float:
    """What low-power mode adds to an access."""
    return max(memory.low_power.latency_ns - memory.latency_ns, 0.0) * 1e-9


def accesses_per_s(memory: Memory) -> float:
    """The bandwidth limit."""
    return memory.controllers / service_s(memory)


def queue_s(memory: Memory, load: Floats) -> Floats:
    """The mean wait at each load."""
    return service_s(memory) / 2 * load / (1 - load)


@register_jitable  # type: ignore[untyped-decorator]
def exposure(share: Amount) -> Amount:
    """The multiple of Q that a thread with this share of the traffic waits.

    Others' bursts come at any time, while its own have partly drained when it next misses.
    """
    return _EXPOSURE_TO_OTHERS - (_EXPOSURE_TO_OTHERS - 1) * share


@register_jitable  # type: ignore[untyped-decorator]
def bunching(load: Amount, variance: Amount) -> Amount:
    """The factor on Q if the load varies within a step; `variance` is over its squared mean.

    A request then meets the load ρ·(1 + variance). This is the effect to first order, held back
    near the limit, where the queue itself evens the traffic out.
    """
    return 1 + variance / np.maximum(1 - load, _LEAST_HEADROOM)


@register_jitable  # type: ignore[untyped-decorator]
def pause_variance(paused: Amount, asleep: Amount) -> Amount:
    """That of a thread which waits for waking banks for a share `paused` of the time.

    Between pauses it runs at full speed, unless a share `asleep` near 1 makes every miss a pause.
    """
    return paused / np.maximum(1 - paused, 0.01) * (1 - asleep)


@register_jitable  # type: ignore[untyped-decorator]
def refill_s(stall_s: Amount, misses: Amount) -> Amount:
    """What cold caches cost a thread that stalls for `stall_s` over all its private `misses`."""
    return stall_s * _REFILL_LINES / np.maximum(misses, _REFILL_LINES)


@tight_kernel
def settled_queue_s(service_s: float, trial_s: float, load: float, relief_per_s: float) -> float:
    """The wait that agrees with the load that it lets through.

    Threads that wait `trial_s` cause `load`; if they wait Q instead, they slow down and cause
    load / (1 + relief·(Q − trial)). That makes the M/D/1 formula a quadratic in Q.
    """
    linear = 1 - relief_per_s * trial_s - load
    return load * service_s / (linear + math.sqrt(linear**2 + 2 * relief_per_s * load * service_s))
