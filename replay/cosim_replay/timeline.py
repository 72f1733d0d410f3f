"""What the plots know of one run, be it ours or a trace of another tool."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from cosim.arrays import Floats
from cosim_replay.dies import Die, dies_of
from cosim_replay.result import Result


@dataclass(frozen=True, eq=False)
class Timeline:
    """Some of the columns of a run's epochs, with the plan of its chip."""

    title: str
    label: str  # among other runs
    dies: tuple[Die, ...] = field(repr=False)
    columns: tuple[str, ...] = field(repr=False)
    read: Callable[[Sequence[str]], Floats] = field(repr=False)  # gives a row for each name
    limit_c: float | None = None

    def named(self, quantity: str) -> list[str]:
        """The columns `quantity.X`, one for each core or block."""
        return [column for column in self.columns if column.startswith(f"{quantity}.")]


def timeline_of(run: Result | Timeline) -> Timeline:
    if isinstance(run, Timeline):
        return run
    platform, summary = run.platform, run.summary
    columns = (
        *("time_s", "peak_c", "hottest_core_c", "total_power_w"),
        *(("hottest_bank_c", "sleeping_banks") if platform.memory.banks else ()),
        *(f"frequency_ghz.{core}" for core in range(platform.cores.count)),
        *(f"temperature_c.{block}" for block in platform.blocks),
        *(f"low_power.{bank}" for bank in platform.memory.blocks),
    )
    return Timeline(
        f"{summary.workload} on {summary.platform} under {summary.manager}",
        summary.manager,
        dies_of(platform.stacks),
        columns,
        lambda names: run.read_epochs(names).to_numpy(float).T,
        summary.limit_c,
    )
