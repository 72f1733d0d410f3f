import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cosim.errors import InputError, SettingError
from cosim.platforms import named_platform
from cosim.workload.arrivals import arriving_at, arriving_in_turn
from cosim.workload.synthetic import KINDS, synthetic_workload
from cosim_replay import run

PLATFORM = named_platform("3d-4core")


def first_program(kind, **parameters):
    return synthetic_workload(kind, PLATFORM, **parameters).tasks[0].program


@given(kind=st.sampled_from(KINDS), seed=st.integers(0, 1000))
def test_it_fills_the_chip_for_about_the_time_asked_and_is_labelled(kind, seed):
    workload = synthetic_workload(kind, PLATFORM, seed, ms=40)
    assert sum(task.program.threads for task in workload.tasks) == 4
    names = [workload.name, workload.origin, *(task.program.name for task in workload.tasks)]
    assert all(name.startswith("synthetic") for name in names)
    makespan_s = run(workload, "fixed", start="ambient", history=False).summary.makespan_s
    assert 0.039 < makespan_s < 0.16  # contention only adds


def test_the_seed_alone_decides():
    first, again, other = (first_program("mix", seed=seed).work for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_barriers_have_serial_parts_and_uneven_threads():
    program = first_program("barriers")
    instructions = program.work["instructions"][0]
    parallel = instructions[instructions[:, 1] > 0]
    assert 0 < len(parallel) < len(instructions)
    assert (parallel.min(1) < parallel.max(1)).all()
    assert program.sync["meet"].sum() > 4


def test_layers_use_their_own_banks_and_more_cache_never_hurts():
    program = first_program("dnn")
    assert (program.bank_shares.max(1) > 10 * program.bank_shares.min(1)).all()
    assert len(set(program.bank_shares.argmax(1))) > 2
    assert (np.diff(program.work["accesses"], axis=0) < 0).all()


@pytest.mark.parametrize("bad", [{"threads": 5}, {"ms": np.nan}, {"tasks": 0}, {"seed": -1}])
def test_bad_parameters_are_named(bad):
    with pytest.raises(SettingError, match=f"{next(iter(bad))} must lie between"):
        synthetic_workload("dnn", PLATFORM, **bad)


def test_arrivals_take_any_batch_and_refuse_a_wait_that_never_ends():
    workload = synthetic_workload("phases", PLATFORM)
    assert {task.arrival_s for task in arriving_in_turn(workload, 1.0, 2**63).tasks} == {0}
    with pytest.raises(InputError, match="past the limit"):
        arriving_at(workload, [0, 0, 0, 1e27])
