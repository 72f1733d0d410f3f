"""What the simulator's thermal script logs each epoch: power, temperature and utilisation."""

import logging
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cosim.arrays import Floats
from cosim.errors import InputError
from cosim.platform import Platform
from cosim_adapters.sniper.config import Config
from cosim_adapters.sniper.logs import parse_rows, read_cpi_stack, read_log
from cosim_adapters.sniper.subcore import relabel

_NOT_COMPUTING = ("total", "mem", "ifetch", "sync", "dvfs-transition", "imbalance", "other")


class Logged(NamedTuple):
    power_w: Floats  # (platform.blocks,): the mean that the simulator gave to HotSpot
    temperature_c: Floats  # (platform.blocks,): at the end of the epoch
    utilisation: Floats | None  # (cores,): as CoMeT's own policies read it


class GrowingTrace:
    """A failure of McPAT or HotSpot stops neither simulator, but it shows as a missing row."""

    def __init__(self, path: Path, script: str) -> None:
        self.path, self._script = path.absolute(), script
        self.names: tuple[str, ...] = ()
        self._lines = len(self._text_from(0).splitlines())
        self._offset = path.stat().st_size if self._lines else 0

    def _text_from(self, offset: int) -> str:
        try:
            with self.path.open("rb") as stream:
                self.names = tuple(stream.readline().decode("latin-1").upper().split())
                stream.seek(offset)
                return stream.read().decode("latin-1")
        except FileNotFoundError:
            return ""

    def new_rows(self) -> Floats:
        text = self._text_from(self._offset)
        lines = dict(enumerate(text.splitlines(), self._lines + 1))
        self._offset, self._lines = self._offset + len(text), self._lines + len(lines)
        if not (rows := {n: line for n, line in lines.items() if n > 1 and line.strip()}):
            raise InputError(
                "it has no row for this epoch: McPAT or HotSpot failed, "
                f"or run-sniper was not given {self._script}",
                self.path,
            )
        return parse_rows(rows, len(self.names), self.path)


class Traces:
    def __init__(self, config: Config, platform: Platform) -> None:
        self._blocks = [name.upper() for name in platform.blocks]
        self._hotsniper = "memory/type_of_stack" not in config
        self._cpi_log = Path("InstantaneousCPIStack.log").absolute()
        if self._hotsniper:
            scripts = "-s energystats:EPOCH_NS -s periodic-power:EPOCH_NS"
            power = [config.path.with_name("PeriodicPower.log")]
            heat = [config.path.with_name("PeriodicThermal.log")]
        else:  # CoMeT writes into the working directory
            scripts, key = "-s memTherm_core", "hotspot/log_files_{}/full_{}_trace_file"
            models = ("core", "mem")
            power = [Path(config.text(key.format(model, "power"))) for model in models]
            heat = [Path(config.text(key.format(model, "temperature"))) for model in models]
            heat = heat[-len(platform.stacks) :]  # cores in the memory's stack have no trace
        self._power = [GrowingTrace(path, scripts) for path in power]
        self._heat = [GrowingTrace(path, scripts) for path in heat]
        self._epochs = 0

    def read(self) -> Logged | None:
        """Call it once after each epoch. HotSniper logs nothing for the first."""
        self._epochs += 1
        if self._hotsniper and self._epochs == 1:
            return None
        power_w = self._by_block({trace: trace.new_rows().mean(axis=0) for trace in self._power})
        temperature_c = self._by_block({trace: trace.new_rows()[-1] for trace in self._heat})
        if not self._hotsniper:
            return Logged(power_w, temperature_c, self._utilisation())
        names = self._power[0].names
        if self._epochs == 2 and names != tuple(map(str.upper, relabel(names))):
            logging.getLogger("cosim").warning(
                "note: this HotSniper gives each unit's power to another unit, so its "
                "temperatures, which the manager sees, are not those of replay"
            )
        return Logged(power_w, temperature_c, None)

    def _utilisation(self) -> Floats:
        """The log folds parts under 1 % into `other`, which can tip a threshold of `ondemand`."""
        cpi = read_cpi_stack(read_log(self._cpi_log), 1)
        parts = [part[0] for label, part in cpi.items() if not label.startswith(_NOT_COMPUTING)]
        return np.asarray(np.sum(parts, axis=0) / cpi["total"][0].clip(1e-3))

    def _by_block(self, rows: dict[GrowingTrace, Floats]) -> Floats:
        values = {
            name: value
            for trace, row in rows.items()
            for name, value in zip(trace.names, row, strict=True)
        }
        if missing := [name for name in self._blocks if name not in values]:
            raise InputError(f"the column {missing[0]} is missing", next(reversed(rows)).path, 1)
        return np.array([values[name] for name in self._blocks])
