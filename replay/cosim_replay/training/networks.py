"""The two Q-networks. Both predict an embedding for each slot and compare it with a table."""

import math
from collections.abc import Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cosine_similarity, normalize

from cosim.arrays import Floats
from cosim.managers.qutm.controls import FREQUENCY_ACTIONS

HIDDEN = (64, 32, 16)
FRONT = 128  # the layer that the paper adds for more than 4 cores


class Shape(NamedTuple):
    cores: int
    state_width: int
    memory_actions: int
    embedding_width: int


class QNetwork(nn.Module):
    """States are (batch, rows, width), and actions (batch, cores + 1) with the memory's last."""

    def __init__(self, shape: Shape, hidden: tuple[int, ...], core_tables: int) -> None:
        super().__init__()
        self.shape, width = shape, shape.embedding_width
        self.hidden = nn.ModuleList(
            nn.Linear(*sizes) for sizes in pairwise((shape.state_width, *hidden))
        )
        self.head = nn.Linear(hidden[-1], (core_tables + 1) * width)
        self.value = nn.Linear(hidden[-1], 1)
        self.core_tables = nn.Parameter(0.01 * torch.randn(core_tables, FREQUENCY_ACTIONS, width))
        self.memory_table = nn.Parameter(0.01 * torch.randn(shape.memory_actions, width))
        self.activation = torch.tanh  # a deployed policy has a piecewise linear one

    def scores(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Of each core's frequencies, (batch, cores, 16), and of the memory's actions."""
        raise NotImplementedError

    def best_value(self, state: Tensor) -> Tensor:
        """The maximum of Q over all actions."""
        raise NotImplementedError

    def judge(
        self, state: Tensor, actions: Tensor, swept_core: int | None
    ) -> tuple[Tensor, Tensor]:
        """Q, and the cosine of the predicted embedding with the one that it should approach."""
        raise NotImplementedError

    def inherit(self, weights: Mapping[str, Tensor]) -> None:
        """Take what carries over from a network for this or another number of cores."""
        raise NotImplementedError

    def features(self, first_sums: Tensor) -> Tensor:
        """The last hidden layer, from the first one's weighted sums."""
        values = self.activation(first_sums)
        for layer in list(self.hidden)[1:]:
            values = self.activation(layer(values))
        return values

    def propose(self, state: Tensor) -> Tensor:
        return self.best(self.features(self.hidden[0](state)))

    def best(self, features: Tensor) -> Tensor:
        cores, memory = self.scores(features)
        return torch.cat([cores.argmax(2), memory.argmax(1, keepdim=True)], dim=1)

    def weights(self) -> dict[str, Floats]:
        return {name: np.array(value.cpu().numpy()) for name, value in self.state_dict().items()}


class PaperNetwork(QNetwork):
    """Figure 9: the state and the action's embedding go in, Q and an embedding come out.

    The embedding is predicted with zeros in place of an action, which it could otherwise echo.
    """

    def __init__(self, shape: Shape) -> None:
        hidden = (FRONT, *HIDDEN) if shape.cores > 4 else HIDDEN
        super().__init__(shape, hidden, core_tables=shape.cores)
        self.action_input = nn.Linear(self.head.out_features, hidden[0], bias=False)

    def embed(self, actions: Tensor) -> Tensor:
        """(batch, slots, embedding width)."""
        cores = torch.arange(self.shape.cores, device=actions.device)
        return torch.cat(
            [self.core_tables[cores, actions[:, :-1]], self.memory_table[actions[:, -1:]]], dim=1
        )

    def _predict(self, features: Tensor) -> Tensor:
        return torch.unflatten(self.head(features.flatten(1)), 1, (self.shape.cores + 1, -1))

    def _q(self, first_sums: Tensor) -> Tensor:
        return torch.squeeze(self.value(self.features(first_sums)), -1)

    def _sums(self, state_sums: Tensor, actions: Tensor) -> Tensor:
        return state_sums + self.embed(actions).flatten(1) @ self.action_input.weight.T

    def scores(self, features: Tensor) -> tuple[Tensor, Tensor]:
        predicted = self._predict(features)
        cores = torch.einsum("bce,cfe->bcf", predicted[:, :-1], normalize(self.core_tables, dim=2))
        return cores, predicted[:, -1] @ normalize(self.memory_table, dim=1).T

    def best_value(self, state: Tensor) -> Tensor:
        return self._q(self._sums(self.hidden[0](state[:, 0]), self.propose(state)))

    def judge(
        self, state: Tensor, actions: Tensor, swept_core: int | None
    ) -> tuple[Tensor, Tensor]:
        state_sums = self.hidden[0](state[:, 0])
        q, features = self._q(self._sums(state_sums, actions)), self.features(state_sums)
        slots = slice(None) if swept_core is None else [swept_core, -1]
        with torch.no_grad():
            if swept_core is not None:
                actions = self._refine(state_sums, self.best(features), [swept_core, -1])
            aims = self.embed(actions)
        predicted = self._predict(features)
        return q, cosine_similarity(predicted[:, slots], aims[:, slots], dim=2).mean(1)

    def _refine(self, state_sums: Tensor, actions: Tensor, slots: list[int]) -> Tensor:
        """Try every choice in each of `slots` in turn, and keep the one of highest Q."""
        sums = self._sums(state_sums, actions)
        inputs = self.action_input.weight.view(sums.shape[1], self.shape.cores + 1, -1)
        for slot in slots:
            table = self.memory_table if slot == -1 else self.core_tables[slot]
            effects = table @ inputs[:, slot].T
            without = sums - effects[actions[:, slot]]
            actions[:, slot] = self._q(without[:, None] + effects).argmax(1)
            sums = without + effects[actions[:, slot]]
        return actions

    def inherit(self, weights: Mapping[str, Tensor]) -> None:
        """The later layers and the tables carry over, with the cores' parts tiled."""
        own = self.state_dict()
        old_cores, width = len(weights["core_tables"]), self.shape.embedding_width
        if old_cores == self.shape.cores and weights.keys() == own.keys():
            fitting = {name: old for name, old in weights.items() if old.shape == own[name].shape}
            self.load_state_dict(own | fitting)
            return
        tiles = [core % old_cores for core in range(self.shape.cores)]
        kept = {name: weights[name] for name in ("value.weight", "value.bias", "memory_table")}
        kept["core_tables"] = weights["core_tables"][tiles]
        old_layers = sum(name.startswith("hidden") for name in weights) // 2
        for part in ("weight", "bias"):
            slots = torch.unflatten(weights[f"head.{part}"], 0, (-1, width))
            kept[f"head.{part}"] = slots[[*tiles, -1]].flatten(0, 1)
            for back in (1, 2):
                old = weights[f"hidden.{old_layers - back}.{part}"]
                kept[f"hidden.{len(self.hidden) - back}.{part}"] = old
        self.load_state_dict(own | kept)


class ExtendedNetwork(QNetwork):
    """One network serves each core's row, and Q is a value less what each slot's choice loses.

    Since the slots add up, the best action and its Q are exact, and need no second loss.
    """

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape, HIDDEN, core_tables=1)
        # Both kinds of choice are ordered, so neighbours start with similar embeddings.
        for table in (self.core_tables.data[0], self.memory_table.data):
            waves = torch.arange(1, shape.embedding_width + 1)
            places = torch.linspace(0, math.pi, len(table))[:, None]
            table.copy_(0.3 * torch.cos(places * waves) / waves**2)

    def scores(self, features: Tensor) -> tuple[Tensor, Tensor]:
        width = self.shape.embedding_width
        weight, bias = self.head.weight, self.head.bias
        table = self.core_tables[0]
        cores = nn.functional.linear(features, table @ weight[:width], table @ bias[:width])
        return cores, self.head(features.mean(1))[:, width:] @ self.memory_table.T

    def best_value(self, state: Tensor) -> Tensor:
        return torch.squeeze(self.value(self.features(self.hidden[0](state)).mean(1)), 1)

    def judge(
        self, state: Tensor, actions: Tensor, swept_core: int | None
    ) -> tuple[Tensor, Tensor]:
        features = self.features(self.hidden[0](state))
        cores, memory = self.scores(features)
        cores_lose = cores.amax(2) - cores.gather(2, actions[:, :-1, None]).squeeze(2)
        memory_loses = memory.amax(1) - memory.gather(1, actions[:, -1:]).squeeze(1)
        q = self.value(features.mean(1)).squeeze(1) - cores_lose.mean(1) - memory_loses
        return q, torch.ones_like(q)

    def inherit(self, weights: Mapping[str, Tensor]) -> None:
        self.load_state_dict(weights)
