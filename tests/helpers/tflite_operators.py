"""One small use of each builtin operator, for any kind of number.

CASES maps a name to a function that adds the operator to a Maker and returns its output or outputs.
"""

import numpy as np

from helpers.tflite_models import RELU, RELU6, SAME, VALID, Graph

# name: (type, is quantized)
NUMBERS = {
    "f32": (np.float32, False),
    "q8": (np.int8, True),
    "qu8": (np.uint8, True),
    "q16": (np.int16, True),
    "i32": (np.int32, False),
    "i64": (np.int64, False),
    "bool": (np.bool_, False),
    "i8": (np.int8, False),
    "u8": (np.uint8, False),
    "i16": (np.int16, False),
}
IMAGE = (1, 6, 8, 4)


class Maker(Graph):
    """A graph whose tensors hold one kind of number, and are described by their real range."""

    def __init__(self, number):
        super().__init__()
        self.number, (self.dtype, self.quantized) = number, NUMBERS[number]
        self.random, self.ranges = np.random.default_rng(7), []

    def storage(self, low, high):
        if not self.quantized:
            return self.dtype, None, 0
        if self.dtype == np.int16:
            return self.dtype, max(-low, high) / 32768, 0
        scale = (high - min(low, 0)) / 256
        return self.dtype, scale, min(round(-min(low, 0) / scale), 255) + np.iinfo(self.dtype).min

    def stored(self, reals, low, high):
        dtype, scale, zero_point = self.storage(low, high)
        if scale:
            return np.clip(np.round(reals / scale) + zero_point, np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)
        if dtype == np.bool_:
            return reals > (low + high) / 2
        return np.asarray(reals if dtype == np.float32 else np.ceil(reals).astype(int)).astype(dtype)

    def x(self, shape=IMAGE, low=-3.0, high=5.0):
        self.ranges.append((shape, low, high))
        return self.input(shape, *self.storage(low, high))

    def y(self, shape=IMAGE, low=-3.0, high=5.0):
        return self.tensor(shape, *self.storage(low, high))

    def values(self, reals, low=-3.0, high=5.0):
        return self.constant(self.stored(np.asarray(reals, float), low, high), *self.storage(low, high)[1:])

    def weights_and_bias(self, shape, axis=0, per_channel=True):
        reals, bias = self.random.uniform(-0.4, 0.4, shape), self.random.uniform(-1, 1, shape[axis])
        if not self.quantized:
            return [self.constant(reals.astype(np.float32)), self.constant(bias.astype(np.float32))]
        unsigned = self.dtype == np.uint8
        scale = np.float32(0.004) * (1 + np.arange(shape[axis] if per_channel and not unsigned else 1, dtype="f") / 7)
        stored = (np.round(reals / 0.004) + 120 * unsigned).astype(np.uint8 if unsigned else np.int8)
        bias_scale = scale * np.float32(self.storage(-3, 5)[1])
        bias = np.round(bias / bias_scale).astype(np.int64 if self.dtype == np.int16 else np.int32)
        return [self.constant(stored, scale, 120 * unsigned, axis), self.constant(bias, bias_scale)]

    def samples(self, count):
        draw = np.random.default_rng(11).uniform
        return [
            [self.stored(draw(low, high, shape), low, high) for shape, low, high in self.ranges] for _ in range(count)
        ]


def unary(name, given=(-3, 5), result=(-3, 5), options=None, **fields):
    return lambda m: m.op(name, [m.x(IMAGE, *given)], m.y(IMAGE, *result), options, **fields)


def binary(name, second=(-2, 2), result=(-7, 9), shape=(8, 1), first=(-3, 5), options=None, **fields):
    return lambda m: m.op(name, [m.x(IMAGE, *first), m.x(shape, *second)], m.y(IMAGE, *result), options, **fields)


def comparison(name):
    """The 16-bit kernels ignore the scales."""
    return lambda m: m.op(
        name, [m.x(), m.x((8, 1), *(SAME_RANGE if m.number == "q16" else (-2, 2)))], m.tensor(IMAGE, np.bool_)
    )


def move(name, parameters, shape, options=None, given=IMAGE, version=1, **fields):
    return lambda m: m.op(name, [m.x(given), *map(m.constant, parameters)], m.y(shape), options, version, **fields)


def reduction(name, axes=(1, 2), shape=(1, 4), result=(-3, 5)):
    return lambda m: m.op(name, [m.x(), m.constant(axes)], m.y(shape, *result), "Reducer", keepDims=len(shape) == 4)


def extreme_index(name, options):
    return lambda m: m.op(name, [m.x(), m.constant(3)], m.tensor(IMAGE[:3], np.int32), options, outputType=2)


