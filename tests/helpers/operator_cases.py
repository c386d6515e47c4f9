"""Many random single operators side by side in one .tflite file, so that one run and one C build check them all."""

import numpy as np

from helpers import generated_c, oracles, program, tflite_models

SAMPLES = 3


class Cases:
    """Every operator has inputs and an output of its own, of type `dtype` and with random scales."""

    def __init__(self, dtype, seed, has_micro_kernels=True):
        self.dtype, self.rng, self.graph = np.dtype(dtype), np.random.default_rng(seed), tflite_models.Graph()
        self.is_float = self.dtype.kind == "f"
        self.has_micro_kernels = has_micro_kernels and self.dtype.kind == "i"
        self.data, self.outputs, self.labels = [], [], []

    def number(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def numbers(self, low, high, count):
        return [self.number(low, high) for _ in range(count)]

    def pick(self, *options):
        return options[self.number(0, len(options) - 1)]

    def coding(self, reach=1.0):
        """A scale and a zero point for values of about that size."""
        if self.is_float:
            return None, 0
        limits = np.iinfo(self.dtype)
        scale = np.float32(2 * reach * self.rng.uniform(0.7, 1.4) / (int(limits.max) - int(limits.min)))
        return scale, 0 if self.dtype == np.int16 else self.number(limits.min + 70, limits.max - 70)

    def values(self, shape, dtype=None):
        dtype = np.dtype(dtype or self.dtype)
        if dtype.kind == "f":
            return self.rng.uniform(-1, 1, shape).astype(dtype)
        return self.rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)

    def input(self, shape, coding):
        self.data.append(self.values([SAMPLES, *shape]))
        return self.graph.input(shape, self.dtype, *coding)

    def weights(self, shape, axis=None, dtype=None):
        """Gives a constant of values up to about 1, and its scales: along `axis` where the type allows."""
        dtype = np.dtype(dtype or (np.int8 if self.dtype == np.int16 else self.dtype))
        values = self.values(shape, dtype)
        if dtype.kind == "f":
            return self.graph.constant(values), None
        count = 1 if axis is None or dtype == np.uint8 else shape[axis]
        scales = (self.rng.uniform(0.5, 1, count) / 2 ** (8 * dtype.itemsize - 1)).astype(np.float32)
        if dtype == np.uint8:
            return self.graph.constant(values, scales, self.number(100, 150)), scales
        return self.graph.constant(np.maximum(values, -np.iinfo(dtype).max), scales, 0, axis or 0), scales

    def bias(self, size, input_scale, weight_scales, dtype=None):
        values = self.values([size], np.float32)
        if self.is_float:
            return self.graph.constant(values)
        scales = input_scale * weight_scales
        dtype = dtype or (np.int64 if self.dtype == np.int16 else np.int32)
        return self.graph.constant((values / scales).astype(dtype), scales)

    def add(self, name, inputs, shape, coding, options=None, **fields):
        output = self.graph.op(name, inputs, self.graph.tensor(shape, self.dtype, *coding), options, **fields)
        self.expect(output, name, inputs, fields)

    def expect(self, output, name, inputs, fields):
        tensors = [None if index is None else self.graph.table.tensors[index] for index in inputs]
        self.outputs.append(output)
        self.labels.append(f"{name} {[tensor and tensor.shape for tensor in tensors]} {fields}")

    def check(self, folder, min_db=None):
        """`sprat run` and generated C must equal TFLite Micro, or else LiteRT. Floats need only be close."""
        path = self.graph.save(folder / "cases.tflite", self.outputs)
        samples = [[data[index] for data in self.data] for index in range(SAMPLES)]
        if self.has_micro_kernels:
            want = oracles.run_tflite_micro(path, samples, len(self.outputs))
        else:
            want = oracles.run_litert(path, samples)
        named = [{f"x{index}": x for index, x in enumerate(sample)} for sample in samples]
        min_db = min_db or (100 if self.is_float else np.inf)
        assert not self.faults(want, program.run(path, folder, named), min_db), "sprat run"
        source = program.convert(path, folder / "model.c")
        assert not self.faults(want, generated_c.run_c(source, samples, want[0]), min_db), "generated C"

    def faults(self, want, got, min_db):
        found = []
        for index, label in enumerate(self.labels):
            a, b = (np.stack([sample[index] for sample in side]) for side in (want, got))
            assert (a.shape, a.dtype) == (b.shape, b.dtype), label
            if not (score := oracles.signal_to_noise(a, b)) >= min_db:
                found.append(f"{score:.1f} dB: {label}")
        print(*found, sep="\n")
        return found
