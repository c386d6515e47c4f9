"""Operators, read from ONNX and taken by every route, give ONNX Runtime's answers.

Channels, height and width are often equal, so that a confused axis shows in the values.
"""

import pytest
from helpers.onnx_models import assert_matches_onnxruntime, onnx_model

IMAGE = "float[2,5,5,5] x"

MOVEMENT = {
    "slices": (
        IMAGE,
        """backwards = Slice(x, [-1,3], [-100,0], [1,3], [-2,-1])
        open_end = Slice(x, [1], [9223372036854775807], [-2], [3])
        too_early = Slice(x, [-9], [-100], [2], [-1])
        first, second, third = Split<axis=1, num_outputs=3>(x)
        wide, narrow = Split<axis=-1>(x, [4,1])""",
    ),
    "pads": (
        IMAGE,
        """filled = Pad(x, [0,1,2,0,1,0,0,3], 1.5)
        cropped = Pad(x, [0,0,-1,2,0,0,1,-2])
        mirrored = Pad<mode="reflect">(x, [0,0,4,1,0,0,2,3])
        edges = Pad<mode="edge">(x, [1,0,2,1,0,0,7,3])
        wrapped = Pad<mode="wrap">(x, [0,0,2,1,0,0,4,3])
        chosen = Pad(x, [1,2], 0.0, [-1])""",
    ),
    "repeats": (
        "float[3,1,2] x, int64[2,2] n, bool[2] flags",
        """tiled = Tile(x, [2,3,2])
        spread = Expand(x, [2,1,4,1])
        integers = Tile(n, [1,3])
        bools = Expand(flags, [3,2])
        joined = Concat<axis=-1>(x, x, x)""",
    ),
    "transposes": (
        "float[2,3,2,3,2,3] x, float[1,8,4,4] image",
        """high = Transpose<perm=[5,0,3,1,4,2]>(x)
        reversed = Transpose(x)
        kept = Reshape(x, [0,-1,0])
        depth_first = DepthToSpace<blocksize=2>(image)
        columns_first = DepthToSpace<blocksize=2, mode="CRD">(image)
        folded = SpaceToDepth<blocksize=2>(image)""",
    ),
    "scalars and empty tensors": (
        "float x, float[2,3] m",
        """raised = Unsqueeze(x, [0,1])
        one = Gather<axis=1>(m, -1)
        nothing = Slice(m, [2], [1], [1])
        joined = Concat<axis=1>(nothing, m, nothing)
        total = ReduceSum<keepdims=0>(m)""",
    ),
}

INDEXING = {
    "gathers": (
        "float[3,4,5] x, int64[2,2] i, int32[3,2,4] e, int64[3,2,1] rows",
        """negative = Sub(i, 2)
        wrapped = Gather<axis=1>(x, negative)
        fixed = Gather<axis=-1>(x, [[4,-5],[0,0]])
        elements = GatherElements<axis=1>(x, e)
        blocks = GatherND(x, negative)
        batched = GatherND<batch_dims=1>(x, rows)""",
    ),
    "scatters": (
        "float[3,4] x, float[2,4] u, int64[2,4] e, int64[2,1] rows",
        """replaced = ScatterND(x, [[2],[-3]], u)
        placed = ScatterElements(x, [[0,1,2,0],[1,-1,0,2]], u)
        summed = ScatterElements<reduction="add">(x, e, u)
        summed_rows = ScatterND<reduction="add">(x, rows, u)""",
    ),
    "masks": (
        "float[2,3,4] x, int64[5] i",
        """upper = Trilu(x, 1)
        lower = Trilu<upper=0>(x, -1)
        hot = OneHot<axis=0>(i, 4, [0.5,2.0])
        last = ArgMax<axis=1, select_last_index=1>(x)
        best, places = TopK<axis=1>(x, [2])""",
    ),
}

