"""Puts a cosim manager in charge of a CoMeT or HotSniper run, and records the run for replay.

    run-sniper ... -s cosim_bridge:MANAGER      or, only to record:      -s cosim_bridge

`cosim comet install` writes this file. It runs under Sniper's Python 2.7 and under Python 3, and
decides nothing: it reports to a host process, and carries out the orders that come back.
"""

import fcntl
import json
import os
import select
import signal
import subprocess
import sys

import sim

MYPY = False
if MYPY:
    from typing import Any, Callable, NoReturn  # noqa: F401


# Sniper runs all scripts in one namespace, so ours keeps its names inside two classes.
class CosimHost(object):
    """The process that holds the manager. It speaks one line of JSON at a time."""

    PYTHON = b"python3"
    PROTOCOL = "1"
    POLL_S = 0.1

    def __init__(self, manager):
        # type: (str) -> None
        foreign = ("PYTHONHOME", "PYTHONPATH", "LD_LIBRARY_PATH")  # these are for Sniper's Python
        command = [self.PYTHON, "-P", "-m", "cosim_replay.live", "host"]  # type: list[Any]
        # Sniper dies silently of SIGPIPE, so we keep the reading end of this pipe open too.
        reading, self.writing = os.pipe()
        fcntl.fcntl(self.writing, fcntl.F_SETFD, fcntl.FD_CLOEXEC)
        self.unread = b""
        self.process = subprocess.Popen(
            command + [self.PROTOCOL, sim.config.output_dir or ".", manager],
            stdin=reading,
            stdout=subprocess.PIPE,
            env={name: value for name, value in os.environ.items() if name not in foreign},
            close_fds=True,
            preexec_fn=os.setsid,  # a group of its own, with whatever the manager starts
        )

    def send(self, message):
        # type: (dict[str, Any]) -> None
        line = (json.dumps(message) + "\n").encode("ascii")
        while line:
            line = line[os.write(self.writing, line) :]

    def receive(self, timeout_s):
        # type: (float) -> Any
        assert self.process.stdout
        pipe, waited_s = self.process.stdout.fileno(), 0.0
        # Polls are counted, not the clock read, so that a suspended job does not time out.
        while b"\n" not in self.unread:
            status = self.process.poll()
            chunk = os.read(pipe, 65536) if select.select([pipe], [], [], self.POLL_S)[0] else None
            self.unread += chunk or b""
            if not chunk:
                waited_s += self.POLL_S
                if status is not None:
                    cause = "signal %d" % -status if status < 0 else "exit status %d" % status
                    raise EOFError("its process died (%s)" % cause)
                if waited_s > timeout_s:
                    raise EOFError("it gave no answer within %g s" % timeout_s)
                if chunk is not None:  # a closed pipe is always ready, so wait here instead
                    select.select([], [], [], self.POLL_S)
        line, _, self.unread = self.unread.partition(b"\n")
        return json.loads(line.decode("utf-8"))

    def close(self, grace_s):
        # type: (float) -> None
        while grace_s > 0 and self.process.poll() is None:
            select.select([], [], [], self.POLL_S)
            grace_s -= self.POLL_S
        try:
            os.killpg(self.process.pid, signal.SIGKILL)
        except OSError:  # nothing is left of the group
            pass
        self.process.wait()


