"""Managers that the tests of the bridge load by file name."""

import os
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cosim_replay import Decision, Manager


class Sensitive(Manager):
    """Turns every knob, by the last digits of what it sees, and keeps each observation."""

    def start(self, setup):
        self.levels_ghz = np.array(setup.platform.cores.clock.levels_ghz)

    def decide(self, seen):
        print("a manager may print")
        np.savez(f"seen-{seen.epoch.item():03}.npz", **vars(seen))
        work = seen.instructions + 1e3 * (seen.utilisation + seen.core_power_w) + seen.dram_accesses
        heat = 100 * seen.bank_temperature_c + seen.bank_accesses
        return Decision(
            frequency_ghz=self.levels_ghz[work.astype(int) % len(self.levels_ghz)],
            low_power=heat.astype(int) % 3 == 0,
            move_to=np.argsort(seen.core_temperature_c + seen.ipc),
        )


@dataclass
class Scripted(Manager):
    """Keeps each observation, and makes the decision of the file `decisions.npz`."""

    def decide(self, seen):
        np.savez(f"seen-{seen.epoch.item():03}.npz", **vars(seen))
        with np.load("../decisions.npz") as decisions:
            return Decision(**{knob: rows[seen.epoch.item()] for knob, rows in decisions.items()})


@dataclass
class Failing(Manager):
    how: str

    def decide(self, seen):
        if seen.epoch < 2:
            return Decision(frequency_ghz=3.0, low_power=True)
        child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
        Path("group.draft").write_text(str(os.getpgid(child.pid)))
        Path("group.draft").rename("group")
        if self.how == "idles":
            return Decision()
        if self.how == "raises":
            raise ValueError("the kettle is too hot: 100 °C")
        if self.how == "exits":
            sys.exit(0)
        if self.how == "dies":
            os.kill(os.getpid(), signal.SIGKILL)
        if self.how == "hangs":
            sum(range(10**15))  # in C, where neither threads nor signal handlers get a turn
        return Decision(frequency_ghz=np.nan)
