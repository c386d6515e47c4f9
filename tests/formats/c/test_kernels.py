"""The tuned kernels against the generic ones, on emulated boards. `sprat bench` fails if any answer differs."""

import numpy as np
import pytest
from helpers.program import sprat_json
from helpers.random_networks import Network

BOARDS = ["cortex-m0", "cortex-m4", "cortex-m55", "rv32"]
BUILDS = [(compiler, level) for compiler in ("gcc", "clang") for level in ("-O0", "-Os", "-O2")]


def one_of_each(network):
    """Separate layers, so that none hides another's fault."""
    n, pair, channels = network, network.pair, network.channels

    def image(depth=None):
        return n.input(1, n.between(1, 7), n.between(1, 8), depth or channels())

    first = image()
    groups = n.between(2, 3)
    return [
        n.conv(image(n.pick(1, 3, channels())), channels(), pair(1, 2, 3, 5), pair(1, 2, 3), pair(1, 1, 2)),
        n.conv(image(), channels(), (3, 3)),
        n.conv(image(n.pick(channels(), n.between(60, 330))), channels()),
        n.pick(
            lambda: n.conv(image(groups * n.between(2, 5)), groups * n.between(1, 6), pair(1, 3), groups=groups),
            lambda: n.depthwise(image(), pair(2, 3), multiplier=groups),
        )(),
        n.dense(n.input(n.pick(1, 1, 5), n.pick(channels(), n.between(100, 1500))), channels()),
        n.depthwise(image(n.between(2, 20)), (3, 3), pair(1, 2)),
        n.depthwise(image(n.between(2, 20)), pair(1, 2, 4, 5), pair(1, 2, 3), pair(1, 2)),
        n.binary(n.pick("Add", "Sub"), first, n.input(*first.shape)),
        n.binary(n.pick("Add", "Mul", "Mul"), first, n.input(*n.pick(first.shape, first.shape[3:]))),
        n.pool(image(), n.pick("MAX", "AVERAGE"), pair(2, 3), pair(1, 2)),
        n.mean(n.input(1, n.between(2, 20), n.between(2, 20), channels())),
        n.leaky_relu(image()),
    ]


def bench(folder, network, outputs, target, compiler="gcc", level="-O2", *options):
    model = network.save(folder / "layers.tflite", outputs)
    flags = f"--c-flags={level} -Wall -Wextra -Werror"
    return sprat_json("bench", model, "--target", target, "--compiler", compiler, flags, *options)


@pytest.mark.parametrize("build", BUILDS, ids="".join)
@pytest.mark.parametrize("target", BOARDS)
def test_int8_kernels(tmp_path, target, build):
    network = Network([BOARDS.index(target), BUILDS.index(build)])
    report = bench(tmp_path, network, one_of_each(network), target, *build)
    assert [layer for layer in report["layers"] if layer["kernel"] == "generic"] == []


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("target", BOARDS)
def test_more_int8_shapes(tmp_path, target, seed):
    network = Network([BOARDS.index(target), seed, 1])
    options = ["--optimize", ["speed", "speed", "flash", "ram"][seed % 4]]
    bench(tmp_path, network, one_of_each(network), target, "gcc", "-O2", *options)


@pytest.mark.parametrize("dtype", [np.float32, np.int16, np.uint8])
@pytest.mark.parametrize(("target", "compiler"), [("cortex-m4", "gcc"), ("cortex-m55", "gcc"), ("cortex-m55", "clang")])
def test_other_types(tmp_path, target, compiler, dtype):
    network = Network([len(target), len(compiler), np.dtype(dtype).itemsize], dtype)
    report = bench(tmp_path, network, one_of_each(network)[:7], target, compiler)
    assert [layer for layer in report["layers"] if layer["kernel"] == "generic"] == []


@pytest.mark.parametrize("target", ["cortex-m4", "cortex-m55"])
def test_extreme_scales(tmp_path, target):
    """Scales far below and above the usual ones, which the fastest kernels cannot apply."""
    network = Network(7)
    x = network.input(1, 4, 5, 6)
    outputs = [
        layer
        for gain in (1e-6, 1e-4, 3000)
        for layer in (network.conv(x, 6, gain=gain), network.depthwise(x, gain=gain))
    ]
    bench(tmp_path, network, outputs, target)
