"""`cosim validate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from cosim_cli.options import AsJson, Fit, Floorplans, Overwrite
from cosim_cli.terminal import print_json, print_table

if TYPE_CHECKING:
    from cosim_replay.validation import Check, Validation


def validate(
    recording: Annotated[str, Argument(help="A result folder, or a workload made from one.")],
    target: Annotated[Path, Argument(help="Another run of the same programs.")],
    fit: Fit = None,
    match: Annotated[
        str, Option(help="comet, hotspot7 or none. auto is comet for a run of CoMeT.")
    ] = "auto",
    start: Annotated[
        str | None, Option(help="The HotSpot init file that the target began from.")
    ] = None,
    floorplans: Floorplans = None,
    out: Annotated[
        Path | None, Option(help="A new folder for the figures and a plot of both runs.")
    ] = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Replay one run under another's decisions, and show the errors."""
    from cosim_replay import validation

    rules = None if match.lower() == "none" else match
    found = validation.validate(
        recording, target, fit=fit or (), match=rules, start=start, floorplans=floorplans
    )
    if out is not None:
        found.save(out, overwrite=overwrite)
    if as_json:
        print_json(found.as_dict())
    else:
        _print_validation(found)


def _print_validation(found: "Validation") -> None:
    def row(label: str, check: "Check", scale: float, error: str = "") -> tuple[str, ...]:
        values = (f"{value * scale:,.3f}" for value in (check.predicted, check.recorded))
        return label, *values, error or f"{check.error * 100:+.2f} %"

    rows = [("", "Predicted", "Recorded", "Error"), row("End, ms", found.makespan_s, 1e3)]
    if len(found.exits_s) > 1:
        tasks = enumerate(zip(found.result.task_times, found.exits_s, strict=True))
        rows += [row(f"  task {n}, {task.name}", check, 1e3) for n, (task, check) in tasks]
    if found.energy_j:
        rows.append(row("Energy, mJ", found.energy_j, 1e3))
    if found.peak_c:
        rows.append(row("Peak, °C", found.peak_c, 1, f"{found.peak_c.difference:+.2f} K"))
    match = found.result.settings["match"]
    print(f"{found.target.name} predicted from {found.source}", end="")
    print(f", matching {match}\n" if match else "\n")
    print_table(rows, "<>>>")
    for note in found.notes:
        print(f"\nNote: {note}.")
