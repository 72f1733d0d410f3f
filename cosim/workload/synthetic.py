"""Seeded synthetic workloads. They are made up from plausible ranges and model no real program."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from cosim.arrays import Floats, Records
from cosim.errors import SettingError, unknown_name
from cosim.platform import Platform
from cosim.workload.library import part_shares
from cosim.workload.program import SYNC, WORK, Program, Task, Workload

_CACHE_KIB = (32.0, 64.0, 128.0, 256.0, 512.0, 1024.0, 2048.0)
_SLICE_S, _PATTERN_S = 1e-3, 0.1  # longer workloads repeat a pattern of at most this length
# As in the recorded kernels, on a 4 GHz core with stacked DRAM.
_CYCLE_S, _MISS_S = 0.25e-9, 33e-9
_LOOKUP_CYCLES, _DIRECTORY_CYCLES, _BUS_S, _SHARED_HIT_CYCLES = 5.0, 10.0, 5e-9, 30.0


@dataclass(frozen=True)
class Phase:
    """A stretch of steady behaviour, with a barrier before it."""

    length_s: float  # at 4 GHz with 64 KiB of cache, and no other traffic
    compute_cpi: float
    misses_per_instruction: float  # with a very small last-level cache
    overlap: float  # misses in flight together
    working_set_kib: float  # the cache that saves half of the misses
    instruction_nj: float  # at 1 V
    write_share: float = 0.2  # write-backs for each miss
    banks: tuple[float, float] = (0.0, 1.0)  # where most accesses go: start and width, of 1
    loads: tuple[float, ...] = (1.0,)  # the relative work of each thread


Recipe: TypeAlias = Callable[[np.random.Generator, int], Iterator[Phase]]


def _log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def _random_phase(rng: np.random.Generator, length_s: float) -> Phase:
    misses = _log_uniform(rng, 1e-4, 0.06)
    return Phase(
        length_s,
        compute_cpi=rng.uniform(0.35, 1.2),
        misses_per_instruction=misses,
        overlap=_log_uniform(rng, 1.0, min(1 + 300 * misses, 16)),
        working_set_kib=_log_uniform(rng, 64, 8192),
        instruction_nj=rng.uniform(0.45, 0.8),
        write_share=rng.uniform(0, 0.5),
        banks=(rng.uniform(), _log_uniform(rng, 1 / 8, 1)),
    )


def _phased(rng: np.random.Generator, threads: int) -> Iterator[Phase]:
    """Moves at random among a few kinds of behaviour."""
    kinds = [_random_phase(rng, _log_uniform(rng, 3e-3, 25e-3)) for _ in range(rng.integers(2, 6))]
    while True:
        kind = kinds[rng.integers(len(kinds))]
        yield replace(kind, length_s=kind.length_s * rng.uniform(0.7, 1.3), loads=(1.0,) * threads)


def _barriers(rng: np.random.Generator, threads: int) -> Iterator[Phase]:
    """Rounds of unevenly loaded parallel steps, each after a part for the first thread alone."""
    serial = _random_phase(rng, rng.uniform(1e-3, 4e-3))
    steps = [_random_phase(rng, _log_uniform(rng, 2e-3, 12e-3)) for _ in range(rng.integers(2, 5))]
    while True:
        yield replace(serial, loads=(1.0, *[0.0] * (threads - 1)))
        for step in steps:
            yield replace(step, loads=tuple(rng.uniform(0.6, 1, threads)))


def _inference(rng: np.random.Generator, threads: int) -> Iterator[Phase]:
    """The layers of a network, for one input after another. Each has its own banks for weights."""
    layers = []
    convolutions = int(rng.integers(3, 9))
    for depth in range(convolutions):
        # Deeper layers have more weights, and use each less often.
        misses = 1e-3 * 10 ** (depth / convolutions) * rng.uniform(0.7, 1.4)
        weights_kib = 64 * 2.0 ** (5 * depth / convolutions)
        layers.append(Phase(rng.uniform(2e-3, 6e-3), 0.4, misses, 4, weights_kib, 0.75, 0.15))
        if depth % 2:
            layers.append(
                Phase(rng.uniform(0.5e-3, 1e-3), 0.6, 0.03, 8, 4096, 0.55, 0.3)
            )  # pooling
    for _ in range(rng.integers(1, 4)):
        layers.append(Phase(rng.uniform(2e-3, 5e-3), 0.45, 0.06, 10, 16384, 0.7, 0.01))  # dense
    start, width = rng.uniform(), max(1 / len(layers), 1 / 8)
    while True:
        for number, layer in enumerate(layers):
            banks = (start + number / len(layers), width)
            yield replace(layer, banks=banks, loads=tuple(rng.uniform(0.9, 1, threads)))


# Each kind of program, with the threads that it has unless told otherwise.
_RECIPES: dict[str, tuple[Recipe, int]] = {
    "phases": (_phased, 1),
    "barriers": (_barriers, 4),
    "dnn": (_inference, 4),
}
KINDS = (*_RECIPES, "mix")


def synthetic_workload(
    kind: str,
    platform: Platform,
    seed: int = 0,
    ms: float = 300.0,
    threads: int | None = None,
    tasks: int | None = None,
) -> Workload:
    """Tasks of one of `KINDS` that last about `ms` when nothing slows them, and fill the cores."""
    cores = platform.cores.count
    if kind not in KINDS:
        raise SettingError(unknown_name("kind of synthetic workload", kind, KINDS))
    limits = {"seed": (0, 2**63), "ms": (1, 1e9), "threads": (1, cores), "tasks": (1, 1024)}
    for (name, (low, high)), value in zip(limits.items(), (seed, ms, threads, tasks), strict=True):
        if value is not None and not low <= value <= high:
            raise SettingError(f"{name} must lie between {low} and {high:g}, not {value}")
    rng, repeats = np.random.default_rng(seed), math.ceil(ms * 1e-3 / _PATTERN_S - 1e-9)
    made: list[Task] = []
    free = cores
    while len(made) < tasks if tasks else free >= (threads or 1):
        own_kind = list(_RECIPES)[len(made) % len(_RECIPES)] if kind == "mix" else kind
        recipe, usual = _RECIPES[own_kind]
        width = threads or min(usual, 2 if kind == "mix" else usual, cores if tasks else free)
        phases = _take(recipe(rng, width), ms * 1e-3 / repeats)
        program = program_of(f"synthetic-{own_kind}-{len(made)}", phases, platform)
        made.append(Task(program, repeats))
        free -= width
    origin = f"synthetic: generated from seed {seed}, and not a recording of any program"
    return Workload(f"synthetic-{kind}", tuple(made), platform, origin)


def _take(phases: Iterator[Phase], length_s: float) -> list[Phase]:
    taken = []
    while length_s > 1e-9:
        phase = next(phases)
        taken.append(replace(phase, length_s=min(phase.length_s, length_s)))
        length_s -= phase.length_s
    return taken


def program_of(name: str, phases: list[Phase], platform: Platform) -> Program:
    """A program that goes through `phases`. Its power is shared among a core's parts by area."""
    counts = [math.ceil(phase.length_s / _SLICE_S) for phase in phases]
    per_slice = [_work(phase, count) for phase, count in zip(phases, counts, strict=True)]
    work = np.repeat(np.stack(per_slice, axis=1), counts, axis=1)
    sync = np.zeros(sum(counts), SYNC)
    sync["meet"][np.cumsum(counts) - counts] = True
    instruction_j = np.repeat([phase.instruction_nj * 1e-9 for phase in phases], counts)
    energy_j = work["instructions"][0] * instruction_j[:, None]
    shares = [_bank_shares(phase, max(platform.memory.banks, 1)) for phase in phases]
    return Program(
        name,
        work,
        _CACHE_KIB,
        sync,
        np.ones(work.shape[1:], bool),
        energy_j[..., None] * part_shares(platform),
        np.repeat(shares, counts, axis=0),
        slice_s=sum(phase.length_s for phase in phases) / sum(counts),
    )


