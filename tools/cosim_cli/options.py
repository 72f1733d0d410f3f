"""The options that several commands share."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, TypeVar

from typer import Argument, Option

Command = TypeVar("Command", bound=Callable[..., Any])

Workloads = Annotated[
    list[str] | None,
    Argument(
        metavar="[WORKLOAD]...",
        help="Names from `cosim list`, Parquet files or result folders, run side by side.",
    ),
]
AsJson = Annotated[bool, Option("--json", help="Print only JSON on standard output.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace earlier results at --out.")]
Floorplans = Annotated[
    Path | None, Option(help="The HotSpot files of a result folder that is no stock chip.")
]
Fit = Annotated[
    list[Path] | None, Option(help="Another run of the same programs to fit to; repeatable.")
]


def _run_options(
    platform: Annotated[
        str | None,
        Option(
            help="A name from `cosim list` or a TOML file, then any :key=value,... to change."
            " [default: the workload's]"
        ),
    ] = None,
    limit_c: Annotated[float, Option(help="The limit in °C, which thresholds follow.")] = 75.0,
    duration_s: Annotated[
        float | None, Option(help="Repeat the workload for this much simulated time.")
    ] = None,
    epoch_ms: Annotated[
        float | None, Option(help="Time between decisions. [default: 1, or a folder's own]")
    ] = None,
    lpm: Annotated[
        str | None, Option(help="Low-power costs: comet or 3qutm. [default: comet, or a folder's]")
    ] = None,
    start: Annotated[
        str | None,
        Option(
            help="warm, ambient, recorded or a HotSpot init file. [default: warm; for `run` on a"
            " folder, recorded]"
        ),
    ] = None,
    arrivals: Annotated[
        str | None,
        Option(help="uniform:interval_ms=10, poisson:interval_ms=10, or times in ms: 0,5,20."),
    ] = None,
    seed: Annotated[int, Option(help="For all that is random.")] = 0,
    match: Annotated[
        str | None, Option(help="Reproduce the thermal numbers of comet or hotspot7.")
    ] = None,
    throttle_c: Annotated[
        float | None, Option(help="Add a hardware throttle that trips here.")
    ] = None,
    sensors: Annotated[
        str | None, Option(help="Any of noise_k=0.5,step_k=1,delay_epochs=1,blocks=C_*|B_?.")
    ] = None,
    tolerance_k: Annotated[float, Option(help="Of the reduced thermal model.")] = 0.01,
    floorplans: Floorplans = None,
    out: Annotated[Path | None, Option(help="A new folder for Parquet results and plots.")] = None,
    overwrite: Overwrite = False,
    comet_traces: Annotated[
        bool, Option("--comet-traces", help="Also write CoMeT's combined_*.trace files.")
    ] = False,
) -> None:
    """The keyword arguments of `cosim_replay.run` and `cosim_replay.compare`."""


def with_options(template: Callable[..., None]) -> Callable[[Command], Command]:
    """Make Typer fill a command's `**options` with the parameters of `template`."""

    def decorate(command: Command) -> Command:
        signature = inspect.signature(command)
        *own, _ = signature.parameters.values()
        shared = inspect.signature(template).parameters.values()
        vars(command)["__signature__"] = signature.replace(parameters=[*own, *shared])
        command.__annotations__ |= template.__annotations__
        return command

    return decorate


with_run_options = with_options(_run_options)
