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
    "two results": "a = Sub(x, column) b = Exp(a) y = Mul(b, x) z = Softmax(b)",
}


@pytest.mark.parametrize("name", LOOPS)
def test_connected_elementwise_operators_are_one_loop(tmp_path, name):
    model = onnx_model("float[1,5,4,3] x, float[4,1] column, int64[5,1,3] counts, float[5,1,1] Rows", LOOPS[name])
    path, samples = saved(model, tmp_path), random_samples(model)
    want = run_onnxruntime(path, samples)
    assert [kernel.split()[0] for kernel in kernels_of(path, "cortex-m4") if kernel != "softmax"] == ["loop"]
    assert_close(want, run_c(convert(path, tmp_path / "model.c", "--optimize", "ram"), samples, want[0]))


@pytest.mark.parametrize("target", ["cortex-m4", "cortex-m55"])
def test_int8_groups(tmp_path, target):
    n = Network(4)
    x, y = n.input(1, 5, 9, 10), n.input(1, 5, 9, 10)
    residual = n.binary("Add", n.conv(x, 10, (3, 3)), y)
    of_one_value = n.binary("Mul", n.leaky_relu(y), y)
    of_three = n.binary("Sub", n.leaky_relu(n.binary("Mul", x, y)), n.input(10))
    model, samples = n.save(tmp_path / "groups.tflite", [residual, of_one_value, of_three]), n.samples()
    kernels = kernels_of(model, target)
    assert len(kernels) == 3 and {"table", "loop of 3"} < set(kernels) and any("+ add" in kernel for kernel in kernels)
    want = run_tflite_micro(model, samples, 3)
    assert_close(want, run_c(convert(model, tmp_path / "model.c", "--target", target), samples, want[0]), np.inf)
