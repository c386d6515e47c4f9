"""Arrays and iterables, as the named stacks of samples that a .npz file holds."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._errors import UsageError

Array: TypeAlias = NDArray[Any]
# As `inspect` describes an input.
Port: TypeAlias = Mapping[str, Any]
LABELS = "y"


def as_array(value: Any) -> Array:
    if hasattr(value, "detach"):
        value = value.detach().cpu()
        if str(value.dtype) == "torch.bfloat16":
            value = value.float()
    array = np.asarray(value)
    if array.dtype.kind not in "biuf":
        raise UsageError(f"data must be numbers, not {type(value).__name__} of {array.dtype}")
    return array


def by_name(item: Any, ports: Sequence[Port]) -> dict[str, Array]:
    """One batch or sample: an array, a mapping, or a tuple of the inputs and perhaps the labels."""
    names = [port["name"] for port in ports]
    if not isinstance(item, Mapping):
        parts = item if isinstance(item, tuple | list) and item and np.ndim(as_array(item[0])) > 0 else [item]
        if len(parts) - len(names) not in (0, 1):
            raise UsageError(f"the data has {len(parts)} arrays for the inputs {', '.join(names)}")
        item = dict(zip([*names, LABELS][: len(parts)], parts, strict=True))
    arrays = {}
    for port in ports:
        keys = [
            key for key in (port["name"], port.get("signature_name"), "x" if len(ports) == 1 else None) if key in item
        ]
        if not keys:
            raise UsageError(f"the data has nothing for the input '{port['name']}', only {', '.join(item)}")
        arrays[port["name"]] = as_array(item[keys[0]])
    # A data set's second part may be anything, such as boxes or captions.
    if LABELS not in arrays and (np.isscalar(item.get(LABELS)) or hasattr(item.get(LABELS), "shape")):
        labels = item[LABELS]
        if not isinstance(labels, str):
            arrays[LABELS] = as_array(labels)
    return arrays


def is_batch(array: Array, shape: Sequence[Any]) -> bool:
    takes_one = len(shape) > 0 and (shape[0] == 1 or not isinstance(shape[0], int))
    return array.ndim == len(shape) + 1 or (array.ndim == len(shape) and takes_one)


def stacks_of(data: Any, ports: Sequence[Port]) -> dict[str, Array]:
    if isinstance(data, Mapping) or hasattr(data, "shape") or is_whole_set(data, ports):
        return by_name(data, ports)
    columns: dict[str, list[Array]] = {}
    for item in data:
        arrays = by_name(item, ports)
        batched = is_batch(arrays[ports[0]["name"]], ports[0]["shape"])
        for name, array in arrays.items():
            columns.setdefault(name, []).append(np.atleast_1d(array) if batched else array[None])
    if not columns:
        raise UsageError("the data has no samples")
    for name, column in columns.items():
        if len({array.shape[1:] for array in column}) > 1:
            raise UsageError(f"the samples for '{name}' differ in shape; save them in a folder of .npy files")
    return {name: np.concatenate(column) for name, column in columns.items()}


def is_whole_set(data: Any, ports: Sequence[Port]) -> bool:
    """A tuple of arrays is the inputs and perhaps the labels; a list is a sequence of batches."""
    return isinstance(data, tuple) and all(hasattr(part, "shape") for part in data) and len(data) - len(ports) in (0, 1)
