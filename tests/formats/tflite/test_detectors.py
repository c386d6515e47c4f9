"""Models whose last step picks among near ties, so that they are compared by what comes before it and what it finds."""

import flatbuffers
import numpy as np
import pytest
from helpers import oracles
from helpers.program import convert, run, shared
from helpers.tflite_models import load
from PIL import Image


def photos(path, count):
    (port,) = oracles.litert(path).get_input_details()
    images = np.load(shared("data/photos.npz"))["x"][:count]
    return [
        [np.asarray(Image.fromarray(image).resize(port["shape"][2:0:-1]))[None].astype(port["dtype"])]
        for image in images
    ]


def in_sprat(path, folder, samples):
    return run(path, folder, [{"x": x} for (x,) in samples])


def with_outputs(source, path, tensors):
    model = load(source)
    model.subgraphs[0].outputs, model.signatureDefs = tensors, None
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    path.write_bytes(builder.Output())
    return path


@pytest.mark.parametrize("name", ["ssd_mobilenet_v1_u8", "movenet_lightning_i8"])
def test_convolutions_match_exactly(tmp_path, name):
    source = shared(f"models/tflite/{name}.tflite")
    layers = [op for op in oracles.litert(source)._get_ops_details() if op["op_name"] == "CONV_2D"]
    path = with_outputs(source, tmp_path / "inner.tflite", [int(op["outputs"][0]) for op in layers[::-3]])
    samples = photos(source, 2)
    oracles.assert_close(oracles.run_litert(path, samples), in_sprat(path, tmp_path, samples), np.inf)


def test_ssd_finds_the_same_objects(tmp_path):
    source = shared("models/tflite/ssd_mobilenet_v1_u8.tflite")
    samples, compared = photos(source, 3), 0
    want = oracles.run_litert(source, samples)
    oracles.assert_close(want, oracles.run_litert(convert(source, tmp_path / "out.tflite"), samples), np.inf)
    for (boxes, classes, scores, _), ours in zip(want, in_sprat(source, tmp_path, samples), strict=True):
        assert np.array_equal(scores, ours[2])
        for box, kind in zip(boxes[scores > scores.min()], classes[scores > scores.min()], strict=True):
            assert np.abs(ours[0][ours[1] == kind] - box).max(axis=1).min() < 1e-5
            compared += 1
    assert compared > 10


def test_movenet_finds_the_same_keypoints(tmp_path):
    source = shared("models/tflite/movenet_lightning_i8.tflite")
    samples = photos(source, 3)
    want, got = (
        np.concatenate([y for (y,) in side])
        for side in (oracles.run_litert(source, samples), in_sprat(source, tmp_path, samples))
    )
    assert np.mean(np.abs(want - got).max(axis=-1) < 0.02) > 0.9
