import logging
import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from cosim.errors import InputError
from cosim.platforms import named_platform
from cosim_adapters.hotspot.nodes import nodes_text
from cosim_adapters.hotspot.stacks import write_stack
from cosim_adapters.sniper.folder import read_recording

PARTS = ("compute_s", "private_cache_s", "shared_cache_s", "dram_s")


def busy_s(recording):
    return sum(getattr(recording, part) for part in PARTS)


def test_intervals_and_tasks_cover_the_whole_run(live):
    assert [task.name for task in live.tasks] == ["fp", "stream", "chase", "phases"]
    exits_s = [4381584e-9, 4170422e-9, 12061983e-9, 4742576e-9]
    assert_allclose([task.exit_s for task in live.tasks], exits_s, atol=1e-7)
    assert_allclose(live.decisions.edges_s, [*np.arange(49) * 250e-6, exits_s[2]], atol=1e-7)
    assert live.instructions.sum() == pytest.approx(59_118_041)
    assert (busy_s(live) <= np.diff(live.decisions.edges_s)[:, None] + 1e-12).all()
    assert_array_equal(live.decisions.task[-1], [-1, -1, 2, -1])
    assert_array_equal(live.decisions.frequency_ghz[2], [1.6, 3.2, 1.0, 2.0])


def test_an_idle_core_does_no_work(mix):
    mix.drop_snapshots()
    recording = mix.read()
    assert not recording.instructions[20:, 0].any()
    assert not busy_s(recording)[20:, 0].any()


def test_the_logs_alone_agree_with_the_snapshots(mix, live):
    mix.drop_snapshots()
    logged = mix.read()
    assert not logged.counters
    assert_allclose(logged.instructions, live.instructions, rtol=5e-3, atol=200)
    for part in PARTS:  # the log folds away parts under 1 % each
        assert_allclose(getattr(logged, part), getattr(live, part), atol=0.03 * live.epoch_s)
    assert_array_equal(logged.decisions.low_power, live.decisions.low_power)


def test_bank_accesses_are_neither_late_nor_stale(mix, live):
    served = (live.counters["dram.reads"] + live.counters["dram.writes"]).sum(axis=1)
    assert_allclose(live.bank_accesses.sum(axis=1), served)
    mix.drop_snapshots()
    assert np.abs(mix.read().bank_accesses.sum(axis=1) - served).sum() < 0.02 * served.sum()


def test_bank_accesses_come_from_power_without_the_console_log(mix, live):
    mix.remove("stdout.log")
    assert (
        np.abs(mix.read().bank_accesses - live.bank_accesses).sum() < 0.1 * live.bank_accesses.sum()
    )


@pytest.mark.parametrize("lacking", [["full_bank_mode"], ["full_bank_mode", "stdout.log"]])
def test_bank_modes_have_three_sources(mix, live, lacking):
    assert live.decisions.low_power.sum() == 312
    mix.remove(*lacking)
    assert_array_equal(mix.read().decisions.low_power, live.decisions.low_power)


def test_work_costs_the_same_energy_whatever_the_other_cores_clocks(live, data):
    """fp is uniform, so only McPAT's borrowed cycle count makes its energy vary."""

    def spread(recording):
        volts = recording.platform.cores.clock.volts(recording.decisions.frequency_ghz[1:16, 0])
        work_w = recording.core_dynamic_w[1:16, 0, 0] / volts**2 - 0.41888
        per_instruction = work_w / recording.instructions[1:16, 0]
        return per_instruction.std() / per_instruction.mean()

    assert spread(live) < 0.1 < 0.25 < spread(read_recording(data / "mix-live", as_logged=True))


