import gzip
import shutil
import sqlite3
from types import SimpleNamespace

import numpy as np
import pytest

from cosim_adapters.sniper.folder import read_recording

# HotSniper's two orders, written out apart from the reader's own table.
VALUES = "FPU RBB REN MMU Other IW FPIW ROB IRF FPRF CALU IALU BTB BP LQ SQ DC ID IB IC L2"
HEADER = "IALU FPU FPIW REN ROB MMU SQ BTB DC IW CALU RBB Other L2 IRF LQ BP IC IB ID FPRF"

CONFIG = """
[general]
total_cores = 2
[dvfs]
transition_latency = 2000
[perf_model/core]
frequency = 4
[perf_model/cache]
levels = 3
[perf_model/l3_cache]
cache_size = 8192
dvfs_domain = "global"
[perf_model/dram]
latency = 45
num_controllers = -1
controllers_interleaving = 4
per_controller_bandwidth = 7.6
[power]
technology_node = 22
"""
HOTSNIPER_CONFIG = """
[periodic_thermal]
enabled = "true"
floorplan = "chip.flp"
hotspot_config = "chip.config"
[scheduler/open/dvfs]
dvfs_epoch = 1000000
[traceinput]
benchmarks = "synthetic-1"
"""


class Copy:
    """A result folder that a test may alter."""

    def __init__(self, path):
        self.path = path

    def file(self, name):
        return next(self.path.glob(f"{name}*"))

    def text(self, name):
        content = self.file(name).read_bytes()
        return (gzip.decompress(content) if self.file(name).suffix == ".gz" else content).decode()

    def edit(self, name, change):
        text = change(self.text(name))
        self.remove(name)
        (self.path / name).write_text(text, newline="")

    def replace(self, name, old, new):
        assert old in self.text(name)
        self.edit(name, lambda text: text.replace(old, new))

    def rows(self, name):
        return np.loadtxt(self.text(name).splitlines(), skiprows=1)

    def set_rows(self, name, rows):
        body = "".join("\t".join(f"{value:.6f}" for value in row) + "\n" for row in rows)
        self.edit(name, lambda text: text.partition("\n")[0] + "\n" + body)

    def remove(self, *names):
        for name in names:
            self.file(name).unlink()

    def sql(self, statement):
        plain = self.path / "sim.stats.sqlite3"
        if not plain.exists():
            plain.write_bytes(gzip.decompress(self.file("sim.stats").read_bytes()))
        with sqlite3.connect(plain) as database:
            database.execute(statement)

    def drop_snapshots(self):
        """As CoMeT leaves a folder unless it is asked for periodic statistics."""
        self.sql("DELETE FROM prefixes WHERE prefixname LIKE 'periodic%'")

    def read(self, floorplans=None, **options):
        return read_recording(self.path, floorplans, **options)


@pytest.fixture(scope="session")
def live(data):
    return read_recording(data / "mix-live")


@pytest.fixture
def mix(data, tmp_path):
    return Copy(shutil.copytree(data / "mix-live", tmp_path / "runs" / "mix"))


def write_database(path, snapshots, events):
    """`snapshots` maps a name to counters by "object.metric", each a list by core."""
    names = sorted({name for counters in snapshots.values() for name in counters})
    with sqlite3.connect(path) as database:
        database.executescript("""
            CREATE TABLE names (nameid, objectname, metricname);
            CREATE TABLE prefixes (prefixid, prefixname);
            CREATE TABLE "values" (prefixid, nameid, core, value);
            CREATE TABLE event (event, time, core, thread, value0, value1, description);
        """)
        rows = {
            "names": [(number, *name.rsplit(".", 1)) for number, name in enumerate(names)],
            "prefixes": list(enumerate(snapshots)),
            '"values"': [
                (prefix, names.index(name), core, round(value))
                for prefix, counters in enumerate(snapshots.values())
                for name, values in counters.items()
                for core, value in enumerate(values)
                if value
            ],
            "event": [(*event, 0, "") for event in events],
        }
        for table, content in rows.items():
            for row in content:
                database.execute(f"INSERT INTO {table} VALUES ({','.join('?' * len(row))})", row)


def write_log(path, names, rows):
    np.savetxt(path, rows, fmt="%.9g", delimiter="\t", header="\t".join(names), comments="")


