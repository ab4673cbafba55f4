"""The ways in which an op's inputs are varied. doc/pytorch-judging.md says why."""

from __future__ import annotations

from typing import Any

import torch

_HALVES = (torch.float16, torch.bfloat16)


class Variant:
    """As recorded."""

    is_contiguous = False
    is_referee = False

    def dtype(self, dtype: Any) -> Any:
        return dtype

    def elements(self, elements: Any) -> Any:
        return elements.to(self.dtype(elements.dtype))


class Contiguous(Variant):
    is_contiguous = True


class Single(Variant):
    """For a device that lacks the op in half precision."""

    def dtype(self, dtype: Any) -> Any:
        is_narrow = dtype in _HALVES or "float8" in str(dtype)
        return torch.float32 if is_narrow else dtype


class Double(Variant):
    """From number 1 on, each float is moved by about `jitter` of itself."""

    is_contiguous = True
    is_referee = True

    def __init__(self, number: int, jitter: float) -> None:
        self.number = number
        self.jitter = jitter
        self.generator = torch.Generator().manual_seed(number)

    def dtype(self, dtype: Any) -> Any:
        if dtype.is_complex:
            return torch.complex128
        return torch.float64 if dtype.is_floating_point else dtype

    def elements(self, elements: Any) -> Any:
        wide = super().elements(elements)
        if not self.number or wide.dtype not in (torch.float64, torch.complex128):
            return wide
        noise = torch.randn(wide.shape, generator=self.generator, dtype=torch.float32)
        return wide * (1 + self.jitter * noise.double())


def round_to_tf32(elements: Any) -> Any:
    """To 10 bits of fraction, with ties away from zero, as cvt.rna.tf32 does it."""
    if elements.dtype != torch.float32:
        return elements
    rounded = ((elements.view(torch.int32) + 0x1000) & ~0x1FFF).view(torch.float32)
    return torch.where(elements.isfinite(), rounded, elements)


def named(name: str, number: int, jitter: float) -> Variant:
    if name == "double":
        return Double(number, jitter)
    return Contiguous() if name == "contiguous" else Variant()
