"""Tensors and other arguments, in the forms that rekern.h takes."""

from __future__ import annotations

import ctypes
import functools
import json
import math
import struct
from typing import Any, Iterable

import torch

from .._library import DTYPES, MAX_DIMS, ON_DEVICE, STRIDED, encode

_POINTERS = struct.Struct("PP")
_LAYOUT = struct.Struct(f"II{MAX_DIMS}q{MAX_DIMS}qQ")
_DTYPES = {getattr(torch, name): number for name, number in DTYPES.items() if hasattr(torch, name)}
_STRIDED = torch.strided
_TENSOR = torch.Tensor
_NAMED_TYPES = {torch.dtype: "dtype", torch.layout: "layout", torch.memory_format: "memory_format"}


class Unrecordable(Exception):
    """Its message is the reason of a gap."""


class Unreal(Exception):
    """A tensor has no memory, as on the meta device, or as a zero of forward-mode autograd."""


_texts: dict[str, tuple[int, Any]] = {}


def _address_of(name: str) -> int:
    known = _texts.get(name)
    if not known:
        text = ctypes.create_string_buffer(encode(name))
        known = _texts.setdefault(name, (ctypes.addressof(text), text))
    return known[0]


@functools.lru_cache(maxsize=8192)
def _layout(dtype: Any, device: Any, shape: Any, strides: Any, flags: int) -> bytes:
    if device.type == "meta":
        raise Unreal
    if device.type not in ("cpu", "cuda"):
        raise Unrecordable(f"tensors on {device.type} are not recorded")
    if dtype not in _DTYPES:
        raise Unrecordable(f"tensors of {dtype} are not recorded")
    if len(shape) > MAX_DIMS:
        raise Unrecordable(f"tensors with more than {MAX_DIMS} dimensions are not recorded")
    rest = (0,) * (MAX_DIMS - len(shape))
    flags |= STRIDED | (ON_DEVICE if device.type == "cuda" else 0)
    return _LAYOUT.pack(_DTYPES[dtype], len(shape), *shape, *rest, *strides, *rest, flags)


def describe(name: str, tensor: Any, flags: int) -> bytes:
    """A struct rekern_tensor. It is valid as long as the tensor lives."""
    if tensor.layout is not _STRIDED or getattr(tensor, "is_nested", False):
        raise Unrecordable("sparse, nested and oneDNN tensors are not recorded")
    layout = _layout(tensor.dtype, tensor.device, tensor.shape, tensor.stride(), flags)
    address = tensor.data_ptr()
    if not address and tensor.numel():
        raise Unreal
    return _POINTERS.pack(_address_of(name), address) + layout


def describe_all(tensors: Iterable[tuple[str, Any, int]]) -> tuple[bytes, int]:
    described = [describe(name, tensor, flags) for name, tensor, flags in tensors]
    return b"".join(described), len(described)


def describe_shapes(values: Iterable[Any]) -> list[bytes]:
    """The tensors among a call's arguments, for a recording that needs nothing else of them."""
    described = []
    for value in values:
        if isinstance(value, _TENSOR):
            described.append(describe("in", value, 0))
        elif isinstance(value, (list, tuple)):
            described += describe_shapes(value)
    return described


def _number_text(value: Any) -> str:
    if isinstance(value, complex):
        return f'{{"complex":[{_number_text(value.real)},{_number_text(value.imag)}]}}'
    if isinstance(value, int):
        return str(int(value)) if -(2**63) <= value < 2**63 else f'{{"int":"{value}"}}'
    return repr(float(value)) if math.isfinite(value) else f'{{"float":"{float(value)}"}}'


def _other_text(value: Any) -> str:
    if type(value) in _NAMED_TYPES:
        return f'{{"{_NAMED_TYPES[type(value)]}":"{str(value).partition(".")[2]}"}}'
    if isinstance(value, torch.device):
        return f'{{"device":"{value.type}"}}'
    if isinstance(value, torch.Generator):
        return "null"
    if isinstance(value, str):
        return json.dumps(value)
    return json.dumps({"object": type(value).__name__})


class Call:
    """Gathers a call's input tensors, and the JSON of all its arguments."""

    __slots__ = ("described", "extras", "lazy")

    def __init__(self) -> None:
        self.described: list[bytes] = []
        self.extras = ""
        self.lazy: dict[str, list[str]] = {}

    def add_extra(self, key: str, value: object) -> None:
        self.extras += f'"{key}":{json.dumps(value)},'

    def _add_tensor(self, name: str, tensor: Any, flags: int) -> str:
        self.described.append(describe(name, tensor, flags))
        # Such a view shares its memory with a tensor of other values.
        if tensor.is_conj() or tensor.is_neg():
            self.lazy[name] = ["conj"] * tensor.is_conj() + ["neg"] * tensor.is_neg()
        return f'{{"tensor":"{name}"}}'

    def _add(self, name: str, value: Any, flags: int) -> str:
        if isinstance(value, _TENSOR):
            return self._add_tensor(name, value, flags)
        if value is None:
            return "null"
        if isinstance(value, bool):
            return "true" if value else "false"
        if isinstance(value, (int, float, complex)):
            return _number_text(value)
        if isinstance(value, (list, tuple)):
            items = [self._add(f"{name}[{i}]", item, flags) for i, item in enumerate(value)]
            return f"[{','.join(items)}]"
        return _other_text(value)

    def object_text(self, arguments: dict[str, Any], flags: dict[str, int]) -> str:
        pairs = [
            f'"{name}":{self._add(name, value, flags.get(name, 0))}'
            for name, value in arguments.items()
        ]
        return f"{{{','.join(pairs)}}}"

    def text(self, arguments: dict[str, Any], flags: dict[str, int]) -> bytes:
        given = self.object_text(arguments, flags)
        if self.lazy:
            self.add_extra("lazy", self.lazy)
        return encode(f'{{{self.extras}"args":{given}}}')
