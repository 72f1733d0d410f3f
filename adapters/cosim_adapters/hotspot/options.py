"""HotSpot's `-name value` options, from a command line and a configuration file."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

from cosim.errors import InputError, unknown_name
from cosim_adapters.hotspot.text import Line, is_number, notes, parse_number, read_lines

NO_FILE = "(null)"


def table_of(text: str) -> dict[str, str]:
    """Names and defaults from words of `name=default`, or `name` alone for none."""
    pairs = (entry.partition("=") for entry in text.split())
    return {name: value or NO_FILE for name, _, value in pairs}


COMMAND_LINE_ONLY = table_of("""
    c f p o d materials_file detailed_3D=off use_microchannels=0 type=3Dmem l v bm pTot
""")
DEFAULTS = COMMAND_LINE_ONLY | table_of("""
    t_chip=1.5e-4 k_chip=100 p_chip=1.75e6 material_chip
    t_interface=2e-5 k_interface=4 p_interface=4e6 material_interface
    s_spreader=0.03 t_spreader=1e-3 k_spreader=400 p_spreader=3.55e6 material_spreader
    s_sink=0.06 t_sink=6.9e-3 k_sink=400 p_sink=3.55e6 material_sink r_convec=0.1 c_convec=140.4
    model_secondary=0 r_convec_sec=1 c_convec_sec=140.4 t_metal=1e-5 t_c4=1e-4
    s_sub=0.021 t_sub=1e-3 s_solder=0.021 t_solder=9.4e-4 s_pcb=0.1 t_pcb=2e-3
    model_type=block ambient=318.15 init_temp=333.15 init_file steady_file
    sampling_intvl=3.333e-6 dtm_used=0 thermal_threshold=354.95
    grid_rows=64 grid_cols=64 grid_map_mode=center grid_layer_file
    grid_steady_file grid_transient_file all_transient_file steady_state_print_disable=0
    block_omit_lateral=0 leakage_used=0 leakage_mode=0 package_model_used=0 package_config_file
    pumping_pressure=5000 pump_internal_res=0 inlet_temperature=300 htc=27132
    coolant_capac=4172638 coolant_res=1.647717911 coolant_visc=8.89e-4 coolant_material
    wall_capac=1635660 wall_res=0.0076923077 wall_material
    n_metal=8 s_c4=2e-5 n_c4=400 base_proc_freq=3e9
    k_gap=1.25 p_gap=1.65e6 material_gap capacity_factor=0.333
""")
_SWITCH = {"1": True, "on": True, "true": True, "0": False, "off": False, "false": False}


@dataclass(frozen=True)
class _Setting:
    name: str
    value: str
    line: Line | None = None  # none on the command line


class Options:
    """Settings by name, in any letter case. The first one given for a name wins."""

    def __init__(self, defaults: Mapping[str, str] = DEFAULTS) -> None:
        self._defaults = defaults
        self._given: dict[str, _Setting] = {}
        self._asked: set[str] = set()

    @classmethod
    def from_arguments(cls, arguments: Sequence[str]) -> "Options":
        """Pairs of `-name value`, then the file that `-c` names."""
        options = cls()
        for index in range(0, len(arguments), 2):
            flag, *value = arguments[index : index + 2]
            if not flag.startswith("-") or is_number(flag):
                raise InputError(f"expected an option such as -p, but found '{flag}'")
            if not value or (value[0].startswith("-") and value[0][1:] in DEFAULTS):
                raise InputError(f"{flag} needs a value")
            setting = _Setting(flag.lstrip("-"), value[0])
            if options._given.setdefault(setting.name.lower(), setting).value != setting.value:
                notes.warning(f"note: {flag} {setting.value} has no effect; the first {flag} wins")
        if config := options.path("c"):
            options.add_file(config)
        return options

    def add_file(self, path: Path) -> None:
        ignored = {name.lower() for name in COMMAND_LINE_ONLY}
        if not (lines := read_lines(path)):
            notes.warning(f"note: {path} sets no option")
        for line in lines:
            name, *rest = line.fields
            if not name.startswith("-") or not rest:
                raise line.error(f"expected '-name value', but found {name[:40]!r}")
            name = name.lstrip("-")
            if is_number(rest[0]) and "," in line.text and rest[1:2] and rest[1][0].isdigit():
                raise line.error(f"-{name} must be one number, with a decimal point and no commas")
            if name.lower() not in ignored:
                self._given.setdefault(name.lower(), _Setting(name, rest[0], line))
            elif name.lower() not in self._given and rest[0] != DEFAULTS.get(name, NO_FILE):
                line.note(f"-{name} counts only on the command line")

    def __contains__(self, name: str) -> bool:
        """Whether `name` was given a value."""
        return name.lower() in self._given and self._given[name.lower()].value.lower() != NO_FILE

    def text(self, name: str) -> str:
        self._asked.add(name.lower())
        return self._given[name.lower()].value if name in self else self._defaults[name]

    def path(self, name: str) -> Path | None:
        text = self.text(name)
        return Path(text) if name in self else None

    def number(self, name: str, *, zero_ok: bool = False) -> float:
        with self.blamed(name):
            value = parse_number(self.text(name), f"-{name}")
            if value < 0 or (value == 0 and not zero_ok):
                raise InputError(f"-{name} must be positive, not {value:g}")
        return value

    def count(self, name: str) -> int:
        value = self.number(name)
        with self.blamed(name):
            if not value.is_integer():
                raise InputError(f"-{name} must be a whole number, not {value:g}")
        return int(value)

    def kelvin(self, name: str) -> float:
        if (value := self.number(name)) < 150:
            notes.warning(f"note: -{name} {value:g} is taken as kelvin, not Celsius")
        return value

    def choice(self, name: str, known: Iterable[str]) -> str:
        spellings = {word.lower(): word for word in known}
        with self.blamed(name):
            if (text := self.text(name)).lower() not in spellings:
                raise InputError(unknown_name(f"-{name}", text, spellings.values()))
        return spellings[text.lower()]

    def switch(self, name: str) -> bool:
        return _SWITCH[self.choice(name, _SWITCH)]

    @contextmanager
    def blamed(self, *names: str) -> Iterator[None]:
        """Give an error the file and line that set the first of `names` to be in a file."""
        lines = [self._given[name.lower()].line for name in names if name in self]
        if line := next(filter(None, lines), None):
            with line.blamed():
                yield
        else:
            yield

    def note_unused(self) -> None:
        """Point out flags that nothing asked for, and likely misspellings in a file."""
        known = [name.lower() for name in self._defaults]
        for key, setting in self._given.items():
            if key in self._asked or (setting.line and key in known):
                continue
            alike = [name for name in known if name[0] == key[:1]]
            closest = [] if key in known else get_close_matches(key, alike, n=1, cutoff=0.8)
            hint = f"; did you mean -{closest[0]}?" if closest else ""
            if not setting.line:
                why = "in this run" if key in known else "(unknown option)"
                notes.warning(f"note: -{setting.name} has no effect {why}{hint}")
            elif closest:
                setting.line.note(f"-{setting.name} has no effect{hint}")

    def effective(self) -> dict[str, str]:
        """Every option, with the value given or else its default."""
        return {
            name: self._given[name.lower()].value if name in self else default
            for name, default in self._defaults.items()
        }


def config_text(settings: Mapping[str, object]) -> str:
    return "".join(f"-{name}\t{value}\n" for name, value in settings.items())
