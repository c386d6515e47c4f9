"""The graph as the extension describes it. Values are known by their places in one list, which all bodies share."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from ._sizes import Size

DTYPES = {
    "f32": torch.float32,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "f64": torch.float64,
    "i8": torch.int8,
    "u8": torch.uint8,
    "i16": torch.int16,
    "u16": torch.uint16,
    "i32": torch.int32,
    "u32": torch.uint32,
    "i64": torch.int64,
    "u64": torch.uint64,
    "bool": torch.bool,
}


def tensor_of(data: bytes, dtype: torch.dtype, shape: Sequence[Any] = (-1,)) -> Tensor:
    if not data:
        return torch.zeros(shape, dtype=dtype)
    return torch.frombuffer(bytearray(data), dtype=dtype).reshape(shape)


def bytes_of(tensor: Tensor) -> bytes:
    flat = tensor.detach().cpu().flatten().clone(memory_format=torch.contiguous_format)
    return bytes(flat.view(torch.uint8).numpy())


class Quantization:
    """real = scale * (stored - zero point), with a pair for the tensor, for each index of an axis, or for each block."""

    def __init__(self, scales: bytes, zero_points: bytes, axis: int, block: int, low: int, high: int) -> None:
        self.key = (scales, zero_points)
        self.scales, self.zero_points = tensor_of(scales, torch.float32), tensor_of(zero_points, torch.int64)
        self.axis, self.block, self.low, self.high = axis, block, low, high


class Value:
    def __init__(self, name: str, element: str, shape: list[Size], quantization: Any, data: bytes | None) -> None:
        self.name, self.shape, self.stored_dtype = name, shape, DTYPES[element]
        self.quantization = Quantization(*quantization) if quantization else None
        self.is_constant = data is not None
        # The module takes this over.
        self.stored = tensor_of(data, self.stored_dtype, shape) if data is not None else None
        self.is_static = all(isinstance(size, int) for size in shape)
        self.is_real = self.quantization is not None or self.stored_dtype.is_floating_point
        # Real values of the compact types are held as floats.
        self.dtype = torch.float32 if self.is_real and element != "f64" else self.stored_dtype

    def count(self) -> int:
        return math.prod(size if isinstance(size, int) else 1 for size in self.shape)


class Node:
    def __init__(self, description: Sequence[Any]) -> None:
        self.operator: str = description[0]
        self.name: str = description[1]
        self.attributes: dict[str, Any] = description[2]
        self.inputs: list[int | None] = description[3]
        self.results: list[int] = description[4]
        self.bodies = [Graph(body) for body in description[5]]
        # Takes the inputs that are present.
        self.decomposition = Graph(description[6]) if description[6] else None
        self.moves_data: bool = description[7]
        self.operands = [place for place in self.inputs if place is not None]

    def input(self, index: int) -> int | None:
        return self.inputs[index] if index < len(self.inputs) else None


class Graph:
    """The last inputs and outputs are the old and new values of the states."""

    def __init__(self, description: Sequence[Any]) -> None:
        self.inputs: list[int] = description[0]
        self.outputs: list[int] = description[1]
        self.nodes = [Node(node) for node in description[2]]
        self.input_names: list[str] = description[3]
        self.initial_states: list[bytes] = description[4]
        self.last_readers = {place: node for node in self.nodes for place in node.operands}
        for place in self.outputs:
            self.last_readers.pop(place, None)

    def all_nodes(self) -> Iterator[Node]:
        """With those of bodies and decompositions."""
        for node in self.nodes:
            yield node
            for inner in [*node.bodies, *([node.decomposition] if node.decomposition else [])]:
                yield from inner.all_nodes()