@pytest.fixture
def hotsniper(tmp_path):
    """Make a synthetic HotSniper run with that tool's faults, and return it with the truth.

    One thread runs 12.5 intervals of 0.1 ms, and moves from core 0 to core 1 after the sixth.
    """

    def make(subcore=True, name="run"):
        folder = tmp_path / name
        folder.mkdir()
        rng = np.random.default_rng(0)
        durations_s = np.array([1e-4] * 12 + [5e-5])[:, None]
        busy = np.arange(2) == (np.arange(13) >= 6)[:, None]
        ghz = rng.choice([1.0, 2.0, 4.0], (13, 2))
        ghz[:2] = 4.0
        cpi = {"base": 0.25, "mem-l3": 0.125, "mem-dram": rng.integers(1, 8, (13, 2)) / 8}
        total_cpi, cycles = sum(cpi.values()), ghz * 1e9 * durations_s
        instructions = busy * cycles / total_cpi
        time_s = {label: busy * durations_s * part / total_cpi for label, part in cpi.items()}

        blocks = ["Metric\tCore0\tCore1"]
        for row in range(1, 13):
            lines = {label: (busy * part)[row] for label, part in cpi.items()}
            lines = {"total": np.where(busy, total_cpi, cycles)[row], **lines, "smt": None}
            lines["sync"] = busy[row] * total_cpi[row] * 6 if row == 6 else None  # its whole sleep
            lines["imbalance"] = (~busy * cycles)[row]
            for label, values in lines.items():
                cells = ["-"] if values is None else [f"{value:.3f}" for value in values]
                blocks.append("\t".join([label, *cells]))
        (folder / "PeriodicCPIStack.log").write_text("\n".join(blocks) + "\n")

        units, header = (VALUES.split(), HEADER.split()) if subcore else (["TP"], ["TP"])
        form = "C_{}_{}" if subcore else "Core{}-{}"
        names, logged_names = (
            ["L3"] * subcore + [form.format(core, unit) for core in range(2) for unit in order]
            for order in (units, header)
        )
        volts = (0.6 + 0.2 * ghz)[:, :, None]
        idle_w, static_w, work_nj = rng.uniform(0.005, 0.03, (3, len(units)))
        work_w = volts**2 * work_nj * 1e-9 * (instructions / durations_s)[:, :, None]
        spoilt_w = work_w * (ghz / ghz.max(axis=1, keepdims=True))[:, :, None]
        logged_w = (idle_w * volts**2 + static_w * volts**3 + spoilt_w).reshape(13, -1)
        logged_w = np.hstack([np.full((13, int(subcore)), 0.25), logged_w])
        write_log(folder / "PeriodicPower.log", logged_names, logged_w[1:])
        write_log(folder / "PeriodicThermal.log", logged_names, 50 + logged_w[1:])
        write_log(folder / "PeriodicFrequency.log", ["Core0", "Core1"], ghz[1:])
        write_log(folder / "PeriodicVdd.log", ["Core0", "Core1"], volts[1:, :, 0])
        (folder / "PeriodicRvalue.log").touch()

        end = {
            "barrier.global_time": [1.25e12],
            "performance_model.instruction_count": instructions.sum(axis=0),
            "interval_timer.cpiBase": time_s["base"].sum(axis=0) * 1e15,
            "interval_timer.cpiDataCacheL3": time_s["mem-l3"].sum(axis=0) * 1e15,
            "interval_timer.cpiDataCachedram-local": time_s["mem-dram"].sum(axis=0) * 1e15,
        }
        events = [(5, 0, 0, 0, 0), (6, 1.25e12, 1, 0, 0)]
        write_database(folder / "sim.stats.sqlite3", {"roi-begin": {}, "roi-end": end}, events)
        (folder / "sim.cfg").write_text(CONFIG + HOTSNIPER_CONFIG)
        (folder / "execution.log").write_text(
            "[Scheduler]: Trying to schedule Task 0 at Time 0 ns\n"
            "[Scheduler]: Assigning Core 0 to Task 0\n"
            "[Scheduler]: Setting Affinity for Thread 0 from Task 0 to Core 0\n"
            "[Scheduler]: Migration invoked at 600.000 ns\n"
            "too hot -> migrate[Scheduler] moving thread 0 from core 0 to core 1\n"
            "[Scheduler]: Thread 0 from Task 0 Exiting at Time 1.250.000 ns\n"
            "[Scheduler][Result]: Task 0 (Response/Service/Wait) Time (ns) : 1250000 1250000 0\n"
            "[SNIPER] Leaving ROI after 1 seconds\n"
        )

        model = tmp_path / "thermal-model"
        model.mkdir(exist_ok=True)
        places = (f"{n.lower()} 2e-4 4e-3 {2e-4 * i:g} 0\n" for i, n in enumerate(names))
        (model / "chip.flp").write_text("".join(places))
        (model / "chip.config").write_text("-ambient 313.15\n-init_temp 315\n")
        truth = SimpleNamespace(
            ghz=ghz,
            busy=busy,
            instructions=instructions,
            time_s=time_s,
            names=names,
            logged_names=logged_names,
            logged_w=logged_w,
            dynamic_w=idle_w * volts**2 + work_w,
            static_w=static_w,
            model=model,
        )
        return Copy(folder), truth

    return make


@pytest.fixture
def sniper(tmp_path):
    """A synthetic plain Sniper run of three 1 ms steps, with powertrace's snapshots."""
    folder = tmp_path / "plain"
    folder.mkdir()
    snapshots = {
        name: {
            "barrier.global_time": [step * 1e12],
            "performance_model.instruction_count": [step * 4e6, max(step - 1, 0) * 1e6],
            "rob_timer.cpiBase": [step * 0.75e12, max(step - 1, 0) * 0.5e12],
            "rob_timer.cpiDataCachedram": [step * 0.25e12, 0],
        }
        for step, name in enumerate(["roi-begin", "1000000", "2000000", "roi-end"])
    }
    events = [(5, 0, 0, 0, 0), (5, 1e12, 1, 1, 0)]
    write_database(folder / "sim.stats.sqlite3", snapshots, events)
    (folder / "sim.cfg").write_text(CONFIG.replace("frequency = 4", "frequency = 2.66"))
    return Copy(folder)
