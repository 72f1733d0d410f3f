"""Every reader, on spoilt copies of good input, returns or raises one of our own errors."""

import gzip
import re
import shutil
import sqlite3
from contextlib import closing, suppress
from functools import cache
from io import BytesIO
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import trace_samples
from cosim.bpi.first_order import FirstOrderModel
from cosim.errors import CosimError
from cosim_adapters.policy_file import read_policy
from cosim_replay import Options, bpi, convert, load_result, run
from cosim_replay.catalog import load_workload
from cosim_replay.experiment import prepare
from cosim_replay.hotspot import hotspot
from cosim_replay.managers import build_manager
from cosim_replay.platforms import load_platform
from cosim_replay.sweeps.study import arguments_of, load_study

TESTS, SAMPLES = Path(__file__).parents[1], Path(trace_samples.__file__).parent
NUMBERS = ["0", "-1", "1", "2", "7", "0.5", "99999", "1e-320", "1e-30", "1e30", "1e308", str(2**63)]
WORDS = [*NUMBERS, "9" * 5000, "x" * 5000, "nan", "inf", "1e999", "1,5", "²", "٣", "µ", "", "null"]
WORDS += ["true", "[]", "{}", "1.2.3", *"\0\n\r\t \"'#,;:=+-./\\[(*"]

MCPAT_CORE = "Core:\n Area = 16 mm^2\n Gate Leakage = 1 W\n Runtime Dynamic = 2.5 W\n"
TEXTS = {
    "ice.flp": "a : position 0, 0 ; dimension 10, 20 ; material Cu ; discretization 2, 4 ;\n"
    "power values 1.5, 2 ;\nb: // L\nrectangle (10, 0, 5, 20) ; power values 4, 8 ;\n",
    "pact.csv": "UnitName,X,Y,Length (m),Width (m),Label\na,0,0,1e-3,2e-3,Cu\nb,1e-3,0,1,1,Si\n",
    "pact_power.csv": "UnitName,Power,Power1\na,1.5,2\nb,3,4\n",
    "heat.csv": 'Title\n\ntime_ms;"a (K)";b (K);note\n1;300,5;301;x\n2;302,5;303;y\n',
    "stat.log": "[STAT:L2.loads] 1000 1 2\n[IPC] 1000 0.5 0.7\n",
    "power.py": "power = {'Core': [{'Runtime Dynamic': 2.5, 'Area': 16}], 'L3': {'Area': 3}}\n",
    "plain/power-0-3000000-3000000.txt": "McPAT\n" + 2 * f"{'*' * 20}\n{MCPAT_CORE}",
    "chip.toml": 'version = 1\nkind = "2.5d"\ncores = "2x1"\nlayers = 2\nbanks = [2, 2]\ngrid = 8\n'
    'bank_mm = 2.5\nambient_c = 35\nsubcore = "die.flp"\nstep_ghz = 0.5\ngap_mm = 2\n',
    "study.toml": 'duration_s = 1\nfiles = ["a"]\n[[grid]]\nworkload = [["fp", "sort"], "mix"]\n'
    'limit_c = {from = 65, to = 66, step = 0.5}\n"platform.layers" = 2\nondemand.up = [0.7]\n',
    "log.csv": "time_s,total_power_w,a,b,true_w.a,true_w.b\n0,3,45,46,1,2\n1,4.5,47,,2,2.5\n",
    "die.ttrace": "C_0 C_1\n" + "320.5 330\n" * 4,
    "authors/steady_state.txt": "10 3 4\n12 5 4.5\n",
    "authors/nat_trace_1": "2 3\n1 1.5\n",
    "authors/eval_cores": "1 2 3 4\n2 1 4 3.5\n",
    "manager.txt": "ondemand:up=0.7,decision_us=3+fixed:ghz=2",
    "arrivals.txt": "0,5,20.5,30",
    "poisson.txt": "poisson:interval_ms=10,batch=2",
    "sensors.txt": "noise_k=0.5,step_k=1,delay_epochs=1,blocks=C_*",
    "platform.txt": "3d-4core:layers=2,cores=2x1,convection_k_w=0.2",
    "workload.txt": "synthetic-mix:ms=5,threads=1,tasks=2,seed=3",
}
BLOCK = "-c chip.config -f die.flp -p die.ptrace -o out -package_model_used 1"
BLOCK += " -package_config_file fan.config -steady_file out.steady"
GRID = "-c chip.config -p stack.ptrace -o out -model_type grid -grid_rows 5 -grid_cols 8"
GRID += " -detailed_3D on -materials_file some.materials -grid_layer_file"
COOLED = f"{GRID} cooled.lcf -use_microchannels 1 -coolant_material water"
COMET = f"{GRID} numeric.lcf -model_secondary 1 -init_file stack.init -leakage_used 1"
COMET += " -l 1,0,1,1,1,1 -bm modes.trace"


