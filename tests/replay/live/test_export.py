"""The C++ header of a 3QUTM policy."""

import runpy
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from cosim.errors import CosimError
from cosim.platform import LOW_POWER_COSTS
from cosim.thermal.leakage import BANK_LEAKAGE, CORE_LEAKAGE
from cosim.units import ZERO_C_K
from cosim_adapters.policy_file import read_policy, write_policy
from cosim_replay.live.export import export_policy
from cosim_replay.policies import shipped_path

BENCHMARK = runpy.run_path(str(Path(__file__).parents[3] / "tools/benchmarks/export.py"))
needs_compiler = pytest.mark.skipif(not shutil.which("g++"), reason="no g++")

# CoMeT's interfaces as far as the header uses them, with readings that tell each source apart.
SCHEDULER = """
#include "qutm.h"
#include <cstdio>

struct DVFSPolicy {
    virtual ~DVFSPolicy() {}
    virtual std::vector<int> getFrequencies(const std::vector<int> &,
                                            const std::vector<bool> &) = 0;
};
struct DramPolicy {
    virtual ~DramPolicy() {}
    virtual std::map<int, int> getNewBankModes(std::map<int, int>) = 0;
};
struct Counters {
    double getPeakTemperature() const { return 90; }
    double getTemperatureOfCore(int) const { return 60; }
    double getTemperatureOfBank(int) const { return 70; }
    double getPowerOfCore(int) const { return 2; }
    double getPowerOfComponent(std::string) const { return 0.25; }
    double getCPIOfCore(int) const { return 2; }
    double getUtilizationOfCore(int) const { return 0.5; }
    double getCPIStackPartOfCore(int, std::string) const { return 0.5; }
};
struct Stats {
    int epoch = 0;
    double value = 0;
    double recordMetric() { return value; }
    Stats *getMetricObject(std::string object, int index, std::string metric) {
        if (metric == "instruction_count") value = 4e6 * epoch;
        else if (metric == "reads" && index == 0) value = 1000 * epoch;
        else if (metric == "bank_read_access_counter") value = index < 2 ? 7 : 0;
        else if (metric == "bank_mode") value = index > 0;
        else if (object == "L2") value = 50 * epoch;
        else return nullptr;
        return this;
    }
};

int main() {
    Counters counters;
    Stats stats;
    auto qutm = cosim::comet_controller(&counters, &stats);
    std::unique_ptr<DVFSPolicy> dvfs(new cosim::QutmDvfs<DVFSPolicy>(qutm));
    std::unique_ptr<DramPolicy> dram(new cosim::QutmDram<DramPolicy>(qutm));
    std::map<int, int> awake;
    for (int bank = 0; bank < 128; ++bank) awake[bank] = 1;
    std::printf("%d ", dram->getNewBankModes(awake)[5]);
    stats.epoch = 1;
    std::printf("%d ", dvfs->getFrequencies({2000, 2000, 2000, 2000}, {1, 1, 1, 1})[3]);
    std::printf("%d ", dram->getNewBankModes(awake)[5]);

    cosim::Observation seen = {};
    std::fill_n(seen.frequency_ghz, 4, 2.0);
    stats.epoch = 2;
    qutm->sense(seen);
    std::printf("%g %g %g %g %g %g", seen.ipc[1], seen.dram_stall_s[1], seen.dram_accesses[1],
                seen.bank_accesses[1], seen.bank_accesses[2], seen.total_power_w);
}
"""


@needs_compiler
@pytest.mark.parametrize(
    ("platform", "lpm", "guard"),
    [
        ("3d-4core", "comet", None),
        ("3d-16core", "3qutm", False),
    ],
)
def test_the_header_decides_as_python_does(platform, lpm, guard):
    outcome = BENCHMARK["measure"](shipped_path(platform, lpm, "extended"), guard)
    assert outcome.different == 0
    assert outcome.distinct > 20


@needs_compiler
def test_the_papers_form_decides_as_python_does(tmp_path):
    """Random weights, because a trained policy uses few of the memory actions."""
    policy, rng = read_policy(shipped_path("3d-4core", "comet", "paper")), np.random.default_rng(0)
    weights = {name: rng.normal(size=w.shape).astype(w.dtype) for name, w in policy.weights.items()}
    write_policy(tmp_path / "policy.safetensors", replace(policy, weights=weights))
    outcome = BENCHMARK["measure"](tmp_path)
    assert outcome.different == 0
    assert outcome.distinct > 1000


@needs_compiler
def test_the_classes_fit_comets_scheduler(cosim, tmp_path):
    assert cosim("comet", "export", cwd=tmp_path).returncode == 0
    (tmp_path / "main.cc").write_text(SCHEDULER)
    (tmp_path / "other.cc").write_text('#include "qutm.h"\n#include "qutm.h"\n')
    subprocess.run(["g++", "-Wall", "-Werror", "main.cc", "other.cc"], cwd=tmp_path, check=True)
    printed = np.array(subprocess.check_output(tmp_path / "a.out").split(), float)
    # Banks start awake; over the limit the guard picks the lowest frequency and sleep.
    assert printed[:3].tolist() == [1, 1000, 0]
    cores_w = 4 * (2 + CORE_LEAKAGE(60 + ZERO_C_K) * 1.0 / 1.2)
    awake = 127 + LOW_POWER_COSTS["comet"].leakage_factor
    banks_w = 128 * 0.25 + awake * BANK_LEAKAGE(70 + ZERO_C_K)
    np.testing.assert_allclose(printed[3:], [2, 2.5e-4, 100, 500, 0, cores_w + banks_w], rtol=1e-5)


def test_a_model_brings_its_epoch_and_nothing_is_overwritten(tmp_path):
    policy = read_policy(shipped_path("3d-4core", "3qutm", "extended"))
    model, header = tmp_path / "policy.safetensors", tmp_path / "policy.h"
    write_policy(model, replace(policy, domain=replace(policy.domain, epoch_s=2.5e-4)))
    export_policy(header, model)
    assert "kEpochS = 0.00025;" in (text := header.read_text())
    for options, words in [
        ({"limit_c": 70}, "already exists"),
        ({"platform": "3d-16core", "overwrite": True}, "the policy is for 3d-4core"),
        ({"form": "papre", "overwrite": True}, "bad value 'papre'"),
    ]:
        with pytest.raises(CosimError, match=words):
            export_policy(header, model, **options)
    assert header.read_text() == text
