"""Results and settings as the columns of a sweep's summary."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, get_args, get_type_hints

import pyarrow as pa
import pyarrow.compute as pc

from cosim_replay.options import Options
from cosim_replay.summary import Summary
from cosim_replay.sweeps.study import Settings

_ARROW_TYPES = {str: pa.string(), int: pa.int64(), float: pa.float64(), bool: pa.bool_()}

RESULTS = pa.schema(
    [
        ("key", pa.string()),
        *(
            (name, _ARROW_TYPES[(get_args(hint) or [hint])[0]])
            for name, hint in get_type_hints(Summary).items()
        ),
    ]
)


def results_table(summaries: Mapping[str, Summary]) -> Any:
    rows = [{"key": key, **vars(summary)} for key, summary in summaries.items()]
    return pa.Table.from_pylist(rows, schema=RESULTS)


def summary_table(
    points: Sequence[Settings], keys: Sequence[str], errors: Sequence[str | None], parts: list[Any]
) -> Any:
    """A row per point: its settings as the study wrote them, its error, and its results.

    A setting that a point leaves open shows what the run took for it.
    """
    stored = pa.concat_tables(parts)
    found = stored.take(pc.index_in(pa.array(keys), value_set=stored["key"])).drop_columns("key")
    results = dict(zip(found.column_names, found.columns, strict=True))
    results["start_state"] = results.pop("start")
    columns = {"point": pa.array(range(len(points)), pa.int64())}
    written = dict.fromkeys(key for point in points for key in point)
    for key in dict.fromkeys(["manager", "workload", "platform", *written, "limit_c", "seed"]):
        default = getattr(Options, key, None)
        taken = results.pop(key).to_pylist() if key in results else [None] * len(points)
        columns[key] = _column(
            [
                point.get(key, default if used is None else used)
                for point, used in zip(points, taken, strict=True)
            ]
        )
    return pa.table({**columns, "error": pa.array(errors, pa.string()), **results})


def _column(values: Sequence[Any]) -> Any:
    """Text, unless all values are numbers that fit one type."""
    with suppress(pa.ArrowException, OverflowError):
        if not any(isinstance(value, tuple) for value in values) and set(values) != {None}:
            return pa.array(values)
    return pa.array(map(_text, values), pa.string())


def _text(value: object) -> str | None:
    if isinstance(value, tuple):
        return "+".join(value)
    return None if value is None else str(value)
