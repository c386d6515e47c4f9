"""The trainable form of a model."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from .._errors import UsageError
from .._job import Lender
from .._native import TrainedModel
from ._batching import Batch
from ._graph import Graph, Value, bytes_of, tensor_of
from ._interpreter import Interpreter
from ._operators import ONE_AT_A_TIME
from ._roles import filter_axes
from ._scales import Scales
from ._support import KNOWN_OPERATORS, expect_supported
from ._weights import Weights


class Structure:
    """What training does not change, and copies of a module share."""

    def __init__(self, model: TrainedModel) -> None:
        graph, values = model.describe(KNOWN_OPERATORS)
        self.model, self.graph, self.values = model, Graph(graph), [Value(*value) for value in values]
        expect_supported(self.graph, self.values)
        self.one_at_a_time = any(node.operator in ONE_AT_A_TIME for node in self.graph.all_nodes())
        # The values of decompositions come after the model's own.
        self.own_count = model.value_count()

    def __deepcopy__(self, memo: Any) -> "Structure":
        return self

    def __reduce__(self) -> Any:
        raise UsageError("this module cannot be pickled; save its state_dict(), or write it with sprat.convert")


class Module(nn.Module, Lender):
    """Made by `to_module`. Every function of `sprat` takes it as a source, with the weights and scales that it has then.

    `weights` and `scales` hold the parameters. With `exact` on, quantized values are those of Sprat's integer kernels, bit
    for bit. With it off, they are rounded floats, which is faster. Left at None, it is on in evaluation mode.
    """

    def __init__(self, model: TrainedModel) -> None:
        super().__init__()
        self._structure = structure = Structure(model)
        self.weights = Weights(structure.graph, structure.values)
        self.scales = Scales(structure.graph, structure.values, self.weights.learned_places)
        self.exact: bool | None = None

    def forward(self, /, *inputs: Any, **named_inputs: Any) -> Any:
        """Returns the output, or a tuple of several. A model with state starts from its initial one."""
        return self.step(None, *inputs, **named_inputs)[0]

    def step(self, state: Sequence[Tensor] | None, /, *inputs: Any, **named_inputs: Any) -> tuple[Any, list[Tensor]]:
        """Takes the state that the last step gave, or None, and returns the outputs and the next state."""
        graph, values, interpreter = self._structure.graph, self._structure.values, self._interpreter()
        interpreter.constants = {at: interpreter.rounded(at, real) for at, real in self.weights().items()}
        is_exact = not self.training if self.exact is None else self.exact
        if is_exact and interpreter.grids:
            interpreter.model, interpreter.is_exact = self._trained(), True
        given = self._in_order(inputs, named_inputs) + self._state_or_initial(state)
        arguments = [self._argument(interpreter, at, x) for at, x in zip(graph.inputs, given, strict=True)]
        batch = Batch([values[place] for place in graph.inputs], arguments)
        results = batch.map(
            lambda *sample: replace(interpreter, bindings={}).run(graph, sample), self._structure.one_at_a_time
        )
        outputs = [batch.joined(result) for result in results[: len(results) - len(graph.initial_states)]]
        return outputs[0] if len(outputs) == 1 else tuple(outputs), results[len(outputs) :]

    def real_weights(self) -> dict[str, Tensor]:
        """The values that the parameters in `weights` stand for, before rounding."""
        return self.weights.by_name()

    def rounding_penalty(self) -> Tensor:
        """The sum of the squared distances, in steps, from the weights to their integers.

        A growing multiple of it in the loss settles narrow weights that would otherwise flip between two steps.
        """
        grids, reals = self.scales.grids(), self.weights()
        places = [place for place in self.weights.learned_places if place in grids and reals[place].ndim > 1]
        return sum((grids[place].offsets(reals[place]).square().sum() for place in places), torch.zeros(()))

    def _filters(self) -> dict[str, list[tuple[Tensor, int]]]:
        """Each layer's weights and biases with their axes of channels, by the name of its first weights."""
        filters: dict[str, list[tuple[Tensor, int]]] = {}
        learned = self.weights.learned_places
        for node in self._structure.graph.nodes:
            own = [(node.input(index), axis) for index, axis in filter_axes(node)]
            if parts := [(place, axis) for place, axis in own if place in learned]:
                name = self._structure.values[parts[0][0]].name
                filters.setdefault(name, [(self.weights.held(place), axis) for place, axis in parts])
        return filters

    def _interpreter(self) -> Interpreter:
        tensor = next(self.parameters(), next(self.buffers(), torch.zeros(0)))
        return Interpreter(self._structure.values, self.scales.grids(), tensor.device, self._structure.model)

    def _in_order(self, inputs: Sequence[Any], named_inputs: dict[str, Any]) -> list[Any]:
        names = self._structure.graph.input_names
        if len(inputs) > len(names) or set(named_inputs) != set(names[len(inputs) :]):
            raise UsageError(f"the module takes {', '.join(names) or 'no inputs'}")
        return [*inputs, *(named_inputs[name] for name in names[len(inputs) :])]

    def _state_or_initial(self, state: Sequence[Tensor] | None) -> list[Tensor]:
        graph = self._structure.graph
        ports = [self._structure.values[place] for place in graph.inputs[len(graph.input_names) :]]
        if state is None:
            pairs = zip(graph.initial_states, ports, strict=True)
            return [tensor_of(data, port.stored_dtype, port.shape) for data, port in pairs]
        if len(state) != len(ports):
            raise UsageError(f"the module's state has {len(ports)} tensors, not {len(state)}")
        return list(state)

    def _argument(self, interpreter: Interpreter, place: int, given: Any) -> Tensor:
        """A quantized input is given as real values, or as integers of the type that it stores."""
        value = self._structure.values[place]
        x = (given if isinstance(given, Tensor) else torch.tensor(given)).to(interpreter.device)
        if x.is_floating_point() and not value.is_real:
            raise UsageError(f"'{value.name}' takes {value.dtype}, not {x.dtype}")
        return interpreter.real(place, x) if x.dtype == value.stored_dtype else interpreter.rounded(place, x)

    def _trained(self) -> TrainedModel:
        for name, parameter in self.named_parameters():
            if parameter.isnan().any() or (name.startswith("scales.") and not parameter.exp().isfinite().all()):
                raise UsageError(f"'{name}' is no longer a number; train with a lower learning rate")
        interpreter, own_count = self._interpreter(), self._structure.own_count
        stored = {at: bytes_of(interpreter.stored(at, real)) for at, real in self.weights().items()}
        scales = self.scales.declared()
        places = [place for place in stored.keys() | scales.keys() if place < own_count]
        return self._structure.model.changed({at: (stored.get(at, b""), scales.get(at, [])) for at in places})
