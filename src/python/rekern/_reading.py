"""Traces, their steps and their tensors. Only Tensor.numpy needs NumPy, and nothing PyTorch."""

from __future__ import annotations

import ctypes
import os
from typing import Any, Iterator

from . import _library
from ._library import CStep, CTensor, Error, check, decode, lib

_KINDS = ("marked", "operator", "extension", "compiled")
_PHASES = ("forward", "backward", "optimizer")


def _float8_values(dtype: str) -> Any:
    import numpy

    codes = numpy.arange(256, dtype=numpy.uint16)
    if dtype == "float8_e5m2":
        return (codes << 8).view(numpy.float16).astype(numpy.float32)
    # Moved into the fields of a float16, whose exponent has a bias that is greater by 8.
    halves = ((codes & 0x80) << 8 | (codes & 0x7F) << 7).view(numpy.float16)
    return numpy.where(codes & 0x7F == 0x7F, numpy.nan, halves * 256).astype(numpy.float32)


def _elements(data: bytearray, dtype: str) -> Any:
    import numpy

    if dtype == "bfloat16":
        return (numpy.frombuffer(data, numpy.uint16).astype(numpy.uint32) << 16).view(numpy.float32)
    if dtype == "complex32":
        return numpy.frombuffer(data, numpy.float16).astype(numpy.float32).view(numpy.complex64)
    if dtype.startswith("float8"):
        return _float8_values(dtype)[numpy.frombuffer(data, numpy.uint8)]
    return numpy.frombuffer(data, dtype)


class Tensor:
    """An input or output of a step. `strides` are those it had in the program, in elements."""

    def __init__(self, step: Step, is_output: bool, index: int, tensor: CTensor) -> None:
        self.name = decode(tensor.name)
        self.dtype = _library.DTYPE_NAMES.get(tensor.dtype, "unknown")
        self.shape: tuple[int, ...] = tuple(tensor.shape[: tensor.rank])
        self.strides: tuple[int, ...] = tuple(tensor.strides[: tensor.rank])
        self._trace = step.trace
        self._where = (step.number, is_output, index)
        self._bits = [] if is_output else step.call.get("lazy", {}).get(self.name, [])

    def __repr__(self) -> str:
        return f"<{self.name} {self.dtype}{list(self.shape)}>"

    def tobytes(self) -> bytearray:
        """Its elements as they were in memory, in row-major order."""
        number, is_output, index = self._where
        step = self._trace._find(number)
        assert step is not None
        tensor = (step.outputs if is_output else step.inputs)[index]
        data = bytearray(lib.rekern_size(tensor))
        check(lib.rekern_read((ctypes.c_char * len(data)).from_buffer(data), step, tensor))
        return data

    def numpy(self) -> Any:
        """A new array. Types that NumPy lacks are widened, without loss, to 32-bit floats."""
        array = _elements(self.tobytes(), self.dtype).reshape(self.shape)
        array = array.conj() if "conj" in self._bits else array
        return -array if "neg" in self._bits else array


class Tensors(tuple):  # type: ignore[type-arg]
    """A step's tensors, by position or by name."""

    def __getitem__(self, key: Any) -> Any:
        if not isinstance(key, str):
            return super().__getitem__(key)
        for tensor in self:
            if tensor.name == key:
                return tensor
        raise KeyError(f"no tensor is named {key!r}; there are {[each.name for each in self]}")


def _parse_call(text: bytes) -> dict[str, Any]:
    import json

    try:
        call = json.loads(text)
    except ValueError:
        return {}
    return call if isinstance(call, dict) else {}


class Step:
    """An op or a kernel. `gap` says why it was not recorded, and `error` why it failed."""

    def __init__(self, trace: Trace, step: CStep) -> None:
        op = step.op
        self.trace = trace
        self.number: int = step.number
        self.iteration: int = step.iteration
        self.name = decode(op.name)
        self.kind = "kernel" if step.is_kernel else dict(enumerate(_KINDS)).get(op.kind, "marked")
        self.phase = dict(enumerate(_PHASES)).get(op.phase, "forward")
        self.module = decode(op.module)
        self.source = decode(op.source)
        self.device = decode(step.device)
        self.gap = decode(op.gap)
        self.error = decode(step.error)
        self.call = _parse_call(op.call)
        self.inputs = Tensors(
            Tensor(self, False, i, step.inputs[i]) for i in range(step.input_count)
        )
        self.outputs = Tensors(
            Tensor(self, True, i, step.outputs[i]) for i in range(step.output_count)
        )

    def __repr__(self) -> str:
        words = (f"step {self.number}", self.name, self.module, self.source)
        return "<" + "  ".join(word for word in words if word) + ">"


class Trace:
    """Its steps, in order or by their numbers. One thread at a time may use it."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._handle = ctypes.c_void_p()
        self.path = os.fspath(path)
        check(lib.rekern_open(self._handle, os.fsencode(path)))

    def close(self) -> None:
        handle, self._handle = self._handle, ctypes.c_void_p()
        if handle and lib:
            lib.rekern_close(handle)

    __del__ = close

    def __enter__(self) -> Trace:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _open_handle(self) -> ctypes.c_void_p:
        if not self._handle:
            raise Error(f"{self.path} has been closed. Read its tensors before that")
        return self._handle

    def _find(self, number: int) -> CStep | None:
        step = ctypes.POINTER(CStep)()
        code = lib.rekern_step(step, self._open_handle(), number)
        if code == _library.NOT_FOUND:
            return None
        check(code)
        return step.contents

    def __iter__(self) -> Iterator[Step]:
        number = 0
        while found := self._find(number):
            step = Step(self, found)
            yield step
            number = max(number, step.number) + 1

    def __getitem__(self, number: int) -> Step:
        found = self._find(number) if number >= 0 else None
        if not found or found.number != number:
            raise IndexError(f"{self.path} has no step {number}")
        return Step(self, found)

    @property
    def facts(self) -> list[tuple[str, str]]:
        """The command, the environment and so on, as names and values. A name may repeat."""
        name, value = ctypes.c_char_p(), ctypes.c_char_p()
        facts: list[tuple[str, str]] = []
        while lib.rekern_fact(name, value, self._open_handle(), len(facts)) == 0:
            facts.append((decode(name.value or b""), decode(value.value or b"")))
        return facts
