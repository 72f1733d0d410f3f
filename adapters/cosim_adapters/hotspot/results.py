"""What a run writes, in HotSpot 7's layout or in CoMeT's."""

from collections.abc import Iterable, Sequence
from typing import BinaryIO

import numpy as np

from cosim.arrays import Ints
from cosim.thermal.integrators import Rows
from cosim.thermal.temperatures import Temperatures
from cosim.units import ZERO_C_K
from cosim_adapters.hotspot.nodes import cells_text, nodes_text, one_layer_text
from cosim_adapters.hotspot.outputs import Outputs
from cosim_adapters.hotspot.traces import format_header, format_rows

_COMET_GRID_LAYER = 5  # the only one in CoMeT's grid file


class Results:
    """CoMeT's layout has its trace in Celsius, four decimals per node and one layer of cells."""

    def __init__(self, outputs: Outputs, *, grid: bool, comet: bool) -> None:
        self._comet = comet
        self._trace, self._final = outputs.open("o"), outputs.open("all_transient_file")
        self._power = outputs.open("pTot") if comet else None
        self._grid_trace = outputs.open("grid_transient_file") if grid else None
        self._steady = outputs.open("steady_file")
        self._grid_steady = outputs.open("grid_steady_file") if grid else None
        self.want_transient = any((self._trace, self._final, self._power, self._grid_trace))
        self.want_steady = any((self._steady, self._grid_steady))

    def write_transient(
        self,
        chunks: Iterable[Rows],
        names: Sequence[str],
        columns: Ints,
        step_s: float,
        *,
        blank_power: bool,
    ) -> Temperatures:
        """Write every row with the sources `columns`, and return the last row's field."""
        for file in filter(None, (self._trace, self._power)):
            file.write(format_header(names))
        done = 0
        for rows in chunks:
            if self._trace:
                shown = rows.sources_k[:, columns] - ZERO_C_K * self._comet
                self._trace.write(format_rows(shown))
            if self._power:
                shown = np.zeros_like(rows.power_w) if blank_power else rows.power_w
                self._power.write(format_rows(shown[:, columns]))
            if self._grid_trace:
                for row in range(len(rows.power_w)):
                    self._grid_trace.write(b"t = %.6f\n" % ((done + row) * step_s))
                    self._grid_trace.writelines(cells_text(rows.at(row).cells_k))
            done += len(rows.power_w)
        final = rows.at(-1)
        self._write_nodes(self._final, final)
        return final

    def write_steady(self, steady: Temperatures) -> None:
        self._write_nodes(self._steady, steady)
        if self._grid_steady and self._comet:
            self._grid_steady.write(one_layer_text(steady.cells_k[: _COMET_GRID_LAYER + 1][-1]))
        elif self._grid_steady:
            self._grid_steady.writelines(cells_text(steady.cells_k))

    def nodes_text(self, state: Temperatures) -> str:
        return nodes_text(state.network.stack, state.named_k, 4 if self._comet else 2)

    def _write_nodes(self, file: BinaryIO | None, state: Temperatures) -> None:
        if file:
            file.write(self.nodes_text(state).encode())
