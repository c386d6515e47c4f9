"""Operators that become one layer."""

import numpy as np
import pytest
from helpers.generated_c import run_c
from helpers.onnx_models import onnx_model, random_samples, saved
from helpers.oracles import assert_close, run_onnxruntime, run_tflite_micro
from helpers.program import convert, sprat_json
from helpers.random_networks import Network


def kernels_of(model, target):
    return [layer["kernel"] for layer in sprat_json("bench", model, "--target", target)["layers"]]


LOOPS = {
    "floats": "a = Mul(x, column) b = Sigmoid(a) c = Add(b, Rows) d = Greater(c, x) y = Where(d, c, a)",
    "integers": "a = Cast<to=7>(x) b = Add(a, counts) c = Mod(b, 3) d = Max(c, a) y = Cast<to=1>(d)",
    "two results": "a = Sub(x, other) b = Exp(a) z = Softmax(b) y = Mul(b, x)",
    "two ends": "a = Add(x, other) y = Exp(a) z = Mul(a, x)",
    "smaller shapes": "a = Sigmoid(rows) b = Mul(a, x) y = Add(b, other) z = Neg(a)",
    "vectors and scalars": "a = Add(x, other) b = Sigmoid(a) c = Mul(b, a) d = Abs(c) e = Sub(d, b) y = Mul(e, x)",
    "long": "v0 = Abs(x) "
    + " ".join(
        f"v{i + 1} = {['Add', 'Max', 'Sub', 'Min'][i % 4]}(v{i}, {['x', 'other', f'v{i // 2}'][i % 3]})"
        for i in range(80)
    ),
}
OPERANDS = "float[1,5,4,7] x, float[1,5,4,7] other, float[4,1] column, float[5,1,1] rows, int64[5,1,7] counts, float[5,1,1] Rows"


def check_loops(folder, body, target, count, *options):
    model = onnx_model(OPERANDS, body)
    path, samples = saved(model, folder), random_samples(model)
    want = run_onnxruntime(path, samples)
    assert len([kernel for kernel in kernels_of(path, target) if kernel != "softmax"]) == count
    assert_close(want, run_c(convert(path, folder / "model.c", "--target", target, *options), samples, want[0]))


@pytest.mark.parametrize("target", ["cortex-m4", "cortex-m55"])
@pytest.mark.parametrize("name", LOOPS)
def test_connected_elementwise_operators_are_one_loop(tmp_path, name, target):
    check_loops(tmp_path, LOOPS[name], target, 1, *(["--optimize", "ram"] if name in ("floats", "integers") else []))


APART = {
    "another operator is between them": "a = Exp(x) b = Softmax(a) y = Add(a, b)",
    "one would be worked out five times": "a = Sigmoid(column) b = Exp(a) y = Mul(b, x)",
    "vectors would be short": "a = Sub(x, column) b = Exp(a) z = Mul(b, x) y = Softmax(b)",
}


@pytest.mark.parametrize("reason", APART)
def test_loops_stay_apart(tmp_path, reason):
    check_loops(tmp_path, APART[reason], "cortex-m55", 2)


@pytest.mark.parametrize("target", ["cortex-m4", "cortex-m55"])
def test_int8_groups(tmp_path, target):
    n = Network(4)
    x, y = n.input(1, 3, 2, 70), n.input(1, 3, 2, 70)
    residual = n.binary("Add", n.conv(x, 70, (3, 3)), y)
    of_one_value = n.binary("Mul", n.leaky_relu(y), y)
    of_three = n.binary("Sub", n.leaky_relu(n.binary("Mul", x, y)), n.input(70))
    model, samples = n.save(tmp_path / "groups.tflite", [residual, of_one_value, of_three]), n.samples()
    kernels = kernels_of(model, target)
    assert len(kernels) == 3 and {"table", "loop of 3"} < set(kernels) and any("+ add" in kernel for kernel in kernels)
    want = run_tflite_micro(model, samples, 3)
    assert_close(want, run_c(convert(model, tmp_path / "model.c", "--target", target), samples, want[0]), np.inf)


@pytest.mark.parametrize("options", [[], ["--optimize", "ram"]])
def test_sums_go_into_depthwise_and_grouped_convolutions(tmp_path, options):
    n = Network(5)
    x = n.input(1, 9, 14, 24)
    y = n.binary("Add", x, n.depthwise(x))
    model = n.save(tmp_path / "sums.tflite", [n.binary("Add", n.conv(y, 24, (3, 3), groups=2), y)])
    assert ["+ add" in kernel for kernel in kernels_of(model, "cortex-m4")] == [True, True]
    samples = n.samples()
    want = run_tflite_micro(model, samples)
    source = convert(model, tmp_path / "model.c", "--target", "cortex-m4", *options)
    assert_close(want, run_c(source, samples, want[0]), np.inf)
