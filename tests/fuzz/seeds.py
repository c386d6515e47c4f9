"""seeds.py FOLDER [TARGET...]: writes small valid inputs for each fuzz target into FOLDER/TARGET.

Most are the cases of the other tests, cut into single operators so that one run takes little time.
"""

import contextlib
import importlib
import io
import json
import re
import sys
import zipfile
from pathlib import Path

import numpy as np
from PIL import Image

TESTS = Path(__file__).resolve().parents[1]
RECIPE = """version = 1
quantize = "int8:weights=mse"
mean = [1, 2.5]
bgr = true

[[layer]]
pattern = "conv.*"
scheme = "int16"
"""


def saved(write):
    """The bytes that `write` puts into a file."""
    write(file := io.BytesIO())
    return file.getvalue()


def flat_archive(archive, edit=lambda name, content: content):
    """The form that file_from in harness.h turns back into a zip."""
    with zipfile.ZipFile(io.BytesIO(archive)) as members:
        contents = {name: edit(name, members.read(name)) for name in members.namelist()}
    return b"".join(b"\n@@%s\n%s" % (name.encode(), data) for name, data in contents.items() if data is not None)


def pt2():
    import torch
    from helpers import aten_cases, exports

    def trim(name, content):
        if not name.endswith("model.json"):
            return None if "sample_inputs" in name or "/.data/" in name else content
        unread = ("stack_trace", "torch_fn", "from_node", "nn_module_stack", "in_spec", "guards_code")
        program = json.loads(content, object_hook=lambda node: {k: v for k, v in node.items() if k not in unread})
        return json.dumps(program, separators=(",", ":")).encode()

    def seed(module, inputs, **options):
        return flat_archive(saved(lambda file: exports.save(exports.export(module, inputs, **options), file)), trim)

    for line in (line.strip() for text in aten_cases.GROUPS.values() for line in text.strip().splitlines()):
        used = {name: make() for name, make in aten_cases.INPUTS.items() if re.search(rf"\b{name}\b", line)}
        module = aten_cases.Lines(line, list(used)).eval()
        module(*exports.copies(used.values()))
        yield seed(module, used.values())
    for function in (
        lambda x: torch.cat([x, x[1:]]).reshape(-1, 2) * x.shape[0],
        lambda x: torch.cond(x.sum() > 0, torch.sin, torch.cos, (x,)),
    ):
        yield seed(exports.Function(function), [torch.ones(5, 4)], dynamic_shapes=(({0: torch.export.Dim.AUTO},),))


def onnx():
    from helpers.onnx_models import onnx_model

    operators = importlib.import_module("formats.onnx.test_onnx_operators")
    control = importlib.import_module("formats.onnx.test_onnx_control_flow")
    for inputs, body, *_ in control.CASES.values():
        yield onnx_model(inputs, body, functions=control.FUNCTIONS).SerializeToString()
    cases = [(inputs, body, 21) for inputs, body, *_ in operators.CASES.values()]
    for inputs, body, opset in cases + [(operators.IMAGE, body, opset) for opset, body in operators.OLD_OPSETS.items()]:
        for part in (body, *body.splitlines()):
            with contextlib.suppress(importlib.import_module("onnx.parser").ParseError):
                yield onnx_model(inputs, part, opset).SerializeToString()


def tflite():
    import tempfile

    from helpers import random_networks, tflite_operators

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "seed.tflite")
        for name in tflite_operators.CASES:
            for number in ("f32", "q8", "q16"):
                tflite_operators.model_of([name], number, path)
                model = path.read_bytes()
                yield model.replace(b"TFL3", b"CIR0", 1) if number == "q16" else model
        for seed in range(12):
            random_networks.random_network(path, seed)
            yield path.read_bytes()


def samples():
    x = np.arange(12).reshape(2, 2, 3)
    for array in (x.astype("<f4"), x.astype(">f8"), np.asfortranarray(x.astype("i2")), x > 3, x[0].astype("f2")):
        yield saved(lambda file, array=array: np.save(file, array))
    for save in (np.savez, np.savez_compressed):
        yield (archive := saved(lambda file, save=save: save(file, x=x.astype("f4"), y=np.eye(2))))
    yield flat_archive(archive)
    for orientation, byte_order in ((3, "<"), (6, ">")):
        exif = Image.Exif()
        exif.endian, exif[0x100], exif[0x112] = byte_order, 3, orientation
        for kind, mode in (("JPEG", "RGB"), ("JPEG", "L"), ("PNG", "P"), ("PNG", "RGBA")):
            Image.new(mode, (3, 2)).save(file := io.BytesIO(), kind, exif=exif, optimize=True)
            yield file.getvalue()


def text():
    yield RECIPE.encode()
    tables = {
        "sprat_statistics": np.array([[1]]),
        "counts": np.array([[7, 2, 6, 1, 1]]),
        "ranges": np.float32([[0, 1, 0]]),
        "channels": np.float64([[0, 0, 0, 1, 2, 2, 1]]),
        "bins": np.array([[2048, 6]]),
    }
    yield flat_archive(saved(lambda file: np.savez(file, **tables)))
    for source in sorted(TESTS.rglob("*_test.cpp")):
        for graph in re.findall(r'R?"\(?\s*(graph\(.*?\})\s*\)?"', source.read_text(), re.DOTALL):
            yield graph.encode()


if __name__ == "__main__":
    sys.path.insert(0, str(TESTS))
    makers = {make.__name__: make for make in (pt2, onnx, tflite, samples, text)}
    for target in sys.argv[2:] or makers:
        corpus = Path(sys.argv[1], target)
        corpus.mkdir(parents=True, exist_ok=True)
        for index, content in enumerate(makers[target]()):
            (corpus / f"seed-{index}").write_bytes(content)
