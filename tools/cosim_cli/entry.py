"""The entry point: which code a command line reaches, and how errors reach the user."""

import atexit
import gc
import logging
import os
import signal
import sys

from cosim.errors import CosimError


def main() -> None:
    # Imports create objects by the hundred thousand, and collecting among them, on the way in and
    # again at exit, would take a quarter of a short run.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    # Stop as for Ctrl-C, so that unfinished files are removed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Arrow's own pool reserves 1 GB of address space, which a cluster's `ulimit -v` may not have.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    notes = logging.getLogger("cosim")
    notes.addHandler(logging.StreamHandler())
    notes.setLevel(logging.INFO)
    try:
        if sys.argv[1:2] == ["hotspot"]:  # called in loops, so it must not wait for Typer
            from cosim_cli.hotspot import hotspot

            hotspot(sys.argv[2:])
        else:
            from cosim_cli.main import app

            app()
    except (CosimError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
    except MemoryError:
        sys.exit("error: out of memory")
