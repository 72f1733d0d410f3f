"""The chip of a run that has no results yet, from its configuration and the simulator's tree."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from cosim.arrays import Floats
from cosim.errors import InputError
from cosim.platform import Platform
from cosim.thermal.stack import Stack
from cosim_adapters.sniper import chip, comet, hotsniper, thermal_files
from cosim_adapters.sniper.config import Config
from cosim_adapters.sniper.logs import Log
from cosim_adapters.sniper.source import Source, Timeline
from cosim_adapters.sniper.subcore import relabel, stock_idle_w


class Tree(Source):
    """The simulator's tree in the place of a result folder: it has floorplans, but no logs."""

    def __init__(self, root: Path, config: Config) -> None:
        super().__init__(root)
        self.files, self.config, self.timeline = {}, config, Timeline(np.zeros(1), 0.0)

    @cached_property
    def start_ghz(self) -> Floats:
        return self.config.per_core("perf_model/core/frequency", self.cores)[None]

    def note(self, caveat: str) -> None:
        """What the readers say of a folder without logs does not hold for a tree."""

    def log(self, name: str) -> Log | None:
        """The readers take the cores' blocks from this header; here the floorplan supplies it."""
        if name != "full_power_core.trace" or not (
            stacks := thermal_files.comet_stacks(self, None)
        ):
            return None
        return Log(self.folder, tuple(block.name for block in stacks[0].sources), {})


def read_chip(tree: Tree) -> tuple[Platform, tuple[Floats, ...]]:
    """The platform, and the node temperatures that each of its stacks starts from."""
    if tree.tool == "comet":
        platform = comet.read_platform(tree, None, tree.start_ghz)
        if start_k := thermal_files.comet_start(tree, None, platform.stacks):
            return platform, start_k
    elif tree.tool == "sniper" or not tree.config.flag("periodic_thermal/enabled"):
        raise InputError("a manager needs temperatures, and this run has none", tree.config.path)
    elif found := thermal_files.hotsniper_stack(tree, None):
        return _hotsniper_platform(tree, found[0]), (found[1],)
    raise InputError("the HotSpot files that sim.cfg names are not in this tree", tree.folder)


def _hotsniper_platform(tree: Tree, stack: Stack) -> Platform:
    """HotSniper's power has no leakage apart, and there is no log yet to fit idle power to."""
    idle = np.ones((1, tree.cores), bool)
    bare = hotsniper.read_chip(tree, None, tree.start_ghz, idle, as_logged=False).platform
    names = relabel(tuple(block.name for block in stack.sources))
    blocks = chip.core_blocks(names, tree.cores, tree.config.path)
    idle_w = stock_idle_w()
    if (parts := len(blocks[0])) != len(idle_w):
        idle_w = np.full(parts, idle_w.sum() / parts)
    return replace(
        bare,
        name=f"hotsniper-{tree.cores}core",
        stacks=(stack,),
        cores=replace(bare.cores, blocks=blocks, idle_w=tuple(idle_w.tolist()), leakage=None),
        uncore=replace(bare.uncore, blocks=tuple(name for name in names if name.upper() == "L3")),
    )
