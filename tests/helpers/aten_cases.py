"""Lines of PyTorch, in groups that are each exported as one module. Every line's value is an output."""

import torch
import torch.nn.functional as F  # noqa: N812
from torch import nn

from helpers import exports

INPUTS = {
    "x": lambda: torch.randn(3, 4),
    "y": lambda: torch.randn(3, 4),
    "p": lambda: torch.rand(3, 4) * 0.8 + 0.1,
    "v": lambda: torch.randn(4),
    "t": lambda: torch.randn(2, 3, 4),
    "i": lambda: torch.randint(-9, 10, (3, 4)),
    "j": lambda: torch.randint(1, 4, (3, 4), dtype=torch.int32),
    "k": lambda: torch.stack([torch.randperm(3) for _ in range(4)], 1),  # each column is a permutation
    "m": lambda: torch.tensor([[1, 0, 1, 1], [0, 0, 0, 0], [0, 1, 1, 0]]).bool(),
    "odd": lambda: torch.tensor([torch.inf, -torch.inf, torch.nan, 2]),
    "line": lambda: torch.randn(2, 4, 9),
    "image": lambda: torch.randn(2, 4, 6, 7),
    "volume": lambda: torch.randn(1, 2, 4, 5, 6),
}

GROUPS = {
    "functions": """
        x.abs(), -x, x.sign(), i.abs(), -i, i.sign(), x.square(), i.square()
        (x * 3).floor(), (x * 3).ceil(), (x * 3).trunc(), (i / 2).round(), x.round(decimals=1), (x * 3).frac(), i.floor()
        p.sqrt(), p.rsqrt(), p.reciprocal(), j.sqrt()
        x.exp(), x.expm1(), x.exp2(), p.log(), p.log1p(), p.log2(), p.log10(), p.logit(), p.logit(0.3)
        x.erf(), x.erfc(), torch.logaddexp(x, y), torch.hypot(x, y), torch.atan2(x, y)
        x.sin(), x.cos(), p.tan(), p.asin(), p.acos(), x.atan(), x.deg2rad(), x.rad2deg()
        x.sinh(), x.cosh(), x.tanh(), x.asinh(), (p + 1).acosh(), p.atanh()
        odd.isnan(), odd.isinf(), odd.isfinite(), odd.isneginf(), odd.isposinf(), i.isnan()
        odd.nan_to_num(1.0, 2.0), odd.nan_to_num()
        x.sqrt().fmax(y), x.fmin(y.sqrt()), torch.xlogy(m * x, m * p), (m * x).sinc(), (m * x).heaviside(y)
    """,
    "arithmetic": """
        x + y, x - v, x * 2, x / p, 2 - x, 2 / p, torch.add(x, y, alpha=3), torch.sub(x, 1, alpha=2)
        i + j, i * 0.5, i / j, j + 1, m + i, m + m, m * m, x * m, j + torch.tensor(2), j * torch.tensor(1.5)
        i // j, i % j, i.fmod(j), i.div(j, rounding_mode="trunc"), i % -3
        x // p, x % p, x.fmod(p), x.div(p, rounding_mode="trunc")
        x**2, p**0.5, p**-0.5, x**3, p**y, 2**x, i**2, j**j, p**-1
        torch.maximum(x, y), torch.minimum(i, j), torch.max(x, v), torch.min(m, x > 0)
        x.clamp(-0.5, 0.3), x.clamp(min=0), x.clamp_max(0.1), x.clamp_min(0.1), x.clip(1, -1), x.clamp(-p, p)
        i.clamp(-2, 3), i.clamp(max=2.5)
        torch.lerp(x, y, 0.3), torch.lerp(x, y, p), x.addcmul(y, p, value=2), x.addcdiv(y, p)
        x == y, i != 2, x < y, i <= j, i > 0.5, x >= i, m == (x > 0), m > (x > 0)
        ~m, m & (x > 0), m | (x > 0), m ^ (x > 0), x.logical_not(), m.logical_and(i), m.logical_or(i), m.logical_xor(x)
        torch.where(m, x, y), torch.where(m, 1, x), torch.where(m, i, 0.5), x.masked_fill(m, -torch.inf)
        (x * 3).long(), i.float(), x.bool(), m.int(), i.type_as(x), j.to(torch.uint8), x.to("cpu", copy=True)
    """,
    "bits": """
        ~j, j & 1, j | 4, j ^ j.flip(0), j << 2, j >> 1, j.bitwise_and(2), j.bitwise_or(j.flip(1)), j.bitwise_xor(1)
    """,
    "activations": """
        x.relu(), i.relu(), F.relu6(x * 5), F.hardtanh(x, -0.3, 0.5), F.leaky_relu(x, 0.2), F.rrelu(x)
        F.prelu(image, w(4)), F.prelu(v, w(1))
        x.sigmoid(), F.silu(x), F.mish(x), F.gelu(x), F.gelu(x, approximate="tanh"), F.logsigmoid(x * 40)
        F.hardswish(x * 3), F.hardsigmoid(x * 3), F.elu(x, 0.7), F.celu(x, 0.7), F.selu(x)
        F.softplus(x * 30), F.softplus(x, 2, 1), F.softsign(x), F.tanhshrink(x)
        F.threshold(x, 0.2, -1), F.hardshrink(x), F.softshrink(x, 0.3), F.glu(t)
        t.softmax(1), t.log_softmax(-1), F.softmin(x, 0), x.sum().softmax(0), i.softmax(1, torch.float32)
        F.dropout(x, 0.5, False), F.dropout2d(image, 0.5, False), F.alpha_dropout(x, 0.5, False)
    """,
    "views": """
        t.view(-1, 6), t.mT.reshape(4, 6), t.flatten(1), t.ravel(), t.unflatten(2, (2, -1)), x.view_as(y.T), x.reshape_as(y.T)
        t[:1].squeeze(), t[:1].squeeze(0), t[:1, :1].squeeze((0, 1, 2)), t.unsqueeze(-2), torch.atleast_2d(v)
        t.permute(2, 0, -2), t.transpose(0, -1).contiguous(), x.t(), t.swapaxes(0, 1), image.movedim((0, -1), (2, 0))
        v.expand(2, -1), v.expand_as(t), v.broadcast_to(3, 4), torch.broadcast_tensors(x[:, :1], v)
        torch.meshgrid(v, x[:, 0], indexing="ij"), torch.meshgrid(v, x[:, 0], indexing="xy")
        t[1], t[:, -1], t[..., 1:3], t[..., -3::2], t[:, -9:9], t.narrow(2, -3, 2), x.detach(), x.clone()
        t.split(3, -1), t.split([1, 2], 1), t.chunk(3, 2), t.tensor_split(3, 2), t.tensor_split([1, 3], 2), t.unbind(1)
        line.unfold(2, 3, 2), image.unfold(2, 2, 2), x.diagonal(), t.diagonal(-1, 2, 1), x.diag(1), v.diag(-1), x.diag_embed(1)
        torch.linalg.diagonal(t)
        (x + 1).as_strided((2, 2), (1, 3), 1), (x.T + 1).as_strided((3, 2), (2, 1))
        t.slice_scatter(t[..., :2] * 2, 2, 1, 3), t.slice_scatter(t[..., :2] * 2, 2, 1, None, 2), t.select_scatter(x, 0, -1)
        x.diagonal_scatter(v[:3], 1), torch.permute_copy(t, (1, 0, 2))
    """,
    "movement": """
        torch.cat([x, i, y], -1), torch.cat([torch.empty(0), x]), torch.stack([x, y], 1), torch.concat([x, y])
        torch.hstack([x, y]), torch.hstack([v, v]), torch.vstack([v, x])
        x.repeat(2, 1, 3), t.tile(2), x.repeat_interleave(2, 0), x.repeat_interleave(2)
        t.flip(0, 2), x.fliplr(), x.flipud(), t.roll((1, -5), (1, 2)), x.roll(5), x.rot90(), t.rot90(-1, (2, 1))
        t.tril(), t.triu(1), x.tril(-1), m.triu(), F.channel_shuffle(image, 2)
        F.pad(t, (1, 2, 0, 1), value=3), F.pad(t, (-1, 2, 1, -1)), F.pad(i, (1, 0))
        F.pad(line, (2, 3), "reflect"), F.pad(image, (1, 2, 3, -1), "reflect"), F.pad(image, (1, 2, 3, 0), "replicate")
        F.pad(line, (2, 1), "circular"), F.pad(volume, (1, 0, 0, 1, 2, 1), "replicate")
    """,
    "creation": """
        x + torch.zeros(4), x + torch.ones(3, 1), torch.full((2, 2), 7), torch.full((2,), 2.5, dtype=torch.int32)
        torch.zeros_like(i), torch.ones_like(m), torch.full_like(x, 3), x.new_zeros(2), i.new_ones(2), x.new_full((2,), 4)
        torch.empty(3, 4).copy_(v), x.new_empty(2).fill_(1), torch.empty_like(x).fill_(v[0]), torch.scalar_tensor(2)
        torch.arange(5), torch.arange(1, 2, 0.3), torch.arange(9, 2, -2, dtype=torch.int32), torch.linspace(-1, 2, 7)
        torch.eye(3), torch.eye(2, 3), torch.hann_window(6), torch.hamming_window(5, False), x * torch.tensor([1, 2, 3, 4])
    """,
    "indexing": """
        x[k], t[:, k[0]], t[..., i % 8 - 4], t[k % 2, k], t[:, k, j.long()], t[k % 2, :, k], image[:, k[0], :, k[:, :1]]
        t[[0, -1], [1, -2]], t.index_select(1, k[0]), x.take(i), x.gather(0, k), x.gather(1, k[:2, :3])
        t.take_along_dim(k[None], 2), F.embedding(k, w(3, 5)), F.one_hot(k, 5)
        x.index_put((k[:, 0],), y), x.index_put((k[0], k[1]), v, accumulate=True), x.index_put((m,), v[0])
        t.index_add(1, k[:, 0], t, alpha=2), t.index_copy(1, k[:, 0], t), t.index_fill(2, k[0], -1)
        x.scatter(0, k, y), x.scatter(1, k[:, :1], 5.0), x.scatter_add(1, k, y), x.masked_scatter(m, y)
        v[0].index_select(0, k[0, 0] * 0), v[0].scatter_add(0, k[0, 0] * 0, v[1]), v[0].index_fill(0, k[0, 0] * 0, 2)
        [x.scatter_reduce(1, k, y, how, include_self=own) for how in ("sum", "prod", "mean", "amax") for own in (True, False)]
        torch.bucketize(x, torch.tensor([-1.0, 0, 1])), torch.searchsorted(i.sort().values, j, right=True), torch.isin(i, j[0])
        F.embedding_bag(k, w(3, 5)), F.embedding_bag(k.flatten(), w(3, 5), torch.tensor([0, 5, 5]), mode="sum")
    """,
    "reductions": """
        t.sum(), t.sum((0, -1)), t.sum(1, keepdim=True), m.sum(1), j.sum(0), x.sum().sum(0), t.mean(), t.mean((1, 2), True)
        p.prod(), t.prod(1), t.amax((0, 2)), t.amin(1), i.amax(), t.aminmax(dim=1)
        m.any(), m.any(1), m.all(0, keepdim=True), i.all(), torch.count_nonzero(i, 1)
        t.max(), t.min(), t.max(1), t.min(-1, keepdim=True), t.argmax(), t.argmin(1), j.argmax(1), t.argmax(keepdim=True)
        t.var(), t.var(1, unbiased=False), t.std((0, 2), keepdim=True), torch.var_mean(t, 2), torch.std_mean(t, 1, correction=2)
        t.norm(), t.norm(1, 1), t.norm(3, (0, 2)), torch.linalg.vector_norm(t, torch.inf, 1), torch.linalg.norm(t, dim=(1, 2))
        F.normalize(t), (t * 100).logsumexp(1), t.cumsum(1), m.cumsum(1), line.cumprod(2), t.diff(), x.diff(2, 0, y[:1])
        t.topk(2), t.topk(2, 1, largest=False), t.sort(1), j.sort(descending=True, stable=True), x.argsort()
        t.median(), t.median(2), t.kthvalue(2, 1, True)
    """,
    "matrices": """
        F.linear(t, w(5, 4), w(5)), F.linear(v, w(5, 4)), F.linear(t, x), F.linear(x, v), F.bilinear(x, y, w(2, 4, 4), w(2))
        t @ y.T, x @ v, v @ t.mT, v @ v, x.mm(y.T), t.bmm(t.mT), x.mv(v), v.dot(v), v.outer(x[:, 0]), image.mT @ w(4, 6, 2)
        torch.addmm(w(5), x, w(4, 5), beta=2, alpha=3), torch.baddbmm(w(3), t, t.mT), torch.addmv(w(3), x, v), x.addr(w(3), v)
        torch.einsum("bij,kj->bki", t, x), torch.einsum("...j,j", t, v), torch.tensordot(t, x.T, ([1, 2], [1, 0]))
        torch.linalg.cross(x, y, dim=0), F.cosine_similarity(t, x, -1), torch.cdist(x, y), torch.cdist(t, y, 1), F.pairwise_distance(x, y)
    """,
    "convolutions": """
        F.conv1d(line, w(6, 2, 3), w(6), 2, 2, 2, 2), F.conv1d(line[0], w(2, 4, 2), padding="same")
        F.conv2d(image, w(3, 4, 3, 2), w(3), (2, 1), (1, 0)), F.conv2d(image, w(8, 1, 3, 3), None, 2, 1, groups=4)
        F.conv2d(image, w(3, 4, 2, 4), padding="same", dilation=(3, 1)), F.conv2d(image, image[:, :, :2, :2], padding="valid")
        F.conv3d(volume, w(3, 2, 2, 3, 1), w(3), (2, 1, 2), 1)
        F.conv_transpose1d(line, w(4, 2, 3), w(2), 2, 1, 1), F.conv_transpose3d(volume, w(2, 1, 2, 2, 2), stride=2)
        F.conv_transpose2d(image, w(4, 3, 3, 2), w(6), (2, 3), (1, 0), (1, 2), 2, (1, 2))
        F.unfold(image, (2, 3), (2, 1), (1, 0), (1, 2)), F.fold(line, (5, 6), 2, stride=2, padding=(1, 0))
        F.pixel_shuffle(image, 2), F.pixel_unshuffle(image[0, :, :, :6], 3)
    """,
    "pooling": """
        F.max_pool1d(line, 3, 2, 1), F.max_pool2d(image, 2), F.max_pool2d(image[0], (3, 2), 2, 1, ceil_mode=True)
        F.max_pool2d(image, 2, 1, dilation=2), F.max_pool2d(image, 3, 2, 1, return_indices=True), F.max_pool3d(volume, 2)
        F.avg_pool1d(line, 2, ceil_mode=True), F.avg_pool2d(image, 3, 2, 1, True), F.avg_pool2d(image, 3, 2, 1, True, False)
        F.avg_pool2d(image, 2, divisor_override=3), F.avg_pool3d(volume, 2, 1, 1), F.lp_pool2d(image, 2, 2)
        F.adaptive_avg_pool1d(line, 4), F.adaptive_avg_pool2d(image, 1), F.adaptive_avg_pool2d(image, (4, None))
        F.adaptive_avg_pool3d(volume, (2, 2, 4)), F.adaptive_max_pool1d(line, 2), F.adaptive_max_pool2d(image, (4, 3))
        F.max_unpool2d(*F.max_pool2d(image, 2, return_indices=True), 2, output_size=(6, 7))
    """,
    "resampling": """
        [F.interpolate(image, (11, 5), mode=mode) for mode in ("nearest", "nearest-exact", "bilinear", "bicubic", "area")]
        [F.interpolate(image, None, (1.7, 0.6), mode) for mode in ("nearest", "nearest-exact", "bilinear", "bicubic")]
        [F.interpolate(image, None, (1.1, 2.1), mode) for mode in ("nearest", "nearest-exact", "bilinear", "bicubic")]
        [F.interpolate(image, (9, 1), None, mode, True) for mode in ("bilinear", "bicubic")]
        [F.interpolate(image, (4, 9), mode=mode, antialias=True) for mode in ("bilinear", "bicubic")]
        F.interpolate(line, scale_factor=2), F.interpolate(line, 13, mode="linear")
        F.interpolate(volume, (5, 3, 7)), F.interpolate(volume, scale_factor=1.5, mode="trilinear")
    """,
    "grids": """
        F.grid_sample(image, t.view(2, 3, 2, 2), "bilinear", "zeros", False)
        F.grid_sample(image, t.view(2, 3, 2, 2), "bilinear", "reflection", True)
        F.grid_sample(image, t.view(2, 3, 2, 2), "nearest", "border", False)
        F.grid_sample(volume, t.view(1, 2, 2, 2, 3) / 2, align_corners=True)
        F.affine_grid(t[..., 0:3][:, :2], (2, 1, 3, 5), False)
    """,
    "norms": """
        F.batch_norm(image, w(4), w(4).abs(), w(4), w(4), eps=0.1), F.batch_norm(x, w(4), w(4).abs())
        F.batch_norm(line, None, None, w(4), w(4), True), F.instance_norm(image, weight=w(4), bias=w(4))
        F.group_norm(image, 2, w(4), w(4)), F.group_norm(line, 1), F.group_norm(line, 4, eps=0.1)
        F.layer_norm(t, (4,), w(4), w(4)), F.layer_norm(t, (3, 4), eps=0.1), F.rms_norm(t, (4,), w(4)), F.rms_norm(t, (3, 4), eps=0.1)
        F.local_response_norm(image, 3, 0.5), torch._weight_norm(t, w(1, 3, 1), 1)
    """,
    "attention": """
        F.scaled_dot_product_attention(t, t * 2, t + 1), F.scaled_dot_product_attention(x, y, p, scale=0.3)
        F.scaled_dot_product_attention(image[:, :, :3], image[:, :, 2:], image[:, :, :4], m)
        F.scaled_dot_product_attention(image[:, :, :3], image[:, :, 2:], image[:, :, :4], x.masked_fill(~m, -torch.inf))
        F.scaled_dot_product_attention(image[:, :, :4], image[:, :2], image[:, 2:], is_causal=True, enable_gqa=True)
    """,
    "recurrent": """
        layer(nn.LSTM, 4, 3, bidirectional=True, batch_first=True)(t, (w(2, 2, 3), w(2, 2, 3)))
        layer(nn.GRU, 4, 3, 2, bias=False)(t), layer(nn.LSTMCell, 4, 2)(x), layer(nn.GRUCell, 4, 4)(x, y)
        layer(nn.RNN, 4, 3, bidirectional=True)(t), layer(nn.RNN, 4, 2, nonlinearity="relu")(x), layer(nn.RNNCell, 4, 4)(x, y)
    """,
    "spectra": """
        torch.stft(image.view(2, -1), 16, 12, 10, torch.hann_window(10), return_complex=True).abs()
        torch.view_as_real(torch.fft.rfft(line, 8, norm="ortho")), torch.fft.rfft(image, dim=1).real
        torch.view_as_real(torch.view_as_complex(t.view(2, 3, 2, 2)) * torch.polar(p[:, :2], x[:, :2]))
        (torch.complex(x, y) * 2).angle(), torch.complex(x, y).transpose(0, 1)[1:].imag
        torch.fft.irfft(torch.complex(x, y)), torch.fft.irfft(torch.complex(x, y), 7, 0, "ortho")
        torch.view_as_real((torch.complex(x, y) + torch.complex(y, p) - x) / p), torch.cat([torch.complex(x, y)] * 2, -1).imag
        torch.stft(line[0], 4, 2, window=torch.ones(4), return_complex=False)
        torch.istft(torch.complex(line, -line), 6, 2, window=torch.hann_window(6))
        torch.istft(torch.complex(line, line * 2)[0], 7, 3, 5, torch.hamming_window(5), normalized=True, length=22)
    """,
}


