"""Every layer's temperatures at one time or as an animation, and which banks sleep when."""

from collections.abc import Callable
from math import ceil, sqrt
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.animation import FuncAnimation
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from PIL import Image

from cosim.errors import SettingError
from cosim_replay.dies import centre_mm, draw_die
from cosim_replay.plots import plain_text
from cosim_replay.reports import frames as framing
from cosim_replay.reports.frames import Frames, frames_of
from cosim_replay.result import Result
from cosim_replay.timeline import Timeline, timeline_of

BLANK = "#dddddd"  # a block without a temperature
COLOURS = colormaps["inferno"].with_extremes(bad=BLANK)
_SLEEP_STRETCHES = 800
_FRAME_MS = 100


def plot_heat_map(run: Result | Timeline, time_ms: float | None = None) -> Figure:
    """The epoch that holds `time_ms`, or else the hottest. A dot marks a sleeping bank."""
    run = _with_temperatures(run)
    ends_s, peak_c = run.read(["time_s", "peak_c"])
    if time_ms is not None and not 0 <= time_ms <= 1e3 * ends_s[-1] + 1e-6:
        raise SettingError(f"the run lasts {1e3 * ends_s[-1]:g} ms, so it has no {time_ms:g} ms")
    at = np.argmax(peak_c) if time_ms is None else np.searchsorted(1e3 * ends_s, time_ms - 1e-6)
    figure, show = _layers(run, frames_of(run, 1, slice(int(at), int(at) + 1)))
    show(0)
    return figure


def animate_heat_map(run: Result | Timeline, frames: int = 100) -> FuncAnimation:
    """Each frame shows every block's highest temperature since the frame before."""
    run = _with_temperatures(run)
    if frames < 1:
        raise SettingError(f"an animation needs at least one frame, not {frames}")
    framed = frames_of(run, frames)
    figure, show = _layers(run, framed)
    return FuncAnimation(figure, show, frames=len(framed.temperature_c), interval=_FRAME_MS)


def write_gif(run: Result | Timeline, path: Path, frames: int = 100) -> None:
    """`animate_heat_map`, but faster, because what stays the same is drawn once."""
    run = _with_temperatures(run)
    framed = frames_of(run, frames)
    figure, show = _layers(run, framed)
    canvas: Any = FigureCanvasAgg(figure)
    for artist in show(0):
        artist.set_animated(True)
    canvas.draw()
    background = canvas.copy_from_bbox(figure.bbox)
    images = []
    for frame in range(len(framed.ends_ms)):
        canvas.restore_region(background)
        for artist in show(frame):
            figure.draw_artist(artist)
        drawn = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
        images.append(drawn.quantize(method=Image.Quantize.FASTOCTREE))
    style = {"duration": _FRAME_MS, "loop": 0, "optimize": False}
    images[0].save(path, "GIF", save_all=True, append_images=images[1:], **style)


def plot_sleep_map(run: Result | Timeline, ax: Axes) -> Axes:
    """A row for each bank, dark while it is in low-power mode."""
    run = timeline_of(run)
    banks, (time_ms,) = run.named("low_power"), 1e3 * run.read(["time_s"])
    firsts = framing.stretches(len(time_ms), _SLEEP_STRETCHES)
    asleep = framing.reduced(run, banks, framing.mean, firsts, slice(None), len(time_ms))
    extent = (0.0, float(time_ms[-1]), -0.5, len(banks) - 0.5)
    style = {"cmap": "Purples", "vmin": 0, "vmax": 1.3, "interpolation": "none"}
    ax.imshow(asleep, extent=extent, origin="lower", aspect="auto", **style)  # type: ignore[arg-type]
    ax.set_ylabel("Bank, dark if asleep")
    return ax


def _with_temperatures(run: Result | Timeline) -> Timeline:
    run = timeline_of(run)
    if "peak_c" not in run.columns:
        raise SettingError(f"{run.title} has no temperatures to draw")
    return run


def _layers(run: Timeline, frames: Frames) -> tuple[Figure, Callable[[int], list[Artist]]]:
    """A panel for each die, and a function that shows a frame in them."""
    shape = min(max(max(die.width_m / die.height_m for die in run.dies), 0.5), 3)
    across = min(len(run.dies), ceil(sqrt(2.5 * len(run.dies) / shape)))
    down = ceil(len(run.dies) / across)
    side_in = min(8 / (across * shape), 3.5)
    width_in, height_in = max(across * shape * side_in, 5) + 1.2, down * (side_in + 0.25) + 0.8
    figure = Figure(figsize=(width_in, height_in), dpi=110)
    top, right = 1 - 0.8 / height_in, 1 - 1.1 / width_in
    grid = figure.add_gridspec(down, across, left=0.02, right=right, bottom=0.03, top=top)
    grid.update(wspace=0.08, hspace=0.3 / side_in)
    scale = Normalize(*frames.range_c)
    ends = np.cumsum([len(die.blocks) for die in run.dies])[:-1]
    panels = []
    for index, die in enumerate(run.dies):
        ax = figure.add_subplot(grid[index])
        ax.set_axis_off()
        ax.set_title(die.label, size=9, y=1, pad=3)
        blocks = draw_die(die, ax, cmap=COLOURS, norm=scale, edgecolors="white", linewidths=0.3)
        centres_mm = np.array(list(map(centre_mm, die.blocks)))
        (dots,) = ax.plot([], [], "o", markersize=3, mfc="white", mec="black", mew=0.5)
        panels.append((blocks, dots, centres_mm))
    bar = figure.add_axes((right + 0.2 / width_in, 0.05, 0.15 / width_in, top - 0.05))
    figure.colorbar(panels[0][0], cax=bar, label="Temperature, °C")
    title = figure.suptitle("", size=10, y=1 - 0.08 / height_in)

    def show(frame: int) -> list[Artist]:
        temperature_c, asleep = frames.temperature_c[frame], frames.asleep[frame] >= 0.5
        by_die = zip(panels, np.split(temperature_c, ends), np.split(asleep, ends), strict=True)
        for (blocks, dots, centres_mm), die_c, sleeping in by_die:
            blocks.set_array(np.ma.masked_invalid(die_c))
            dots.set_data(*centres_mm[sleeping].T)
        moment = f"{frames.ends_ms[frame]:,.6g} ms, peak {np.nanmax(temperature_c):.2f} °C"
        title.set_text(
            f"{plain_text(run.title, 90)}\n{moment}{'; dotted banks sleep' * bool(asleep.any())}"
        )
        return [*(artist for blocks, dots, _ in panels for artist in (blocks, dots)), title]

    return figure, show
