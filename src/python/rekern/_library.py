"""rekern.h, through ctypes."""

from __future__ import annotations

import ctypes
import os
from ctypes import POINTER, c_char_p, c_int, c_int64, c_size_t, c_uint32, c_uint64, c_void_p

MAX_DIMS = 12
_LONGEST_MESSAGE = 500

# enum rekern_dtype, by PyTorch's names.
DTYPES = {
    "uint8": 1,
    "int8": 2,
    "uint16": 3,
    "int16": 4,
    "uint32": 5,
    "int32": 6,
    "uint64": 7,
    "int64": 8,
    "float16": 9,
    "bfloat16": 10,
    "float32": 11,
    "float64": 12,
    "float8_e4m3fn": 13,
    "float8_e5m2": 14,
    "bool": 256 + 1,
    "complex32": 512 + 9,
    "complex64": 512 + 11,
    "complex128": 512 + 12,
}
DTYPE_NAMES = {number: name for name, number in DTYPES.items()}

STRIDED, ON_DEVICE, UNREAD, OPAQUE, GENERATOR, DRAWN, RECALLED = (1 << bit for bit in range(7))
MARKED, OPERATOR, EXTENSION, COMPILED = range(4)
FORWARD, BACKWARD, OPTIMIZER = range(3)
MAY_USE_TF32, ON_GPU = 1, 2
OFF, PASSING, RECORDING = range(3)
FRESH, FROM_HOST, TO_HOST, FROM_PEERS = range(16, 20)
NOT_FOUND, BUSY = -2, -3

# The recorder sets it, when it takes only the names of ops and the shapes of their tensors.
IS_TIMING = "REKERN_TIMING" in os.environ


class Error(Exception):
    """What rekern could not do, with the cause."""


class CTensor(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("data", c_void_p),
        ("dtype", c_uint32),
        ("rank", c_uint32),
        ("shape", c_int64 * MAX_DIMS),
        ("strides", c_int64 * MAX_DIMS),
        ("flags", c_uint64),
    )


class COp(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("source", c_char_p),
        ("module", c_char_p),
        ("call", c_char_p),
        ("gap", c_char_p),
        ("kind", c_uint32),
        ("phase", c_uint32),
        ("flags", c_uint64),
        ("draw_key", c_uint64),
    )


class CStep(ctypes.Structure):
    _fields_ = (
        ("number", c_uint64),
        ("iteration", c_uint64),
        ("op", COp),
        ("error", c_char_p),
        ("device", c_char_p),
        ("is_kernel", c_uint32),
        ("device_sms", c_uint32),
        ("input_count", c_size_t),
        ("output_count", c_size_t),
        ("inputs", POINTER(CTensor)),
        ("outputs", POINTER(CTensor)),
    )


# Arrays of tensors go in as bytes, which are quicker to make than structures.
_SIGNATURES: dict[str, tuple[type | None, list[type]]] = {
    "state": (c_int, []),
    "begin": (c_int, [POINTER(COp), c_char_p, c_size_t]),
    "end": (None, [c_char_p, c_size_t]),
    "fail": (None, [c_char_p]),
    "abandon": (None, [c_char_p]),
    "iteration": (None, [c_uint64]),
    "note": (None, [c_int, c_char_p, c_size_t]),
    "setting": (None, [c_char_p, c_char_p]),
    "output": (None, [c_char_p]),
    "gap": (None, [c_char_p, c_char_p]),
    "interpreter": (None, [c_char_p]),
    "start": (c_int, [c_char_p, c_int]),
    "stop": (c_int, []),
    "error": (c_char_p, []),
    "open": (c_int, [POINTER(c_void_p), c_char_p]),
    "close": (None, [c_void_p]),
    "step": (c_int, [POINTER(POINTER(CStep)), c_void_p, c_uint64]),
    "size": (c_size_t, [POINTER(CTensor)]),
    "read": (c_int, [c_void_p, POINTER(CStep), POINTER(CTensor)]),
    "fact": (c_int, [POINTER(c_char_p), POINTER(c_char_p), c_void_p, c_size_t]),
    "recall": (POINTER(CStep), []),
    "draws_alike": (c_int, []),
}


def library_folder() -> str:
    """A wheel has the whole installation inside the package. Else the package is inside that."""
    package = os.path.dirname(os.path.abspath(__file__))
    bundled = os.path.join(package, "_prefix", "lib")
    return bundled if os.path.isdir(bundled) else os.path.normpath(package + "/../../..")


def _load() -> ctypes.CDLL:
    try:
        library = ctypes.CDLL(os.path.join(library_folder(), "librekern.so.0"))
    except OSError as error:
        raise ImportError(f"{error}. Install rekern again") from None
    for name, (result, parameters) in _SIGNATURES.items():
        function = getattr(library, "rekern_" + name)
        function.restype = result
        function.argtypes = parameters
    return library


lib = _load()


def encode(text: str) -> bytes:
    return text.encode("utf-8", "replace")


def decode(text: bytes) -> str:
    return text.decode("utf-8", "replace")


def first_line(error: BaseException) -> str:
    """As much of an exception as a trace or a verdict takes."""
    return f"{type(error).__name__}: {error}".strip().splitlines()[0][:_LONGEST_MESSAGE]


def check(code: int) -> None:
    if code < 0:
        raise Error(decode(lib.rekern_error()))
