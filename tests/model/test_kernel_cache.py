import pytest

from cosim import kernel_cache
from cosim.jit import kernel


def twice(x):
    return 2 * x


def was_cached(value=21):
    compiled = kernel(twice)
    assert repr(compiled(value)) == repr(2 * value)
    return bool(compiled.dispatcher().stats.cache_hits)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_each_signature_is_compiled_once():
    assert [was_cached(value) for value in (1, 1.5, 2, 2.5)] == [False, False, True, True]


def test_a_damaged_kernel_is_compiled_again(home):
    was_cached()
    (entry,) = home.glob("cosim/kernels/*")
    whole = entry.read_bytes()
    for damaged in (b"", whole[:2000], whole[:2000] + bytes([whole[2000] ^ 1]) + whole[2001:]):
        entry.write_bytes(damaged)
        assert [was_cached(), was_cached()] == [False, True]


def test_a_cache_that_cannot_be_written_only_costs_time(home):
    home.write_text("a file stands where the folder should be")
    assert [was_cached(), was_cached()] == [False, False]


def test_a_change_of_an_imported_constant_is_noticed(monkeypatch):
    for factor in (2, 3):
        monkeypatch.setitem(globals(), "FACTOR", factor)
        assert kernel(lambda x: FACTOR * x)(7) == factor * 7  # noqa: F821


def test_the_first_compilation_alone_explains_the_wait(caplog):
    kernel_cache._explain_wait.cache_clear()
    with caplog.at_level("INFO", "cosim"):
        was_cached(1), was_cached(1.5)
    assert caplog.text.count("compiling") == 1
