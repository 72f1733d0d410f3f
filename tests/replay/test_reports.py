"""Figures from Python, and pages in a real browser."""

import csv
import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageSequence

import cosim_replay
from cosim.errors import CosimError, InputError, OutputError
from cosim_adapters.hotspot.traces import read_trace
from cosim_replay import report
from cosim_replay.reports.frames import frames_of
from cosim_replay.reports.heat_maps import plot_heat_map, write_gif
from cosim_replay.timeline import timeline_of

COMET_RUN = Path(__file__).parents[1] / "data" / "mix-live"
WORKLOAD = '=1+1 </script><img src="x" onerror="alert(1)"> $\\bad$ {{7*7}}'
BLOCK = "</title><script>alert(2)</script>&amp$^$"
QUIET = [
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
    *("--disable-gpu", "--disable-quic", "--no-first-run"),
]


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("no chromium on the PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def opened(browser):
    """Opens a page offline, and fails the test on any error, dialog or request."""
    page, faults = browser.new_page(offline=True), []
    page.set_default_timeout(120_000)
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: faults.append(message.text))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    requests, files = [], []
    page.on("request", lambda request: requests.append(request.url))

    def open_page(path):
        files.append(path.as_uri())
        page.goto(path.as_uri())
        return page

    yield open_page
    page.close()
    assert faults == []
    assert [url for url in requests if not url.startswith("data:")] == files


def shown_c(page):
    """The temperature of each block of the visible map."""
    titles = page.locator(".run:visible figure title").all_text_contents()
    found = (re.match(r"(.+): (\S+) °C", title) for title in titles)
    return {match[1]: float(match[2]) for match in found if match}


def fills(page):
    return page.locator(".run:visible figure rect").evaluate_all(
        "blocks => blocks.map(block => getComputedStyle(block).fill)"
    )


@pytest.fixture(scope="module")
def result(hot):
    return cosim_replay.run(hot, "lowpower:trip_c=69", limit_c=70, duration_s=0.06)


def test_the_slider_shows_each_epochs_temperatures(result, opened, tmp_path):
    report(result, tmp_path / "run.html")
    page = opened(tmp_path / "run.html")
    assert f"peak {result.summary.peak_c:.2f} °C" in page.inner_text("output")
    colours, sleepiest = [], result.epochs["sleeping_banks"].argmax()
    for epoch in (sleepiest, 59):
        page.locator("input[type=range]").fill(str(epoch))
        row = result.epochs.iloc[epoch]
        expected = {block: row[f"temperature_c.{block}"] for block in result.platform.blocks}
        assert shown_c(page) == pytest.approx(expected, abs=0.006)
        dots = "".join(p.get_attribute("d") for p in page.locator("figure path").all())
        assert dots.count("M") == row["sleeping_banks"]
        colours.append(fills(page))
    assert colours[0] != colours[1]
    assert result.epochs["sleeping_banks"].max() > 0
    page.click(".play")
    page.wait_for_function("document.querySelector('input').value !== '59'")


def test_a_long_run_gives_a_small_page_that_keeps_its_peaks(hot, opened, tmp_path):
    long = cosim_replay.run(hot, "ondemand+lowpower", limit_c=68, duration_s=100)
    report(long, tmp_path / "long.html")
    assert long.summary.epochs == 100_000
    assert (tmp_path / "long.html").stat().st_size < 10e6
    page = opened(tmp_path / "long.html")
    assert max(shown_c(page).values()) == pytest.approx(long.summary.peak_c, abs=0.006)
    assert f"peak, {long.summary.peak_c:.2f} °C" in page.text_content(".series")
    page.locator("input[type=range]").fill("1234")
    blocks = long.platform.blocks
    stretch = long.read_epochs([f"temperature_c.{block}" for block in blocks])[61_700:61_750]
    assert shown_c(page) == pytest.approx(dict(zip(blocks, stretch.max(), strict=True)), abs=0.006)


