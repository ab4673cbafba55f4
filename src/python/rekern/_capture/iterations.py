"""Counts iterations by the steps of the optimizers."""

from __future__ import annotations

import functools
import weakref
from typing import Any, Callable

import torch

from .._library import lib
from .places import optimizing


class Counter:
    """An iteration ends when each optimizer that is in use has made a step."""

    def __init__(self) -> None:
        self.number = 0
        self.in_use: weakref.WeakSet[Any] = weakref.WeakSet()
        self.stepped: weakref.WeakSet[Any] = weakref.WeakSet()
        self.after_iteration: Callable[[], None] = lambda: None

    def restart(self) -> None:
        self.number = 0
        self.stepped.clear()

    def _advance(self) -> None:
        self.number += 1
        self.stepped.clear()
        lib.rekern_iteration(self.number)
        self.after_iteration()

    def before_step(self, optimizer: Any) -> None:
        if optimizer in self.stepped:
            # Those that were waited for turn out to be idle.
            self.in_use = weakref.WeakSet(self.stepped)
            self._advance()

    def after_step(self, optimizer: Any, is_inner: bool) -> None:
        if is_inner:
            # It is inside another, or its own class calls the step of a base class.
            self.in_use.discard(optimizer)
            return
        self.stepped.add(optimizer)
        self.in_use.add(optimizer)
        if self.stepped >= self.in_use:
            self._advance()


counter = Counter()


def _wrap_step(kind: Any) -> None:
    """PyTorch 1 has no hooks, and later ones are not called after an exception."""
    step = kind.step
    if getattr(step, "is_counted", False):
        return

    @functools.wraps(step)
    def counted_step(optimizer: Any, *args: Any, **kwargs: Any) -> Any:
        depth = getattr(optimizing, "depth", 0)
        if not depth:
            counter.before_step(optimizer)
        optimizing.depth = depth + 1
        try:
            result = step(optimizer, *args, **kwargs)
        finally:
            optimizing.depth = depth
        counter.after_step(optimizer, is_inner=depth > 0)
        return result

    counted_step.is_counted = True  # type: ignore[attr-defined]
    kind.step = counted_step


def _wrap_steps(kind: Any) -> None:
    if kind is not torch.optim.Optimizer and "step" in vars(kind):
        _wrap_step(kind)
    for subclass in kind.__subclasses__():
        _wrap_steps(subclass)


def watch_optimizers() -> None:
    construct = torch.optim.Optimizer.__init__

    @functools.wraps(construct)
    def construct_and_note(optimizer: Any, *args: Any, **kwargs: Any) -> None:
        construct(optimizer, *args, **kwargs)
        counter.in_use.add(optimizer)
        _wrap_step(type(optimizer))

    torch.optim.Optimizer.__init__ = construct_and_note
    _wrap_steps(torch.optim.Optimizer)
