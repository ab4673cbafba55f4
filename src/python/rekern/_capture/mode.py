"""The dispatch mode, which sees each operator below autograd and autocast."""

from __future__ import annotations

from typing import Any, Callable

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from .. import _library, _settings
from .._library import COp, encode
from .._operators import Operator, Role, really_draws, results_of, tensors_in
from . import compiled, draws, places, stack, steps
from .tensors import Call, describe, describe_shapes

_NOTES = {Role.FRESH: _library.FRESH, Role.FROM_HOST: _library.FROM_HOST}

_operators: dict[Any, tuple[Operator, bytes, str]] = {}


class _OperatorCall(steps.Work):
    __slots__ = ("kept", "operator", "start")

    operator: Operator
    start: str  # of its JSON

    def _flags(self) -> int:
        operator, arguments = self.operator, self.arguments
        device = arguments.get("device")
        flags = _library.ON_GPU if device is not None and device.type == "cuda" else 0
        if operator.is_product:
            may = _settings.products_may_use_tf32()
        elif operator.is_convolution:
            may = _settings.convolutions_may_use_tf32(draws.device_of(arguments).type == "cuda")
        else:
            return flags
        return flags | (_library.MAY_USE_TF32 if may else 0)

    def inputs(self) -> list[bytes]:
        if _library.IS_TIMING:
            return describe_shapes(self.arguments.values())
        operator, arguments, call = self.operator, self.arguments, Call()
        call.extras = self.start
        if torch.get_default_dtype() is not torch.float32:
            call.add_extra("default_dtype", str(torch.get_default_dtype()).partition(".")[2])
        if _settings.flushes_denormals():
            call.add_extra("flush_denormal", True)
        self.op.call = call.text(arguments, operator.input_flags(arguments))
        self.op.flags = self._flags()
        if operator.may_draw and really_draws(arguments):
            self.kept = draws.generator_state(operator.name, arguments)
            call.described.append(describe(*self.kept))
            if not draws.are_hidden(arguments):
                self.op.draw_key = draws.key_of(operator, arguments)
        return call.described

    def outputs(self, result: Any) -> steps.Tensors:
        outputs = self.operator.outputs(self.arguments, result)
        return draws.settle(self.operator, self.arguments, outputs) if self.op.draw_key else outputs


class _Collective(steps.Work):
    """It ends later, on other threads, so it is a step without tensors."""

    def inputs(self) -> list[bytes]:
        return []

    def outputs(self, result: Any) -> steps.Tensors:
        return []


def _learn(function: Any) -> tuple[Operator, bytes, str]:
    operator = Operator(function)
    start = f'"overload":"{operator.overload}",' if operator.overload else ""
    if operator.defaults:
        start += f'"defaults":{Call().object_text(operator.defaults, {})},'
    known = _operators[function] = (operator, encode(operator.name), start)
    return known


def _decompose(mode: Any, function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """Autograd takes such operators apart, but inference_mode goes around it."""
    stack.push(mode)
    try:
        key = torch._C.DispatchKey.CompositeImplicitAutograd
        return function._op_dk(key, *args, **kwargs)
    finally:
        stack.pop()


def _run_other(operator: Operator, function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    if operator.role is Role.COLLECTIVE:
        work = _Collective(COp(encode(operator.name), kind=_library.OPERATOR), {})
        result = steps.run(work, function, args, kwargs)
        steps.note(_library.FROM_PEERS, [*tensors_in("in", args), *results_of(result)])
        return result
    result = function(*args, **kwargs)
    if operator.role is Role.IGNORED:
        places.note_view()
    elif operator.role is Role.TO_HOST:
        # An optimizer reads many counters, which must not be paired with the program's readings.
        steps.note(_library.TO_HOST, tensors_in("state" if places.is_optimizing() else "in", args))
    else:
        steps.note(_NOTES[operator.role], results_of(result))
    return result


def _takes_over(kind: Any) -> bool:
    """Such a subclass turns the op into others on plain tensors, which come back to the mode."""
    return bool(
        kind.__torch_dispatch__ is not torch.Tensor.__torch_dispatch__
        and not kind.__module__.startswith("torch._subclasses")
    )


def _dispatch(mode: Any, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
    kwargs = kwargs or {}
    operator, name, start = _operators.get(function) or _learn(function)
    stack.restore_keys(operator.is_foreach)
    if steps.is_loader_worker() or compiled.is_tracing():
        return function(*args, **kwargs)
    if types and any(map(_takes_over, types)):
        return NotImplemented
    if operator.role is Role.COMPOSITE:
        return _decompose(mode, function, args, kwargs)
    if operator.role is not Role.STEP:
        return _run_other(operator, function, args, kwargs)
    arguments = dict(zip(operator.names, args))
    arguments.update(kwargs)
    kind = _library.OPERATOR if operator.is_own else _library.EXTENSION
    work = _OperatorCall(COp(name, kind=kind), arguments)
    work.operator, work.start = operator, start
    return steps.run(work, function, args, kwargs)


class Mode(TorchDispatchMode, stack.Own):  # type: ignore[misc]
    @classmethod
    def ignore_compile_internals(cls) -> bool:
        return True

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """Else the first op would import Dynamo, which takes seconds."""
        return False

    __torch_dispatch__ = _dispatch


# PyTorch 2.4 crashes when it pops a mode that nothing else refers to.
MODE = Mode()


def _shield(disable: Callable[[Any], Any]) -> None:
    Mode.__torch_dispatch__ = disable(_dispatch)


compiled.on_first_use(_shield)
compiled.admit_higher_order_operators(Mode)
