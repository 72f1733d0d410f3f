"""What the installed files call: `host` for the bridge, and `hotspot` for the stand-in."""

import logging
import os
import sys

from cosim.errors import CosimError


def main(role: str, *arguments: str) -> None:
    # The simulator waits while we work, on problems too small for threads to help.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # A stand-in starts every epoch, and would repeat each note as often.
    logging.basicConfig(format="[cosim] %(message)s", level=logging.ERROR)
    if role == "host":
        from cosim_replay.live.process import serve

        logging.getLogger("cosim").setLevel(logging.INFO)
        serve(*arguments)
    else:
        from cosim_replay.live.hotspot import stand_in

        stand_in(arguments[0], arguments[1:])


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except CosimError as error:
        sys.exit(f"[cosim] error: {error}")
