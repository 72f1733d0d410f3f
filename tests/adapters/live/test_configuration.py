"""What the host makes of a run's sim.cfg, and of the notes in its database."""

from pathlib import Path

import numpy as np
import pytest

from cosim.errors import InputError
from cosim_adapters.live import settings, tasks
from cosim_adapters.sniper.config import read_config
from cosim_adapters.sniper.notes import VERSION, Note, noted_accesses, read_notes
from cosim_adapters.sniper.stats import Stats


@pytest.fixture
def config(data, tmp_path):
    def with_settings(given):
        lines = ("[{}]\n{} = {}\n".format(*key.rsplit("/", 1), v) for key, v in given.items())
        (tmp_path / "sim.cfg").write_text((data / "mix-live/sim.cfg").read_text() + "".join(lines))
        return read_config(tmp_path / "sim.cfg")

    return with_settings


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("scheduler/open/dvfs/logic", "constFreq"),
        ("scheduler/open/migration/logic", "coldestCore"),
        ("scheduler/open/logic", "coldestCore"),
        ("scheduler/open/dram/dtm", "neighbours"),
        ("scheduler/open/dram/dram_epoch", 1_000_000),
        ("perf_model/dram/type", "normal"),
        ("reliability/enabled", "true"),
        ("dvfs/simple/cores_per_socket", 4),
    ],
)
def test_rival_policies_are_refused_by_name(config, key, value):
    settings.refuse_rivals(config({}))
    with pytest.raises(InputError, match=rf"sim\.cfg:\d+: {key} "):
        settings.refuse_rivals(config({key: value}))


def test_policies_of_a_scheduler_that_is_not_in_use_do_not_matter(config):
    pinned = config({"scheduler/type": "pinned", "scheduler/open/dvfs/logic": "ondemand"})
    settings.refuse_rivals(pinned)
    assert set(settings.missing_knobs(pinned)) == {"cache_ways", "low_power"}
    assert "move_to" in settings.missing_knobs(config({"scheduler/type": "roaming"}))


@pytest.mark.parametrize(
    ("key", "value", "words"),
    [
        ("limit", 70, "did you mean 'limit_c'"),
        ("limit_c", "hot", "limit_c"),
        ("timeout_s", 0, "must be positive"),
        ("timeout_s", "nan", "must be a number"),
    ],
)
def test_bad_settings_are_named(config, key, value, words):
    with pytest.raises(InputError, match=words):
        settings.read_settings(config({f"cosim/{key}": value}))


def test_tasks_reserve_what_the_scheduler_gives_them(config):
    names = "parsec-blackscholes-simsmall-3+parsec-dedup-test-2+parsec-x264-test-1+splash2-fft-x-4"
    read = tasks.read_tasks(config({"traceinput/benchmarks": names}))
    assert [task.threads for task in read] == [4, 7, 1, 4]


@pytest.mark.parametrize(
    ("given", "expected_ns"),
    [
        ({"distribution": "uniform", "arrivalRate": 2}, [0, 0, 10**7, 10**7]),
        ({"distribution": "explicit", "explicitArrivalTimes": "0,5,7,9"}, [0, 5, 7, 9]),
        (
            {"distribution": "poisson"},
            [0, 13488393, 44507095, 54854158],
        ),  # as CoMeT prints them for its default seed
    ],
)
def test_arrivals_are_the_schedulers(config, given, expected_ns):
    read = config({f"scheduler/open/{key}": value for key, value in given.items()})
    np.testing.assert_allclose(tasks.arrivals_s(read, 4) * 1e9, expected_ns, rtol=2e-7)


def test_notes_are_told_from_other_markers_and_checked():
    path, note = Path("sim.stats.sqlite3"), Note(VERSION, 1.0, waits_s={0: 0.5})
    assert read_notes(["cosim is a word", "phase 2", note.marker()], path) == [note]
    with pytest.raises(InputError, match="damaged"):
        read_notes([note.marker()[:-3]], path)
    with pytest.raises(InputError, match="version 99"):
        read_notes([Note(99, 0.0).marker()], path)


def test_late_windows_divide_the_counts_of_their_own_intervals():
    """Windows of two intervals, each noted one interval after its end; the last never is."""
    edges_s, served = np.arange(7.0), np.array([[0], [4], [12], [15], [21], [21], [30]], float)
    windows = {3.0: [3, 1], 5.0: [0, 9]}
    markers = [Note(VERSION, s, bank_windows={"reads": w}).marker() for s, w in windows.items()]
    stats = Stats(Path(), edges_s, {"dram.reads": served}, markers=tuple(markers))
    expected = [[3, 1], [6, 2], [0, 3], [0, 6], [0, 0], [0, 9]]
    assert noted_accesses(stats, edges_s, 2).tolist() == expected
