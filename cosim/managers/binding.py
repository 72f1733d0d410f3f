"""Managers that bind their kernels to an observation once, since its arrays are reused."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

from cosim.managers.api import Decision, Manager, Observation, Setup

View = TypeVar("View", bound=NamedTuple)


def view(kind: type[View], seen: Observation) -> View:
    """The fields of an observation that `kind` names, in a form that a kernel takes."""
    return kind._make(getattr(seen, name) for name in kind._fields)


class Bound(Manager):
    """Subclasses write `bound_to`, and call this `start` from their own."""

    _decision: Decision

    def start(self, setup: Setup) -> None:
        self._seen: Observation | None = None

    def bound_to(self, seen: Observation) -> Callable[[], object]:
        """What brings `_decision` up to date with whatever `seen` holds at the time."""
        raise NotImplementedError("a bound manager must define bound_to(self, seen)")

    def decide(self, seen: Observation) -> Decision:
        if seen is not self._seen:
            self._update, self._seen = self.bound_to(seen), seen
        self._update()
        return self._decision
