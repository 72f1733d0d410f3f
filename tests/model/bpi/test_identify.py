from dataclasses import replace

import numpy as np
import pytest

from cosim.bpi.methods import METHODS, estimate, fit
from cosim.bpi.schedule import calibration_schedule
from cosim.bpi.score import score
from cosim.bpi.streaming import Estimator
from cosim.errors import IdentificationError, InputError


def percent(model, log, **options):
    return score(estimate(model, log, **options), log.true_w).total_percent


@pytest.fixture(scope="module")
def model(chip):
    return fit(chip.log(chip.loads(0)))


@pytest.fixture(scope="module")
def unseen(chip):
    return chip.log(chip.loads(1))


def test_the_model_is_the_chip(chip, model, unseen):
    np.testing.assert_allclose(model.resistance_k_per_w, chip.resistance, atol=2e-3)
    poles, inputs, outputs = model.state_space()
    state = np.zeros(len(poles))
    for power_w, temperature_c in zip(unseen.true_w, unseen.temperature_c, strict=True):
        state = poles * state + inputs @ power_w
        assert np.abs(model.offset_c + outputs @ state - temperature_c).max() < 0.05


@pytest.mark.parametrize(
    ("loads", "step_s"),
    [({"hold": 2, "points": 200}, 1.0), ({"rest": 0, "busy": 0.7}, 1.0), ({"points": 200}, 0.02)],
)
def test_needs_neither_steady_states_nor_rests(chip, loads, step_s):
    training, test = (chip.log(chip.loads(seed, **loads), step_s) for seed in (2, 3))
    assert percent(fit(training), test) < 0.5


def test_finds_ambient_idle_power_and_leakage(chip):
    idle_w = np.array([0.5, 1.0, 1.5, 2.0])
    training, test = (chip.log(chip.loads(seed) + idle_w, leakage_w_per_k=0.05) for seed in (4, 5))
    model = fit(training)
    assert model.ambient_c == pytest.approx(40, abs=0.1)
    assert model.leakage_w_per_k == pytest.approx(0.05, rel=0.02)
    assert percent(model, test) < 0.5


def test_the_schedule_identifies_a_noisy_chip_and_sigma_covers_the_error(chip):
    model = fit(chip.log(15 * calibration_schedule(4, 30).sampled(1.0), noise_k=0.3))
    test = chip.log(chip.loads(6, hold=50), noise_k=0.3)
    found = score(estimate(model, test), test.true_w)
    assert found.total_percent < 3 and found.within_two_sigma_percent > 90
    assert estimate(model, test).sigma_w.mean() < 0.3


def test_temperatures_that_trail_the_meter(chip):
    training, test = (
        replace(log, temperature_c=np.roll(log.temperature_c, 1, axis=0))[1:]
        for log in (chip.log(chip.loads(seed)) for seed in (0, 1))
    )
    assert percent(fit(training), test) < 0.5


@pytest.mark.parametrize("method", ["simplex", "dbscan"])
@pytest.mark.parametrize("seed", range(3))
def test_refuses_cores_that_never_idle(chip, seed, method):
    with pytest.raises(IdentificationError, match=r"idle.*schedule"):
        fit(chip.log(chip.loads(seed, busy=1)), method)


def test_a_lowest_load_is_not_taken_for_a_rest(chip):
    pair = type(chip)(cores=2)
    with pytest.raises(IdentificationError):
        fit(pair.log(pair.loads(12, busy=1, rest=0)))


def test_refuses_with_the_cause(chip, unseen):
    with pytest.raises(IdentificationError, match="fewer sensors than sources"):
        fit(unseen.of_sensors(("c0", "c1", "c3")))
    with pytest.raises(IdentificationError, match="one sensor"):
        fit(unseen.of_sensors(("c0",)))
    with pytest.raises(IdentificationError, match="never changes"):
        fit(replace(unseen, total_w=np.full(len(unseen), 9.0)))
    with pytest.raises(IdentificationError):
        fit(chip.log(chip.loads(0)[:, [0, 0, 2, 3]]))
    with pytest.raises(IdentificationError):
        fit(replace(unseen, total_w=unseen.total_w[::-1]))


def test_another_ambient_and_a_warm_start_change_nothing(model, unseen):
    assert percent(model, replace(unseen, temperature_c=unseen.temperature_c + 7)[130:]) < 0.2


def test_gaps_holes_and_spikes_shift_nothing(model, unseen, caplog):
    temperature_c, total_w = unseen.temperature_c.copy(), unseen.total_w.copy()
    temperature_c[5::48, 1], total_w[8::48] = np.nan, np.nan
    temperature_c[19::48, 2] += 10
    log = replace(unseen, temperature_c=temperature_c, total_w=total_w)
    log = log[np.arange(len(log)) % 48 != 27]
    assert percent(model, log) < 0.2
    assert "gaps in time" in caplog.text and "missing reading" in caplog.text
    assert percent(fit(log), unseen) < 0.5


def test_a_faster_log_is_refused(model, unseen):
    with pytest.raises(InputError, match="log's rate"):
        estimate(model, replace(unseen, time_s=unseen.time_s / 10))


@pytest.mark.parametrize("method", METHODS)
def test_streaming_equals_the_causal_batch_and_keeps_the_total(chip, unseen, method):
    model = fit(chip.log(chip.loads(0)), method)
    batch, update = estimate(model, unseen, hindsight=False), Estimator(model).update
    rows = [update(*row) for row in zip(unseen.temperature_c, unseen.total_w, strict=True)]
    np.testing.assert_allclose([row.power_w for row in rows], batch.power_w, atol=1e-6)
    np.testing.assert_allclose(batch.power_w.sum(axis=1), unseen.total_w, atol=1e-6)
    assert batch.power_w.min() >= 0
    assert score(batch, unseen.true_w).within_two_sigma_percent > 80


@pytest.mark.parametrize("hindsight", [True, False])
def test_sigma_covers_clean_loads_that_outlast_the_fitted_ones(chip, hindsight):
    model = fit(chip.log(15 * calibration_schedule(4, 20).sampled(1.0), step_s=0.01))
    test = chip.log(chip.loads(7, points=20, hold=200, busy=1, rest=0), step_s=0.01)
    found = estimate(model, test, hindsight=hindsight)
    assert score(found, test.true_w).within_two_sigma_percent > 90
    assert found.sigma_w.mean() < 0.02 * test.true_w.mean()
