"""`cosim comet`: a manager inside the real simulator."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from cosim_cli.options import Overwrite
from cosim_cli.terminal import print_table

app = typer.Typer(
    help="Put a manager into a live CoMeT or HotSniper run.",
    no_args_is_help=True,
    rich_markup_mode=None,
)


@app.command()
def install(
    root: Annotated[Path, Argument(help="The folder that holds run-sniper.")],
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace the files of an earlier installation.")
    ] = False,
) -> None:
    """Add the bridge and a faster HotSpot to a tree, and print the options for run-sniper."""
    from cosim_adapters.live.install import install as add_files

    installed = add_files(root, overwrite=overwrite)
    for path in installed.files:
        print(f"Installed {path}")
    print("\nOptions to add to run-sniper:")
    print_table([("", f"{use}:", options) for use, options in installed.options.items()], "<<<")
    if installed.advice:
        print(f"\n{installed.advice}")


@app.command()
def export(
    model: Annotated[
        Path | None, Argument(help="A policy file or training folder. [default: a shipped one]")
    ] = None,
    out: Annotated[Path, Option(help="The header to write.")] = Path("qutm.h"),
    platform: Annotated[
        str | None, Option(help="A name or a chip file. [default: the model's, or 3d-4core]")
    ] = None,
    form: Annotated[str | None, Option(help="extended or paper. [default: extended]")] = None,
    guard: Annotated[
        bool | None, Option(help="Overrule what would pass the limit. [default: if extended]")
    ] = None,
    lpm: Annotated[
        str | None, Option(help="Low-power costs: comet or 3qutm. [default: the model's, or comet]")
    ] = None,
    limit_c: Annotated[float, Option(help="The default thermal limit of its classes.")] = 75.0,
    epoch_ms: Annotated[
        float | None, Option(help="Time between decisions. [default: the model's, or 1]")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Write a trained 3QUTM policy as one C++ header for CoMeT's scheduler."""
    from cosim_replay.live.export import export_policy

    export_policy(
        out,
        model,
        platform=platform,
        form=form,
        guard=guard,
        lpm=lpm,
        limit_c=limit_c,
        epoch_ms=epoch_ms,
        overwrite=overwrite,
    )
    print(f"Wrote {out}")
