"""One call of a module: runs the graph on real values, and rounds each as its type would store it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor

from .._native import TrainedModel
from ._graph import Graph, Node, Value
from ._kernels import run_kernels
from ._operators import OPERATORS, recurrent
from ._operators.elementwise import cast, clamped
from ._rounding import Grid, straight_through
from ._sizes import Bindings, bind, resolved
from ._support import needs_kernels


@dataclass
class Interpreter:
    values: Sequence[Value]
    grids: Mapping[int, Grid]
    device: torch.device
    model: TrainedModel
    # Whether quantized results take their values from the model's kernels, and only their gradients from PyTorch.
    is_exact: bool = False
    constants: Mapping[int, Tensor] = field(default_factory=dict)
    bindings: Bindings = field(default_factory=dict)

    def rounded(self, place: int, real: Tensor) -> Tensor:
        value = self.values[place]
        if place in self.grids:
            return self.grids[place].round(real.float())
        if value.dtype != value.stored_dtype:
            return straight_through(real.float(), real.to(value.stored_dtype).float())
        return real.to(self.device, value.dtype)

    def stored(self, place: int, real: Tensor) -> Tensor:
        real = real.detach()
        return (self.grids[place].stored(real) if place in self.grids else real).to(self.values[place].stored_dtype)

    def real(self, place: int, stored: Tensor) -> Tensor:
        return self.grids[place].real(stored) if place in self.grids else stored.to(self.values[place].dtype)

    def run(self, graph: Graph, arguments: Sequence[Tensor]) -> list[Tensor]:
        live: dict[int, Tensor] = {}

        def define(places: Sequence[int], tensors: Sequence[Tensor]) -> None:
            for place, tensor in zip(places, tensors, strict=True):
                live[place] = tensor
                if not self.values[place].is_static:
                    bind(self.values[place].shape, tensor.shape, self.bindings)

        def read(place: int) -> Tensor:
            return live[place] if place in live else self.constants[place]

        define(graph.inputs, arguments)
        for node in graph.nodes:
            define(node.results, self._results(node, [read(place) for place in node.operands]))
            for place in node.operands:
                if graph.last_readers.get(place) is node:
                    live.pop(place, None)
        return [read(place) for place in graph.outputs]

    def _results(self, node: Node, operands: list[Tensor]) -> list[Tensor]:
        if node.operator == "if":
            return self.run(node.bodies[0 if operands[0].item() else 1], operands[1:])
        if node.operator == "while":
            while self.run(node.bodies[0], operands)[0].item():
                operands = self.run(node.bodies[1], operands)
            return operands
        exact = self._exact_results(node, operands)
        if exact and (needs_kernels(node) or not torch.is_grad_enabled()):
            return exact
        results = self._float_results(node, operands)
        if not exact:
            return results
        pairs = zip(results, exact, strict=True)
        return [straight_through(near, right) if right.is_floating_point() else right for near, right in pairs]

    def _exact_results(self, node: Node, operands: Sequence[Tensor]) -> list[Tensor]:
        rounds = not node.moves_data and any(place in self.grids for place in node.results)
        if not (self.is_exact and rounds or needs_kernels(node)):
            return []
        pairs = zip(node.operands, operands, strict=True)
        given = [self.stored(place, real) for place, real in pairs if place not in self.constants]
        if not given:
            return []
        results = run_kernels(self.model, node, self.values, given, self.bindings)
        return [self.real(place, stored) for place, stored in zip(node.results, results, strict=True)]

    def _float_results(self, node: Node, operands: list[Tensor]) -> list[Tensor]:
        if node.decomposition:
            parts = replace(self, is_exact=False).run(node.decomposition, operands)
            # It is a rounding, whose own gradient is zero.
            return [straight_through(operands[0], parts[0])] if node.operator == "microscale" else parts
        if node.operator == "cast":
            return [self._cast(node, operands[0])]
        attributes = {name: resolved(item, self.bindings) for name, item in node.attributes.items() if name != "kind"}
        low, high = attributes.pop("activation", (-torch.inf, torch.inf))
        if node.operator in recurrent.OPERATORS:
            attributes["keep"] = lambda index, state: self.rounded(node.results[index], state)
        given = iter(operands)
        results = OPERATORS[node.operator](*(None if at is None else next(given) for at in node.inputs), **attributes)
        results = [results] if isinstance(results, Tensor) else list(results)
        if node.moves_data and node.operator != "pad":
            return results
        return [self.rounded(at, clamped(real, low, high)) for at, real in zip(node.results, results, strict=True)]

    def _cast(self, node: Node, x: Tensor) -> Tensor:
        """A cast works on stored values."""
        source, result = self.grids.get(node.operands[0]), self.grids.get(node.results[0])
        if source:
            x = straight_through(x / source.scale, source.stored(x).float())
        if result:
            return result.real(cast(x, to=node.attributes["to"]))
        return self.rounded(node.results[0], cast(x, to=node.attributes["to"]))
