"""A manager in charge of a live run: an epoch's report goes in, and orders come out."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from cosim.arrays import Floats
from cosim.errors import SettingError
from cosim.platform import Platform
from cosim.workload.program import Workload
from cosim_adapters.live import settings
from cosim_adapters.live.chip import Tree, read_chip
from cosim_adapters.live.protocol import Orders, Report
from cosim_adapters.live.snapshots import Interval, Snapshot
from cosim_adapters.live.traces import Traces
from cosim_adapters.sniper.config import Config
from cosim_replay.experiment import Experiment, prepare
from cosim_replay.live.recorder import Recorder
from cosim_replay.live.run import LiveRun
from cosim_replay.managers import resolve_manager
from cosim_replay.options import Options
from cosim_replay.starts import start_at_nodes


class Pilot:
    def __init__(self, name: str, root: Path, config: Config, recorder: Recorder) -> None:
        self._name, self._config, self._recorder = name, config, recorder
        self._tree = Tree(root, config)
        platform, start_k = read_chip(self._tree)
        experiment = _experiment(config, platform, start_k)
        self.run = LiveRun(
            experiment, recorder.tasks, recorder.seating, settings.missing_knobs(config)
        )
        self._traces = Traces(config, platform)
        self._decisions = self.run.epochs(resolve_manager(name, experiment).manager, name)
        self._start_fs = 0
        self._last: tuple[int, Snapshot] | None = None

    def orders(self, report: Report, snapshot: Snapshot) -> Orders:
        run = self.run
        if self._last:
            self._measure(report, snapshot, *self._last)
        else:
            self._start_fs = report.time_fs
        self._last = report.time_fs, snapshot
        run.show(report.mhz, self._recorder.waiting(report.time_s))
        next(self._decisions)
        run.raise_faults(self._name)
        orders = Orders(
            [(core, mhz) for core, mhz in enumerate(run.mhz) if mhz != report.mhz[core]]
        )
        if settings.steers_banks(self._config):
            orders.steering = settings.steering(self._config, run.asleep.tolist())
        return orders

    def _measure(self, report: Report, snapshot: Snapshot, then_fs: int, before: Snapshot) -> None:
        run, first = self.run, then_fs == self._start_fs
        if report.mhz != run.mhz:
            raise SettingError(
                f"the manager set {run.mhz} MHz, but the cores ran at {report.mhz}: "
                "another script or the program itself sets frequencies"
            )
        # The first modes may come before the DRAM policy's first turn.
        if not first and not np.array_equal(snapshot.low_power(len(run.asleep)), run.asleep):
            raise SettingError(
                "the banks are not in the modes that the manager chose: "
                "this tree's policy `lowpower` is not the stock one, or another script steers it"
            )
        run.measure(
            Interval(self._tree, before, snapshot, (report.time_fs - then_fs) / 1e15),
            (report.time_fs - self._start_fs) / 1e15,
            self._traces.read(),
        )

    def summary(self) -> str:
        run = self.run.state.runs[0]
        return (
            f"manager '{self._name}' ran {run['epochs']} epochs: peak "
            f"{max(run['highest_c'], run['peak_c']):.2f} °C, {run['epochs_over_limit']} epochs "
            f"over {run['limit_c']:g} °C"
        )


class _Unrecorded(Experiment):
    """An experiment whose workload is known only as it runs."""

    def __init__(self, on_default_workload: Experiment) -> None:
        vars(self).update(vars(on_default_workload))

    @property
    def workload(self) -> Workload:
        raise SettingError("it plans from a recording; name one with -g cosim/workload=FOLDER")


def _experiment(config: Config, platform: Platform, start_k: Sequence[Floats]) -> Experiment:
    """What managers are built from: the same chip and thermal model as in replay."""
    given = settings.read_settings(config)
    options = Options(
        platform=platform,
        limit_c=given.limit_c,
        epoch_ms=settings.epoch_ns(config) / 1e6,
        start="warm",
        seed=given.seed,
        match=given.match,
        throttle_c=given.throttle_c,
        sensors=given.sensors,
    )
    experiment = prepare(given.workload, options)
    chip, start = start_at_nodes(experiment.chip, "recorded", start_k)
    experiment = replace(experiment, chip=chip, fixed_start=start)
    return experiment if given.workload else _Unrecorded(experiment)