def layer(name, options, weights, shape, axis=0, per_channel=True, **fields):
    def add(m):
        return m.op(
            name, [m.x(), *m.weights_and_bias(weights, axis, per_channel)], m.y(shape, -6, 7), options, **fields
        )

    return add


def strides(height, width, padding=SAME):
    return {"strideH": height, "strideW": width, "padding": padding}


def transposed_conv(shape, padding):
    def add(m):
        weights, bias = m.weights_and_bias((3, 3, 3, 4))
        inputs = [m.constant(shape), weights, m.x(), bias]
        return m.op("TRANSPOSE_CONV", inputs, m.y(shape, -6, 7), "TransposeConv", **strides(2, 2, padding))

    return add


def pool(name):
    return move(name, [], (1, 3, 4, 4), "Pool2D", filterHeight=3, filterWidth=3, **strides(2, 2))


def resize(name, options, **fields):
    return move(name, [[12, 16] if fields else [9, 11]], (1, 12, 16, 4) if fields else (1, 9, 11, 4), options, **fields)


def prelu(m):
    slopes = (
        m.constant(np.int8([[[-100, -128, 5, 127]]]), 0.005, -70)
        if m.number == "q16"
        else m.values([[[0.1, -0.3, 0.5, 0.9]]], -1, 1)
    )
    return m.op("PRELU", [m.x(), slopes], m.y(IMAGE, -4, 6))


def select(m):
    return m.op("SELECT_V2", [m.constant(m.random.random((8, 4)) > 0.5), m.x(), m.x((1, 4))], m.y())


def halves(m):
    return m.op("SPLIT", [m.constant(2), m.x()], [m.y((1, 6, 4, 4)) for _ in range(2)], "Split", numSplits=2)


def unequal_parts(m):
    parts = [m.y((1, 6, width, 4)) for width in (3, 5)]
    return m.op("SPLIT_V", [m.x(), m.constant([3, -1]), m.constant(2)], parts, "SplitV", numSplits=2)


def unpacked(m):
    return m.op("UNPACK", [m.x((2, 3, 4))], [m.y((2, 4)) for _ in range(3)], "Unpack", num=3, axis=1)


def top_k(m):
    return m.op("TOPK_V2", [m.x((3, 9)), m.constant(4)], [m.y((3, 4)), m.tensor((3, 4), np.int32)])


def joined(name, count, shape, options, **fields):
    return lambda m: m.op(name, [m.x((2, 3, 4)) for _ in range(count)], m.y(shape), options, **fields)


