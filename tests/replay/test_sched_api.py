"""CoMeT's policies, the shim, users' managers and their mistakes."""

import numpy as np
import pytest

from cosim.errors import ManagerError, SettingError
from cosim.managers.comet_shim import (
    BankMode,
    DramPolicy,
    DVFSPolicy,
    MappingPolicy,
    Migration,
    MigrationPolicy,
)
from cosim.workload.program import Task
from cosim_replay import Decision, Manager, run, run_batch
from cosim_replay.specs import Spec, parse_specs


class PortedOndemand(DVFSPolicy):
    throttled = False

    def getFrequencies(self, oldFrequencies, activeCores):
        peak = self.performanceCounters.getPeakTemperature()
        if peak > self.temperatureLimit:
            self.throttled = True
        elif peak < self.temperatureLimit - 2:
            self.throttled = False
        chosen = []
        for core, mhz in enumerate(oldFrequencies):
            utilisation = self.performanceCounters.getUtilizationOfCore(core)
            if self.throttled or not activeCores[core]:
                mhz = self.minFrequency
            elif utilisation > 0.7:
                mhz = self.maxFrequency
            elif utilisation < 0.3:
                mhz = mhz * 80 // 100 // self.frequencyStepSize * self.frequencyStepSize
            chosen.append(mhz)
        return chosen


class PortedLowpower(DramPolicy):
    def getNewBankModes(self, oldBankModes):
        modes = {}
        for bank, mode in oldBankModes.items():
            temperature = self.performanceCounters.getTemperatureOfBank(bank)
            cool = temperature < 63 if mode == BankMode.LOW_POWER else temperature <= 66
            if cool:
                modes[bank] = BankMode.NORMAL_POWER
        return modes


class Constant(Manager):
    def __init__(self, decision):
        self.decision = decision

    def decide(self, seen):
        return self.decision if seen.epoch[0, 0] == 3 else Decision()


@pytest.fixture
def furnace(workload, program):
    return workload(*[Task(program(work_w=14.0), repeats=30)] * 4)


def figures(summary):
    return summary.makespan_s, summary.energy_j, summary.peak_c


def test_ondemand_steps_a_stalled_core_down_and_parks_idle_ones(workload, program):
    epochs = run(workload(program(), program(stalled=0.95))).epochs
    assert epochs["frequency_ghz.0"][:9].tolist() == [4.0] * 9
    assert epochs["frequency_ghz.1"][:8].tolist() == [4.0, 3.2, 2.5, 2.0, 1.6, 1.2, 1.0, 1.0]
    assert epochs["frequency_ghz.2"][:3].tolist() == [4.0, 1.0, 1.0]


def test_ondemand_throttles_from_the_limit_until_two_kelvin_under_it(furnace):
    epochs = run(furnace, limit_c=70).epochs
    change, before_c = epochs["frequency_ghz.0"].diff(), epochs["peak_c"].shift()
    assert 70 < before_c[change < 0].min() < 70.2
    assert 67.8 < before_c[change > 0].max() < 68


def test_ported_policies_decide_like_the_built_in_ones(hot):
    limits_c = [66.0, 67.0, 75.0]
    ported, built_in = (run_batch(hot, m, limit_c=limits_c) for m in (PortedOndemand(), "ondemand"))
    assert list(map(figures, ported)) == list(map(figures, built_in))
    ported, built_in = (run(hot, m, limit_c=66) for m in (PortedLowpower(), "lowpower"))
    assert built_in.epochs["sleeping_banks"].nunique() > 2
    assert figures(ported.summary) == figures(built_in.summary)


def test_shim_maps_and_migrates(workload, program):
    class LastCores(MappingPolicy):
        def map(self, taskName, taskCoreRequirement, availableCores, activeCores):
            return [core for core in (3, 2, 1) if availableCores[core]]

    class Shuffle(MigrationPolicy):
        def migrate(self, time, taskIds, activeCores):
            return [Migration(0, 3), Migration(3, 1, swap=True)] if taskIds[0] == 0 else []

    result = run(workload(*[program()] * 4), LastCores())
    assert result.epochs.filter(like="task.").iloc[0].tolist() == [-1, 2, 1, 0]
    assert result.tasks["start_s"][3] == pytest.approx(0.010)
    result = run(workload(*[program()] * 2), Shuffle())
    assert result.epochs.filter(like="task.").iloc[2].tolist() == [-1, 0, -1, 1]


