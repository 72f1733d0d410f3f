"""`cosim run` and `cosim compare`."""

import sys
from contextlib import redirect_stdout
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from cosim_cli.options import AsJson, Workloads, with_run_options
from cosim_cli.terminal import print_json, print_table, progress_bar

if TYPE_CHECKING:
    from cosim_replay.comparison import Comparison, Row
    from cosim_replay.summary import Summary

_MANAGER_HELP = "NAME[:key=value,...] from `cosim list`, or file.py:Class; join several with +."


@with_run_options
def run(
    workloads: Workloads = None,
    manager: Annotated[
        list[str] | None, Option(help=f"{_MANAGER_HELP} [default: ondemand]")
    ] = None,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Replay a workload under one manager."""
    from cosim_replay import runs

    joined = "+".join(manager or ["ondemand"])
    # What a user's manager prints must not end up in the JSON.
    with progress_bar("Replaying") as progress, redirect_stdout(sys.stderr):
        summary = runs.run(workloads, joined, history=False, progress=progress, **options).summary
    if as_json:
        print_json(asdict(summary))
    else:
        _print_summary(summary)


@with_run_options
def compare(
    workloads: Workloads = None,
    manager: Annotated[
        list[str] | None,
        Option(help=f"One per row: {_MANAGER_HELP} `defaults` adds the rows shown without it."),
    ] = None,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Rank managers on one workload, from the same warm start."""
    from cosim_replay import comparison

    with progress_bar("Comparing") as progress, redirect_stdout(sys.stderr):
        compared = comparison.compare(workloads, manager or (), progress=progress, **options)
    if as_json:
        print_json([row.as_dict() for row in compared.rows])
    else:
        _print_comparison(compared)
        if len(compared.rows) == 1:
            print("Add --manager defaults to rank it among the usual ones.")
    for note in compared.notes:
        print(note, file=sys.stderr if as_json else sys.stdout)


def _ms(time_s: float | None) -> str:
    return "-" if time_s is None else f"{time_s * 1e3:,.2f}"


def _conditions(summary: "Summary") -> str:
    return (
        f"limit {summary.limit_c:g} °C, epoch {summary.epoch_ms:g} ms,"
        f" low-power costs {summary.lpm}, start {summary.start}"
    )


def _print_summary(s: "Summary") -> None:
    print(f"{s.workload} on {s.platform} under {s.manager}\n{_conditions(s)}\n")
    parts = {name: value for name, value in asdict(s).items() if name.endswith("_j") and value}
    parts.pop("energy_j", None)
    rows = [
        ("Makespan", _ms(s.makespan_s), "ms"),
        ("Mean response", _ms(s.mean_response_s), f"ms, of {s.tasks_finished:,} finished"),
        ("Instructions", f"{s.instructions / 1e6:,.1f}", "million"),
        ("Peak temperature", f"{s.peak_c:.2f}", "°C"),
        ("Over the limit", f"{s.epochs_over_limit:,}", f"of {s.epochs:,} epochs"),
        ("Energy", f"{s.energy_j:,.3f}", "J"),
        *((f"  {name[:-2].replace('_', ' ')}", f"{j:,.3f}", "J") for name, j in parts.items()),
    ]
    print_table(rows, "<><")


def _print_comparison(compared: "Comparison") -> None:
    first = compared.rows[0].summary
    print(f"{first.workload} on {first.platform}\n{_conditions(first)}\n")
    ranks = [row.rank for row in compared.rows]

    def cells(row: "Row") -> tuple[str, ...]:
        summary, settled_c = row.summary, row.settled.settled_peak_c
        return (
            f"{'=' * (ranks.count(row.rank) > 1)}{row.rank}",
            summary.manager,
            _ms(summary.makespan_s),
            _ms(summary.mean_response_s),
            f"{summary.energy_j:,.2f}",
            f"{summary.peak_c:.2f}",
            _ms(row.settled.sustained_response_s),
            "runaway" if settled_c is None else f"{settled_c:.2f}",
            "" if row.keeps_limit else "breaks the limit",
        )

    header = [
        ("", "", "Makespan", "Response", "Energy", "Peak", "Sustained", "Settled", ""),
        ("Rank", "Manager", "ms", "ms", "J", "°C", "response, ms", "peak, °C", ""),
    ]
    print_table(
        [*header, *map(cells, sorted(compared.rows, key=lambda row: row.rank))], "><>>>>>><"
    )
    print("\nSustained and settled: if the workload repeated for ever. =: within replay's error.")