POSITIVE, SAME_RANGE, PADS = (0.3, 5), (-3, 5), [[0, 0], [1, 2], [2, 0], [0, 0]]
# fmt: off
CASES = {
    **{name: unary(name) for name in ("ABS", "NEG", "SIGN", "FLOOR", "CEIL", "ROUND", "SQUARE", "SIN", "COS", "ELU")},
    **{name: unary(name) for name in ("GELU", "HARD_SWISH", "LOGICAL_NOT")},
    **{name: unary(name, POSITIVE, (-2, 3)) for name in ("SQRT", "RSQRT", "LOG")},
    **{name: unary(name, result=(-2, 4.5)) for name in ("RELU", "RELU_N1_TO_1", "RELU_0_TO_1")},
    "RELU6": unary("RELU6", (-3, 9), (-3, 9)),
    "EXP": unary("EXP", (-3, 1.5)),
    "TANH": unary("TANH", result=(-1, 1)),
    "LOGISTIC": unary("LOGISTIC", result=(0, 1)),
    "GELU tanh": unary("GELU", options="Gelu", approximate=True),
    "LEAKY_RELU": unary("LEAKY_RELU", result=(-1, 6), options="LeakyRelu", alpha=0.2),
    "SOFTMAX": unary("SOFTMAX", result=(0, 1), options="Softmax", beta=0.8),
    "LOG_SOFTMAX": unary("LOG_SOFTMAX", result=(-255 / 16, 1 / 16)),
    "L2_NORMALIZATION": unary("L2_NORMALIZATION", result=(-1, 1), options="L2Norm"),
    # The reference kernel leaves out the last neighbour, so the radius spans all channels.
    "LOCAL_RESPONSE_NORMALIZATION": unary("LOCAL_RESPONSE_NORMALIZATION", options="LocalResponseNormalization", radius=4, bias=1, alpha=0.3, beta=0.6),
    "ADD": binary("ADD", options="Add", potScaleInt16=False),
    "ADD relu": binary("ADD", shape=IMAGE, options="Add", potScaleInt16=False, fusedActivationFunction=RELU),
    "SUB": binary("SUB", options="Sub", potScaleInt16=False),
    "MUL": binary("MUL", options="Mul"),
    "DIV": binary("DIV", (1, 4), first=POSITIVE, options="Div"),  # the integer kernels are wrong around 0
    "FLOOR_DIV": binary("FLOOR_DIV", (1, 4)),
    "FLOOR_MOD": binary("FLOOR_MOD", (1, 4)),
    "POW": binary("POW", (0.5, 3), first=POSITIVE),
    "ATAN2": binary("ATAN2", shape=IMAGE),
    "MAXIMUM": binary("MAXIMUM", SAME_RANGE, SAME_RANGE),
    "MINIMUM": binary("MINIMUM", SAME_RANGE, SAME_RANGE),
    "SQUARED_DIFFERENCE": binary("SQUARED_DIFFERENCE", result=(0, 50)),
    "PRELU": prelu,
    **{name: binary(name) for name in ("LOGICAL_AND", "LOGICAL_OR", "BITWISE_XOR")},
    "RIGHT_SHIFT": binary("RIGHT_SHIFT", (0, 2)),
    **{name: comparison(name) for name in ("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL")},
    "SELECT_V2": select,
    "CAST": lambda m: m.op("CAST", [m.x()], m.tensor(IMAGE, np.int32 if m.number == "f32" else np.float32)),
    "QUANTIZE": lambda m: m.op("QUANTIZE", [m.x()], m.tensor(IMAGE, np.int8, 0.043, -9)),
    "DEQUANTIZE": lambda m: m.op("DEQUANTIZE", [m.x()], m.tensor(IMAGE)),
    "SUM": reduction("SUM", [3], (1, 6, 8), (-12, 20)),
    "MEAN": reduction("MEAN", result=(-1, 3)),
    "MEAN kept": reduction("MEAN", shape=(1, 1, 1, 4)),
    "REDUCE_PROD": reduction("REDUCE_PROD", [-1], (1, 6, 8), (-100, 100)),
    **{name: reduction(name, [1], (1, 8, 4)) for name in ("REDUCE_MAX", "REDUCE_MIN", "REDUCE_ANY", "REDUCE_ALL")},
    "ARG_MAX": extreme_index("ARG_MAX", "ArgMax"),
    "ARG_MIN": extreme_index("ARG_MIN", "ArgMin"),
    "CUMSUM": move("CUMSUM", [2], IMAGE, "Cumsum", exclusive=True, reverse=True),
    "TOPK_V2": top_k,
    "CONV_2D": layer("CONV_2D", "Conv2D", (5, 3, 3, 4), (1, 3, 4, 5), fusedActivationFunction=RELU6, **strides(2, 2)),
    "CONV_2D dilated": layer("CONV_2D", "Conv2D", (5, 2, 3, 4), (1, 4, 6, 5), dilationHFactor=2, **strides(1, 1, VALID)),
    "CONV_2D grouped": layer("CONV_2D", "Conv2D", (6, 3, 3, 2), (1, 6, 8, 6), **strides(1, 1)),
    "DEPTHWISE_CONV_2D": layer("DEPTHWISE_CONV_2D", "DepthwiseConv2D", (1, 3, 3, 4), (1, 6, 4, 4), 3, depthMultiplier=1, **strides(1, 2)),
    "DEPTHWISE_CONV_2D multiplier": layer("DEPTHWISE_CONV_2D", "DepthwiseConv2D", (1, 3, 3, 8), (1, 6, 8, 8), 3, depthMultiplier=2, **strides(1, 1)),
    "TRANSPOSE_CONV": transposed_conv((1, 12, 16, 3), SAME),
    "TRANSPOSE_CONV valid": transposed_conv((1, 13, 17, 3), VALID),
    "FULLY_CONNECTED": layer("FULLY_CONNECTED", "FullyConnected", (5, 32), (6, 5), per_channel=False),
    "FULLY_CONNECTED per channel": layer("FULLY_CONNECTED", "FullyConnected", (5, 4), (1, 6, 8, 5), keepNumDims=True),
    "BATCH_MATMUL": lambda m: m.op("BATCH_MATMUL", [m.x(), m.x((6, 3, 4), -1, 1)], m.y((1, 6, 8, 3), -9, 9), "BatchMatMul", adjY=True),
    "MAX_POOL_2D": pool("MAX_POOL_2D"),
    "AVERAGE_POOL_2D": pool("AVERAGE_POOL_2D"),
    "L2_POOL_2D": pool("L2_POOL_2D"),
    "RESIZE_BILINEAR": resize("RESIZE_BILINEAR", "ResizeBilinear"),
    "RESIZE_BILINEAR centred": resize("RESIZE_BILINEAR", "ResizeBilinear", halfPixelCenters=True),
    "RESIZE_NEAREST_NEIGHBOR": resize("RESIZE_NEAREST_NEIGHBOR", "ResizeNearestNeighbor"),
    "RESIZE_NEAREST_NEIGHBOR corners": resize("RESIZE_NEAREST_NEIGHBOR", "ResizeNearestNeighbor", alignCorners=True),
    "RESIZE_NEAREST_NEIGHBOR centred": resize("RESIZE_NEAREST_NEIGHBOR", "ResizeNearestNeighbor", halfPixelCenters=True),
    "DEPTH_TO_SPACE": move("DEPTH_TO_SPACE", [], (1, 12, 16, 1), "DepthToSpace", blockSize=2),
    "SPACE_TO_DEPTH": move("SPACE_TO_DEPTH", [], (1, 3, 4, 16), "SpaceToDepth", blockSize=2),
    "SPACE_TO_BATCH_ND": move("SPACE_TO_BATCH_ND", [[2, 3], [[0, 0], [1, 0]]], (6, 3, 3, 4)),
    "BATCH_TO_SPACE_ND": move("BATCH_TO_SPACE_ND", [[2, 2], [[1, 0], [0, 1]]], (1, 5, 5, 2), given=(4, 3, 3, 2)),
    "RESHAPE": move("RESHAPE", [[-1, 16]], (12, 16)),
    "SQUEEZE": move("SQUEEZE", [], IMAGE[1:], "Squeeze", squeezeDims=[0]),
    "EXPAND_DIMS": move("EXPAND_DIMS", [-1], (2, 3, 1), given=(2, 3)),
    "TRANSPOSE": move("TRANSPOSE", [[0, 2, 1, 3]], (1, 8, 6, 4)),
    "SLICE": move("SLICE", [[0, 1, 2, 0], [1, 3, -1, 2]], (1, 3, 6, 2)),
    "STRIDED_SLICE": move("STRIDED_SLICE", [[0, 1, -1, 0], [1, 99, 1, 2], [1, 2, -3, 1]], (3, 2, 4), "StridedSlice", endMask=8, shrinkAxisMask=1),
    "STRIDED_SLICE forward": move("STRIDED_SLICE", [[0, 1, 0, 0], [1, 6, 8, 4], [1, 2, 2, 1]], (1, 3, 4, 4), "StridedSlice"),
    "REVERSE_V2": move("REVERSE_V2", [[1]], IMAGE),
    "SPLIT": halves,
    "SPLIT_V": unequal_parts,
    "UNPACK": unpacked,
    "CONCATENATION": joined("CONCATENATION", 3, (2, 9, 4), "Concatenation", axis=-2),
    "CONCATENATION long": joined("CONCATENATION", 23, (2, 3, 92), "Concatenation", axis=2),
    "PACK": joined("PACK", 2, (2, 2, 3, 4), "Pack", valuesCount=2, axis=1),
    "PAD": move("PAD", [PADS], (1, 9, 10, 4)),
    "PADV2": lambda m: m.op("PADV2", [m.x(), m.constant(PADS), m.values([2])], m.y((1, 9, 10, 4))),
    "MIRROR_PAD": move("MIRROR_PAD", [PADS], (1, 9, 10, 4), "MirrorPad"),
    "MIRROR_PAD symmetric": move("MIRROR_PAD", [PADS], (1, 9, 10, 4), "MirrorPad", mode=1),
    "BROADCAST_TO": move("BROADCAST_TO", [[2, 3, 4]], (2, 3, 4), given=(3, 1), version=2),
    "TILE": move("TILE", [[2, 11]], (4, 33), given=(2, 3)),
    "GATHER": move("GATHER", [[[5, 0, 3], [3, 4, 1]]], (2, 2, 3, 3), "Gather", (2, 6, 3), axis=1),
    "GATHER_ND": move("GATHER_ND", [[[1, 5], [0, 2]]], (2, 3), given=(2, 6, 3)),
    "SCATTER_ND": lambda m: m.op("SCATTER_ND", [m.constant([[3], [0], [3]]), m.x((3, 2)), m.constant([5, 2])], m.y((5, 2))),
    "DYNAMIC_UPDATE_SLICE": lambda m: m.op("DYNAMIC_UPDATE_SLICE", [m.x((4, 5)), m.x((2, 2)), m.constant([1, 2])], m.y((4, 5))),
}
# fmt: on


def model_of(names, number, path):
    """Writes one model with all the named cases side by side. Returns its Maker, and the case behind each output."""
    maker, outputs, labels = Maker(number), [], []
    for name in names:
        made = np.atleast_1d(CASES[name](maker)).tolist()
        outputs += made
        labels += [name] * len(made)
    maker.save(path, outputs)
    return maker, labels
