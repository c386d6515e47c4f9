"""Elementwise operators, casts and reductions on floats and plain integers, against NumPy at the edges of each type."""

import itertools
import math

import numpy as np
import onnx
import pytest
from helpers.oracles import run_onnxruntime
from helpers.program import refusal
from helpers.side_by_side import Operand, TfliteOperators, assert_both_give, litert_reference, parameter
from onnx import helper, numpy_helper

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

INTEGERS = [np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64]
FINITE = np.float32([0, -0.0, 1e-30, 1e-6, 0.5, -0.5, 1, -1, 1.5, 2.5, -2.5, 3, -3, 7.3, -20, 88, -104, 1e9, -1e9])
EDGES = np.concatenate([FINITE, np.float32([np.inf, -np.inf, np.nan])])


def type_code(dtype):
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def integer_edges(dtype):
    limits = np.iinfo(dtype)
    values = [limits.min, limits.min + 1, -7, -2, -1, 0, 1, 2, 3, 7, 100, limits.max - 1, limits.max]
    return np.array([value for value in values if value >= limits.min], dtype)


class OnnxOperators:
    def __init__(self):
        self.nodes, self.inputs, self.constants, self.wanted, self.labels = [], [], [], [], []

    def add(self, name, operands, wanted, constants=(), **attributes):
        """`constants` follow the operands. `wanted` is an array, or a tuple of them."""
        results = [np.asarray(y) for y in (wanted if isinstance(wanted, tuple) else [wanted])]
        inputs = [f"x{len(self.inputs) + i}" for i in range(len(operands))]
        for values in constants:
            inputs.append(f"c{len(self.constants)}")
            self.constants.append(numpy_helper.from_array(np.asarray(values), inputs[-1]))
        outputs = [f"y{len(self.wanted) + i}" for i in range(len(results))]
        self.nodes.append(helper.make_node(name, inputs, outputs, **attributes))
        self.inputs += [np.asarray(x) for x in operands]
        self.wanted += results
        self.labels += [f"{name} {attributes} of {operands[0].dtype}{list(operands[0].shape)}"] * len(results)

    def save(self, folder):
        ports = [
            [helper.make_tensor_value_info(f"{letter}{i}", type_code(x.dtype), x.shape) for i, x in enumerate(arrays)]
            for letter, arrays in [("x", self.inputs), ("y", self.wanted)]
        ]
        graph = helper.make_graph(self.nodes, "operators", *ports, self.constants)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)
        onnx.save(model, folder / "model.onnx")
        return folder / "model.onnx"

    def check(self, folder, **tolerances):
        assert_both_give(self.save(folder), self.inputs, self.wanted, self.labels, **tolerances)


def in_double(function, *operands):
    return function(*(x.astype(np.float64) for x in operands)).astype(np.float32)


def test_float_functions(tmp_path):
    erf, model = np.vectorize(math.erf), OnnxOperators()
    functions = {
        name: getattr(np, name.lower())
        for name in ["Abs", "Sign", "Floor", "Ceil", "Round", "Sqrt", "Reciprocal", "Exp", "Log"]
    }
    for name in ["sin", "cos", "tan", "sinh", "cosh", "tanh"]:
        functions |= {name.title(): getattr(np, name), "A" + name: getattr(np, "arc" + name)}
    functions |= {
        "Neg": np.negative,
        "Erf": erf,
        "Relu": lambda x: np.maximum(x, 0),
        "LeakyRelu": lambda x: np.where(x < 0, 0.01 * x, x),
        "Elu": lambda x: np.where(x < 0, np.expm1(x), x),
        "Sigmoid": lambda x: 1 / (1 + np.exp(-x)),
        "HardSigmoid": lambda x: np.clip(0.2 * x + 0.5, 0, 1),
        "HardSwish": lambda x: x * np.clip(x / 6 + 0.5, 0, 1),
        "Softplus": lambda x: np.logaddexp(x, 0),
        "Mish": lambda x: x * np.tanh(np.logaddexp(x, 0)),
        "Gelu": lambda x: x * (1 + erf(x / 2**0.5)) / 2,
    }
    for name, function in functions.items():
        model.add(name, [EDGES], in_double(function, EDGES))
    model.add("IsNaN", [EDGES], np.isnan(EDGES))
    model.add("IsInf", [EDGES], np.isinf(EDGES))
    model.check(tmp_path, rtol=2e-6, atol=1e-7)


def add_pairs(model, values):
    x, y = values[:, None], values
    functions = {
        "Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Max": np.maximum, "Min": np.minimum, "Equal": np.equal,
        "Less": np.less, "LessOrEqual": np.less_equal, "Greater": np.greater, "GreaterOrEqual": np.greater_equal,
    }  # fmt: skip
    for name, function in functions.items():
        model.add(name, [x, y], function(x, y))
    condition = np.arange(2 * len(y)).reshape(2, 1, -1) % 3 == 0
    model.add("Where", [condition, x, y], np.where(condition, x, y))


