import gzip
import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter

from cosim.errors import IdentificationError, InputError
from cosim_adapters.tables import read_table
from cosim_replay import bpi, run

NAMES = ["a", "b", "c"]
POWER_W = 10 * bpi.calibration_schedule(3).sampled(1.0)
TEMPERATURE_C = 30 + lfilter([0.6], [1, -0.4], POWER_W @ (0.2 + 0.5 * np.eye(3)), axis=0)


def save(path, names, *columns, separator=","):
    rows = np.column_stack(columns)
    np.savetxt(path, rows, "%.5f", separator, header=separator.join(names), comments="")
    return path


@pytest.fixture
def log(tmp_path):
    columns = np.arange(len(POWER_W)), POWER_W.sum(axis=1), TEMPERATURE_C
    return save(tmp_path / "log.csv", ["time_s", "total_power_w", *NAMES], *columns)


def test_fit_then_estimate(cosim, log, tmp_path):
    model, out = tmp_path / "model", tmp_path / "power.csv"
    fitted = cosim("bpi", "fit", log, "--out", model, "--json")
    assert json.loads(fitted.stdout)["ambient_c"] == pytest.approx(30, abs=0.01)
    truth = save(tmp_path / "truth.csv", NAMES, POWER_W)
    assert "total %" in cosim("bpi", "estimate", model, log, "--out", out, "--truth", truth).stdout
    table = read_table(out)
    np.testing.assert_allclose(np.transpose([table.numbers(n) for n in NAMES]), POWER_W, atol=0.02)
    assert "sigma_w.a" in table and (tmp_path / "power.csv.png").is_file()
    again = cosim("bpi", "fit", log, "--out", model)
    assert again.returncode and "--overwrite" in again.stderr and "Traceback" not in again.stderr


def test_a_spreadsheets_file_and_a_hotspot_trace_read_alike(log, tmp_path):
    odd = tmp_path / "odd.csv.gz"
    text = "My board\n\n" + log.read_text().replace(",", ";").replace(".", ",") + ";;;;\n"
    odd.write_bytes(gzip.compress(text.encode()))
    trace = save(tmp_path / "t.ttrace", NAMES, TEMPERATURE_C + 273.15, separator="\t")
    power = save(tmp_path / "p.ptrace", NAMES, POWER_W, separator="\t")
    for read in bpi.read_log(odd), bpi.read_log(trace, power=power, step_s=1):
        np.testing.assert_allclose(read.temperature_c, TEMPERATURE_C, atol=1e-4)
        np.testing.assert_allclose(read.total_w, POWER_W.sum(axis=1))


def test_wrong_units_and_times_are_named(log):
    with pytest.raises(InputError, match=r":2: .*--unit"):
        bpi.read_log(log, unit="k")
    log.write_text(log.read_text().replace("\n2.00000,", "\n0.50000,"))
    with pytest.raises(InputError, match=":4: time goes"):
        bpi.read_log(log)


@pytest.mark.parametrize("method", ["simplex", "bpi"])
def test_a_model_reads_back_unless_it_is_damaged(log, tmp_path, method):
    model, path = bpi.fit(log, method), tmp_path / "model"
    bpi.save_model(model, path)
    np.testing.assert_array_equal(bpi.estimate(bpi.load_model(path), log), bpi.estimate(model, log))
    path.write_bytes(path.read_bytes()[:-4] + b"oops")
    with pytest.raises(InputError, match="damaged"):
        bpi.load_model(path)


def test_a_replay_result_is_a_log_of_its_cores(tmp_path):
    epochs = run(duration_s=0.05, out=tmp_path / "run").epochs
    log = bpi.read_log(tmp_path / "run")
    np.testing.assert_allclose(log.total_w, epochs.filter(like="power_w.C_").sum(axis=1))
    np.testing.assert_allclose(log.temperature_c, epochs.filter(like="temperature_c.C_"))


def test_public_data(shared):
    whole = bpi.read_log(shared / "bpi/data/eval_cores.gz")
    published = bpi.estimate(bpi.fit(shared / "bpi/data", "bpi"), whole)
    assert bpi.score(published, whole.true_w).peak_percent == pytest.approx(4.46, abs=0.005)
    unseen = bpi.estimate(bpi.fit(whole[:30000]), whole[30000:])
    assert bpi.score(unseen, whole.true_w[30000:]).total_percent < 0.1


def test_boards_that_cannot_be_identified_are_refused(shared):
    folder = shared / "formats/public"
    with pytest.raises(InputError, match="no columns named 'total_power_w'"):
        bpi.fit(folder / "imx8-measured/test.csv", time_column="time/ms", unit="mc")
    with pytest.raises(IdentificationError, match="one sensor"):
        bpi.fit(
            next((folder / "odroid-xu3-measured").glob("*.gz")),
            time_column="Timestamp",
            time_unit="ns",
            power_column="A15 Power(W)",
            sensors=["CPU(4) Temperature(C)"],
        )


def test_the_schedule_identifies_a_replayed_chip_whose_rests_are_few():
    # At half the clock the tasks run into the rests.
    log = bpi.read_log(run("synthetic-schedule:ms=100,seed=1", "fixed:ghz=2", platform="3dmem"))
    assert bpi.score(bpi.estimate(bpi.fit(log), log), log.true_w).total_percent < 2


def test_sigma_covers_a_chip_that_idles_at_another_voltage():
    model = bpi.fit(run("synthetic-schedule:ms=100", "fixed", platform="3dmem"))
    log = bpi.read_log(run("mix", "ondemand", platform="3dmem"))
    assert log.total_w.min() < 0.6 * model.idle_w.sum()
    assert bpi.score(bpi.estimate(model, log), log.true_w).within_two_sigma_percent > 90


def test_likely_slips_are_named(log, data, caplog):
    read = bpi.read_log(log)
    bpi.estimate(bpi.fit(read), replace(read, time_s=1e3 * read.time_s))
    bpi.fit(replace(read, total_w=1e3 * read.total_w))
    assert "--time-unit" in caplog.text and "--power-unit" in caplog.text
    with pytest.raises(InputError, match="replay it"):
        bpi.fit(data / "mix-live")
