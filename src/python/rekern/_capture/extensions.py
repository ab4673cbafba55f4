"""Functions of pybind extensions, which no dispatch mode sees, as steps."""

from __future__ import annotations

import functools
import re
import sys
from importlib.machinery import ExtensionFileLoader
from types import BuiltinFunctionType, ModuleType
from typing import Any, Callable

from .._library import EXTENSION, COp, encode
from .._operators import extension_outputs
from . import compiled, places, stack, steps
from .tensors import Call

# pybind starts a function's documentation with its signature.
_TAKES_TENSORS = re.compile(r"\b(torch\.|at::)Tensor\b")


class _ExtensionCall(steps.Work):
    module: str
    function: str
    positional: int

    def inputs(self) -> list[bytes]:
        call = Call()
        call.add_extra("module", self.module)
        call.add_extra("function", self.function)
        call.add_extra("positional", self.positional)
        self.op.call = call.text(self.arguments, {})
        return call.described

    def outputs(self, result: Any) -> steps.Tensors:
        with stack.unseen():
            return extension_outputs(self.arguments, result)


def _run(function: Any, module: str, path: str, args: Any, kwargs: dict[str, Any]) -> Any:
    if steps.is_loader_worker():
        return function(*args, **kwargs)
    places.packages.add(module.partition(".")[0])
    arguments = {**{f"arg{index}": value for index, value in enumerate(args)}, **kwargs}
    work = _ExtensionCall(COp(encode(f"{module}.{path}"), kind=EXTENSION), arguments)
    work.module, work.function, work.positional = module, path, len(args)
    return steps.run(work, function, args, kwargs)


class _Recorded:
    """It is no function, which would take `self` as an attribute of a class."""

    def __init__(self, function: Any, module: str, path: str) -> None:
        functools.update_wrapper(self, function)
        self._parts = (function, module, path)
        self.__module__ = module

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return _run(*self._parts, args, kwargs)

    def __reduce__(self) -> str:
        return self._parts[2]


def _wrap_functions(space: ModuleType, module: str, prefix: str = "") -> None:
    for name, value in list(vars(space).items()):
        if isinstance(value, BuiltinFunctionType) and _TAKES_TENSORS.search(value.__doc__ or ""):
            setattr(space, name, _Recorded(value, module, prefix + name))
        elif isinstance(value, ModuleType) and value.__name__ == f"{space.__name__}.{name}":
            _wrap_functions(value, module, f"{prefix}{name}.")


def _adopt(module: ModuleType) -> None:
    if not str(vars(module).get("__file__")).startswith(places.TORCH_FOLDER):
        _wrap_functions(module, module.__name__)


def _shield(disable: Callable[[Any], Any]) -> None:
    globals()["_run"] = disable(_run)


def watch_extensions() -> None:
    """cpp_extension.load goes around the import system, but not around this loader."""
    execute = ExtensionFileLoader.exec_module

    @functools.wraps(execute)
    def execute_and_adopt(loader: ExtensionFileLoader, module: ModuleType) -> None:
        execute(loader, module)
        _adopt(module)

    ExtensionFileLoader.exec_module = execute_and_adopt  # type: ignore[method-assign,assignment]
    compiled.on_first_use(_shield)
    for module in list(sys.modules.values()):
        if type(module) is ModuleType and isinstance(module.__loader__, ExtensionFileLoader):
            _adopt(module)
