"""Small ONNX models from a few lines of text, and checking Sprat on them against ONNX Runtime."""

import ast
import re

import numpy as np
import onnx
from onnx import helper, numpy_helper, parser

from helpers.generated_c import run_c
from helpers.oracles import run_litert, run_onnxruntime
from helpers.program import convert, sprat

LITERAL = re.compile(r"(\(|, )(\[[-\d.,e\[\]]*\]|-?[\d.]+)(?=, |\))")


def random_array(port, rng, sizes=None):
    """Floats are normal, and integers are 0 to 2, so that they can serve as indices."""
    tensor = port.type.tensor_type
    shape = [sizes[size.dim_param] if size.dim_param else size.dim_value for size in tensor.shape.dim]
    dtype = helper.tensor_dtype_to_np_dtype(tensor.elem_type)
    return np.asarray(rng.standard_normal(shape) if dtype.kind == "f" else rng.integers(0, 3, shape)).astype(dtype)


def onnx_model(inputs, body, opset=21, functions="", **constants):
    """A model in ONNX's text syntax, with three shorthands.

    Inputs with capital names are random weights. An argument such as `[0,1]` or `0.5`, with no spaces in it, is a
    constant. Every result that is named only once is an output.
    """

    def name_literal(match):
        value = np.array(ast.literal_eval(match[2]))
        name = f"literal{len(constants)}"
        constants[name] = value.astype(np.float32 if "." in match[2] else np.int64)
        return match[1] + name

    header = f'<ir_version: 10, opset_import: ["": {opset}, "local": 1, "com.microsoft": 1]>'
    model = parser.parse_model(f"{header} g ({inputs}) => () {{ {LITERAL.sub(name_literal, body)} }} {functions}")
    graph, rng = model.graph, np.random.default_rng(0)
    for port in [port for port in graph.input if port.name[0].isupper()]:
        constants[port.name] = random_array(port, rng) / 2
        graph.input.remove(port)
    graph.initializer.extend(numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items())
    for name in (name for node in graph.node for name in node.output):
        if name and len(re.findall(rf"\b{name}\b", body)) == 1:
            graph.output.add(name=name)
    return model


def saved(model, folder, name="source.onnx"):
    onnx.save(model, folder / name)
    return folder / name


def random_samples(model, count=2, **sizes):
    rng = np.random.default_rng(1)
    return [[random_array(port, rng, sizes) for port in model.graph.input] for _ in range(count)]


def run_through(route, source, samples, like, *options):
    """The answers by way of "run", or of a conversion to "onnx", "tflite" or "c"."""
    if route == "run":
        names = [port.name for port in onnx.load(source, load_external_data=False).graph.input]
        data, result = source.with_name("in.npz"), source.with_name("out.npz")
        np.savez(
            data, **{name: np.stack(column) for name, column in zip(names, zip(*samples, strict=True), strict=True)}
        )
        sprat("run", source, "--input", data, "-o", result, *options)
        return [[np.asarray(x) for x in row] for row in zip(*np.load(result).values(), strict=True)]
    written = convert(source, source.with_name(f"model.{route}"), *options)
    if route == "onnx":
        onnx.checker.check_model(written, full_check=True)
        return run_onnxruntime(written, samples)
    return run_litert(written, samples) if route == "tflite" else run_c(written, samples, like)


def assert_matches_onnxruntime(model, folder, route, samples=None, tolerance=2e-5):
    source, samples = saved(model, folder), samples or random_samples(model)
    want = run_onnxruntime(source, samples)
    for wanted, got in zip(want, run_through(route, source, samples, want[0]), strict=True):
        for port, a, b in zip(model.graph.output, wanted, got, strict=True):
            assert (b.shape, b.dtype) == (a.shape, a.dtype), port.name
            np.testing.assert_allclose(b, a, rtol=tolerance, atol=tolerance, err_msg=port.name)
