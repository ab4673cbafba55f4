"""torch.compile: it still compiles, and each graph that Inductor runs is one step."""

from __future__ import annotations

import functools
import sys
from types import ModuleType
from typing import Any, Callable

import torch

from .._imports import after_import
from .._library import COMPILED, COp, encode
from .._operators import extension_outputs, results_of, tensors_in
from . import draws, stack, steps
from .tensors import Call, describe

Shield = Callable[[Callable[[Any], Any]], None]

_FAKE = getattr(getattr(torch._C, "_TorchDispatchModeKey", None), "FAKE", None)

_shields: list[Shield] = []
_tracing_context: Callable[[], Any] | None = None


def on_first_use(shield: Shield) -> None:
    """It is given a decorator that keeps Dynamo out of a function. That slows each call down."""
    _shields.append(shield)


def is_tracing() -> bool:
    """The tensors are fake then. A backward graph is compiled late, and outside of Dynamo."""
    if _FAKE is not None and torch._C._get_dispatch_mode(_FAKE) is not None:
        return True
    return _tracing_context is not None and _tracing_context() is not None


def _raise_shields() -> None:
    global _tracing_context
    context = getattr(sys.modules.get("torch._guards"), "TracingContext", None)
    _tracing_context = getattr(context, "try_get", None)
    while _shields:
        _shields.pop()(sys.modules["torch._dynamo"].disable)


class _GraphCall(steps.Work):
    graph: Any

    def inputs(self) -> list[bytes]:
        call = Call()
        self.op.call = call.text(self.arguments, {})
        if "randint" in (getattr(self.graph, "source_code", None) or ""):
            self.kept = draws.generator_state("", dict(tensors_in("in", self.arguments["in"])))
            call.described.append(describe(*self.kept))
        return call.described

    def outputs(self, result: Any) -> steps.Tensors:
        changed = sorted(getattr(self.graph, "mutated_input_idxs", None) or ())
        written = [(f"out.in[{index}]", self.arguments["in"][index]) for index in changed]
        return [(name, tensor, 0) for name, tensor in (*results_of(result), *written)]


def _record_graphs(module: ModuleType) -> None:
    kind = vars(module).get("CompiledFxGraph")
    if kind is None or kind.__module__ != module.__name__:
        return
    run_graph = kind.__call__

    @functools.wraps(run_graph)
    def run_as_step(graph: Any, inputs: Any) -> Any:
        if not stack.has_own():
            return run_graph(graph, inputs)
        # The graph empties the list that it is given.
        work = _GraphCall(COp(b"torch.compile", kind=COMPILED), {"in": list(inputs)})
        work.graph = graph
        with stack.unseen():
            return steps.run(work, run_graph, (graph, inputs), {})

    kind.__call__ = run_as_step


def _step_aside_for_dynamo(convert_frame: ModuleType) -> None:
    """Dynamo skips every frame while it finds a mode on the stack."""
    kind = getattr(convert_frame, "CatchErrorsWrapper", None)
    if kind is None:
        return
    construct, convert = kind.__init__, kind.__call__

    @functools.wraps(construct)
    def construct_and_shield(*args: Any, **kwargs: Any) -> None:
        construct(*args, **kwargs)
        _raise_shields()

    @functools.wraps(convert)
    def convert_unseen(*args: Any, **kwargs: Any) -> Any:
        with stack.unseen():
            return convert(*args, **kwargs)

    kind.__init__, kind.__call__ = construct_and_shield, convert_unseen


class _HigherOrderCall(steps.Work):
    def inputs(self) -> list[bytes]:
        call = Call()
        self.op.call = call.text(self.arguments, {})
        return call.described

    def outputs(self, result: Any) -> steps.Tensors:
        return extension_outputs(self.arguments, result)


def _run_higher_order(operator: Any, mode: Any, *args: Any, **kwargs: Any) -> Any:
    if is_tracing() or steps.is_loader_worker():
        return operator(*args, **kwargs)
    arguments = {f"arg{index}": value for index, value in enumerate(args)}
    work = _HigherOrderCall(COp(encode(f"higher_order::{operator.name()}")), arguments)
    return steps.run(work, operator, args, kwargs)


def admit_higher_order_operators(mode_class: type) -> None:
    """torch.cond, flex_attention and the like refuse a mode that has no rule for them."""
    kind = getattr(torch._ops, "HigherOrderOperator", None)
    if kind is None:
        return
    construct = kind.__init__

    def admit(operator: Any) -> None:
        operator.py_impl(mode_class)(functools.partial(_run_higher_order, operator))

    @functools.wraps(construct)
    def construct_and_admit(operator: Any, *args: Any, **kwargs: Any) -> None:
        construct(operator, *args, **kwargs)
        admit(operator)

    kind.__init__ = construct_and_admit
    for operator in torch._ops._higher_order_ops.values():
        admit(operator)


def watch_compiler() -> None:
    after_import("torch._dynamo.convert_frame", _step_aside_for_dynamo)
    after_import("torch._inductor.codecache", _record_graphs)
    after_import("torch._inductor.output_code", _record_graphs)
