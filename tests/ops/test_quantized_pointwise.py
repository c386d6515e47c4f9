"""Quantized elementwise operators and reductions, on random shapes, scales and zero points, bit for bit."""

import itertools
import zlib

import numpy as np
import pytest
from helpers.oracles import run_tflite_micro
from helpers.program import run
from helpers.side_by_side import Operand, TfliteOperators, assert_both_give, litert_reference, parameter

I8, U8, I16, I32 = np.int8, np.uint8, np.int16, np.int32
TRIALS = 6


class Trials(TfliteOperators):
    """`name` and `dtype` are those of the operator being added."""

    def __init__(self, seed):
        super().__init__()
        self.name, self.dtype, self.rng = None, None, np.random.default_rng(seed)

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def between(self, low, high):
        return float(np.float32(np.exp(self.rng.uniform(np.log(low), np.log(high)))))

    def shape(self, least_rank=1):
        return [int(size) for size in self.rng.integers(1, 8, self.rng.integers(least_rank, 5))]

    def operand(self, shape, span, dtype=None):
        """Its real values cover about `span`."""
        dtype = dtype or self.dtype
        limits = np.iinfo(dtype)
        values = self.rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)
        zero_point = int(self.rng.integers(limits.min, limits.max, endpoint=True)) if limits.bits == 8 else 0
        return Operand(values, float(np.float32(span / 2 ** min(limits.bits, 16))), zero_point)

    def ramp(self, span):
        """Every byte, or both ends and a sample of wider values."""
        limits = np.iinfo(self.dtype)
        x = self.operand([256 if limits.bits == 8 else 4096], span)
        x.values[:256] = np.linspace(limits.min, limits.max, 256)
        return x

    def pair(self):
        """Two operands that broadcast, their shape together, and their spans."""
        shape, spans = self.shape(), (self.between(1, 30), self.between(1, 30))
        shapes = [shape, self.pick(shape, shape[-1:], [self.pick(size, 1) for size in shape], [1])]
        a, b = map(self.operand, self.pick(shapes, shapes[::-1]), spans)
        b.is_constant = self.pick(False, False, True)
        return a, b, shape, spans

    def fixed(self, shape, span, zero_at):
        """A result whose scale TFLite prescribes. `zero_at` counts from the lowest byte."""
        if self.dtype == I16:
            return Operand(np.zeros(shape, I16), 1 / 32768, 0)
        return Operand(np.zeros(shape, self.dtype), span / 256, np.iinfo(self.dtype).min + zero_at)


def arithmetic(t):
    a, b, shape, spans = t.pair()
    span = (spans[0] * spans[1] / 2 if t.name == "MUL" else sum(spans)) * t.between(0.3, 2)
    t.add(t.name, [a, b], t.operand(shape, span), t.name.title(), fusedActivationFunction=t.pick(0, 0, 1, 2, 3))


def division(t):
    a, b, shape, _ = t.pair()
    b.values[b.values == b.zero_point] ^= 1
    # With larger result scales or smaller dividends, TFLite shifts by more than 31 bits, which is undefined.
    result = t.operand(shape, 1)
    if t.dtype == I16:
        a.values[np.abs(a.values.astype(int)) < 64] = 64
    result.scale = float(np.float32(a.scale / b.scale / t.between(128, 1000)))
    t.add("DIV", [a, b], result, "Div", fusedActivationFunction=t.pick(0, 1))


def squared_difference(t):
    a, b, shape, spans = t.pair()
    t.add(t.name, [a, b], t.operand(shape, sum(spans) ** 2 * t.between(0.2, 1)), "SquaredDifference")


def prelu(t):
    shape, span = [64, *t.shape()[:3]], t.between(1, 30)
    slopes = t.operand(shape[-1:], t.between(0.1, 2), I8 if t.dtype == I16 else t.dtype)
    slopes.is_constant = True
    t.add("PRELU", [t.operand(shape, span), slopes], t.operand(shape, span * t.between(0.5, 2)))


def extreme(t):
    a, b, shape, _ = t.pair()
    b.scale, b.zero_point = a.scale, a.zero_point
    t.add(t.name, [a, b], a.like(shape))


def comparison(t):
    span = t.between(1, 100)
    a = t.ramp(span)
    t.add(
        t.name, [a, t.operand([16, 1], t.pick(span, t.between(1, 100)))], Operand(np.zeros([16, a.values.size], bool))
    )


def function(t):
    span = t.between(2, 40)
    x = t.ramp(span)
    result = t.operand(x.values.shape, t.pick(span, span * t.between(0.2, 2)))
    if t.name == "LEAKY_RELU":
        t.add(t.name, [x], result, "LeakyRelu", alpha=t.between(0.01, 1.5))
    elif t.name == "GELU":
        t.add(t.name, [x], result, "Gelu", approximate=t.pick(False, True))
    else:
        # TFLite Micro's RELU6 pays no heed to the result's scale.
        t.add(t.name, [x], x if t.name == "RELU6" else result)