def test_cpi_on_core_0s_clock_is_recognised(mix, live):
    mix.drop_snapshots()
    ghz, row = live.decisions.frequency_ghz, -1

    def on_core_0(line):
        nonlocal row
        label, *cells = line.split("\t")
        row += label == "total"
        if row < 0 or cells == ["-"]:
            return line
        return "\t".join([label, *map(str, np.array(cells, float) * ghz[row, 0] / ghz[row])])

    mix.edit("PeriodicCPIStack.log", lambda text: "\n".join(map(on_core_0, text.splitlines())))
    old = mix.read()
    assert "CPI was logged on core 0's clock" in old.corrections
    assert "CPI was logged on core 0's clock" not in live.corrections
    assert_allclose(old.instructions, live.instructions, rtol=5e-3, atol=200)
    assert_allclose(old.dram_s, live.dram_s, atol=0.03 * live.epoch_s)


def test_leakage_in_a_forks_power_is_not_counted_twice(mix, live):
    mix.edit("combined_power.trace", lambda _: mix.text("combined_power_total"))
    mix.remove("combined_power_total", "full_power_core")
    fork = mix.read()
    assert "the logged power already held leakage" in fork.corrections
    assert_allclose(fork.logged_dynamic_w, live.logged_dynamic_w, atol=0.011)  # it has 2 decimals
    assert_allclose(fork.logged_total_w, live.logged_total_w)


def test_total_power_follows_from_temperatures_where_it_was_not_saved(mix, live):
    mix.remove("combined_power_total")
    assert_allclose(mix.read().logged_total_w, live.logged_total_w, atol=0.011)


@pytest.mark.parametrize("width", [132, 20])
def test_one_stale_temperature_row_is_dropped(mix, width):
    mix.set_rows("combined_temperature.trace", np.full((48, width), 70.0))
    recording = mix.read()
    assert recording.temperature_c is None
    assert recording.start_k is None


def test_temperatures_that_go_stale_midway_are_dropped_from_there(mix, live):
    rows = mix.rows("combined_temperature")
    rows[10:] = rows[9]
    mix.set_rows("combined_temperature.trace", rows)
    temperature_c = mix.read().temperature_c
    assert_allclose(temperature_c[:10], live.temperature_c[:10])
    assert np.isnan(temperature_c[10:]).all()


def test_corrections_are_told_in_one_line(data, caplog):
    with caplog.at_level(logging.INFO, "cosim"):
        recording = read_recording(data / "mix-live")
    (line,) = caplog.messages
    assert len(recording.corrections) == 2
    assert all(correction in line for correction in recording.corrections)


def test_a_run_without_power_has_none(data):
    recording = read_recording(data / "gemm-2.0GHz-l2-1024k")
    assert recording.core_dynamic_w is None
    assert recording.temperature_c is None
    assert recording.platform.uncore.cache_kib == 1024
    assert recording.tasks[0].exit_s == pytest.approx(2130561e-9, abs=1e-7)
    assert recording.bank_accesses.sum() == pytest.approx(17545)


def test_the_platform_follows_the_configuration(mix, live):
    assert live.platform.stacks == named_platform("3d-4core").stacks
    stock = named_platform("3d-4core").memory
    assert live.platform.memory == replace(stock, refresh_w=pytest.approx(stock.refresh_w))
    assert (live.platform.cores.clock.start_ghz, live.decisions.uncore_ghz) == (2.0, 3.6)
    mix.remove("PeriodicVdd")
    changes = """
        [perf_model/core]
        max_frequency = 5
        [power]
        technology_node = 14
        [perf_model/dram]
        latency_lowpower = 24
        [perf_model/dram/lowpower]
        lpm_dynamic_power = 0.299
        [perf_model/dram/cacti]
        enable_cacti = TRUE
        final_latency = 11
        final_read_energy = 2
        final_write_energy = 4
        final_energy_per_refresh = 1.56
    """
    mix.edit("sim.cfg", lambda text: text + changes)
    platform = mix.read().platform
    assert platform.cores.clock.volts(2.5) == pytest.approx(0.89)
    assert platform.memory.low_power.name == "3qutm"
    memory = platform.memory
    assert (memory.latency_ns, memory.access_nj, memory.refresh_w) == pytest.approx((11, 3, 2e-4))


