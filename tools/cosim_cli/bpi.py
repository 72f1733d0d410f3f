"""`cosim bpi`: fit, estimate and schedule."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option, Typer

from cosim.errors import OutputError
from cosim_cli.options import AsJson, Overwrite, with_options
from cosim_cli.terminal import print_json, print_table

if TYPE_CHECKING:
    from cosim.bpi.log import Log
    from cosim.bpi.methods import AnyModel
    from cosim.bpi.model import Estimate

app = Typer(
    help="Recover each core's power from temperatures and the total.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

LogPath = Annotated[
    Path,
    Argument(
        metavar="LOG",
        help="A table of time_s, total_power_w and a temperature per core; a result of `cosim run`;"
        " a HotSpot temperature trace; or the original BPI layout.",
    ),
]
Plot = Annotated[
    Path | None, Option(help="A plot of the powers. [default: beside --out, given true powers]")
]


def _log_options(
    unit: Annotated[
        str | None, Option(help="Of temperatures: c, k or mc (m°C). [default: c; k in a trace]")
    ] = None,
    sensors: Annotated[
        list[str] | None, Option("--sensor", help="A column or a pattern such as C_*; repeatable.")
    ] = None,
    time_column: Annotated[str, Option(help="The column of times.")] = "time_s",
    time_unit: Annotated[
        str | None, Option(help="s, ms, us or ns. [default: as the column's name ends, or s]")
    ] = None,
    power_column: Annotated[str, Option(help="The column of total power.")] = "total_power_w",
    power_unit: Annotated[
        str | None, Option(help="w, mw or uw. [default: as the column's name ends, or w]")
    ] = None,
    power: Annotated[
        Path | None, Option(help="For a HotSpot trace: its power trace, or a column of totals.")
    ] = None,
    step_s: Annotated[float | None, Option(help="For a HotSpot trace: time between rows.")] = None,
    truth: Annotated[
        Path | None, Option(help="A table of true watts per sensor, to score against.")
    ] = None,
) -> None:
    """The keyword arguments of `cosim_replay.bpi.read_log`."""


@app.command()
@with_options(_log_options)
def fit(
    source: LogPath,
    out: Annotated[Path, Option(help="The model file to write.")],
    method: Annotated[
        str, Option(help="simplex, bpi, bpiss, dbscan or dbscan-solved.")
    ] = "simplex",
    plot: Plot = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Identify a chip's thermal model from a log."""
    from cosim_replay import bpi

    with _draft(out, overwrite, source) as draft:
        log = bpi.read_log(source, **options)
        model = bpi.fit(log, method)
        bpi.save_model(model, draft)
        facts = _facts(model)
        if plot or log.true_w is not None:
            facts |= _compare(bpi.estimate(model, log), log, out, plot, overwrite)
    if as_json:
        print_json(facts)
        return
    rows = f"{len(log):,} rows of {log.step_s:.3g} s"
    print(f"{model.method} model of {len(model.sensors)} cores from {rows}: {out}\n")
    print(f"Ambient {model.ambient_c:.2f} °C, idle power {model.idle_w.sum():.3f} W")
    if "time_constants_s" in facts:
        print("Time constants, s:", ", ".join(f"{s:.3g}" for s in facts["time_constants_s"][1:]))
    if model.delay_rows:
        print(f"Temperatures trail the total by {model.delay_rows} row(s), which is allowed for")
    figures = model.idle_w, model.resistance_k_per_w.diagonal(), 100 * model.error_share
    print()
    _print_cores(model.sensors, ("Idle, W", "Own heating, K/W", "Model σ, % of total"), figures)
    _print_score(facts, "On the fitted rows")


