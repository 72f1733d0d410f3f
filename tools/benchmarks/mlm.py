"""The MLM paper's Table I on workloads that are held out, with two controls that learn nothing."""

import argparse

import pandas as pd

from benchmarks.measuring import print_table
from cosim_replay.mlm_table import COLUMNS, mlm_table
from trace_samples.workloads import names_in

FURTHER = {
    "Uncore": "agents=uncore",
    "MLM, the paper's three states": "level_in_state=false",
    "Control: even ways, no learning": "alpha=0,epsilon=0",
    "Control: random actions": "epsilon=1",
}


def _cell(rows: pd.DataFrame) -> str:
    """The mean over workloads, with its standard deviation over seeds."""
    by_seed = rows.groupby("seed")[["edp", "time"]].mean()
    edp, time = by_seed["edp"], by_seed["time"]
    return f"{edp.mean():.3f} ± {edp.std():.3f} / {time.mean():.3f}"


def _cells(rows: pd.DataFrame) -> list[str]:
    cells = [_cell(own) for _, own in rows.groupby("workload", sort=False)]
    return [*cells, _cell(rows), f"{rows['energy'].mean():.3f}", f"{rows['peak_c'].max():.1f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", nargs="*", default=[*names_in("held-out"), "mix-cache"])
    parser.add_argument("--seeds", type=int, default=5)
    given = parser.parse_args()
    for energy in ("processor", "system"):
        table = mlm_table(given.workload, range(given.seeds), COLUMNS | FURTHER, energy)
        names = [*table["workload"].unique(), "Mean", "Energy", "Peak, °C"]
        by_column = table.groupby("column", sort=False)
        print_table([f"`energy={energy}`", *names], ([str(c), *_cells(r)] for c, r in by_column))


if __name__ == "__main__":
    main()
