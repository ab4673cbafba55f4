"""How the worker's PyTorch is set up, and what it says about itself."""

from __future__ import annotations

import functools
import platform
from typing import Any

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

_forced_tf32: bool | None = None


def apply(name: str, value: str) -> None:
    """One --setting, which the rekern command has checked."""
    global _forced_tf32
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
        _forced_tf32 = is_on


@functools.lru_cache(maxsize=1)
def _switch_tf32(is_on: bool) -> None:
    torch.backends.cuda.matmul.allow_tf32 = is_on
    torch.backends.cudnn.allow_tf32 = is_on


def allow_tf32(as_recorded: bool) -> None:
    _switch_tf32(as_recorded if _forced_tf32 is None else _forced_tf32)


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
        about["facts"][name] = {None: "as recorded", True: "on", False: "off"}[_forced_tf32]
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
