"""Seeded TFLite layers with random shapes, scales, zero points and activation ranges."""

from dataclasses import dataclass

import numpy as np

from helpers.tflite_models import NONE, RELU, RELU6, RELU_N1_TO_1, SAME, TANH, VALID, Graph


@dataclass
class Value:
    index: int
    shape: list
    scale: float | None
    zero_point: int


class Network:
    """Activations are of type `dtype`: int8, uint8, int16 or float32. Real values stay near -4 to 4.

    An `ordinary` network is as converters make them: it has ReLU at the lowest value, and no weight of -128.
    """

    def __init__(self, seed, dtype=np.int8, ordinary=False, powers_of_two=False):
        self.graph, self.random, self.dtype = Graph(), np.random.default_rng(seed), np.dtype(dtype)
        self.inputs, self.ordinary, self.powers_of_two = [], ordinary, powers_of_two

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def between(self, low, high):
        return int(self.random.integers(low, high + 1))

    def allowed(self, scales):
        return 2 ** np.round(np.log2(scales)) if self.powers_of_two else scales

    def quantization(self):
        scale = self.allowed(self.pick(1 / 32, self.random.uniform(0.01, 0.06), self.random.uniform(0.01, 0.06)))
        if self.dtype == np.float32:
            return None, 0
        if self.dtype == np.int16:
            return scale / 256, 0
        if self.ordinary:
            return scale, -128
        return scale, self.pick(-128, self.between(-100, 100), self.between(-20, 20)) + 128 * (self.dtype == np.uint8)

    def value(self, shape, like=None):
        scale, zero_point = (like.scale, like.zero_point) if like else self.quantization()
        return Value(self.graph.tensor(shape, self.dtype, scale, zero_point), list(shape), scale, zero_point)

    def input(self, *shape):
        scale, zero_point = self.quantization()
        self.inputs.append(Value(self.graph.input(shape, self.dtype, scale, zero_point), [*shape], scale, zero_point))
        return self.inputs[-1]

    def data(self, shape):
        if self.dtype == np.float32:
            return self.random.normal(size=shape).astype(np.float32)
        limits = np.iinfo(self.dtype)
        return self.random.integers(limits.min, limits.max + 1, shape).astype(self.dtype)

    def samples(self, count=2):
        return [[self.data(x.shape) for x in self.inputs] for _ in range(count)]

    def save(self, path, outputs):
        return self.graph.save(path, [value.index for value in outputs])

    def op(self, name, inputs, result, options=None, **fields):
        self.graph.op(name, [x.index if isinstance(x, Value) else x for x in inputs], result.index, options, **fields)
        return result

    def activation(self):
        return RELU if self.ordinary else self.pick(NONE, NONE, RELU, RELU6, RELU_N1_TO_1)

    def filters(self, x, shape, axis, per_channel=True, gain=1, lowest=None):
        channels = shape[axis]
        size = 0.6 * gain / np.sqrt(np.prod(shape) / channels)
        bias = self.random.normal(size=channels)
        if self.dtype == np.float32:
            return [self.graph.constant(self.data(shape) * np.float32(size)), self.graph.constant(np.float32(bias))]
        per_channel = per_channel and self.dtype != np.uint8
        scales = self.allowed(size / 70 * 2 ** self.random.uniform(-2, 1, channels if per_channel else 1))
        if self.dtype == np.uint8:
            weights = self.graph.constant(self.data(shape), scales, self.between(110, 150))
        else:
            lowest = -127 if self.ordinary else lowest
            stored = self.random.integers(lowest or self.pick(-127, -127, -128), 128, shape).astype(np.int8)
            weights = self.graph.constant(stored, scales, axis=axis if per_channel else 0)
        bias_scales = np.float32(scales) * np.float32(x.scale)
        stored = np.clip(bias / bias_scales, -1e9, 1e9).astype(np.int64 if self.dtype == np.int16 else np.int32)
        return [weights, self.graph.constant(stored, bias_scales)]

    def window(self, x, kernel, stride, dilation):
        extents = [(k - 1) * d + 1 for k, d in zip(kernel, dilation, strict=True)]
        padding = (
            self.pick(SAME, SAME, VALID) if all(np.less_equal(extents, x.shape[1:3])) and stride != (1, 1) else SAME
        )
        sizes = [-((e - 1) * (padding == VALID) - n) for n, e in zip(x.shape[1:3], extents, strict=True)]
        fields = {"padding": padding, "strideH": stride[0], "strideW": stride[1]}
        return [-(-n // s) for n, s in zip(sizes, stride, strict=True)], fields | {
            "fusedActivationFunction": self.activation()
        }

    def conv(self, x, channels, kernel=(1, 1), stride=(1, 1), dilation=(1, 1), groups=1, gain=1):
        size, fields = self.window(x, kernel, stride, dilation)
        filters = self.filters(x, [channels, *kernel, x.shape[3] // groups], 0, gain=gain)
        result = self.value([x.shape[0], *size, channels])
        fields |= {"dilationHFactor": dilation[0], "dilationWFactor": dilation[1]}
        return self.op("CONV_2D", [x, *filters], result, "Conv2D", **fields)

    def depthwise(self, x, kernel=(3, 3), stride=(1, 1), dilation=(1, 1), multiplier=1, gain=1, lowest=None):
        size, fields = self.window(x, kernel, stride, dilation)
        channels = x.shape[3] * multiplier
        filters = self.filters(x, [1, *kernel, channels], 3, gain=gain, lowest=lowest)
        fields |= {"dilationHFactor": dilation[0], "dilationWFactor": dilation[1], "depthMultiplier": multiplier}
        result = self.value([x.shape[0], *size, channels])
        return self.op("DEPTHWISE_CONV_2D", [x, *filters], result, "DepthwiseConv2D", **fields)

    def transposed_conv(self, x, channels, kernel, stride):
        padding = self.pick(SAME, VALID)
        sizes = [
            n * s + (padding == VALID) * max(k - s, 0) for n, k, s in zip(x.shape[1:3], kernel, stride, strict=True)
        ]
        weights, bias = self.filters(x, [channels, *kernel, x.shape[3]], 0)
        result = self.value([x.shape[0], *sizes, channels])
        inputs = [self.graph.constant(result.shape), weights, x, bias]
        fields = {"padding": padding, "strideH": stride[0], "strideW": stride[1]}
        return self.op("TRANSPOSE_CONV", inputs, result, "TransposeConv", **fields)

    def lstm(self, x, units):
        is_float, batch = self.dtype == np.float32, x.shape[0]
        like = Value(
            0, [], None if is_float else 2 / np.iinfo(self.dtype).max, self.between(-9, 9) * (self.dtype == np.int8)
        )
        result = self.value([*x.shape[:2], units], like)
        of_x = [self.filters(x, [units, x.shape[2]], 0, per_channel=False) for _ in range(4)]
        of_hidden = [self.filters(result, [units, units], 0, per_channel=False)[0] for _ in range(4)]
        hidden = self.graph.tensor([batch, units], self.dtype, like.scale, like.zero_point, isVariable=True)
        cell = self.graph.tensor([batch, units], *([] if is_float else [np.int16, 2**-12]), isVariable=True)
        weights, biases = zip(*of_x, strict=True)
        inputs = [x, *weights, *of_hidden, *[None] * 3, *biases, None, None, hidden, cell, *[None] * 4]
        fields = {"fusedActivationFunction": TANH, "cellClip": self.pick(0.0, 0.8)}
        return self.op("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, result, "UnidirectionalSequenceLSTM", **fields)

    def softmax(self, x):
        scale, zero_point = {"int8": (1 / 256, -128), "uint8": (1 / 256, 0), "int16": (1 / 32768, 0)}.get(
            self.dtype.name, (None, 0)
        )
        result = self.value(x.shape, Value(0, [], scale, zero_point))
        return self.op("SOFTMAX", [x], result, "Softmax", beta=self.pick(1.0, 0.5, 3.0))

    def dense(self, x, channels):
        filters = self.filters(x, [channels, x.shape[-1]], 0, per_channel=False)
        result = self.value([*x.shape[:-1], channels])
        fields = {"keepNumDims": True, "fusedActivationFunction": self.activation()}
        return self.op("FULLY_CONNECTED", [x, *filters], result, "FullyConnected", **fields)

    def pool(self, x, kind, kernel, stride=(1, 1)):
        size, fields = self.window(x, kernel, stride, (1, 1))
        if list(kernel) == x.shape[1:3]:
            size, fields = [1, 1], fields | {"padding": VALID}
        result = self.value([x.shape[0], *size, x.shape[3]], like=x)
        return self.op(
            f"{kind}_POOL_2D", [x], result, "Pool2D", filterHeight=kernel[0], filterWidth=kernel[1], **fields
        )

    def mean(self, x, axes=(1, 2)):
        result = self.value([1 if axis in axes else size for axis, size in enumerate(x.shape)])
        return self.op("MEAN", [x, self.graph.constant(list(axes))], result, "Reducer", keepDims=True)

    def matmul(self, leading, other_leading, rows, depth, columns):
        flips = self.pick(False, False, True), self.pick(False, True)
        a = self.input(*leading, *[rows, depth][:: 1 - 2 * flips[0]])
        b = self.input(*other_leading, *[depth, columns][:: 1 - 2 * flips[1]])
        result = self.value([*np.broadcast_shapes(leading, other_leading), rows, columns])
        if a.scale:
            # Sums are far larger than their terms.
            result = self.value(result.shape, Value(0, [], result.scale * 8 * depth**0.5, result.zero_point))
        return self.op("BATCH_MATMUL", [a, b], result, "BatchMatMul", adjX=flips[0], adjY=flips[1])

    def binary(self, kind, a, b):
        result = self.value(np.broadcast_shapes(a.shape, b.shape))
        return self.op(kind.upper(), [a, b], result, kind, fusedActivationFunction=self.activation())

    def leaky_relu(self, x):
        return self.op("LEAKY_RELU", [x], self.value(x.shape), "LeakyRelu", alpha=0.2)

    def concat(self, x, axis):
        """Of x and its maximum with its neighbours, which has the same scale."""
        parts = [x, self.pool(x, "MAX", (1, 2 + (x.shape[1:3] == [1, 2])))][:: self.pick(1, -1)]
        shape = [size * (2 if index == axis else 1) for index, size in enumerate(x.shape)]
        return self.op("CONCATENATION", parts, self.value(shape, like=x), "Concatenation", axis=axis)

    def rows(self, x):
        start = self.between(0, x.shape[1] // 2)
        shape = [1, self.between((x.shape[1] - start + 1) // 2, x.shape[1] - start), *x.shape[2:]]
        bounds = [self.graph.constant([0, start, 0, 0]), self.graph.constant(shape)]
        return self.op("SLICE", [x, *bounds], self.value(shape, like=x), "Slice")

    def reshape(self, x, shape):
        return self.op("RESHAPE", [x, self.graph.constant(shape)], self.value(shape, like=x))

    def pair(self, *choices):
        first = self.pick(*choices)
        return first, self.pick(first, first, *choices)

    def channels(self):
        return self.pick(4 * self.between(1, 8), self.between(1, 21))

    def layer(self, x, others):
        """Any layer of x, perhaps with one of `others`."""
        kind, stride = self.between(0, 13), self.pair(1, 1, 1, 1, 2)
        partners = [y for y in others if y.shape in (x.shape, [1, 1, 1, x.shape[3]])]
        if kind < 2:
            return self.conv(x, self.channels(), self.pair(1, 2, 3, 3), stride, self.pair(1, 1, 1, 2))
        if kind < 4:
            return self.depthwise(x, self.pair(3, 3, 5, 2), stride, self.pair(1, 1, 1, 2))
        if kind < 6:
            wide = self.depthwise(self.conv(x, 3 * x.shape[3] + 8))
            return self.binary("Add", x, self.conv(wide, x.shape[3]))
        if kind < 8 and partners:
            return self.binary(self.pick("Add", "Sub", "Mul"), x, self.pick(*partners))
        return self.pick(
            lambda: self.conv(x, self.channels()),
            lambda: self.pool(x, self.pick("MAX", "AVERAGE"), self.pair(2, 3), stride),
            lambda: self.binary("Mul", x, self.conv(self.mean(x), x.shape[3])),
            lambda: self.leaky_relu(x),
            lambda: self.binary("Add", self.depthwise(x), x),
            lambda: self.concat(x, self.pick(1, 3)),
            lambda: self.rows(x),
            lambda: self.reshape(x, [1, x.shape[2], x.shape[1], x.shape[3]]),
        )()


def random_network(path, seed, dtype=np.int8):
    """Returns the network, and how many outputs it has."""
    network = Network(seed, dtype)
    values = [network.input(1, network.between(6, 20), network.between(3, 9), network.pick(1, 3, 4, 8))]
    for _ in range(network.between(4, 8)):
        values.append(network.layer(network.pick(values[-1], values[-1], values[-1], *values[-2:]), values))
    outputs = [values[-1], *([network.pick(*values[1:-1])] if seed % 2 else [])]
    network.save(path, outputs)
    return network, len(outputs)
