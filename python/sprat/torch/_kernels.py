"""Runs single nodes with Sprat's own integer kernels."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from .._native import TrainedModel
from ._graph import Node, Value, bytes_of, tensor_of
from ._sizes import Bindings


class OnStacks(torch.autograd.Function):
    """Calls a function of stacks of samples once, even inside `vmap`."""

    @staticmethod
    def forward(function: Callable[..., Any], *operands: Tensor) -> tuple[Tensor, ...]:
        return tuple(stack[0] for stack in function([operand[None] for operand in operands]))

    @staticmethod
    def setup_context(context: Any, inputs: Any, output: Any) -> None:
        """There is nothing to keep: integers have no gradient."""

    @staticmethod
    def vmap(info: Any, axes: Sequence[int | None], function: Callable[..., Any], *operands: Tensor) -> Any:
        stacks = [
            operand.expand(info.batch_size, *operand.shape) if axis is None else operand.movedim(axis, 0)
            for operand, axis in zip(operands, axes[1:], strict=True)
        ]
        results = tuple(function(stacks))
        return results, (0,) * len(results)


def run_kernels(
    model: TrainedModel, node: Node, values: Sequence[Value], operands: Sequence[Tensor], bindings: Bindings
) -> Sequence[Tensor]:
    """From the stored forms of the operands that are not constant to those of the results."""

    def on_stacks(stacks: list[Tensor]) -> list[Tensor]:
        count, given = len(stacks[0]), [(bytes_of(stack), list(stack.shape[1:])) for stack in stacks]
        results = model.run_producer(node.results[0], given, count, list(bindings.items()))
        return [
            tensor_of(data, values[place].stored_dtype, [count, *sizes]).to(stacks[0].device)
            for place, (data, sizes) in zip(node.results, results, strict=True)
        ]

    stored: Sequence[Tensor] = OnStacks.apply(on_stacks, *operands)
    return stored
