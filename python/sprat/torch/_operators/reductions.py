"""Operators along axes. Results keep the rank of their input."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional


def along_axes(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """To PyTorch, no axes mean all of them."""
    return lambda x, *, axes: function(x, axes, keepdim=True) if axes else x


def mean(x: Tensor, axes: list[int], keepdim: bool) -> Tensor:
    return (x if x.is_floating_point() else x.double()).mean(axes, keepdim)


def product(x: Tensor, *, axes: list[int]) -> Tensor:
    for axis in axes:
        x = x.prod(axis, keepdim=True)
    return x


def cumsum(x: Tensor, *, axis: int, exclusive: bool, reverse: bool) -> Tensor:
    if reverse:
        return cumsum(x.flip(axis), axis=axis, exclusive=exclusive, reverse=False).flip(axis)
    if exclusive:
        x = functional.pad(x.movedim(axis, -1), [1, -1]).movedim(-1, axis)
    return x.cumsum(axis)


def top_k(x: Tensor, *, axis: int, count: int, largest: bool, index_type: str) -> list[Tensor]:
    return [part.narrow(axis, 0, count) for part in x.sort(dim=axis, descending=largest, stable=True)]


def softmax(x: Tensor, *, axis: int, beta: float, logarithm: bool) -> Tensor:
    x = x if beta == 1 else x * beta
    return x.log_softmax(axis) if logarithm else x.softmax(axis)


def rms_norm(x: Tensor, *, axes: list[int], epsilon: float) -> Tensor:
    return x * (x.square().mean(axes, keepdim=True) + epsilon).rsqrt()


def standardize(x: Tensor, *, axes: list[int], epsilon: float) -> Tensor:
    return rms_norm(x - x.mean(axes, keepdim=True), axes=axes, epsilon=epsilon)


def l2_norm(x: Tensor, *, axes: list[int], epsilon: float) -> Tensor:
    return x / torch.linalg.vector_norm(x, dim=axes, keepdim=True).clamp(min=epsilon)


OPERATORS: dict[str, Callable[..., Any]] = {
    "sum": along_axes(torch.sum),
    "mean": along_axes(mean),
    "product": product,
    "max": along_axes(torch.amax),
    "min": along_axes(torch.amin),
    "any": along_axes(torch.any),
    "all": along_axes(torch.all),
    "arg_max": lambda x, *, axis, index_type: (x * 1).argmax(axis, keepdim=True),
    "arg_min": lambda x, *, axis, index_type: (x * 1).argmin(axis, keepdim=True),
    "cumsum": cumsum,
    "top_k": top_k,
    "softmax": softmax,
    "standardize": standardize,
    "rms_norm": rms_norm,
    "l2_norm": l2_norm,
    "rfft": lambda x: torch.view_as_real(torch.fft.rfft(x)),
}
