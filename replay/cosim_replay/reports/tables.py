"""A report's figures as the text of its tables."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import pandas as pd

from cosim_replay.reports.charts import with_measures
from cosim_replay.reports.content import Report

_MAX_ROWS = 500


class Table(NamedTuple):
    caption: str
    heads: list[str]
    rows: list[list[str]]
    numeric: list[bool]  # of each column


def _scaled(factor: float, decimals: int) -> Callable[[Any], str]:
    return lambda value: f"{value * factor:,.{decimals}f}"


def _plain(value: Any) -> str:
    return f"{value:.12g}" if isinstance(value, float) else str(value)


_FIGURES: dict[str, tuple[str, Callable[[Any], str]]] = {
    **{key: (key.capitalize(), _plain) for key in ("rank", "point", "manager", "first", "error")},
    "points": ("Points", _scaled(1, 0)),
    "kept": ("Keep the limit", _scaled(1, 0)),
    "speed_gips": ("Speed, G instr./s", _scaled(1, 3)),
    "makespan_s": ("Makespan, ms", _scaled(1e3, 2)),
    "mean_response_s": ("Mean response, ms", _scaled(1e3, 2)),
    "instructions": ("Instructions, million", _scaled(1e-6, 1)),
    "energy_j": ("Energy, J", _scaled(1, 3)),
    "peak_c": ("Peak, °C", _scaled(1, 2)),
    "epochs_over_limit": ("Epochs over the limit", _scaled(1, 0)),
    "epochs": ("Epochs", _scaled(1, 0)),
    "sustained_response_s": ("Sustained response, ms", _scaled(1e3, 2)),
    "settled_peak_c": ("Settled peak, °C", _scaled(1, 2)),
    "keeps_limit": ("Keeps the limit", lambda keeps: "yes" if keeps else "no"),
}
_OF_A_RUN = ("makespan_s", "mean_response_s", "energy_j", "peak_c", "epochs_over_limit")
_CONDITIONS = {
    "workload": "{}",
    "platform": "{}",
    "limit_c": "limit {} °C",
    "duration_s": "{} s",
    "epoch_ms": "epoch {} ms",
    "lpm": "low-power costs {}",
    "start": "start {}",
    "seed": "seed {}",
}


def conditions(report: Report) -> list[str]:
    """The settings that all runs share."""
    table = report.table
    written = table.columns[2 : table.columns.get_loc("error")] if "error" in table else ()
    forms = {key: key.replace("{", "{{").replace("}", "}}") + " {}" for key in written}
    return [
        form.format(_plain(table[key].dropna().iloc[0]))
        for key, form in (_CONDITIONS | forms | _CONDITIONS).items()
        if key in table and table[key].nunique() == 1
    ]


def headlines(report: Report) -> list[tuple[str, str]]:
    """The figures of a single run, each with its heading."""
    if report.kind in ("comparison", "sweep"):
        return []
    table = _table("", report.table, [*_OF_A_RUN, "epochs", "instructions"])
    return list(zip(table.heads, table.rows[0], strict=True))


def tables(report: Report) -> list[Table]:
    if report.kind == "comparison":
        caption = (
            "Ranked by the response time if the workload repeated for ever, with those that break"
            " the limit last. Managers within replay's error share a rank."
        )
        columns = ["rank", "manager", *_OF_A_RUN, "sustained_response_s", "settled_peak_c"]
        ranked = report.table.sort_values("rank", kind="stable")
        return [_table(caption, ranked, [*columns, "keeps_limit"])]
    return _sweep_tables(report) if report.kind == "sweep" else []


def _sweep_tables(report: Report) -> list[Table]:
    runs = with_measures(report.table)
    means = runs.groupby("manager", sort=False, as_index=False).agg(
        points=("point", "size"),
        kept=("keeps_limit", "sum"),
        **{key: (key, "mean") for key in ("speed_gips", "mean_response_s", "energy_j")},
        peak_c=("peak_c", "max"),
    )
    errors = report.table.groupby("error", sort=False, as_index=False).agg(
        points=("point", "size"), first=("point", "min")
    )
    ranked = runs.sort_values(["keeps_limit", "speed_gips"], ascending=False, kind="stable")
    found = [
        _table("Each manager's means, and its highest peak.", means, list(means.columns)),
        _table("Points that failed.", errors, ["points", "first", "error"]),
        _table(
            "Points by speed, with those that break the limit last.",
            ranked,
            ["point", "manager", *report.swept, "speed_gips", *_OF_A_RUN],
        ),
    ]
    return [table for table in found if table.rows]


def _table(caption: str, frame: pd.DataFrame, keys: Sequence[str]) -> Table:
    if len(frame) > _MAX_ROWS:
        caption += f" These are the first {_MAX_ROWS} of {len(frame):,} rows."
    shown = frame.head(_MAX_ROWS)[[key for key in keys if key in frame and frame[key].count()]]
    formats = [_FIGURES.get(key, (key, _plain)) for key in shown.columns]
    rows = [
        [
            "–" if pd.isna(value) else text(value)
            for value, (_, text) in zip(row, formats, strict=True)
        ]
        for row in shown.itertuples(index=False)
    ]
    numeric = [pd.api.types.is_numeric_dtype(kind) for kind in shown.dtypes]
    return Table(caption, [head for head, _ in formats], rows, numeric)
