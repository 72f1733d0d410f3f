"""HotSpot's package model: the sink's resistance to the air, from its fins and its fan."""

from dataclasses import dataclass
from math import ceil, log, sqrt, tanh

from cosim.errors import InputError

_PI = 3.1416  # as in the original, whose correlations are far rougher than this
_PRANDTL = 0.73
_AIR_W_MK = 0.028
_AIR_S_M2 = 1.059 / 2e-5  # density over dynamic viscosity
_BUOYANCY = 9.8 * 0.003 / 1.9e-5**2  # gravity × expansion / kinematic viscosity²
_RADIATION_W_M2K4 = 0.95 * 5.67e-8
_TURBULENT_REYNOLDS = 3500
LEAST_RISE_K = 0.01  # still air needs some warmth to move at all


@dataclass(frozen=True)
class Cooler:
    """Fins or pins on a square sink. `gap_m` is the free distance between two of them."""

    pins: bool = False
    height_m: float = 0.03
    thickness_m: float = 0.001  # a fin's width or a pin's diameter
    gap_m: float = 0.002

    def count(self, side_m: float) -> int:
        in_a_row = (side_m - self.thickness_m) / (self.thickness_m + self.gap_m)
        count = ceil((max(in_a_row, 0) ** 2 if self.pins else in_a_row) - 0.5)
        if count < 2:
            raise InputError(f"fewer than two fins or pins fit on a sink of {side_m:g} m")
        return count

    def area_m2(self, side_m: float) -> float:
        girth_m = _PI * self.thickness_m if self.pins else 2 * side_m
        return side_m**2 + self.count(side_m) * girth_m * self.height_m


@dataclass(frozen=True)
class Fan:
    radius_m: float = 0.03
    motor_radius_m: float = 0.01
    rpm: float = 1000.0

    @property
    def flow_m3_s(self) -> float:
        if self.radius_m <= self.motor_radius_m:
            raise InputError("fan_radius must be larger than motor_radius")
        blade_m = sqrt(self.radius_m**2 - self.motor_radius_m**2)
        return _PI * blade_m / 2 * sqrt(0.105 * self.rpm * (self.motor_radius_m + blade_m) ** 3)


def natural_k_w(cooler: Cooler, side_m: float, sink_k: float, ambient_k: float) -> float:
    """Still air and radiation."""
    rise_k = abs(sink_k - ambient_k) or LEAST_RISE_K
    elenbaas = _BUOYANCY * rise_k * cooler.gap_m**4 * _PRANDTL / side_m
    film_w_m2k = _AIR_W_MK / cooler.gap_m / sqrt(576 / elenbaas**2 + 2.873 / sqrt(elenbaas))
    radiated_w_m2k = _RADIATION_W_M2K4 * (sink_k**2 + ambient_k**2) * (sink_k + ambient_k)
    return 1 / (cooler.area_m2(side_m) * (film_w_m2k + radiated_w_m2k))


def impinging_k_w(cooler: Cooler, pins: Cooler, fan: Fan, side_m: float) -> float:
    """A fan above the sink. Whatever the sink, the air passes between `pins`."""
    diameter_m, area_m2 = 2 * side_m / sqrt(_PI), cooler.area_m2(side_m)
    open_m2 = side_m**2 - pins.count(side_m) * _PI * pins.thickness_m**2 / 4
    reynolds = _AIR_S_M2 * fan.flow_m3_s / open_m2 * diameter_m
    nusselt: float = 1.92 * reynolds**0.716 * _PRANDTL**0.4 * (area_m2 / side_m**2) ** -0.698
    return diameter_m / (nusselt * _AIR_W_MK * area_m2)


def across_pins_k_w(pins: Cooler, channel_m: float, fan: Fan, side_m: float) -> float:
    """A fan beside a sink of pins. `channel_m` sets the hydraulic diameter."""
    gaps = sqrt(pins.count(side_m)) - 1
    speed_m_s = fan.flow_m3_s / (gaps * pins.gap_m * pins.height_m)
    reynolds = _AIR_S_M2 * speed_m_s * _hydraulic_m(channel_m, side_m)
    bank: float = 0.8 + 0.8333 * sqrt(gaps) / (1 + 0.03 * gaps**2) ** 0.25
    nusselt: float = 0.4 + 0.9 * (0.75 * bank * sqrt(reynolds) + 0.001 * reynolds) * _PRANDTL**0.33
    return pins.thickness_m / (nusselt * _AIR_W_MK * pins.area_m2(side_m))


def along_fins_k_w(fins: Cooler, fan: Fan, side_m: float, conductivity_w_mk: float) -> float:
    """A fan beside a sink of fins."""
    count, diameter_m = fins.count(side_m), _hydraulic_m(fins.gap_m, side_m)
    speed_m_s = fan.flow_m3_s / ((count - 1) * fins.gap_m * fins.height_m)
    reynolds = _AIR_S_M2 * speed_m_s * diameter_m
    film_w_m2k: float
    if reynolds <= _TURBULENT_REYNOLDS:
        channel = _AIR_S_M2 * speed_m_s * fins.gap_m**2 / side_m
        developed = channel * _PRANDTL / 2
        developing = 0.664 * sqrt(channel) * _PRANDTL**0.33 * sqrt(1 + 3.65 / sqrt(channel))
        film_w_m2k = _AIR_W_MK / fins.gap_m * (developed**-3 + developing**-3) ** -0.33
    else:
        friction = 1 / (8 * (0.79 * log(reynolds) - 1.64) ** 2)
        film_w_m2k = _AIR_W_MK / diameter_m * reynolds * _PRANDTL**0.33 * friction
    fin = side_m * sqrt(2 * film_w_m2k / (conductivity_w_mk * fins.thickness_m))
    return float(1 / (film_w_m2k * count * side_m * (fins.gap_m + 2 * side_m * tanh(fin) / fin)))


def _hydraulic_m(width_m: float, height_m: float) -> float:
    return 2 * width_m * height_m / (width_m + height_m)