WINDOWS = {
    "ceil mode": (
        IMAGE,
        """overhang = AveragePool<kernel_shape=[2,2], strides=[2,2], ceil_mode=1>(x)
        counted = AveragePool<kernel_shape=[3,3], strides=[3,3], pads=[1,0,1,0], ceil_mode=1, count_include_pad=1>(x)
        dropped = MaxPool<kernel_shape=[2,2], strides=[2,2], pads=[1,1,1,1], ceil_mode=1>(x)""",
    ),
    "padded pooling": (
        IMAGE,
        """below_zero = Sub(x, 9.0)
        highest = MaxPool<kernel_shape=[3,3], pads=[2,1,0,1]>(below_zero)
        dilated = MaxPool<kernel_shape=[2,2], dilations=[2,3]>(x)
        uncounted = AveragePool<kernel_shape=[3,2], pads=[2,0,1,1]>(x)
        counted = AveragePool<kernel_shape=[3,3], pads=[1,1,1,1], count_include_pad=1>(x)
        lower = AveragePool<kernel_shape=[2,2], auto_pad="SAME_LOWER">(x)""",
    ),
    "convolutions": (
        "float[1,6,6,6] x, float[6,6,3,3] W, float[6] B, float[4,3,2,3] G, float[12,1,3,3] D",
        """almost_same = Conv<strides=[2,2], pads=[1,1,1,1]>(x, W, B)
        upper = Conv<strides=[2,2], auto_pad="SAME_UPPER">(x, W)
        lower = Conv<strides=[2,2], auto_pad="SAME_LOWER">(x, W)
        grouped = Conv<group=2, dilations=[2,1], pads=[0,2,1,0]>(x, G)
        multiplied = Conv<group=6>(x, D)""",
    ),
    "transposed convolutions": (
        "float[1,4,4,4] x, float[4,4,3,3] W, float[4] B, float[4,2,3,2] G",
        """cropped = ConvTranspose<strides=[2,2], pads=[1,0,1,2], output_padding=[1,0]>(x, W, B)
        grouped = ConvTranspose<group=2, strides=[3,2], dilations=[1,2]>(x, G, B)
        same = ConvTranspose<strides=[2,2], auto_pad="SAME_UPPER">(x, W)
        sized = ConvTranspose<strides=[2,2], output_shape=[8,8]>(x, W)""",
    ),
    "one and three axes": (
        "float[2,3,7] line, float[4,3,3] L, float[1,2,4,4,4] cube, float[3,2,2,3,2] C, float[2,3,2,2,2] T",
        """along = Conv<strides=[2], pads=[2,0]>(line, L)
        pooled = MaxPool<kernel_shape=[2], strides=[2], ceil_mode=1>(line)
        solid = Conv<strides=[2,1,1], pads=[1,1,0,0,1,1]>(cube, C)
        spread = ConvTranspose<strides=[2,1,2]>(cube, T)
        averaged = AveragePool<kernel_shape=[2,3,2], pads=[1,1,0,0,1,1]>(cube)""",
    ),
    "columns": ("float[2,12,9] x", "y = Col2Im<strides=[2,1], pads=[1,0,0,1], dilations=[1,2]>(x, [6,4], [3,2])"),
    "unpooling": (
        "float[2,3,4,4] x",
        """highest, places = MaxPool<kernel_shape=[2,2], strides=[2,2]>(x)
        y = MaxUnpool<kernel_shape=[2,2], strides=[2,2]>(highest, places)""",
    ),
    "batch norm before padding": (
        "float[1,3,3,3] x, float[3] S, float[3] B, float[3] M, float[3,3,3,3] W",
        """normal = BatchNormalization(x, S, B, M, [0.5,1.0,2.0])
        y = Conv<pads=[1,1,1,1]>(normal, W)""",
    ),
}

RESIZING = {
    f"resize {grid}": (
        "float[1,2,5,5] x",
        "\n".join(
            f'y{i}_{j} = Resize<coordinate_transformation_mode="{grid}", {mode}>(x, "", {size})'
            for i, mode in enumerate(
                ['mode="linear"', 'mode="cubic"']
                + [f'nearest_mode="{way}"' for way in ("floor", "ceil", "round_prefer_floor", "round_prefer_ceil")]
            )
            for j, size in enumerate(["[1.0,1.0,1.7,0.7]", '"", [1,2,8,3]'])
        ),
    )
    for grid in ("half_pixel", "pytorch_half_pixel", "half_pixel_symmetric", "asymmetric", "align_corners")
}