class Lines(nn.Module):
    """In the lines, w(*shape) is a random weight and layer(kind, ...) a module, each made once."""

    def __init__(self, text, names=tuple(INPUTS)):
        super().__init__()
        self.lines = [line.strip() for line in text.strip().splitlines()]
        self.names = names
        self.weights, self.layers = nn.ParameterList(), nn.ModuleList()

    def forward(self, *inputs):
        weights, layers = iter(list(self.weights)), iter(list(self.layers))

        def weight(*shape):
            found = next(weights, None)
            return self.weights.append(nn.Parameter(torch.randn(shape), False))[-1] if found is None else found

        def layer(kind, *args, **options):
            return next(layers, None) or self.layers.append(kind(*args, **options).eval())[-1]

        names = {"torch": torch, "F": F, "nn": nn, "w": weight, "layer": layer} | dict(
            zip(self.names, inputs, strict=True)
        )
        return [eval(line, names) for line in self.lines]


def prepare(text):
    """The exported program, a sample, its outputs, and a label for each output."""
    torch.manual_seed(0)
    module, sample = Lines(text).eval(), [make() for make in INPUTS.values()]
    with torch.no_grad():
        values = [exports.leaves(value) for value in module(*exports.copies(sample))]
    labels = [f"output {i} of {line}" for line, own in zip(module.lines, values, strict=True) for i in range(len(own))]
    return exports.export(module, sample), sample, [y for own in values for y in own], labels
