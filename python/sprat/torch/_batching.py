"""Lets a model with fixed shapes take many samples at once."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from .._errors import UsageError
from ._graph import Value
from ._sizes import fits, shape_text


class Batch:
    """A tensor that has its port's shape serves every sample. Others hold the samples along their first axis."""

    def __init__(self, ports: Sequence[Value], tensors: Sequence[Tensor]) -> None:
        # The model's own batch size, if the samples came joined along it.
        self._joined_size: int | None = None
        self._axes = [None if fits(port.shape, x.shape) else 0 for port, x in zip(ports, tensors, strict=True)]
        self._tensors = [
            x if axis is None else self._stack(port, x)
            for port, x, axis in zip(ports, tensors, self._axes, strict=True)
        ]
        self._counts = sorted({len(x) for x, axis in zip(self._tensors, self._axes, strict=True) if axis is not None})
        if len(self._counts) > 1 or 0 in self._counts:
            raise UsageError(f"the inputs hold {' and '.join(map(str, self._counts))} samples")

    def _stack(self, port: Value, x: Tensor) -> Tensor:
        if x.ndim > 0 and fits(port.shape, x.shape[1:]):
            return x
        size = port.shape[0] if port.shape and x.ndim > 0 else None
        if isinstance(size, int) and size > 0 and len(x) % size == 0 and fits(port.shape[1:], x.shape[1:]):
            self._joined_size = size
            return x.unflatten(0, (-1, size))
        raise UsageError(f"'{port.name}' takes {shape_text(port.shape)} or a batch of those, not {list(x.shape)}")

    def map(self, function: Callable[..., list[Tensor]], one_at_a_time: bool) -> list[Tensor]:
        """If there are several samples, each result gains a first axis for them."""
        if not self._counts:
            return function(*self._tensors)
        if not one_at_a_time:
            return list(torch.vmap(function, tuple(self._axes))(*self._tensors))
        pairs = list(zip(self._tensors, self._axes, strict=True))
        rows = [function(*(x if axis is None else x[i] for x, axis in pairs)) for i in range(self._counts[0])]
        return [torch.stack(column) for column in zip(*rows, strict=True)]

    def joined(self, result: Tensor) -> Tensor:
        """Joins the samples as the inputs had them, if the result starts with the model's batch too."""
        return result.flatten(0, 1) if result.ndim > 1 and result.shape[1] == self._joined_size else result
