"""Sweeps through real worker processes, killed, crashed and changed."""

import csv
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path

import pandas as pd
import pytest

import cosim_replay
from cosim.errors import OutputError
from cosim_replay.sweeps import jobs
from cosim_replay.sweeps.inputs import ManagerInputs
from cosim_replay.sweeps.preparation import pack_experiments
from trace_samples.workloads import FOLDER

BIN = Path(sys.executable).parent
PATIENCE_S = 180  # for what takes a few seconds on an idle machine

MANAGERS = """
import os, signal, sys, time
from pathlib import Path
import numpy as np
from cosim_replay import Decision, Manager

sys.path.insert(0, str(Path(__file__).parent))
from speeds import COOL_GHZ


class Cap(Manager):
    def start(self, setup):
        self.hot_ghz = float(Path(__file__).with_name("hot.txt").read_text())
        if log := os.environ.get("SLOW_LOG"):
            print(os.getpid(), file=open(log, "a"), flush=True)
            time.sleep(0.2)
        if os.environ.get("DIE"):
            os.kill(os.getpid(), signal.SIGKILL)

    def decide(self, seen):
        return Decision(np.where(seen.peak_c > seen.limit_c - 1, self.hot_ghz, COOL_GHZ))


class OneRun(Manager):
    def decide(self, seen):
        return Decision(float(seen.limit_c[0, 0] / 25))


class Logging(OneRun):
    def __init__(self, log):
        print("built", file=open(log, "a"), flush=True)


class Faulty(Manager):
    def start(self, setup):
        self.ghz = np.where(setup.seeds == 1, 99.0, 2.0)[:, None]
        if 2 in setup.seeds:
            raise ValueError("no twos")
        if 3 in setup.seeds:
            os.kill(os.getpid(), signal.SIGKILL)

    def decide(self, seen):
        return Decision(self.ghz)
"""
STUDY = """
files = ["hot.txt"]
platform = "chip.toml"
workload = "=fp.parquet"
[grid]
manager = ["ondemand", "mine.py:Cap"]
limit_c = [50, 60]
duration_s = [0.02, 0.03, 0.04]
"""
# A worker that touches the study's files, or any Parquet file, fails its points.
NO_SHARED_DISK = """
import sys, pyarrow.parquet

def refuse(event, arguments):
    if event == "open" and str(arguments[0]).startswith({forbidden!r}):
        raise PermissionError("no shared disk")

sys.addaudithook(refuse)
pyarrow.parquet.ParquetFile = None
"""


def write_study(folder):
    folder.mkdir(exist_ok=True)
    files = {"study.toml": STUDY, "mine.py": MANAGERS, "speeds.py": "COOL_GHZ = 4.0"}
    for name, text in (files | {"chip.toml": "layers = 1\ngrid = 4", "hot.txt": "1.0"}).items():
        (folder / name).write_text(text)
    (folder / "=fp.parquet").write_bytes((FOLDER / "fp.parquet").read_bytes())
    return folder / "study.toml"


@pytest.fixture
def study(tmp_path):
    return write_study(tmp_path / "study")


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    done = cosim_replay.sweep(write_study(folder), folder / "out", workers=1)
    assert (done.points, done.errors) == (12, {})
    return done


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def assert_is_the_run(row, summary):
    results = asdict(summary) | {"start_state": summary.start}
    for name in results.keys() - {"manager", "workload", "platform", "start"}:
        assert row[name] == results[name] or (pd.isna(row[name]) and results[name] is None), name


def test_each_row_is_the_run_of_its_settings(tmp_path):
    grid = {
        "manager": ["ondemand", "fixed+lowpower", "best-static"],
        "fixed.ghz": 3,
        "workload": ["fp", ["sort", "stream"]],
        "limit_c": [58, 75],
    }
    shared = {"duration_s": 0.03, "arrivals": "poisson:interval_ms=2", "seed": 5}
    table = cosim_replay.sweep({**shared, "platform.ambient_c": 45, "grid": grid}, tmp_path).table
    assert list(table["point"]) == list(range(12))
    assert table["error"].isna().all()
    for row in table.to_dict("records"):
        manager = row["manager"].replace("fixed", "fixed:ghz=3")
        workloads, limit_c = row["workload"].split("+"), row["limit_c"]
        assert_is_the_run(
            row, cosim_replay.run(workloads, manager, limit_c=limit_c, **shared).summary
        )
    assert table["fixed.ghz"].notna().tolist() == (table["manager"] == "fixed+lowpower").tolist()