@app.command()
@with_options(_log_options)
def estimate(
    model_path: Annotated[Path, Argument(metavar="MODEL", help="From `cosim bpi fit`.")],
    source: LogPath,
    out: Annotated[Path, Option(help="The table to write: .csv, .tsv, .csv.gz or .parquet.")],
    causal: Annotated[bool, Option("--causal", help="Use no later rows, as a live run.")] = False,
    plot: Plot = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Write each core's power, and its uncertainty, for every row of a log."""
    import numpy as np

    from cosim_replay import bpi

    with _draft(out, overwrite, source, model_path) as draft:
        model = bpi.load_model(model_path)
        log = bpi.read_log_for(model, source, **options)
        found = bpi.estimate(model, log, hindsight=not causal)
        bpi.save_estimate(found, log, draft)
        mean_w, sigma_w = (np.ma.masked_invalid(part).mean(axis=0).tolist() for part in found)
        facts = {"rows": len(log), "sensors": model.sensors, "mean_power_w": mean_w}
        facts |= {"mean_sigma_w": sigma_w} | _compare(found, log, out, plot, overwrite)
    if as_json:
        print_json(facts)
        return
    print(f"{len(log):,} rows: {out}\n")
    _print_cores(model.sensors, ("Mean, W", "Mean σ, W"), (mean_w, sigma_w))
    _print_score(facts, "Against the true powers")


@app.command()
def schedule(
    cores: Annotated[int, Argument(help="How many cores, or other units with a sensor.")],
    hold_s: Annotated[float, Option(help="Of each phase: twenty samples or more.")] = 10.0,
    most_busy: Annotated[
        int | None, Option(help="Cores that may run at once. [default: half]")
    ] = None,
    seed: int = 0,
    out: Annotated[Path | None, Option(help="Write a table in place of the listing.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """List what to run on which cores, so that a log of it identifies the chip."""
    from cosim_replay import bpi

    plan = bpi.calibration_schedule(cores, hold_s, most_busy=most_busy, seed=seed)
    if out:
        bpi.save_schedule(plan, out, overwrite=overwrite)
    else:
        rows = [("Start, s", "Hold, s", "core:load")]
        for start_s, duration_s, loads in zip(
            plan.start_s, plan.duration_s, plan.load, strict=True
        ):
            busy = " ".join(f"{core}:{load:.0%}" for core, load in enumerate(loads) if load)
            rows.append((f"{start_s:g}", f"{duration_s:g}", busy or "all idle"))
        print_table(rows, ">><")
    print(f"{len(plan.load)} phases, {plan.duration_s.sum():g} s in all")


@contextmanager
def _draft(out: Path, overwrite: bool, *inputs: Path) -> Iterator[Path]:
    """Claim `out` before the work starts; it appears only if all of the work succeeds."""
    from cosim_adapters.files import write_atomically

    if out.resolve() in {path.resolve() for path in inputs}:
        raise OutputError(f"{out} is an input; choose another name for --out")
    with write_atomically(out, overwrite=overwrite) as draft:
        try:
            yield draft
        except OutputError as fault:
            raise OutputError(str(fault).replace(str(draft), str(out))) from None


def _facts(model: "AnyModel") -> dict[str, Any]:
    facts = {"method": model.method} | asdict(model)
    facts["resistance_k_per_w"] = model.resistance_k_per_w
    facts.pop("gains_k_per_w", None)
    return {
        name: getattr(value, "tolist", lambda value=value: value)() for name, value in facts.items()
    }


def _compare(
    found: "Estimate", log: "Log", out: Path, plot: Path | None, overwrite: bool
) -> dict[str, Any]:
    from cosim_replay import bpi

    facts: dict[str, Any] = {}
    if log.true_w is not None:
        facts["score"] = asdict(bpi.score(found, log.true_w))
        plot = plot or out.with_name(f"{out.name}.png")
    if plot:
        from cosim_replay.bpi_plot import plot_estimate
        from cosim_replay.pictures import save_picture

        save_picture(plot_estimate(found, log), plot, overwrite=overwrite)
        facts["plot"] = str(plot)
    return facts


def _print_cores(names: tuple[str, ...], titles: tuple[str, ...], columns: tuple[Any, ...]) -> None:
    rows = [
        (name, *(f"{value or 0:.3f}" for value in row))
        for name, *row in zip(names, *columns, strict=True)
    ]
    print_table([("", *titles), *rows], "<" + ">" * len(titles))


def _print_score(facts: dict[str, Any], title: str) -> None:
    if score := facts.get("score"):
        print(
            f"\n{title}: {score['total_percent']:.3g} total %, {score['peak_percent']:.3g} peak %, "
            f"mean error {score['mean_error_w']:.3g} W, "
            f"{score['within_two_sigma_percent']:.1f} % within 2σ"
        )
    if "plot" in facts:
        print(f"Plot: {facts['plot']}")
