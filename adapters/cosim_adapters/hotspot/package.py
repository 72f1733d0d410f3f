"""The package model's own configuration file, which replaces `r_convec`."""

from contextlib import suppress
from dataclasses import replace

from cosim.errors import InputError
from cosim.thermal.convection import (
    LEAST_RISE_K,
    Cooler,
    Fan,
    across_pins_k_w,
    along_fins_k_w,
    impinging_k_w,
)
from cosim.thermal.stack import Stack
from cosim_adapters.files import blamed
from cosim_adapters.hotspot.options import Options, table_of

_DEFAULTS = table_of("""
    natural_convec=0 flow_type=0 sink_type=0 fin_height=0.03 fin_width=0.001 channel_width=0.002
    pin_height=0.02 pin_diam=0.002 pin_dist=0.005 fan_radius=0.03 motor_radius=0.01 rpm=1000
""")


def with_package_model(stack: Stack, options: Options) -> Stack:
    settings = Options(_DEFAULTS)
    if path := options.path("package_config_file"):
        settings.add_file(path)
        settings.note_unused()
    fins = Cooler(False, *map(settings.number, ("fin_height", "fin_width", "channel_width")))
    pins = Cooler(True, *map(settings.number, ("pin_height", "pin_diam", "pin_dist")))
    cooler = pins if settings.switch("sink_type") else fins
    if settings.switch("natural_convec"):
        stack = replace(stack, package=replace(stack.package, still_air=cooler))
        return stack.with_sink_at(stack.ambient_k + LEAST_RISE_K)

    radii_m = settings.number("fan_radius"), settings.number("motor_radius", zero_ok=True)
    fan, sink = Fan(*radii_m, settings.number("rpm")), stack.package.sink
    from_above = settings.switch("flow_type")
    with blamed(path), suppress(ArithmeticError):
        if from_above:
            resistance_k_w = impinging_k_w(cooler, pins, fan, sink.side_m)
        elif cooler.pins:
            resistance_k_w = across_pins_k_w(pins, fins.gap_m, fan, sink.side_m)
        else:
            resistance_k_w = along_fins_k_w(fins, fan, sink.side_m, sink.material.conductivity_w_mk)
        return replace(stack, package=replace(stack.package, convection_k_w=resistance_k_w))
    raise InputError("the fan and the sink give no finite resistance; check the units", path)
