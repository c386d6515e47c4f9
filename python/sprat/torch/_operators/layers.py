"""Layers with weights, pooling and resizing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from .._rounding import round_by_range


@dataclass(frozen=True)
class Window:
    stride: list[int]
    dilation: list[int]
    pad_before: list[int]
    pad_after: list[int]
    same_padding: bool

    def pads(self, sizes: Sequence[int], kernel: Sequence[int]) -> list[int]:
        """Left, right, top and bottom, for images of that height and width."""
        pads = []
        for axis in (1, 0):
            extent = (kernel[axis] - 1) * self.dilation[axis] + 1
            total = max(extent - (sizes[axis] - 1) % self.stride[axis] - 1, 0)
            same = [total // 2, total - total // 2]
            pads += same if self.same_padding else [self.pad_before[axis], self.pad_after[axis]]
        return pads


def on_images(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Gives the function its images with channels first. PyTorch follows the strides, so nothing is copied."""

    def in_layout(x: Tensor, *others: Tensor | None, layout: str, **attributes: Any) -> Tensor:
        if layout == "nchw":
            return function(x, *others, **attributes)
        return function(x.permute(0, 3, 1, 2), *others, **attributes).permute(0, 2, 3, 1)

    return in_layout


def conv(
    x: Tensor, weights: Tensor, bias: Tensor | None = None, *, groups: int, dynamic_range: str, **sliding: Any
) -> Tensor:
    window = Window(**sliding)
    x = round_by_range(x, 3, dynamic_range)
    left, right, top, bottom = pads = window.pads(x.shape[2:], weights.shape[1:3])
    if (left, top) != (right, bottom):
        x, left, top = functional.pad(x, pads), 0, 0
    return functional.conv2d(x, weights.permute(0, 3, 1, 2), bias, window.stride, (top, left), window.dilation, groups)


def transposed_conv(x: Tensor, weights: Tensor, bias: Tensor | None = None, *, groups: int, **sliding: Any) -> Tensor:
    window = Window(**sliding)
    filters = weights.unflatten(0, (groups, -1)).permute(0, 4, 1, 2, 3).flatten(0, 1)
    full = functional.conv_transpose2d(x, filters, None, window.stride, groups=groups, dilation=window.dilation)
    pads = window.pads(x.shape[2:], weights.shape[1:3])
    if window.same_padding:
        extra = [full.shape[2 + axis] - x.shape[2 + axis] * window.stride[axis] for axis in (1, 0)]
        pads = [pad for total in extra for pad in (max(total, 0) // 2, total - max(total, 0) // 2)]
    y = functional.pad(full, [-pad for pad in pads])
    return y if bias is None else y + bias[:, None, None]


def fully_connected(x: Tensor, weights: Tensor, bias: Tensor | None = None, *, dynamic_range: str = "off") -> Tensor:
    return functional.linear(round_by_range(x, 1, dynamic_range), weights, bias)


def matmul(a: Tensor, b: Tensor, *, transpose_a: bool, transpose_b: bool) -> Tensor:
    return (a.mT if transpose_a else a) @ (b.mT if transpose_b else b)


def max_pool(x: Tensor, *, kernel: list[int], **sliding: Any) -> Tensor:
    window = Window(**sliding)
    pads = window.pads(x.shape[2:], kernel)
    x = x if x.is_floating_point() else x.double()
    padded = functional.pad(x, pads, value=-torch.inf) if any(pads) else x
    return functional.max_pool2d(padded, kernel, window.stride, 0, window.dilation)


def average_pool(x: Tensor, *, kernel: list[int], **sliding: Any) -> Tensor:
    window = Window(**sliding)
    pads = window.pads(x.shape[2:], kernel)

    def sums(images: Tensor) -> Tensor:
        padded, channels = functional.pad(images, pads), images.shape[1]
        if window.dilation == [1, 1]:
            return functional.avg_pool2d(padded, kernel, window.stride, divisor_override=1)
        ones = torch.ones(channels, 1, *kernel, dtype=x.dtype, device=x.device)
        return functional.conv2d(padded, ones, None, window.stride, 0, window.dilation, channels)

    return sums(x) / sums(torch.ones(1, 1, *x.shape[2:], dtype=x.dtype, device=x.device))


def source_places(x: Tensor, axis: int, size: int, grid: str) -> Tensor:
    """Where the centre of each new pixel lies among the old ones, which are centred on whole numbers."""
    places, old = torch.arange(size, dtype=torch.float32, device=x.device), x.shape[axis]
    if grid == "align_corners":
        return places * ((old - 1) / max(size - 1, 1))
    return (places + 0.5) * (old / size) - 0.5 if grid == "half_pixel" else places * (old / size)


def resize_nearest(x: Tensor, *, height: int, width: int, grid: str) -> Tensor:
    for axis, size in ((2, height), (3, width)):
        places = source_places(x, axis, size, grid) + (0 if grid == "asymmetric" else 0.5)
        x = x.index_select(axis, places.long().clamp(max=x.shape[axis] - 1))
    return x


def resize_bilinear(x: Tensor, *, height: int, width: int, grid: str) -> Tensor:
    for axis, size in ((2, height), (3, width)):
        last = x.shape[axis] - 1
        places = source_places(x, axis, size, grid).clamp(0, last)
        before, after = (x.index_select(axis, (places.long() + step).clamp(max=last)) for step in (0, 1))
        x = before + (after - before) * (places.frac()[:, None] if axis == 2 else places.frac())
    return x


IMAGE_LAYERS: list[Callable[..., Tensor]] = [
    conv,
    transposed_conv,
    max_pool,
    average_pool,
    resize_nearest,
    resize_bilinear,
]
OPERATORS: dict[str, Callable[..., Any]] = {
    **{function.__name__: on_images(function) for function in IMAGE_LAYERS},
    "fully_connected": fully_connected,
    "matmul": matmul,
}
