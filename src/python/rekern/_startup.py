"""The two ways in which recording starts. Neither imports PyTorch before the program does."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
import warnings
from types import ModuleType
from typing import Any, Iterator

from . import _library
from ._imports import after_import
from ._library import check, encode, lib

_LEVELS = {"full": 0, "summary": 1}


def _start_in_torch(torch: ModuleType) -> None:
    """A fault of ours must not keep the program from running."""
    if not hasattr(torch, "_C"):
        return
    if torch.version.cuda and os.environ.get("REKERN_CPU_DEVICE"):
        # Its ops are to run on the processor, and not in the emulated GPU.
        os.environ["REKERN_CPU_DEVICE"] = "none"
    try:
        from ._capture import session

        session.start()
    except Exception as error:
        version = getattr(torch, "__version__", "")
        lib.rekern_gap(b"PyTorch", encode(f"the ops of PyTorch {version} are unseen: {error!r}"))


def _keep_cell_output(iostream: ModuleType) -> None:
    """What a notebook's cell prints goes to the notebook, and never reaches stdout."""
    write = iostream.OutStream.write
    unfinished: dict[int, str] = {}

    @functools.wraps(write)
    def write_and_keep(stream: Any, text: Any) -> Any:
        if isinstance(text, str):
            whole = unfinished.get(id(stream), "") + text.replace("\r", "\n")
            *lines, unfinished[id(stream)] = whole.split("\n")
            for line in lines:
                lib.rekern_output(encode(line))
        return write(stream, text)

    iostream.OutStream.write = write_and_keep


@functools.lru_cache(maxsize=None)
def watch_imports() -> None:
    """For a process that the rekern command has started."""
    if lib.rekern_state() != _library.OFF:
        after_import("torch", _start_in_torch)
        after_import("ipykernel.iostream", _keep_cell_output)


@contextlib.contextmanager
def recording_into(path: str | os.PathLike[str], level: str) -> Iterator[None]:
    if level not in _LEVELS:
        raise ValueError(f"level takes 'full' or 'summary', not {level!r}")
    import torch  # noqa: F401

    from ._capture import session

    code = lib.rekern_start(os.fsencode(path), _LEVELS[level])
    if code == _library.BUSY and watch_imports.cache_info().currsize:
        warnings.warn(f"{path} is not written, since the rekern command is recording", stacklevel=5)
        yield
        return
    check(code)
    try:
        session.start()
        yield
    finally:
        session.stop()
        check(lib.rekern_stop())


def run_command() -> None:
    """The `rekern` of a pip installation. Its operators run in this Python."""
    os.environ.setdefault("REKERN_PYTHON", sys.executable)
    program = os.path.join(os.path.dirname(_library.library_folder()), "bin", "rekern")
    os.execv(program, ["rekern", *sys.argv[1:]])
