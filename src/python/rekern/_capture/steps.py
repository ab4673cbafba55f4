"""One call of the program, between rekern_begin and rekern_end."""

from __future__ import annotations

import os
import sys
from typing import Any, Callable, List, Tuple

import torch

from .. import _settings
from .._library import IS_TIMING, OFF, RECORDING, COp, encode, first_line, lib
from . import places
from .tensors import Unreal, Unrecordable, describe_all

Tensors = List[Tuple[str, Any, int]]

_STEPS_PER_LOOK = 512
_CUDA_IS_BUILT = bool(torch.version.cuda)

_steps = 0
_reported: set[tuple[str, str]] = set()


class Work:
    """A call that becomes a step. Its methods are used only while steps are being kept."""

    __slots__ = ("arguments", "op")

    def __init__(self, op: COp, arguments: dict[str, Any]) -> None:
        self.op = op
        self.arguments = arguments

    def inputs(self) -> list[bytes]:
        """Also completes `op`."""
        raise NotImplementedError

    def outputs(self, result: Any) -> Tensors:
        raise NotImplementedError


def restart() -> None:
    global _steps
    _steps = 0
    _reported.clear()


def report_settings() -> None:
    if not _reported:
        lib.rekern_interpreter(os.fsencode(sys.executable or ""))
    for setting in _settings.current(places.packages).items():
        if setting not in _reported:
            _reported.add(setting)
            lib.rekern_setting(*map(encode, setting))


def has_begun() -> bool:
    return _steps > 0


def is_loader_worker() -> bool:
    """Their ops come in no fixed order. What they make reaches the trace as inputs."""
    worker = sys.modules.get("torch.utils.data._utils.worker")
    return worker is not None and worker._worker_info is not None


def _reason(error: Exception) -> bytes:
    known = isinstance(error, Unrecordable)
    return encode(str(error) if known else f"rekern could not read it: {error!r}")


def _is_capturing_graph() -> bool:
    if not _CUDA_IS_BUILT or not torch.cuda.is_initialized():
        return False
    return bool(getattr(torch.cuda, "is_current_stream_capturing", bool)())


def _prepare(work: Work) -> list[bytes]:
    global _steps
    op = work.op
    try:
        if not IS_TIMING:
            first = next(iter(work.arguments.values()), None)
            op.source, op.module, op.phase = places.here(first)
        if _steps % _STEPS_PER_LOOK == 0:
            report_settings()
        _steps += 1
        if not IS_TIMING and _is_capturing_graph():
            raise Unrecordable("it went into a CUDA graph; record with graphs turned off")
        return work.inputs()
    except Unreal:
        raise
    except Exception as error:
        op.gap = _reason(error)
        return []


def _finish(work: Work, result: Any) -> None:
    try:
        outputs = work.outputs(result)
        described, count = describe_all(outputs)
    except Unreal:
        lib.rekern_end(None, 0)
    except Exception as error:
        lib.rekern_abandon(_reason(error))
    except BaseException as error:
        _fail(error)
        raise
    else:
        lib.rekern_end(described, count)


def _fail(error: BaseException) -> None:
    if isinstance(error, Exception):
        lib.rekern_fail(encode(first_line(error)))
    else:
        lib.rekern_abandon(b"it was interrupted")


def run(work: Work, function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
    """Makes the call whatever happens. What cannot be recorded becomes a gap."""
    state = lib.rekern_state()
    inputs: list[bytes] = []
    try:
        if state == RECORDING:
            inputs = _prepare(work)
        else:
            work.op.gap = b"another thread opened the window of steps as it began"
    except Unreal:
        state = OFF
    if state == OFF:
        return function(*args, **kwargs)
    state = lib.rekern_begin(work.op, b"".join(inputs), len(inputs))
    try:
        result = function(*args, **kwargs)
    except BaseException as error:
        _fail(error)
        raise
    if state == RECORDING:
        _finish(work, result)
    else:
        lib.rekern_end(None, 0)
    return result


def note(kind: int, tensors: Any) -> None:
    """`tensors` yields names and tensors. A note that cannot be made is left out."""
    if IS_TIMING or lib.rekern_state() != RECORDING:
        return
    try:
        lib.rekern_note(kind, *describe_all((name, tensor, 0) for name, tensor in tensors))
    except (Unreal, Unrecordable, RuntimeError):
        return
