"""Runs one recorded op."""

from __future__ import annotations

import functools
import json
from typing import Any, List, Tuple

import torch

from .._library import DRAWN, OPAQUE
from .._operators import (
    Operator,
    apply_mask,
    extension_outputs,
    generator_name,
    is_factor,
    really_draws,
    results_of,
)
from . import guard, settings
from .portable import STAND_INS
from .values import Impossible, Recorded, decode, dtype_of
from .variants import Single, Variant, round_to_tf32

Outputs = List[Tuple[str, Any, int]]

_HOST = torch.device("cpu")
# They are read only when there is dropout.
_RANDOM_STATES = ("philox_seed", "philox_offset", "rng_state", "unused")

_operator_of = functools.lru_cache(maxsize=None)(Operator)
_find_operator = functools.lru_cache(maxsize=None)(guard.find_operator)


def _bind(schema: Any, arguments: dict[str, Any]) -> dict[str, Any]:
    """An argument that has another name in this release is known by its position."""
    names = [each.name for each in schema.arguments]
    bound = {}
    for position, (name, value) in enumerate(arguments.items()):
        if name in names:
            bound[name] = value
        elif position < len(names) and names[position] not in arguments:
            bound[names[position]] = value
        elif value is not None and value is not False:
            raise Impossible(f"in PyTorch {torch.__version__} it takes no argument {name}")
    return bound


def _invoke(function: Any, arguments: dict[str, Any]) -> Any:
    schema = function._schema
    positional = [each for each in schema.arguments if not each.kwarg_only]
    while positional and positional[-1].name not in arguments:
        positional.pop()
    keywords = [each.name for each in schema.arguments if each.kwarg_only]
    return function(
        *(arguments.get(each.name, each.default_value) for each in positional),
        **{name: arguments[name] for name in keywords if name in arguments},
    )


