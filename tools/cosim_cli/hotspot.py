"""`cosim hotspot`. Scripts call it in loops, so it does without Typer."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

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
  --plot FILE                 draw the steady state of the dies: .png, .svg or .pdf
  --layer N                   draw this layer instead, numbered as in the grid file; repeatable

With no file to write, it prints the steady state. docs/hotspot.md lists all options.
"""
_OWN_OPTIONS = {
    "match": "hotspot7, hotspot7-superlu or comet",
    "plot": "the name of a picture",
    "layer": "a number",
}


def hotspot(arguments: Sequence[str]) -> None:
    if not arguments or {"--help", "-h", "-help"} & set(arguments):
        print(USAGE, end="", file=sys.stdout if arguments else sys.stderr)
        sys.exit(0 if arguments else 2)
    flags, own = _own_options(arguments)
    match = own["match"][-1].lower() if own["match"] else None
    if own["layer"] and not (own["plot"] and all(word.isdecimal() for word in own["layer"])):
        raise SettingError("--layer takes a layer's number, from 0, and needs --plot")

    # Starting threads costs more than they gain here, and scripts run many copies at once.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from cosim_replay.hotspot import hotspot as simulate

    if not own["plot"]:
        simulate(flags, match, sys.stdout)
        return
    from cosim_replay.layer_plots import plot_layers
    from cosim_replay.pictures import check_picture_name, save_picture

    check_picture_name(picture := Path(own["plot"][-1]))
    figure = plot_layers(simulate(flags, match).steady, list(map(int, own["layer"])))
    save_picture(figure, picture, overwrite=True)


def _own_options(arguments: Sequence[str]) -> tuple[list[str], dict[str, list[str]]]:
    """HotSpot's flags, and the values of the options that it lacks."""
    flags, words = [], iter(arguments)
    own: dict[str, list[str]] = {name: [] for name in _OWN_OPTIONS}
    for word in words:
        flag, equals, value = word.partition("=")
        if not flag.startswith("-") or (name := flag.lower().lstrip("-")) not in own:
            flags.append(word)
        elif value := value if equals else next(words, ""):
            own[name].append(value)
        else:
            raise SettingError(f"--{name} needs a value: {_OWN_OPTIONS[name]}")
    return flags, own