def test_float_pairs(tmp_path):
    model, x = OnnxOperators(), EDGES[:, None]
    for dtype in (np.float16, np.float32, np.float64):
        add_pairs(model, EDGES.astype(dtype))
    model.add("Div", [x, EDGES], x / EDGES)
    model.add("Pow", [x, EDGES], in_double(np.power, x, EDGES))
    model.add("Mod", [x, EDGES], np.fmod(x, EDGES), fmod=1)
    model.add("Add", [np.float32(2), np.float32(3)], np.float32(5))
    model.check(tmp_path, rtol=2e-7, atol=1e-37)


def test_what_onnx_lacks_matches_litert(tmp_path):
    model, x, column = TfliteOperators(), Operand(FINITE), Operand(FINITE[np.abs(FINITE) > 1e-9, None])
    grid, truths = Operand(FINITE * column.values), Operand(np.array([[False, True], [True, True], [False, False]]))
    for name in ("SQUARE", "RSQRT", "RELU6", "RELU_N1_TO_1", "HARD_SWISH"):
        model.add(name, [x], x)
    model.add("GELU", [x], x, "Gelu", approximate=True)
    for name in ("FLOOR_DIV", "FLOOR_MOD", "SQUARED_DIFFERENCE"):
        model.add(name, [x, column], grid)
    for name in ("ATAN2", "PRELU"):
        model.add(name, [grid, Operand(grid.values[::-1].copy())], grid)
    for name, activation in itertools.product(("Add", "Sub", "Mul", "Div"), (1, 2, 3)):
        model.add(name.upper(), [x, column], grid, name, fusedActivationFunction=activation)
    model.add("SOFTMAX", [grid], grid, "Softmax", beta=0.3)
    model.add("L2_NORMALIZATION", [grid], grid, "L2Norm")
    integers = Operand(np.int32([[-7], [-6], [0], [6], [7]]))
    model.add("FLOOR_DIV", [integers, Operand(np.int32([-3, -1, 1, 3]))], integers.like([5, 4]))
    model.add("LOGICAL_NOT", [truths], truths)
    for name in ("LOGICAL_AND", "LOGICAL_OR", "NOT_EQUAL"):
        model.add(name, [truths, Operand(truths.values[:, :1].copy())], truths)
    for name in ("REDUCE_ANY", "REDUCE_ALL"):
        model.add(name, [truths, parameter([1])], truths.like([3]), "Reducer")
    model.check(tmp_path, litert_reference, rtol=2e-6, atol=1e-7)


def test_reducing_an_empty_axis_gives_the_neutral_value(tmp_path):
    model, x = OnnxOperators(), np.ones((2, 3), np.float32)
    model.add("Slice", [x], x[:, :0], [[0], [0], [1]])
    for name, value in [("Sum", 0), ("Prod", 1), ("Max", -np.inf), ("Min", np.inf)]:
        model.add("Reduce" + name, [x], np.full((2, 1), value, np.float32), [[1]])
        model.nodes[-1].input[0] = "y0"
    model.check(tmp_path)


