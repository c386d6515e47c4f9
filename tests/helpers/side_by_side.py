"""Many separate operators in one model, so that one run and one C compilation check them all."""

from dataclasses import dataclass

import numpy as np

from helpers.generated_c import run_c
from helpers.oracles import run_litert
from helpers.program import convert, run
from helpers.tflite_models import Graph


def assert_both_give(model, inputs, wanted, labels, **tolerances):
    """`sprat run` and the generated C, on inputs named x0, x1, ... Without tolerances, they must give equal values."""
    executed = run(model, model.parent, [{f"x{index}": x for index, x in enumerate(inputs)}])[0]
    source = convert(model, model.with_name("model.c"), "--no-check")
    for engine, results in [("sprat run", executed), ("generated C", run_c(source, [inputs], wanted)[0])]:
        for label, want, got in zip(labels, wanted, results, strict=True):
            assert (got.dtype, got.shape) == (want.dtype, want.shape), f"{engine}: {label}"
            if tolerances and want.dtype.kind == "f":
                np.testing.assert_allclose(got, want, err_msg=f"{engine}: {label}", **tolerances)
            else:
                np.testing.assert_array_equal(got, want, err_msg=f"{engine}: {label}")


@dataclass
class Operand:
    values: np.ndarray
    scale: float | None = None
    zero_point: int = 0
    is_constant: bool = False

    def __str__(self):
        return f"{self.values.dtype}{list(self.values.shape)}<{self.scale}:{self.zero_point}>"

    def like(self, shape):
        return Operand(np.zeros(shape, self.values.dtype), self.scale, self.zero_point)


def parameter(values):
    return Operand(np.array(values, np.int32), is_constant=True)


def litert_reference(path, samples, outputs):
    return run_litert(path, samples)


class TfliteOperators:
    def __init__(self):
        self.graph, self.inputs, self.outputs, self.labels = Graph(), [], [], []

    def add(self, name, operands, result, options=None, **fields):
        """Only the type of `result` matters."""
        indices = []
        for x in operands:
            if x.is_constant:
                indices.append(self.graph.constant(x.values, x.scale, x.zero_point))
            else:
                indices.append(self.graph.input(x.values.shape, x.values.dtype, x.scale, x.zero_point))
                self.inputs.append(x.values)
        output = self.graph.tensor(result.values.shape, result.values.dtype, result.scale, result.zero_point)
        self.outputs.append(self.graph.op(name, indices, output, options, **fields))
        self.labels.append(f"{name}({', '.join(map(str, operands))}) {fields} -> {result}")

    def check(self, folder, oracle, **tolerances):
        """`oracle` takes a path, samples and the number of outputs."""
        model = self.graph.save(folder / "model.tflite", self.outputs)
        wanted = oracle(model, [self.inputs], len(self.outputs))[0]
        assert_both_give(model, self.inputs, wanted, self.labels, **tolerances)
