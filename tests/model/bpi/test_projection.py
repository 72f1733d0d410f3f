import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from cosim.bpi.projection import project


@given(st.integers(2, 12), st.integers(0, 1000))
def test_meets_the_conditions_of_an_optimum(cores, seed):
    random = np.random.default_rng(seed)
    root = np.eye(cores) + 0.5 * random.random((cores, cores))
    metric, target_w = root.T @ root, random.normal(1, 3, (1, cores))
    power_w = project(metric, target_w, np.array([5.0]), np.zeros((1, cores)))[0]
    slope = metric @ (power_w - target_w[0])
    assert power_w.min() >= 0 and np.isclose(power_w.sum(), 5)
    np.testing.assert_allclose(slope[power_w > 0], slope.min(), atol=1e-7)
