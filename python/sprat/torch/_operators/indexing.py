"""Operators that move elements to places that an input gives."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

REDUCTIONS = {"add": "sum", "mul": "prod", "max": "amax", "min": "amin"}


def from_start(indices: Tensor, size: int, wraps: bool) -> Tensor:
    """Where negative indices are errors, they are put out of range, so that PyTorch does not wrap them."""
    indices = indices.long()
    return torch.where(indices < 0, indices + size if wraps else size, indices)


def flat_places(indices: Tensor, sizes: torch.Size, wraps: bool) -> Tensor:
    """Turns rows of indices into places in the flattened axes."""
    places = torch.zeros(indices.shape[:-1], dtype=torch.long, device=indices.device)
    for index, size in zip(indices.unbind(-1), sizes, strict=True):
        places = places * size + from_start(index, size, wraps)
    return places


def gather(data: Tensor, indices: Tensor, *, axis: int, batch_axes: int, wraps: bool) -> Tensor:
    before, after = data.shape[:axis], data.shape[axis + 1 :]
    batches, picked = math.prod(before[:batch_axes]), indices.shape[batch_axes:]
    places = from_start(indices, data.shape[axis], wraps).reshape(batches, math.prod(picked))
    blocks = data.reshape(batches, math.prod(before[batch_axes:]), data.shape[axis], math.prod(after))
    rows = blocks.transpose(1, 2)[torch.arange(batches, device=data.device)[:, None], places]
    return rows.transpose(1, 2).reshape(before + picked + after)


def gather_nd(data: Tensor, indices: Tensor, *, batch_axes: int, wraps: bool) -> Tensor:
    end = batch_axes + indices.shape[-1]
    sizes = data.shape[batch_axes:end]
    blocks = data.reshape(*data.shape[:batch_axes], math.prod(sizes), *data.shape[end:])
    return gather(blocks, flat_places(indices, sizes, wraps), axis=batch_axes, batch_axes=batch_axes, wraps=False)


def scatter_elements(data: Tensor, indices: Tensor, updates: Tensor, *, axis: int, mode: str, wraps: bool) -> Tensor:
    places = from_start(indices, data.shape[axis], wraps)
    if mode == "replace":
        return data.scatter(axis, places, updates)
    return data.scatter_reduce(axis, places, updates, REDUCTIONS[mode])


def scatter_nd(data: Tensor, indices: Tensor, updates: Tensor, *, mode: str, wraps: bool) -> Tensor:
    sizes, block = data.shape[: indices.shape[-1]], math.prod(data.shape[indices.shape[-1] :])
    places = flat_places(indices, sizes, wraps).reshape(-1, 1).expand(-1, block)
    rows = data.reshape(math.prod(sizes), block)
    return scatter_elements(rows, places, updates.reshape(places.shape), axis=0, mode=mode, wraps=False).view_as(data)


def update_slice(data: Tensor, update: Tensor, starts: Tensor) -> Tensor:
    block = []
    for wanted, size, length in zip(starts.tolist(), data.shape, update.shape, strict=True):
        start = min(max(wanted, 0), size - length)
        block.append(slice(start, start + length))
    result = data.clone()
    result[tuple(block)] = update
    return result


OPERATORS: dict[str, Callable[..., Any]] = {
    "gather": gather,
    "gather_elements": lambda data, at, *, axis, wraps: data.gather(axis, from_start(at, data.shape[axis], wraps)),
    "gather_nd": gather_nd,
    "scatter_elements": scatter_elements,
    "scatter_nd": scatter_nd,
    "update_slice": update_slice,
}
