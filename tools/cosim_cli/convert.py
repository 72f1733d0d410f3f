"""`cosim convert`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from cosim_cli.options import Fit, Floorplans


def convert(
    source: Annotated[Path, Argument(help="A result folder, a trace, a floorplan or a report.")],
    destination: Annotated[
        Path,
        Argument(
            help="Its ending gives the format: .parquet .csv .ptrace .ttrace .trace .log .flp"
        ),
    ],
    to: Annotated[
        str | None, Option(help="hotspot, comet, hotsniper, csv, parquet, 3d-ice or pact.")
    ] = None,
    source_format: Annotated[
        str | None, Option("--from", help="The source's format, where its name does not tell.")
    ] = None,
    quantity: Annotated[
        str | None, Option(help="power or temperature, where no name or unit tells.")
    ] = None,
    interval_ms: Annotated[
        float | None, Option(help="Give a CSV or Parquet trace a column of times.")
    ] = None,
    order: Annotated[
        Path | None, Option(help="A HotSpot floorplan or layer file for the columns to follow.")
    ] = None,
    power: Annotated[
        Path | None, Option(help="A power trace to write into a 3D-ICE floorplan.")
    ] = None,
    as_logged: Annotated[
        bool, Option("--as-logged", help="Keep the shuffled header of HotSniper's power log.")
    ] = False,
    fit: Fit = None,
    floorplans: Floorplans = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the destination.")] = False,
) -> None:
    """Turn a result folder into a workload, or a trace or floorplan into another tool's."""
    from cosim_replay.conversion import dispatch

    held = dispatch.convert(
        source,
        destination,
        source_format=source_format,
        to=to,
        quantity=quantity,
        interval_ms=interval_ms,
        order=order,
        power=power,
        as_logged=as_logged,
        fit=fit or (),
        floorplans=floorplans,
        overwrite=overwrite,
    )
    print(f"wrote {destination}: {held}")
