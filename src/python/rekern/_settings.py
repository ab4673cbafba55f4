"""The versions and the settings that bear on results."""

from __future__ import annotations

import contextlib
import platform
import sys
from typing import Any, Callable, Iterable

import torch

_PACKAGES = (
    "numpy scipy PIL cv2 triton torchvision torchaudio transformers timm diffusers accelerate "
    "deepspeed xformers flash_attn bitsandbytes lightning pytorch_lightning"
).split()

_backends = torch.backends
_new_precision = getattr(torch._C, "_get_fp32_precision_getter", None)


def _allows_tf32(backend: str, work: str, old_switch: Callable[[], bool]) -> bool:
    """Once a program has used the newer switches, it is an error to read the older ones."""
    if _new_precision:
        return bool(_new_precision(backend, work) == "tf32")
    return backend == "cuda" and old_switch()


def products_may_use_tf32() -> bool:
    return _allows_tf32("cuda", "matmul", torch._C._get_cublas_allow_tf32) or _allows_tf32(
        "mkldnn", "matmul", bool
    )


def convolutions_may_use_tf32(is_on_gpu: bool) -> bool:
    return _allows_tf32("cuda" if is_on_gpu else "mkldnn", "conv", torch._C._get_cudnn_allow_tf32)


def flushes_denormals(smallest: float = 5e-324) -> bool:
    """PyTorch cannot be asked, but the switch is the processor's, and Python's floats obey it."""
    return smallest * 2 == 0


_SETTINGS: dict[str, Callable[[], Any]] = {
    "Python": platform.python_version,
    "PyTorch": lambda: torch.__version__,
    "PyTorch's CUDA": lambda: torch.version.cuda,
    "PyTorch's CPU capability": lambda: _backends.cpu.get_cpu_capability(),
    "PyTorch's threads": torch.get_num_threads,
    "MKL": lambda: _backends.mkl.is_available(),
    "oneDNN": lambda: _backends.mkldnn.is_available() and torch._C._get_mkldnn_enabled(),
    "TF32 in matrix products": products_may_use_tf32,
    "TF32 in cuDNN": lambda: convolutions_may_use_tf32(True),
    "Float32 matmul precision": lambda: torch.get_float32_matmul_precision(),
    "Denormals flushed": flushes_denormals,
    "Sums in fp16": lambda: _backends.cuda.matmul.allow_fp16_reduced_precision_reduction,
    "Sums in bf16": lambda: _backends.cuda.matmul.allow_bf16_reduced_precision_reduction,
    "Deterministic algorithms": torch.are_deterministic_algorithms_enabled,
    "cuDNN enabled": torch._C._get_cudnn_enabled,
    "cuDNN benchmark": torch._C._get_cudnn_benchmark,
    "cuDNN deterministic": torch._C._get_cudnn_deterministic,
    "Default dtype": torch.get_default_dtype,
}


def _text_of(value: Any) -> str:
    return ("on" if value else "off") if isinstance(value, bool) else str(value)


def current(packages: Iterable[str] = ()) -> dict[str, str]:
    """With the versions of these packages and of some well-known ones, if they are in use."""
    values = {}
    for name, read in _SETTINGS.items():
        # Each release lacks some of them.
        with contextlib.suppress(AssertionError, AttributeError, RuntimeError):
            values[name] = read()
    for package in sorted({*_PACKAGES, *packages} - {"torch"}):
        values[package] = getattr(sys.modules.get(package), "__dict__", {}).get("__version__")
    return {name: _text_of(value) for name, value in values.items() if value is not None}
