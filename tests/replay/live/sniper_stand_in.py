"""Plays a recorded run to the installed bridge, as Sniper would. For Python 2.7 and 3.

    python sniper_stand_in.py scenario.json

It keeps to what CoMeT's source does: hooks run in the order of registration and before the
scheduler, a hook's exception is printed and ignored, and bank modes follow the policy `lowpower`.
What was in force in each epoch goes to `applied.json`.
"""

import json
import os
import signal
import sqlite3
import sys
import traceback
import types

NS = 10**6  # in femtoseconds
QUANTUM_NS, TICK_NS = 100, 10000
HOOKS = (
    "PERIODIC SIM_START SIM_END ROI_BEGIN THREAD_CREATE THREAD_EXIT THREAD_MIGRATE CPUFREQ_CHANGE"
)


def module(**members):
    namespace = types.ModuleType("sim")
    vars(namespace).update(members)
    return namespace


class Sniper(object):
    def __init__(self, scenario):
        self.scenario, self.time_fs, self.callbacks = scenario, 0, {}
        self.mhz, self.awake = list(scenario["mhz"]), [True] * scenario["banks"]
        self.threads, self.core_of = [], {}
        self.applied, self.rows = [], 0
        self.database = sqlite3.connect("sim.stats.sqlite3", isolation_level=None)
        self.database.execute("PRAGMA synchronous = OFF")
        self.database.execute("ATTACH ? AS recorded", (scenario["database"],))
        self.database.execute("CREATE TABLE names AS SELECT * FROM recorded.names")
        for table in ("prefixes", '"values"', "event"):
            self.database.execute(
                "CREATE TABLE %s AS SELECT * FROM recorded.%s LIMIT 0" % (table, table)
            )
        hooks = {"HOOK_" + name: name for name in HOOKS.split()}
        self.sim = module(
            config=module(output_dir=os.getcwd() + "/", ncores=len(self.mhz)),
            hooks=module(register=self.register, **hooks),
            stats=module(write=self.write, marker=self.marker, time=lambda: self.time_fs),
            dvfs=module(get_frequency=self.mhz.__getitem__, set_frequency=self.set_frequency),
            thread=module(
                get_nthreads=lambda: len(self.threads),
                get_thread_appid=lambda thread: self.threads[thread]["task"],
                get_thread_affinity=self.get_affinity,
                set_thread_affinity=self.set_affinity,
            ),
            util=module(Every=self.every, Time=module(NS=float(NS))),
        )

    def register(self, hook, callback):
        self.callbacks.setdefault(hook, []).append(callback)

    def call(self, hook, *arguments):
        for callback in self.callbacks.get(hook, []):
            try:
                callback(*arguments)
            except Exception:
                traceback.print_exc()

    def every(self, interval_fs, callback):
        due_fs = [0]

        def tick(time_fs=0):
            if time_fs >= due_fs[0]:
                due_fs[0] = time_fs + interval_fs
                callback(time_fs, interval_fs)

        self.register("ROI_BEGIN", tick)
        self.register("PERIODIC", tick)

    def write(self, prefix):
        execute = self.database.execute
        number = 1 + execute("SELECT count(*) FROM main.prefixes").fetchone()[0]
        modes = "(SELECT nameid FROM main.names WHERE metricname = 'bank_mode')"
        execute("INSERT INTO main.prefixes VALUES (?, ?)", (number, prefix))
        execute(
            'INSERT INTO main."values" SELECT ?, nameid, core, value FROM recorded."values" '
            "JOIN recorded.prefixes USING (prefixid) WHERE prefixname = ? AND nameid NOT IN "
            + modes,
            (number, prefix),
        )
        self.database.executemany(
            'INSERT INTO main."values" VALUES (?, ' + modes + ", ?, 1)",
            [(number, bank) for bank, awake in enumerate(self.awake) if awake],
        )

    def marker(self, core, thread, first, second, text):
        assert isinstance(text, str)
        row = (self.time_fs, core, thread, first, second, text)
        self.database.execute("INSERT INTO main.event VALUES (1, ?, ?, ?, ?, ?, ?)", row)

    def set_frequency(self, core, mhz):
        assert isinstance(mhz, int)
        self.mhz[core] = mhz
        self.call("CPUFREQ_CHANGE", core)

    def get_affinity(self, thread):
        return tuple(core == self.core_of.get(thread) for core in range(len(self.mhz)))

    def set_affinity(self, thread, mask):
        self.core_of[thread] = mask.index(True) if any(mask) else -1
        return True

    def thermal_script(self, time_fs, _):
        if not time_fs:
            return
        self.rows += 1
        if self.rows == self.scenario.get("hotspot_fails_at"):
            raise IOError("tmmpFile_power2")
        for name, lines in self.scenario["traces"].items():
            header = [lines[0]] * (self.rows == 1)
            with open(name, "a") as trace:
                trace.write("\n".join(header + [lines[self.rows], ""]))
        with open("InstantaneousCPIStack.log", "w") as log:
            log.write(self.scenario["cpi_logs"][self.rows - 1])
        lines = self.scenario["traces"]["combined_temperature.trace"]
        with open("combined_insttemperature.trace", "w") as trace:
            trace.write("%s\n%s\n" % (lines[0], lines[self.rows]))

    def lowpower_policy(self):
        readings = {}
        if os.path.exists("combined_insttemperature.trace"):
            with open("combined_insttemperature.trace") as trace:
                readings = dict(zip(trace.readline().split(), trace.readline().split()))  # noqa: B905
        for bank, awake in enumerate(self.awake):
            reading_c = float(readings.get("B_%d" % bank, -1))
            self.awake[bank] = not reading_c > 68 if awake else reading_c < 65

    def scheduler(self, now_ns):
        """All threads exist from the start, and each is given its core at its time."""
        for number, thread in enumerate(self.scenario["threads"]):
            if number == len(self.threads):
                self.threads.append(thread)
                self.call("THREAD_CREATE", number, -1)
            if number not in self.core_of and thread.get("from_ns", 0) <= now_ns:
                self.core_of[number] = thread["core"]

    def exits(self, now_ns):
        for number, thread in enumerate(self.threads):
            if thread["until_ns"] <= now_ns and not thread.get("gone"):
                thread["gone"] = True
                self.call("THREAD_EXIT", number, thread["until_ns"] * NS)
                self.core_of[number] = -1

    def run(self):
        scenario, epoch_ns = self.scenario, self.scenario["epoch_ns"]
        sys.modules["sim"], sys.argv = self.sim, [scenario["bridge"], scenario["manager"]]
        with open(scenario["bridge"]) as script:
            exec(compile(script.read(), scenario["bridge"], "exec"), {"__name__": "__main__"})
        self.every(epoch_ns * NS, self.thermal_script)  # given after the bridge, on purpose
        self.scheduler(0)
        self.call("SIM_START")
        self.call("ROI_BEGIN")
        self.write("roi-begin")
        for now_ns in [QUANTUM_NS] + list(range(TICK_NS, scenario["end_ns"], TICK_NS)):
            self.exits(now_ns)
            self.time_fs = now_ns * NS
            self.call("PERIODIC", self.time_fs)
            if scenario["dram_epoch_ns"] and now_ns % scenario["dram_epoch_ns"] == 0:
                self.lowpower_policy()
            if now_ns == scenario.get("stalls_at_ns"):
                signal.pause()
            if now_ns == scenario.get("rival_at_ns"):
                self.set_frequency(0, 1100)
            self.scheduler(now_ns)
            if now_ns % epoch_ns == 2 * TICK_NS:
                self.note()
        self.time_fs = scenario["end_ns"] * NS
        self.exits(scenario["end_ns"])
        self.write("roi-end")
        self.call("SIM_END")

    def note(self):
        cores = [self.core_of.get(thread, -1) for thread in range(len(self.scenario["threads"]))]
        self.applied.append({"mhz": list(self.mhz), "awake": list(self.awake), "cores": cores})
        with open("applied.json", "w") as log:
            json.dump(self.applied, log)


if __name__ == "__main__":
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    # As under run-sniper, the environment is of no use to any other Python.
    os.environ.update(PYTHONHOME="/nowhere", PYTHONPATH="/nowhere", LD_LIBRARY_PATH="/nowhere")
    with open(sys.argv[1]) as given:
        Sniper(json.load(given)).run()
