"""A report as one HTML file that needs nothing else."""

import re
import warnings
from base64 import b64encode
from io import StringIO
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from matplotlib import rc_context
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

from cosim_replay.reports import tables
from cosim_replay.reports.content import Report, plot_series
from cosim_replay.reports.frames import Frames, frames_of
from cosim_replay.reports.heat_maps import BLANK, COLOURS
from cosim_replay.timeline import Timeline

_MAX_FRAMES = 2000
_MAX_VALUES = 1_200_000  # blocks × frames over all runs, at 4 bytes each in the page
_NO_VALUE = 2**16 - 1
_HEADINGS = {
    "trade-offs": "Speed against temperature and energy",
    "energy": "Energy",
    "peaks": "Temperature of each run",
}


def page_of(report: Report) -> str:
    budget = _MAX_VALUES // max(len(report.timelines), 1)
    frames = {run: _frames(run, budget) for run in report.timelines if "peak_c" in run.columns}
    ranges_c = [own.range_c for own in frames.values()] or [(0.0, 1.0)]
    low_c, high_c = float(np.floor(np.min(ranges_c))), float(np.floor(np.max(ranges_c)) + 1)
    step_k = max(0.01, (high_c - low_c) / (_NO_VALUE - 1))
    data = {
        "lowC": low_c,
        "highC": high_c,
        "stepK": step_k,
        "noValue": _NO_VALUE,
        "blank": BLANK,
        "colours": [to_hex(colour) for colour in COLOURS(np.arange(COLOURS.N))],
        "runs": [_packed(frames[run], low_c, step_k) for run in frames],
    }
    overview = [
        (_HEADINGS.get(name) or f"Effect of {name.partition('-')[2]}", _svg(figure, name))
        for name, figure in report.overview().items()
    ]
    runs = [
        {"timeline": run, "series": _series_svg(run, f"run-{index}"), "frames": frames.get(run)}
        for index, run in enumerate(report.timelines)
    ]
    templates = Environment(
        loader=PackageLoader("cosim_replay.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return templates.get_template("page.html").render(
        report=report,
        conditions=tables.conditions(report),
        headlines=tables.headlines(report),
        tables=tables.tables(report),
        overview=overview,
        runs=runs,
        data=data,
    )


def _frames(run: Timeline, budget: int) -> Frames:
    blocks = sum(len(die.blocks) for die in run.dies)
    return frames_of(run, min(max(budget // blocks, 1), _MAX_FRAMES))


def _packed(frames: Frames, low_c: float, step_k: float) -> dict[str, Any]:
    steps = np.nan_to_num(np.rint((frames.temperature_c - low_c) / step_k), nan=_NO_VALUE)
    percent = np.rint(100 * frames.asleep).astype(np.uint8)
    return {
        "endsMs": frames.ends_ms.round(6).tolist(),
        "hottestFrame": int(np.nanargmax(frames.temperature_c) // steps.shape[1]),
        "temperatures": b64encode(steps.astype("<u2").tobytes()).decode(),
        "asleepPercent": b64encode(percent.tobytes() if percent.any() else b"").decode(),
    }


def _series_svg(run: Timeline, name: str) -> dict[str, Any]:
    """With where its axes lie, so that the page can lay the slider's time over them."""
    figure = plot_series(run)
    top, bottom = figure.axes[0].get_position(), figure.axes[-1].get_position()
    insets = (1 - top.y1, 1 - top.x1, bottom.y0, top.x0)
    return {"svg": _svg(figure, name), "inset": " ".join(f"{share:.2%}" for share in insets)}


def _svg(figure: Figure, name: str) -> Markup:
    """Matplotlib escapes its text. `name` keeps the ids of clip paths apart from other figures'."""
    stream = StringIO()
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": name}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser has its own fonts
        figure.savefig(stream, format="svg")
    text = stream.getvalue()
    box = re.search(r'viewBox="[^"]*"', text)
    drawing = text[text.index("</metadata>") + len("</metadata>") :]
    drawing = re.sub(r'(?<=<path d=")[^"]*', _shortened, drawing)
    return Markup(f'<svg class="chart" role="img" {box and box[0]}>{drawing}')


def _shortened(path: re.Match[str]) -> str:
    """A hundredth of a point is fine enough, and halves the page."""
    return re.sub(r"(?<=\.\d\d)\d+|\s+(?=[A-Za-z])|(?<=[A-Za-z])\s", "", path[0])
