"""Fine-tuning: a model in any format as a PyTorch module, which `sprat.convert` takes back."""

from typing import Any

from .._job import as_files
from .._native import TrainedModel
from ._admm import Admm
from ._module import Module

__all__ = ["Admm", "Module", "to_module"]


def to_module(source: Any, **options: Any) -> Module:
    """Gives a trainable module that computes what the model does.

    A quantized model gives a module with fake quantization and learnable scales, unless `dequantize=True`. So does a float
    one with `quantize`, `calibration` and the other quantization options of `convert`, for `target`. It also takes
    `example_inputs`, `input_shape`, `input_value` and `signature`.
    """
    with as_files([source], options) as (models, settings):
        return Module(TrainedModel.read(models[0], settings))
