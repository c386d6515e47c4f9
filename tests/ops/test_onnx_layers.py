"""Windows and recurrent layers that TFLite cannot express, against ONNX Runtime."""

import numpy as np
import onnx
from helpers import generated_c, oracles, program
from onnx import helper, numpy_helper

# Channels, height and width are equal, so that no axis can be told by its size.
IMAGE, SEQUENCE = [2, 6, 6, 6], [5, 2, 3]
OVERHANGING = {"kernel_shape": [3, 2], "strides": [2, 3], "pads": [1, 1, 1, 1], "ceil_mode": 1}
SPREADING = {"strides": [2, 3], "dilations": [2, 2], "pads": [1, 0, 2, 1], "output_padding": [1, 2]}
BOTH_WAYS = {"hidden_size": 4, "direction": "bidirectional"}
CASES = [
    ("MaxPool", IMAGE, [], OVERHANGING),
    ("MaxPool", IMAGE, [], {"kernel_shape": [2, 3], "dilations": [3, 2], "pads": [1, 2, 0, 1]}),
    ("AveragePool", IMAGE, [], OVERHANGING),
    ("AveragePool", IMAGE, [], {"kernel_shape": [3, 3], "pads": [2, 0, 1, 1], "count_include_pad": 1}),
    ("Conv", IMAGE, [[4, 3, 3, 2], [4]], {"group": 2, "pads": [2, 0, 0, 3], "dilations": [1, 2], "strides": [2, 1]}),
    ("Conv", IMAGE, [[12, 1, 2, 2]], {"group": 6, "auto_pad": "SAME_LOWER"}),
    ("ConvTranspose", IMAGE, [[6, 2, 3, 4], [6]], SPREADING | {"group": 3}),
    ("ConvTranspose", IMAGE, [[6, 1, 1, 2]], {"group": 6, "strides": [3, 3]}),
    ("GRU", SEQUENCE, [[2, 12, 3], [2, 12, 4], [2, 24]], BOTH_WAYS | {"linear_before_reset": 0}),
    ("GRU", SEQUENCE, [[2, 12, 3], [2, 12, 4], [2, 24]], BOTH_WAYS | {"linear_before_reset": 1}),
    ("LSTM", SEQUENCE, [[2, 16, 3], [2, 16, 4], [2, 32]], BOTH_WAYS),
]


def test_layers_match_onnxruntime(tmp_path):
    rng, nodes, inputs, outputs, constants = np.random.default_rng(1), [], [], [], []
    for index, (name, shape, weights, fields) in enumerate(CASES):
        own = [numpy_helper.from_array(np.float32(rng.normal(size=w)), f"w{index}_{i}") for i, w in enumerate(weights)]
        nodes.append(helper.make_node(name, [f"x{index}", *(w.name for w in own)], [f"y{index}"], **fields))
        inputs.append(helper.make_tensor_value_info(f"x{index}", onnx.TensorProto.FLOAT, shape))
        outputs.append(helper.make_tensor_value_info(f"y{index}", onnx.TensorProto.FLOAT, None))
        constants += own
    graph, path = helper.make_graph(nodes, "layers", inputs, outputs, constants), tmp_path / "layers.onnx"
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 22)], ir_version=10), path)

    # Below zero, padding would win a maximum. The second sample shows that no state is kept.
    samples = [[np.float32(rng.normal(-1, size=shape)) for _, shape, _, _ in CASES] for _ in range(2)]
    want = oracles.run_onnxruntime(path, samples)
    named = [{f"x{index}": x for index, x in enumerate(sample)} for sample in samples]
    oracles.assert_close(want, program.run(path, tmp_path, named), 100)
    oracles.assert_close(want, generated_c.run_c(program.convert(path, tmp_path / "model.c"), samples, want[0]), 100)
