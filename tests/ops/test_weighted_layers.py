"""Convolutions and matrix products of random shapes, scales and zero points, against TFLite Micro and LiteRT."""

import numpy as np
import pytest
from helpers.operator_cases import Cases
from helpers.tflite_models import NONE, RELU, RELU6, RELU_N1_TO_1, SAME, VALID


def random_activation(c):
    return c.pick(NONE, NONE, RELU, RELU_N1_TO_1, RELU6)


def random_window(c):
    """Gives the kernel, the input's and the result's height and width, and the options."""
    kernel, stride, dilation = c.numbers(1, 4, 2), c.numbers(1, 3, 2), c.pick([1, 1], c.numbers(1, 3, 2))
    padding = c.pick(SAME, VALID)
    extent = [(k - 1) * d + 1 for k, d in zip(kernel, dilation, strict=True)]
    size = [c.number(1, 8) + (e - 1 if padding == VALID else 0) for e in extent]
    result = [(n - (e if padding == VALID else 1)) // s + 1 for n, e, s in zip(size, extent, stride, strict=True)]
    options = {"padding": padding, "strideH": stride[0], "strideW": stride[1]}
    options |= {"dilationHFactor": dilation[0], "dilationWFactor": dilation[1]}
    return kernel, size, result, options | {"fusedActivationFunction": random_activation(c)}


def random_bias(c, size, coding, scales, is_optional=True):
    """An int16 layer rounds differently with an int32 bias, an int64 bias and none."""
    if is_optional and c.number(0, 3) == 0:
        return None
    return c.bias(size, coding[0], scales, c.pick(None, np.int32) if is_optional else None)


def conv(c, weight_type=None):
    kernel, size, result, options = random_window(c)
    groups = 1 if weight_type else c.pick(1, 1, 2, 3)
    batch, depth, outputs, coding = c.number(1, 2), c.number(1, 9), c.number(1, 5) * groups, c.coding()
    x = c.input([batch, *size, depth * groups], coding)
    w, scales = c.weights([outputs, *kernel, depth], c.pick(0, 0, None), weight_type)
    bias = random_bias(c, outputs, coding, scales, c.dtype == np.int16)
    c.add("CONV_2D", [x, w, bias], [batch, *result, outputs], c.coding(4), "Conv2D", **options)


def depthwise_conv(c, weight_type=None):
    kernel, size, result, options = random_window(c)
    batch, depth, multiplier, coding = c.number(1, 2), c.number(1, 9), c.pick(1, 1, 2, 3), c.coding()
    x = c.input([batch, *size, depth], coding)
    w, scales = c.weights([1, *kernel, depth * multiplier], 3 if weight_type else c.pick(3, 3, None), weight_type)
    inputs = [x, w, random_bias(c, depth * multiplier, coding, scales, False)]
    shape = [batch, *result, depth * multiplier]
    c.add("DEPTHWISE_CONV_2D", inputs, shape, c.coding(2), "DepthwiseConv2D", depthMultiplier=multiplier, **options)


def transposed_conv(c):
    kernel, stride, size, padding = c.numbers(1, 4, 2), c.numbers(1, 3, 2), c.numbers(1, 5, 2), c.pick(SAME, VALID)
    # Up to stride - 1 more rows give the same input size: PyTorch's output_padding.
    result = [
        (n - 1) * s + (k if padding == VALID else 1) + c.number(0, s - 1)
        for n, s, k in zip(size, stride, kernel, strict=True)
    ]
    batch, depth, outputs, coding = c.number(1, 2), c.number(1, 9), c.number(1, 5), c.coding()
    x = c.input([batch, *size, depth], coding)
    w, scales = c.weights([outputs, *kernel, depth], 0)
    shape = [batch, *result, outputs]
    inputs = [c.graph.constant(shape), w, x, *c.pick([], [c.bias(outputs, coding[0], scales)])]
    options = {"padding": padding, "strideH": stride[0], "strideW": stride[1]}
    activation = random_activation(c)
    c.add("TRANSPOSE_CONV", inputs, shape, c.coding(3), "TransposeConv", fusedActivationFunction=activation, **options)


def fully_connected(c, weight_type=None):
    leading, depth, outputs, coding = c.numbers(1, 4, c.number(1, 2)), c.number(1, 40), c.number(1, 40), c.coding()
    x = c.input([*leading, depth], coding)
    w, scales = c.weights([outputs, depth], c.pick(0, None), weight_type)
    options = {"keepNumDims": True, "fusedActivationFunction": random_activation(c)}
    options |= {"asymmetricQuantizeInputs": c.pick(False, True)} if weight_type else {}
    inputs = [x, w, random_bias(c, outputs, coding, scales)]
    c.add("FULLY_CONNECTED", inputs, [*leading, outputs], c.coding(4), "FullyConnected", **options)


def batch_matmul(c):
    (rows, depth, columns), flip_a, flip_b = c.numbers(1, 9, 3), c.pick(False, True), c.pick(False, True)
    leading = c.numbers(2, 3, c.number(0, 2))
    a, b = ([c.pick(size, size, 1) for size in leading] for _ in range(2))
    b = b[c.number(0, len(b)) :]
    x = c.input([*a, *([depth, rows] if flip_a else [rows, depth])], c.coding())
    y = c.input([*b, *([columns, depth] if flip_b else [depth, columns])], c.coding())
    shape = [*np.broadcast_shapes(a, b), rows, columns]
    c.add("BATCH_MATMUL", [x, y], shape, c.coding(2), "BatchMatMul", adjX=flip_a, adjY=flip_b)


@pytest.mark.parametrize("dtype", ["int8", "int16", "uint8", "float32"])
def test_layers_match(dtype, tmp_path):
    cases = Cases(dtype, seed=1)
    for _ in range(12):
        for layer in (conv, depthwise_conv, transposed_conv):
            layer(cases)
        if dtype != "uint8":
            fully_connected(cases)
            batch_matmul(cases)
    cases.check(tmp_path)


def test_uint8_fully_connected_is_close_to_litert(tmp_path):
    """LiteRT rounds this layer once, and TFLite Micro's arithmetic twice, so a few results are a step apart."""
    cases = Cases("uint8", seed=1)
    for _ in range(8):
        fully_connected(cases)
    cases.check(tmp_path, min_db=45)


def test_dynamic_range_layers_match(tmp_path):
    cases = Cases("float32", seed=2)
    for _ in range(8):
        for layer in (conv, depthwise_conv, fully_connected):
            layer(cases, np.int8)
    cases.check(tmp_path)


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
def test_multipliers_are_worked_out_in_double(dtype, tmp_path):
    """Only huge sums next to a tie can tell double from float, and here the biases are such sums."""
    cases, outputs = Cases(dtype, seed=7), 64
    for is_conv in [True, dtype == "uint8"] * 4:
        x_scale, w_scale, y_scale = np.float32(cases.rng.uniform(1, 2, 3) * [2**-11, 2**-11, 1])
        tie = round(100.5 * float(y_scale) / float(x_scale) / float(w_scale))
        pixel = [1, 1] if is_conv else []
        inputs = [
            cases.input([1, *pixel, 1], (x_scale, 0)),
            cases.graph.constant(np.zeros([outputs, *pixel, 1], dtype), w_scale),
            cases.graph.constant(np.arange(tie - 32, tie + 32, dtype=np.int32), x_scale * w_scale),
        ]
        if is_conv:
            cases.add("CONV_2D", inputs, [1, 1, 1, outputs], (y_scale, 0), "Conv2D", strideH=1, strideW=1)
        else:
            cases.add("FULLY_CONNECTED", inputs, [1, outputs], (y_scale, 0), "FullyConnected")
    cases.check(tmp_path)