def test_a_forks_own_voltages_win(mix):
    mix.set_rows("PeriodicVdd.log", mix.rows("PeriodicVdd") * 0.9)
    assert mix.read().platform.cores.clock.volts(4.0) == pytest.approx(1.26)


def save_stack(stack, folder):
    write_stack(stack, folder)
    (folder / "stack.config").rename(folder / "stack_hotspot.config")
    return folder


def test_a_stack_that_is_not_stock_needs_its_floorplans(mix, live, tmp_path):
    mix.replace("sim.cfg", "config/hotspot/3D", "config/hotspot/mine")
    with pytest.raises(InputError, match=r"'mine'.*--floorplans"):
        mix.read()
    folder = save_stack(replace(live.platform.stacks[0], ambient_k=300.0), tmp_path / "elsewhere")
    assert mix.read(folder).platform.stacks[0].ambient_k == 300.0
    with pytest.raises(InputError, match=r"stack_hotspot.config.* is not here"):
        mix.read(tmp_path)
    shutil.copytree(folder, tmp_path / "config" / "hotspot" / "mine")  # as in CoMeT's checkout
    assert mix.read().platform.stacks[0].ambient_k == 300.0


def test_the_start_is_the_init_file_and_never_the_end_state(mix, live, tmp_path):
    (stack,) = live.platform.stacks
    start_k = 330 + np.arange(len(stack.node_names)) % 7
    (mix.path / "temperature_mem.init").write_text(nodes_text(stack, start_k + 20))
    assert mix.read().start_k is None
    folder = save_stack(stack, tmp_path / "3D")
    (folder / "stack.init").write_text(nodes_text(stack, start_k))
    assert_array_equal(mix.read(folder).start_k[0], start_k)
    mix.replace("sim.cfg", "config/hotspot/3D/stack.init", "temperature_mem.init")
    assert mix.read().start_k is None
    mix.replace("sim.cfg", 'external_mem = "temperature_mem.init"', 'external_mem = "None"')
    assert_array_equal(mix.read().start_k[0], 318.15)


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.replace("\r", "").replace("\n", "\r\n"),
        lambda text: "\ufeff" + text.replace("\n", "\n\n").rstrip(),
        lambda text: text.replace("\t", "  "),
    ],
    ids=["crlf", "bom-and-empty-lines", "spaces"],
)
def test_resaved_files_read_the_same(mix, resave):
    mix.drop_snapshots()
    clean = mix.read()
    for path in list(mix.path.iterdir()):
        if "sqlite" not in path.name:
            mix.edit(path.name.removesuffix(".gz"), resave)
    (mix.path / "PeriodicFrequency.log").rename(mix.path / "periodicfrequency.LOG")
    again = mix.read()
    assert again.tasks == clean.tasks
    for name in ("instructions", "dram_s", "core_dynamic_w", "bank_accesses", "temperature_c"):
        assert_array_equal(getattr(again, name), getattr(clean, name))


LOGS = [
    "PeriodicFrequency.log",
    "PeriodicCPIStack.log",
    "combined_power.trace",
    "combined_temperature.trace",
    "stdout.log",
]


