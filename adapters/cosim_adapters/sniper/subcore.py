"""HotSniper's units of a core, and the order in which its power log holds them."""

import numpy as np

from cosim.arrays import Floats

# The order of a core's values, whatever the header says, and what each unit of the stock core
# draws when idle at 1.4 V.
UNIT_IDLE_W = {
    "FPU": 0.44026, "RBB": 0.00827, "REN": 0.00353, "MMU": 0.00563, "Other": 0.1151,
    "IW": 0.01607, "FPIW": 0.00338, "ROB": 0.00217, "IRF": 0.00061, "FPRF": 0.00043,
    "CALU": 0.286, "IALU": 0.16149, "BTB": 0.00948, "BP": 0.00224, "LQ": 0.00174,
    "SQ": 0.00236, "DC": 0.07153, "ID": 0.027, "IB": 0.00015, "IC": 0.04166, "L2": 0.09983,
}  # fmt: skip
_STOCK_IDLE_V = 1.4


def stock_idle_w() -> Floats:
    """What each unit draws when idle, at 1 V."""
    return np.array([watts / _STOCK_IDLE_V**2 for watts in UNIT_IDLE_W.values()])


def _value_order(names: tuple[str, ...]) -> tuple[str, ...] | None:
    """None unless `names` are exactly the units of some cores, with or without an L3."""
    cache = ("L3",) * ("L3" in map(str.upper, names))
    cores = (len(names) - len(cache)) // len(UNIT_IDLE_W)
    order = (*cache, *(f"C_{core}_{unit}" for core in range(cores) for unit in UNIT_IDLE_W))
    return order if sorted(map(str.upper, order)) == sorted(map(str.upper, names)) else None


def relabel(names: tuple[str, ...]) -> tuple[str, ...]:
    """A sub-core power log's header as it should have been; any other header as it is."""
    return _value_order(names) or names


def in_value_order(names: tuple[str, ...]) -> list[int]:
    """The columns of a rightly labelled trace, in the order of HotSniper's values."""
    if not (order := _value_order(names)):
        return list(range(len(names)))
    position = {name.upper(): column for column, name in enumerate(names)}
    return [position[name.upper()] for name in order]
