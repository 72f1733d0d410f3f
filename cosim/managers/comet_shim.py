"""CoMeT's scheduler interfaces, names included, so that a C++ policy ports line by line.

Each policy is a manager, and reads `self.performanceCounters`. In a batch, every run gets a copy.
"""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from enum import IntEnum
from typing import Any, NamedTuple, Self

import numpy as np

from cosim.errors import ManagerError
from cosim.managers.api import Decision, Manager, Observation, Setup


class BankMode(IntEnum):
    LOW_POWER = 0
    NORMAL_POWER = 1


class Migration(NamedTuple):
    fromCore: int
    toCore: int
    swap: bool = False


class PerformanceCounters:
    """One run's view of the epoch that has just ended, in W, °C, V and MHz."""

    def __init__(self, setup: Setup, seen: Observation, run: int) -> None:
        self._setup, self._seen, self._run = setup, seen, run

    def getPowerOfCore(self, coreId: int) -> float:
        """Dynamic power only, as in CoMeT."""
        return float(self._seen.core_dynamic_w[self._run, coreId])

    def getPowerOfComponent(self, component: str) -> float:
        """With leakage."""
        return float(self._seen.power_w[self._run, self._setup.platform.blocks.index(component)])

    def getTemperatureOfComponent(self, component: str) -> float:
        block = self._setup.platform.blocks.index(component)
        return float(self._seen.temperature_c[self._run, block])

    def getTemperatureOfCore(self, coreId: int) -> float:
        return float(self._seen.core_temperature_c[self._run, coreId])

    def getTemperatureOfBank(self, bankId: int) -> float:
        return float(self._seen.bank_temperature_c[self._run, bankId])

    def getPeakTemperature(self) -> float:
        return float(self._seen.peak_c[self._run, 0])

    def getUtilizationOfCore(self, coreId: int) -> float:
        return float(self._seen.utilisation[self._run, coreId])

    def getFreqOfCore(self, coreId: int) -> int:
        return round(1000 * float(self._seen.frequency_ghz[self._run, coreId]))

    def getVddOfCores(self, numberOfCores: int) -> list[float]:
        frequency_ghz = self._seen.frequency_ghz[self._run, :numberOfCores]
        return list(map(float, self._setup.platform.cores.clock.volts(frequency_ghz)))

    def getIPSOfCore(self, coreId: int) -> float:
        return float(self._seen.instructions[self._run, coreId]) / self._setup.epoch_s

    def getCPIOfCore(self, coreId: int) -> float:
        """An idle core reports the epoch's cycles, as in CoMeT."""
        cycles = 1e6 * self.getFreqOfCore(coreId) * self._setup.epoch_s
        return cycles / max(float(self._seen.instructions[self._run, coreId]), 1.0)

    def getCPIStackParts(self) -> list[str]:
        return ["base", "mem", "mem-dram", "imbalance"]

    def getCPIStackPartOfCore(self, coreId: int, metric: str) -> float:
        """Replay keeps four parts: all computing is "base" and all cache stalls are "mem"."""
        base = self.getUtilizationOfCore(coreId)
        busy = float(self._seen.busy_s[self._run, coreId]) / self._setup.epoch_s
        dram = float(self._seen.dram_stall_s[self._run, coreId]) / self._setup.epoch_s
        shares = (base, busy - base - dram, dram, 1 - busy)
        parts = {"total": 1.0, **dict(zip(self.getCPIStackParts(), shares, strict=True))}
        return parts.get(metric, 0.0) * self.getCPIOfCore(coreId)


class _Policy(Manager):
    """CoMeT passes these to a policy's constructor; here they are set before its first call."""

    performanceCounters: PerformanceCounters
    numberOfCores: int
    numberOfBanks: int
    minFrequency: int
    maxFrequency: int
    frequencyStepSize: int
    temperatureLimit: float
    _copies: list[Any]  # of its own class

    def start(self, setup: Setup) -> None:
        for left_over in ("_copies", "_setup"):
            vars(self).pop(left_over, None)
        self._copies = [deepcopy(self) for _ in range(setup.runs)]
        self._setup = setup
        levels_mhz = [round(1000 * ghz) for ghz in setup.platform.cores.clock.levels_ghz]
        for policy, limit_c in zip(self._copies, setup.limit_c[:, 0], strict=True):
            policy.numberOfCores = setup.platform.cores.count
            policy.numberOfBanks = setup.platform.memory.banks
            policy.minFrequency, policy.maxFrequency = levels_mhz[0], levels_mhz[-1]
            policy.frequencyStepSize = int(min(np.diff(levels_mhz), default=1))
            policy.temperatureLimit = float(limit_c)

    def _due(self, seen: Observation, from_epoch: int = 1) -> Iterator[tuple[int, Self]]:
        """The runs to decide for, each with its copy. CoMeT first asks after one epoch."""
        for run, policy in enumerate(self._copies):
            if seen.epoch[run, 0] >= from_epoch:
                policy.performanceCounters = PerformanceCounters(self._setup, seen, run)
                yield run, policy


