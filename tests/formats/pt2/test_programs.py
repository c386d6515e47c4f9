"""What an exported program is besides its operators: aliases, state, open sizes, branches and ports."""

import json

import numpy as np
import pytest
import torch
import torch.ao.quantization.fx._decomposed
import torch.nn.functional as F  # noqa: N812
from helpers import exports, oracles, program
from torch import nn
from torch._higher_order_ops import map as control_flow_map
from torch._higher_order_ops import scan
from torch.export import Dim

BOTH_FORMS = pytest.mark.parametrize("core", [False, True], ids=["exported", "core"])


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def check(folder, module, samples, core=False, through=("run",), **options):
    module = module.eval() if isinstance(module, nn.Module) else exports.Function(module)
    path = exports.save(exports.export(module, samples[0], **options), folder / "model.pt2", core)
    want = exports.answers(module, samples)
    same_shapes = all([x.shape for x in one] == [x.shape for x in samples[0]] for one in samples)
    for way in through:
        if way == "run" and not same_shapes:
            got = [exports.results(path, [sample], way)[0] for sample in samples]
        else:
            got = exports.results(path, samples, way)
        exports.assert_same(want, got)
    return path


def write_through_views(x):
    a, b, c, d, e, f = (x * n for n in range(1, 7))
    row, before = a[1], a.clone()
    a[:, 1:3].add_(1)
    a[-1] = 0
    row.mul_(2)
    b.T[::2].relu_()
    b.view(2, 6)[1, 2:] = torch.arange(4)
    c.diagonal().zero_()
    c.chunk(2, 1)[1].sub_(c[:, :2])
    d[d > 0] = 7
    d[[0, 2], [1, 1]] += 1
    wide = e.unsqueeze(0).expand(2, 3, 4)
    e.masked_fill_(x < 0, 3).clamp_(max=2)
    counts = f.long()
    counts[0] += 1
    counts //= 2
    return a, row, before, b, c, d, wide + 0, f, counts


def copies_and_views(x):
    """Whether each of these shares memory with its input depends on strides and types."""
    y = x + 1
    taken = [y.reshape(-1), y.T.reshape(-1), y[:, :2].flatten(), y[1:].flatten(), y.contiguous(), y.T.contiguous()]
    taken += [y.float(), y.double(), y.detach(), y.clone(), y.T.reshape(2, 2, 3)]
    taken += [torch.einsum("ij->ji", y), torch.einsum("ij->j", y), F.pad(y, (0, 0)), F.dropout(y, 0.5, False)]
    y.mul_(2)
    return [one.float() + 0 for one in taken]


@BOTH_FORMS
def test_writes_through_views_reach_every_alias(tmp_path, core):
    both = lambda x: (write_through_views(x), copies_and_views(x))  # noqa: E731
    check(tmp_path, both, [[torch.randn(3, 4)]], core)