def test_points_of_several_workloads_share_a_batch(monkeypatch):
    sizes, simulate = [], jobs.simulate
    monkeypatch.setattr(jobs, "simulate", lambda *a: sizes.append(len(a[2])) or simulate(*a))
    manager = ManagerInputs.of("ondemand", Path())
    experiments = pack_experiments([("fp",), ("mix",)], {"duration_s": 0.01}, Path())
    cases = [jobs.Case(f"{p.digest}{c}", p, manager, c, 0) for p in experiments for c in (65, 70)]
    assert [summary.workload for summary in jobs.run_job(cases)] == ["fp", "fp", "mix", "mix"]
    assert sizes == [4]


def test_names_stay_text_in_the_csv_file(unbroken):
    with (unbroken.folder / "summary.csv").open(newline="") as stream:
        rows = list(csv.DictReader(stream))
    assert {row["workload"] for row in rows} == {"'=fp.parquet"}
    assert [float(row["energy_j"]) for row in rows] == unbroken.table["energy_j"].tolist()


def test_a_killed_sweep_goes_on_to_the_same_numbers(study, unbroken, tmp_path):
    out, log = tmp_path / "out", tmp_path / "log"
    command = [BIN / "cosim", "sweep", study, "--out", out, "--workers", "1"]
    with subprocess.Popen(command, env=os.environ | {"SLOW_LOG": str(log)}) as first:
        try:
            wait_until(lambda: len(list(out.glob("sweep-parts/*.parquet"))) >= 2)
        finally:
            first.kill()
    assert not (out / "summary.parquet").exists()
    worker = Path("/proc", log.read_text().split()[0], "cmdline")
    wait_until(lambda: not worker.exists() or not worker.read_bytes())
    damaged = next(out.glob("sweep-parts/*.parquet"))
    damaged.write_bytes(damaged.read_bytes()[:-20])

    second = cosim_replay.sweep(study, out, workers=1)
    assert 0 < second.reused < second.points
    pd.testing.assert_frame_equal(second.table, unbroken.table, check_exact=True)


def test_a_changed_study_reuses_only_what_is_unchanged(unbroken, tmp_path):
    out = shutil.copytree(unbroken.folder, tmp_path / "out")
    study = unbroken.folder.with_name("study.toml")
    assert cosim_replay.sweep(study, out, workers=1).reused == 12
    assert not (out / "earlier").exists()

    study.with_name("speeds.py").write_text("COOL_GHZ = 3")
    study.write_text(STUDY.replace("[50, 60]", "[60, 70]"))
    changed = cosim_replay.sweep(study, out, workers=1)
    assert (changed.points, changed.reused) == (12, 3)
    before, after = (
        table.query("limit_c == 60 and manager != 'ondemand'")["instructions"].to_numpy()
        for table in (unbroken.table, changed.table)
    )
    assert (after < before).all()
    pd.testing.assert_frame_equal(
        pd.read_parquet(out / "earlier/1/summary.parquet"), unbroken.table
    )


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("mine.py", MANAGERS.encode() + b"#"),
        ("hot.txt", b"2.0"),
        ("chip.toml", b"layers = 1\ngrid = 4\naccess_nj = 9"),
        ("=fp.parquet", (FOLDER / "sort.parquet").read_bytes()),
    ],
    ids=["manager", "its data", "chip", "workload"],
)
def test_every_input_is_part_of_a_points_key(study, name, content):
    def digests():
        (packed,) = pack_experiments([("=fp.parquet",)], {"platform": "chip.toml"}, study.parent)
        return packed.digest, ManagerInputs.of("mine.py:Cap", study.parent, ["hot.txt"]).digest

    before = digests()
    assert digests() == before
    study.with_name(name).write_bytes(content)
    assert digests() != before


