"""Models of all kinds, for measuring the size of generated code and for testing the estimates that come of it."""

import numpy as np

from helpers.onnx_models import onnx_model, saved
from helpers.random_networks import Network, random_network


def separate_layers(n, rounds=1):
    """Every kind of tuned layer, and convolutions several times, since their loops vary the most."""
    pair, channels = n.pair, n.channels

    def image(depth=None):
        height, width = n.pick(1, *[n.between(3, 14)] * 5), n.between(4, 14)
        return n.input(n.pick(*[1] * 9, 2), height, width, depth or channels())

    def grouped(groups):
        return n.conv(image(groups * n.between(2, 8)), groups * n.between(1, 8), pair(1, 3), groups=groups)

    def residual(x):
        conv = n.pick(lambda: n.conv(n.input(*x.shape[:3], channels()), x.shape[3], pair(1, 3)), lambda: n.depthwise(x))
        return n.binary("Add", conv(), x)

    def pairwise(x):
        return n.binary(n.pick("Add", "Sub", "Mul"), x, n.input(*n.pick(x.shape, x.shape, x.shape[3:])))

    def large():
        return n.input(1, n.between(20, 40), n.between(12, 36), n.between(30, 48))

    makers = [
        lambda: n.conv(image(n.pick(1, 3)), channels(), pair(3, 3, 5, 2), pair(1, 2)),
        lambda: n.conv(image(), channels(), pair(3, 3, 1, 2, 5, 7), pair(1, 1, 2)),
        lambda: n.conv(image(), channels(), pair(3, 2, 1), pair(1, 1, 2, 3), pair(1, 1, 2, 3)),
        lambda: n.conv(image(n.pick(channels(), n.between(30, 200))), channels()),
        lambda: n.pick(lambda: grouped(n.between(2, 3)), lambda: residual(image()))(),
        lambda: n.dense(n.input(n.pick(1, 1, 5), n.pick(channels(), n.between(40, 600))), channels()),
        lambda: n.depthwise(image(), pair(3, 3, 5, 2, 7), pair(1, 1, 2), pair(1, 1, 1, 2), n.pick(1, 1, 1, 2)),
        lambda: n.depthwise(large(), pair(3, 3, 5), pair(1, 1, 2), lowest=-127),
        lambda: pairwise(image()),
        lambda: n.pool(image(), "MAX", pair(2, 3), pair(1, 2, 2)),
        lambda: n.pool(image(), "AVERAGE", pair(2, 3), pair(1, 2, 2)),
        lambda: n.mean(image(), n.pick([1, 2], [1, 2], [1, 2], [3])),
        lambda: n.pick(lambda: n.leaky_relu(image()), lambda: n.softmax(n.input(n.pick(1, 9), n.between(2, 60))))(),
        lambda: n.pick(
            lambda: n.matmul(*n.pick(([], []), ([3], [3])), n.between(2, 9), n.pick(channels(), 100), channels()),
            lambda: n.matmul([2], [2], 8, 16, 8),
            lambda: n.transposed_conv(image(), channels(), pair(2, 3, 4), (n.pick(1, 2), 2)),
        )(),
    ]
    if n.dtype != np.uint8:
        makers.append(lambda: n.lstm(n.input(n.pick(1, 1, 2), n.between(1, 5), channels()), n.between(4, 20)))
    return [make for _ in range(rounds) for make in makers]


def concatenation(n, x, axis, count=20):
    coding = n.quantization()
    n.quantization = lambda: coding
    parts = [n.conv(x, 6) for _ in range(count)]
    shape = [size * (count if index == axis else 1) for index, size in enumerate(parts[0].shape)]
    return n.op("CONCATENATION", parts, n.value(shape), "Concatenation", axis=axis)


