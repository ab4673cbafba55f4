"""Switches the recording of PyTorch on and off."""

from __future__ import annotations

import atexit
import functools
import os
import sys
import threading
import time
from typing import Any

import torch

from .._library import OFF, encode, lib
from . import compiled, extensions, iterations, methods, stack, steps

_is_on = False
# The program's running threads that were given the mode.
_followed: set[int] = set()
_PATIENCE_SECONDS = 1


def _count_holders() -> int:
    """The references to the mode, but for those of the stacks that we pushed it on."""
    from .mode import MODE

    return sys.getrefcount(MODE) - len(_followed) - stack.has_own()


def _await_autograd(usual_holders: int) -> None:
    """Autograd's threads let go of the mode only after backward() has returned.

    That takes the GIL, and a thread that asks for it once Python shuts down aborts the process.
    """
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while _count_holders() > usual_holders and time.monotonic() < deadline:
        time.sleep(0.001)


def _enter_mode() -> None:
    from .mode import MODE

    stack.push(MODE)


def _follow_threads() -> None:
    """A mode belongs to one thread. Only autograd's own threads inherit it."""
    thread_class: Any = threading.Thread
    run_thread = thread_class._bootstrap_inner

    @functools.wraps(run_thread)
    def run_recorded(thread: Any) -> None:
        target = getattr(getattr(thread, "_target", None), "__name__", "")
        if _is_on and target != "_pin_memory_loop":
            _enter_mode()
            _followed.add(id(thread))
        try:
            run_thread(thread)
        finally:
            stack.remove_own()
            _followed.discard(id(thread))

    thread_class._bootstrap_inner = run_recorded


def _after_iteration() -> None:
    """Beyond the window of iterations the program gets its full speed back."""
    if lib.rekern_state() == OFF:
        stack.remove_own()


def _is_launcher() -> bool:
    with open("/proc/self/cmdline", "rb") as file:
        words = [os.path.basename(word) for word in file.read().split(b"\0")[:3]]
    return any(word == b"torchrun" or word.startswith(b"torch.distributed.") for word in words)


def _admit_blindness() -> None:
    reason = (
        f"PyTorch {torch.__version__} has no dispatch modes, so its ops are not recorded. "
        "They are from 1.13 on"
    )
    if not _is_launcher():
        steps.report_settings()
        lib.rekern_gap(b"PyTorch", encode(reason))


@functools.lru_cache(maxsize=None)
def _install() -> None:
    extensions.watch_extensions()
    iterations.watch_optimizers()
    iterations.counter.after_iteration = _after_iteration
    os.register_at_fork(after_in_child=steps.restart)
    atexit.register(stop)
    if stack.HAS_MODES:
        compiled.watch_compiler()
        _follow_threads()
        methods.wrap_methods()
        atexit.register(_await_autograd, _count_holders())


def start() -> None:
    global _is_on
    _install()
    steps.restart()
    iterations.counter.restart()
    _is_on = True
    if stack.HAS_MODES:
        _enter_mode()
    else:
        _admit_blindness()


def stop() -> None:
    global _is_on
    if _is_on and steps.has_begun():
        steps.report_settings()
    _is_on = False
    stack.remove_own()
