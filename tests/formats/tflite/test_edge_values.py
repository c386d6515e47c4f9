"""Values and types at which LiteRT's kernels, or formulas made of them, would go wrong."""

import numpy as np
import pytest
import torch
from helpers import exports, oracles
from helpers.onnx_models import onnx_model, saved
from helpers.program import attempt, convert, run
from helpers.tflite_models import Graph, operator_names

KERNELS = ["BUILTIN_REF", "AUTO"]
TYPE_NAMES = {"float32": "float", "float64": "double"}


def converted(folder, body, sample, *options, **constants):
    """The file, and what `convert` said. Inputs are named a, b, c, ..."""
    ports = [
        f"{TYPE_NAMES.get(x.dtype.name, x.dtype.name)}{list(x.shape)} {name}"
        for name, x in zip("abc", sample, strict=False)
    ]
    source = saved(onnx_model(", ".join(ports), body, **constants), folder)
    done = attempt("convert", source, "-o", folder / "out.tflite", *options)
    assert done.returncode == 0 and "would fail" not in done.stderr, done.stderr
    return folder / "out.tflite", done.stderr


def expect_in_litert(path, sample, want):
    for kernels in KERNELS:
        for index, (a, b) in enumerate(zip(want, oracles.run_litert(path, [sample], kernels)[0], strict=True)):
            np.testing.assert_array_equal(b, a, f"output {index} with {kernels}", strict=True)


def test_formulas_hold_up_to_infinity(tmp_path):
    names = ["expm1", "log1p", "sinh", "cosh", "asinh", "acosh", "atanh"]
    sizes = torch.tensor([0, 1e-30, 0.5, 1, 19, 21, 89, 1e9, 1e20, 1e38, torch.inf])
    x = torch.cat([sizes, -sizes])
    module = exports.Function(lambda x: [getattr(x, name)() for name in names])
    path = convert(exports.save(exports.export(module, [x]), tmp_path / "model.pt2"), tmp_path / "out.tflite")
    # PyTorch's own float32 functions overflow early.
    want = [y.float().numpy() for y in module(x.double())]
    for kernels in KERNELS:
        for name, a, b in zip(names, want, oracles.run_litert(path, [[x.numpy()]], kernels)[0], strict=True):
            is_defined = ~np.isnan(a)
            np.testing.assert_allclose(b[is_defined], a[is_defined], 1e-5, err_msg=f"{name} with {kernels}")


@pytest.mark.parametrize("through", ["run", "tflite", "onnx"])
def test_hypot_does_not_overflow_and_logit_takes_any_eps(tmp_path, through):
    x, y = torch.tensor([[3e30, 3e-30, 0, torch.inf, torch.inf, -2], [4e30, 4e-30, 0, torch.inf, 1, 2]])
    p = torch.tensor([0.1, 0.25, 0.5, 0.75, 0.9])
    module = exports.Function(lambda x, y, p: [torch.hypot(x, y), p.logit(0.7), p.logit(-1.0)])
    path = exports.save(exports.export(module, [x, y, p]), tmp_path / "model.pt2")
    for want, got in zip(module(x, y, p), exports.results(path, [[x, y, p]], through)[0], strict=True):
        np.testing.assert_allclose(got, want, 1e-5)


def test_reductions_of_nothing_and_empty_layers(tmp_path):
    sample = [np.zeros([2, 0, 3], np.float32)]
    body = "high = ReduceMax(a, [1])\nlow = ReduceMin(a, [1])\nsoft = ReduceLogSumExp(a, [1])\nnone = MatMul(a, w)"
    body += "\nturned = Transpose<perm=[0,2,1]>(a)\nzeros = MatMul(turned, a)"
    path, _ = converted(tmp_path, body, sample, w=np.ones([3, 4], np.float32))
    ends = [np.full([2, 1, 3], end, np.float32) for end in (-np.inf, np.inf, -np.inf)]
    expect_in_litert(path, sample, [*ends, np.zeros([2, 0, 4], np.float32), np.zeros([2, 3, 3], np.float32)])


def shifted(x, counts):
    """Left and right. A count outside the type shifts every bit out."""
    bits = 8 * x.itemsize
    pairs = [(int(value), int(count) if 0 <= count < bits else bits) for value, count in zip(x, counts, strict=True)]
    left = np.array([(value << count) % 2**64 for value, count in pairs], np.uint64).astype(x.dtype)
    return [left, np.array([value >> count for value, count in pairs], x.dtype)]


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "uint16", "int32", "uint32"])
def test_shifts_by_any_count(tmp_path, dtype):
    limits = np.iinfo(dtype)
    counts = np.repeat([0, 1, limits.bits - 2, limits.bits - 1, limits.bits, 100, -1], 4).astype(dtype)
    x = np.tile([limits.min, limits.max, 77, -8], 7).astype(dtype)
    body = "\n".join(
        f'{way}{count} = BitShift<direction="{way.upper()}">(a, {count})' for count in "bk" for way in ("left", "right")
    )
    expect_in_litert(converted(tmp_path, body, [x, counts], k=counts)[0], [x, counts], shifted(x, counts) * 2)