def elementwise_loops(random, count):
    """The inputs and the body of an ONNX model with that many loops."""
    lines = []
    for loop in range(count):
        last = f"x{loop}"
        for step in range(random.integers(1, 5)):
            unary = random.choice(["Abs", "Exp", "Sigmoid", "Tanh", "Relu", "HardSwish", "LeakyRelu", "Neg"])
            binary = random.choice(["Add", "Mul", "Sub", "Max", "Min"]), random.choice(["y", "z", "Row", "1.7"])
            name = f"v{loop}_{step}"
            is_unary = step > 0 and random.random() < 0.5
            lines.append(f"{name} = {unary}({last})" if is_unary else f"{name} = {binary[0]}({last}, {binary[1]})")
            last = name
    inputs = "".join(f"float[1,6,5,12] x{loop}, " for loop in range(count))
    return inputs + "float[1,6,5,12] y, float[6,1,1] z, float[12] Row", " ".join(lines)


def quantized(scheme):
    return ["--quantize", scheme, "--calibration", "random", "--effort", "fast"] if scheme else []


GRU = "float[4,1,{0}] x, float[1,{1},{0}] W, float[1,{1},{2}] R, float[1,{3}] B"


def gru(folder, size, units, resets_after):
    body = f"y = GRU<hidden_size={units}, linear_before_reset={resets_after}>(x, W, R, B)"
    return saved(onnx_model(GRU.format(size, 3 * units, units, 6 * units), body), folder)


def residual_network(path, seed):
    """Of a size at which layers run a row at a time."""
    n = Network(seed, ordinary=True)
    side, channels = n.pick(20, 24, 36), n.pick(1, 2, 8, 12, 16, 20, 24)
    x = n.conv(n.input(1, side, side, n.pick(1, 3)), channels, (3, 3))
    for _ in range(3):
        inner = n.conv(x, n.pick(8, 16, 24, 32), (3, 3))
        x = n.binary("Add", x, n.conv(n.pick(n.depthwise, lambda y: y)(inner), channels, n.pick((1, 1), (3, 3))))
    return n.save(path, [n.mean(x)])


def networks_to_measure(folder):
    """Paths of models, each with its options for `sprat convert`. Each file takes the place of the last."""
    path = folder / "model.tflite"
    for seed, dtype in enumerate(["int8"] * 5 + ["float32"] * 3 + ["int16"] * 2 + ["uint8"]):
        n = Network(1000 + seed, dtype, ordinary=seed in (0, 1), powers_of_two=seed == 4)
        yield n.save(path, [make() for make in separate_layers(n, 1 if dtype == "uint8" else 2)]), []
    for seed in range(20):
        random_network(path, 1000 + seed, np.float32 if seed % 4 == 3 else np.int8)
        yield path, ["--optimize", "flash" if seed % 5 > 2 else "ram", *["--weight-buffer", "600"] * (seed % 7 == 0)]
    for seed in range(36):
        random_network(path, 1300 + seed)
        yield path, ["--optimize", "ram" if seed % 2 else "speed"]
    for seed in range(8):
        yield residual_network(path, 1400 + seed), ["--optimize", "ram" if seed % 4 else "speed"]
    for seed in range(3):
        n = Network(1100 + seed, ["int8", "float32", "int8"][seed])
        yield n.save(path, [make() for make in separate_layers(n)]), ["--optimize", "flash"]
    for seed, scheme in enumerate([None, "int8", "int16x8"]):
        model = onnx_model(*elementwise_loops(np.random.default_rng(1000 + seed), 12))
        yield saved(model, folder), quantized(scheme)
        for resets_after in (0, 1):
            yield gru(folder, 9 + seed, 8 + 5 * resets_after, resets_after), quantized(scheme)
    n = Network(1200, ordinary=True)
    x = n.input(1, 4, 4, 8)
    yield n.save(path, [concatenation(n, x, 3, 7), concatenation(n, x, 2, 3)]), []
    convolutions = "a = Conv<pads=[1,1,1,1]>(x, W) b = Conv(a, V) y = Conv<strides=[2,2]>(b, U)"
    model = onnx_model("float[1,3,9,9] x, float[8,3,3,3] W, float[5,8,1,1] V, float[4,5,3,3] U", convolutions)
    for scheme in ("int16", "pow2-int16"):
        yield saved(model, folder), quantized(scheme)
