"""Gymnasium environments on the closed loop. Importing this package registers `Cosim-v0`."""

import gymnasium

gymnasium.register(
    "Cosim-v0",
    entry_point="cosim_replay.gym.envs:ThermalEnv",
    vector_entry_point="cosim_replay.gym.envs:ThermalVectorEnv",
)
