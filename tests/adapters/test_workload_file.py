from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from cosim.errors import InputError, OutputError
from cosim.platforms import named_platform
from cosim.workload.synthetic import synthetic_workload
from cosim_adapters.workload_file import read_workload, write_workload


@pytest.fixture
def workload():
    made = synthetic_workload("mix", named_platform("mlm-4core"), ms=20)
    first, second, third = made.tasks
    bare = replace(third.program, bank_shares=None, modelled_power=True)
    tasks = (first, replace(second, cores=(3, 1)), replace(third, program=bare, repeats=3))
    return replace(made, tasks=(*tasks, replace(first, arrival_s=0.25)))


@pytest.fixture
def path(workload, tmp_path):
    write_workload(tmp_path / "w.parquet", workload)
    return tmp_path / "w.parquet"


def test_a_round_trip_loses_nothing(workload, path):
    read = read_workload(path)
    assert (read.name, read.origin) == (workload.name, workload.origin)
    assert read.platform == workload.platform
    assert read.tasks[0].program is read.tasks[3].program
    for before, after in zip(workload.tasks, read.tasks, strict=True):
        assert replace(after, program=before.program) == before
        for name, value in vars(before.program).items():
            assert np.array_equal(value, getattr(after.program, name)), name


def test_an_earlier_file_is_kept(workload, path):
    with pytest.raises(OutputError, match="--overwrite"):
        write_workload(path, workload)


def negative(table):
    index = table.schema.get_field_index("accesses")
    return table.set_column(index, "accesses", pa.array(np.full(len(table), -1.0)))


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (negative, "accesses that is negative"),
        (lambda table: table.slice(0, 50), "damaged"),
        (lambda table: table.drop_columns("wait_s"), "damaged"),
        (lambda table: table.replace_schema_metadata(), "not a workload"),
    ],
)
def test_a_spoilt_file_is_named_with_its_fault(path, edit, cause):
    pq.write_table(edit(pq.read_table(path)), path)
    with pytest.raises(InputError, match=f"w.parquet: .*{cause}"):
        read_workload(path)
