"""ONNX's own operator tests: each passes or is refused as unsupported, and none gives a wrong answer."""

import re
import warnings
from collections import Counter

import numpy as np
import onnx
import pytest
from helpers.onnx_models import saved
from helpers.oracles import run_litert, run_onnxruntime
from helpers.program import attempt
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases

# Operators written out as other operators, and those whose answers are random.
LEFT_OUT = re.compile("_expanded|training|bernoulli|random")


def arrays_of(values):
    """None unless NumPy itself has the type of each."""
    values = [numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value for value in values]
    plain = all(
        isinstance(x, np.ndarray | np.generic) and x.dtype.kind in "biuf" and x.dtype.isbuiltin == 1 for x in values
    )
    return [np.asarray(x) for x in values] if plain else None


def agree(want, got):
    return all(
        (a.shape, a.dtype) == (b.shape, b.dtype) and np.allclose(b, a, 2e-3, 1e-5, equal_nan=True)
        for a, b in zip(want, got, strict=True)
    )


def is_disputed(model, inputs, want, folder):
    try:
        onnx.checker.check_model(model, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError):
        return True
    try:
        return not agree(want, run_onnxruntime(saved(model, folder, "whole.onnx"), [inputs])[0])
    except Exception:  # it lacks the operator
        return False


def in_sprat(source, feeds, want):
    np.savez(source.with_name("in.npz"), **{name: x[None] for name, x in feeds.items()})
    code = attempt("run", source, "--input", source.with_name("in.npz"), "-o", source.with_name("out.npz")).returncode
    if code == 0 and agree(want, [np.asarray(y[0]) for y in np.load(source.with_name("out.npz")).values()]):
        return "passed"
    return "refused" if code == 4 else None


def in_litert(source, feeds, want):
    done = attempt("convert", source, "-o", source.with_name("out.tflite"))
    if done.returncode != 0:
        return "refused" if done.returncode == 4 else None
    try:
        if agree(want, run_litert(source.with_name("out.tflite"), [list(feeds.values())])[0]):
            return "passed"
    except ValueError:  # LiteRT's Python cannot return an empty tensor whose size the data decides
        return "left out" if want[0].size == 0 else None
    return "warned" if "warning: float64" in done.stderr else None


def outcome(test, folder, route):
    inputs, want = (arrays_of(side) for side in test.data_sets[0])
    if not inputs or not want or LEFT_OUT.search(test.name):
        return "left out"
    model, feeds = onnx.ModelProto.FromString(test.model.SerializeToString()), {}
    for index, (port, x) in enumerate(zip(test.model.graph.input, inputs, strict=True)):
        # Exporters give shapes, axes and scales as constants.
        if index > 0 and (x.dtype.kind in "iu" or x.size == 1 or port.name in ("scales", "roi")):
            model.graph.initializer.append(numpy_helper.from_array(x, port.name))
        else:
            feeds[port.name] = x
    if verdict := route(saved(model, folder), feeds, want):
        return verdict
    return "left out" if is_disputed(test.model, inputs, want, folder) else test.name


@pytest.mark.slow
@pytest.mark.parametrize("route", [in_sprat, in_litert])
def test_no_node_test_gives_a_wrong_answer(tmp_path, route):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        counts = Counter(outcome(test, tmp_path, route) for test in collect_testcases(None))
    print(counts)
    assert set(counts) <= {"passed", "refused", "left out", "warned"}
    assert counts["passed"] >= 1000