class Streaming(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("history", torch.ones(2, 3))
        self.register_buffer("steps", torch.tensor(0), persistent=False)
        self.register_buffer("gain", torch.tensor([2.0, 3, 4]))

    def forward(self, x):
        oldest = self.history[0] * self.gain
        self.history[0] = self.history[1]
        with torch.no_grad():
            self.history[1].copy_(x)
        self.steps.add_(1)
        return oldest + self.history.sum(0) * self.steps


@BOTH_FORMS
def test_updated_buffers_become_state(tmp_path, core):
    samples = [[torch.randn(3)] for _ in range(4)]
    path = exports.save(exports.export(Streaming(), samples[0]), tmp_path / "model.pt2", core)
    want = exports.answers(Streaming(), samples)
    for through in ("run", "tflite"):
        exports.assert_same(want, exports.results(path, samples, through))


class Strided(nn.Module):
    def __init__(self):
        super().__init__()
        whole = torch.randn(6, 8)
        self.register_buffer("whole", whole)
        self.register_buffer("part", whole[1::2, 2:6])
        self.register_buffer("turned", torch.randn(4, 3).T)
        self.register_buffer("spread", torch.randn(4).expand(3, 4))
        self.register_buffer("nothing", torch.zeros(0))
        self.register_buffer("halves", torch.randn(4).half())
        self.register_buffer("brain", torch.randn(4).bfloat16())
        self.conv = nn.Conv2d(3, 2, 2).to(memory_format=torch.channels_last)

    def forward(self, x):
        stored = [self.whole[:3, :4], self.part, self.turned, self.spread, self.halves, self.brain]
        return [x + one for one in stored], torch.cat([x, self.nothing]), self.conv(x.view(1, 3, 2, 2))


def test_stored_tensors_keep_their_strides_and_types(tmp_path):
    check(tmp_path, Strided(), [[torch.randn(3, 4)]])


class Keywords(nn.Module):
    def forward(self, x, times, *, second, first, unused=None):
        total = x * times + first - second
        return {"total": total, "again": total, "same": x, "nothing": None}


def test_ports_keep_their_names_and_order(tmp_path):
    x, second, first = torch.randn(3, 2)
    options = {"second": second.clone(), "first": first.clone(), "unused": None}
    path = exports.save(torch.export.export(Keywords(), (x.clone(), 3), options), tmp_path / "model.pt2")
    total = (x * 3 + first - second).numpy()
    got = program.run(path, tmp_path, [{"first": first, "x": x, "second": second}])
    exports.assert_same([[total, total, x.numpy()]], got)

    model = oracles.litert(program.convert(path, tmp_path / "model.tflite"))
    assert [port["name"] for port in model.get_input_details()] == ["x", "second", "first"]
    assert sorted(model.get_signature_runner().get_output_details()) == ["again", "same", "total"]


class OpenImage(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.norm, self.head = nn.Conv2d(2, 4, 3, 2, 1), nn.GroupNorm(2, 4), nn.Linear(4, 3)

    def forward(self, x):
        y = self.norm(self.conv(x))
        larger = F.interpolate(y, scale_factor=2)
        return self.head(y.mean((2, 3))), larger[..., 1:-1], y.view(x.shape[0], -1) / x.shape[2], y.var(2)


class OpenText(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.places = nn.Embedding(10, 8), nn.Parameter(torch.randn(16, 8))

    def forward(self, ids):
        length = ids.shape[1]
        x = self.words(ids) + self.places[:length] + torch.arange(length)[:, None]
        heads = x.view(-1, length, 2, 4).transpose(1, 2)
        y = F.scaled_dot_product_attention(heads, heads, heads, is_causal=True).transpose(1, 2).flatten(2)
        return y[:, -1], y[:, 1:], y.new_ones(length, length).tril(), x.repeat(1, length, 1)


@BOTH_FORMS
def test_open_image_sizes_stay_open(tmp_path, core):
    samples = [[torch.randn(2, 2, 9, 8)], [torch.randn(3, 2, 12, 11)]]
    sizes = [{0: Dim.DYNAMIC, 2: Dim.DYNAMIC, 3: Dim.DYNAMIC}]
    check(tmp_path, OpenImage(), samples, core, ("run", "tflite", "onnx"), dynamic_shapes=sizes)


@BOTH_FORMS
def test_open_lengths_stay_open_or_are_fixed(tmp_path, core):
    module, samples = OpenText(), [[torch.randint(10, (2, 5))], [torch.randint(10, (1, 9))]]
    sizes = [{0: Dim("batch"), 1: Dim("length", min=3, max=15)}]
    path = check(tmp_path, module, samples, core, ("run", "tflite", "onnx"), dynamic_shapes=sizes)
    fixed = exports.results(path, samples[1:], "tflite", "--input-shape", "ids=1x9")
    exports.assert_same(exports.answers(module, samples[1:]), fixed)
    assert "at most 15" in program.refusal(2, "inspect", path, "--input-shape", "ids=1x17")


def test_an_input_size_may_be_a_multiple_of_a_symbol(tmp_path):
    pairs = lambda x: x.view(x.shape[0] // 2, 2).sum(1)  # noqa: E731
    check(tmp_path, pairs, [[torch.randn(8)], [torch.randn(12)]], dynamic_shapes=[({0: 2 * Dim("half")},)])


def test_pads_and_scale_factors_may_depend_on_open_sizes(tmp_path):
    def whole_windows(x):
        return F.pad(x, (1, -x.shape[3] % 4, -1, 0), value=2), F.interpolate(x, scale_factor=2, mode="bilinear")

    samples = [[torch.randn(1, 2, 5, width)] for width in (6, 9, 8)]
    check(tmp_path, whole_windows, samples, through=("run", "tflite", "onnx"), dynamic_shapes=[({3: Dim.AUTO},)])


def test_windows_and_filters_may_depend_on_open_sizes(tmp_path):
    def resized(x):
        smooth = [F.interpolate(x, (6, 7), mode=mode, antialias=True) for mode in ("bilinear", "bicubic")]
        smooth += [F.interpolate(x, (6, 7), mode="bicubic", align_corners=corners) for corners in (False, True)]
        smooth += [F.interpolate(x, scale_factor=factor, mode="bilinear") for factor in (0.5, 1.25)]
        pads = [F.pad(x, (1, -x.shape[3] % 4, 0, 0), mode) for mode in ("reflect", "replicate", "circular")]
        return smooth, pads, F.adaptive_avg_pool2d(x, (3, 7)), F.adaptive_max_pool2d(x, (3, 7))

    samples = [[torch.randn(1, 2, height, width)] for height, width in [(9, 13), (5, 6), (16, 11)]]
    sizes = [({2: Dim.AUTO, 3: Dim.AUTO},)]
    check(tmp_path, resized, samples, through=("run", "tflite", "onnx"), dynamic_shapes=sizes)


def test_what_tracing_assumed_about_sizes_is_pointed_out(tmp_path):
    module = exports.Function(lambda x: x[1:] * 2 if x.shape[0] % 3 == 0 else x)
    path = exports.save(exports.export(module, [torch.ones(6)], dynamic_shapes=[({0: Dim.AUTO},)]), tmp_path / "m.pt2")

    def warnings(*options):
        return program.attempt("inspect", path, *options).stderr

    assert "(inputs_0.shape[0] % 3) == 0; others may give wrong answers" in warnings()
    assert warnings().count("traced") == 1
    assert "export it again" in warnings("--input-shape", "inputs_0=7")
    assert "traced" not in warnings("--input-shape", "inputs_0=9")


def data_dependent(x, count):
    n = count.item()
    torch._check(n >= 1)
    torch._check(n <= 2)
    chosen = x[x[:, 0] > 0]
    return chosen * 2, x.masked_select(x > 0), (x > 0).nonzero(), x[:n], x[n], torch.zeros(n), torch.arange(len(x))[n:]


def test_sizes_may_depend_on_the_data(tmp_path):
    x = torch.tensor([[1.0, -2], [-3, 4], [5, 6]])
    path = check(tmp_path, data_dependent, [[x, torch.tensor(2)]])
    other = [[-x, torch.tensor(1)]]
    for through in ("run", "onnx"):
        exports.assert_same(exports.answers(data_dependent, other), exports.results(path, other, through))


class Branches(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(3, 3)

    def forward(self, x):
        def inner(y):
            return torch.cond(y.max() > 2, torch.sin, lambda z: self.layer(z), (y,))

        y = torch.cond(x.sum() > 0, inner, lambda y: y * 2, (x,))
        _, total = torch.while_loop(lambda i, _: i < 3, lambda i, z: (i + 1, z * x + 1), (torch.tensor(0), y))
        return total


def test_branches_and_loops(tmp_path):
    samples = [[torch.tensor(row)] for row in ([1.0, 1, 0.5], [3.0, 1, 1], [-1.0, -2, 1])]
    check(tmp_path, Branches(), samples, through=("run", "tflite", "onnx"))


def rows_in_turn(x):
    scanned = scan(lambda total, row: (total * 0.5 + row, (total + x[0]).tanh()), torch.zeros(3), x)
    return scanned, control_flow_map(torch.sin, x)


def test_scan_and_map(tmp_path):
    check(tmp_path, rows_in_turn, [[torch.randn(4, 3)]], through=("run", "tflite", "onnx"))


class LastStates(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm = nn.LSTM(4, 3, batch_first=True, bidirectional=True)

    def forward(self, x):
        _, (hidden, cell) = self.lstm(x)
        return torch.cat([hidden[0], hidden[1]], 1), cell.squeeze(0)


def test_lstm_states_that_were_recorded_with_an_extra_axis(tmp_path):
    """PyTorch 2.9 writes such archives."""
    module, samples = LastStates(), [[torch.randn(2, 5, 4)]]
    path = exports.save(exports.export(module, samples[0]), tmp_path / "model.pt2")
    tree = exports.graph_json(path)
    for name, tensor in tree["graph_module"]["graph"]["tensor_values"].items():
        if not name.startswith("zeros") and [size["as_int"] for size in tensor["sizes"]] == [2, 2, 3]:
            tensor["sizes"].insert(1, {"as_int": 1})
            tensor["strides"].insert(1, {"as_int": 6})
    older = exports.zipped(tmp_path, exports.members_of(path) | {"model/models/model.json": json.dumps(tree)})
    exports.assert_same(exports.answers(module, samples), exports.results(older, samples, "run"))


def marked_for_quantization(x):
    marks, scales = torch.ops.quantized_decomposed, torch.tensor([0.013, 0.021, 0.034])
    zeros, shifts = torch.zeros(3, dtype=torch.int32), torch.tensor([1, -2, 3], dtype=torch.int32)
    stored = marks.quantize_per_tensor(x, 0.017, 3, -128, 127, torch.int8)
    rows = marks.quantize_per_channel(x, scales, zeros, 0, -127, 127, torch.int8)
    return (
        marks.dequantize_per_tensor(stored, 0.017, 3, -128, 127, torch.int8),
        stored.int() + 1,
        marks.dequantize_per_channel(rows, scales, zeros, 0, -127, 127, torch.int8),
        torch.fake_quantize_per_tensor_affine(x, 0.1, 10, 0, 15),
        torch.fake_quantize_per_tensor_affine(torch.arange(6) * 0.25 + x[0, 0] * 0, 0.5, 0, 0, 255),
        torch.fake_quantize_per_channel_affine(x, scales, shifts, 0, -128, 127),
    )


@BOTH_FORMS
def test_quantization_marks_keep_their_rounding_and_range(tmp_path, core):
    check(tmp_path, marked_for_quantization, [[torch.randn(3, 8) * 2]], core)


def test_a_write_into_an_input_is_pointed_out(tmp_path):
    path = exports.save(exports.export(exports.Function(lambda x: x.add_(1) * 2), [torch.ones(2)]), tmp_path / "m.pt2")
    assert "writes into its input" in program.attempt("convert", path, "-o", tmp_path / "m.tflite").stderr
    assert np.array_equal(oracles.run_litert(tmp_path / "m.tflite", [[np.ones(2, np.float32)]])[0][0], [4, 4])