@pytest.mark.parametrize("name", LOGS)
@pytest.mark.parametrize("whole_lines", [True, False])
def test_a_truncated_log_is_refused_with_its_line(mix, name, whole_lines):
    def cut(text):
        kept = text[: text.index("\n", len(text) // 2)]
        return kept + "\n" if whole_lines else kept[:-9]

    mix.edit(name, cut)
    with pytest.raises(InputError, match=rf"{re.escape(name)}:\d+: .*truncated"):
        mix.read()


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda run: run.remove("sim.cfg"), "sim.cfg is missing"),
        (lambda run: run.remove("PeriodicCPI"), "PeriodicCPIStack.log is missing"),
        (lambda run: run.remove("sim.stats", "sim.out"), "sim.stats.sqlite3 is missing"),
        (lambda run: run.sql("DELETE FROM prefixes WHERE prefixname='roi-end'"), "aborted"),
        (lambda run: run.sql("DROP TABLE names"), "lacks the tables"),
        (lambda run: (run.path / "sim.stats.sqlite3").write_text("text"), "damaged"),
        (lambda run: run.file("combined_power.").write_bytes(b"\x1f\x8b\x08"), "truncated"),
        (lambda run: run.replace("PeriodicVdd.log", "1.240", "nan"), r"Vdd.log:4: .*'nan'"),
        (
            lambda run: run.replace("sim.cfg", "t_refi = 7.8", "t_refi = 7;8"),
            r"cfg:\d+: memory/t_refi",
        ),
        (lambda run: run.replace("sim.cfg", "num_banks = 128", "num_banks = 64"), "4×4×8"),
    ],
)
def test_a_damaged_folder_is_refused_with_its_cause(mix, damage, cause):
    damage(mix)
    with pytest.raises(InputError, match=cause):
        mix.read()


def test_a_folder_of_runs_or_of_temperatures_says_what_it_is(mix, tmp_path):
    with pytest.raises(InputError, match="name one, such as mix"):
        read_recording(mix.path.parent)
    shutil.copy(mix.file("combined_temperature"), tmp_path)
    with pytest.raises(InputError, match="temperatures only"):
        read_recording(tmp_path)


def test_sub_core_blocks_are_named_by_the_core_trace(mix, live, tmp_path):
    """The combined header still has one column per core, while its rows carry every block."""
    (stack,) = live.platform.stacks

    def halved(layer):
        if not layer.blocks[0].name.startswith("C_"):
            return layer
        halves = (
            replace(
                b,
                name=f"{b.name}_{unit}",
                width_m=b.width_m / 2,
                left_m=b.left_m + i * b.width_m / 2,
            )
            for b in layer.blocks
            for i, unit in enumerate(("FPU", "L2"))
        )
        return replace(layer, blocks=tuple(halves))

    header = "\t".join(f"C_{core}_{unit}" for core in range(4) for unit in ("FPU", "L2"))
    mix.edit("full_power_core.trace", lambda text: header + text[text.index("\n") :])
    mix.remove("combined_power_total")
    for name, share in (
        ("full_power_core", 0.5),
        ("combined_power", 0.5),
        ("combined_temperature", 1),
    ):
        rows = mix.rows(name)
        mix.set_rows(
            f"{name}.trace", np.hstack([rows[:, :4].repeat(2, axis=1) * share, rows[:, 4:]])
        )
    with pytest.raises(InputError, match="--floorplans"):
        mix.read()
    divided = replace(stack, layers=tuple(map(halved, stack.layers)))
    recording = mix.read(save_stack(divided, tmp_path / "subcore"))
    assert recording.platform.cores.blocks[1] == ("C_1_FPU", "C_1_L2")
    assert_allclose(recording.core_dynamic_w.sum(axis=2), live.core_dynamic_w[:, :, 0], rtol=1e-4)


def test_frequencies_come_from_the_console_where_no_log_was_kept(mix, live):
    mix.remove("PeriodicFrequency", "PeriodicCPI")
    changes = "[Scheduler]: DVFS Control Loop invoked at 375.000 ns\n"
    changes += "[SNIPER] Setting frequency for core 1 in DVFS domain 1 to 3000 MHz\n"
    mix.edit("stdout.log", lambda _: changes)
    assert_array_equal(mix.read().decisions.frequency_ghz[:3, 1], [2, 2.5, 3])
    mix.remove("stdout.log")
    with pytest.raises(InputError, match="frequencies changed"):
        mix.read()
