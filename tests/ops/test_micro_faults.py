"""Where Sprat departs from TFLite Micro: in each case the runtime is far from the real answer or stops, and Sprat is right."""

import faulthandler
import multiprocessing

import numpy as np
import pytest
import tflite_micro.python.tflite_micro.runtime  # noqa: F401 (loaded once, before the forks)
from helpers.oracles import run_tflite_micro
from helpers.program import convert
from helpers.side_by_side import Operand, TfliteOperators, assert_both_give, parameter

I8, I16 = np.int8, np.int16


def long_sum(t):
    x = Operand(np.full([1, 100_000], 30_000, I16), 0.001)
    t.add("MEAN", [x, parameter([1])], x.like([1]), "Reducer")
    return I16([30_000])


def long_softmax(t):
    t.add(
        "SOFTMAX",
        [Operand(np.zeros([1, 600], I8), 0.1)],
        Operand(np.zeros([1, 600], I8), 1 / 256, -128),
        "Softmax",
        beta=1.0,
    )
    return np.full([1, 600], -128, I8)


def tiny_quotient(t):
    x = Operand(I8([1, 2, 3]), 0.01)
    t.add("DIV", [x, Operand(I8([100, 100, 100]), 1.0)], Operand(x.values, 0.1), "Div")
    return I8([0, 0, 0])


def divisor_of_zero(t):
    x = Operand(I8([5, -5]), 0.1)
    t.add("DIV", [x, Operand(I8([0, 0]), 0.1)], x, "Div")
    return I8([127, -128])


def root_below_zero(t):
    x = Operand(I8([-5]), 0.1)
    t.add("RSQRT", [x], x)
    return I8([127])


def relu6_to_another_scale(t):
    t.add("RELU6", [Operand(I8([10, 40, 100]), 0.1)], Operand(I8([0, 0, 0]), 0.05))
    return I8([20, 80, 120])


def comparison_of_two_scales(t):
    # The runtime's answers change from run to run, so a few could all be right by chance.
    coarse = np.arange(-300, 300, dtype=I16)
    is_greater = coarse % 2 == 0
    fine = (coarse * 10 + np.where(is_greater, -5, 5)).astype(I16)
    t.add("GREATER", [Operand(coarse, 0.1), Operand(fine, 0.01)], Operand(np.zeros(600, bool)))
    return is_greater


def padded_blocks(t):
    x = Operand(np.full([1, 1, 1, 1], 9, I8), 0.1, 50)
    t.add("SPACE_TO_BATCH_ND", [x, parameter([2, 2]), parameter([[0, 1], [0, 1]])], x.like([4, 1, 1, 1]))
    return I8([9, 50, 50, 50]).reshape(4, 1, 1, 1)


def expect_in_tflite_micro(path, inputs, want):
    faulthandler.disable()
    assert np.abs(run_tflite_micro(path, [inputs])[0][0].astype(int) - want).max() < (1 if want.dtype == bool else 2)


def is_right_in_tflite_micro(*arguments):
    """In a process of its own, since the runtime may abort."""
    child = multiprocessing.get_context("fork").Process(target=expect_in_tflite_micro, args=arguments)
    child.start()
    child.join()
    return child.exitcode == 0


# For these, a file that Sprat writes for the runtime steers round the fault.
AVOIDED = [relu6_to_another_scale, comparison_of_two_scales, padded_blocks]


@pytest.mark.parametrize("case", [long_sum, long_softmax, tiny_quotient, divisor_of_zero, root_below_zero, *AVOIDED])
def test_sprat_is_right_where_tflite_micro_is_not(tmp_path, case):
    t = TfliteOperators()
    want = case(t)
    path = t.graph.save(tmp_path / "source.tflite", t.outputs)
    assert not is_right_in_tflite_micro(path, t.inputs, want)
    assert_both_give(path, t.inputs, [want], t.labels)
    if case in AVOIDED:
        assert is_right_in_tflite_micro(convert(path, tmp_path / "out.tflite", "--target", "tflm"), t.inputs, want)
