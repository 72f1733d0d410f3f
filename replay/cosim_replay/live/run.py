"""The closed loop with a running simulator in the place of replay's model."""

from collections.abc import Sequence

import numpy as np

from cosim.arrays import Bools, Floats
from cosim.epoch.actuation import Actuators, actuate
from cosim.epoch.power import PowerModel, dissipate
from cosim.epoch.state import NO_FAULT, TASK
from cosim.epoch.tally import read_temperatures, tally
from cosim.jit import bind
from cosim.managers.api import Decision, Setup, TaskInfo
from cosim.workload.scheduling import Queue
from cosim_adapters.live.snapshots import Interval
from cosim_adapters.live.traces import Logged
from cosim_adapters.sniper.activity import COMPUTE, DRAM
from cosim_replay.experiment import Experiment
from cosim_replay.live.seating import Seating
from cosim_replay.loop import Loop

_THE_RUN = np.zeros(1, np.int64)


class LiveRun(Loop):
    """A batch of one. `step` only checks and takes a decision; `measure` closes its epoch."""

    def __init__(
        self,
        experiment: Experiment,
        tasks: Sequence[TaskInfo],
        seating: Seating,
        missing_knobs: dict[str, str],
    ) -> None:
        chip, options, start = experiment.chip, experiment.options, experiment.fixed_start
        assert start, "a live run starts where its simulator does"
        super().__init__(chip, 1, missing_knobs)
        platform, state = chip.platform, self.state
        self._seed, self._tasks, self._seating = options.seed, tasks, seating
        self.asleep: Bools = np.zeros(platform.memory.banks, bool)  # as last decided
        state.reset(platform, _THE_RUN)
        state.runs["limit_c"], state.runs["span_s"] = options.limit_c, chip.epoch_s
        state.temperature_c[0] = start.temperature_c
        if self._readings:
            self._readings.restart(_THE_RUN, [options.seed])
        read_temperatures(state, self._sensed_c, _THE_RUN)
        self.requests.reset(state, _THE_RUN)

        self._actuators = Actuators.of(platform, decision_s=0.0)  # no script can stall a core
        self._dissipate = bind(
            dissipate, PowerModel.of(platform, "comet"), state, float(chip.epoch_s)
        )
        self._tally = bind(tally, state, self._sensed_c, float(chip.epoch_s))

    @property
    def setup(self) -> Setup:
        return Setup(
            platform=self.chip.platform,
            epoch_s=self.chip.epoch_s,
            limit_c=self.observation.limit_c,
            seeds=np.array([self._seed]),
            tasks=[self._tasks],
            thermal=self.chip.thermal,
            missing_knobs=self._missing_knobs,
            sensors=self.chip.sensors,
        )

    @property
    def mhz(self) -> list[int]:
        return [round(ghz * 1e3) for ghz in self.state.cores["frequency_ghz"][0].tolist()]

    def show(self, mhz: Sequence[int], waiting: int) -> None:
        """Bring the settings and the queue up to date, before the manager looks."""
        run, cores = self.state.runs[0], self.state.cores[0]
        cores["frequency_ghz"] = self.requests.frequency_ghz[0] = np.divide(mhz, 1e3)
        cores["level"] = self.chip.platform.cores.clock.level(cores["frequency_ghz"])
        cores["task"], cores["thread"], threads = self._seating.table()
        cores["active"] = threads >= 0
        started = self._seating.started
        run["next_task"] = min(set(range(len(started) + 1)) - started)
        run["waiting"] = waiting

    def step(self, decision: Decision) -> int:
        run, cores = self.state.runs[0], self.state.cores[0]
        self.state.low_power[0] = self.asleep
        self.request(decision)
        # The queue is the simulator's, so this one only takes the writes of a move.
        places = np.zeros((1, cores["task"].max() + 1, len(cores)), np.int32)
        queue = Queue(np.zeros(places.shape[:2], TASK), places, places)
        actuate(self._actuators, self.requests, self.state, queue)
        if run["fault"]:
            return 0
        self.asleep = self.state.low_power[0].copy()
        if run["ranked"]:
            self._seating.rank(cores["rank"].copy(), anew=run["epochs"] == 0)
        if run["epochs"] or not run["ranked"]:
            self._seating.move(cores["task"], cores["thread"])
        self._seating.settle()
        return 1

    def measure(self, interval: Interval, time_s: float, logged: Logged | None) -> None:
        """Take in an epoch's counters, and its power and temperatures if it has any."""
        state, banks = self.state, len(self.asleep)
        run, cores, activity = state.runs[0], state.cores[0], interval.activity()
        run["epochs"] += 1
        run["time_s"] = time_s
        cores["instructions"] = activity.instructions[0]
        cores["compute_s"], cores["dram_s"] = activity.stack_s[[COMPUTE, DRAM], 0]
        cores["busy_s"] = activity.stack_s[:, 0].sum(axis=0)
        cores["dram_accesses"] = interval.dram_accesses()
        state.bank_accesses[0] = interval.bank_accesses(banks)
        state.low_power[0] = interval.after.low_power(banks)
        self._dissipate()
        if logged:
            self._take_power(logged.power_w)
            state.temperature_c[0] = logged.temperature_c
            if logged.utilisation is not None:
                cores["compute_s"] = logged.utilisation * self.chip.epoch_s
        if self._readings:
            self._readings.update()
        self._tally()
        run["fault"], run["done"] = NO_FAULT, False  # however hot, the simulator goes on

    def _take_power(self, logged_w: Floats) -> None:
        """The traces leave out leakage, which our model gives as the simulator's HotSpot does."""
        state, platform = self.state, self.chip.platform
        state.power_w[0] += logged_w - state.dynamic_w[0]
        state.dynamic_w[0] = logged_w
        for field, block_w in (("power_w", state.power_w), ("dynamic_w", state.dynamic_w)):
            parts_w = block_w[0, platform.core_span].reshape(platform.cores.count, -1)
            state.cores[field][0] = parts_w.sum(axis=1)
        state.runs["power_w"] = state.power_w.sum()
