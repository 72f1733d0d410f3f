"""The manual's examples run, its links lead somewhere, and its public names exist."""

import re
import shlex
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from typer.main import get_command

import cosim_replay
from cosim_cli.hotspot import hotspot
from cosim_cli.main import app
from cosim_replay import bpi

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# One needs a cluster; the other trains an agent, and test_gym.py checks what that learns.
RUN_ELSEWHERE = ("dask_jobqueue", "stable_baselines3")
# Other commands take too long, or need the reader's own files.
QUICK_COMMANDS = (
    "cosim bpi",
    "cosim hotspot -c example",
    "cosim run synthetic-s",
    "cosim run mix --",
)


def examples(page):
    blocks = re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)
    return [block for block in blocks if not any(name in block for name in RUN_ELSEWHERE)]


def commands(page):
    text = page.read_text(encoding="utf-8")
    blocks = "".join(re.findall(r"^```sh\n(.*?)^```", text, re.M | re.S)).replace("\\\n", "")
    return re.findall(r"^cosim .*", blocks, re.M)


def write_users_files(page):
    """Synthetic stand-ins for the files that the examples name."""
    for code in examples(page):
        if named := re.match(r"# (\w+\.py)\n", code):
            Path(named[1]).write_text(code)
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
    write_users_files(page)
    names = {"folder": data / "mix-live"}
    for code in examples(page):
        exec(compile(code, str(page), "exec"), names)
        printed = capsys.readouterr().out
        assert bool(printed) == ("print(" in code)
        assert "nan" not in printed.lower().split()


@pytest.mark.parametrize("page", list(filter(commands, PAGES)), ids=lambda page: page.name)
def test_commands_run_or_at_least_have_their_options(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_users_files(page)
    for line in commands(page):
        _, *words = shlex.split(line, comments=True)
        command = get_command(app)
        for word in words[:2]:
            command = getattr(command, "commands", {}).get(word, command)
        assert not hasattr(command, "commands"), line
        if line.startswith(QUICK_COMMANDS):
            hotspot(words[1:]) if words[0] == "hotspot" else app(words, standalone_mode=False)
            written = re.findall(r" (?:--out|--plot|-o) (\S+)", line)
            assert all(Path(name).exists() for name in written), line
        elif words[0] != "hotspot":
            offered = {name for part in command.params for name in part.opts + part.secondary_opts}
            assert set(re.findall(r"--[a-z][a-z-]+", line)) <= offered, line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            slugs = [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
            assert anchor in slugs, f"{name}#{anchor}"


def test_the_public_api_is_named_in_full():
    table = (ROOT / "docs/architecture.md").read_text("utf-8").partition("## Public API")[2]
    named = {}
    for home, names in re.findall(r"^\| (?:`(\S+)` )?\|([^|]*)\|", table, re.M):
        module = named.setdefault(home, set()) if home else [*named.values()][-1]
        module.update(re.findall(r"`(\w+)`", names))
    assert named["cosim_replay"] == set(cosim_replay.__all__)
    for home, names in named.items():
        assert [name for name in names if not hasattr(import_module(home), name)] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []
