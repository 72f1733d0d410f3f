"""Every named manager keeps the contract, and the checker notices each way to break it."""

from pathlib import Path

import numpy as np
import pytest

from cosim.errors import ManagerError, SettingError
from cosim_replay import Decision, Manager, check_manager
from cosim_replay.names import MANAGERS

RECORDING = Path(__file__).parents[1] / "data" / "mix-live"
OTHER_FORMS = [
    "coremem:form=compared",
    "fastcool:form=compared",
    "tpava:form=compared",
    "coremem:form=untuned",
    "mlm:shared_table=false,signal=cpi,level_in_state=false,guard=true",
]


@pytest.mark.parametrize("name", MANAGERS)
def test_each_manager_keeps_the_contract_wherever_it_runs(name):
    refusals = check_manager(f"recorded:run={RECORDING}" if name == "recorded" else name)
    assert "3d-4core" not in refusals


@pytest.mark.parametrize("manager", OTHER_FORMS)
def test_so_do_their_other_forms(manager):
    assert check_manager(manager, ["3d-4core", "mlm-4core"]) == {}


class TooFast(Manager):
    def decide(self, seen):
        return Decision(frequency_ghz=9.0)


class Unseeded(Manager):
    def decide(self, seen):
        return Decision(frequency_ghz=np.random.default_rng().uniform(2, 3))


class Remembers(Manager):
    calls = 0

    def decide(self, seen):
        self.calls += 1
        return Decision(frequency_ghz=2 + min(self.calls, 1000) / 1000)


class MixesRows(Manager):
    def decide(self, seen):
        return Decision(frequency_ghz=seen.limit_c.min() / 30)


class Crashes(Manager):
    def start(self, setup):
        raise KeyError("cores")


class FourCoresOnly(Manager):
    def start(self, setup):
        if setup.platform.cores.count != 4:
            raise SettingError("it needs four cores")

    def decide(self, seen):
        return Decision()


@pytest.mark.parametrize(
    ("manager", "cause"),
    [
        (TooFast(), "frequency_ghz must lie between"),
        (Unseeded(), "draw from setup.seeds"),
        (Remembers(), "create all state in start"),
        (MixesRows(), "differs from the run alone"),
        (Crashes(), "start fails with KeyError"),
        ("recorded", "refuses to run"),
    ],
)
def test_a_breach_is_named(manager, cause):
    with pytest.raises(ManagerError, match=cause):
        check_manager(manager)


def test_a_manager_may_refuse_only_the_platforms_that_it_does_not_claim():
    assert check_manager(FourCoresOnly()) == {"3d-16core": "it needs four cores"}
    with pytest.raises(ManagerError, match="on 3d-16core, it refuses"):
        check_manager(FourCoresOnly(), ["3d-16core"])
