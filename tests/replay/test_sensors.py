"""What managers read through imperfect sensors."""

import numpy as np
import pytest

from cosim.errors import SettingError
from cosim_replay import Decision, Manager, run, run_batch


class Watcher(Manager):
    def start(self, setup):
        self.read_c, self.peaks_c = [], []

    def decide(self, seen):
        self.read_c.append(seen.temperature_c[0].copy())
        self.peaks_c.append(seen.peak_c[0, 0])
        return Decision()


def watch(workload, sensors):
    """Readings and true temperatures, from the end of the first epoch on."""
    watcher = Watcher()
    epochs = run(workload, watcher, sensors=sensors, start="ambient").epochs
    assert np.array_equal(watcher.peaks_c, np.max(watcher.read_c, axis=1))
    return np.array(watcher.read_c[1:]), epochs.filter(like="temperature_c.").to_numpy()[:-1]


def test_noise_has_its_stated_spread(hot):
    read_c, true_c = watch(hot, "noise_k=0.5")
    assert (np.mean(read_c - true_c), np.std(read_c - true_c)) == pytest.approx((0, 0.5), abs=0.01)


def test_steps_round_and_delay_shifts(hot):
    read_c, true_c = watch(hot, "step_k=1,delay_epochs=2")
    assert np.array_equal(read_c[2:], np.rint(true_c[:-2]))
    assert (read_c[:2] == 45).all()


def test_a_block_without_a_sensor_shows_the_nearest(hot):
    read_c, true_c = watch(hot, "blocks=c_*")
    above = {"B_0": 0, "B_3": 1, "B_124": 2, "B_127": 3, "C_2": 2}
    for name, core in above.items():
        assert np.array_equal(read_c[:, hot.platform.blocks.index(name)], true_c[:, core])


def test_noise_follows_the_seed_alone(hot):
    options = {"limit_c": 67, "sensors": "noise_k=1"}
    batch = run_batch(hot, "lowpower", seed=[1, 2], **options)
    assert batch[0].energy_j != batch[1].energy_j
    assert batch[1] == run(hot, "lowpower", seed=2, **options).summary


@pytest.mark.parametrize(
    "text", ["noise=1", "noise_k=-1", "delay_epochs=0.5", "blocks=GPU", "loud"]
)
def test_bad_sensors_are_refused(hot, text):
    with pytest.raises(SettingError):
        run(hot, sensors=text)
