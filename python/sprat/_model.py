"""A model to inspect and call."""

import io
import json
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ._errors import UsageError
from ._job import model_file, settings_of
from ._native import LoadedModel, run_command
from ._samples import Array, as_array


@dataclass(frozen=True)
class Port:
    """An input or output. An open size is its name, or None."""

    name: str
    type: str
    shape: tuple[int | str | None, ...]
    scale: float | None = None
    zero_point: int | None = None


def port_of(entry: dict[str, Any]) -> Port:
    return Port(entry["name"], entry["type"], tuple(entry["shape"]), entry.get("scale"), entry.get("zero_point"))


def npy_bytes(value: Any) -> bytes:
    file = io.BytesIO()
    np.save(file, as_array(value))
    return file.getvalue()


class Model:
    """Made by `sprat.load`. `summary` is what `sprat.inspect` returns."""

    def __init__(self, source: Any, example_inputs: Any, options: dict[str, Any]) -> None:
        with tempfile.TemporaryDirectory(prefix="sprat-") as folder:
            path = model_file(source, example_inputs, Path(folder))
            self._loaded = LoadedModel(path, settings_of(options))
            self.summary: dict[str, Any] = json.loads(run_command("inspect", [path], settings_of(options)))
        self._name = os.path.basename(os.fsdecode(path))
        self.inputs = [port_of(entry) for entry in self.summary["signatures"][0]["inputs"]]
        self.outputs = [port_of(entry) for entry in self.summary["signatures"][0]["outputs"]]

    def __call__(self, /, *inputs: Any, **named_inputs: Any) -> Array | tuple[Array, ...]:
        """Runs once, and returns the output, or a tuple of several. State carries over to the next call."""
        names = [port.name for port in self.inputs]
        if len(inputs) > len(names) or set(named_inputs) != set(names[len(inputs) :]):
            raise UsageError(f"the model takes {', '.join(names) or 'no inputs'}")
        arrays = [*inputs, *(named_inputs[name] for name in names[len(inputs) :])]
        outputs: list[Array] = [
            np.load(io.BytesIO(file)) for file in self._loaded.run([npy_bytes(one) for one in arrays])
        ]
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def reset(self) -> None:
        """Forgets the state."""
        self._loaded.reset()

    def __repr__(self) -> str:
        inputs, outputs = (
            ", ".join(f"{port.name}: {port.type}{list(port.shape)}" for port in ports)
            for ports in (self.inputs, self.outputs)
        )
        return f"<sprat.Model {self._name} ({inputs}) -> ({outputs})>"
