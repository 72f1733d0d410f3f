import gzip

import pytest
from numpy.testing import assert_allclose, assert_array_equal

from cosim.errors import InputError
from cosim_adapters.sniper.config import config_text, read_config
from cosim_adapters.sniper.mcpat import read_report
from cosim_adapters.sniper.summary import read_summary


def report(*dynamic_w):
    cores = (
        f"Core:\n  Area = 16 mm^2\n  Subthreshold Leakage with power gating = 1 W\n"
        f"  Gate Leakage = -nan W\n  Runtime Dynamic = {watts} W\n\n L2\n Runtime Dynamic = 0 W\n"
        for watts in dynamic_w
    )
    return ("*" * 89 + "\n").join(["McPAT\n", *cores])


def test_snapshots_are_the_intervals(sniper):
    recording = sniper.read()
    assert (recording.tool, recording.platform.name) == ("sniper", "stand-in-2core")
    assert recording.platform.cores.clock.max_ghz == 2.66
    assert_allclose(recording.instructions, [[4e6, 0], [4e6, 1e6], [4e6, 1e6]])
    assert_allclose(recording.dram_s, [[0.25e-3, 0]] * 3)
    assert_array_equal(recording.decisions.thread, [[0, -1], [0, 1], [0, 1]])
    assert recording.core_dynamic_w is None


def test_powertraces_reports_give_the_power(sniper):
    for step in range(3):
        name = f"power-{step * 10**6}-{(step + 1) * 10**6}-1000000.txt"
        (sniper.path / name).write_text(report(5 + step, 2))
    recording = sniper.read()
    assert_array_equal(recording.core_dynamic_w[:, :, 0], [[5, 2], [6, 2], [7, 2]])
    assert recording.platform.cores.static_w[-1] == (1.0,)
    assert_allclose(recording.platform.areas_m2, 16e-6)


def test_totals_alone_are_one_interval(sniper):
    sniper.sql("DELETE FROM prefixes WHERE prefixname LIKE '%000'")
    (sniper.path / "power.txt").write_text(report(5))
    with pytest.raises(InputError, match="1 cores, and the run has 2"):
        sniper.read()
    (sniper.path / "power.txt").write_text(report(5, 2))
    recording = sniper.read()
    assert_allclose(recording.instructions, [[12e6, 2e6]])
    assert_array_equal(recording.core_dynamic_w, [[[5], [2]]])


def test_mcpats_text_and_snipers_copy_of_it_agree(data):
    text, copy = (read_report(data / f"mix-live/energystats-temp.{x}.gz") for x in ("txt", "py"))
    assert len(text["Core"]) == 4
    assert text["Core"] == copy["Core"]


def test_a_report_is_never_run(tmp_path):
    path, witness = tmp_path / "power.py", tmp_path / "ran"
    path.write_text(f"power = {{'Core': [open({str(witness)!r}, 'w')]}}")
    with pytest.raises(InputError, match="only names and numbers"):
        read_report(path)
    assert not witness.exists()


def test_a_compressed_file_past_the_limit_is_refused(tmp_path):
    path = tmp_path / "sim.cfg.gz"
    path.write_bytes(gzip.compress(b"\n" * 2**23))
    with pytest.raises(InputError, match="limit of 4 MiB"):
        read_config(path)


def test_the_summarys_repeated_labels_stay_apart(data, live):
    rows = read_summary(data / "mix-live/sim.out.gz")
    assert_array_equal(rows["Instructions"], live.totals["performance_model.instruction_count"])
    assert rows["Cache Summary/Cache L2/num cache misses"].sum() == live.totals["dram.reads"].sum()
    assert_array_equal(rows["TLB Summary/L2 TLB/num misses"], live.totals["stlb.miss"])


def test_includes_load_first_and_arrays_fall_back_on_the_scalar(tmp_path):
    (tmp_path / "config").mkdir()
    (tmp_path / "config/base.cfg").write_text(
        "[a/b]\nspeed = 1\nlist = 7,8\nName = 'x'\nlost[] = 1,2\n"
    )
    (tmp_path / "top.cfg").write_text(
        '[a/b]\nspeed = 2 # wins\nspeed[] = 3,,5,\nName = "one, #two"\nlost = 9\n#include base\n'
    )
    config = read_config(tmp_path / "top.cfg")
    (tmp_path / "merged.cfg").write_text(config_text(config))
    assert "Name = " in config_text(config)
    for settings in (config, read_config(tmp_path / "merged.cfg")):
        assert_array_equal(settings.per_core("a/b/speed", 5), [3, 2, 5, 2, 2])
        assert_array_equal(settings.per_core("a/b/list", 2), [7, 8])
        assert_array_equal(settings.per_core("a/b/lost", 2), [9, 9])
        assert settings.text("a/b/name") == "one, #two"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("#include top", ":1: top.cfg includes itself"),
        ("\n#include gone", ":2: cannot find"),
        ("[a]\nwords", ":2: expected"),
    ],
)
def test_a_bad_configuration_is_refused_with_its_line(tmp_path, text, cause):
    (tmp_path / "top.cfg").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_config(tmp_path / "top.cfg")
