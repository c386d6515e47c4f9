"""Quantizing small ONNX models, and scoring the results in outside runtimes."""

import numpy as np

from helpers import oracles, program
from helpers.onnx_models import onnx_model, random_samples, saved


class Subject:
    """A float model with calibration data, and other samples with ONNX Runtime's answers to them."""

    def __init__(self, folder, inputs, body, count=24, prepare=lambda x: x, **constants):
        self.folder, self.model = folder, onnx_model(inputs, body, **constants)
        self.path = saved(self.model, folder)
        self.names = [port.name for port in self.model.graph.input]
        samples = [[prepare(x) for x in sample] for sample in random_samples(self.model, count + 8)]
        self.taught, self.samples = samples[:count], samples[count:]
        self.data = self.save("data.npz", self.taught)
        self.want = oracles.run_onnxruntime(self.path, self.samples)

    def save(self, name, samples, **more):
        np.savez(
            self.folder / name, **dict(zip(self.names, map(np.stack, zip(*samples, strict=True)), strict=True)), **more
        )
        return self.folder / name

    def arguments(self, *options, scheme="int8", to="model.tflite"):
        data = [] if "--calibration" in options else ["--calibration", self.data]
        return ["convert", self.path, "-o", self.folder / to, "--quantize", scheme, *data, *options]

    def quantize(self, *options, scheme="int8", to="model.tflite"):
        program.sprat(*self.arguments(*options, scheme=scheme, to=to))
        return self.folder / to

    def recipe(self, text):
        (self.folder / "recipe.toml").write_text("version = 1\n" + text)
        return ["--recipe", self.folder / "recipe.toml"]

    def run(self, path):
        return program.run(path, self.folder, [dict(zip(self.names, one, strict=True)) for one in self.samples])

    def score(self, got):
        """The signal to noise of the worst output. `got` is outputs, or a TFLite file."""
        got = got if isinstance(got, list) else oracles.run_litert(got, self.samples)
        return min(map(oracles.signal_to_noise, zip(*self.want, strict=True), zip(*got, strict=True)))


def uneven_network(folder, **options):
    """A separable network with a skip, whose channels differ in size as they do once batch norm is folded."""
    rng = np.random.default_rng(3)
    sizes = np.exp(rng.uniform(-3, 1, 16))

    def weights(*shape, rows=1.0, columns=1.0):
        scaled = rng.normal(size=shape).T * rows / np.sqrt(np.prod(shape[1:]))
        return (scaled.T * np.reshape(columns, (-1, 1, 1))).astype(np.float32)

    body = """
        stem = Conv<pads=[1,1,1,1]>(x, first) a = Relu(stem)
        spread = Conv<group=16, pads=[1,1,1,1]>(a, second) b = Relu(spread)
        mixed = Conv(b, third) side = Conv(a, fourth) joined = Add(mixed, side)
        pooled = MaxPool<kernel_shape=[2,2], strides=[2,2]>(joined) flat = Flatten(pooled) y = Gemm<transB=1>(flat, last)"""
    return Subject(
        folder,
        "float[1,3,8,8] x",
        body,
        first=weights(16, 3, 3, 3, rows=sizes),
        second=weights(16, 1, 3, 3),
        third=weights(8, 16, 1, 1, columns=1 / sizes),
        fourth=weights(8, 16, 1, 1, columns=1 / sizes),
        last=weights(10, 128, 1, 1).reshape(10, 128),
        **options,
    )


def layers_of(path):
    """(operator, element type) of each node."""
    nodes = program.sprat_json("inspect", path)["signatures"][0]["nodes"]
    return [(node["operator"], node["results"][0]["type"]) for node in nodes]
