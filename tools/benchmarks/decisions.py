"""The CPU time of each manager's decision in closed loop, beside the time that it is charged."""

import argparse
import time

import numpy as np
from threadpoolctl import threadpool_limits

from cosim_replay.experiment import prepare
from cosim_replay.managers import build_manager
from cosim_replay.options import Options
from cosim_replay.runs import simulate

MANAGERS = ["best-static", "coremem", "fastcool", "tpava", "fbtm", "dca-dvfs", "tsp", "mlm"]


def costs(workload: str, name: str) -> str:
    experiment = prepare(workload, Options(limit_c=70, duration_s=2))
    for limit_c in (71, 70):  # the first turn compiles
        manager = build_manager(name, experiment)
        simulation = simulate(experiment, manager, [experiment.point(limit_c)])
        began_s = time.process_time()
        manager.start(simulation.setup)
        start_s, decisions_s, live = time.process_time() - began_s, [], True
        while live:
            began_s = time.perf_counter()
            decision = manager.decide(simulation.observation)
            decisions_s.append(time.perf_counter() - began_s)
            live = simulation.step(decision) > 0
    return (
        f"{np.median(decisions_s) * 1e6:4.1f} µs of {manager.decision_us:g}, start {start_s:.2f} s"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manager", nargs="*", default=MANAGERS)
    with threadpool_limits(1):
        for name in parser.parse_args().manager:
            workloads = ["mix", "mix-16", *["mix-cache"] * name.startswith("mlm")]
            print(f"{name:12}", *(f"{each}: {costs(each, name)}" for each in workloads), sep="   ")


if __name__ == "__main__":
    main()
