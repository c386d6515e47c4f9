"""Names for parameters."""

import itertools
import re

from torch import nn


def free_name(owner: nn.Module, wanted: str) -> str:
    """An identifier like the wanted name that the module does not use yet."""
    stem = re.sub(r"\W+", "_", wanted, flags=re.ASCII).strip("_") or "value"
    names = itertools.chain([stem], (f"{stem}_{number}" for number in itertools.count(1)))
    return next(name for name in names if not hasattr(owner, name))
