"""The tuned kernels against the generic ones, on emulated boards. `sprat bench` fails if any answer differs."""

import re
import subprocess
from functools import partial

import numpy as np
import pytest
from helpers.generated_c import compile_c
from helpers.onnx_models import onnx_model, saved
from helpers.program import convert, sprat_json
from helpers.random_networks import Network
from helpers.sized_networks import quantized
from helpers.tflite_models import Graph

SLOW = pytest.mark.slow
BOARDS = ["cortex-m0", "cortex-m4", "cortex-m55", "rv32"]
BUILDS = [(compiler, level) for compiler in ("gcc", "clang") for level in ("-O0", "-Os", "-O2")]


def one_of_each(network):
    """Separate layers, so that none hides another's fault."""
    n, pair, channels = network, network.pair, network.channels

    def image(depth=None):
        return n.input(n.pick(1, 1, 2, 3), n.between(1, 7), n.between(1, 8), depth or channels())

    first, addend, groups = image(), image(), n.between(2, 3)
    # Large enough to repay a table, and the code of the kernels that slide.
    many, large = (
        n.input(1, 5, 7, n.between(30, 37)),
        n.input(n.pick(1, 1, 2), n.between(30, 36), n.between(23, 36), n.between(41, 49)),
    )
    stride, dilation = n.pick(((1, 1), (1, 1)), ((2, 2), (1, 1)), ((2, 1), (1, 1)), ((1, 1), (2, 2)))
    return [
        n.conv(image(n.pick(1, 3, channels())), channels(), pair(1, 2, 3, 5), pair(1, 2, 3), pair(1, 1, 2)),
        n.conv(image(n.pick(channels(), n.between(60, 330))), channels()),
        n.pick(
            lambda: n.conv(image(groups * n.between(2, 5)), groups * n.between(1, 6), pair(1, 3), groups=groups),
            lambda: n.depthwise(image(3), pair(2, 3), multiplier=4 * groups),
        )(),
        n.dense(n.input(n.pick(1, 1, 5), n.pick(channels(), n.between(100, 1500))), channels()),
        n.depthwise(image(n.between(5, 8)), (n.pick(1, 2), n.pick(10, 11)), pair(1, 2)),
        n.depthwise(image(n.between(12, 24)), (3, 3), pair(1, 2), multiplier=2),
        n.depthwise(large, (n.pick(3, 4, 5), n.pick(3, 5)), stride, dilation, lowest=-127),
        n.transposed_conv(image(), channels(), pair(1, 2, 3, 4), (n.pick(1, 2), n.pick(1, 2))),
        n.binary("Add", n.conv(n.input(*addend.shape[:3], channels()), addend.shape[3], pair(1, 3)), addend),
        n.binary(n.pick("Add", "Sub"), many, n.input(*many.shape)),
        n.binary(n.pick("Add", "Mul", "Mul"), first, n.input(*n.pick(first.shape, first.shape[3:]))),
        n.pool(image(), "MAX", pair(2, 3), pair(1, 2)),
        n.pool(image(), "AVERAGE", pair(2, 3), pair(1, 2)),
        n.mean(n.input(1, n.between(2, 20), n.between(2, 20), channels())),
        n.mean(n.input(2, 3, n.between(2, 5), channels()), n.pick([3], [2], [2, 3], [1, 2])),
        n.matmul(
            *n.pick(([], []), ([2, 1], [3]), ([3], [3]), ([2], [])),
            n.between(2, 7),
            n.pick(channels(), 150),
            channels(),
        ),
        n.softmax(n.input(n.between(16, 20), n.between(2, 40))),
        n.lstm(n.input(n.between(1, 2), n.between(1, 4), channels()), n.between(2, 13)),
        n.leaky_relu(image()),
    ]


def bench(model, target, compiler="gcc", level="-O2", *options):
    flags = f"--c-flags={level} -Wall -Wextra -Werror"
    report = sprat_json("bench", model, "--target", target, "--compiler", compiler, flags, *options)
    assert [layer["name"] for layer in report["layers"] if layer["kernel"] == "generic"] == []
    return report


