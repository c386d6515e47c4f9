"""Pools, resizing and operators that move data, on random shapes and scales, against TFLite Micro and LiteRT."""

import numpy as np
import pytest
from helpers.operator_cases import Cases
from helpers.tflite_models import NONE, RELU, RELU_N1_TO_1, SAME, VALID

TYPES = ["int8", "int16", "uint8", "float32"]
GRIDS = [{}, {"alignCorners": True}, {"halfPixelCenters": True}]


def keeping_scale(c, name, shape, parameters, result, options=None, **fields):
    coding = c.coding(2)
    inputs = [c.input(shape, coding), *map(c.graph.constant, parameters)]
    c.add(name, inputs, list(result), coding, options, **fields)


def pool(c, name):
    kernel, stride, padding = c.numbers(1, 5, 2), c.numbers(1, 3, 2), c.pick(SAME, VALID)
    size = [c.number(1, 8) + (k - 1 if padding == VALID else 0) for k in kernel]
    result = [(n - (k if padding == VALID else 1)) // s + 1 for n, k, s in zip(size, kernel, stride, strict=True)]
    options = {"filterHeight": kernel[0], "filterWidth": kernel[1], "strideH": stride[0], "strideW": stride[1]}
    options |= {"padding": padding, "fusedActivationFunction": c.pick(NONE, NONE, RELU, RELU_N1_TO_1)}
    batch, depth = c.number(1, 2), c.number(1, 9)
    keeping_scale(c, name, [batch, *size, depth], [], [batch, *result, depth], "Pool2D", **options)


def resize(c, name, options, **grid):
    batch, depth, size, result = c.number(1, 2), c.number(1, 4), c.numbers(1, 11, 2), c.numbers(1, 17, 2)
    keeping_scale(c, name, [batch, *size, depth], [result], [batch, *result, depth], options, **grid)


@pytest.mark.parametrize("dtype", TYPES)
def test_pools_and_resizing_match(dtype, tmp_path):
    cases = Cases(dtype, seed=3)
    for _ in range(10):
        pool(cases, "MAX_POOL_2D")
        pool(cases, "AVERAGE_POOL_2D")
    for grid in GRIDS * 4:
        resize(cases, "RESIZE_NEAREST_NEIGHBOR", "ResizeNearestNeighbor", **grid)
        if dtype != "int16":
            resize(cases, "RESIZE_BILINEAR", "ResizeBilinear", **grid)
    cases.check(tmp_path)


def depth_and_space(c):
    (n, h, w, depth), block = c.numbers(1, 3, 4), c.number(2, 3)
    deep, spread = [n, h, w, depth * block**2], [n, h * block, w * block, depth]
    keeping_scale(c, "DEPTH_TO_SPACE", deep, [], spread, "DepthToSpace", blockSize=block)
    keeping_scale(c, "SPACE_TO_DEPTH", spread, [], deep, "SpaceToDepth", blockSize=block)


def batch_and_space(c):
    n, depth, blocks, block = c.number(1, 2), c.number(1, 3), c.numbers(3, 4, 2), c.numbers(1, 3, 2)
    # TFLite Micro leaves the padding of an integer SPACE_TO_BATCH_ND undefined. LiteRT pads with the zero point.
    margins = [c.numbers(0, 0 if c.has_micro_kernels else 1, 2) for _ in range(2)]
    image = [n, *(count * size - sum(pads) for count, size, pads in zip(blocks, block, margins, strict=True)), depth]
    batches = [n * block[0] * block[1], *blocks, depth]
    keeping_scale(c, "SPACE_TO_BATCH_ND", image, [block, margins], batches, "SpaceToBatchND")
    keeping_scale(c, "BATCH_TO_SPACE_ND", batches, [block, margins], image, "BatchToSpaceND")


def pads(c):
    shape = c.numbers(3, 5, c.number(1, 4))
    margins = [c.numbers(0, 2, 2) for _ in shape]
    result, coding = np.add(shape, np.sum(margins, 1)), c.coding()
    keeping_scale(c, "PAD", shape, [margins], result, "Pad")
    inputs = [c.input(shape, coding), c.graph.constant(margins), c.graph.constant(c.values([1]), *coding)]
    c.add("PADV2", inputs, list(result), coding, "PadV2")
    if c.dtype != np.int16:
        keeping_scale(c, "MIRROR_PAD", shape, [margins], result, "MirrorPad", mode=c.number(0, 1))


def slices(c):
    shape = c.numbers(3, 6, c.number(1, 4))
    starts = [c.number(0, size - 1) for size in shape]
    sizes = [c.number(1, size - start) for size, start in zip(shape, starts, strict=True)]
    keeping_scale(c, "SLICE", shape, [starts, sizes], sizes, "Slice")
    steps, open_ends = [c.pick(1, 2, -1, -2) for _ in shape], c.number(0, 2 ** len(shape) - 1)
    ends = [size if step > 0 else -size - 1 for size, step in zip(shape, steps, strict=True)]
    result = np.empty(shape)[tuple(map(slice, starts, ends, steps))].shape
    keeping_scale(c, "STRIDED_SLICE", shape, [starts, ends, steps], result, "StridedSlice", endMask=open_ends)


def reorderings(c):
    shape = c.numbers(1, 4, c.number(2, 5))
    order, axis = c.rng.permutation(len(shape)).tolist(), c.number(0, len(shape) - 1)
    keeping_scale(c, "TRANSPOSE", shape, [order], np.take(shape, order), "Transpose")
    keeping_scale(c, "RESHAPE", shape, [shape[::-1]], shape[::-1])
    keeping_scale(c, "REVERSE_V2", shape, [[axis]], shape, "ReverseV2")
    keeping_scale(c, "EXPAND_DIMS", shape[:4], [[1]], [shape[0], 1, *shape[1:4]], "ExpandDims")
    keeping_scale(c, "SQUEEZE", [1, *shape[:3]], [], shape[:3], "Squeeze", squeezeDims=[0])
    keeping_scale(c, "BROADCAST_TO", [1, shape[1]], [[2, *shape[:2]]], [2, *shape[:2]], version=2)


def gathers(c):
    shape = c.numbers(2, 4, 3)
    axis = c.number(0, 2)
    indices = c.rng.integers(0, shape[axis], [2, 3]).tolist()
    keeping_scale(c, "GATHER", shape, [indices], np.empty(shape).take(indices, axis).shape, "Gather", axis=axis)
    keeping_scale(c, "GATHER_ND", shape, [c.rng.integers(0, 2, [4, 2]).tolist()], [4, shape[2]], "GatherNd")


def joins_and_splits(c):
    shape, sizes, axis, coding = c.numbers(1, 4, 3), c.numbers(1, 3, 3), c.number(0, 2), c.coding()

    def sized(size):
        return [*shape[:axis], size, *shape[axis + 1 :]]

    def parts(name, inputs, shapes, options, **fields):
        outputs = [c.graph.tensor(part, c.dtype, *coding) for part in shapes]
        for output in c.graph.op(name, inputs, outputs, options, **fields):
            c.expect(output, name, inputs, fields)

    whole, stacked, at = sized(sum(sizes)), [*shape[:axis], 2, *shape[axis:]], c.graph.constant(axis)
    c.add("CONCATENATION", [c.input(sized(n), coding) for n in sizes], whole, coding, "Concatenation", axis=axis)
    c.add("PACK", [c.input(shape, coding) for _ in range(2)], stacked, coding, "Pack", valuesCount=2, axis=axis)
    parts("UNPACK", [c.input(stacked, coding)], [shape] * 2, "Unpack", num=2, axis=axis)
    parts("SPLIT", [at, c.input(sized(4), coding)], [sized(2)] * 2, "Split", numSplits=2)
    parts("SPLIT_V", [c.input(whole, coding), c.graph.constant(sizes), at], map(sized, sizes), "SplitV", numSplits=3)


@pytest.mark.parametrize("dtype", TYPES)
def test_movement_matches(dtype, tmp_path):
    cases = Cases(dtype, seed=4)
    families = [pads, slices, reorderings, joins_and_splits]
    # TFLite Micro lacks these for int16.
    families += [] if dtype == "int16" else [depth_and_space, batch_and_space, gathers]
    for family in families * 2:
        family(cases)
    cases.check(tmp_path, min_db=np.inf)


def test_int16_operators_that_only_litert_has_match(tmp_path):
    cases = Cases("int16", seed=5, has_micro_kernels=False)
    for grid in GRIDS * 2:
        resize(cases, "RESIZE_BILINEAR", "ResizeBilinear", **grid)
    batch_and_space(cases)
    gathers(cases)
    cases.check(tmp_path)
