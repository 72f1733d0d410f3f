"""The manual's Python examples run, and its links lead somewhere."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from cosim_replay import bpi

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# One needs a cluster; the other trains an agent, and test_gym.py checks what that learns.
RUN_ELSEWHERE = ("dask_jobqueue", "stable_baselines3")


def examples(page):
    blocks = re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)
    return [block for block in blocks if not any(name in block for name in RUN_ELSEWHERE)]


def write_users_files():
    """Synthetic stand-ins for the files that the examples name."""
    Path("example.config").write_text("-sampling_intvl 0.01\n-grid_rows 8\n-grid_cols 8\n")
    Path("ev6.flp").write_text("left 0.004 0.008 0 0\nright 0.004 0.008 0.004 0\n")
    Path("gcc.ptrace").write_text("left right\n10 2\n3 8\n")
    power_w = 12 * bpi.calibration_schedule(4, hold_s=20).sampled(1.0)
    rise_k = lfilter([0.6], [1, -0.4], power_w @ (0.4 * np.eye(4) + 0.15), axis=0)
    log = pd.DataFrame(45 + rise_k, columns=[f"core{core}" for core in range(4)])
    log = log.assign(time_s=log.index, total_power_w=power_w.sum(axis=1))
    log.to_csv("calibration.csv", index=False)
    log.to_csv("workload.csv", index=False)


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_examples_run(page, data, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_users_files()
    names = {"folder": data / "mix-live"}
    for code in examples(page):
        exec(compile(code, str(page), "exec"), names)
        printed = capsys.readouterr().out
        assert bool(printed) == ("print(" in code)
        assert "nan" not in printed.lower().split()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []
