"""The learnable scales of a quantized model."""

from collections.abc import Collection, Sequence

import torch
from torch import Tensor, nn

from ._graph import Graph, Value
from ._names import free_name
from ._roles import integer_biases
from ._rounding import Grid
from ._support import needs_kernels

# Sprat's kernels add a bias to sums of as many bits again, so it must leave them room.
BIAS_LIMITS = {torch.int32: 3 << 29, torch.int64: 3 << 45}


class Scale(nn.Module):
    """Learned as the logarithm of a gain, so that it stays positive and one learning rate suits every size."""

    def __init__(self, initial: Tensor, zero_points: Tensor, is_learned: bool) -> None:
        super().__init__()
        self.register_buffer("initial", initial)
        self.register_buffer("zero_points", zero_points)
        self.log_gain = nn.Parameter(torch.zeros_like(initial)) if is_learned else None

    def forward(self) -> Tensor:
        return self.initial if self.log_gain is None else self.initial * self.log_gain.exp()


class Scales(nn.ModuleDict):
    """Values that start with equal scales share them, which keeps every tie that an operator or a state needs."""

    def __init__(self, graph: Graph, values: Sequence[Value], learned_constants: Collection[int]) -> None:
        super().__init__()
        self._values, self._biases = values, integer_biases(graph, values)
        self._names: dict[int, str] = {}
        groups: dict[tuple[bytes, bytes], list[int]] = {}
        for place, value in enumerate(values):
            if value.quantization and place not in self._biases:
                groups.setdefault(value.quantization.key, []).append(place)
        fixed = fixed_values(graph, values)
        for places in groups.values():
            first = values[places[0]]
            assert first.quantization
            scales = first.quantization.scales
            can_change = any(not values[place].is_constant or place in learned_constants for place in places)
            # Operators and schemes that prescribe a scale all prescribe a power of two.
            is_prescribed = bool((scales.frexp().mantissa == 0.5).all()) or first.stored_dtype in BIAS_LIMITS
            name = free_name(self, first.name or f"value_{places[0]}")
            is_learned = can_change and not is_prescribed and fixed.isdisjoint(places)
            self[name] = Scale(scales, first.quantization.zero_points, is_learned)
            self._names.update(dict.fromkeys(places, name))

    def current(self) -> dict[int, Tensor]:
        """The list of scales of each quantized value."""
        by_name = {name: scale() for name, scale in self.items()}
        scales = {place: by_name[name] for place, name in self._names.items()}
        return scales | {bias: (scales[x] * scales[weights]).detach() for bias, (x, weights) in self._biases.items()}

    def declared(self) -> dict[int, list[float]]:
        """The same for a file, where a bias keeps the count that it had."""
        return {
            place: scales.expand(max(len(scales), len(given.scales)))[: len(given.scales)].tolist()
            for place, scales in self.current().items()
            if (given := self._values[place].quantization)
        }

    def grids(self) -> dict[int, Grid]:
        return {place: self._grid(place, scales) for place, scales in self.current().items()}

    def _grid(self, place: int, scales: Tensor) -> Grid:
        value = self._values[place]
        given = value.quantization
        assert given
        if place in self._biases:
            return Grid(scales, 0, given.low, given.high)
        if given.axis < 0:
            return Grid(scales[0], int(given.zero_points[0]), given.low, given.high)
        zero_points = self[self._names[place]].zero_points
        return Grid(spread(scales, value), spread(zero_points, value), given.low, given.high)


def spread(numbers: Tensor, value: Value) -> Tensor:
    """Shapes a number for each index of an axis, or for each block, so that they broadcast over the value."""
    assert value.quantization
    axis, block = value.quantization.axis, value.quantization.block
    if block == 0:
        return numbers.reshape([-1 if other == axis else 1 for other in range(len(value.shape))])
    blocks = numbers.reshape([-1 if other == axis else size for other, size in enumerate(value.shape)])
    return blocks.repeat_interleave(block, axis).narrow(axis, 0, value.shape[axis])


def fixed_values(graph: Graph, values: Sequence[Value]) -> set[int]:
    """The scales of ports are promises to the caller, an input's fits the data, and some nodes pass no gradient."""
    states = len(graph.initial_states)
    inputs = graph.inputs[: len(graph.inputs) - states]
    fixed = {*inputs, *graph.outputs[: len(graph.outputs) - states]}
    for node in graph.all_nodes():
        reads_input = node.operator == "quantize" and node.operands[0] in inputs
        if (
            node.operator == "cast"
            or needs_kernels(node)
            or (reads_input and not values[node.operands[0]].quantization)
        ):
            fixed.update(node.operands + node.results)
    return fixed


def narrow_range(value: Value) -> None:
    """Keeps learned integers to the range that runtimes expect, unless they are already outside it."""
    given = value.quantization
    if given and value.stored is not None and given.low < 0 and not given.zero_points.any():
        limit = BIAS_LIMITS.get(value.stored_dtype, given.high)
        given.low, given.high = min(-limit, int(value.stored.min())), max(limit, int(value.stored.max()))
