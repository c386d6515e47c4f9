"""Sprat's own schema against the official bindings of TFLite and Circle."""

import importlib
import inspect
import re

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as official
from helpers.program import ROOT, convert
from helpers.tflite_models import load, names_of
from helpers.tflite_operators import model_of

FOLDER = ROOT / "src/formats/tflite/file"
SCHEMA = re.sub(r"//.*", "", (FOLDER / "schema.fbs").read_text())
TABLES = {
    name: re.findall(r"(\w+): ([^;]+);", body) for name, body in re.findall(r"table (\w+) \{(.*?)\}", SCHEMA, re.S)
}
UNION = re.search(r"union Options \{(.*?)\}", SCHEMA, re.S)[1]
OPTIONS = {int(number): table for table, number in re.findall(r"(\w+) = (\d+)", UNION)}
BUILTINS = re.findall(r"X\(([A-Z_0-9]+), (\d+)\)", (FOLDER / "builtins.h").read_text())
FIRST_CODE = -[name for name, _ in BUILTINS].index("ADD")
SLOT_TYPES = {"byte": "8", "ubyte": "8", "bool": "8", "int": "32", "uint": "32", "long": "64", "ulong": "64"}


def circle(name):
    return importlib.import_module(f"circle_schema.v0_10.circle.{name}")


def official_slots(module, table):
    """{slot: (width or "offset", default)}, from the functions that build the table."""
    slots = {}
    for name, function in vars(module).items():
        if re.fullmatch(f"{table}Add[A-Z]\\w*", name):
            kind, slot, default = re.search(
                r"Prepend(\w+)Slot\((\d+), .*, (\S+)\)", inspect.getsource(function)
            ).groups()
            width = {"Bool": "8", "Float32": "float", "UOffsetTRelative": "offset"}.get(kind) or re.sub(r"\D", "", kind)
            slots[int(slot)] = (width, float(default))
    return slots


def our_slots(table):
    slots = []
    for _, declaration in TABLES[table]:
        kind, _, default = declaration.removesuffix(" (deprecated)").partition(" = ")
        if kind in ("Options", "MoreOptions", "Indices"):
            slots.append(("8", 0))
        slot = (
            SLOT_TYPES.get(kind, "float" if kind == "float" else "offset"),
            float(default.replace("true", "1") or 0),
        )
        slots.append(None if "deprecated" in declaration else slot)
    return {index: slot for index, slot in enumerate(slots) if slot}


def test_operator_codes():
    theirs = names_of(official.BuiltinOperator) | {
        code: name for code, name in names_of(circle("BuiltinOperator").BuiltinOperator).items() if code < 0
    }
    for code, (name, _) in enumerate(BUILTINS, FIRST_CODE):
        assert name == theirs.get(code, "RESERVED")


def test_every_options_table_that_an_operator_uses():
    theirs = names_of(circle("BuiltinOptions").BuiltinOptions) | names_of(official.BuiltinOptions)
    not_written = {"CONCAT_EMBEDDINGS", "SKIP_GRAM", "HASHTABLE"}
    for builtin, number in BUILTINS:
        if number == "0" or builtin in not_written:
            continue
        table = theirs[int(number)]
        wanted = official_slots(official if hasattr(official, table) else circle(table), table)
        if builtin == "FULLY_CONNECTED":
            del wanted[5]  # its quantization spec, with which a file is refused
        assert (our_slots(OPTIONS[int(number)]) if int(number) in OPTIONS else {}) == wanted, builtin


STRUCTURE = {
    "Model": "Model", "Subgraph": "SubGraph", "Operator": "Operator", "OperatorCode": "OperatorCode",
    "Buffer": "Buffer", "Metadata": "Metadata", "Signature": "SignatureDef", "Port": "TensorMap",
    "Quantization": "QuantizationParameters", "Sparsity": "SparsityParameters", "Level": "DimensionMetadata",
}  # fmt: skip


@pytest.mark.parametrize(("ours", "theirs"), STRUCTURE.items())
def test_tables_of_the_file(ours, theirs):
    assert our_slots(ours).items() <= official_slots(official, theirs).items()


def test_tensors_are_circles_and_but_for_the_last_field_tflites():
    assert our_slots("Tensor").items() <= official_slots(circle("Tensor"), "Tensor").items()
    assert list(our_slots("Tensor").items())[:-1] == list(official_slots(official, "Tensor").items())[:9]


def test_buffers_are_aligned_and_both_codes_are_set(tmp_path):
    model_of(["CONV_2D", "GELU"], "q8", tmp_path / "in.tflite")
    path = convert(tmp_path / "in.tflite", tmp_path / "out.tflite")
    content = np.frombuffer(path.read_bytes(), np.uint8)
    model = official.Model.GetRootAs(content.data)
    assert model.Version() == 3 and model.Buffers(0).DataLength() == 0
    for index in range(1, model.BuffersLength()):
        assert (model.Buffers(index).DataAsNumpy().ctypes.data - content.ctypes.data) % 16 == 0
    assert {(code.builtinCode, code.deprecatedBuiltinCode) for code in load(path).operatorCodes} == {(3, 3), (150, 127)}


def test_circle_files_parse_with_circle_schema(tmp_path):
    maker, _ = model_of(["CONV_2D"], "qu8", tmp_path / "in.tflite")
    maker.table.tensors[0].quantization.min, maker.table.tensors[0].quantization.max = [-3.0], [5.0]
    content = convert(maker.save(tmp_path / "in.tflite", maker.table.outputs), tmp_path / "out.circle").read_bytes()
    assert circle("Model").Model.ModelBufferHasIdentifier(content, 0)
    model = circle("Model").Model.GetRootAs(content, 0)
    graph = model.Subgraphs(0)
    assert model.Version() == 0 and graph.OperatorsLength() == 1
    assert model.OperatorCodes(0).BuiltinCode() == circle("BuiltinOperator").BuiltinOperator.CONV_2D
    scales = graph.Tensors(graph.Inputs(0)).Quantization()
    assert (scales.Scale(0), scales.ZeroPoint(0), scales.Min(0), scales.Max(0)) == (1 / 32, 96, -3, 5)
