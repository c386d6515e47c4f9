"""Turns Python objects into the files and options that a command takes."""

import json
import os
import tempfile
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from ._errors import UsageError
from ._native import TrainedModel, run_command
from ._samples import stacks_of

DATA_OPTIONS = ("calibration", "data", "input")
READING_OPTIONS = ("input_shape", "input_value", "signature")


class LentPath(bytes):
    """Commands find a model at this path for as long as the object lives."""

    loan: object


class Lender:
    """A source whose model is already in memory."""

    def _trained(self) -> TrainedModel:
        raise NotImplementedError

    def _lend(self, path: Path) -> LentPath:
        path.touch()
        lent = LentPath(os.fsencode(path))
        lent.loan = self._trained().lend(lent)
        return lent


def is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def spellings(name: str, value: Any) -> list[str]:
    """The values that an option would be given on the command line."""
    if value is None or value is False:
        return []
    if value is True:
        return [""]
    if is_path(value):
        return [os.fspath(value)]
    if isinstance(value, Mapping):
        separator = "x" if name == "input_shape" else ","
        return [f"{key}={separator.join(map(str, np.atleast_1d(item).tolist()))}" for key, item in value.items()]
    if isinstance(value, Sequence) or np.ndim(value) > 0:
        return [text for item in value for text in spellings(name, item)]
    return [str(value)]


def settings_of(options: Mapping[str, Any]) -> list[tuple[str, bytes]]:
    return [
        (name.rstrip("_").replace("_", "-"), os.fsencode(text))
        for name, value in options.items()
        for text in spellings(name, value)
    ]


def model_file(source: Any, example_inputs: Any, folder: Path) -> bytes:
    if is_path(source):
        return os.fsencode(source)
    if isinstance(source, Lender):
        return source._lend(Path(tempfile.mkdtemp(dir=folder)) / "module")
    if not any(kind.__module__.startswith("torch.") for kind in type(source).__mro__):
        raise UsageError(f"a model is a path, an ExportedProgram or an nn.Module, not {type(source).__name__}")
    import torch

    if isinstance(source, torch.nn.Module):
        if example_inputs is None:
            raise UsageError("an nn.Module needs example_inputs")
        source = exported(source, example_inputs)
    path = Path(tempfile.mkdtemp(dir=folder)) / "model.pt2"
    torch.export.save(source, path)
    return os.fsencode(path)


def exported(module: Any, example_inputs: Any) -> Any:
    """Exports for inference, and leaves each part in the mode that it had."""
    import torch

    keywords = dict(example_inputs) if isinstance(example_inputs, Mapping) else {}
    positional = (
        () if keywords else tuple(example_inputs) if isinstance(example_inputs, tuple | list) else (example_inputs,)
    )
    modes = [(part, part.training) for part in module.modules()]
    try:
        for part, _ in modes:
            part.training = False
        return torch.export.export(module, positional, keywords)
    finally:
        for part, was_training in modes:
            part.training = was_training


def data_file(data: Any, model: bytes, options: Mapping[str, Any], path: Path) -> Path:
    reading = settings_of({name: options.get(name) for name in READING_OPTIONS})
    ports = json.loads(run_command("inspect", [model], reading))["signatures"][0]["inputs"]
    # np.savez takes names as keywords, and an input may be called "file".
    with zipfile.ZipFile(path, "w") as archive:
        for name, stack in stacks_of(data, ports).items():
            with archive.open(name + ".npy", "w", force_zip64=True) as member:
                np.save(member, stack)
    return path


@contextmanager
def as_files(sources: Sequence[Any], options: dict[str, Any]) -> Iterator[tuple[list[bytes], list[tuple[str, bytes]]]]:
    """The operands and options of a command. The files that they name last as long as the context."""
    example_inputs = options.pop("example_inputs", None)
    with tempfile.TemporaryDirectory(prefix="sprat-") as name:
        folder = Path(name)
        models = [model_file(source, example_inputs, folder) for source in sources]
        for option in DATA_OPTIONS:
            data = options.get(option)
            are_paths = is_path(data) or (isinstance(data, list | tuple) and len(data) > 0 and all(map(is_path, data)))
            if data is not None and not are_paths:
                options[option] = data_file(data, models[0], options, folder / f"{option}.npz")
        yield models, settings_of(options)


def run(command: str, sources: Sequence[Any], options: dict[str, Any]) -> Any:
    with as_files(sources, options) as (models, settings):
        return json.loads(run_command(command, models, settings))
