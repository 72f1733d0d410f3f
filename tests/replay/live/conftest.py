import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from cosim.platforms import named_platform
from cosim_adapters.files import read_bytes, read_text
from cosim_adapters.hotspot.stacks import write_stack
from cosim_adapters.live.install import BRIDGE, install
from cosim_adapters.sniper.folder import read_recording

HERE = Path(__file__).parent
EPOCH_NS = 250_000
TRACES = {  # what CoMeT appends to, and what serves for it in a trimmed folder
    "combined_temperature.trace": "combined_temperature.trace",
    "full_temperature_mem.trace": "combined_temperature.trace",
    "full_power_mem.trace": "combined_power.trace",
    "full_power_core.trace": "full_power_core.trace",
}


@pytest.fixture(scope="session")
def python2():
    """From $COSIM_PYTHON2, the PATH or pyenv."""
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    named = [os.environ.get("COSIM_PYTHON2"), shutil.which("python2.7"), shutil.which("python2")]
    for python in filter(None, [*named, *pyenv.glob("versions/2.7*/bin/python2.7")]):
        probe = [python, "-c", "import sqlite3, sys; sys.exit(sys.version_info[:2] != (2, 7))"]
        if subprocess.run(probe, capture_output=True, check=False).returncode == 0:
            return str(python)
    pytest.skip("no Python 2.7")


@pytest.fixture(params=["2.7", "3"])
def python(request):
    return request.getfixturevalue("python2") if request.param == "2.7" else sys.executable


@pytest.fixture(scope="session")
def tree(tmp_path_factory):
    """As much of a CoMeT tree as the host reads, with the bridge installed."""
    root = tmp_path_factory.mktemp("CoMeT")
    (root / "scripts").mkdir()
    (root / "run-sniper").touch()
    (root / "scripts/memTherm_core.py").touch()
    write_stack(named_platform("3d-4core").stacks[0], root / "config/hotspot/3D")
    with (root / "config/hotspot/3D/stack.config").open("a") as config:
        config.write("-init_temp 318.15\n")
    install(root)
    return root


@dataclass
class Played:
    folder: Path
    process: subprocess.Popen
    stderr: str = ""

    def wait(self):
        self.stderr = self.process.communicate(timeout=600)[1]
        return self

    @property
    def status(self):
        return self.process.returncode

    def applied(self, what):
        """A row for each epoch that began."""
        log = self.folder / "applied.json"
        return np.array([row[what] for row in json.loads(log.read_text())] if log.exists() else [])


@pytest.fixture
def play(tree, data, tmp_path):
    """Run the bridge under the stand-in, on a recorded folder with `settings` added to sim.cfg."""

    def start(
        manager, settings=None, *, source=None, python=sys.executable, epochs=None, **changes
    ):
        source, folder = source or data / "mix-live", tmp_path / "results"
        folder.mkdir()
        settings = {
            "hotspot/hotspot_config_file_mem": "config/hotspot/3D/stack.config",
            "hotspot/init_file_external_mem": "None",
            "scheduler/open/dvfs/logic": "off",
            "scheduler/open/dram/dtm": "lowpower",
            "scheduler/open/dram/dram_epoch": 10_000,
            **(settings or {}),
        }
        lines = ("[{}]\n{} = {}\n".format(*key.rsplit("/", 1), v) for key, v in settings.items())
        (folder / "sim.cfg").write_text((source / "sim.cfg").read_text() + "".join(lines))
        (tmp_path / "recorded.db").write_bytes(read_bytes(source / "sim.stats.sqlite3.gz"))
        tasks = read_recording(source).tasks
        exits_ns = [round(task.exit_s * 1e9) for task in tasks]
        header, *blocks = "\n".join(_lines(source, "PeriodicCPIStack.log")).split("\ntotal")
        steers = settings["scheduler/open/dram/dtm"] == "lowpower"
        scenario = {
            "bridge": str(tree / BRIDGE),
            "manager": manager,
            "database": str(tmp_path / "recorded.db"),
            "traces": {name: _lines(source, name, other) for name, other in TRACES.items()},
            "cpi_logs": [f"{header}\ntotal{block}\n" for block in blocks],
            "threads": [{"task": n, "core": n, "until_ns": ns} for n, ns in enumerate(exits_ns)],
            "mhz": [2000] * 4,
            "banks": 128,
            "epoch_ns": EPOCH_NS,
            "dram_epoch_ns": settings["scheduler/open/dram/dram_epoch"] if steers else 0,
            "end_ns": epochs * EPOCH_NS if epochs else max(exits_ns),
        }
        (tmp_path / "scenario.json").write_text(json.dumps(scenario | changes))
        process = subprocess.Popen(
            [python, HERE / "sniper_stand_in.py", tmp_path / "scenario.json"],
            cwd=folder,
            env=os.environ | {"SNIPER_ROOT": str(tree)},
            stderr=subprocess.PIPE,
            text=True,
        )
        return Played(folder, process)

    return start


def _lines(source, *names):
    paths = (path for name in names for path in source.glob(f"{name}*"))
    return read_text(next(paths)).splitlines()


@pytest.fixture(scope="session")
def probes():
    """The file of the managers that these tests put under the bridge."""
    return HERE / "probes.py"
