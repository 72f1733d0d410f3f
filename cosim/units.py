"""Constants that convert between units."""

ZERO_C_K = 273.15