def test_the_builtin_shift_keeps_its_own_meaning(tmp_path):
    g, sample = Graph(), [np.uint8([200, 200, 200]), np.uint8([1, 8, 99])]
    path = g.save(
        tmp_path / "in.tflite", [g.op("RIGHT_SHIFT", [g.input([3], np.uint8) for _ in sample], g.tensor([3], np.uint8))]
    )
    want = oracles.run_litert(path, [sample])
    oracles.assert_close(want, run(path, tmp_path, [{"x0": sample[0], "x1": sample[1]}]), np.inf)
    expect_in_litert(convert(path, tmp_path / "out.tflite"), sample, want[0])


def test_uint32_is_exact(tmp_path):
    rng = np.random.default_rng(0)
    a, b = (rng.integers(0, 2**32, 2000, np.uint32) >> rng.integers(0, most, 2000, np.uint32) | 1 for most in (3, 32))
    operators = {
        "Add": a + b,
        "Sub": a - b,
        "Mul": a * b,
        "Div": a // b,
        "Mod": a % b,
        "Less": a < b,
        "Max": np.maximum(a, b),
    }
    operators |= {"BitwiseAnd": a & b, "BitwiseOr": a | b, "BitwiseXor": a ^ b}
    path, said = converted(tmp_path, "\n".join(f"y{name} = {name}(a, b)" for name in operators), [a, b])
    assert "warning" not in said
    expect_in_litert(path, [a, b], operators.values())


def test_uint64_is_exact_or_the_limit_is_named(tmp_path):
    a, b = np.random.default_rng(0).integers(0, 2**64, (2, 50), np.uint64)
    body = "sum = Add(a, b)\nproduct = Mul(a, b)\nsame = Equal(a, b)\nlow = Cast<to=6>(a)"
    path, said = converted(tmp_path, body, [a, b])
    assert "warning" not in said
    expect_in_litert(path, [a, b], [a + b, a * b, a == b, a.astype(np.int32)])

    a, b = a >> 34, b >> 50 | 1
    path, said = converted(tmp_path, "less = Less(a, b)\nquotient = Div(a, b)\nrest = Mod(a, b)", [a, b])
    assert "no less for u64, so its values must stay below 2^63" in said and "no div for u64" in said
    expect_in_litert(path, [a, b], [a < b, a // b, a % b])


@pytest.mark.parametrize("dtype", ["uint16", "int16"])
def test_sixteen_bit_conversions_with_zero_points(tmp_path, dtype):
    rng = np.random.default_rng(0)
    sample = [np.float32(rng.integers(-80000, 80000, (40, 3)) * 0.125), rng.integers(0, 2**16, (40, 3)).astype(dtype)]
    if dtype == "int16":
        sample[0] += 0.01  # the builtin rounds ties away from zero
    body = "reals = DequantizeLinear(b, 0.3, zero)\ncolumns = DequantizeLinear(b, [0.1,0.2,0.3], zeros)"
    body += "\nstored = QuantizeLinear(a, 0.25, zero)"
    path, _ = converted(tmp_path, body, sample, zero=np.array(1234, dtype), zeros=np.array([1, 20000, 300], dtype))
    expect_in_litert(path, sample, oracles.run_onnxruntime(tmp_path / "source.onnx", [sample])[0])


def test_float64_nodes_are_named_in_a_warning(tmp_path):
    _, said = converted(tmp_path, "fine = Add(a, a)", [np.zeros(2)])
    assert "warning: float64 is computed in float32" in said and "'fine'" in said


def test_float16_is_cast_only_at_the_ends(tmp_path):
    body = """c1 = Conv<pads=[1,1,1,1]>(x, W1)
        r1 = Relu(c1)
        c2 = Conv(r1, W2)
        joined = Add(c2, r1)
        pooled = GlobalAveragePool(joined)
        flat = Flatten(pooled)
        wide = Cast<to=1>(flat)
        soft = Softmax(wide)
        narrow = Cast<to=10>(soft)
        y = Gemm(narrow, W3)"""
    model = onnx_model("float16[1,3,6,6] x, float16[8,3,3,3] W1, float16[8,8,1,1] W2, float16[8,5] W3", body)
    source, sample = saved(model, tmp_path), [np.random.default_rng(0).normal(size=(1, 3, 6, 6)).astype(np.float16)]
    path = convert(source, tmp_path / "out.tflite")
    assert operator_names(path).count("CAST") == 2
    oracles.assert_close(oracles.run_onnxruntime(source, [sample]), oracles.run_litert(path, [sample]), 45)
