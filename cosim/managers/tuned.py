"""The baselines' tuned parameters. `tools/benchmarks/baselines.py tune` writes this file."""

TUNED: dict[str, dict[str, dict[str, float | str]]] = {
    "coremem": {
        "3d-4core comet": {
            "margin_k": -0.5,
            "core_gap_k": 5.0,
            "trigger_k": 2.0,
            "window": 2,
            "step_k": 0.5,
            "step_share": 0.5,
            "unit": "bank",
        },
        "3d-4core 3qutm": {
            "margin_k": -0.5,
            "core_gap_k": 5.0,
            "trigger_k": 2.0,
            "window": 2,
            "step_k": 0.5,
            "step_share": 1.0,
            "unit": "bank",
        },
        "3d-16core comet": {
            "margin_k": 0.75,
            "core_gap_k": 5.0,
            "trigger_k": 4.0,
            "window": 1,
            "step_k": 2.0,
            "step_share": 0.125,
            "unit": "bank",
        },
        "3d-16core 3qutm": {
            "margin_k": 0.75,
            "core_gap_k": 2.5,
            "trigger_k": 8.0,
            "window": 1,
            "step_k": 2.0,
            "step_share": 1.0,
            "unit": "channel",
        },
    },
    "fastcool": {
        "3d-4core comet": {
            "margin_k": 0.0,
            "step_k": 0.25,
            "release_k": 0.0,
            "min_accesses_per_ms": 0.0,
            "max_delay": 100.0,
        },
        "3d-4core 3qutm": {
            "margin_k": -0.25,
            "step_k": 1.0,
            "release_k": 0.5,
            "min_accesses_per_ms": 0.0,
            "max_delay": 100.0,
        },
        "3d-16core comet": {
            "margin_k": 1.5,
            "step_k": 0.5,
            "release_k": 0.0,
            "min_accesses_per_ms": 16000.0,
            "max_delay": 100.0,
        },
        "3d-16core 3qutm": {
            "margin_k": 4.0,
            "step_k": 2.0,
            "release_k": 0.0,
            "min_accesses_per_ms": 0.0,
            "max_delay": 100.0,
        },
    },
    "tpava": {
        "3d-4core comet": {"base_margin_k": -1.0, "trip_k": 0.5, "release_k": 1.0, "step_levels": 8}
    },
    "dca-dvfs": {
        "3d-4core comet": {"margin_k": 1.5, "board_bias": 3.0},
        "3d-4core 3qutm": {"margin_k": 1.5, "board_bias": 3.0},
        "3d-16core comet": {"margin_k": 4.0, "board_bias": 3.0},
        "3d-16core 3qutm": {"margin_k": 6.0, "board_bias": 3.0},
    },
    "fbtm": {
        "3d-4core comet": {
            "sleep_share": 0.05,
            "board_bias": 3.0,
            "margin_k": 0.25,
            "cool_k": 4.0,
            "step_ghz": 0.2,
        },
        "3d-4core 3qutm": {
            "sleep_share": 0.5,
            "board_bias": 3.0,
            "margin_k": -0.25,
            "cool_k": 4.0,
            "step_ghz": 0.8,
        },
        "3d-16core comet": {
            "sleep_share": 0.5,
            "board_bias": 3.0,
            "margin_k": -0.25,
            "cool_k": 4.0,
            "step_ghz": 0.4,
        },
        "3d-16core 3qutm": {
            "sleep_share": 1.0,
            "board_bias": 3.0,
            "margin_k": 1.5,
            "cool_k": 8.0,
            "step_ghz": 0.8,
        },
    },
    "tsp": {"3d-4core comet": {"margin_k": 0.25}},
}
