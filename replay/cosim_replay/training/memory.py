"""Prioritised experience replay."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

LEAST_PRIORITY = 1e-3  # the paper's η


class Transitions(NamedTuple):
    state: Tensor  # (count, rows, width)
    actions: Tensor  # (count, slots)
    reward: Tensor
    next_state: Tensor
    terminal: Tensor


class ReplayMemory(nn.Module):
    """A ring of transitions. It is a module so that it moves to a device and saves like one."""

    priority: Tensor  # raised to the exponent
    stored: Tensor  # how many ever were

    def __init__(
        self, capacity: int, state_shape: tuple[int, ...], slots: int, exponent: float
    ) -> None:
        super().__init__()
        self.exponent = exponent
        empty = Transitions(
            state=torch.zeros(capacity, *state_shape, dtype=torch.half),
            actions=torch.zeros(capacity, slots, dtype=torch.long),
            reward=torch.zeros(capacity),
            next_state=torch.zeros(capacity, *state_shape, dtype=torch.half),
            terminal=torch.zeros(capacity),
        )
        for name, column in empty._asdict().items():
            self.register_buffer(name, column)
        self.register_buffer("priority", torch.zeros(capacity, dtype=torch.double))
        self.register_buffer("stored", torch.tensor(0))

    def __len__(self) -> int:
        return min(int(self.stored), len(self.priority))

    @property
    def _columns(self) -> list[Tensor]:
        return [getattr(self, name) for name in Transitions._fields]

    def add(self, new: Transitions) -> None:
        """New transitions get the highest priority, so that they are soon replayed."""
        count = len(new.reward)
        places = (self.stored + torch.arange(count, device=self.stored.device)) % len(self.priority)
        for column, values in zip(self._columns, new, strict=True):
            column[places] = values.to(column.dtype)
        self.priority[places] = self.priority.amax().clamp(min=LEAST_PRIORITY)
        self.stored += count

    def sample(self, uniform: Tensor) -> tuple[Tensor, Transitions]:
        """For each number in [0, 1), a place drawn in proportion to priority, and what it holds."""
        totals = self.priority[: len(self)].cumsum(0)
        places = torch.searchsorted(totals, uniform * totals[-1])
        drawn = Transitions(*(column.index_select(0, places) for column in self._columns))
        return places, drawn._replace(
            state=drawn.state.float(), next_state=drawn.next_state.float()
        )

    def reprioritise(self, places: Tensor, priority: Tensor) -> None:
        self.priority[places] = (priority.double() + LEAST_PRIORITY) ** self.exponent
