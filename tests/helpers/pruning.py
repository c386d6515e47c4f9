"""Small networks to prune, in the text form of onnx_models.py."""

import numpy as np
from onnx import numpy_helper

from helpers.onnx_models import onnx_model, random_samples, saved
from helpers.program import sprat_json

IMAGE = "float[1,3,6,6] x, float[16,3,3,3] Z, float[16] Zb, "
FIRST = "c = Conv<pads=[1,1,1,1]>(x, Z, Zb) a = Relu(c) "
STEPS = "float[5,1,6] x, float[6,8] Y, "

# Name: inputs, body, and how many layers lose channels. Weights whose names start with Z, Y or Q make those channels.
TIES = {
    "chain": (IMAGE + "float[4,16,3,3] W", FIRST + "p = MaxPool<kernel_shape=[2,2]>(a) y = Conv(p, W)", 1),
    "residual": (
        IMAGE + "float[8,16,1,1] Z1, float[16,8,3,3] Z2, float[4,16,1,1] W",
        FIRST + "b = Conv(a, Z1) r = Relu(b) d = Conv<pads=[1,1,1,1]>(r, Z2) s = Add(a, d) y = Conv(s, W)",
        3,
    ),
    "depthwise": (
        IMAGE + "float[16,1,3,3] Z1, float[4,16,1,1] W",
        FIRST + "d = Conv<group=16>(a, Z1) r = Relu(d) y = Conv(r, W)",
        2,
    ),
    "depth_multiplier": (
        IMAGE + "float[32,1,3,3] D, float[4,32,1,1] W",
        FIRST + "d = Conv<group=16>(a, D) r = Relu(d) y = Conv(r, W)",
        2,
    ),
    "grouped": (
        "float[1,3,6,6] x, float[16,3,3,3] Q, float[16,8,1,1] Q1, float[32,4,3,3] Q2, float[4,32,1,1] W",
        "c = Conv(x, Q) a = Relu(c) g = Conv<group=2>(a, Q1) r = Relu(g) h = Conv<group=4>(r, Q2) y = Conv(h, W)",
        3,
    ),
    "transposed": (
        IMAGE + "float[16,8,2,2] Y, float[4,8,1,1] W",
        FIRST + "t = ConvTranspose<strides=[2,2]>(a, Y) r = Relu(t) y = Conv(r, W)",
        2,
    ),
    "concatenate": (
        IMAGE + "float[8,3,1,1] Q, float[4,43,1,1] W",
        FIRST + "b = Conv(x, Q) j = Concat<axis=1>(a, x, b, a) y = Conv(j, W)",
        2,
    ),
    "split": (
        "float[1,3,6,6] x, float[16,3,3,3] Q, float[4,6,1,1] W, float[4,10,3,3] V",
        "c = Conv(x, Q) a = Relu(c) l, r = Split<axis=1>(a, [6,10]) y = Conv(l, W) z = Conv(r, V)",
        1,
    ),
    "gated_halves": (
        IMAGE + "float[4,8,1,1] W",
        FIRST + "l, r = Split<axis=1>(a, [8,8]) g = Sigmoid(r) m = Mul(l, g) y = Conv(m, W)",
        1,
    ),
    "slice_and_pad": (
        IMAGE + "float[16,3,1,1] Z1, float[4,16,1,1] W",
        FIRST + "l = Slice(a, [4], [12], [1]) p = Pad(l, [0,4,0,0,0,4,0,0]) b = Conv(x, Z1) s = Add(p, b) "
        "t = Add(s, a) y = Conv(t, W)",
        2,
    ),
    "flatten": (IMAGE + "float[4,576] W", FIRST + "f = Flatten(a) y = Gemm<transB=1>(f, W)", 1),
    "unflatten": (
        "float[1,6] x, float[6,32] Y, float[4,8,1,1] W",
        "m = MatMul(x, Y) a = Relu(m) r = Reshape(a, [1,2,2,8]) t = Transpose<perm=[0,3,1,2]>(r) y = Conv(t, W)",
        1,
    ),
    "shuffle": (
        IMAGE + "float[16,1,3,3] D, float[4,16,1,1] W",
        FIRST + "r = Reshape(a, [1,2,8,6,6]) t = Transpose<perm=[0,2,1,3,4]>(r) s = Reshape(t, [1,16,6,6]) "
        "d = Conv<group=16>(s, D) y = Conv(d, W)",
        2,
    ),
    "pixel_shuffle": (
        IMAGE + "float[4,4,3,3] W",
        FIRST + "d = DepthToSpace<blocksize=2>(a) y = Conv(d, W)",
        1,
    ),
    "space_to_depth_and_tile": (
        IMAGE + "float[4,128,1,1] W",
        FIRST + "d = SpaceToDepth<blocksize=2>(a) t = Tile(d, [1,2,1,1]) y = Conv(t, W)",
        1,
    ),
    "shared_weights": (
        STEPS + "float[8,8] Y1, float[8,4] W",
        "m = MatMul(x, Y) a = Relu(m) b = MatMul(a, Y1) r = Relu(b) d = MatMul(r, Y1) s = Relu(d) y = MatMul(s, W)",
        3,
    ),
    "squeeze_and_excite": (
        IMAGE + "float[8,16,1,1] Z1, float[16,8,1,1] Z2, float[4,16,1,1] W",
        FIRST + "p = GlobalAveragePool(a) s = Conv(p, Z1) r = Relu(s) e = Conv(r, Z2) g = Sigmoid(e) m = Mul(a, g) "
        "y = Conv(m, W)",
        3,
    ),
    "batch_norm": (
        IMAGE + "float[16] G, float[16] Z1, float[16] Z2, float[16] V, float[4,16,3,3] W",
        FIRST + "v = Exp(V) n = BatchNormalization(a, G, Z1, Z2, v) r = Relu(n) y = Conv(r, W)",
        1,
    ),
    "layer_norm": (
        STEPS + "float[8] Z, float[8] Zb, float[8,4] W",
        "m = MatMul(x, Y) n = LayerNormalization(m, Z, Zb) r = Relu(n) y = MatMul(r, W)",
        1,
    ),
    "rms_norm": (
        STEPS + "float[8,4] W",
        "m = MatMul(x, Y) s = Mul(m, m) v = ReduceMean(s, [2]) e = Add(v, 0.001) q = Sqrt(e) n = Div(m, q) "
        "y = MatMul(n, W)",
        1,
    ),
    "group_norm": (
        IMAGE + "float[16] Z1, float[16] Z2, float[4,16,3,3] W",
        FIRST + "n = GroupNormalization<num_groups=2>(a, Z1, Z2) r = Relu(n) y = Conv(r, W)",
        1,
    ),
    "instance_norm": (
        IMAGE + "float[16] G, float[16] Z1, float[4,16,3,3] W",
        FIRST + "n = InstanceNormalization(a, G, Z1) r = Relu(n) y = Conv(r, W)",
        1,
    ),
    "attention": (
        "float[1,5,6] x, float[6,16] Yq, float[6,16] Yk, float[6,16] Yv, float[16,4] W",
        "".join(
            f"{n}0 = MatMul(x, Y{n}) {n}1 = Reshape({n}0, [1,5,2,8]) {n} = Transpose<perm={order}>({n}1) "
            for n, order in [("q", "[0,2,1,3]"), ("k", "[0,2,3,1]"), ("v", "[0,2,1,3]")]
        )
        + "s = MatMul(q, k) p = Softmax(s) o = MatMul(p, v) t = Transpose<perm=[0,2,1,3]>(o) "
        "r = Reshape(t, [1,5,16]) y = MatMul(r, W)",
        3,
    ),
    "embedding": (
        "int64[1,5] x, float[3,8] Y, float[8,4] W",
        "e = Gather(Y, x) r = Tanh(e) y = MatMul(r, W)",
        1,
    ),
    "lstm": (
        STEPS + "float[1,32,8] Yw, float[1,32,8] Yr, float[1,64] Yb, float[8,4] W",
        "m = MatMul(x, Y) a = Relu(m) h = LSTM<hidden_size=8>(a, Yw, Yr, Yb) y = MatMul(h, W)",
        2,
    ),
    "gru": (
        STEPS + "float[1,24,8] Yw, float[1,24,8] Yr, float[1,48] Yb, float[8,4] W",
        "m = MatMul(x, Y) a = Relu(m) h = GRU<hidden_size=8, linear_before_reset=1>(a, Yw, Yr, Yb) y = MatMul(h, W)",
        2,
    ),
    "bidirectional": (
        "float[5,1,6] x, float[2,32,6] Yw, float[2,32,8] Yr, float[16,4] W",
        'h = LSTM<hidden_size=8, direction="bidirectional">(x, Yw, Yr) t = Transpose<perm=[0,2,1,3]>(h) '
        "r = Reshape(t, [5,1,16]) y = MatMul(r, W)",
        2,
    ),
}


def with_zero_channels(model):
    """Zeroes one in four: on axis 0 of Z and on axis 1 of Y at the same place, and on axis 0 of Q at changing places."""
    for tensor in model.graph.initializer:
        if tensor.name[0] not in "ZYQ":
            continue
        array = numpy_helper.to_array(tensor).copy()
        view = array.swapaxes(0, 1) if tensor.name[0] == "Y" else array
        index = np.arange(len(view))
        view[index % 4 == (index // 4 % 4 if tensor.name[0] == "Q" else 1)] = 0
        tensor.CopyFrom(numpy_helper.from_array(array, tensor.name))
    return model


def network(name):
    return onnx_model(*TIES[name][:2])


def with_calibration(model, folder, count=200):
    """The saved model, a file of samples for it, and eight further samples."""
    samples = random_samples(model, count + 8)
    np.savez(folder / "calibration.npz", x=np.stack([x for (x,) in samples[:count]]))
    return saved(model, folder), folder / "calibration.npz", samples[count:]


def prune(source, output, *options):
    return sprat_json("prune", source, "-o", output, *options)


def kept(result):
    return {layer["name"]: layer["kept"] for layer in result["pruning"]["layers"]}