def root(t):
    x = t.ramp(t.between(0.5, 40))
    x.values = np.maximum(x.values, x.zero_point).astype(t.dtype)
    highest = t.pick(x.scale, 1) ** -0.5 if t.name == "RSQRT" else 6
    t.add(t.name, [x], t.operand(x.values.shape, highest * t.between(0.1, 2)))


def squashing(t):
    x = t.ramp(t.pick(8, 16, 32, t.between(1, 100), t.between(1, 100)))
    t.add(t.name, [x], t.fixed(x.values.shape, *((2, 128) if t.name == "TANH" else (1, 0))))


def softmax(t):
    shape = [t.pick(1, 3, 12), t.pick(1, 2, 10, 37, 300)]
    x, result = t.operand(shape, t.between(0.5, 100)), t.fixed(shape, 1, 0)
    if t.dtype == I8 and t.pick(False, False, True):
        result = Operand(np.zeros(shape, I16), 1 / 65536, -32768)
    t.add("SOFTMAX", [x], result, "Softmax", beta=t.pick(1.0, t.between(0.3, 3)))


def log_softmax(t):
    shape = [t.pick(1, 3, 12), t.pick(1, 2, 10, 37, 300)]
    t.add(t.name, [t.operand(shape, t.between(0.5, 100))], t.fixed(shape, 16, 255))


def l2_norm(t):
    shape = [t.pick(1, 12), t.pick(1, 2, 10, 300)]
    t.add(t.name, [t.operand(shape, t.between(1, 30))], t.fixed(shape, 2, 128), "L2Norm")


def reduction(t):
    shape, span, keeps = t.shape(), t.between(1, 30), t.pick(False, True)
    axes = [int(axis) for axis in t.rng.permutation(len(shape))[: t.pick(1, 2, 2, 3)]]
    x, reduced = t.operand(shape, span), np.zeros(shape).sum(tuple(axes), keepdims=keeps).shape
    gain = x.values.size / np.prod(reduced) if t.name == "SUM" else 1
    result = x.like(reduced)
    if t.name in ("SUM", "MEAN") and t.pick(True, True, False):
        result = t.operand(reduced, span * gain * t.between(0.3, 2))
    t.add(t.name, [x, parameter(axes)], result, "Reducer", keepDims=keeps)


def arg_extreme(t):
    shape = t.shape(2)
    x, axis = t.operand(shape, 1), t.pick(*range(len(shape)))
    x.values //= 64
    result = Operand(x.values.argmax(axis).astype(I32))
    t.add(t.name, [x, parameter([axis])], result, t.name.title().replace("_", ""), outputType=2)


def cumsum(t):
    shape, span = t.shape(), t.between(1, 30)
    operands = [t.operand(shape, span), parameter(t.pick(*range(len(shape))))]
    result = t.operand(shape, span * t.pick(2, 4, t.between(1, 8)))
    t.add("CUMSUM", operands, result, "Cumsum", exclusive=t.pick(False, True), reverse=t.pick(False, True))


def requantize(t):
    span = t.between(1, 30)
    x, to = t.ramp(span), t.pick(*{I8: (I8, U8, I16, I32), U8: (I8,), I16: (I8, I16, I32), I32: (I8, I16)}[t.dtype])
    if t.dtype == I32:
        x.values >>= 15
    t.add("QUANTIZE", [x], t.operand(x.values.shape, t.pick(span, span * t.between(0.3, 3)), to))


def quantize(t):
    result = t.ramp(t.pick(16, t.between(1, 30)))
    # Every other value is a tie, and the ends are out of range.
    steps = (result.values.astype(np.float32) - result.zero_point) * np.float32(1.5)
    t.add("QUANTIZE", [Operand(steps * np.float32(result.scale))], result)


def dequantize(t):
    x = t.ramp(t.between(1, 30))
    t.add("DEQUANTIZE", [x], Operand(x.values.astype(np.float32)))


COMPARISONS = "EQUAL NOT_EQUAL LESS LESS_EQUAL GREATER GREATER_EQUAL"

