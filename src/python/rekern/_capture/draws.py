"""Random ops: the state that they start from, and the reference's draws under `rekern check`."""

from __future__ import annotations

import hashlib
from typing import Any

import torch

from .._library import DRAWN, DTYPE_NAMES, GENERATOR, OPAQUE, RECALLED, CStep, CTensor, lib
from .._operators import Operator, apply_mask, generator_name


def device_of(arguments: dict[str, Any]) -> Any:
    if arguments.get("device") is not None:
        return arguments["device"]
    devices = [value.device for value in arguments.values() if isinstance(value, torch.Tensor)]
    return devices[0] if devices else torch.device("cpu")


def generator_state(operator_name: str, arguments: dict[str, Any]) -> tuple[str, Any, int]:
    device = device_of(arguments)
    if arguments.get("generator") is not None:
        state = arguments["generator"].get_state()
    elif device.type == "cuda":
        state = torch.cuda.get_rng_state(device)
    else:
        state = torch.get_rng_state()
    return generator_name(operator_name), state, GENERATOR


def are_hidden(arguments: dict[str, Any]) -> bool:
    """Attention and cuDNN's RNNs apply their dropout inside, and no output holds the mask."""
    return "query" in arguments or "dropout" in arguments


def _essence(value: Any) -> Any:
    return tuple(value.shape) if isinstance(value, torch.Tensor) else value


def key_of(operator: Operator, arguments: dict[str, Any]) -> int:
    """Dropout is native_dropout on a GPU and bernoulli_ elsewhere, and their masks are shared."""
    traits: tuple[Any, ...]
    if operator.name == "aten::native_dropout":
        traits = ("mask", _essence(arguments["input"]), round(1 - arguments["p"], 6))
    elif operator.name == "aten::bernoulli_" and isinstance(arguments.get("p", 0.5), float):
        traits = ("mask", _essence(arguments["self"]), round(arguments.get("p", 0.5), 6))
    else:
        telling = (torch.Tensor, int, float, list)
        values = [value for value in arguments.values() if isinstance(value, telling)]
        traits = (operator.name, *(_essence(each) for each in values if each is not False))
    return int.from_bytes(hashlib.blake2b(repr(traits).encode(), digest_size=8).digest(), "little")


def _read(step: CStep, tensor: CTensor) -> Any:
    dtype = getattr(torch, DTYPE_NAMES[tensor.dtype])
    values = torch.empty(tensor.shape[: tensor.rank], dtype=dtype, device="cpu")
    return values if lib.rekern_read(values.data_ptr(), step, tensor) == 0 else None


def _take_recorded(drawn: list[Any]) -> bool:
    found = lib.rekern_recall()
    if not found or lib.rekern_draws_alike():
        return False
    step = found.contents
    outputs = [step.outputs[i] for i in range(step.output_count)]
    recorded = [_read(step, tensor) for tensor in outputs if tensor.flags & DRAWN]
    if [getattr(each, "shape", None) for each in recorded] != [each.shape for each in drawn]:
        return False
    for own, values in zip(drawn, recorded):
        own.copy_(values)
    return True


def settle(
    operator: Operator, arguments: dict[str, Any], outputs: list[tuple[str, Any, int]]
) -> list[tuple[str, Any, int]]:
    """Flags the outputs that are draws, after replacing them if they would not be the same."""
    is_dropout = operator.name == "aten::native_dropout"
    names = [name for name, _, flags in outputs[is_dropout:] if not flags & OPAQUE]
    drawn = [tensor for name, tensor, _ in outputs if name in names]
    recalled = _take_recorded(drawn)
    if recalled and is_dropout:
        outputs[0][1].copy_(apply_mask(arguments["input"], drawn[0], arguments["p"]))
    extra = DRAWN | (RECALLED if recalled else 0)
    return [(name, each, flags | (extra if name in names else 0)) for name, each, flags in outputs]