def test_integers_wrap_and_round_as_numpy_does(tmp_path):
    model = OnnxOperators()
    for dtype in INTEGERS:
        y = integer_edges(dtype)
        x, divisors, bits = y[:, None], y[y != 0], np.array([0, 1, 7, 8, 31, 32, 63, 64], dtype)
        add_pairs(model, y)
        model.add("Div", [x, divisors], (x - np.fmod(x, divisors)) // divisors)
        model.add("Mod", [x, divisors], x % divisors)
        model.add("Mod", [x, divisors], np.fmod(x, divisors), fmod=1)
        for name in ("And", "Or", "Xor"):
            model.add("Bitwise" + name, [x, y], getattr(np, "bitwise_" + name.lower())(x, y))
        for name, function in [("Abs", np.abs), ("Sign", np.sign), ("BitwiseNot", np.invert)]:
            model.add(name, [y], function(y))
        if np.iinfo(dtype).min == 0:
            model.add("BitShift", [x, bits], x << bits, direction="LEFT")
            model.add("BitShift", [x, bits], x >> bits, direction="RIGHT")
        elif y.itemsize >= 4:
            model.add("Pow", [x, bits], x**bits)
    model.check(tmp_path)


def test_integer_division_by_zero_is_an_error(tmp_path):
    model, x = OnnxOperators(), np.int32([4, 0])
    model.add("Div", [x, x], x)
    np.savez(tmp_path / "in.npz", x0=x, x1=x)
    assert "zero" in refusal(3, "run", model.save(tmp_path), "--input", tmp_path / "in.npz", "-o", tmp_path / "out.npz")


def saturated(values, dtype):
    limits = np.iinfo(dtype)
    return np.array([0 if x != x else int(min(max(x, limits.min), limits.max)) for x in values.tolist()], dtype)


def test_every_cast(tmp_path):
    model, floats = OnnxOperators(), [np.float16, np.float32, np.float64]
    reals = np.concatenate([EDGES, [127.9, 128, -129, 255.5, 65504, 65520, 2.0**31, 2.0**32, 2.0**63, 2.0**64]])
    sources = [reals.astype(dtype) for dtype in floats] + [integer_edges(dtype) for dtype in [*INTEGERS, np.uint64]]
    for x, to in itertools.product([*sources, np.array([False, True])], [*floats, *INTEGERS, np.uint64, bool]):
        saturates = x.dtype.kind == "f" and np.dtype(to).kind in "iu"
        model.add("Cast", [x], saturated(x, to) if saturates else x.astype(to), to=type_code(to))
    model.check(tmp_path)


def test_reductions_over_every_set_of_axes(tmp_path):
    model, rng = OnnxOperators(), np.random.default_rng(1)
    functions = {"Sum": np.sum, "Mean": np.mean, "Prod": np.prod, "Max": np.max, "Min": np.min}
    reals = rng.uniform(0.5, 1.5, (3, 3, 1, 3, 3)).astype(np.float32)
    reals[0, 1, 0, 1, 1] = np.nan
    integers = rng.integers(-9, 9, reals.shape, np.int32)
    for axes in (axes for count in range(1, 5) for axes in itertools.combinations([0, 1, 3, 4], count)):
        for (name, function), x in itertools.product(functions.items(), [reals, integers]):
            model.add("Reduce" + name, [x], function(x, axes, keepdims=True).astype(x.dtype), [np.int64(axes)])
    model.check(tmp_path, rtol=1e-5)


def test_long_lines_keep_their_precision(tmp_path):
    model, x = OnnxOperators(), np.random.default_rng(2).normal(1000, 1, (1, 300_000)).astype(np.float32)
    terms = np.exp(x.astype(np.float64) - x.max())
    model.add("ReduceMean", [x], in_double(lambda v: v.mean(keepdims=True), x))
    model.add("Softmax", [x], np.float32(terms / terms.sum()))
    model.add("LogSoftmax", [x], np.float32(np.log(terms / terms.sum())))
    model.check(tmp_path, rtol=1e-5)


def test_operators_along_each_axis(tmp_path):
    model, rng = OnnxOperators(), np.random.default_rng(3)
    for axis in range(3):
        x = rng.normal(0, 30, (5, 5, 5)).astype(np.float32)
        masked = np.where(np.eye(5, dtype=bool) & np.eye(5, dtype=bool)[..., None], -np.inf, x)
        terms = np.exp(masked - masked.max(axis, keepdims=True))
        model.add("Softmax", [masked], terms / terms.sum(axis, keepdims=True), axis=axis)
        model.add("LpNormalization", [x], x / np.linalg.norm(x, axis=axis, keepdims=True), axis=axis)
        last = tuple(range(axis, 3))
        standard = (x - x.mean(last, keepdims=True)) / np.sqrt(x.var(last, keepdims=True) + np.float32(1e-5))
        model.add("LayerNormalization", [x], standard, [np.ones(x.shape[axis:], np.float32)], axis=axis)
        for values, exclusive, reverse in itertools.product([x.round(), x.astype(np.int64)], (0, 1), (0, 1)):
            sums = np.flip(np.flip(values, axis).cumsum(axis), axis) if reverse else values.cumsum(axis)
            model.add("CumSum", [values], sums - exclusive * values, [axis], exclusive=exclusive, reverse=reverse)
    model.check(tmp_path, rtol=1e-5, atol=1e-6)


def test_of_equal_elements_the_earlier_ranks_first(tmp_path):
    model, rng = OnnxOperators(), np.random.default_rng(4)
    for axis, dtype in itertools.product(range(3), [np.float32, np.int8, np.int64]):
        x = rng.integers(-4, 4, (9, 9, 9)).astype(dtype)
        for count, largest in itertools.product((1, 4, 9), (0, 1)):
            order = np.argsort(-x if largest else x, axis, kind="stable").take(range(count), axis)
            model.add("TopK", [x], (np.take_along_axis(x, order, axis), order), [[count]], axis=axis, largest=largest)
        if dtype == np.float32:
            x = np.where(rng.random(x.shape) < 0.05, np.nan, x)
        model.add("ArgMax", [x], x.argmax(axis, keepdims=True), axis=axis)
        model.add("ArgMin", [x], x.argmin(axis, keepdims=True), axis=axis)
    model.check(tmp_path)


def test_scales_along_an_axis_and_in_blocks_match_onnx_runtime(tmp_path):
    model, rng, shape = OnnxOperators(), np.random.default_rng(5), (5, 5, 5)
    for axis, block, dtype in itertools.product(range(3), (0, 2), (np.int8, np.uint8, np.int16)):
        grid = [3 if i == axis else size for i, size in enumerate(shape)] if block else [5]
        parameters = [np.float32(2.0 ** rng.integers(-2, 2, grid)), rng.integers(0, 9, grid).astype(dtype)]
        reals, stored = np.float32(rng.integers(-400, 400, shape) / 8), rng.integers(0, 127, shape).astype(dtype)
        model.add("QuantizeLinear", [reals], stored, parameters, axis=axis, block_size=block)
        model.add("DequantizeLinear", [stored], reals, parameters, axis=axis, block_size=block)
    model.wanted = run_onnxruntime(model.save(tmp_path), [model.inputs])[0]
    model.check(tmp_path)