def test_failing_points_do_not_stop_the_others(study, cosim, tmp_path):
    study.write_text("""
        duration_s = 0.01
        [[grid]]
        manager = ["mine.py:Faulty"]
        seed = [0, 1, 2]
        [[grid]]
        manager = ["mine.py:Faulty"]
        seed = [3, 4]
        duration_s = 0.02
        [[grid]]
        manager = ["ondemnad", "mine.py:OneRun"]
        limit_c = [50, 75]
        [[grid]]
        workload = ["gone.parquet", "fp"]
        limit_c = [5000]
    """)
    done = cosim("sweep", study, "--out", tmp_path / "out", "--workers", 1)
    assert done.returncode == 0, done.stderr
    assert "11 points, 0 reused, 7 failed" in done.stdout
    table = pd.read_parquet(tmp_path / "out" / "summary.parquet")
    reasons = ["", "must lie between 1 and 4", "no twos", "worker process died", ""]
    reasons += ["did you mean 'ondemand'"] * 2 + ["", "", "no such file", "limit_c must lie"]
    for reason, row in zip(reasons, table.itertuples(), strict=True):
        assert reason in row.error if reason else pd.isna(row.error)
        assert pd.isna(row.energy_j) == bool(reason)
    # In a batch, this manager would give both points the first one's frequency.
    alone = cosim_replay.run(None, "fixed:ghz=3", limit_c=75, duration_s=0.01)
    assert_is_the_run(table.iloc[8], alone.summary)


def test_results_are_not_stored_if_a_file_changes_meanwhile(study, tmp_path):
    study.with_name("calls.log").touch()
    study.write_text('[grid]\nmanager = "mine.py:Logging:log=calls.log"\nduration_s = 0.01')
    done = cosim_replay.sweep(study, tmp_path / "out")
    assert done.table["epochs"].tolist() == [10]
    assert study.with_name("calls.log").read_text() == "built\n"
    assert not any((tmp_path / "out" / "sweep-parts").iterdir())


def test_another_result_is_never_replaced(study, tmp_path):
    (tmp_path / "summary.parquet").write_text("precious")
    with pytest.raises(OutputError, match="not a sweep's"):
        cosim_replay.sweep(study, tmp_path, workers=1, overwrite=True)
    assert (tmp_path / "summary.parquet").read_text() == "precious"


def test_dask_gives_the_same_numbers_without_a_shared_disk(study, unbroken, tmp_path):
    distributed = pytest.importorskip("distributed")
    guard = tmp_path / "guard.py"
    guard.write_text(NO_SHARED_DISK.format(forbidden=(str(study.parent), str(tmp_path / "out"))))
    kernels = Path(os.environ["XDG_CACHE_HOME"], "cosim", "kernels")
    loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]

    with ExitStack() as cluster:

        def start(name, *arguments, **variables):
            home = tmp_path / name
            (home / "cosim").mkdir(parents=True)
            (home / "cosim" / "kernels").symlink_to(kernels)  # only to save compiling them
            variables |= {"XDG_CACHE_HOME": str(home), "TMPDIR": str(home)}
            command = [BIN / "dask", *arguments, *loopback]
            process = subprocess.Popen(command, cwd=home, env=os.environ | variables)
            cluster.callback(process.wait)
            cluster.callback(process.kill)
            return process

        contact = tmp_path / "scheduler.json"
        start("scheduler", "scheduler", "--port", "0", "--scheduler-file", contact)
        worker = ["worker", "--scheduler-file", contact, "--nthreads", "1", "--no-nanny"]
        start("sound", *worker, "--preload", guard)
        doomed = start("doomed", *worker, "--preload", guard, DIE="1")
        wait_until(contact.exists)
        with distributed.Client(scheduler_file=str(contact), timeout=PATIENCE_S) as client:
            client.wait_for_workers(2, timeout=PATIENCE_S)
            command = [BIN / "cosim", "sweep", study, "--out", tmp_path / "out", "--workers", "1"]
            command += ["--scheduler", client.scheduler.address]
            subprocess.run(command, check=True, timeout=PATIENCE_S)
        assert doomed.poll() == -signal.SIGKILL

    table = pd.read_parquet(tmp_path / "out" / "summary.parquet")
    pd.testing.assert_frame_equal(table, unbroken.table, check_exact=True)
    assert [path.name for path in (tmp_path / "sound" / "cosim").iterdir()] == ["kernels"]
