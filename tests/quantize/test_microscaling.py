"""Circle's MX types, against the rules of the OCP specification and the E2M1 type of ml_dtypes."""

import importlib

import flatbuffers
import ml_dtypes
import numpy as np
import pytest
from helpers import oracles, program
from helpers.quantizing import Subject
from helpers.tflite_models import filled


def circle(name):
    return getattr(importlib.import_module(f"circle_schema.v0_10.circle.{name.removesuffix('T')}"), name)


def rounded(x, kind, axis):
    x, result = np.moveaxis(x, axis, -1), []
    for block in np.split(x.astype(np.float64), range(32, x.shape[-1], 32), axis=-1):
        power = np.ldexp(0.5, np.frexp(np.abs(block).max(axis=-1, keepdims=True))[1])
        if kind == "MXINT8":
            result.append(np.clip(np.rint(block / power * 64), -127, 127) * power / 64)
        else:
            elements = np.clip(block / power * 4, -6, 6).astype(np.float32).astype(ml_dtypes.float4_e2m1fn)
            result.append(elements.astype(np.float64) * power / 4)
    return np.moveaxis(np.concatenate(result, axis=-1), -1, axis).astype(np.float32)


def product_file(path, kind, stored=None):
    """QUANTIZE twice, BATCH_MATMUL with an MX result, and DEQUANTIZE, as ONE's own test models have them."""

    def tensor(name, shape, axis=None):
        table = filled(circle("TensorT")(), name=name, shape=shape)
        if axis is not None:
            details = filled(circle("MXQuantizationT")(), axis=axis)
            tag = circle("QuantizationDetails").MXQuantization
            table.quantization = filled(circle("QuantizationParametersT")(), detailsType=tag, details=details)
            table.type = getattr(circle("TensorType"), kind)
        return table

    a, b, y = [2, 3, 40], [2, 40, 5], [2, 3, 5]
    tensors = [tensor("a", a), tensor("b", b), tensor("qa", a, -1), tensor("qb", b, -2), tensor("qy", y, -1)]
    steps = [(0, [0], 2), (0, [1], 3), (1, [2, 3], 4), (2, [4], 5), (2, [3], 6)]
    buffers = [circle("BufferT")()]
    if stored:
        buffers.append(filled(circle("BufferT")(), data=list(stored)))
        tensors[3].buffer = 1
        del steps[1]
    operators = [filled(circle("OperatorT")(), opcodeIndex=code, inputs=ins, outputs=[out]) for code, ins, out in steps]
    tensors += [tensor("y", y), tensor("rounded", b)]
    graph = filled(circle("SubGraphT")(), tensors=tensors, operators=operators, inputs=[0, 1], outputs=[5, 6])
    numbers = [getattr(circle("BuiltinOperator"), name) for name in ("QUANTIZE", "BATCH_MATMUL", "DEQUANTIZE")]
    codes = [filled(circle("OperatorCodeT")(), builtinCode=one, deprecatedBuiltinCode=one) for one in numbers]
    builder = flatbuffers.Builder()
    model = filled(circle("ModelT")(), subgraphs=[graph], operatorCodes=codes, buffers=buffers)
    builder.Finish(model.Pack(builder), b"CIR0")
    path.write_bytes(builder.Output())
    return path


def mx_axes(path, kind):
    graph = circle("ModelT").InitFromObj(circle("Model").GetRootAs(path.read_bytes(), 0)).subgraphs[0]
    tensors = [tensor for tensor in graph.tensors if tensor.type == getattr(circle("TensorType"), kind)]
    return sorted(tensor.quantization.details.axis - len(tensor.shape) for tensor in tensors)


@pytest.mark.parametrize("kind", ["MXINT8", "MXFP4"])
def test_mx_tensors_are_read_and_written(tmp_path, kind):
    rng = np.random.default_rng(0)
    a = rng.normal(size=(2, 3, 40)).astype(np.float32)
    # Ties, exact powers of two, the floats just below them, and a block of zeros.
    b = (rng.integers(-256, 257, (2, 40, 5)) / 8 * 2.0 ** np.array([-40, -3, 0, 5, 30])).astype(np.float32)
    b[0, 32:, 2] = 0
    b[:, 0, :4] = np.float32([2.0**-35, 4, 32, 1024]) * np.float32([[1], [1 - 2.0**-24]])
    want = [[rounded(rounded(a, kind, -1) @ rounded(b, kind, -2), kind, -1), rounded(b, kind, -2)]]
    source = product_file(tmp_path / "source.circle", kind)
    again = program.convert(source, tmp_path / "again.circle")
    assert mx_axes(again, kind) == [-2, -1, -1]
    for got in (
        program.run(again, tmp_path, [{"a": a, "b": b}]),
        oracles.run_litert(program.convert(source, tmp_path / "out.tflite"), [[a, b]]),
        oracles.run_onnxruntime(program.convert(source, tmp_path / "out.onnx"), [[a, b]]),
    ):
        oracles.assert_close(want, got, np.inf)


def test_stored_mx_values_are_refused(tmp_path):
    source = product_file(tmp_path / "source.circle", "MXINT8", bytes(400))
    assert "defines no place" in program.refusal(4, "convert", source, "-o", tmp_path / "out.tflite")


@pytest.mark.parametrize("kind", ["MXINT8", "MXFP4"])
def test_products_are_quantized_to_mx(tmp_path, kind):
    weights = np.random.default_rng(1).normal(size=(72, 10)).astype(np.float32)
    subject = Subject(tmp_path, "float[3,72] x", "y = MatMul(x, w)", w=weights)
    path = subject.quantize(scheme=kind.lower(), to="model.circle")
    assert mx_axes(path, kind) == [-1, -1]
    want = [[rounded(x, kind, 1) @ rounded(weights, kind, 0)] for (x,) in subject.samples]
    oracles.assert_close(want, subject.run(path), 100)
    program.sprat("dequantize", path, "-o", tmp_path / "float.onnx")
    oracles.assert_close(subject.want, oracles.run_onnxruntime(tmp_path / "float.onnx", subject.samples))
    assert "only Circle" in program.refusal(4, *subject.arguments(scheme=kind.lower()))
