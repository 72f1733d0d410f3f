"""3QUTM: one Q-network sets core frequencies and bank modes (Shen et al., ACM TECS 22(5s), 2023).

This package holds all that a trained policy needs to run; `cosim_replay.training` trains one.
"""
