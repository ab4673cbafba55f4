"""The methods of Tensor that a dispatch mode does not see, or breaks."""

from __future__ import annotations

import functools
from typing import Any, Callable

import torch

from .._library import TO_HOST
from . import compiled, stack, steps

Method = Callable[..., Any]


def _noting(method: Method) -> Method:
    """It hands values to the program without calling an operator."""

    def noted(tensor: Any, *args: Any, **kwargs: Any) -> Any:
        if type(tensor) is torch.Tensor and not steps.is_loader_worker():
            steps.note(TO_HOST, [("in[0]", tensor)])
        return method(tensor, *args, **kwargs)

    return noted


def _unseen(method: Method) -> Method:
    """A tensor that has passed through a mode cannot become one of a subclass any more."""

    def unseen(first: Any, *args: Any, **kwargs: Any) -> Any:
        if first is torch.Tensor:
            return method(first, *args, **kwargs)
        with stack.unseen():
            return method(first, *args, **kwargs)

    return unseen


_WRAPPERS = {"numpy": _noting, "tolist": _noting, "as_subclass": _unseen, "__new__": _unseen}


def _unwrap_readers(disable: object) -> None:
    """Dynamo knows these by their identity."""
    del torch.Tensor.numpy, torch.Tensor.tolist


def wrap_methods() -> None:
    for name, wrap in _WRAPPERS.items():
        method = getattr(torch.Tensor, name)
        wrapper = functools.wraps(method)(wrap(method))
        # For pickle, which looks a function up by these.
        wrapper.__module__, wrapper.__qualname__ = "torch", f"Tensor.{name}"
        setattr(torch.Tensor, name, staticmethod(wrapper) if name == "__new__" else wrapper)
    compiled.on_first_use(_unwrap_readers)
