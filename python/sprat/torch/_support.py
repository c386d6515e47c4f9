"""Refuses, all at once, the nodes that have no form in PyTorch."""

from collections.abc import Sequence

import torch

from .._errors import UnsupportedError
from ._graph import Graph, Node, Value
from ._operators import CONTROL, OPERATORS

KNOWN_OPERATORS = [*OPERATORS, *CONTROL]
# PyTorch stores these, but has hardly any arithmetic for them.
STORAGE_ONLY = (torch.uint16, torch.uint32, torch.uint64)
MOST_NAMES = 3


def needs_kernels(node: Node) -> bool:
    return node.operator not in KNOWN_OPERATORS and not node.decomposition


def obstacle(node: Node, values: Sequence[Value]) -> str | None:
    if node.operator == "opaque":
        return f"the custom operator {node.attributes['name']}"
    # Sprat's kernels can stand in where no gradient has to pass, as in a front end for PCM.
    computed = [values[place] for place in node.operands if not values[place].is_constant]
    if needs_kernels(node) and (not computed or any(value.is_real for value in computed)):
        return node.operator
    dtypes = {values[place].dtype for place in node.operands + node.results}
    return next((f"{node.operator} on {dtype}" for dtype in STORAGE_ONLY if dtype in dtypes), None)


def expect_supported(graph: Graph, values: Sequence[Value]) -> None:
    refused: dict[str, list[str]] = {}
    for node in graph.all_nodes():
        if reason := obstacle(node, values):
            refused.setdefault(reason, []).append(f"'{node.name}'")
    lines = [
        f"  {reason}: {', '.join(names[:MOST_NAMES])}{', ...' if len(names) > MOST_NAMES else ''}"
        for reason, names in refused.items()
    ]
    if lines:
        hint = "hint: sprat.extract cuts out the part before them"
        raise UnsupportedError("\n".join(["these operators cannot be part of a module:", *lines, hint]))
