"""The life of the host process: it ends with the simulator, and tells it of every failure."""

import os
import select
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cosim.errors import CosimError, SettingError
from cosim_adapters.live.protocol import VERSION, Channel, Failure


def serve(version: str, *arguments: str) -> None:
    with _dying_with_the_simulator():
        channel = Channel()
        try:
            if version != VERSION:
                raise SettingError(
                    "the bridge is from another cosim; run `cosim comet install --overwrite` again"
                )
            from cosim_replay.live.host import host

            folder, manager = arguments
            host(channel, Path(os.environ["SNIPER_ROOT"]), Path(folder), manager)
        except CosimError as error:
            channel.send(Failure(str(error)))
            sys.exit(1)
        except (EOFError, BrokenPipeError):  # the simulator has gone, and has said why
            sys.exit(1)


@contextmanager
def _dying_with_the_simulator() -> Iterator[None]:
    """Fork a watcher that kills our process group once the simulator's pipe closes.

    A thread could not do it while a manager spins in compiled code.
    """
    if (watcher := os.fork()) == 0:
        os.close(1)
        pipe = select.poll()
        pipe.register(0, select.POLLHUP)
        pipe.poll()
        if os.getpgrp() == os.getsid(0):  # the bridge gave us a session of our own
            os.killpg(0, signal.SIGKILL)
        os._exit(0)
    yield
    # Only after a clean end: otherwise the watcher may still have the manager's children to kill.
    os.kill(watcher, signal.SIGKILL)
    os.waitpid(watcher, 0)
