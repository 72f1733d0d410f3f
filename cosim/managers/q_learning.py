"""Tabular agents that learn while they act, by one-step Q-learning (Watkins and Dayan, 1992):

Q(s, a) += α·(r + γ·max Q(s', ·) − Q(s, a))
"""

import math
from typing import NamedTuple

import numpy as np

from cosim.arrays import Bools, Floats, Ints, Records
from cosim.jit import tight_kernel

NO_ACTION = -1

_AGENT = np.dtype(
    [
        ("table", "i8"),
        ("state", "i8"),
        ("action", "i8"),  # awaiting its reward, or NO_ACTION
        ("cost", "f8"),  # when it was taken
        ("random", "u8"),  # the state of the agent's own generator
    ]
)


class Team(NamedTuple):
    """Agents of one kind, in each run of a batch."""

    agents: Records  # (runs, agents)
    values: Floats  # (runs, tables, states, actions)
    allowed: Bools  # (actions,): for the choice in hand

    @classmethod
    def of(cls, seeds: Ints, kind: int, tables: Ints, states: int, actions: int) -> "Team":
        """An agent for each entry of `tables`. Each `kind` draws numbers of its own."""
        agents = np.zeros((len(seeds), len(tables)), _AGENT)
        agents["table"], agents["action"] = tables, NO_ACTION
        for run, seed in enumerate(seeds.tolist()):
            sequence = np.random.SeedSequence([seed, kind])
            agents["random"][run] = sequence.generate_state(len(tables), np.uint64)
        values = np.zeros((len(seeds), tables.max(initial=-1) + 1, states, actions))
        return cls(agents, values, np.ones(actions, np.bool_))


@tight_kernel
def respond(given: Records, team: Team, run: int, number: int, state: int, cost: float) -> int:
    """Reward an agent's last action by the relative fall in `cost`, and choose its next.

    The fall is a logarithm, so that a change and its undoing add up to nothing.
    """
    agent = team.agents[run, number]
    if agent.action != NO_ACTION:
        learn(given, team, run, number, state, math.log(agent.cost / cost))
    action = _best(team.values[run, agent.table, state], team.allowed)
    if _uniform(agent) < given.epsilon:
        action = int(_uniform(agent) * len(team.allowed))
        while not team.allowed[action]:
            action = int(_uniform(agent) * len(team.allowed))
    agent.state, agent.action, agent.cost = state, action, cost
    return action


@tight_kernel
def learn(given: Records, team: Team, run: int, number: int, state: int, reward: float) -> None:
    """Settle an agent's pending action, which led to `state`."""
    agent = team.agents[run, number]
    if agent.action != NO_ACTION:
        table = team.values[run, agent.table]
        target = reward + given.gamma * table[state, _best(table[state], team.allowed)]
        table[agent.state, agent.action] += given.alpha * (
            target - table[agent.state, agent.action]
        )
        agent.action = NO_ACTION


@tight_kernel
def _best(values: Floats, allowed: Bools) -> int:
    """Action 0 is always allowed, and wins ties."""
    best = 0
    for action in range(1, len(values)):
        if allowed[action] and values[action] > values[best]:
            best = action
    return best


@tight_kernel
def _uniform(agent: Records) -> float:
    """From 0 up to 1, by Knuth's 64-bit linear congruential generator."""
    agent.random = agent.random * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return float(agent.random >> np.uint64(11)) / 2.0**53
