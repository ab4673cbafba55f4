"""Makes a call's arguments from what the trace holds."""

from __future__ import annotations

import ctypes
from typing import Any, Callable

import torch

from .._library import DTYPE_NAMES, ON_DEVICE

_NAMED_TYPES = {"dtype": torch.dtype, "layout": torch.layout, "memory_format": torch.memory_format}


class Impossible(Exception):
    """The op cannot be tried here, which says nothing against it."""


def dtype_of(number: int) -> Any:
    name = DTYPE_NAMES.get(number, "an unknown type")
    if not hasattr(torch, name):
        raise Impossible(f"PyTorch {torch.__version__} has no {name}")
    return getattr(torch, name)


def _from_bytes(data: bytearray, dtype: Any) -> Any:
    flat = torch.empty(len(data) // torch.empty(0, dtype=dtype).element_size(), dtype=dtype)
    if data:
        ctypes.memmove(flat.data_ptr(), (ctypes.c_char * len(data)).from_buffer(data), len(data))
    return flat


class Recorded:
    """A tensor of the trace. Its contents have each element once, in the order of memory."""

    def __init__(self, fields: dict[str, Any], contents: bytearray | None) -> None:
        self.name: str = fields["name"]
        self.type_number: int = fields["dtype"]
        self.shape: list[int] = fields["shape"]
        self.strides: list[int] = fields["strides"]
        self.flags: int = fields["flags"]
        self.contents = contents

    def _distinct_shape(self) -> list[int]:
        return [size if stride else min(size, 1) for size, stride in zip(self.shape, self.strides)]

    def elements(self) -> Any:
        """A new tensor on the host, in which no dimension is repeated by a stride of 0."""
        shape, dtype = self._distinct_shape(), dtype_of(self.type_number)
        if self.contents is None:
            return torch.zeros(shape, dtype=torch.uint8).to(dtype)
        order = sorted(range(len(shape)), key=lambda dim: -self.strides[dim])
        packed = _from_bytes(self.contents, dtype).view([shape[dim] for dim in order])
        return packed.permute([order.index(dim) for dim in range(len(shape))])

    def lay_out(self, elements: Any, device: Any) -> Any:
        """Gives them their recorded strides, by which kernels choose their order of work."""
        if elements.device == device and list(elements.stride()) == self.strides:
            return elements.expand(self.shape)
        span = 1 + sum((size - 1) * stride for size, stride in zip(self.shape, self.strides))
        memory = torch.empty(span if all(self.shape) else 0, dtype=elements.dtype, device=device)
        memory.as_strided(self._distinct_shape(), self.strides).copy_(elements)
        return memory.as_strided(self.shape, self.strides)

    @property
    def is_on_gpu(self) -> bool:
        return bool(self.flags & ON_DEVICE)


def _named(kind: str, name: str) -> Any:
    value = vars(torch).get(name)
    if not isinstance(value, _NAMED_TYPES[kind]):
        raise Impossible(f"PyTorch {torch.__version__} has no {kind} {name}")
    return value


def decode(value: Any, tensor: Callable[[str], Any], device: Callable[[str], Any]) -> Any:
    """The reverse of _capture.tensors.Call."""
    if isinstance(value, list):
        return [decode(item, tensor, device) for item in value]
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    if kind in _NAMED_TYPES:
        return _named(kind, content)
    if kind == "complex":
        return complex(*decode(content, tensor, device))
    makers: dict[str, Callable[[str], Any]] = {
        "tensor": tensor,
        "device": device,
        "int": int,
        "float": float,
    }
    if kind not in makers:
        raise Impossible(f"it takes a {content}, which a trace cannot hold")
    return makers[kind](content)
