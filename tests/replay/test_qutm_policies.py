"""The shipped 3QUTM policies and their files."""

import subprocess
import sys
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from safetensors.numpy import save_file

from cosim.errors import InputError, ManagerError
from cosim.managers.qutm.manager import Qutm
from cosim.managers.qutm.network import TANH_TERMS, choose
from cosim_adapters import policy_file
from cosim_adapters.policy_file import read_policy, write_policy
from cosim_replay import run, run_batch
from cosim_replay.gym.envs import ThermalVectorEnv
from cosim_replay.policies import SHIPPED_PLATFORMS, shipped_path

CHIPS = list(product(SHIPPED_PLATFORMS, ["comet", "3qutm"]))
SMALL = shipped_path("3d-4core", "comet", "extended")
SHORT = "synthetic-mix:ms=10"


@pytest.mark.parametrize("form", ["extended", "paper"])
@pytest.mark.parametrize(("platform", "lpm"), CHIPS)
def test_torch_and_the_compiled_path_decide_alike(platform, lpm, form):
    torch = pytest.importorskip("torch")
    from cosim_replay.training import networks

    policy = read_policy(shipped_path(platform, lpm, form))
    assert (policy.domain.limits_c, policy.domain.low_power.name) == ((65, 75), lpm)
    options = {"platform": platform, "lpm": lpm, "limit_c": (65, 75), "classes": policy.classes}
    env = ThermalVectorEnv(16, "synthetic-mix:ms=50", form, **options)
    state, _ = env.reset(seed=0)
    cores, (actions, width) = policy.domain.cores, policy.weights["memory_table"].shape
    kind = networks.PaperNetwork if form == "paper" else networks.ExtendedNetwork
    network = kind(networks.Shape(cores, state.shape[-1], actions, width))
    network.load_state_dict({name: torch.tensor(array) for name, array in policy.weights.items()})
    network.activation = lambda values: sum(
        float(weight) * values.clamp(-float(bound), float(bound)) for weight, bound in TANH_TERMS
    )

    compiled, agreed = np.zeros((16, cores + 1), np.int64), []
    for _ in range(30):
        state = state.reshape(16, -1, state.shape[-1])
        choose(policy.network(), state, compiled)
        agreed.append(network.propose(torch.tensor(state)).numpy() == compiled)
        state, *_ = env.step(compiled)
    assert np.mean(agreed) > 0.998  # rounding may break a near tie


@pytest.mark.parametrize(("platform", "lpm"), CHIPS)
def test_the_policy_keeps_the_limit_and_stands_up_to_the_best_fixed_setting(platform, lpm):
    workload = "heldout-compute" + "-16" * (platform == "3d-16core")
    options = {"lpm": lpm, "limit_c": [65, 70, 75]}
    learnt = run_batch(workload, "3qutm", **options)
    assert max(summary.peak_c - summary.limit_c for summary in learnt) <= 0.25
    static = run(workload, "best-static", lpm=lpm, limit_c=65, history=False).summary
    # With the authors' costs a fixed setting, planned with the whole workload known, can win.
    assert learnt[0].mean_response_s < static.mean_response_s * (0.9 if lpm == "comet" else 1.1)


@pytest.mark.parametrize(("workload", "limit_c"), [("train-compute-16", 70), ("synthetic-dnn", 65)])
def test_the_guard_holds_even_a_reckless_policy(workload, limit_c):
    policy = read_policy(shipped_path(SHIPPED_PLATFORMS["16" in workload], "comet", "extended"))
    bias, tables = np.ones_like(policy.weights["head.bias"]), np.zeros((1, 16, 16), np.float32)
    tables[0, -1] = 1
    flat_out = {"head.weight": 0 * policy.weights["head.weight"], "head.bias": bias}
    flat_out |= {"core_tables": tables, "memory_table": 0 * policy.weights["memory_table"]}
    reckless = replace(policy, weights={**policy.weights, **flat_out})
    peaks_c = [
        run(workload, Qutm(reckless, guarded), limit_c=limit_c, history=False).summary.peak_c
        for guarded in (False, True)
    ]
    assert peaks_c[0] > limit_c + 3
    assert peaks_c[1] < limit_c + 0.5


def test_without_torch_policies_run_and_training_says_what_to_install(tmp_path):
    script = (
        "import sys; sys.modules['torch'] = None; import cosim_replay, cosim_cli.entry;"
        f"print(cosim_replay.run('{SHORT}', '3qutm', history=False).summary.tasks_finished);"
        "sys.argv = ['cosim', 'train', '3qutm']; cosim_cli.entry.main()"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, cwd=tmp_path, check=False
    )
    assert (done.stdout, done.returncode) == ("3\n", 1)
    assert done.stderr.splitlines()[-1].startswith("error: training needs PyTorch")
    assert "[learn]" in done.stderr
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("manager", "platform", "message"),
    [
        (
            f"3qutm:model={SMALL}",
            "3d-16core",
            r"safetensors: the policy is for 3d-4core .*cosim train",
        ),
        (f"3qutm:model={SMALL}", "2.5d", "the policy is for 3d-4core"),
        ("3qutm", "2.5d", "no 3qutm policy is shipped for 2.5d; train one with"),
        ("3qutm", "3d-4core:layers=4", "not 3d-4core .*4×4×4 banks"),
        (f"3qutm:model={SMALL},form=paper", "3d-4core", "holds the form 'extended'"),
        ("3qutm:model=missing.safetensors", "3d-4core", "there is no such file"),
        ("3qutm:form=best", "3d-4core", "bad value 'best' for form"),
    ],
)
def test_a_policy_for_another_chip_is_refused(manager, platform, message):
    with pytest.raises(ManagerError, match=message):
        run(SHORT, manager, platform=platform)


@pytest.mark.parametrize("form", ["extended", "paper"])
def test_a_policy_is_written_as_it_was_read(form, tmp_path):
    shipped, path = shipped_path("3d-4core", "comet", form), tmp_path / "policy.safetensors"
    write_policy(path, read_policy(shipped))
    assert path.read_bytes() == shipped.read_bytes()


def test_any_damage_to_a_file_is_noticed(tmp_path):
    whole, path = SMALL.read_bytes(), tmp_path / "policy.safetensors"
    damaged = [b"", b"not a policy", whole[:100], whole[:-1], whole + b"\0"]
    for place in [*range(0, 2000, 37), *range(2000, len(whole), 997)]:
        damaged.append(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
    for content in damaged:
        path.write_bytes(content)
        with pytest.raises(InputError, match=r"policy\.safetensors: "):
            read_policy(path)


def test_foreign_newer_and_misshapen_files_are_told_apart(tmp_path, monkeypatch):
    path, policy = tmp_path / "policy.safetensors", read_policy(SMALL)
    save_file({"weight": np.zeros(3)}, path)
    with pytest.raises(InputError, match="tensors of another program"):
        read_policy(path)
    with monkeypatch.context() as patch:
        patch.setattr(policy_file, "_FORMAT", policy_file._FORMAT._replace(version=2))
        write_policy(path, policy, overwrite=True)
    with pytest.raises(InputError, match="format version 2"):
        read_policy(path)
    policy.weights["hidden.1.weight"] = policy.weights["hidden.1.weight"][:, :-1]
    write_policy(path, policy, overwrite=True)
    with pytest.raises(InputError, match=r"do not fit.*cosim train 3qutm"):
        read_policy(path)
