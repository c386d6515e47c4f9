"""A neural-network compiler for edge devices.

Each function is the command of its name. It takes that command's options as keywords, with `_` for `-`, and returns what
the command prints with `--json`.

A source is a path, a `torch.export.ExportedProgram`, or a `torch.nn.Module` with `example_inputs=`. Data is a path, an
array, a mapping from input names to arrays, a tuple of inputs and labels, or an iterable of batches such as a DataLoader.
"""

import os
from importlib import import_module
from importlib.metadata import version
from typing import Any, TypeAlias

from . import _job
from ._errors import CheckFailedError, Error, InternalError, MalformedError, UnsupportedError, UsageError
from ._model import Model, Port

__all__ = [
    "CheckFailedError",
    "Error",
    "InternalError",
    "MalformedError",
    "Model",
    "Port",
    "UnsupportedError",
    "UsageError",
    "bench",
    "calibrate",
    "compare",
    "convert",
    "dequantize",
    "evaluate",
    "extract",
    "inspect",
    "listing",
    "load",
    "prune",
    "run",
    "verify",
]
__version__ = version("sprat")

_Path: TypeAlias = str | os.PathLike[str]
_Result: TypeAlias = dict[str, Any]


def __getattr__(name: str) -> Any:
    """`sprat.torch` needs PyTorch, so it is imported on first use."""
    if name != "torch":
        raise AttributeError(f"module 'sprat' has no attribute '{name}'")
    return import_module("sprat.torch")


def _command(name: str, *sources: Any, **options: Any) -> _Result:
    result: _Result = _job.run(name, sources, options)
    return result


def convert(source: Any, output: _Path, **options: Any) -> _Result:
    """Optimizes a model, quantizes it if asked, checks it, and writes the format that the extension names."""
    return _command("convert", source, output=output, **options)


def load(source: Any, *, example_inputs: Any = None, **options: Any) -> Model:
    """Reads a model to inspect and call. Takes `input_shape`, `input_value` and `signature`."""
    return Model(source, example_inputs, options)


def run(source: Any, data: Any, output: _Path, **options: Any) -> _Result:
    """Runs a model on samples, and saves its outputs."""
    return _command("run", source, input=data, output=output, **options)


def compare(reference: Any, candidate: Any, data: Any = None, **options: Any) -> _Result:
    """Gives the error of one model against another, at each layer and output."""
    return _command("compare", reference, candidate, data=data, **options)


def evaluate(source: Any, data: Any, **options: Any) -> _Result:
    """Measures top-1 and top-5 on labelled samples."""
    return _command("evaluate", source, data=data, **options)


def calibrate(source: Any, data: Any, output: _Path, **options: Any) -> _Result:
    """Saves what samples show of a model's ranges, or merges a list of such files."""
    return _command("calibrate", source, data=data, output=output, **options)


def dequantize(source: Any, output: _Path, **options: Any) -> _Result:
    """Turns a quantized model into a plain float one."""
    return _command("dequantize", source, output=output, **options)


def prune(source: Any, output: _Path, **options: Any) -> _Result:
    """Removes channels as `sparsity`, `macs`, `flash` or a recipe asks, refits on `calibration`, and converts."""
    return _command("prune", source, output=output, **options)


def extract(source: Any, output: _Path, **options: Any) -> _Result:
    """Cuts out the part between the values named by `from_` and `to`, and converts it."""
    return _command("extract", source, output=output, **options)


def inspect(source: Any, **options: Any) -> _Result:
    """Gives a model's inputs, outputs, layers and costs."""
    return _command("inspect", source, **options)


def verify(source: Any, **options: Any) -> _Result:
    """Checks that a model is well formed, and suits `target`."""
    return _command("verify", source, **options)


def bench(source: Any, **options: Any) -> _Result:
    """Measures generated C on an emulated board, or on this computer."""
    return _command("bench", source, **options)


def listing(topic: str) -> list[_Result]:
    """`sprat list`: "operators", "passes", "schemes", "options" or "targets"."""
    entries: list[_Result] = _job.run("list", [topic], {})
    return entries
