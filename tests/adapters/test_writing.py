"""An output is whole or absent, and what was there before survives every failure."""

import os
import resource
import signal
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pytest

from cosim.errors import InputError, OutputError
from cosim_adapters.files import write_atomically
from cosim_adapters.result_files import result_folder
from cosim_adapters.sweep_files import SweepFolder
from cosim_replay import convert, load_result, run
from cosim_replay.hotspot import hotspot


@pytest.fixture(autouse=True)
def inside(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@contextmanager
def disk_full_after(size_bytes):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size_bytes, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize(
    "write",
    [
        lambda: run("fp", "fixed", duration_s=0.01, out="out", overwrite=True),
        lambda: hotspot(["-f", "a.flp", "-p", "a.ptrace", "-steady_file", "s", "-o", "out"]),
        lambda: convert("a.ptrace", "out.csv", overwrite=True),
        lambda: convert("a.ptrace", "out.parquet", overwrite=True),
    ],
)
def test_a_full_disk_leaves_the_earlier_output(write):
    Path("a.flp").write_text("a 0.004 0.008 0 0\n")
    Path("a.ptrace").write_text("a\n" + "".join(f"{1 + row / 7}\n" for row in range(200)))
    write()
    before = contents()
    with pytest.raises(OutputError, match=r"write (out|the results).*large"), disk_full_after(900):
        write()
    assert contents() == before


def test_an_interrupt_between_the_two_renames_puts_the_earlier_folder_back(monkeypatch):
    Path("out").mkdir()
    Path("out/run.png").write_text("earlier")
    monkeypatch.setattr(Path, "replace", lambda *_: signal.default_int_handler(0, None))
    with pytest.raises(KeyboardInterrupt), result_folder(Path("out"), overwrite=True):
        pass
    assert contents() == {Path("out/run.png"): b"earlier"}


def test_what_appears_during_a_run_is_kept():
    with pytest.raises(OutputError), write_atomically(Path("a"), overwrite=False) as draft:
        draft.write_text("ours")
        Path("a").write_text("theirs")
    with pytest.raises(OutputError, match="notes"), result_folder(Path("out"), overwrite=True):
        Path("out").mkdir()
        Path("out/notes").write_text("theirs")
    assert contents() == {Path("a"): b"theirs", Path("out/notes"): b"theirs"}


def test_a_pipe_is_not_replaced_by_a_file():
    os.mkfifo("pipe")
    with pytest.raises(OutputError, match="pipe"), write_atomically(Path("pipe"), overwrite=True):
        pass


def test_an_overwritten_sweep_keeps_its_summary_until_the_new_one_is_in():
    def sweep(value):
        folder = SweepFolder(Path("out"))
        folder.begin(overwrite=True)
        return lambda: folder.finish(pa.table({"x": [value]}), {})

    sweep(1)()
    finish = sweep(2)
    assert Path("out/earlier/1/summary.csv").read_text() == "x\n1\n"
    finish()
    assert Path("out/summary.csv").read_text() == "x\n2\n"
    assert not Path("out/earlier").exists()


def test_a_changed_bit_in_the_epochs_is_noticed():
    last = run("fp", "fixed", duration_s=0.01, out="out").epochs["peak_c"].iloc[-1].tobytes()
    path = Path("out/epochs.parquet")
    path.write_bytes(path.read_bytes().replace(last, bytes([last[0] ^ 1]) + last[1:]))
    with pytest.raises(InputError, match="damaged"):
        load_result("out").read_epochs(None)
