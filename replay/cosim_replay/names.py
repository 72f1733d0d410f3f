"""Everything that has a name. Managers are not imported here, so listing is quick."""

from typing import NamedTuple

from cosim.platforms import PLATFORMS
from cosim_replay.catalog import workload_summaries


class Entry(NamedTuple):
    factory: str  # module:callable
    summary: str


MANAGERS = {
    "fixed": Entry("cosim.managers.fixed:Fixed", "one frequency and a fixed set of sleeping banks"),
    "best-static": Entry(
        "cosim_replay.planning.best_static:best_static",
        "the fastest fixed frequency and sleeping banks that keep the limit",
    ),
    "horizon": Entry(
        "cosim_replay.horizon:horizon", "model-predictive control of frequencies, banks and mapping"
    ),
    "optimum": Entry(
        "cosim_replay.planning.optimum:optimum", "a yardstick: the best found with the future known"
    ),
    "recorded": Entry("cosim_replay.managers:recorded", "the decisions of a recorded run"),
    "ondemand": Entry(
        "cosim.managers.ondemand:Ondemand", "CoMeT's DVFS governor with its throttle"
    ),
    "lowpower": Entry("cosim.managers.lowpower:Lowpower", "CoMeT's DRAM policy: hot banks sleep"),
    "tsp": Entry("cosim.managers.tsp:Tsp", "HotSniper's thermal safe power budget"),
    "coremem": Entry(
        "cosim.managers.coremem:CoreMem", "CoreMemDTM: treats cores or memory, whichever is hotter"
    ),
    "fastcool": Entry("cosim.managers.fastcool:FastCool", "FastCool: closes hot memory channels"),
    "tpava": Entry(
        "cosim_replay.planning.tpava:Tpava", "TPAVA: planned frequencies, lowered when hot"
    ),
    "fbtm": Entry("cosim.managers.fbtm:Fbtm", "FBTM: unused banks sleep, and fuzzy DVFS"),
    "dca-dvfs": Entry(
        "cosim_replay.planning.dca_dvfs:DcaDvfs", "DCA-DVFS: a knapsack of frequencies and banks"
    ),
    "3qutm": Entry("cosim_replay.policies:qutm", "3QUTM: a trained Q-network sets cores and banks"),
    "mlm": Entry("cosim.managers.mlm:Mlm", "MLM: agents learn to lower the energy-delay product"),
    "first-unused": Entry("cosim.managers.mapping:FirstUnused", "tasks take the first free cores"),
    "coldest-core": Entry("cosim.managers.mapping:ColdestCore", "threads go to the coldest cores"),
}


def plugin_managers() -> dict[str, str]:
    """Managers that installed packages offer in the entry point group `cosim.managers`."""
    from importlib.metadata import entry_points

    return {point.name: point.value for point in entry_points(group="cosim.managers")}


def available() -> dict[str, dict[str, str]]:
    """The workloads, platforms and managers that have names, each with a line on what it is."""
    return {
        "workloads": workload_summaries(),
        "platforms": {name: summary for name, (summary, _) in PLATFORMS.items()},
        "managers": {name: entry.summary for name, entry in MANAGERS.items()} | plugin_managers(),
    }
