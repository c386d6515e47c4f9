"""If, Loop, Scan and local functions."""

import numpy as np
import onnx
import pytest
from helpers.onnx_models import assert_matches_onnxruntime, onnx_model, random_samples, saved
from helpers.program import convert, refusal

BRANCHES = """y = If(flag) <then_branch = yes () => (float[2,3] p) { p = Mul(x, V) },
                             else_branch = no () => (float[2,3] q) { q = Sub(V, x) }>"""

CASES = {
    "if": ("float[2,3] x, bool flag, float[3] V", BRANCHES),
    "counted loop": (
        "float[2,3] x, float[3,3] W",
        """last, all = Loop(4, "", x) <body = step (int64 i, bool go, float[2,3] h) => (bool on, float[2,3] next, float[2,3] row) {
            on = Identity(go)  product = MatMul(h, W)  next = Tanh(product)  count = Cast<to=1>(i)  row = Mul(next, count) }>""",
    ),
    "loop with a condition": (
        "float[3] x, bool start",
        """y = Loop("", start, x) <body = step (int64 i, bool go, float[3] h) => (bool on, float[3] next) {
            next = Add(h, 1.5)  total = ReduceSum<keepdims=0>(next)  on = Less(total, 20.0) }>""",
    ),
    "scan": (
        "float[2] s, float[2,4] x",
        """last, all = Scan(s, x) <num_scan_inputs=1, scan_input_axes=[1], scan_input_directions=[1], scan_output_axes=[1],
            body = step (float[2] h, float[2] column) => (float[2] next, float[2] row) {
            next = Sub(column, h)  row = Mul(next, s) }>""",
    ),
    "branch inside a loop": (
        "float[3] x",
        """y = Loop(5, "", x) <body = step (int64 i, bool go, float[3] h) => (bool on, float[3] next) {
            on = Identity(go)  early = Less(i, 2)
            next = If(early) <then_branch = yes () => (float[3] p) { p = Mul(h, x) },
                              else_branch = no () => (float[3] q) { q = Add(h, x) }> }>""",
    ),
}


@pytest.mark.parametrize("route", ["run", "onnx", "tflite", "c"])
@pytest.mark.parametrize("case", CASES)
def test_gives_onnxruntimes_answers(case, route, tmp_path):
    model = onnx_model(*CASES[case])
    assert_matches_onnxruntime(model, tmp_path, route, random_samples(model, 6))


@pytest.mark.parametrize("route", ["onnx", "tflite"])
def test_a_loop_may_gather_a_number_of_rows_that_its_input_decides(route, tmp_path):
    body = """last, all = Loop(n, "", x) <body = step (int64 i, bool go, float[2] h) => (bool on, float[2] next, float[2] row) {
        on = Identity(go)  next = Add(h, x)  row = Neg(next) }>"""
    samples = [[np.float32([1, 2]), np.array(count)] for count in (3, 1)]
    assert_matches_onnxruntime(onnx_model("float[2] x, int64 n", body), tmp_path, route, samples)


@pytest.mark.parametrize("route", ["run", "onnx", "tflite"])
@pytest.mark.parametrize("settings", ["[3], [0.1], [0.5]", "[9223372036854775807], [0.3]", "[5], [0.5], [9.0]"])
def test_non_maximum_suppression(settings, route, tmp_path):
    body = f"""corners = NonMaxSuppression(boxes, scores, {settings})
        sizes = Abs(boxes)
        centres = NonMaxSuppression<center_point_box=1>(sizes, scores, {settings})"""
    model = onnx_model("float[2,12,4] boxes, float[2,3,12] scores", body)
    assert_matches_onnxruntime(model, tmp_path, route, random_samples(model, 1))


def test_a_branch_that_is_never_taken_need_not_suit_the_shapes(tmp_path):
    body = BRANCHES.replace("Sub(V, x)", "Reshape(x, [7])")
    source = saved(onnx_model("float[2,3] x, bool flag, float[3] V", body), tmp_path)
    assert "--input-value" in refusal(4, "convert", source, "-o", tmp_path / "out.onnx")
    written = onnx.load(convert(source, tmp_path / "out.onnx", "--input-value", "flag=1"))
    assert [node.op_type for node in written.graph.node] == ["Mul"]


FUNCTIONS = """
<domain: "local", opset_import: ["": 21]>
Leak <slope> (v, top) => (r) { leaked = LeakyRelu<alpha: float = @slope>(v)  r = Clip(leaked, , top) }
<domain: "local", opset_import: ["": 21, "local": 1]>
Twice <slope> (v) => (r) { leaked = local.Leak<slope: float = @slope>(v)  r = local.Leak<slope=0.5>(leaked) }
<domain: "local", opset_import: ["local": 1]>
Endless (v) => (r) { r = local.Endless(v) }
"""


def test_functions_pass_on_attributes_and_omitted_inputs(tmp_path):
    model = onnx_model("float[20] x", "y = local.Twice<slope=0.25>(x) z = local.Leak(x, 0.5)", functions=FUNCTIONS)
    del model.functions[2]
    assert_matches_onnxruntime(model, tmp_path, "run")


def test_a_function_that_calls_itself_is_refused(tmp_path):
    source = saved(onnx_model("float[2] x", "y = local.Endless(x)", functions=FUNCTIONS), tmp_path)
    assert "nested" in refusal(3, "convert", source, "-o", tmp_path / "out.onnx")
