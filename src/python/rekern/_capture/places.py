"""Where an op is: its source line, its module and its phase.

All of this is read off the call stack. Hooks on modules would take PyTorch off its fast paths, and
torch.compile would trace into them.
"""

from __future__ import annotations

import os
import sys
import threading
import weakref
from types import CodeType, FrameType
from typing import Any, Tuple

import torch

from .._library import BACKWARD, FORWARD, OPTIMIZER, encode

# The source, the module and the phase.
Place = Tuple[bytes, bytes, int]

TORCH_FOLDER = os.path.dirname(torch.__file__) + os.sep
_OWN = os.path.dirname(os.path.dirname(__file__)) + os.sep
_STANDARD = os.path.dirname(os.__file__) + os.sep
_ENGINE_FILES = (TORCH_FOLDER + "autograd/__init__.py", TORCH_FOLDER + "autograd/graph.py")
_MODULE_CALL = torch.nn.Module._call_impl.__code__
_REMEMBERED_NODES = 1 << 17

_current_node = getattr(torch._C, "_current_autograd_node", lambda: None)
_next_sequence = getattr(torch._C._autograd, "_get_sequence_nr", lambda: 0)

# The packages whose code has called an op.
packages: set[str] = set()
# Its `depth` is above 0 while the thread is in an optimizer's step.
optimizing = threading.local()

_labels: dict[str, bytes] = {}
_names: dict[int, tuple[weakref.ref[Any], bytes]] = {}
_forwards: dict[int, tuple[int, bytes, bytes]] = {}


def is_optimizing() -> bool:
    return bool(getattr(optimizing, "depth", 0))


def _label_of(frame: FrameType, code: CodeType) -> bytes:
    """How a source line starts, or nothing for the code of PyTorch, Python and rekern."""
    path = code.co_filename
    is_package = "-packages" + os.sep in path
    if path.startswith((TORCH_FOLDER, _OWN, "<frozen", "<eval_with_key")):
        return b""
    if path.startswith(_STANDARD) and not is_package:
        return b""
    packages.add(str(frame.f_globals.get("__package__") or "").partition(".")[0])
    if "ipykernel_" in path or path.startswith("<ipython-input"):
        count = getattr(frame.f_globals.get("get_ipython", lambda: None)(), "compile", None)
        return encode(f"In[{getattr(count, '_filename_map', {}).get(path, '?')}]:")
    near = os.path.relpath(path) if os.path.exists(os.curdir) else path
    return encode((os.path.basename(path) if is_package or near.startswith("..") else near) + ":")


def _known_name(thing: Any) -> bytes | None:
    known = _names.get(id(thing))
    return known[1] if known and known[0]() is thing else None


def _give_name(thing: Any, name: str) -> None:
    key = id(thing)
    forget = _names.pop  # the module's globals may be gone when the thing dies
    _names[key] = (weakref.ref(thing, lambda _: forget(key, None)), encode(name))


def _name_modules(module: Any, frame: FrameType | None) -> bytes:
    """Names all within the outermost module that is running."""
    root = module
    while frame:
        if frame.f_code is _MODULE_CALL:
            root = frame.f_locals["self"]
        frame = frame.f_back
    _give_name(module, type(module).__name__)
    for name, part in (*root.named_modules(), *root.named_parameters()):
        _give_name(part, name or type(part).__name__)
    return _known_name(module) or b""


def _walk(stops_at_engine: bool) -> tuple[bytes, bytes]:
    frame: FrameType | None = sys._getframe(2)
    source = module = b""
    while frame and not (source and module):
        code = frame.f_code
        if code is _MODULE_CALL:
            if not module:
                called = frame.f_locals["self"]
                module = _known_name(called) or _name_modules(called, frame)
        elif stops_at_engine and code.co_filename in _ENGINE_FILES:
            break
        elif not source:
            label = _labels.get(code.co_filename)
            if label is None:
                label = _labels[code.co_filename] = _label_of(frame, code)
            if label:
                source = b"%s%d" % (label, frame.f_lineno or 0)
        frame = frame.f_back
    return source, module


def _task_by_frames() -> int:
    """For PyTorch 1. On autograd's own threads no frame is the program's."""
    frame: FrameType | None = sys._getframe()
    last = ""
    while frame and last not in _ENGINE_FILES:
        last, frame = frame.f_code.co_filename, frame.f_back
    return 0 if last in _ENGINE_FILES or last.startswith(_OWN) else -1


_current_task = getattr(torch._C, "_current_graph_task_id", _task_by_frames)


def _backward_place() -> Place:
    """That of the forward op, unless the program's own code is running."""
    source, module = _walk(True)
    node: Any = _current_node()
    sequence = node._sequence_nr() if hasattr(node, "_sequence_nr") else -1
    forward = _forwards.get(sequence % _REMEMBERED_NODES)
    if forward and forward[0] == sequence:
        return source or forward[1], module or forward[2], BACKWARD
    module = module or _known_name(getattr(node, "variable", None)) or b""
    return source or _walk(False)[0], module, BACKWARD


def _new_node() -> int | None:
    """The number of the autograd node that was made for this op, if there is one."""
    sequence = _next_sequence() - 1
    known = _forwards.get(sequence % _REMEMBERED_NODES)
    return None if sequence < 0 or (known and known[0] == sequence) else sequence


def here(subject: Any = None) -> Place:
    """Outside of any module, an op on a parameter gets that parameter's name."""
    if _current_task() != -1:
        return _backward_place()
    source, module = _walk(False)
    sequence = _new_node()
    if sequence is not None:
        _forwards[sequence % _REMEMBERED_NODES] = (sequence, source, module)
    if module:
        return source, module, FORWARD
    phase = OPTIMIZER if is_optimizing() else FORWARD
    return source, _known_name(subject) or b"", phase


def note_view() -> None:
    """A view is no step, but its backward may be."""
    if _new_node() is not None:
        here()
