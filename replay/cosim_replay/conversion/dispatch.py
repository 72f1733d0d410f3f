"""`convert`: result folders to workloads, and traces and floorplans from one tool to another."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import cast, get_args

from cosim.errors import OutputError, SettingError, unknown_name
from cosim_adapters.exchange import formats
from cosim_adapters.exchange.series import Quantity
from cosim_adapters.files import blamed
from cosim_adapters.sniper.config import config_text, read_config
from cosim_replay.conversion.files import AnyPath, File, counted, refuse_options, write_bytes
from cosim_replay.conversion.floorplans import convert_floorplan, is_floorplan
from cosim_replay.conversion.traces import read_series, timed, write_series


def convert(
    source: AnyPath,
    destination: AnyPath,
    *,
    source_format: str | None = None,
    to: str | None = None,
    quantity: str | None = None,
    interval_ms: float | None = None,
    order: AnyPath | None = None,
    power: AnyPath | None = None,
    as_logged: bool = False,
    fit: Sequence[AnyPath] = (),
    floorplans: AnyPath | None = None,
    overwrite: bool = False,
) -> str:
    """Write `source` as `destination`, and say what that now holds. See `docs/convert.md`.

    Formats come from the names unless `source_format` or `to` give them. For a trace: `quantity`
    is "power" or "temperature", `interval_ms` adds times, `order` is a floorplan or layer file
    for the columns to follow, and `as_logged` keeps HotSniper's shuffled header. For a 3D-ICE
    floorplan, `power` is a trace to write into it. For a result folder, `fit` are other runs of
    the same programs and `floorplans` holds the run's HotSpot files.
    """
    source, destination = Path(source), Path(destination)
    if destination.is_dir():
        raise OutputError(f"{destination} is a folder; name the file to write")
    if destination.resolve() == source.resolve():
        raise OutputError(f"{destination} is the source itself; choose another name")
    target = File(destination, _chosen("--to", to, formats.WRITTEN) or "")
    trace_options = {
        "quantity": quantity,
        "interval-ms": interval_ms,
        "order": order,
        "as-logged": as_logged,
    }
    folder_options = {"fit": fit, "floorplans": floorplans}

    if source.is_dir():
        refuse_options("a result folder", trace_options | {"power": power, "from": source_format})
        return _convert_folder(source, target, fit, floorplans, overwrite)
    origin = File(
        source, _chosen("--from", source_format, formats.READ) or formats.source_format(source)
    )
    refuse_options("a single file", folder_options)
    if origin.format == "config":
        refuse_options("a configuration", trace_options | {"power": power, "to": to})
        write_bytes(destination, config_text(read_config(source)).encode(), overwrite)
        return "the merged configuration"

    target = replace(target, format=target.format or formats.destination_format(destination))
    if is_floorplan(origin, target):
        refuse_options("a floorplan", trace_options)
        return convert_floorplan(origin, target, bool(to), power, overwrite)
    refuse_options("a trace", {"power": power})
    asked = cast(Quantity | None, _chosen("--quantity", quantity, get_args(Quantity)))
    with blamed(source):
        series = read_series(origin, asked, formats.quantity_in_name(destination), as_logged)
        if interval_ms is not None:
            series = timed(series, interval_ms, origin)
        return write_series(series, origin, target, order, overwrite)


def _chosen(option: str, name: str | None, known: Sequence[str]) -> str | None:
    if name is not None and name.lower() not in known:
        raise SettingError(unknown_name(option, name, known))
    return name and name.lower()


def _convert_folder(
    folder: Path,
    target: File,
    others: Sequence[AnyPath],
    floorplans: AnyPath | None,
    overwrite: bool,
) -> str:
    from cosim_adapters.workload_file import write_workload
    from cosim_replay.calibration import fit

    if target.format != "parquet" and (target.format or target.path.suffix.lower() != ".parquet"):
        raise SettingError(
            "a result folder becomes a workload, NAME.parquet; for a trace, name that file"
        )
    workload = fit(folder, others, Path(floorplans) if floorplans else None)
    write_workload(target.path, workload, overwrite=overwrite)
    return f"a workload of {counted(len(workload.tasks), 'task')}"
