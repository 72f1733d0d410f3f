"""The stand-in for a tree's own HotSpot: the same flags, files and numbers."""

import sys
from collections.abc import Sequence

from cosim.units import ZERO_C_K
from cosim_adapters.files import write_atomically
from cosim_adapters.hotspot.nodes import nodes_text
from cosim_adapters.hotspot.options import Options
from cosim_adapters.hotspot.traces import format_header, format_rows, read_trace
from cosim_replay.hotspot import hotspot


def stand_in(tool: str, flags: Sequence[str]) -> None:
    if tool == "comet":
        hotspot(flags, "comet", sys.stdout)
        return

    # HotSniper's writes its trace in Celsius, and prints the state that the next call starts from.
    run = hotspot(flags, "hotspot7")
    if path := Options.from_arguments(list(flags)).path("o"):
        names, rows_k = read_trace(path)
        with write_atomically(path, overwrite=True) as draft:
            draft.write_bytes(format_header(names) + format_rows(rows_k - ZERO_C_K))
    print(nodes_text(run.network.stack, (run.final or run.steady).named_k, 2), end="")
