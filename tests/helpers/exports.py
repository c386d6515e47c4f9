"""Exporting PyTorch modules, and holding what Sprat makes of them against eager mode."""

import json
import warnings
import zipfile

import numpy as np
import torch
from torch import nn

from helpers import oracles, program


class Function(nn.Module):
    """forward(*inputs) is function(*inputs)."""

    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *inputs):
        return self.function(*inputs)


def copies(tensors):
    return [x.clone() for x in tensors]


def export(module, inputs, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return torch.export.export(module, tuple(copies(inputs)), **options)


def save(exported, path, core=False):
    """With `core`, the graph is first decomposed to Core ATen."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.export.save(exported.run_decompositions() if core else exported, path)
    return path


def leaves(outputs):
    return [
        torch.as_tensor(y).detach().numpy().copy() for y in torch.utils._pytree.tree_leaves(outputs) if y is not None
    ]


def answers(module, samples):
    with torch.no_grad():
        return [leaves(module(*copies(sample))) for sample in samples]


def members_of(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(folder, members, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(folder / "made.pt2", "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return folder / "made.pt2"


def graph_json(path):
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read(next(name for name in archive.namelist() if name.endswith("model.json"))))


def results(path, samples, through, *options):
    """The outputs for each sample: from `sprat run`, or from LiteRT or ONNX Runtime after converting."""
    arrays = [[np.asarray(x) for x in sample] for sample in samples]
    if through == "run":
        specs = graph_json(path)["graph_module"]["signature"]["input_specs"]
        names = [spec["user_input"]["arg"]["as_tensor"]["name"] for spec in specs if "user_input" in spec]
        return program.run(path, path.parent, [dict(zip(names, one, strict=True)) for one in arrays], *options)
    converted = program.convert(path, path.with_suffix("." + through), *options)
    return (oracles.run_litert if through == "tflite" else oracles.run_onnxruntime)(converted, arrays)


def differences(want, got, labels=None):
    """A line for each output of one sample whose shape, type or elements are not as wanted."""
    assert len(got) == len(want)
    lines = []
    for label, a, b in zip(labels or range(len(want)), want, got, strict=True):
        if (a.shape, a.dtype) != (b.shape, b.dtype):
            lines.append(f"{label}: {b.dtype}{list(b.shape)}, not {a.dtype}{list(a.shape)}")
        elif not (np.allclose(b, a, 1e-4, 2e-5, equal_nan=True) if a.dtype.kind == "f" else np.array_equal(a, b)):
            lines.append(f"{label}: {b.ravel()[:6]}, not {a.ravel()[:6]}")
    return lines


def assert_same(want, got, labels=None):
    lines = [line for a, b in zip(want, got, strict=True) for line in differences(a, b, labels)]
    assert not lines, "\n".join(lines)
