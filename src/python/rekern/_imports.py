"""Runs code just after a module has been imported, without importing it."""

from __future__ import annotations

import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, Callable

Action = Callable[[ModuleType], None]

_waiting: dict[str, Action] = {}


def _run_after_loading(spec: ModuleSpec, action: Action) -> None:
    """The loader itself stays, since some programs look at its type."""
    loader: Any = spec.loader
    original = loader.exec_module

    def exec_module(module: ModuleType) -> None:
        original(module)
        if module.__name__ == spec.name and spec.name in _waiting:
            del _waiting[spec.name]
            action(module)

    loader.exec_module = exec_module


class _Watcher:
    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in _waiting:
            return None
        for finder in sys.meta_path:
            if finder is _Watcher or not hasattr(finder, "find_spec"):
                continue
            spec = finder.find_spec(name, path, target)
            if spec and hasattr(spec.loader, "exec_module"):
                _run_after_loading(spec, _waiting[name])
            if spec:
                return spec
        return None


def after_import(name: str, action: Action) -> None:
    """Runs it at once if the module is there already."""
    if name in sys.modules:
        action(sys.modules[name])
        return
    _waiting[name] = action
    if _Watcher not in sys.meta_path:
        sys.meta_path.insert(0, _Watcher)
