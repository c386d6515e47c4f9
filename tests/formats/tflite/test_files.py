"""What a TFLite file holds beside plain operators: state, control flow, compact weights, metadata and versions."""

import io
import zipfile

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from helpers import oracles
from helpers.program import convert, refusal, run
from helpers.tflite_models import RELU, TANH, VALID, Graph, filled, load, operator_names, operators
from helpers.tflite_operators import model_of


def noise(*shape, seed=0):
    return np.random.default_rng(seed).uniform(-1, 1, shape).astype(np.float32)


def expect_same_everywhere(path, samples, min_db=90, micro=False):
    """`sprat run` and the rewritten file against LiteRT. Returns that file."""
    want = oracles.run_litert(path, samples)
    oracles.assert_close(want, run(path, path.parent, [{f"x{i}": x for i, x in enumerate(s)} for s in samples]), min_db)
    if micro:
        for_micro = convert(path, path.with_name("micro.tflite"), "--target", "tflm")
        oracles.assert_close(want, oracles.run_tflite_micro(for_micro, samples, len(want[0])), min_db)
    written = convert(path, path.with_name("out.tflite"))
    oracles.assert_close(want, oracles.run_litert(written, samples), min_db)
    return written


@pytest.mark.parametrize(
    ("case", "number", "version"),
    [
        ("CONV_2D", "f32", 1), ("CONV_2D", "q8", 3), ("CONV_2D", "q16", 4), ("CONV_2D grouped", "q8", 6),
        ("DEPTHWISE_CONV_2D", "q8", 3), ("FULLY_CONNECTED", "q8", 4), ("FULLY_CONNECTED per channel", "q8", 5),
        ("ADD", "q8", 2), ("BROADCAST_TO", "f32", 2), ("RESIZE_BILINEAR centred", "f32", 3),
    ],
)  # fmt: skip
def test_versions_are_the_lowest_that_are_right(tmp_path, case, number, version):
    model_of([case], number, tmp_path / "in.tflite")
    assert dict(operators(convert(tmp_path / "in.tflite", tmp_path / "out.tflite")))[case.split()[0]] == version


def test_an_integer_convolution_is_given_a_bias(tmp_path):
    maker, _ = model_of(["CONV_2D"], "q8", tmp_path / "in.tflite")
    maker.table.operators[0].inputs[2] = -1
    path = maker.save(tmp_path / "in.tflite", maker.table.outputs)
    want = run(path, tmp_path, [{"x0": sample[0]} for sample in maker.samples(2)])
    oracles.assert_close(want, oracles.run_litert(convert(path, tmp_path / "out.tflite"), maker.samples(2)), np.inf)


def test_an_old_bias_names_the_axis_of_its_weights(tmp_path):
    maker, _ = model_of(["DEPTHWISE_CONV_2D"], "q8", tmp_path / "in.tflite")
    want = oracles.run_litert(tmp_path / "in.tflite", maker.samples(2))
    maker.table.tensors[2].quantization.quantizedDimension = 3
    path = convert(maker.save(tmp_path / "old.tflite", maker.table.outputs), tmp_path / "out.tflite")
    oracles.assert_close(want, oracles.run_litert(path, maker.samples(2)), np.inf)


def test_ports_keep_their_order_even_if_they_share_a_tensor(tmp_path):
    g = Graph()
    z, a = g.input([2], name="z"), g.input([2], name="a")
    y = g.op("SUB", [z, a], g.tensor([2], name="y"))
    same = g.op("RESHAPE", [y, g.constant([2])], g.tensor([2], name="same"))
    path = convert(g.save(tmp_path / "in.tflite", [y, same, a]), tmp_path / "out.tflite")
    model = oracles.litert(path)
    assert [port["name"] for port in model.get_input_details() + model.get_output_details()] == [
        "z",
        "a",
        "y",
        "same",
        "a",
    ]
    assert model.get_signature_runner()(z=np.float32([5, 7]), a=np.float32([1, 2]))["same"].tolist() == [4, 5]


