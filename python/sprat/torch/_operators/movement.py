"""Operators that move elements, and those that deal in sizes."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional


def with_open_size(shape: Sequence[int | None]) -> list[int]:
    return [-1 if size is None else size for size in shape]


def take(x: Tensor, axis: int, places: range) -> Tensor:
    if places.step < 0:
        return take(x, axis, places[::-1]).flip(axis)
    wanted = slice(places.start, places.stop, places.step) if places else slice(0)
    return x[(slice(None),) * axis + (wanted,)]


def fixed_slice(x: Tensor, *, starts: list[int], sizes: list[int | None], steps: list[int]) -> Tensor:
    for axis, (start, size, step) in enumerate(zip(starts, sizes, steps, strict=True)):
        x = take(x, axis, range(start, x.shape[axis] if step > 0 else -1, step)[:size])
    return x


def dynamic_slice(x: Tensor, starts: Tensor, ends: Tensor, *, steps: list[int], shape: Any) -> Tensor:
    for axis, bounds in enumerate(zip(starts.tolist(), ends.tolist(), steps, strict=True)):
        x = take(x, axis, range(x.shape[axis])[slice(*bounds)])
    return x


def split(x: Tensor, *, axis: int, sizes: list[int | None]) -> Any:
    rest = x.shape[axis] - sum(size or 0 for size in sizes)
    return x.split([rest if size is None else size for size in sizes], axis)


def padded_places(places: Tensor, size: int, mode: str) -> Tensor:
    """The element that each place, inside the axis or outside it, takes."""
    if mode == "edge" or size == 1:
        return places.clamp(0, size - 1)
    if mode == "wrap":
        return places % size
    mirror = 2 * size - (2 if mode == "reflect" else 1)
    places = places % (mirror if mode == "reflect" else mirror + 1)
    return torch.minimum(places, mirror - places)


def pad(x: Tensor, *, before: list[int], after: list[int], mode: str, value: float) -> Tensor:
    pairs = list(zip(before, after, strict=True))
    if mode == "constant":
        if not x.is_floating_point() and x.dtype != torch.bool:
            value = min(max(value, torch.iinfo(x.dtype).min), torch.iinfo(x.dtype).max)
        return functional.pad(x, [count for pair in reversed(pairs) for count in pair], value=value)
    for axis, (first, last) in enumerate(pairs):
        if first or last:
            places = torch.arange(-first, x.shape[axis] + last, device=x.device)
            x = x.index_select(axis, padded_places(places, x.shape[axis], mode))
    return x


def count_up(start: Tensor, limit: Tensor, step: Tensor, *, length: Any) -> Tensor:
    count = max(int(((limit - start).double() / step).ceil()), 0)
    return start + step * torch.arange(count, device=start.device)


OPERATORS: dict[str, Callable[..., Any]] = {
    "reshape": lambda x, *, shape: x.reshape(with_open_size(shape)),
    "transpose": lambda x, *, order: x.permute(order),
    "slice": fixed_slice,
    "split": split,
    "concat": lambda *parts, axis, rescales: torch.cat(parts, axis),
    "pad": pad,
    "broadcast": lambda x, *, shape: x.expand(with_open_size(shape)),
    "tile": lambda x, *, repeats: x.repeat(repeats),
    "dim_values": lambda *, values, shape, element: torch.tensor(values).reshape(shape),
    "shape_of": lambda x, *, element: torch.tensor(x.shape),
    "dynamic_reshape": lambda x, sizes, *, shape: x.reshape(sizes.tolist()),
    "dynamic_broadcast": lambda x, sizes, *, shape: x.expand(sizes.tolist()),
    "dynamic_slice": dynamic_slice,
    "range": count_up,
    "non_zero": torch.nonzero,
}
