"""How the worker's PyTorch is set up, and what it says about itself."""

from __future__ import annotations

import contextlib
import functools
import platform
from typing import Any, Iterator

import torch

from .. import _settings

_DEVICE_ERRORS = (
    "CUDA error",
    "CUBLAS_STATUS",
    "CUDNN_STATUS",
    "cuDNN error",
    "CUFFT_",
    "CUSOLVER_",
)

_tf32 = "as recorded"  # or "on", "off" or "imitated"


def apply(name: str, value: str) -> None:
    """One --setting, which the rekern command has checked."""
    global _tf32
    is_on = value == "on"
    if name == "threads":
        torch.set_num_threads(int(value))
    elif name == "onednn":
        torch._C._set_mkldnn_enabled(is_on)
    elif name == "cudnn":
        torch._C._set_cudnn_enabled(is_on)
    elif name == "deterministic":
        torch.use_deterministic_algorithms(is_on, warn_only=True)
    elif name == "tf32":
        _tf32 = value


def _value_of(name: str) -> str:
    """Of a setting that an experiment may change."""
    if name == "threads":
        return str(torch.get_num_threads())
    if name == "onednn":
        return "on" if torch._C._get_mkldnn_enabled() else "off"
    if name == "deterministic":
        return "on" if torch.are_deterministic_algorithms_enabled() else "off"
    return _tf32


@contextlib.contextmanager
def changed(words: str) -> Iterator[None]:
    """Applies settings such as "threads=2 onednn=off" for one run."""
    wanted = dict(word.split("=", 1) for word in words.split())
    before = {name: _value_of(name) for name in wanted if _value_of(name) != wanted[name]}
    try:
        for name in before:
            apply(name, wanted[name])
        yield
    finally:
        for name, value in before.items():
            apply(name, value)


@functools.lru_cache(maxsize=1)
def _switch_tf32(is_on: bool) -> None:
    torch.backends.cuda.matmul.allow_tf32 = is_on
    torch.backends.cudnn.allow_tf32 = is_on


def allow_tf32(as_recorded: bool) -> None:
    _switch_tf32(as_recorded if _tf32 == "as recorded" else _tf32 == "on")


def imitates_tf32() -> bool:
    return _tf32 == "imitated"


def is_device_error(error: BaseException) -> bool:
    """A GPU or one of its libraries has failed. That is a finding, and the worker is spent."""
    text = str(error)
    is_refusal = any(words in text for words in ("out of memory", "NOT_SUPPORTED", "ARCH_MISMATCH"))
    return not is_refusal and any(words in text for words in _DEVICE_ERRORS)


def describe(device: Any) -> dict[str, Any]:
    threads = torch.get_num_threads()
    traits = [f"Python {platform.python_version()}"]
    about: dict[str, Any] = {"version": str(torch.__version__), "facts": _settings.current()}
    for name in ("TF32 in matrix products", "TF32 in cuDNN"):
        about["facts"][name] = _tf32
    if device.type == "cuda":
        card = torch.cuda.get_device_properties(device)
        about.update(arch=10 * card.major + card.minor, sms=card.multi_processor_count)
        about.update(card=card.name)
        traits.append(f"CUDA {torch.version.cuda}")
    else:
        traits.append(f"{threads} thread{'s' * (threads != 1)}")
        if hasattr(getattr(torch.backends, "cpu", None), "get_cpu_capability"):
            traits.append(torch.backends.cpu.get_cpu_capability())
        if not torch._C._get_mkldnn_enabled():
            traits.append("oneDNN off")
    return {**about, "text": f"PyTorch {torch.__version__} ({', '.join(traits)})"}