def test_an_open_batch_stays_open_and_does_not_block_padding(tmp_path):
    g = Graph()
    inputs = [g.input([-1, 6, 6, 2]), g.constant(noise(3, 3, 3, 2)), g.constant(noise(3))]
    y = g.op("CONV_2D", inputs, g.tensor([-1, 3, 3, 3]), "Conv2D", strideH=2, strideW=2)
    path = g.save(tmp_path / "in.tflite", [g.op("RESHAPE", [y, g.constant([-1, 27])], g.tensor([-1, 27]))])
    assert operator_names(expect_same_everywhere(path, [[noise(5, 6, 6, 2)]])) == ["CONV_2D", "RESHAPE"]


def test_slices_with_an_ellipsis_a_new_axis_and_negative_steps(tmp_path):
    g = Graph()
    inputs = [g.input([3, 4, 5]), g.constant([0, 0, -2]), g.constant([0, 0, -99]), g.constant([1, 1, -2])]
    y = g.op("STRIDED_SLICE", inputs, g.tensor([3, 4, 1, 2]), "StridedSlice", ellipsisMask=1, newAxisMask=2)
    expect_same_everywhere(g.save(tmp_path / "in.tflite", [y]), [[noise(3, 4, 5)]], np.inf, micro=True)


def test_a_dilation_in_a_sandwich_is_folded_back(tmp_path):
    g = Graph()
    block, edges = g.constant([2, 2]), g.constant([[0, 0], [0, 0]])
    x = g.op("SPACE_TO_BATCH_ND", [g.input([1, 8, 8, 2]), block, edges], g.tensor([4, 4, 4, 2]))
    inputs = [x, g.constant(noise(3, 3, 3, 2)), g.constant(noise(3))]
    x = g.op("CONV_2D", inputs, g.tensor([4, 2, 2, 3]), "Conv2D", strideH=1, strideW=1, padding=VALID)
    path = g.save(tmp_path / "in.tflite", [g.op("BATCH_TO_SPACE_ND", [x, block, edges], g.tensor([1, 4, 4, 3]))])
    assert operator_names(expect_same_everywhere(path, [[noise(1, 8, 8, 2)]])) == ["CONV_2D"]


@pytest.mark.parametrize("form", ["float16", "int8 weights", "dynamic range", "asymmetric dynamic range"])
def test_compact_weights_stay_compact(tmp_path, form):
    g, reals = Graph(), noise(96, 128)
    weights = (
        g.constant(reals.astype(np.float16)) if form == "float16" else g.constant((reals * 127).astype(np.int8), 0.01)
    )
    if "dynamic" not in form:
        weights = g.op("DEQUANTIZE", [weights], g.tensor(reals.shape))
    inputs = [g.input([2, 128]), weights, g.constant(noise(96))]
    y = g.op("FULLY_CONNECTED", inputs, g.tensor([2, 96]), "FullyConnected", asymmetricQuantizeInputs="asym" in form)
    path = g.save(tmp_path / "in.tflite", [y])
    assert expect_same_everywhere(path, [[noise(2, 128)]]).stat().st_size < path.stat().st_size + 512


