"""ONNX's own operator tests: each passes or is refused as unsupported, and none gives a wrong answer."""

import re
import warnings
from collections import Counter

import numpy as np
import onnx
import pytest
from helpers.onnx_models import saved
from helpers.oracles import run_onnxruntime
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


def outcome(test, folder):
    inputs, want = (arrays_of(side) for side in test.data_sets[0])
    if not inputs or not want or LEFT_OUT.search(test.name):
        return "left out"
    model, feeds = onnx.ModelProto.FromString(test.model.SerializeToString()), {}
    for index, (port, x) in enumerate(zip(test.model.graph.input, inputs, strict=True)):
        # Exporters give shapes, axes and scales as constants.
        if index > 0 and (x.dtype.kind in "iu" or x.size == 1 or port.name in ("scales", "roi")):
            model.graph.initializer.append(numpy_helper.from_array(x, port.name))
        else:
            feeds[port.name] = x[None]
    np.savez(folder / "in.npz", **feeds)
    code = attempt("run", saved(model, folder), "--input", folder / "in.npz", "-o", folder / "out.npz").returncode
    if code == 4:
        return "refused"
    if code == 0 and agree(want, [np.asarray(y[0]) for y in np.load(folder / "out.npz").values()]):
        return "passed"
    return "left out" if is_disputed(test.model, inputs, want, folder) else test.name


@pytest.mark.slow
def test_no_node_test_gives_a_wrong_answer(tmp_path):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        counts = Counter(outcome(test, tmp_path) for test in collect_testcases(None))
    print(counts)
    assert set(counts) == {"passed", "refused", "left out"}
    assert counts["passed"] >= 1000