class CosimBridge(object):
    """Reports once an epoch, and whenever a thread comes, moves or goes."""

    GREETING_S = 300.0

    def __init__(self, manager):
        # type: (str) -> None
        self.manager = manager
        self.host = None  # type: Any
        self.terms = {}  # type: dict[str, Any]
        self.epoch = -1
        self.start_fs = None  # type: int | None
        self.events = []  # type: list[tuple[int, str, int, int]]
        self.cores = {}  # type: dict[int, int]  # where each thread is known to belong
        self.unsettled = {}  # type: dict[int, int]  # threads to look at, and where they last ran
        self.steered = None  # type: tuple[str, str, str | None] | None
        self.hook("SIM_START", self.start)
        self.hook("THREAD_CREATE", lambda thread, creator: self.unsettle(thread, -1))
        self.hook("THREAD_MIGRATE", lambda thread, core, time_fs: self.unsettle(thread, core))
        self.hook("THREAD_EXIT", self.exit)
        self.hook("CPUFREQ_CHANGE", self.reclock)
        self.hook("SIM_END", self.end)

    def hook(self, name, callback):
        # type: (str, Callable[..., None]) -> None
        sim.hooks.register(getattr(sim.hooks, "HOOK_" + name), self.guarded(callback))

    def guarded(self, callback):
        # type: (Callable[..., None]) -> Callable[..., None]
        """Sniper prints a hook's exception and runs on, which would leave the chip unmanaged."""

        def call(*arguments):
            # type: (*Any) -> None
            try:
                callback(*arguments)
            except EOFError as fault:
                who = "manager '%s'" % self.manager if self.manager else "the recorder"
                self.stop("%s, epoch %d: %s" % (who, max(self.epoch, 0), fault))
            except BaseException as fault:
                self.stop("the bridge failed: %s: %s" % (type(fault).__name__, fault))

        return call

    def start(self):
        # type: () -> None
        try:
            self.host = CosimHost(self.manager)
        except OSError as fault:
            self.stop("cannot start cosim (%s); run `cosim comet install` again" % fault)
        self.terms = self.receive(self.GREETING_S)
        self.receive(self.terms["start_timeout_s"])
        # Hooks run in the order of registration, so ours now follow the thermal script's.
        sim.util.Every(self.terms["epoch_ns"] * sim.util.Time.NS, self.guarded(self.tick))
        self.hook("PERIODIC", self.barrier)

    def tick(self, time_fs, elapsed_fs):
        # type: (int, int) -> None
        if self.epoch < 0 and self.start_fs is None:
            self.start_fs = time_fs  # threads are not on their cores before the first barrier
            return
        self.barrier(time_fs)
        snapshot = "periodic-%d" % time_fs
        sim.stats.write(snapshot)
        self.report(time_fs, snapshot)

    def barrier(self, time_fs):
        # type: (int) -> None
        if self.start_fs is not None:
            start_fs, self.start_fs = self.start_fs, None
            self.find_threads(start_fs)
            self.report(start_fs, "roi-begin")
        elif self.unsettled and self.find_threads(time_fs):
            self.report(time_fs)

    def unsettle(self, thread, core):
        # type: (int, int) -> None
        self.unsettled[thread] = core

    def find_threads(self, time_fs):
        # type: (int) -> bool
        """No hook tells that a queued thread was given a core, so its affinity is watched."""
        known = len(self.events)
        for thread, core in sorted(self.unsettled.items()):
            try:
                mask = sim.thread.get_thread_affinity(thread)
            except ValueError:  # the static scheduler keeps none
                mask = ()
            if mask and sum(mask) <= 1:
                core = mask.index(True) if any(mask) else -1
            if core >= 0 and core != self.cores.get(thread):
                self.cores[thread] = core
                self.events.append((time_fs, "place", thread, core))
            if thread in self.cores:
                del self.unsettled[thread]
        return len(self.events) > known

    def exit(self, thread, time_fs):
        # type: (int, int) -> None
        self.find_threads(time_fs)
        self.events.append((time_fs, "exit", thread, -1))
        self.report(time_fs)

    def reclock(self, core):
        # type: (int) -> None
        self.events.append((sim.stats.time(), "clock", core, sim.dvfs.get_frequency(core)))

    def end(self):
        # type: () -> None
        self.report(sim.stats.time(), last=True)
        self.release(grace_s=10.0)

    def report(self, time_fs, snapshot=None, last=False):
        # type: (int, str | None, bool) -> None
        cores, events, self.events = range(sim.config.ncores), self.events, []
        threads = range(sim.thread.get_nthreads())
        self.epoch += snapshot is not None
        self.host.send(
            {
                "time_fs": time_fs,
                "snapshot": snapshot,
                "last": last,
                "events": events,
                "tasks": [sim.thread.get_thread_appid(thread) for thread in threads],
                "mhz": [sim.dvfs.get_frequency(core) for core in cores],
            }
        )
        orders = self.receive(self.terms["timeout_s" if self.epoch > 0 else "start_timeout_s"])
        for core, mhz in orders["frequencies"]:
            sim.dvfs.set_frequency(core, mhz)
        for thread, core in orders["pins"]:
            self.cores[thread] = core
            if not sim.thread.set_thread_affinity(thread, [other == core for other in cores]):
                self.stop("the scheduler refuses to move thread %d" % thread)
        if orders["steering"]:
            self.steer(*orders["steering"])
        if orders["marker"]:
            sim.stats.marker(-1, -1, 0, 0, str(orders["marker"]))

    def receive(self, timeout_s):
        # type: (float) -> Any
        message = self.host.receive(timeout_s)
        if "error" in message:
            self.stop(message["error"])
        return message

    def steer(self, path, text):
        # type: (str, str) -> None
        """Show CoMeT's DRAM policy the temperatures that make it choose the manager's modes."""
        self.unsteer()
        true_text = self.read(path)
        self.steered = (path, text, true_text)
        self.write(path, text)

    def unsteer(self):
        # type: () -> None
        steered, self.steered = self.steered, None
        if steered and self.read(steered[0]) == steered[1]:
            self.write(steered[0], steered[2])

    @staticmethod
    def read(path):
        # type: (str) -> str | None
        if not os.path.exists(path):
            return None
        with open(path, "rb") as stream:
            return stream.read().decode("latin-1")

    @staticmethod
    def write(path, text):
        # type: (str, str | None) -> None
        if text is None:
            os.remove(path)
            return
        with open(path, "wb") as stream:
            stream.write(text.encode("latin-1"))

    def release(self, grace_s):
        # type: (float) -> None
        if self.host:
            self.host.close(grace_s)
        self.unsteer()

    def stop(self, message):
        # type: (str) -> NoReturn
        """`sim.control.abort` would close the statistics as if complete, and exit with 0."""
        try:
            line = message if isinstance(message, bytes) else message.encode("utf-8", "replace")
            os.write(2, b"[cosim] error: " + line + b"\n")
            self.release(grace_s=0.0)
            sys.stdout.flush()
        finally:
            os._exit(1)


CosimBridge(sys.argv[1] if len(sys.argv) > 1 else "")