def _work(phase: Phase, slices: int) -> Records:
    """(cache sizes, threads) of WORK, for one of a phase's slices."""
    kept = 1 / (1 + (np.array(_CACHE_KIB)[:, None] / phase.working_set_kib) ** 2)
    missed = phase.misses_per_instruction * (0.05 + 0.95 * kept)
    memory_s = missed[_CACHE_KIB.index(64)] / phase.overlap * _MISS_S
    instruction_s = phase.compute_cpi * _CYCLE_S + memory_s
    instructions = (
        np.divide(phase.loads, max(phase.loads)) * phase.length_s / slices / instruction_s
    )
    work = np.zeros((len(_CACHE_KIB), len(phase.loads)), WORK)
    work["instructions"], work["compute_cycles"] = instructions, instructions * phase.compute_cpi
    work["uncore_accesses"] = instructions * phase.misses_per_instruction
    hits = work["uncore_accesses"] - instructions * missed
    work["uncore_cycles"] = hits / phase.overlap * _SHARED_HIT_CYCLES
    work["accesses"] = instructions * missed * (1 + phase.write_share)
    serial = work["serial_misses"] = work["queued_misses"] = instructions * missed / phase.overlap
    work["miss_cycles"], work["miss_s"] = serial * _LOOKUP_CYCLES, serial * _BUS_S
    work["directory_cycles"] = serial * _DIRECTORY_CYCLES
    return work


def _bank_shares(phase: Phase, banks: int) -> Floats:
    """Nine accesses in ten go to the phase's own banks, and the rest anywhere."""
    start, width = phase.banks
    own = (np.arange(banks) - round(start * banks)) % banks < max(round(width * banks), 1)
    return np.asarray(0.9 * own / own.sum() + 0.1 / banks)
