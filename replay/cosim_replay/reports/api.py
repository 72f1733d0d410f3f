"""From any result to its report, and from a report to a file."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from cosim.errors import InputError, OutputError, SettingError
from cosim.platform import Platform
from cosim_adapters import result_files
from cosim_adapters.files import write_atomically
from cosim_adapters.parquet import kind_of
from cosim_adapters.sweep_files import PARTS_FOLDER, SWEEP, write_csv
from cosim_replay.conversion.files import refuse_options
from cosim_replay.dies import dies_of
from cosim_replay.reports import own
from cosim_replay.reports.content import Report
from cosim_replay.reports.heat_maps import write_gif
from cosim_replay.result import Result, load_result

if TYPE_CHECKING:
    from cosim_replay.comparison import Comparison
    from cosim_replay.sweeps.driver import Sweep

AnyPath: TypeAlias = str | os.PathLike[str]

_ENDINGS = (".html", ".htm", ".pdf", ".png", ".svg", ".gif", ".mp4", ".csv")


def report(
    source: AnyPath | Result | Comparison | Sweep,
    out: AnyPath | None = None,
    *,
    overwrite: bool = False,
    points: Sequence[int] = (),
    platform: AnyPath | Platform | None = None,
    floorplans: AnyPath | None = None,
    epoch_ms: float | None = None,
    limit_c: float | None = None,
) -> Report:
    """The report on a run, a comparison, a sweep, or another tool's result folder or trace.

    The ending of `out` chooses a page (.html), the figures (.pdf), the main one (.png, .svg), an
    animation (.gif, .mp4) or the table (.csv). `points` are those of a sweep to show in detail.
    The other options tell what another tool's files lack: the chip, the time between rows, a limit.
    """
    if out is not None and Path(out).suffix.lower() not in _ENDINGS:
        raise SettingError(f"cannot tell what to write to {out}; end it in {', '.join(_ENDINGS)}")
    told = {"platform": platform, "floorplans": floorplans, "epoch_ms": epoch_ms}
    told |= {"limit_c": limit_c}
    if out is None:
        return _load(source, points, told)
    with write_atomically(Path(out), overwrite=overwrite) as draft:
        loaded = _load(source, points, told)
        _write(loaded, draft)
    return loaded


def _load(source: Any, points: Sequence[int], told: dict[str, Any]) -> Report:
    folder = _own_folder(source)
    kind = folder and kind_of(folder / result_files.SUMMARY_FILE)
    if kind != SWEEP.kind:
        refuse_options("anything but a sweep", {"point": points})
    if isinstance(source, str | os.PathLike) and not folder:
        return _imported(Path(source), **told)
    refuse_options("cosim's own results", {key.replace("_", "-"): v for key, v in told.items()})
    if folder and kind == SWEEP.kind:
        return own.sweep_report(folder, points)
    if folder and kind == result_files.COMPARISON.kind:
        return own.stored_comparison_report(folder)
    if folder or isinstance(source, Result):
        return own.run_report(load_result(folder) if folder else source)
    hint = "Only a comparison written with `out` has time series and heat maps."
    return own.comparison_report(source.table, (*source.notes, hint))


def _own_folder(source: Any) -> Path | None:
    """The folder of results that `source` is, or is a table of."""
    source = getattr(source, "folder", source)
    if not isinstance(source, str | os.PathLike):
        return None
    path = Path(source)
    if not path.exists():
        raise InputError("there is no such file or folder", path)
    tables = (result_files.SUMMARY_FILE, result_files.EPOCHS_FILE, result_files.TASKS_FILE)
    folder = path.parent if path.name in tables else path
    if (folder / result_files.SUMMARY_FILE).exists():
        return folder
    if (folder / PARTS_FOLDER).exists():
        raise InputError("the sweep has not finished; call `cosim sweep` again", path)
    return None


def _imported(
    path: Path,
    platform: AnyPath | Platform | None,
    floorplans: AnyPath | None,
    epoch_ms: float | None,
    limit_c: float | None,
) -> Report:
    from cosim_adapters.sniper.folder import read_recording
    from cosim_replay.platforms import load_platform
    from cosim_replay.reports import imported, layouts

    plans = Path(floorplans) if floorplans else None
    if path.is_dir() and any(path.glob("sim.cfg*")) and not platform:
        refuse_options("a result folder, which has its own", {"epoch-ms": epoch_ms})
        return imported.recording_report(read_recording(path, plans, as_logged=True), limit_c)
    if platform:
        refuse_options("a trace with --platform", {"floorplans": plans})
        dies = dies_of(load_platform(platform).stacks)
    else:
        dies = layouts.read_dies(plans) if plans else ()
    trace = imported.find_trace(path) if path.is_dir() else path
    return imported.trace_report(trace, dies, epoch_ms, limit_c)


def _write(loaded: Report, path: Path) -> None:
    match path.suffix.lower():
        case ".csv":
            import pyarrow as pa

            write_csv(path, pa.Table.from_pandas(loaded.table), overwrite=False)
        case ".pdf":
            from matplotlib import rc_context
            from matplotlib.backends.backend_pdf import PdfPages

            # Publishers refuse Matplotlib's default, Type 3 fonts.
            with rc_context({"pdf.fonttype": 42}), PdfPages(path) as pages:
                for figure in loaded.figures().values():
                    pages.savefig(figure)
        case ".png" | ".svg":
            loaded.main_figure().savefig(path)
        case ".gif":
            write_gif(loaded.timeline(), path)
        case ".mp4":
            from matplotlib.animation import FFMpegWriter

            if not FFMpegWriter.isAvailable():
                raise OutputError("an .mp4 file needs ffmpeg on the PATH; a .gif file does not")
            loaded.animation().save(path, writer="ffmpeg")
        case _:
            from cosim_replay.reports.page import page_of

            path.write_text(page_of(loaded), encoding="utf-8")