def bench_one_of_each(folder, seed, dtype, *arguments):
    network = Network(seed, dtype)
    return bench(network.save(folder / "layers.tflite", one_of_each(network)), *arguments)


def every_build(dtype, targets, quick):
    """All six builds for each target. Those that are not among the `quick` ones run with `-m slow`."""
    return [
        pytest.param(
            dtype, target, build, id=f"{dtype}-{target}-{''.join(build)}", marks=[] if build in quick else SLOW
        )
        for target in targets
        for build in BUILDS
    ]


@pytest.mark.parametrize(
    ("dtype", "target", "build"),
    every_build("int8", BOARDS, BUILDS)
    + every_build("int16", BOARDS[1:3], BUILDS[2::2])
    + every_build("float32", BOARDS[1:3], BUILDS[2::2])
    + every_build("int16", BOARDS[::3], [])
    + every_build("float32", BOARDS[::3], []),
)
def test_each_kernel(tmp_path, dtype, target, build):
    bench_one_of_each(tmp_path, [len(dtype), BOARDS.index(target), BUILDS.index(build)], dtype, target, *build)


@SLOW
@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("target", BOARDS)
def test_more_shapes_and_options(tmp_path, target, seed):
    options = [[], ["--weight-buffer", 300], ["--optimize", "flash"], ["--optimize", "ram"]][seed % 4]
    dtype = ["int8", "int16", "int8", "float32", "int8"][seed % 5]
    bench_one_of_each(tmp_path, [BOARDS.index(target), seed], dtype, target, "gcc", "-O2", *options)


QUICK_WITH_ONE_BUILD = [
    pytest.param(build, id="".join(build), marks=[] if build == BUILDS[2] else SLOW) for build in BUILDS
]


@pytest.mark.parametrize("build", QUICK_WITH_ONE_BUILD)
@pytest.mark.parametrize("target", BOARDS)
def test_unsigned_layers_and_extreme_scales(tmp_path, target, build):
    """What the fastest kernels cannot do as it is: scales far below and above the usual ones, and uint8."""
    network = Network(BOARDS.index(target))
    x = network.input(1, 4, 5, 6)
    outputs = [
        make(x, gain=gain)
        for gain in (1e-6, 1e-4, 3000)
        for make in (partial(network.conv, channels=7), network.depthwise)
    ]
    network.dtype = np.dtype(np.uint8)
    x = network.input(1, 5, 3, 7)
    outputs += [network.conv(x, 5, (3, 2)), network.depthwise(x), network.mean(x), network.matmul([2], [2], 3, 9, 5)]
    outputs += [network.pool(x, kind, (2, 3)) for kind in ("MAX", "AVERAGE")]
    bench(network.save(tmp_path / "layers.tflite", outputs), target, *build)


LAYERS_OF_ONNX = """
x = Transpose<perm=[0,3,1,2]>(image)
a = Conv<pads=[1,1,1,1]>(x, W, B) b = Conv<group=6, pads=[1,1,1,1]>(a, D) c = Relu(b) d = Add(a, c) y = Mul(d, a)
z = MaxPool<kernel_shape=[2,3], dilations=[2,2], pads=[1,2,1,2], strides=[1,2]>(a)
w = AveragePool<kernel_shape=[3,2], dilations=[2,3], pads=[2,0,1,1]>(x)
p = Transpose<perm=[0,2,3,1]>(y) q = Transpose<perm=[0,2,3,1]>(z) r = Transpose<perm=[0,2,3,1]>(w)
"""


def layers_of_onnx(folder):
    inputs = "float[1,9,8,5] image, float[6,5,3,3] W, float[6] B, float[6,1,3,3] D"
    return saved(onnx_model(inputs, LAYERS_OF_ONNX), folder)


@pytest.mark.parametrize("build", QUICK_WITH_ONE_BUILD)
@pytest.mark.parametrize(
    ("scheme", "target"),
    [("pow2-int8", target) for target in BOARDS]
    + [("pow2-int16", "cortex-m4"), ("pow2-int16", "cortex-m55"), (None, "cortex-m55")],
)
def test_powers_of_two_and_dilated_pools(tmp_path, scheme, target, build):
    bench(layers_of_onnx(tmp_path), target, *build, *quantized(scheme))


