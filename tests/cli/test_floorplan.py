import json

import pytest


def test_a_large_chip_gets_its_report_with_three_commands(cosim, tmp_path):
    (tmp_path / "big.toml").write_text("cores = 64\nlayers = 16\n")
    done = [
        cosim(*command.split(), cwd=tmp_path)
        for command in (
            "floorplan big.toml --out chip --json",
            "run --platform chip --manager lowpower --duration-s 0.05 --out run --json",
            "report run --out report.html",
        )
    ]
    assert [step.returncode for step in done] == [0, 0, 0], [step.stderr for step in done]
    chip, summary = json.loads(done[0].stdout), json.loads(done[1].stdout)
    assert (chip["cores"], chip["bank_grid"], summary["platform"]) == (64, [4, 4, 16], "big")
    page = (tmp_path / "report.html").read_text()
    assert (page.count("<figure"), page.count("data-name=")) == (17, 64 + 256)
    assert f"<dd>{summary['peak_c']:.2f}</dd>" in page


def test_flags_set_any_key(cosim):
    done = cosim(
        "floorplan", "2.5d", "--cores", "1", "--core-mm", "2", "--set", "gap-mm=7", "--json"
    )
    assert json.loads(done.stdout)["stacks"][0]["width_mm"] == pytest.approx(2 + 7 + 4 * 1.707)


def test_a_misspelt_key_is_refused_with_the_nearest(cosim, tmp_path):
    done = cosim("floorplan", "--set", "ambeint_c=30", "--out", tmp_path / "chip")
    assert done.returncode == 1
    assert done.stderr == "error: unknown key 'ambeint_c'; did you mean 'ambient_c'?\n"
    assert not any(tmp_path.iterdir())