@pytest.mark.parametrize("time_major", [False, True])
def test_an_lstm_keeps_its_state_between_runs(tmp_path, time_major):
    g, steps = Graph(), [5, 2] if time_major else [2, 5]
    weights = [g.constant(noise(3, 4 if gate < 4 else 3, seed=gate)) for gate in range(8)]
    biases = [g.constant(noise(3, seed=gate)) for gate in range(4)]
    states = [g.tensor([2, 3], isVariable=True) for _ in range(2)]
    inputs = [g.input([*steps, 4]), *weights, *[None] * 3, *biases, None, None, *states, *[None] * 4]
    fields = {"fusedActivationFunction": TANH, "timeMajor": time_major, "cellClip": 0.7}
    y = g.op("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, g.tensor([*steps, 3]), "UnidirectionalSequenceLSTM", **fields)
    path = expect_same_everywhere(g.save(tmp_path / "in.tflite", [y]), [[noise(*steps, 4)]] * 3, micro=True)
    assert "UNIDIRECTIONAL_SEQUENCE_LSTM" in operator_names(path) and "BROADCAST_TO" not in operator_names(path)


def test_svdf(tmp_path):
    g = Graph()
    inputs = [
        g.input([2, 5]),
        *map(g.constant, [noise(6, 5), noise(6, 4), noise(3)]),
        g.tensor([2, 24], isVariable=True),
    ]
    y = g.op("SVDF", inputs, g.tensor([2, 3]), "SVDF", rank=2, fusedActivationFunction=RELU)
    expect_same_everywhere(g.save(tmp_path / "in.tflite", [y]), [[noise(2, 5, seed=i)] for i in range(6)], micro=True)


def test_a_resource_variable_starts_from_its_initializer(tmp_path):
    def handle(graph):
        return graph.op("VAR_HANDLE", [], graph.tensor([], "RESOURCE"), "VarHandle", sharedName="total", container="")

    g = Graph()
    start = Graph(g)
    start.op("ASSIGN_VARIABLE", [handle(start), start.constant(noise(3))], [])
    g.op("CALL_ONCE", [], [], "CallOnce", initSubgraphIndex=start.returns([]))
    total = handle(g)
    y = g.op("ADD", [g.op("READ_VARIABLE", [total], g.tensor([3])), g.input([3])], g.tensor([3]), "Add")
    g.op("ASSIGN_VARIABLE", [total, y], [])
    expect_same_everywhere(g.save(tmp_path / "in.tflite", [y]), [[noise(3, seed=1)]] * 3, micro=True)


def test_if_inside_while(tmp_path):
    g = Graph()
    test, step, then, otherwise = (Graph(g) for _ in range(4))
    count, _ = test.input([1], np.int32), test.input([4])
    test.returns([test.op("LESS", [count, test.constant([5])], test.tensor([1], np.bool_))])
    for branch, name in ((then, "SIN"), (otherwise, "EXP")):
        branch.returns([branch.op(name, [branch.input([4])], branch.tensor([4]))])
    count, x = step.input([1], np.int32), step.input([4])
    late = step.op("GREATER", [count, step.constant([1])], step.tensor([1], np.bool_))
    x = step.op(
        "IF", [late, x], step.tensor([4]), "If", thenSubgraphIndex=then.index, elseSubgraphIndex=otherwise.index
    )
    step.returns([step.op("ADD", [count, step.constant([1])], step.tensor([1], np.int32), "Add"), x])
    carried, results = [g.input([1], np.int32), g.input([4])], [g.tensor([1], np.int32), g.tensor([4])]
    g.op("WHILE", carried, results, "While", condSubgraphIndex=test.index, bodySubgraphIndex=step.index)
    samples = [[np.int32([start]), noise(4)] for start in (0, 3, 9)]
    expect_same_everywhere(g.save(tmp_path / "in.tflite", results), samples, micro=True)


def test_fourier_magnitudes(tmp_path):
    g = Graph()
    bins = g.op("RFFT2D", [g.input([3, 1, 20]), g.constant([1, 32])], g.tensor([3, 1, 17], np.complex64))
    outputs = [g.op(name, [bins], g.tensor([3, 1, 17])) for name in ("COMPLEX_ABS", "IMAG")]
    path = expect_same_everywhere(g.save(tmp_path / "in.tflite", outputs), [[noise(3, 1, 20)]], micro=True)
    assert "COMPLEX_ABS" in operator_names(path)


@pytest.mark.parametrize("middle", ["tflite", "circle"])
def test_an_unknown_custom_operator_survives(tmp_path, middle):
    g = Graph()
    x = g.op(
        "Mystery", [g.op("TANH", [g.input([4])], g.tensor([4])), g.constant([1, 2])], g.tensor([7]), b"\x01\x00\xff"
    )
    source = g.save(tmp_path / "in.tflite", [g.op("EXP", [x], g.tensor([7]))])
    path = convert(convert(source, tmp_path / f"middle.{middle}"), tmp_path / "out.tflite")
    assert operator_names(path) == ["TANH", "Mystery", "EXP"]
    assert bytes(load(path).subgraphs[0].operators[1].customOptions) == b"\x01\x00\xff"
    assert "Mystery" in refusal(4, "convert", source, "-o", tmp_path / "out.onnx")


def test_metadata_and_attached_files_survive_but_a_stale_plan_does_not(tmp_path):
    maker, _ = model_of(["TANH"], "f32", tmp_path / "in.tflite")
    for name in ("TFLITE_METADATA", "OfflineMemoryAllocation"):
        maker.model.metadata.append(filled(schema.MetadataT(), name=name, buffer=maker.buffer(b"some bytes")))
    source = maker.save(tmp_path / "in.tflite", maker.table.outputs)
    with zipfile.ZipFile(source, "a") as archive:
        archive.writestr("labels.txt", "cat\ndog\n")
    path = convert(source, tmp_path / "out.tflite")
    model = load(path)
    assert {entry.name: bytes(model.buffers[entry.buffer].data) for entry in model.metadata} == {
        b"TFLITE_METADATA": b"some bytes"
    }
    assert zipfile.ZipFile(io.BytesIO(path.read_bytes())).read("labels.txt") == b"cat\ndog\n"


def test_an_option_that_sprat_does_not_know_is_not_ignored(tmp_path):
    maker, _ = model_of(["FULLY_CONNECTED"], "q8", tmp_path / "in.tflite")
    maker.table.operators[0].builtinOptions.quantSpec = [1, 2]
    assert "options" in refusal(4, "verify", maker.save(tmp_path / "in.tflite", maker.table.outputs))


DAMAGE = {
    "tensor out of range": lambda m: m.table.operators[0].inputs.__setitem__(0, 99),
    "buffer out of range": lambda m: setattr(m.table.tensors[1], "buffer", 99),
    "weights cut short": lambda m: setattr(m.table.tensors[1], "buffer", m.buffer(b"few")),
    "negative size": lambda m: setattr(m.table.tensors[0], "shape", [1, -6, 8, 4]),
    "zero stride": lambda m: setattr(m.table.operators[0].builtinOptions, "strideH", 0),
    "too few scales": lambda m: setattr(m.table.tensors[1].quantization, "scale", [0.1, 0.2]),
    "reads its own output": lambda m: m.table.operators[0].inputs.__setitem__(0, m.table.outputs[0]),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_is_refused(tmp_path, damage):
    maker, _ = model_of(["CONV_2D"], "q8", tmp_path / "in.tflite")
    DAMAGE[damage](maker)
    assert "in.tflite" in refusal(3, "verify", maker.save(tmp_path / "in.tflite", maker.table.outputs))


@pytest.mark.parametrize("name", ["ADD", "SQUARED_DIFFERENCE", "LESS", "ABS", "REDUCE_PROD"])
def test_a_missing_scale_is_refused(tmp_path, name):
    maker, _ = model_of([name], "q8", tmp_path / "in.tflite")
    maker.table.tensors[maker.table.inputs[0]].quantization = None
    assert "has a scale" in refusal(3, "verify", maker.save(tmp_path / "in.tflite", maker.table.outputs))


def test_a_scale_on_the_result_of_wide_integers_changes_no_answer(tmp_path):
    graph = Graph()
    inputs = [graph.input([4], np.int32), graph.input([4], np.int32)]
    total = graph.op("ADD", inputs, graph.tensor([4], np.int32, 0.5), "Add")
    samples = [[np.array([1, -2, 30, 400], np.int32), np.array([5, 6, -7, 8], np.int32)]]
    expect_same_everywhere(graph.save(tmp_path / "in.tflite", [total]), samples)