SEQUENCE = "float[4,2,3] x"
LAYERS = {
    "lstm": (
        f"{SEQUENCE}, float[2,2,3] h, float[2,2,3] c, float[2,12,3] W, float[2,12,3] R, float[2,24] B",
        'y, hidden, cell = LSTM<hidden_size=3, direction="bidirectional">(x, W, R, B, "", h, c)',
    ),
    "lstm with peepholes and lengths": (
        f"{SEQUENCE}, float[1,12,3] W, float[1,12,3] R, float[1,9] P",
        """lengths = Cast<to=6>([4,2])
        y, hidden, cell = LSTM<hidden_size=3, direction="reverse">(x, W, R, "", lengths, "", "", P)""",
    ),
    "gru": (
        f"{SEQUENCE}, float[1,9,3] W, float[1,9,3] R, float[1,18] B",
        """before, h1 = GRU<hidden_size=3>(x, W, R, B)
        after, h2 = GRU<hidden_size=3, linear_before_reset=1, direction="reverse">(x, W, R, B)""",
    ),
    "rnn": (
        f"{SEQUENCE}, float[1,3,3] W, float[1,3,3] R, float[1,6] B",
        'y, hidden = RNN<hidden_size=3, activations=["Relu"]>(x, W, R, B)',
    ),
    "products": (
        "float[3,3] x, float[2,3,3] batch, float[3,3] W, float[3,1] C, float[3] V",
        """scaled = Gemm<alpha=0.5, beta=2.0, transA=1>(x, W, V)
        not_a_bias = Gemm<transB=1>(x, W, C)
        vector = MatMul(batch, V)
        summed = Einsum<equation="bij,jk->kb">(batch, x)
        diagonal = Einsum<equation="...ii->...i">(batch)""",
    ),
    "norms": (
        "float[2,4,4,4] x, float[4] S, float[4] B, float[4,4] L",
        """instance = InstanceNormalization(x, S, B)
        grouped = GroupNormalization<num_groups=2>(x, S, B)
        layer = LayerNormalization<axis=2>(x, L)
        local = LRN<size=3, alpha=0.1>(x)
        channels = Softmax<axis=1>(x)
        raised = Add(x, L)""",
    ),
}

CASES = MOVEMENT | INDEXING | WINDOWS | RESIZING | LAYERS


@pytest.mark.parametrize("route", ["run", "onnx", "tflite"])
@pytest.mark.parametrize("case", CASES)
def test_gives_onnxruntimes_answers(case, route, tmp_path):
    assert_matches_onnxruntime(onnx_model(*CASES[case]), tmp_path, route)


@pytest.mark.parametrize("case", MOVEMENT | INDEXING)
def test_generated_c_moves_the_same_elements(case, tmp_path):
    assert_matches_onnxruntime(onnx_model(*CASES[case]), tmp_path, "c")


@pytest.mark.parametrize("route", ["run", "onnx", "c"])
def test_scatters_combine_repeated_places_in_every_type(route, tmp_path):
    body = "\n".join(
        f"""{way}_floats = ScatterElements<axis=1, reduction="{way}">(x, places, u)
        {way}_integers = ScatterND<reduction="{way}">(n, [[1],[1],[0]], k)
        {way}_bytes = ScatterElements<axis=1, reduction="{way}">(b, places, v)"""
        for way in ("add", "mul", "max", "min")
    )
    inputs = "float[2,3] x, int64[2,5] places, float[2,5] u, int64[2,2] n, int64[3,2] k, int8[2,3] b, int8[2,5] v"
    assert_matches_onnxruntime(onnx_model(inputs, body), tmp_path, route)


OLD_OPSETS = {
    7: """rows = Softmax<axis=2>(x)
        limited = Clip<min=-0.5>(x)
        part = Slice<starts=[1], ends=[-1], axes=[2]>(x)
        padded = Pad<pads=[0,0,1,0,0,0,0,2], value=2.0>(x)
        larger = Upsample<scales=[1.0,1.0,2.0,3.0], mode="linear">(x)
        mean = ReduceMean<axes=[1], keepdims=0>(x)""",
    10: """nearest = Resize(x, [1.0,1.0,1.7,0.7])
        linear = Resize<mode="linear">(x, [1.0,1.0,1.7,0.7])""",
    12: """rows = LogSoftmax(x)
        raised = Unsqueeze<axes=[-1,0]>(x)
        first, second = Split<axis=1, split=[2,3]>(x)""",
}


@pytest.mark.parametrize("opset", OLD_OPSETS)
def test_operators_mean_what_their_opset_says(opset, tmp_path):
    assert_matches_onnxruntime(onnx_model(IMAGE, OLD_OPSETS[opset], opset), tmp_path, "onnx")
