"""Sizes that are open, computed from other sizes, or decided by the data."""

import pytest
from helpers.onnx_models import assert_matches_onnxruntime, onnx_model, random_samples

CASES = {
    "shape arithmetic": """
        features = Conv<strides=[2,2], pads=[1,1,1,1]>(x, W)
        larger = Resize(features, "", [1.0,1.0,2.0,2.0])
        batch = Shape<end=1>(larger)
        sizes = Concat<axis=0>(batch, [4,-1])
        flat = Reshape(larger, sizes)
        y = Slice(flat, [1], [-1], [2])""",
    "backwards": """
        every_other = Slice(x, [-1,-1], [-9223372036854775807,-9223372036854775807], [2,3], [-2,-3])
        turned = Slice(x, [-1], [-9223372036854775807], [3], [-1])
        thinned = Slice(turned, [0], [9223372036854775807], [3], [2])""",
    "fractional scales": "\n".join(
        f"""nearest{i} = Resize<coordinate_transformation_mode="{grid}">(x, "", [1.0,1.0,0.5,1.25])
        linear{i} = Resize<mode="linear", coordinate_transformation_mode="{grid}">(x, "", [1.0,1.0,1.5,0.25])"""
        for i, grid in enumerate(["asymmetric", "half_pixel", "pytorch_half_pixel", "align_corners"])
    ),
    "computed pads": """
        sides = Shape<start=2>(x)
        missing = Sub([9,9], sides)
        half = Div(missing, [2])
        pads = Concat<axis=0>([0,0], half, [0,0,1,2])
        filled = Pad(x, pads, 0.5)
        edges = Pad<mode="edge">(x, pads)
        rest = Mod(sides, [3])
        more = Concat<axis=0>([0,0], rest, [0,0], rest)
        mirrored = Pad<mode="reflect">(x, more)
        wrapped = Pad<mode="wrap">(x, more)""",
    "sizes from the data": """
        flat = Reshape(x, [-1])
        is_large = Greater(flat, 1.5)
        large = Compress(flat, is_large)
        found = Shape(large)
        count = Min(found, [6])
        best, places = TopK(large, count)
        last = Gather(large, -1)
        tiled = Tile(flat, count)""",
}


@pytest.mark.parametrize("route", ["onnx", "tflite"])
@pytest.mark.parametrize("case", CASES)
def test_one_file_serves_every_size(case, route, tmp_path):
    model = onnx_model("float[n,3,h,w] x, float[4,3,3,3] W", CASES[case])
    samples = random_samples(model, 1, n=1, h=4, w=5) + random_samples(model, 1, n=3, h=7, w=12)
    assert_matches_onnxruntime(model, tmp_path, route, samples)