@pytest.mark.parametrize("core", ["cortex-m4", "cortex-m55"])
def test_powers_of_two_need_no_multiplier(tmp_path, core):
    def scaling_instructions(scheme):
        source = convert(layers_of_onnx(tmp_path), tmp_path / "model.c", "--target", core, *quantized(scheme))
        compile_c(f"-mcpu={core}", "-mfloat-abi=hard", "-O2", "-c", source, compiler="arm-none-eabi-gcc", cwd=tmp_path)
        listing = subprocess.check_output(["arm-none-eabi-objdump", "-d", tmp_path / "model.o"], text=True)
        return re.findall("smmlar|vqrdmulh", listing)

    assert scaling_instructions("int8") and not scaling_instructions("pow2-int8")


def test_old_clang_vectorizes_no_loop_for_helium(tmp_path):
    """Clang 14 gets the predicates of some such loops wrong."""
    model = saved(onnx_model("float[64] x", "a = Abs(x) y = Mul(a, 0.5)"), tmp_path)
    source = convert(model, tmp_path / "model.c", "--target", "cortex-m55")
    flags = (
        "-target thumbv8.1m.main-none-eabihf -mcpu=cortex-m55 -isystem /usr/include/newlib -O2 -Rpass=loop-vectorize -c"
    )
    remarks = subprocess.run(
        ["clang", *flags.split(), source], capture_output=True, text=True, cwd=tmp_path, check=True
    )
    assert int(subprocess.check_output(["clang", "-dumpversion"]).split(b".")[0]) >= 19 or remarks.stderr == ""


@pytest.mark.parametrize(("dtype", "target"), [("int8", "cortex-m4"), ("int8", "cortex-m55"), ("int16", "cortex-m4")])
def test_each_kernel_with_shifts(tmp_path, dtype, target):
    network = Network(7, dtype, powers_of_two=True)
    bench(network.save(tmp_path / "layers.tflite", one_of_each(network)), target)


def test_channels_that_cross_one_step(tmp_path):
    """Tiny weights, with biases that put the sums on both sides of a rounding."""
    graph, random = Graph(), np.random.default_rng(0)
    scales = np.float32(2.0 ** random.uniform(-25, -23.1, 24))
    biases = np.int32((random.integers(-20, 20, 24) + 0.5) / scales.astype(np.float64))
    weights = graph.constant(random.integers(-127, 128, (24, 1, 1, 5), np.int8), scales)
    inputs = [graph.input([1, 9, 9, 5], np.int8, 1.0), weights, graph.constant(biases, scales)]
    result = graph.op("CONV_2D", inputs, graph.tensor([1, 9, 9, 24], np.int8, 1.0, 3), "Conv2D", strideH=1, strideW=1)
    report = bench(graph.save(tmp_path / "tiny.tflite", [result]), "cortex-m4")
    assert report["layers"][0]["kernel"] == "pointwise dsp"


GRUS = """
y = GRU<hidden_size=7, linear_before_reset=1>(x, W, R, B)
z = GRU<hidden_size=7, direction="reverse">(x, W, R, B)
"""


@pytest.mark.parametrize("build", QUICK_WITH_ONE_BUILD)
@pytest.mark.parametrize("scheme", [None, "int8", "int16x8"])
@pytest.mark.parametrize("target", ["cortex-m4", "cortex-m55"])
def test_gru(tmp_path, target, scheme, build):
    options = quantized(scheme)
    model = onnx_model("float[4,2,5] x, float[1,21,5] W, float[1,21,7] R, float[1,42] B", GRUS)
    report = sprat_json(
        "bench", saved(model, tmp_path), "--target", target, "--compiler", build[0], f"--c-flags={build[1]}", *options
    )
    assert sum(layer["kernel"].startswith("recurrent") for layer in report["layers"]) == 2
