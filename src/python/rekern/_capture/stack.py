"""This thread's stack of dispatch modes.

Our mode is pushed directly. Entering it as a context would also set flags for the whole process, by
which torch.compile gives up and runs eager.
"""

from __future__ import annotations

import contextlib
from typing import Any, Iterator

import torch

HAS_MODES = hasattr(torch._C, "_push_on_torch_dispatch_stack")


class Own:
    """A base class of our mode."""


def push(mode: Any) -> None:
    from torch.utils._python_dispatch import _push_mode

    _push_mode(mode)


def pop() -> Any:
    from torch.utils._python_dispatch import _pop_mode

    return _pop_mode()


def _modes() -> list[Any]:
    count = torch._C._len_torch_dispatch_stack() if HAS_MODES else 0
    return [torch._C._get_dispatch_stack_at(index) for index in range(count)]


def has_own() -> bool:
    return any(isinstance(mode, Own) for mode in _modes())


def remove_own() -> Any:
    """Returns it, or None if it is not on top."""
    modes = _modes()
    return pop() if modes and isinstance(modes[-1], Own) else None


@contextlib.contextmanager
def unseen() -> Iterator[None]:
    mode = remove_own()
    try:
        yield
    finally:
        if mode:
            push(mode)


if HAS_MODES:
    _exclude = torch._C._dispatch_tls_set_dispatch_key_excluded
    _LAZY_VIEWS = [torch._C._dispatch_key_parse(name) for name in ("Conjugate", "Negative")]
    _VERSIONS = torch._C._dispatch_key_parse("ADInplaceOrView")


def restore_keys(counts_versions: bool) -> None:
    """Within a mode, PyTorch switches off what kernels that call other operators rely on.

    A conjugated view would count as a plain one, so that a complex pinv came out wrong, and the
    foreach operators would leave the versions of their tensors alone. PyTorch sets all of this
    back when the mode returns.
    """
    for key in _LAZY_VIEWS:
        _exclude(key, False)
    if counts_versions and not torch.is_inference_mode_enabled():
        _exclude(_VERSIONS, False)
