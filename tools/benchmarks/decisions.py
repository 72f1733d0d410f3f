"""The time of each manager's decision in closed loop, and of its planning before the run."""

import argparse
import time

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.measuring import figure, floor_s, print_table
from cosim_replay.experiment import prepare
from cosim_replay.managers import build_manager
from cosim_replay.options import Options
from cosim_replay.runs import simulate

MANAGERS = ["ondemand", "best-static", "coremem", "fastcool", "tpava", "fbtm", "dca-dvfs", "tsp"]
MANAGERS += ["mlm", "3qutm", "3qutm:form=paper", "horizon"]


def costs(workload: str, name: str) -> list[str | float]:
    for limit_c, duration_s in ((71, 0.01), (70, 2)):  # the first turn compiles
        experiment = prepare(workload, Options(limit_c=limit_c, duration_s=duration_s))
        began_s = time.process_time()
        manager = build_manager(name, experiment)
        simulation = simulate(experiment, manager, [experiment.point()])
        manager.start(simulation.setup)
        start_s, decisions_us, live = time.process_time() - began_s, [], True
        while live:
            began_ns = time.perf_counter_ns()
            decision = manager.decide(simulation.observation)
            decisions_us.append((time.perf_counter_ns() - began_ns) / 1e3)
            live = simulation.step(decision) > 0
    mean_us, rare_us = np.mean(decisions_us[1:]), np.percentile(decisions_us[1:], 99)
    return [f"{figure(float(mean_us))} ({figure(float(rare_us))})", f"{start_s:.2f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manager", nargs="*", default=MANAGERS)
    with threadpool_limits(1):
        floor: list[str | float] = ["Floor of an epoch", floor_s() * 1e6, "", "", ""]
        rows = (
            [f"`{name}`", *costs("mix", name), *costs("mix-16", name)]
            for name in parser.parse_args().manager
        )
        header = ["Manager", "4 cores, µs", "Start, s", "16 cores, µs", "Start, s"]
        print_table(header, [floor, *rows])


if __name__ == "__main__":
    main()
