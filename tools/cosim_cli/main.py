"""The table of commands."""

import typer

from cosim_cli import (
    bpi,
    comet,
    convert,
    experiments,
    floorplan,
    hotspot,
    listing,
    report,
    run,
    sweep,
    train,
    validate,
)

app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None)


@app.callback()
def cosim() -> None:
    """Replay recorded workloads on 3D-stacked chips, in closed loop with heat."""


app.command()(run.run)
app.command()(run.compare)
app.command()(validate.validate)
app.command()(floorplan.floorplan)
app.command()(convert.convert)
app.add_typer(comet.app, name="comet")
app.command()(sweep.sweep)
app.add_typer(train.app, name="train")
app.command()(report.report)
app.command()(experiments.experiments)
app.add_typer(bpi.app, name="bpi")
app.command("list")(listing.list_names)
app.command("hotspot", help=hotspot.SUMMARY)(lambda: None)  # for the list only: see entry.py
