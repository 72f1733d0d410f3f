"""Compile exported 3QUTM headers, and compare their decisions and speed with Python's.

python tools/benchmarks/export.py [--compiler g++] [MODEL ...]
"""

import argparse
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.measuring import print_table
from cosim.arrays import Records
from cosim_adapters.policy_file import read_policy
from cosim_replay.experiment import prepare
from cosim_replay.live.export import export_policy
from cosim_replay.options import Options
from cosim_replay.policies import SHIPPED, qutm
from cosim_replay.simulation import Simulation

OBSERVATIONS = 10_000
LIMIT_C = 70.0
FLAGS = ("-std=c++11", "-O2", "-Wall", "-Wextra", "-Werror")
# The members of the header's `Observation`, in order.
FIELDS = {
    "f8": "peak_c total_power_w frequency_ghz ipc utilisation dram_stall_s dram_accesses"
    " core_dynamic_w core_temperature_c",
    "f4": "bank_accesses bank_power_w bank_temperature_c",
    "?": "active low_power",
}
DRIVER = """
#include "qutm.h"
#include <cstdio>
#include <ctime>

int main() {
    std::vector<cosim::Observation> seen;
    for (cosim::Observation one; std::fread(&one, sizeof one, 1, stdin);) seen.push_back(one);
    std::vector<cosim::Decision> made(seen.size());
    cosim::Qutm policy;
    const std::clock_t began = std::clock();
    for (size_t epoch = 0; epoch < seen.size(); ++epoch) made[epoch] = policy.decide(seen[epoch]);
    std::printf("%g\\n", 1e6 * (std::clock() - began) / CLOCKS_PER_SEC / seen.size());
    for (const cosim::Decision &decision : made) {
        for (int core = 0; core < cosim::kCores; ++core) std::printf("%d ", decision.mhz(core));
        for (bool asleep : decision.low_power) std::printf("%d ", asleep);
        std::puts("");
    }
}
"""


class Outcome(NamedTuple):
    decision_us: float  # CPU time
    different: int  # observations on which the header decides otherwise than Python
    distinct: int  # decisions among Python's


def replay(model: Path, guard: bool | None) -> tuple[Records, Records]:
    """Python's observations and decisions in closed loop. Noise keeps them from repeating."""
    trained = read_policy(model).domain
    options = Options(trained.platform, LIMIT_C, lpm=trained.low_power.name, sensors="noise_k=0.1")
    experiment = prepare("synthetic-mix:ms=300", options)
    simulation = Simulation(experiment.chip, [experiment.point()], duration_s=1e3)
    manager, seen = qutm(experiment, model=str(model), guard=guard), simulation.observation
    kinds = {name: kind for kind, names in FIELDS.items() for name in names.split()}
    layout = [(name, kind, getattr(seen, name).shape[1:]) for name, kind in kinds.items()]
    observations, decisions = np.zeros(OBSERVATIONS, np.dtype(layout, align=True)), []
    manager.start(simulation.setup)
    for epoch in range(OBSERVATIONS):
        observations[epoch] = tuple(getattr(seen, name)[0] for name in kinds)
        simulation.step(manager.decide(seen))
        decisions.append(np.append(np.rint(seen.frequency_ghz * 1e3), seen.low_power))
    return observations, np.array(decisions)


def measure(model: Path, guard: bool | None = None, compiler: str = "g++") -> Outcome:
    observations, expected = replay(model, guard)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        export_policy(folder / "qutm.h", model, guard=guard, limit_c=LIMIT_C)
        (folder / "driver.cc").write_text(DRIVER)
        subprocess.run([compiler, *FLAGS, "driver.cc", "-o", "driver"], cwd=folder, check=True)
        output = subprocess.check_output(folder / "driver", input=observations.tobytes())
    decision_us, *rows = output.decode().splitlines()
    different = (np.loadtxt(rows) != expected).any(axis=1)
    return Outcome(float(decision_us), int(different.sum()), len(np.unique(expected, axis=0)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", type=Path, default=sorted(SHIPPED.glob("3qutm-*")))
    parser.add_argument("--compiler", default="g++")
    arguments = parser.parse_args()
    header = [
        "Policy",
        "µs a decision",
        f"Of {OBSERVATIONS:,}, unlike Python's",
        "Distinct decisions",
    ]
    print_table(
        header,
        ([f"`{m.stem}`", *measure(m, compiler=arguments.compiler)] for m in arguments.models),
    )


if __name__ == "__main__":
    main()
