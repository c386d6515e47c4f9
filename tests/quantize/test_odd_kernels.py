"""Operators whose integer kernels in the runtimes are faulty, or take an unusual form."""

import numpy as np
import pytest
from helpers import oracles
from helpers.program import attempt, convert
from helpers.quantizing import Subject
from helpers.tflite_models import Graph, operator_names

SLOPES = np.float32([0.9, 0.2, -0.1, -0.5]).reshape(4, 1, 1)
RUNTIMES = {"litert": oracles.run_litert, "tflm": oracles.run_tflite_micro, "ethos-u": oracles.run_tflite_micro}


def score_on(target, subject, scheme):
    path = subject.quantize("--target", target, scheme=scheme)
    return subject.score(RUNTIMES[target](path, subject.samples)), operator_names(path)


@pytest.mark.parametrize("target", ["litert", "tflm"])
@pytest.mark.parametrize(("scheme", "least"), [("int8", 25), ("int16x8", 60)])
def test_small_quotients_stay_small(tmp_path, target, scheme, least):
    body = "size = Abs(b) divisor = Add(size, least) y = Div(a, divisor)"
    subject = Subject(tmp_path, "float[1,4000] a, float[1,4000] b", body, least=np.float32(0.2))
    assert score_on(target, subject, scheme)[0] > least


def test_a_division_between_conversions_stays_in_float(tmp_path):
    body = """
        qa = QuantizeLinear(a, fine, zero) top = DequantizeLinear(qa, fine, zero)
        qb = QuantizeLinear(b, fine, zero) bottom = DequantizeLinear(qb, fine, zero)
        quotient = Div(top, bottom) q = QuantizeLinear(quotient, coarse, zero) y = DequantizeLinear(q, coarse, zero)"""
    scales = {"fine": np.float32(0.02), "coarse": np.float32(0.3), "zero": np.int8(0)}
    subject = Subject(tmp_path, "float[1,4000] a, float[1,4000] b", body, prepare=lambda x: np.abs(x) + 0.02, **scales)
    assert subject.score(convert(subject.path, tmp_path / "model.tflite")) > 30


@pytest.mark.parametrize(("dtype", "scale", "warns"), [(np.int8, 0.1, True), (np.int32, None, False)])
def test_a_quantized_division_in_the_source_is_kept_with_a_warning(tmp_path, dtype, scale, warns):
    graph = Graph()
    operands = [graph.input([4], dtype, scale), graph.input([4], dtype, scale)]
    quotient = graph.op("DIV", operands, graph.tensor([4], dtype, scale, name="ratio"), "Div")
    done = attempt("convert", graph.save(tmp_path / "in.tflite", [quotient]), "-o", tmp_path / "out.tflite")
    assert operator_names(tmp_path / "out.tflite") == ["DIV"]
    assert ("DIV 'ratio': a small quotient can come out huge" in done.stderr) == warns


@pytest.mark.parametrize("target", ["litert", "tflm"])
def test_a_power_with_a_computed_exponent_runs_in_floats(tmp_path, target):
    body = "base = Relu(a) exponent = Sigmoid(b) y = Pow(base, exponent)"
    subject = Subject(tmp_path, "float[1,1000] a, float[1,1000] b", body, prepare=lambda x: x + 4)
    assert score_on(target, subject, "int8")[0] > 25


@pytest.mark.parametrize("target", ["litert", "tflm"])
def test_prelu_runs_on_16_bit_integers(tmp_path, target):
    subject = Subject(tmp_path, "float[1,4,16,16] x", "y = PRelu(x, slopes)", slopes=SLOPES)
    score, names = score_on(target, subject, "int16x8")
    assert score > 45
    assert [name for name in names if name != "TRANSPOSE"] == ["QUANTIZE", "PRELU", "DEQUANTIZE"]


@pytest.mark.parametrize("target", RUNTIMES)
def test_a_quantized_form_that_no_kernel_takes_runs_in_floats(tmp_path, target):
    subject = Subject(tmp_path, "float[1,4,16,16] x, float[4,1,1] slopes", "y = PRelu(x, slopes)", count=64)
    assert score_on(target, subject, "int16x8")[0] > 45
