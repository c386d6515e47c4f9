"""A model's constants, as parameters and buffers."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from ._graph import Graph, Value
from ._names import free_name
from ._roles import Readers, Role, integer_biases, is_learned
from ._scales import Scales, narrow_range

# The root mean square of the weights that usual learning rates were chosen for.
USUAL_WEIGHT = 1 / 16


class Weights(nn.Module):
    """Folding a batch norm or an input's divisor into a layer can change the size of its weights a thousandfold.

    So each filter counts in a unit of its own, a power of two that brings it to the usual size.
    """

    def __init__(self, graph: Graph, values: Sequence[Value]) -> None:
        super().__init__()
        self._names: dict[int, str] = {}
        self.units = nn.Module()
        self.learned_places: set[int] = set()
        roles, grids = Readers(graph, values).roles, Scales(graph, values, ()).grids()
        biases = integer_biases(graph, values)
        for place, value in enumerate(values):
            if value.stored is None:
                continue
            real = grids[place].real(value.stored).detach() if place in grids else value.stored.to(value.dtype)
            node, role = roles.get(place, (None, None))
            learns = role is not None and value.is_real and is_learned(role, real)
            fallback = f"{node.name}_{role.value}" if node and role else f"constant_{place}"
            name = self._names[place] = free_name(self, value.name or fallback)
            if learns and role is Role.WEIGHTS:
                self.units.register_buffer(name, units_of(real))
                real = real / getattr(self.units, name)
            if learns:
                self.learned_places.add(place)
            if learns and (role is Role.WEIGHTS or place in biases):
                narrow_range(value)
            if learns or (value.is_real and value.count() > 1):
                self.register_parameter(name, nn.Parameter(real, requires_grad=learns))
            else:
                self.register_buffer(name, real, persistent=False)
            value.stored = None

    def held(self, place: int) -> Tensor:
        return getattr(self, self._names[place])

    def forward(self) -> dict[int, Tensor]:
        """The real values of all the constants, before any rounding."""
        units = dict(self.units.named_buffers())
        return {at: self.held(at) * units[name] if name in units else self.held(at) for at, name in self._names.items()}

    def by_name(self) -> dict[str, Tensor]:
        parameters = dict(self.named_parameters())
        return {self._names[place]: real for place, real in self().items() if self._names[place] in parameters}


def units_of(weights: Tensor) -> Tensor:
    """Filters that are all but zero take their unit from the others."""
    squares = weights.double().square()
    own = squares.mean(tuple(range(1, weights.ndim)), keepdim=True) if weights.ndim > 1 else squares.mean()
    sizes = own.sqrt().clamp(min=float(squares.mean().sqrt()) / 64)
    exponents = torch.where(sizes > 0, (sizes / USUAL_WEIGHT).log2().round().clamp(min=-64), 0)
    return exponents.exp2().to(weights.dtype)
