"""Tells the constants that were learned from those that are part of a model's structure. Files do not say."""

from collections.abc import Sequence
from enum import Enum

from torch import Tensor

from ._graph import Graph, Node, Value


class Role(Enum):
    WEIGHTS = "weight"
    BIAS = "bias"
    # Learned, unless the numbers look like a mask.
    TERM = "term"
    FACTOR = "factor"


# For each product of a layer, the places among its inputs of what is multiplied, the weights and the bias.
PRODUCTS: dict[str, list[tuple[int, int, int | None]]] = {
    "conv": [(0, 1, 2)],
    "transposed_conv": [(0, 1, 2)],
    "fully_connected": [(0, 1, 2)],
    "matmul": [(0, 1, None), (1, 0, None)],
    "lstm": [(0, 3 + gate, 11 + gate) for gate in range(4)] + [(1, 7 + gate, None) for gate in range(4)],
    "gru": [(0, 2, 4), (1, 3, 5)],
    "svdf": [(0, 1, None), (4, 2, 3)],
}
OTHER_ROLES = {"add": Role.TERM, "sub": Role.TERM, "concat": Role.TERM, "mul": Role.FACTOR, "div": Role.FACTOR}
LEAST_MASK = 1e4


def role_of(node: Node, index: int) -> Role | None:
    for _, weights, bias in PRODUCTS.get(node.operator, []):
        if index in (weights, bias):
            return Role.WEIGHTS if index == weights else Role.BIAS
    special = {("gather", 0): Role.WEIGHTS, ("gather_nd", 0): Role.WEIGHTS, ("prelu", 1): Role.BIAS}
    return special.get((node.operator, index), OTHER_ROLES.get(node.operator))


def filter_axes(node: Node) -> list[tuple[int, int]]:
    """The inputs that hold a layer's filters, each with its axis of output channels."""
    if node.operator == "gather":
        return [(0, -1)]
    if node.operator == "matmul":
        return [(1, -2 if node.attributes["transpose_b"] else -1)]
    return [(index, 0) for _, *own in PRODUCTS.get(node.operator, []) for index in own if index is not None]


def is_learned(role: Role, real: Tensor) -> bool:
    if role in (Role.WEIGHTS, Role.BIAS):
        return real.numel() > 0 and bool(real.isfinite().all())
    # A factor with several axes is a table, as for rotary positions.
    if real.numel() < 2 or (role is Role.FACTOR and real.squeeze().ndim > 1):
        return False
    return bool(real.abs().max() < LEAST_MASK) and (real.numel() == 2 or len(real.unique()) != 2)


class Readers:
    """Finds the node that first meets each constant with computed values, and the constant's role there."""

    def __init__(self, graph: Graph, values: Sequence[Value]) -> None:
        self.roles: dict[int, tuple[Node, Role]] = {}
        # For a value that is made of constants alone, those of its first operand.
        self._made_of = {place: place for place, value in enumerate(values) if value.is_constant}
        self._visit(graph)

    def _visit(self, graph: Graph) -> None:
        for node in graph.nodes:
            if node.bodies:
                self._visit_bodies(node)
            elif self._only_prepares(node):
                self._made_of.update(dict.fromkeys(node.results, self._made_of[node.operands[0]]))
                continue
            for index, place in enumerate(node.inputs):
                role = role_of(node, index)
                if role and place is not None and place in self._made_of:
                    self.roles.setdefault(self._made_of[place], (node, role))

    def _only_prepares(self, node: Node) -> bool:
        converts = node.moves_data or node.operator in ("cast", "quantize", "dequantize")
        return converts and len(node.operands) == 1 and node.operands[0] in self._made_of

    def _visit_bodies(self, node: Node) -> None:
        is_loop, step = node.operator == "while", node.bodies[-1]
        for index, place in enumerate(node.operands if is_loop else node.operands[1:]):
            if place in self._made_of and (not is_loop or step.outputs[index] == step.inputs[index]):
                self._made_of.update({body.inputs[index]: self._made_of[place] for body in node.bodies})
        for body in node.bodies:
            self._visit(body)


def integer_biases(graph: Graph, values: Sequence[Value]) -> dict[int, tuple[int, int]]:
    """The biases whose scale is the product of two others: those of an input and of weights."""
    biases = {}
    for node in graph.all_nodes():
        for indices in PRODUCTS.get(node.operator, []):
            places = [place for index in indices if index is not None and (place := node.input(index)) is not None]
            if len(places) == 3 and all(values[place].quantization for place in places):
                biases[places[2]] = (places[0], places[1])
    return biases
