"""Files past 2 GB, which are sparse here, and weights that are large enough to be streamed."""

import resource
import zipfile

import numpy as np
import onnx
import pytest
import torch
from helpers import exports, oracles
from helpers.onnx_models import assert_matches_onnxruntime, onnx_model, saved
from helpers.program import attempt, convert
from torch import nn

ROWS, WIDTH = 2**17 + 2**10, 2**11
TABLE_BYTES = ROWS * WIDTH * 4


def little_memory():
    """The limit counts private memory, and not mapped files."""
    resource.setrlimit(resource.RLIMIT_DATA, (300 << 20, 300 << 20))


def two_tables(folder):
    """A model that adds a row of one table to a row of another, and the values of the first rows and the last."""
    body = "a = Gather(first, rows)\nb = Gather(second, rows)\ny = Add(a, b)"
    model, ends = (
        onnx_model("int32[2] rows", body),
        np.random.default_rng(0).normal(size=(2, 2, WIDTH)).astype(np.float32),
    )
    with open(folder / "tables", "wb") as file:
        for index, name in enumerate(["first", "second"]):
            # The odd start leaves the floats unaligned, as they are in most ONNX files.
            start = 1 + index * TABLE_BYTES
            table = model.graph.initializer.add(name=name, dims=[ROWS, WIDTH], data_type=1, data_location=1)
            table.external_data.add(key="location", value="tables")
            table.external_data.add(key="offset", value=str(start))
            for row, values in zip([0, ROWS - 1], ends[index], strict=True):
                file.seek(start + row * WIDTH * 4)
                file.write(values.tobytes())
    return saved(model, folder), ends.sum(0)


@pytest.mark.parametrize(
    "first", [[], pytest.param(["model.circle"], marks=pytest.mark.slow)], ids=["tflite", "circle"]
)
def test_a_model_past_2_gb_is_read_and_written_in_little_memory(tmp_path, monkeypatch, first):
    monkeypatch.setenv("SPRAT_THREADS", "2")
    source, want = two_tables(tmp_path)
    for name in (*first, "model.tflite", "model.onnx"):
        done = attempt("convert", source, "-o", source := tmp_path / name, preexec_fn=little_memory)
        assert done.returncode == 0 and "not checked, because it has over 512 MB of weights" in done.stderr, done.stderr
        (tmp_path / "tables").unlink(missing_ok=True)
    assert min((tmp_path / name).stat().st_size for name in ("model.tflite", "model.onnx.data")) > 2**31
    onnx.checker.check_model(source)
    sample = [np.int32([0, ROWS - 1])]
    oracles.assert_close([[want]], oracles.run_litert(tmp_path / "model.tflite", [sample]), np.inf)
    oracles.assert_close([[want]], oracles.run_onnxruntime(source, [sample]), np.inf)
    for path in tmp_path.iterdir():
        path.unlink()


def test_a_pt2_whose_members_lie_past_4_gb(tmp_path):
    torch.manual_seed(0)
    module, x = nn.Linear(3, 2), torch.randn(1, 3)
    members = exports.members_of(exports.save(exports.export(module, [x]), tmp_path / "small.pt2"))
    with open(tmp_path / "far.pt2", "wb") as file:
        file.write(b"PK\3\4")
        file.seek(5 << 30)
        with zipfile.ZipFile(file, "w") as archive:
            for name, content in members.items():
                archive.writestr(name, content)
    path = convert(tmp_path / "far.pt2", tmp_path / "out.tflite")
    (tmp_path / "far.pt2").unlink()
    oracles.assert_close(exports.answers(module, [[x]]), oracles.run_litert(path, [[x.numpy()]]))


class Rewritten(nn.Module):
    """Each weight is transposed, sliced, scaled or summed on its way."""

    def __init__(self):
        super().__init__()
        self.conv, self.batch_norm = nn.Conv2d(67, 131, 3), nn.BatchNorm2d(131)
        self.norm = nn.LayerNorm(131)
        self.columns, self.update = (nn.Parameter(torch.randn(131, 1201) / 10) for _ in range(2))
        self.turned = nn.Parameter(torch.randn(401, 600).T / 10)
        for vector in (self.batch_norm.weight, self.batch_norm.bias, self.norm.weight, self.norm.bias):
            nn.init.normal_(vector)

    def forward(self, x):
        rows = self.batch_norm(self.conv(x)).flatten(2).transpose(1, 2)
        left, right = self.update.split([601, 600], 1)
        wide = self.norm(rows) @ (self.columns + self.update * 0.5)
        return wide, (rows @ self.columns[:, 1::2]).tanh() @ self.turned, rows @ left, rows @ right


@pytest.mark.parametrize("options", [[], ["--no-check"]], ids=["made whole", "streamed"])
@pytest.mark.parametrize("through", ["tflite", "onnx"])
def test_rewritten_weights(tmp_path, through, options):
    torch.manual_seed(0)
    module, x = Rewritten().eval(), torch.randn(1, 67, 4, 4)
    path = exports.save(exports.export(module, [x]), tmp_path / "model.pt2")
    oracles.assert_close(exports.answers(module, [[x]]), exports.results(path, [[x]], through, *options))


def test_large_constants_of_every_width_are_transposed_and_cast(tmp_path):
    rng, body, constants = np.random.default_rng(0), [], {}
    for name in ("int8", "float16", "float32", "float64"):
        constants[name] = rng.integers(-99, 99, (67, 33, 131)).astype(name)
        body += [
            f"first_{name} = Transpose<perm=[2,0,1]>({name})",
            f"flat_{name} = Reshape(first_{name}, [33,-1])",
            f"second_{name} = Transpose(flat_{name})",
            f"picked_{name} = Gather(second_{name}, rows)",
        ]
    body += ["narrow = Cast<to=1>(float64)", "turned = Transpose(narrow)", "last = Gather(turned, rows)"]
    model = onnx_model("int64[131] rows", "\n".join(body), **constants)
    assert_matches_onnxruntime(model, tmp_path, "onnx", [[np.arange(131)]], tolerance=0)
