"""Functions of single elements and of pairs, and conversions."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from .._graph import DTYPES


def clamped(x: Tensor, low: float, high: float) -> Tensor:
    if high < torch.inf:
        return x.clamp(low, high)
    return x.relu() if low == 0 else x if low == -torch.inf else x.clamp(min=low)


def cast(x: Tensor, *, to: str) -> Tensor:
    dtype = DTYPES[to]
    if not x.is_floating_point() or dtype.is_floating_point or dtype == torch.bool:
        return x.to(dtype)
    limits = torch.iinfo(dtype)
    return torch.where(x >= float(limits.max), limits.max, x.nan_to_num(0).clamp(min=float(limits.min)).to(dtype))


def divide(a: Tensor, b: Tensor) -> Tensor:
    return a / b if a.is_floating_point() else torch.div(a, b, rounding_mode="trunc")


def without_settings(function: Callable[[Tensor], Tensor]) -> Callable[..., Tensor]:
    return lambda x, *, alpha, beta: function(x)


SAME_NAMES = "abs neg sign floor ceil trunc round square sqrt rsqrt reciprocal exp expm1 log log1p erf sigmoid"
TRIGONOMETRY = "sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh"
UNARY: dict[str, Callable[[Tensor], Tensor]] = {
    **{name: getattr(torch, name) for name in f"{SAME_NAMES} {TRIGONOMETRY}".split()},
    "silu": functional.silu,
    "gelu": functional.gelu,
    "gelu_tanh": lambda x: functional.gelu(x, approximate="tanh"),
    "softplus": functional.softplus,
    "mish": functional.mish,
    "hard_swish": functional.hardswish,
    "not": torch.bitwise_not,
    "is_nan": torch.isnan,
    "is_inf": torch.isinf,
}
OPERATORS: dict[str, Callable[..., Any]] = {
    **{name: without_settings(function) for name, function in UNARY.items()},
    "hard_sigmoid": lambda x, *, alpha, beta: (alpha * x + beta).clamp(0, 1),
    "leaky_relu": lambda x, *, alpha, beta: functional.leaky_relu(x, alpha),
    "elu": lambda x, *, alpha, beta: functional.elu(x, alpha),
    "add": torch.add,
    "sub": torch.sub,
    "mul": torch.mul,
    "div": divide,
    "floor_div": lambda a, b: (a / b).floor() if a.is_floating_point() else a // b,
    "floor_mod": torch.remainder,
    "remainder": torch.fmod,
    "pow": torch.pow,
    "atan2": torch.atan2,
    "maximum": torch.maximum,
    "minimum": torch.minimum,
    "squared_difference": lambda a, b: (a - b).square(),
    "prelu": lambda x, slopes: torch.where(x < 0, x * slopes, x),
    "and": torch.bitwise_and,
    "or": torch.bitwise_or,
    "xor": torch.bitwise_xor,
    "shift_left": torch.bitwise_left_shift,
    "shift_right": torch.bitwise_right_shift,
    "equal": torch.eq,
    "not_equal": torch.ne,
    "less": torch.lt,
    "less_equal": torch.le,
    "greater": torch.gt,
    "greater_equal": torch.ge,
    "clamp": lambda x, *, range: clamped(x, *range),
    "select": torch.where,
    "cast": cast,
    "quantize": lambda x, *, ties_to_even: x,
    "dequantize": lambda x: x,
}
