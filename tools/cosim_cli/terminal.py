"""Tables, JSON and progress on the terminal."""

import json
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

_PATIENCE_S = 1.0


def print_json(content: object) -> None:
    print(json.dumps(content, indent=2))


def print_table(rows: Sequence[Sequence[str]], align: str) -> None:
    """`align` has a `<` or `>` per column. Cells are never cut or wrapped, so names stay whole."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = zip(row, align, widths, strict=True)
        print("  ".join(f"{cell:{side}{width}}" for cell, side, width in cells).rstrip())


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[float], None]]:
    """Yield a function to tell the share done. A bar appears once the work proves to be long."""
    began_s: float | None = None
    show: Callable[[float], None] | None = None

    def report(share: float) -> None:
        nonlocal began_s, show
        began_s = began_s or time.monotonic()
        if show is None and sys.stderr.isatty() and time.monotonic() > began_s + _PATIENCE_S:
            from rich.console import Console
            from rich.progress import Progress

            console = Console(stderr=True)
            bar = cleanup.enter_context(Progress(console=console, transient=True))
            task = bar.add_task(label, total=1.0)
            show = lambda done: bar.update(task, completed=done)  # noqa: E731
        if show is not None:
            show(share)

    with ExitStack() as cleanup:
        yield report