def test_names_stay_text_in_a_comparison(hot, opened, tmp_path):
    (tmp_path / "core.flp").write_text(f"{BLOCK} 0.003 0.003 0 0\n")
    chip = cosim_replay.floorplan(subcore=tmp_path / "core.flp", layers=1, grid=4, name="<b>@chip")
    named = replace(hot, name=WORKLOAD)
    managers = ["fixed:ghz=1", "fixed"]
    cosim_replay.compare(named, managers, platform=chip, duration_s=0.01, out=tmp_path / "out")
    report(tmp_path / "out", tmp_path / "page.html")
    page = opened(tmp_path / "page.html")
    assert page.inner_text("h1") == f"Managers for {WORKLOAD} on <b>@chip"
    assert WORKLOAD[:40] in page.text_content(".series")
    assert (page.locator("img, b").count(), page.locator("script").count()) == (0, 2)
    slow_c = shown_c(page)[f"C_0_{BLOCK}"]
    page.select_option("#choice", "fixed")
    assert shown_c(page)[f"C_0_{BLOCK}"] > slow_c
    assert "Speed against temperature and energy" in page.locator("h2").all_inner_texts()

    report(tmp_path / "out", tmp_path / "table.csv")
    with (tmp_path / "table.csv").open(newline="") as stream:
        assert {row["workload"] for row in csv.DictReader(stream)} == {f"'{WORKLOAD}"}


def test_a_sweeps_page_replays_points_but_no_foreign_code(opened, tmp_path):
    mine, mark = tmp_path / "mine.py", tmp_path / "mark"
    mine.write_text(
        f"open({str(mark)!r}, 'w').close()\nfrom cosim.managers.fixed import Fixed\n"
        "class Mine(Fixed): pass"
    )
    grid = {"manager": ["ondemand", f"{mine}:Mine", "<i>"], "limit_c": [65, 70, 75]}
    swept = cosim_replay.sweep({"duration_s": 0.02, "grid": grid}, tmp_path / "out", workers=1)
    mark.unlink()
    written = report(swept, tmp_path / "page.html")
    assert [run.label for run in written.timelines] == ["1: ondemand, limit_c 70.0"]
    assert not mark.exists()
    page = opened(tmp_path / "page.html")
    assert max(shown_c(page).values()) == pytest.approx(swept.table["peak_c"][1], abs=0.006)
    assert "unknown manager '<i>'" in page.inner_text("body")
    assert "Effect of limit_c" in page.locator("h2").all_inner_texts()

    assert len(report(tmp_path / "out", points=[4]).timelines) == 1
    mine.write_text(mine.read_text().replace("pass", "decision_us = 500"))
    assert "other numbers" in report(tmp_path / "out", points=[4]).notes[0]


def test_a_comet_folder_shows_what_comet_logged(opened, tmp_path):
    names, logged_c = read_trace(COMET_RUN / "combined_temperature.trace.gz")
    written = report(COMET_RUN, tmp_path / "page.html")
    page = opened(tmp_path / "page.html")
    page.locator("input[type=range]").fill("3")
    assert shown_c(page) == pytest.approx(dict(zip(names, logged_c[3], strict=True)), abs=0.006)
    logged_j = read_trace(COMET_RUN / "combined_power_total.trace.gz")[1].sum() * 250e-6
    assert written.table["energy_j"][0] == pytest.approx(logged_j, rel=1e-3)


@pytest.mark.parametrize("platform", [None, "3d-4core", "2.5d"])
def test_a_comet_trace_is_laid_out_by_name(platform):
    path = COMET_RUN / "combined_temperature.trace.gz"
    names, logged_c = read_trace(path)
    written = report(path, platform=platform, epoch_ms=0.25)
    (run,) = written.timelines
    frames = frames_of(run, 10_000)
    blocks = [block.name for die in run.dies for block in die.blocks]
    assert len(run.dies) == 9
    assert np.array_equal(frames.temperature_c[:, [blocks.index(n) for n in names]], logged_c)
    assert frames.ends_ms[-1] == 0.25 * len(logged_c)
    assert any("schematic" in note for note in written.notes) == (platform is None)


