"""Sizes that are open until a module is called."""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

# A number, None if unknown, or a sum of terms. A term is a coefficient and its factors: names, or pairs to divide.
Size: TypeAlias = int | tuple[Any, ...] | None
Bindings: TypeAlias = dict[str, int]


def resolved(item: Any, bindings: Bindings) -> Any:
    """An attribute or a shape, with numbers for its open sizes."""
    if isinstance(item, list):
        return [resolved(part, bindings) for part in item]
    if not isinstance(item, tuple):
        return item
    return sum(number * math.prod(factor_value(part, bindings) for part in factors) for number, factors in item)


def factor_value(factor: Any, bindings: Bindings) -> int:
    if isinstance(factor, str):
        return bindings[factor]
    quotient: int = resolved(factor[0], bindings) // resolved(factor[1], bindings)
    return quotient


def bind(shape: Sequence[Size], sizes: Sequence[int], bindings: Bindings) -> None:
    """Learns the names that are still open from the sizes of the form a * name + b."""
    for size, actual in zip(shape, sizes, strict=True):
        if not isinstance(size, tuple):
            continue
        (number, factors), *rest = size
        if len(factors) == 1 and isinstance(factors[0], str) and not any(others for _, others in rest):
            bindings.setdefault(factors[0], (actual - sum(offset for offset, _ in rest)) // number)


def fits(shape: Sequence[Size], sizes: Sequence[int]) -> bool:
    return len(shape) == len(sizes) and all(
        size == actual or not isinstance(size, int) for size, actual in zip(shape, sizes, strict=True)
    )


def shape_text(shape: Sequence[Size]) -> str:
    return "[" + ", ".join(str(size) if isinstance(size, int) else "any" for size in shape) + "]"
