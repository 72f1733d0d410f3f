"""`cosim hotspot`. Scripts call it in loops, so it does without Typer."""

import os
import sys
from collections.abc import Sequence

from cosim.errors import SettingError

SUMMARY = "Simulate heat from HotSpot's own flags and files."
USAGE = f"""\
Usage: cosim hotspot [--match PROGRAM] -p POWER (-f FLOORPLAN | -grid_layer_file LAYERS) [...]

  {SUMMARY}

  --match PROGRAM             reproduce hotspot7, hotspot7-superlu or comet, defects included
  -c FILE                     configuration file; flags override it
  -p FILE                     power trace: block names, then a row of watts per interval
  -f FILE                     floorplan of one die
  -grid_layer_file FILE       layers of a 3D stack (with -model_type grid)
  -model_type block|grid      a node per block, or -grid_rows by -grid_cols cells
  -detailed_3D on             use the blocks' own materials
  -sampling_intvl SECONDS     length of a row
  -init_file FILE             start temperatures; or -init_temp KELVIN
  -o FILE                     write the temperature trace
  -steady_file FILE           write the steady state of the mean power
  -grid_steady_file FILE      the same for every cell; -grid_transient_file for every row
  -d FILE                     write every option with its value

With no file to write, it prints the steady state. docs/hotspot.md lists all options.
"""


def hotspot(arguments: Sequence[str]) -> None:
    if not arguments or {"--help", "-h", "-help"} & set(arguments):
        print(USAGE, end="", file=sys.stdout if arguments else sys.stderr)
        sys.exit(0 if arguments else 2)
    flags, match, words = [], None, iter(arguments)
    for word in words:
        name, equals, value = word.partition("=")
        if name.lower() not in ("--match", "-match"):
            flags.append(word)
        elif not (match := (value if equals else next(words, "")).lower()):
            raise SettingError("--match needs a value: hotspot7, hotspot7-superlu or comet")

    # Starting threads costs more than they gain here, and scripts run many copies at once.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from cosim_replay.hotspot import hotspot as simulate

    simulate(flags, match, sys.stdout)
