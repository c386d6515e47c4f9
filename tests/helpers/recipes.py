"""Writing a recipe's tables, and running a model with them in every place that it can go."""

import json

import numpy as np

from helpers import generated_c, oracles, program


def recipe(folder, name="recipe.toml", **tables):
    """The arguments that name a new recipe with these tables."""
    lines = ["version = 1"]
    for table, keys in tables.items():
        lines += [f"[{table}]", *(f"{key} = {json.dumps(value)}" for key, value in keys.items())]
    (folder / name).write_text("\n".join(lines) + "\n")
    return ["--recipe", folder / name]


def run_alone(model, folder, arrays, *options):
    """`sprat run` on a model of one input."""
    return program.run(model, folder, [{"x": x} for x in arrays], *options)


def run_as(suffix, model, folder, arrays, *options, like=None):
    """Converts a model of one input, and runs it outside Sprat. C needs outputs that are `like` its own."""
    converted, samples = program.convert(model, folder / f"model.{suffix}", *options), [[x] for x in arrays]
    if suffix == "c":
        return generated_c.run_c(converted, samples, like)
    return (oracles.run_litert if suffix == "tflite" else oracles.run_onnxruntime)(converted, samples)


def first_outputs(results):
    return np.stack([outputs[0] for outputs in results])
