import pytest

from cosim.errors import CosimError
from cosim.platforms import PLATFORMS, named_platform
from cosim_replay import run
from cosim_replay.catalog import default_workload, load_workload
from trace_samples.workloads import BUNDLES, KERNELS, names_in


@pytest.mark.parametrize("kernel", KERNELS)
def test_a_kernel_lasts_300_ms_at_top_speed_and_has_recorded_power(kernel):
    assert 0.3 <= run(kernel, "fixed", start="ambient", history=False).summary.makespan_s < 0.31
    workload, _ = load_workload(kernel)
    assert not workload.tasks[0].program.modelled_power
    assert "synthetic" in workload.origin


@pytest.mark.parametrize("cores", [4, 16])
def test_held_out_workloads_share_no_kernel_with_training(cores):
    training, held_out = (
        {kernel for name in names_in(split, cores) for kernel in BUNDLES[name].kernels}
        for split in ("training", "held-out")
    )
    assert len(training) == len(held_out) == 3
    assert not training & held_out


@pytest.mark.parametrize("name", PLATFORMS)
def test_a_default_workload_fills_its_platform_and_is_not_for_training(name):
    platform = named_platform(name)
    bundle = BUNDLES[default_workload(platform)]
    assert bundle.split != "training"
    assert len(bundle.kernels) == platform.cores.count


def test_the_mix_takes_as_long_at_any_epoch():
    coarse, fine = (run("mix", "fixed", epoch_ms=ms, history=False).tasks for ms in (1, 0.25))
    assert list(coarse["exit_s"]) == pytest.approx(list(fine["exit_s"]), rel=0.02)


def test_synthetic_workloads_take_parameters():
    workload, _ = load_workload("synthetic-dnn:seed=3,threads=2,tasks=5,ms=20")
    assert [task.program.threads for task in workload.tasks] == [2] * 5


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("mixx", "did you mean 'mix'"),
        ("", "unknown workload"),
        ("no/such.parquet", "no such file or folder"),
        ("synthetic-dnn:sed=1", "did you mean 'seed'"),
        ("synthetic-dnn:seed=x", "bad value 'x' for seed"),
    ],
)
def test_a_bad_name_gets_its_cause(source, cause):
    with pytest.raises(CosimError, match=cause):
        load_workload(source)
