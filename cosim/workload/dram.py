"""What a trip to DRAM costs: Sniper's constant-latency controllers, with an M/D/1 queue.

At a load ρ, the share of time that the controllers are busy, a request waits Q = S/2 · ρ/(1 − ρ)
for its turn, where S is the time to move one line.
"""

import math

from cosim.arrays import Floats
from cosim.jit import tight_kernel
from cosim.platform import Memory

LINE_BYTES = 64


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


@tight_kernel
def settled_queue_s(service_s: float, trial_s: float, load: float, relief_per_s: float) -> float:
    """The wait that agrees with the load that it lets through.

    Threads that wait `trial_s` cause `load`; if they wait Q instead, they slow down and cause
    load / (1 + relief·(Q − trial)). That makes the M/D/1 formula a quadratic in Q.
    """
    linear = 1 - relief_per_s * trial_s - load
    return load * service_s / (linear + math.sqrt(linear**2 + 2 * relief_per_s * load * service_s))
