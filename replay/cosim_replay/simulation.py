"""The closed loop. Every interface steps it; a single run is a batch of one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cosim.arrays import Floats, Ints
from cosim.epoch.actuation import Actuators, actuate
from cosim.epoch.heat import Heat, conduct
from cosim.epoch.power import dissipate
from cosim.epoch.tally import read_temperatures, tally
from cosim.errors import SettingError
from cosim.jit import bind
from cosim.managers.api import Decision, Setup, TaskInfo
from cosim.workload.library import missing_knobs, pack
from cosim.workload.program import Workload
from cosim.workload.scheduling import Queue, admit_first_tasks, run_tasks
from cosim_replay.chip import Chip
from cosim_replay.loop import Loop

ENDLESS = -1


@dataclass(frozen=True, eq=False)
class Start:
    """A thermal state to begin from."""

    label: str
    modes: Floats
    temperature_c: Floats  # (blocks,)


@dataclass(frozen=True, eq=False)
class Point:
    """What may differ between the runs of a batch."""

    workload: Workload
    start: Start
    limit_c: float = 75.0
    seed: int = 0


class Simulation(Loop):
    """A batch of runs on one chip, a run per point.

    A run ends after `rounds` passes over its workload, or at `duration_s` if that is given.
    `spare` names further workloads that `restart` may be given.
    """

    def __init__(
        self,
        chip: Chip,
        points: Sequence[Point],
        *,
        duration_s: float | None = None,
        rounds: int = 1,
        decision_us: float = 0.0,
        spare: Sequence[Workload] = (),
    ) -> None:
        platform, epoch_s, runs = chip.platform, float(chip.epoch_s), len(points)
        if not 0 <= decision_us * 1e-6 < epoch_s:
            raise SettingError(f"a decision of {decision_us} µs does not fit in an epoch")
        workloads = list(dict.fromkeys([*(point.workload for point in points), *spare]))
        programs = list(dict.fromkeys(t.program for workload in workloads for t in workload.tasks))
        super().__init__(chip, runs, missing_knobs(programs, platform))
        self.points, state = list(points), self.state
        self.queue = queue = Queue.allocate(workloads, platform, runs)
        self.heat = Heat.allocate(chip.thermal, runs)
        self._numbers = {program: number for number, program in enumerate(programs)}

        library = pack(programs, platform)
        end = (math.inf, rounds) if duration_s is None else (float(duration_s), ENDLESS)
        actuators = Actuators.of(platform, decision_us * 1e-6)
        self._actuate = bind(actuate, actuators, self.requests, state, queue)
        self._run_tasks = bind(run_tasks, library, state, queue, epoch_s, *end)
        self._dissipate = bind(dissipate, chip.power, state, epoch_s)
        self._conduct = bind(conduct, self.heat, state)
        self._tally = bind(tally, state, self._sensed_c, epoch_s)
        self._admit_first_tasks = bind(admit_first_tasks, state, queue)
        self.restart(np.arange(runs), points)

    def restart(self, runs: Ints, points: Sequence[Point]) -> None:
        """Begin `runs` anew, each from its point, and leave the others as they are."""
        state = self.state
        state.reset(self.chip.platform, runs)
        self.requests.reset(state, runs)
        by_workload: dict[Workload, list[int]] = {}
        for run, point in zip(runs, points, strict=True):
            self.points[run] = point
            self.heat.modes[run, : len(point.start.modes)] = point.start.modes
            state.temperature_c[run] = point.start.temperature_c
            state.runs["limit_c"][run] = point.limit_c
            by_workload.setdefault(point.workload, []).append(run)
        for workload, sharing in by_workload.items():
            self.queue.load(state, np.array(sharing), workload, self._numbers)
        if self._readings:
            self._readings.restart(runs, [point.seed for point in points])
        read_temperatures(state, self._sensed_c, np.asarray(runs, np.int64))
        self._admit_first_tasks()

    @property
    def setup(self) -> Setup:
        tasks = {
            workload: [TaskInfo(task.program.name, task.program.threads) for task in workload.tasks]
            for workload in {point.workload for point in self.points}
        }
        return Setup(
            platform=self.chip.platform,
            epoch_s=self.chip.epoch_s,
            limit_c=self.observation.limit_c,
            seeds=np.array([point.seed for point in self.points]),
            tasks=[tasks[point.workload] for point in self.points],
            thermal=self.chip.thermal,
            missing_knobs=self._missing_knobs,
            sensors=self.chip.sensors,
        )

    def step(self, decision: Decision) -> int:
        """Run one epoch under `decision`, and return how many runs have not ended."""
        self.request(decision)
        self._actuate()
        self._run_tasks()
        self._dissipate()
        self._conduct()
        if self._readings:
            self._readings.update()
        return int(self._tally())