def test_a_hotspot_trace_is_drawn_on_its_floorplan_in_celsius(tmp_path):
    (tmp_path / "die.flp").write_text("left 0.001 0.002 0 0\nright 0.003 0.002 0.001 0\n")
    (tmp_path / "a.ttrace").write_text("RIGHT\tleft\n350.15\t330.15\n340.15\t335.15\n")
    (run,) = report(tmp_path / "a.ttrace", floorplans=tmp_path / "die.flp").timelines
    for time_ms, expected_c in ((None, [57, 77]), (1.5, [62, 67])):
        (blocks,) = plot_heat_map(run, time_ms).axes[0].collections
        assert blocks.get_array().tolist() == expected_c
    assert blocks.get_paths()[1].vertices[:, 0].max() == pytest.approx(4)


@given(st.integers(1, 80))
def test_no_number_of_frames_loses_a_blocks_peak(result, most):
    run = timeline_of(result)
    frames = frames_of(run, most)
    blocks = [block.name for die in run.dies for block in die.blocks]
    peaks_c = result.epochs[[f"temperature_c.{block}" for block in blocks]].max()
    assert np.array_equal(frames.temperature_c.max(axis=0), peaks_c)
    assert len(frames.ends_ms) <= most
    assert frames.ends_ms[-1] == pytest.approx(60)


def test_figures_and_the_animation_hold_the_runs_numbers(result, tmp_path):
    written = report(result, tmp_path / "figures.pdf")
    assert (tmp_path / "figures.pdf").read_bytes().count(b"/Type /Page ") == 3
    bars = written.overview()["energy"].axes[0].patches
    assert sum(bar.get_width() for bar in bars) == pytest.approx(result.summary.energy_j)
    written.animation(frames=3).save(tmp_path / "plain.gif", writer="pillow")
    write_gif(result, tmp_path / "quick.gif", frames=3)
    plain, quick = (
        np.array(
            [frame.convert("RGB") for frame in ImageSequence.Iterator(Image.open(path))], float
        )
        for path in (tmp_path / "plain.gif", tmp_path / "quick.gif")
    )
    assert len(quick) == 3
    assert np.abs(quick - plain).mean() < 2
    assert not np.array_equal(quick[0], quick[2])


def test_what_cannot_be_reported_is_refused(result, tmp_path):
    with pytest.raises(InputError, match="no temperatures"):
        report(COMET_RUN / "combined_power.trace.gz")
    with pytest.raises(InputError, match="no result"):
        report(tmp_path)
    (tmp_path / "sweep-parts").mkdir()
    with pytest.raises(InputError, match="has not finished"):
        report(tmp_path)
    with pytest.raises(CosimError, match="--platform does not apply"):
        report(result, platform="ddr")
    (tmp_path / "page.html").write_text("precious")
    with pytest.raises(OutputError, match="already exists"):
        report(result, tmp_path / "page.html")


def test_public_traces_and_folders_give_their_peaks(shared):
    public = shared / "formats" / "public"
    for source, trace in (
        (public / "comet-spec-temperatures" / "64_Core_LBM_2.5D.trace.gz", ""),
        (public / "comet-run-directory", "combined_temperature.trace"),
        (public / "hotsniper-parsec-4core" / "blackscholes-2_4GHz", "PeriodicThermal.log.gz"),
    ):
        (run,) = report(source).timelines
        assert frames_of(run, 7).range_c[1] == read_trace(source / trace)[1].max()


def test_hotspots_outputs_are_told_by_their_content(tmp_path):
    (tmp_path / "out.transient").write_text("left\tright\n330.15\t340.15\n")
    shown = report(tmp_path / "out.transient", tmp_path / "map.png")
    assert shown.table["peak_c"][0] == pytest.approx(67)
    assert Image.open(tmp_path / "map.png").format == "PNG"
    for text in ("left\t330.15\nright\t340.15\n", "Layer 0:\n0\t330.15\n"):
        (tmp_path / "out.steady").write_text(text)
        with pytest.raises(InputError, match="--plot"):
            report(tmp_path / "out.steady")