def converting(destination, **options):
    return lambda path: convert(path, destination, overwrite=True, **options)


def solving(flags):
    return lambda _: hotspot(flags.split())


def as_argument(read):
    """A command line cannot hold a null."""
    return lambda path: read(path.read_text(errors="replace").replace("\0", ""))


def read_folder(path):
    return load_workload(str(path.parent))


@cache
def experiment():
    return prepare("mix")


# Patterns of files, and what reads them.
READERS = {
    "die.flp die.ptrace chip.config fan.config": solving(BLOCK),
    "cooled.lcf bent.csv some.materials memory.flp": solving(COOLED),
    "numeric.lcf stack.init modes.trace": solving(COMET),
    "a/b/comet/[Pc]* a/b/comet/full_p* a/b/comet/s*[3g]": read_folder,
    "run/Periodic[CFPV]* run/[es]* plain/*": read_folder,
    "ice.flp pact.csv": converting("out.flp", to="hotspot"),
    "die.flp pact.csv": converting("out.flp", to="3d-ice"),
    "ice.flp pact_power.csv die.ptrace": converting("out.ptrace"),
    "heat.csv trace.parquet foreign.parquet": converting("out.ttrace"),
    "stat.log power.py plain/p* plain/*3 run/PeriodicCPI*": converting("out.csv"),
    "a/b/comet/sim.out a/b/comet/energy*": converting("out.parquet"),
    "plain/sim.cfg": converting("out.cfg"),
    "chip.toml": load_platform,
    "study.toml": lambda path: list(map(arguments_of, load_study(path).points())),
    "workload.parquet": lambda path: load_workload(str(path)),
    "result/*.parquet": lambda path: load_result(path.parent).epochs,
    "log.csv authors/eval_cores": bpi.read_log,
    "die.ttrace die.ptrace": lambda _: bpi.read_log("die.ttrace", power="die.ptrace", step_s=1),
    "authors/steady* authors/nat*": lambda path: bpi.read_log(path.parent),
    "model.safetensors": bpi.load_model,
    "policy.safetensors": read_policy,
    "manager.txt": as_argument(lambda text: build_manager(text, experiment())),
    "arrivals.txt poisson.txt": as_argument(lambda t: prepare("mix", Options(arrivals=t)).point()),
    "sensors.txt": as_argument(lambda text: prepare("mix", Options(sensors=text))),
    "platform.txt": as_argument(load_platform),
    "workload.txt": as_argument(load_workload),
}


def spoil_text(content, rng):
    text = content.decode(errors="replace")
    unit = rng.choice([r"-?\d[\d.]*(?:e-?\d+)?"] * 3 + [r"\w+", r"(?s).", r".*\n", r"(?s).{1,999}"])
    spans = [found.span() for found in re.finditer(unit, text)] or [(0, 0)]
    (start, stop), other = rng.choice(spans), text[slice(*rng.choice(spans))]
    new = rng.choice([rng.choice(NUMBERS), rng.choice(WORDS), other, "", text[start:stop] * 2])
    return rng.choices(
        [text[:start] + new + text[stop:], text.replace(text[start:stop], new, 99), text[:start]],
        [8, 2, 1],
    )[0].encode()


