"""What a trace may name. It can come from a stranger, so nothing else is imported or called."""

from __future__ import annotations

import importlib
import importlib.util
import os
import sys
from importlib.machinery import ExtensionFileLoader
from types import BuiltinFunctionType, ModuleType
from typing import Any

import torch

from .values import Impossible

_OWN_NAMESPACES = ("aten", "prims")
_WITH_SIDE_EFFECTS = ("aten::from_file", "aten::_print", "aten::save", "aten::warn")
_FILE_WORDS = ("file", "path")

_allowed_modules: list[str] = []
_allowed_operators: set[str] = set()


def _all_operators() -> set[str]:
    schemas = torch._C._jit_get_all_schemas()
    return {f"{schema.name}.{schema.overload_name}".rstrip(".") for schema in schemas}


def _load_file(path: str) -> str:
    """For what cpp_extension.load has built. It may also be a library of operators."""
    name = os.path.basename(path).partition(".")[0]
    spec = importlib.util.spec_from_file_location(name, path)
    try:
        if not spec or not spec.loader:
            raise ImportError("it is no module")
        sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])
    except ImportError:
        torch.ops.load_library(path)
    return name


def allow(module: str) -> None:
    """Imports what the user has named, and allows its functions and the operators that it adds."""
    before = _all_operators()
    if os.path.isfile(module):
        module = _load_file(module)
    else:
        sys.path.append(os.getcwd())
        importlib.import_module(module)
    _allowed_modules.append(module)
    _allowed_operators.update(_all_operators() - before)


def _touches_files(schema: Any) -> bool:
    texts = [argument.name for argument in schema.arguments if "str" in str(argument.type)]
    has_file = any(word in name for name in texts for word in _FILE_WORDS)
    return has_file or schema.name in _WITH_SIDE_EFFECTS


def find_operator(name: str, overload: str) -> Any:
    """None when this PyTorch has no such operator. Those of TorchScript alone do not count."""
    namespace, _, own_name = name.partition("::")
    whole = f"{name}.{overload}".rstrip(".")
    if not all(part.isidentifier() for part in (namespace, own_name, overload or "default")):
        raise Impossible("that is no name of an operator")
    if namespace not in _OWN_NAMESPACES and whole not in _allowed_operators:
        raise Impossible(
            "it is not one of PyTorch's own operators. If you trust the trace, name the module "
            f"that defines it, as in --allow-module {namespace}"
        )
    if not torch._C._dispatch_has_kernel(whole):
        return None
    function = getattr(getattr(getattr(torch.ops, namespace), own_name), overload or "default")
    if namespace in _OWN_NAMESPACES and _touches_files(function._schema):
        raise Impossible("it touches a file or prints, which no trace may make it do")
    return function


def find_function(module: str, path: str) -> Any:
    """A compiled function of a compiled module, or of a module within that."""
    if not any(f"{module}.".startswith(allowed + ".") for allowed in _allowed_modules):
        raise Impossible(
            "it is a function of an extension. If you trust the trace, run it with "
            f"--allow-module {module}"
        )
    spec = getattr(sys.modules.get(module), "__spec__", None) or importlib.util.find_spec(module)
    if not spec or not isinstance(spec.loader, ExtensionFileLoader):
        raise Impossible(f"{module} is no compiled extension here")
    found: Any = importlib.import_module(module)
    *spaces, name = path.split(".")
    for space in spaces:
        inner = vars(found).get(space)
        is_own = isinstance(inner, ModuleType) and inner.__name__ == f"{found.__name__}.{space}"
        found = inner if is_own else ModuleType("none")
    found = vars(found).get(name)
    if not isinstance(found, BuiltinFunctionType):
        raise Impossible(f"{module} has no function {path} here")
    return found