# How to make a trial, the operators, the types that TFLite Micro has, and those that only LiteRT has.
FAMILIES = [
    (arithmetic, "ADD SUB MUL", [I8, I16], [U8]),
    (division, "DIV", [I8], [U8, I16]),
    (squared_difference, "SQUARED_DIFFERENCE", [I8, I16], []),
    (prelu, "PRELU", [I8, I16], [U8]),
    (extreme, "MAXIMUM MINIMUM", [I8, I16], [U8]),
    (comparison, COMPARISONS, [I8], [U8]),
    (function, "RELU RELU6 LEAKY_RELU", [I8, I16], [U8]),
    (function, "ABS", [I8, I16], []),
    (function, "ELU", [I8], []),
    (function, "HARD_SWISH", [I8], [U8]),
    (function, "RELU_N1_TO_1 RELU_0_TO_1", [], [I8, U8]),
    (function, "EXP GELU", [], [I8, I16]),
    (root, "RSQRT", [I8, I16], []),
    (root, "LOG", [], [I8, I16]),
    (squashing, "LOGISTIC TANH", [I8, I16], [U8]),
    (softmax, "SOFTMAX", [I8, I16], [U8]),
    (log_softmax, "LOG_SOFTMAX", [I8], [U8]),
    (l2_norm, "L2_NORMALIZATION", [I8], [U8]),
    (reduction, "MEAN SUM", [I8, I16], [U8]),
    (reduction, "REDUCE_MAX REDUCE_MIN", [I8], [U8, I16]),
    (arg_extreme, "ARG_MAX ARG_MIN", [I8], [U8]),
    (cumsum, "CUMSUM", [I8], []),
    (requantize, "QUANTIZE", [I8, U8, I16, I32], []),
    (quantize, "QUANTIZE", [I8, I16], [U8]),
    (dequantize, "DEQUANTIZE", [I8, U8, I16], []),
]


def cases():
    for make, names, micro_types, litert_types in FAMILIES:
        for oracle, types in [(run_tflite_micro, micro_types), (litert_reference, litert_types)]:
            if types:
                label = f"{make.__name__}-{names.split()[0]}-{types[0].__name__}-{oracle.__name__}"
                yield pytest.param(make, names.split(), types, oracle, id=label)


@pytest.mark.parametrize("trials", [TRIALS, pytest.param(20 * TRIALS, marks=pytest.mark.slow)])
@pytest.mark.parametrize(("make", "names", "types", "oracle"), list(cases()))
def test_matches_bit_for_bit(tmp_path, make, names, types, oracle, trials):
    t = Trials(zlib.crc32(f"{names} {trials}".encode()))
    for name, dtype, _ in itertools.product(names, types, range(trials)):
        t.name, t.dtype = name, dtype
        make(t)
    t.check(tmp_path, oracle)


def real_values(x):
    return (x.values.astype(np.float64) - x.zero_point) * x.scale


def log_of_softmax(x):
    return x - x.max() - np.log(np.exp(x - x.max()).sum())


def test_results_stay_right_where_tflite_goes_wrong(tmp_path):
    """Its 32-bit sums and shifts overflow, and its 16-bit comparisons lose the scales."""
    t, wanted = Trials(1), []

    def add(name, operands, result, reals, *options, **fields):
        t.add(name, operands, result, *options, **fields)
        limits = np.iinfo(t.dtype)
        wanted.append(np.clip(reals / result.scale + result.zero_point, limits.min, limits.max))

    t.dtype = I8
    for length in (600, 5000, 20000):
        x = t.operand([1, length], 12)
        x.values = np.where(np.arange(length) % 500 == 1, 127, x.values // 16).astype(I8)
        for scores in (x, Operand(x.values // 32, 0.01)):
            logs = log_of_softmax(real_values(scores))
            add("SOFTMAX", [scores], t.fixed([1, length], 1, 0), np.exp(logs), "Softmax", beta=1.0)
            add("LOG_SOFTMAX", [scores], t.fixed([1, length], 16, 255), logs)
    x = Operand(np.full(10_000, 127, I8), 0.01)
    add("CUMSUM", [x, parameter(0)], Operand(x.values, 50.0, -128), real_values(x).cumsum(), "Cumsum")
    t.dtype = I16
    x = Operand(np.full([1, 100_000], 30_000, I16), 0.001)
    add("MEAN", [x, parameter([1])], x.like([1]), real_values(x).mean(1), "Reducer")
    x = t.ramp(10)
    add("QUANTIZE", [x], Operand(x.values, x.scale / 2**20), real_values(x))

    a, b = t.ramp(1), t.operand([4, 1], 0.7)
    wanted.append(np.float32(real_values(a)) > np.float32(real_values(b)))
    t.add("GREATER", [a, b], Operand(wanted[-1]))

    model = t.graph.save(tmp_path / "model.tflite", t.outputs)
    results = run(model, tmp_path, [{f"x{index}": x for index, x in enumerate(t.inputs)}])[0]
    for label, want, got in zip(t.labels, wanted, results, strict=True):
        assert np.abs(got.astype(float) - want).max() < 0.6, label
    assert_both_give(model, t.inputs, results, t.labels)


@pytest.mark.parametrize(("dtype", "oracle"), [(I8, run_tflite_micro), (U8, litert_reference)])
def test_hard_swish_whose_multiplier_is_a_tie_in_float(tmp_path, dtype, oracle):
    t, lowest = Trials(0), np.iinfo(dtype).min
    x = Operand(np.arange(lowest, lowest + 256).astype(dtype), 0.011301225982606411, lowest + 172)
    t.add("HARD_SWISH", [x], Operand(x.values, 0.0037266637664288282, lowest + 155))
    t.check(tmp_path, oracle)
