"""Takes requests over a socket, and answers each.

A message is its length in 8 bytes, a JSON object, and then the contents of its tensors.
"""

from __future__ import annotations

import ctypes
import json
import socket
import sys
import time
import warnings
from typing import Any

from .._library import DTYPES, first_line

_FE_OVERFLOW = 8  # of <fenv.h> on x86-64


class Channel:
    def __init__(self, descriptor: int) -> None:
        self.socket = socket.socket(fileno=descriptor)

    def read(self, size: int) -> bytearray:
        data = bytearray(size)
        rest = memoryview(data)
        while rest:
            count = self.socket.recv_into(rest)
            if not count:
                raise SystemExit
            rest = rest[count:]
        return data

    def receive(self) -> dict[str, Any]:
        size = int.from_bytes(self.read(8), "little")
        message: dict[str, Any] = json.loads(self.read(size))
        return message

    def send(self, message: dict[str, Any], tensors: list[tuple[str, Any]] | None = None) -> None:
        message["tensors"] = [
            {"name": name, "dtype": DTYPES.get(str(each.dtype)[6:], 0), "shape": list(each.shape)}
            for name, each in tensors or ()
        ]
        text = json.dumps(message).encode()
        self.socket.sendall(len(text).to_bytes(8, "little") + text)
        for _, each in tensors or ():
            size = each.numel() * each.element_size()
            if size:
                self.socket.sendall((ctypes.c_char * size).from_address(each.data_ptr()))


def _set_up(request: dict[str, Any]) -> Any:
    import torch

    from . import guard, settings

    if not hasattr(torch._C, "_push_on_torch_dispatch_stack"):
        raise RuntimeError(f"its PyTorch is {torch.__version__}, and ops need 1.13 or later")
    device = torch.device(request["device"])
    if device.type == "cuda" and not torch.cuda.is_available():
        raise RuntimeError(f"its PyTorch {torch.__version__} sees no GPU; try --device cpu")
    torch.set_grad_enabled(False)
    for setting in request["settings"]:
        settings.apply(*setting.split("=", 1))
    for module in request["modules"]:
        guard.allow(module)
    return device


def _serve(channel: Channel, device: Any) -> None:
    from . import settings, variants
    from .attempt import Attempt
    from .values import Impossible, Recorded

    libm = ctypes.CDLL("libm.so.6")
    attempt = None
    while True:
        request = channel.receive()
        tensors = [
            Recorded(fields, None if fields["size"] is None else channel.read(fields["size"]))
            for fields in request.get("tensors", ())
        ]
        try:
            if "name" in request:
                attempt = None
                attempt = Attempt(request, tensors, device)
            if not attempt:
                raise Impossible("its arguments cannot be read")
            start = time.perf_counter()
            variant = variants.named(request["variant"], request["number"], request["jitter"])
            with settings.changed(request["settings"]):
                libm.feclearexcept(_FE_OVERFLOW)
                outputs = attempt.run(variant)
                overflowed = bool(libm.fetestexcept(_FE_OVERFLOW))
        except Impossible as error:
            channel.send({"state": "impossible", "text": str(error)})
        except Exception as error:
            state = "faulted" if settings.is_device_error(error) else "raised"
            channel.send({"state": state, "text": first_line(error)})
        else:
            seconds = time.perf_counter() - start
            reply = {"state": "ran", "seconds": seconds, "stand_in": attempt.used_stand_in}
            channel.send({**reply, "overflowed": overflowed}, outputs)


def main() -> None:
    warnings.simplefilter("ignore")
    channel = Channel(int(sys.argv[-1]))
    try:
        device = _set_up(channel.receive())
        from . import settings

        greeting = {"state": "ran", **settings.describe(device)}
    except Exception as error:
        channel.send({"state": "impossible", "text": first_line(error)})
        return
    channel.send(greeting)
    _serve(channel, device)
