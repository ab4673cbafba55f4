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

    def before_step(self, optimizer: Any, *arguments: Any) -> None:
        optimizing.depth = getattr(optimizing, "depth", 0) + 1
        if optimizer in self.stepped:
            # Those that were waited for turn out to be idle.
            self.in_use = weakref.WeakSet(self.stepped)
            self._advance()

    def after_step(self, optimizer: Any, *arguments: Any) -> None:
        optimizing.depth = max(getattr(optimizing, "depth", 0) - 1, 0)
        if optimizing.depth:
            # It is inside another, or its own class calls the step of a base class.
            self.in_use.discard(optimizer)
            return
        self.stepped.add(optimizer)
        self.in_use.add(optimizer)
        if self.stepped >= self.in_use:
            self._advance()


counter = Counter()


def _wrap_step(kind: Any) -> None:
    """For PyTorch 1, which has no hooks."""
    step = kind.step
    if getattr(step, "is_counted", False):
        return

    @functools.wraps(step)
    def counted_step(optimizer: Any, *args: Any, **kwargs: Any) -> Any:
        counter.before_step(optimizer)
        try:
            return step(optimizer, *args, **kwargs)
        finally:
            counter.after_step(optimizer)

    counted_step.is_counted = True  # type: ignore[attr-defined]
    kind.step = counted_step


def watch_optimizers() -> None:
    import importlib

    module = importlib.import_module("torch.optim.optimizer")
    has_hooks = hasattr(module, "register_optimizer_step_post_hook")
    construct = torch.optim.Optimizer.__init__

    @functools.wraps(construct)
    def construct_and_note(optimizer: Any, *args: Any, **kwargs: Any) -> None:
        construct(optimizer, *args, **kwargs)
        counter.in_use.add(optimizer)
        if not has_hooks:
            _wrap_step(type(optimizer))

    torch.optim.Optimizer.__init__ = construct_and_note
    if has_hooks:
        module.register_optimizer_step_pre_hook(counter.before_step)
        module.register_optimizer_step_post_hook(counter.after_step)