class Attempt:
    """One op, which can then be run in several ways."""

    def __init__(self, request: dict[str, Any], tensors: list[Recorded], device: Any) -> None:
        self.name: str = request["name"]
        self.call: dict[str, Any] = json.loads(request["call"] or "{}")
        self.tensors = {tensor.name: tensor for tensor in tensors}
        self.dtypes: dict[str, int] = request["outputs"]
        self.draws_alike: bool = (
            request["draws_alike"] and generator_name(self.name) in self.tensors
        )
        self.may_use_tf32: bool = request["may_use_tf32"]
        self.gpu = device
        self.host = device if request["moves_host"] else _HOST
        self.used_stand_in = False

    def _place(self, is_on_gpu: bool, variant: Variant) -> Any:
        """The referee stays on the processor, and so shares no kernel with a GPU."""
        if variant.is_referee:
            return _HOST
        return self.gpu if is_on_gpu else self.host

    def _tensor(self, variant: Variant, name: str) -> Any:
        recorded = self.tensors[name]
        elements = variant.elements(recorded.elements())
        if settings.imitates_tf32() and is_factor(self.name, name):
            elements = round_to_tf32(elements)
        device = self._place(recorded.is_on_gpu, variant)
        if variant.is_contiguous:
            tensor = elements.expand(recorded.shape).contiguous().to(device)
        else:
            tensor = recorded.lay_out(elements, device)
        lazy = self.call.get("lazy", {}).get(name, ())
        tensor = tensor.conj() if "conj" in lazy else tensor
        return torch._neg_view(tensor) if "neg" in lazy else tensor

    def _arguments(self, variant: Variant) -> dict[str, Any]:
        tensor = functools.partial(self._tensor, variant)
        arguments = {}
        for name, value in self.call.get("args", {}).items():
            value = decode(value, tensor, lambda kind: self._place(kind == "cuda", variant))
            arguments[name] = variant.dtype(value) if isinstance(value, torch.dtype) else value
        if "pin_memory" in arguments:
            arguments["pin_memory"] = None
        return arguments

    def _restore_generator(self, arguments: dict[str, Any]) -> None:
        if not self.draws_alike:
            raise Impossible(
                "it draws random numbers that no output holds, and this device draws others. "
                "Record with its dropout set to 0"
            )
        state = self.tensors[generator_name(self.name)].elements()
        devices = [getattr(value, "device", value) for value in arguments.values()]
        if self.gpu.type == "cuda" and self.gpu in devices:
            torch.cuda.set_rng_state(state, self.gpu)
        else:
            torch.set_rng_state(state)

    def _needs_workspace(self, arguments: dict[str, Any]) -> bool:
        """Another build lays it out in another way, and may write beyond its end."""
        unread = () if really_draws(arguments) and "query" in arguments else _RANDOM_STATES
        return any(
            each.flags & OPAQUE and all(each.shape) and each.name not in unread
            for each in self.tensors.values()
        )

    def _run_own(self, function: Any, variant: Variant) -> Outputs:
        operator = _operator_of(function)
        arguments = _bind(function._schema, self._arguments(variant))
        if self._needs_workspace(arguments):
            raise Impossible("it takes a workspace, which means nothing to another process")
        if operator.may_draw and really_draws(arguments):
            if variant.is_referee:
                raise Impossible("in float64 it draws other numbers")
            self._restore_generator(arguments)
        return operator.outputs(arguments, _invoke(function, arguments))

    def _run_stand_in(self, variant: Variant) -> Outputs:
        arguments = self._arguments(variant if variant.is_contiguous else Single())
        if "query" in arguments and really_draws(arguments):
            raise Impossible(
                "its dropout mask is in no output, so it cannot be compared on another device. "
                "Record with its dropout set to 0"
            )
        results = list(results_of(STAND_INS[self.name](arguments)))
        statistics = [(f"out.{n}", arguments.get(n)) for n in ("running_mean", "running_var")]
        self.used_stand_in = not variant.is_referee
        return [(name, each, 0) for name, each in results + statistics if each is not None]

    def _run_dropout(self, variant: Variant, mask_name: str) -> Outputs:
        arguments = self._arguments(variant if variant.is_referee else Single())
        mask = self._tensor(variant, mask_name)
        return [("out[0]", apply_mask(arguments["input"], mask, arguments["p"]), 0)]

    def _run_extension(self, variant: Variant) -> Outputs:
        function = guard.find_function(self.call["module"], self.call["function"])
        arguments = self._arguments(variant)
        pairs, count = list(arguments.items()), self.call["positional"]
        result = function(*(value for _, value in pairs[:count]), **dict(pairs[count:]))
        return extension_outputs(arguments, result)

    def _run_operator(self, variant: Variant) -> Outputs:
        function = _find_operator(self.name, self.call.get("overload", ""))
        drawn = [name for name, each in self.tensors.items() if each.flags & DRAWN]
        if drawn and self.name == "aten::native_dropout":
            if variant.is_referee or not self.draws_alike:
                return self._run_dropout(variant, *drawn)
        elif drawn and not self.draws_alike:
            return [(name, self._tensor(variant, name), 0) for name in drawn]
        if self.name == "aten::_pin_memory":
            return self._run_stand_in(variant)
        try:
            if function is None:
                raise Impossible(f"PyTorch {torch.__version__} has no such operator")
            return self._run_own(function, variant)
        except Exception as error:
            if self.name not in STAND_INS or settings.is_device_error(error):
                raise
        return self._run_stand_in(variant)

    def _run(self, variant: Variant) -> Outputs:
        default = getattr(torch, self.call.get("default_dtype", "float32"), torch.float32)
        torch.set_default_dtype(variant.dtype(default))
        settings.allow_tf32(self.may_use_tf32)
        torch.set_flush_denormal(bool(self.call.get("flush_denormal")))
        run = self._run_extension if "function" in self.call else self._run_operator
        try:
            outputs = run(variant)
        finally:
            torch.set_default_dtype(torch.float32)
            torch.set_flush_denormal(False)
        return [output for output in outputs if output[0] in self.dtypes]

    def _has_halves(self) -> bool:
        dtypes = [each.type_number for each in self.tensors.values()] + list(self.dtypes.values())
        return any(Single().dtype(dtype_of(each)) != dtype_of(each) for each in dtypes)

    def _run_in_any_precision(self, variant: Variant) -> Outputs:
        """A processor lacks some ops in half precision, and keeps less in float32 than a GPU."""
        try:
            outputs = self._run(variant)
            if all(tensor.dtype == dtype_of(self.dtypes[name]) for name, tensor, _ in outputs):
                return outputs
            if self.used_stand_in or not self._has_halves():
                return outputs
        except RuntimeError as error:
            if settings.is_device_error(error) or not self._has_halves():
                raise
        return self._run(Single())

    def run(self, variant: Variant) -> list[tuple[str, Any]]:
        """The outputs that the trace has too, in row-major order on the host."""
        outputs = self._run(variant) if variant.is_referee else self._run_in_any_precision(variant)
        finished = []
        for name, tensor, _ in outputs:
            wanted = variant.dtype(dtype_of(self.dtypes[name]))
            may_round = variant.is_referee or self._has_halves()
            if may_round and tensor.is_floating_point() and wanted.is_floating_point:
                tensor = tensor.to(wanted)
            # The trace has what lay in memory behind such a view.
            tensor = tensor.conj() if tensor.is_conj() else tensor
            tensor = torch._neg_view(tensor) if tensor.is_neg() else tensor
            finished.append((name, tensor.detach().cpu().contiguous()))
        return finished
