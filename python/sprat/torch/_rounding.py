"""Fake quantization: real values are rounded as they would be stored, and gradients pass as if they were not."""

from dataclasses import dataclass

import torch
from torch import Tensor

# A value that rounds to the last step is not clipped, and so keeps its gradient.
SLACK = 0.49


def straight_through(smooth: Tensor, rounded: Tensor) -> Tensor:
    """The values of `rounded`, with the gradient of `smooth`."""
    if not torch.is_grad_enabled():
        return rounded
    return rounded.detach() + (smooth - smooth.detach())


@dataclass(frozen=True)
class Grid:
    """The real values that a quantized tensor can take. The scale and zero point broadcast over the tensor."""

    scale: Tensor
    zero_point: Tensor | int
    low: int
    high: int

    def steps(self, real: Tensor) -> Tensor:
        return (real / self.scale).clamp(self.low - SLACK - self.zero_point, self.high + SLACK - self.zero_point)

    def round(self, real: Tensor) -> Tensor:
        """The scale's gradient is that of learned step size quantization."""
        steps = self.steps(real)
        fixed = steps.detach()
        return (steps + (fixed.round() - fixed)) * self.scale

    def offsets(self, real: Tensor) -> Tensor:
        """From the nearest step, in steps. The scale gets no gradient."""
        return real / self.scale.detach() - self.steps(real).detach().round()

    def stored(self, real: Tensor) -> Tensor:
        return (self.steps(real).round().long() + self.zero_point).clamp(self.low, self.high)

    def real(self, stored: Tensor) -> Tensor:
        return (stored.long() - self.zero_point).float() * self.scale


def round_by_range(x: Tensor, axes: int, dynamic_range: str) -> Tensor:
    """What a dynamic-range layer does to its input: int8, by the range over the last axes."""
    if dynamic_range == "off":
        return x
    last = tuple(range(-axes, 0))
    low, high = x.detach().amin(last, True).clamp(max=0), x.detach().amax(last, True).clamp(min=0)
    is_symmetric = dynamic_range == "symmetric"
    scale = torch.where(low < high, torch.maximum(-low, high) / 127 if is_symmetric else (high - low) / 255, 1)
    zero_point = 0 if is_symmetric else (-128 - low / scale).round()
    return straight_through(x, (((x / scale).round() + zero_point).clamp(-128, 127) - zero_point) * scale)
