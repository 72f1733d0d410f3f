"""The syntax NAME[:key=value,...][+NAME...], shared by managers and arrivals."""

import os
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import msgspec

from cosim.errors import SettingError, unknown_name

_NAME = re.compile(r"\s*([^+=]*?\.py:\w+|[^:+=,]+?)\s*(?=[:+]|$)")
_KEY = re.compile(r"[:,]\s*([\w-]+)\s*=\s*")
_VALUE_END = re.compile(r",|(?<![0-9.][eE])\+|$")


class Spec(NamedTuple):
    name: str
    parameters: dict[str, str]


def parse_specs(text: str) -> list[Spec]:
    specs, position = [], 0
    while name := _NAME.match(text, position):
        parameters, position = {}, name.end()
        while key := _KEY.match(text, position):
            position = _end_of_value(text, key.end())
            parameters[key[1].lower().replace("-", "_")] = text[key.end() : position].strip()
        specs.append(Spec(name[1], parameters))
        if position == len(text):
            return specs
        if text[position] != "+":
            break
        position += 1
    raise SettingError(f"cannot read '{text}'; the form is NAME or NAME:key=value,key=value")


def _end_of_value(text: str, start: int) -> int:
    """Result folders have + and commas in their names, so the longest existing path wins."""
    ends = [match.start() for match in _VALUE_END.finditer(text, start)]
    return max((end for end in ends if os.path.lexists(text[start:end])), default=ends[0])


def typed_values(parameters: Mapping[str, str], types: Mapping[str, Any]) -> dict[str, Any]:
    """Each parameter as its type; one that has no type is refused."""
    for key in parameters.keys() - types.keys():
        raise SettingError(unknown_name("parameter", key, types))
    return {key: typed_value(key, text, types[key]) for key, text in parameters.items()}


def typed_value(key: str, text: str, annotation: Any) -> Any:
    """`text` as the annotated type, or as the number or word that it looks like."""
    value: Any = {"true": True, "false": False, "none": None}.get(text.lower(), text)
    for number in (float, int):
        try:
            value = number(text)
        except ValueError:
            break
    try:
        return msgspec.convert(text if annotation is str else value, annotation, strict=False)
    except msgspec.ValidationError as fault:
        raise SettingError(f"bad value '{text}' for {key}: {fault}") from None
