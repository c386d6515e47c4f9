"""LSTM and GRU. `keep(index, tensor)` rounds a state as that result is stored, which kernels do at every step."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import torch
from torch import Tensor

from .layers import fully_connected

Keep: TypeAlias = Callable[[int, Tensor], Tensor]


def in_order(steps: Sequence[Tensor], reverse: bool) -> Sequence[Tensor]:
    return steps[::-1] if reverse else steps


def lstm(
    x: Tensor,
    hidden: Tensor,
    cell: Tensor,
    *gates: Tensor | None,
    keep: Keep,
    reverse: bool,
    cell_clip: float,
    dynamic_range: str,
) -> list[Tensor]:
    zeros = torch.zeros(hidden.shape[1], dtype=x.dtype, device=x.device)
    biases = torch.cat([zeros if bias is None else bias for bias in (*gates[8:], None, None, None, None)[:4]])
    sums = fully_connected(x, torch.cat(gates[:4]), biases, dynamic_range=dynamic_range)
    recurrent, states = torch.cat(gates[4:8]), []
    for row in in_order(sums.unbind(1), reverse):
        row = row + fully_connected(hidden, recurrent, dynamic_range=dynamic_range)
        admit, forget, candidate, output = row.chunk(4, 1)
        cell = forget.sigmoid() * cell + admit.sigmoid() * candidate.tanh()
        cell = keep(2, cell.clamp(-cell_clip, cell_clip) if cell_clip > 0 else cell)
        hidden = keep(1, output.sigmoid() * cell.tanh())
        states.append(hidden)
    return [torch.stack(in_order(states, reverse), 1), hidden, cell]


def gru(
    x: Tensor,
    hidden: Tensor,
    weights: Tensor,
    recurrent: Tensor,
    bias: Tensor | None = None,
    recurrent_bias: Tensor | None = None,
    *,
    keep: Keep,
    reverse: bool,
    reset_after_matmul: bool,
) -> list[Tensor]:
    gates, states = 2 * hidden.shape[1], []
    for row in in_order(fully_connected(x, weights, bias).unbind(1), reverse):
        sums = fully_connected(hidden, recurrent, recurrent_bias)
        update, reset = (row[:, :gates] + sums[:, :gates]).sigmoid().chunk(2, 1)
        if reset_after_matmul:
            remembered = reset * sums[:, gates:]
        else:
            remembered = fully_connected(reset * hidden, recurrent, recurrent_bias)[:, gates:]
        hidden = keep(1, (1 - update) * (row[:, gates:] + remembered).tanh() + update * hidden)
        states.append(hidden)
    return [torch.stack(in_order(states, reverse), 1), hidden]


OPERATORS: dict[str, Callable[..., Any]] = {"lstm": lstm, "gru": gru}
