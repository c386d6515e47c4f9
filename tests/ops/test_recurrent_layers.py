"""LSTM and SVDF against TFLite Micro and LiteRT. Their state carries over from each sample to the next."""

import numpy as np
import pytest
from helpers.operator_cases import Cases
from helpers.tflite_models import NONE, RELU, TANH


def lstm(c, weight_type=None):
    (batch, steps), (depth, units), time_major = c.numbers(1, 4, 2), c.numbers(1, 11, 2), c.pick(False, True)
    leading, coding, hidden = [steps, batch] if time_major else [batch, steps], c.coding(3), c.coding()
    x = c.input([*leading, depth], coding)
    of_x = [c.weights([units, depth], None, weight_type) for _ in range(4)]
    of_hidden = [c.weights([units, units], None, weight_type)[0] for _ in range(4)]
    biases = [c.bias(units, coding[0], scales) for _, scales in of_x]
    cell = (np.float32, None) if c.is_float else (np.int16, 2.0 ** -c.number(9, 15))
    states = [c.graph.tensor([batch, units], *storage, isVariable=True) for storage in ((c.dtype, *hidden), cell)]
    inputs = [x, *(w for w, _ in of_x), *of_hidden, None, None, None, *biases, None, None, *states, *[None] * 4]
    options = {"fusedActivationFunction": TANH, "timeMajor": time_major, "cellClip": c.pick(0.0, 0.6, 10.0)}
    options |= {"asymmetricQuantizeInputs": c.pick(False, True)} if weight_type else {}
    c.add("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, [*leading, units], hidden, "UnidirectionalSequenceLSTM", **options)


def svdf(c, weight_type=None):
    (batch, rank), (depth, units, steps), coding = c.numbers(1, 3, 2), c.numbers(1, 7, 3), c.coding()
    x = c.input([batch, depth], coding)
    memory = (np.float32, None, 0)
    if not c.is_float:
        memory = c.pick((np.int8, *c.coding(2)), (np.int16, np.float32(c.rng.uniform(1, 2) / 1024), 0))
    features, _ = c.weights([units * rank, depth], None, weight_type)
    history, scales = c.weights([units * rank, steps], None, weight_type or memory[0])
    state = c.graph.tensor([batch, units * rank * steps], *memory, isVariable=True)
    inputs = [x, features, history, c.bias(units, memory[1], scales), state]
    options = {"rank": rank, "fusedActivationFunction": c.pick(NONE, RELU)}
    options |= {"asymmetricQuantizeInputs": c.pick(False, True)} if weight_type else {}
    c.add("SVDF", inputs, [batch, units], c.coding(3), "SVDF", **options)


@pytest.mark.parametrize(
    ("dtype", "weight_type"), [("int8", None), ("int16", None), ("float32", None), ("float32", "int8")]
)
def test_layers_match(dtype, weight_type, tmp_path):
    cases = Cases(dtype, seed=5)
    for _ in range(10):
        lstm(cases, weight_type)
        if dtype != "int16":
            svdf(cases, weight_type)
    cases.check(tmp_path)