def spoil_bytes(content, rng):
    at = rng.randrange(len(content) + 1)
    return content[:at] + rng.choice([b"", rng.randbytes(2) + content[at + 2 :]])


def spoil_parquet(content, rng):
    """As another program might rewrite it: sound Parquet, with another header or column."""
    table, stream = pq.read_table(pa.BufferReader(content)), BytesIO()
    at, header = rng.randrange(table.num_columns), (table.schema.metadata or {}).get(b"cosim", b"")
    column = pa.repeat(rng.choice([None, "x", -1, 0, 1e308, np.nan]), len(table))
    changed = [table.set_column(at, table.column_names[at], column), table.remove_column(at)]
    changed += [table.slice(0, rng.randrange(len(table)))]
    changed += [table.replace_schema_metadata({"cosim": spoil_text(header, rng)})] * 3
    pq.write_table(rng.choice(changed), stream)
    return stream.getvalue()


def spoil_database(content, rng):
    with closing(sqlite3.connect(":memory:")) as database:
        database.deserialize(content)
        table = rng.choice(["names", "prefixes", '"values"', "event"])
        column = rng.choice(database.execute(f"SELECT * FROM {table}").description)[0]
        value = rng.choice([*NUMBERS, "NULL", "'x'"])
        change = rng.choice([f"DELETE FROM {table}", f"UPDATE {table} SET {column} = {value}"])
        step = rng.choice([1, 3, 20])
        database.execute(f"{change} WHERE rowid % {step} = {rng.randrange(step)}")
        database.commit()
        return database.serialize()


def spoilt(path, rng):
    whole = path.read_bytes()
    if path.suffix == ".safetensors" or rng.random() < 0.1:
        return spoil_bytes(whole, rng)
    spoil = {".parquet": spoil_parquet, ".sqlite3": spoil_database}.get(path.suffix, spoil_text)
    return spoil(whole, rng)


@pytest.fixture
def cases(data, hotsniper, sniper, tmp_path, monkeypatch):
    """Each good file with its reader, in a working directory of their own."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(TESTS / "replay" / "hotspot_cases", ".", dirs_exist_ok=True)
    for path in Path(shutil.copytree(data / "mix-live", "a/b/comet")).glob("*.gz"):
        path.with_suffix("").write_bytes(gzip.decompress(path.read_bytes()))
        path.unlink()
    hotsniper()
    Path("authors").mkdir()
    for name, text in TEXTS.items():
        Path(name).write_text(text)
    convert("heat.csv", "trace.parquet")
    pq.write_table(pa.table({"a (C)": [50.0, 51.0], "time_s": [1, 2]}), "foreign.parquet")
    shutil.copy(SAMPLES / "kernels" / "fp.parquet", "workload.parquet")
    shutil.copy(min((SAMPLES / "policies").glob("*paper*4core*")), "policy.safetensors")
    one, square = np.ones(1), np.eye(1)
    model = FirstOrderModel("bpi", ("a",), 1.0, square / 2, square, one, one, 45.0, 0, one)
    bpi.save_model(model, "model.safetensors")
    run("mix", "fixed", duration_s=0.003, out="result")
    found = [
        (path, read)
        for patterns, read in READERS.items()
        for pattern in patterns.split()
        for path in sorted(Path().glob(pattern)) or [Path(pattern)]
    ]
    for path, read in found:
        read(path)
        with pytest.raises(CosimError):  # so the reader does look at this file
            read_as(path, b"[SNIPER] Start\n?", read)
    return found


def read_as(path, content, read):
    whole = path.read_bytes()
    path.write_bytes(content)
    try:
        read(path)
    finally:
        path.write_bytes(whole)


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_only_our_own_errors_come_out(cases):
    @settings(max_examples=3)
    @given(st.randoms(use_true_random=True))
    def spoil_each(rng):
        for path, read in cases:
            with suppress(CosimError):
                read_as(path, spoilt(path, rng), read)

    spoil_each()
