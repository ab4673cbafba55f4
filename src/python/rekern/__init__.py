"""Records PyTorch code into a rekern trace, and reads traces.

    with rekern.record("cell.rekern"):
        loss = model(batch)

    with rekern.open("cell.rekern") as trace:
        print(trace[3].name, trace[3].outputs[0].numpy())

A whole script needs none of this: `rekern record -- python train.py`.
"""

from __future__ import annotations

import contextlib
import os
from typing import Iterator

from ._library import Error
from ._reading import Step, Tensor, Trace

__all__ = ["Error", "Step", "Tensor", "Trace", "open", "record"]


def open(path: str | os.PathLike[str]) -> Trace:
    """Opens a trace for reading. Raises Error when that is not possible."""
    return Trace(path)


@contextlib.contextmanager
def record(path: str | os.PathLike[str], level: str = "full") -> Iterator[None]:
    """Records the ops of this thread, and of threads that it starts.

    `level` is "full" or "summary". The trace is also completed after an exception.
    Under `rekern record` or `rekern check` the ops go into that command's trace instead.
    """
    from . import _startup

    with _startup.recording_into(path, level):
        yield
