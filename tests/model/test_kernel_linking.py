import numpy as np
import pytest

from cosim.jit import kernel


def test_a_kernel_works_inside_another_and_on_its_own(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))

    @kernel
    def ramp(steps):
        if steps < 0:
            raise ValueError("a ramp cannot go down")
        return np.arange(steps)

    monkeypatch.setitem(globals(), "inner", ramp)

    def doubled(steps):
        return 2 * inner(steps)  # noqa: F821

    for outer, cache_hits in ((kernel(doubled), 0), (kernel(doubled), 1)):
        assert outer(3).tolist() == [0, 2, 4]
        assert len(outer.dispatcher().stats.cache_hits) == cache_hits
        with pytest.raises(ValueError, match="cannot go down"):
            outer(-1)
    assert ramp(3).tolist() == [0, 1, 2]