class DVFSPolicy(_Policy):
    def getFrequencies(self, oldFrequencies: list[int], activeCores: list[bool]) -> Sequence[int]:
        """MHz for every core. They are clamped to the range, as in CoMeT."""
        raise NotImplementedError("a DVFSPolicy must define getFrequencies")

    def decide(self, seen: Observation) -> Decision:
        mhz = np.rint(1000 * seen.frequency_ghz)
        for run, policy in self._due(seen):
            asked = policy.getFrequencies(mhz[run].astype(int).tolist(), seen.active[run].tolist())
            mhz[run] = np.clip(asked, policy.minFrequency, policy.maxFrequency)
        return Decision(frequency_ghz=mhz / 1000)


class DramPolicy(_Policy):
    def getNewBankModes(self, oldBankModes: dict[int, int]) -> dict[int, int]:
        """A `BankMode` per bank. One that is left out goes to low power, as in CoMeT."""
        raise NotImplementedError("a DramPolicy must define getNewBankModes")

    def decide(self, seen: Observation) -> Decision:
        asleep = seen.low_power.copy()
        for run, policy in self._due(seen):
            modes = policy.getNewBankModes(dict(enumerate((~asleep[run]).astype(int).tolist())))
            asleep[run] = [not BankMode(modes.get(bank, 0)) for bank in range(asleep.shape[1])]
        return Decision(low_power=asleep)


class MappingPolicy(_Policy):
    def map(
        self,
        taskName: str,
        taskCoreRequirement: int,
        availableCores: list[bool],
        activeCores: list[bool],
    ) -> Sequence[int]:
        """Cores for a task, or too few to make it wait. It may be asked more than once a task."""
        raise NotImplementedError("a MappingPolicy must define map")

    def decide(self, seen: Observation) -> Decision:
        rank = np.full(seen.task.shape, np.inf)
        for run, policy in self._due(seen, from_epoch=0):
            # The first tasks have only been placed for want of a ranking.
            started = seen.epoch[run, 0] > 0
            free = (seen.task[run] < 0) | ~started
            for task in self._setup.tasks[run][seen.next_task[run, 0] * started :]:
                cores = list(policy.map(task.name, task.threads, free.tolist(), (~free).tolist()))
                cores = cores[: task.threads]
                if len(cores) < task.threads:
                    break
                if not free[cores].all() or len(set(cores)) < len(cores):
                    raise ManagerError(f"mapped a task to cores {cores}, not all of them available")
                rank[run, cores] = np.count_nonzero(~free) + 1 + np.arange(task.threads)
                free[cores] = False
        return Decision(core_rank=rank)


class MigrationPolicy(_Policy):
    def migrate(
        self, time: float, taskIds: list[int], activeCores: list[bool]
    ) -> Sequence[tuple[int, int, bool]]:
        """Moves, applied in order. `time` is in seconds, and a free core has task -1."""
        raise NotImplementedError("a MigrationPolicy must define migrate")

    def decide(self, seen: Observation) -> Decision:
        origin = np.tile(np.arange(seen.task.shape[1]), (len(seen.task), 1))
        for run, policy in self._due(seen):
            tasks = seen.task[run]
            moves = policy.migrate(seen.time_s[run, 0], tasks.tolist(), seen.active[run].tolist())
            for source, target, swap in moves:
                if tasks[origin[run, source]] < 0 or (tasks[origin[run, target]] >= 0) != swap:
                    kind = "swap" if swap else "move"
                    raise ManagerError(f"cannot {kind} core {source} to core {target}")
                origin[run, [source, target]] = origin[run, [target, source]]
        return Decision(move_to=np.argsort(origin))