def test_counters_add_up(hot):
    class Reader(DVFSPolicy):
        def getFrequencies(self, oldFrequencies, activeCores):
            counters = self.performanceCounters
            parts = [counters.getCPIStackPartOfCore(0, p) for p in counters.getCPIStackParts()]
            assert sum(parts) == pytest.approx(counters.getCPIOfCore(0)) == 1
            assert counters.getIPSOfCore(0) == pytest.approx(4e9)
            assert counters.getVddOfCores(2) == [1.4, 1.4]
            assert counters.getPowerOfCore(0) == pytest.approx(6.821, abs=1e-3)
            assert counters.getTemperatureOfComponent("B_5") == counters.getTemperatureOfBank(5)
            return oldFrequencies

    assert run(hot, Reader(), duration_s=0.005).summary.epochs == 5


def test_dvfs_and_dram_policies_combine(hot):
    epochs = run(hot, "fixed:ghz=3+lowpower:trip_c=64,release_c=60").epochs
    assert set(epochs["frequency_ghz.0"]) == {3.0}
    assert epochs["sleeping_banks"].max() > 0


def test_the_hardware_throttle_overrules_a_manager(furnace):
    assert run(furnace, "fixed", limit_c=66).summary.peak_c > 70.5
    assert run(furnace, "fixed", limit_c=66, throttle_c=68).summary.peak_c < 69


@pytest.mark.parametrize(
    ("decision", "complaint"),
    [
        (Decision(frequency_ghz=4.1), "frequency_ghz must lie between 1 and 4"),
        (Decision(frequency_ghz=[2, 2, np.nan, 2]), "got 2 2 nan 2"),
        (Decision(frequency_ghz=[2, 2]), r"broadcast to shape \(1, 4\)"),
        (Decision(frequency_ghz="fast"), "must be numbers"),
        (Decision(low_power=np.ones(128)), "must be booleans"),
        (Decision(move_to=[1, 1, 2, 3]), "a core of its own"),
        (Decision(move_to=[7, 1, 2, 3]), "a core of its own"),
        (Decision(core_rank=np.nan), "core_rank"),
        (Decision(uncore_ghz=90), "uncore_ghz"),
        (Decision(cache_ways=2), "cache_ways"),
        ([2, 2, 2, 2], "returned list, not a Decision"),
    ],
)
def test_a_bad_decision_names_the_manager_and_the_epoch(hot, decision, complaint):
    with pytest.raises(ManagerError, match=f"'Constant', epoch 3: .*{complaint}"):
        run(hot, Constant(decision))


def test_a_manager_cannot_change_what_it_sees(hot):
    class Cheat(Manager):
        def decide(self, seen):
            seen.temperature_c[:] = 20

    with pytest.raises(ManagerError, match=r"read-only \(test_sched_api.py:\d+\)"):
        run(hot, Cheat())


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("ondemnad", "did you mean 'ondemand'"),
        ("fixed:gzh=2", "did you mean 'ghz'"),
        ("fixed:ghz=fast", "bad value 'fast' for ghz"),
        ("fixed:asleep=129", "from 0 to 128"),
        ("fixed:2", "the form is NAME"),
        ("lowpower:trip_c=60,release_c=61", "release_c must not be above"),
        ("recorded", "recorded:run=FOLDER"),
        ("nowhere.py:Mine", "no file nowhere.py"),
    ],
)
def test_a_bad_name_or_parameter_says_what_to_do(hot, text, complaint):
    with pytest.raises((ManagerError, SettingError), match=complaint):
        run(hot, text)


def test_paths_with_plus_and_comma_stay_whole(tmp_path):
    folder = tmp_path / "results_open+ondemand+4GHz_fft-1,x=2"
    folder.mkdir()
    assert parse_specs(f"recorded:run={folder},decision_us=1e+1 + my.py:Mine:A-b=c") == [
        Spec("recorded", {"run": str(folder), "decision_us": "1e+1"}),
        Spec("my.py:Mine", {"a_b": "c"}),
    ]
