"""Everything in which the original programs' numbers differ from the default model's."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from cosim.errors import SettingError, unknown_name

Match: TypeAlias = Literal["hotspot7", "hotspot7-superlu", "comet"]


@dataclass(frozen=True)
class Rules:
    """Each field switches one defect on; `docs/thermal-model.md` gives their sizes."""

    swapped_axes: bool = False  # east-west links get the north-south resistance, and vice versa
    half_layer_links: bool = False  # detailed_3D links mid-planes, with half the convection too
    neighbour_resistance: bool = False  # heat enters a cell through its neighbour's resistance
    coarse_mixing: bool = False  # detailed_3D: rough shared cells, and every layer is lateral
    cold_gaps: bool = False  # start temperatures are not normalised by a cell's coverage
    exact_contacts: bool = False  # block model: blocks that overlap slightly exchange no heat
    square_ducts: bool = False  # coolant flows along rows as if it flowed along columns
    backward_euler: bool = False  # one implicit step per row, without the board's rim capacity
    one_way_solder_rim: bool = False  # in transients the solder rim ignores the substrate's
    single_outlet_feed: bool = False  # an outlet feels the flow from only one neighbour
    stale_convection: bool = False  # natural convection changes only the ambient term
    restarts_from_blocks: bool = False  # with leakage, each row starts from block temperatures
    leakage_by_position: bool = False  # curves follow layer numbers; a 0 flag cuts all power
    early_stops: bool = False  # leakage and natural convection stop short of their fixed point


def _original(**defects: bool) -> Rules:
    return Rules(
        coarse_mixing=True,
        cold_gaps=True,
        exact_contacts=True,
        square_ducts=True,
        early_stops=True,
        stale_convection=True,
        **defects,
    )


_HOTSPOT_7 = {"swapped_axes": True, "half_layer_links": True}
RULES: dict[str, Rules] = {
    "hotspot7": _original(**_HOTSPOT_7, one_way_solder_rim=True),
    "hotspot7-superlu": _original(**_HOTSPOT_7, backward_euler=True, single_outlet_feed=True),
    "comet": _original(
        neighbour_resistance=True,
        one_way_solder_rim=True,
        restarts_from_blocks=True,
        leakage_by_position=True,
    ),
}


def rules_for(match: str | None) -> Rules:
    """The rules that reproduce the program `match`, or the defect-free ones."""
    if match is None:
        return Rules()
    if match not in RULES:
        raise SettingError(unknown_name("program to match", match, RULES))
    return RULES[match]
