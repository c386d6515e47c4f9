"""Measures int8 accuracy at default and high effort, in LiteRT, on samples that calibration never saw.

    python bench/quantize_effort.py build/bin/sprat [MODEL...]

The models and data are in ../shared. Each held-back picture is also mirrored and cropped, which gives eight views of it,
since a few dozen samples would leave a decibel of chance in a figure. Exits with 1 unless high effort is always better.
"""

import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnxruntime
from ai_edge_litert.interpreter import Interpreter, OpResolverType

SHARED = Path(__file__).resolve().parents[2] / "shared"
Outputs = list[list[np.ndarray]]


@dataclass
class Subject:
    model: str
    data: str
    calibration_samples: int
    shape: tuple[int, int, int, int]
    mean: float = 0
    deviation: float = 1
    bgr: bool = False

    def as_input(self, row: np.ndarray) -> np.ndarray:
        if row.dtype != np.uint8:
            return row.reshape(self.shape).astype(np.float32)
        channels_first = self.model.endswith(".onnx")
        channels, height, width = self.shape[1:] if channels_first else (self.shape[3], *self.shape[1:3])
        for axis, size in enumerate((height, width)):
            row = row.take(np.arange(size) * row.shape[axis] // size, axis)
        colours = row.mean(2, keepdims=True) if channels == 1 else row[..., :: -1 if self.bgr else 1]
        pixels = ((colours.astype(np.float32) - self.mean) / self.deviation)[None]
        ordered: np.ndarray = pixels.transpose(0, 3, 1, 2) if channels_first else pixels
        return ordered.copy()


SUBJECTS = {
    "kws01": Subject("tflite/kws01_f32.tflite", "kws01", 200, (1, 49, 10, 1)),
    "ic01": Subject("tflite/ic01_f32.tflite", "vww01", 64, (1, 32, 32, 3)),
    "vww01": Subject("tflite/vww01_f32.tflite", "vww01", 64, (1, 96, 96, 3), 0, 255),
    "mobilenet": Subject("tflite/mobilenet_v1_025_f32.tflite", "photos", 32, (1, 224, 224, 3), 127.5, 127.5),
    "deeplab": Subject("tflite/deeplabv3_f32.tflite", "photos", 32, (1, 257, 257, 3), 127.5, 127.5),
    "yunet": Subject("onnx/yunet_n_320.onnx", "photos", 32, (1, 3, 320, 320), bgr=True),
    "fastestdet": Subject("onnx/fastestdet.onnx", "photos", 32, (1, 3, 352, 352), 0, 255, bgr=True),
    "yolox": Subject("onnx/yolox_nano.onnx", "photos", 32, (1, 3, 416, 416), bgr=True),
    "ppocr": Subject("onnx/ppocr_cls.onnx", "vww01", 64, (1, 3, 48, 192), 127.5, 127.5),
    "super_resolution": Subject("onnx/super_resolution_core.onnx", "photos", 32, (1, 1, 224, 224), 0, 255),
}


def views(row: np.ndarray) -> list[np.ndarray]:
    if row.dtype != np.uint8:
        return [row]
    top, left = row.shape[0] // 10, row.shape[1] // 10
    crops = [row, row[top:, left:], row[:-top, :-left], row[top:-top, left:-left]]
    return crops + [crop[:, ::-1] for crop in crops]


def answers(path: Path, samples: list[np.ndarray]) -> Outputs:
    if path.suffix == ".onnx":
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 3
        session = onnxruntime.InferenceSession(str(path), options)
        return [session.run(None, {session.get_inputs()[0].name: x}) for x in samples]
    model = Interpreter(str(path), experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES)
    model.allocate_tensors()
    results = []
    for x in samples:
        model.set_tensor(model.get_input_details()[0]["index"], x)
        model.invoke()
        results.append([model.get_tensor(output["index"]) for output in model.get_output_details()])
    return results


def decibels(want: Outputs, got: Outputs) -> float:
    """Signal to noise, averaged over the outputs. The mean is no part of the signal."""
    pairs = zip(map(np.stack, zip(*want, strict=True)), map(np.stack, zip(*got, strict=True)), strict=True)
    return float(np.mean([10 * np.log10(a.var() / np.mean((a - b) ** 2)) for a, b in pairs]))


def measure(program: str, subject: Subject, folder: Path) -> list[tuple[float, float]]:
    """Decibels and processor seconds, at default and at high effort."""
    rows, source = np.load(SHARED / f"data/{subject.data}.npz")["x"], SHARED / "models" / subject.model
    np.save(folder / "x.npy", [subject.as_input(row) for row in rows[: subject.calibration_samples]])
    held = [subject.as_input(view) for row in rows[subject.calibration_samples :] for view in views(row)]
    want, figures = answers(source, held), []
    command = [program, "convert", str(source), "-o", str(folder / "int8.tflite"), "--quantize", "int8"]
    command += ["--calibration", str(folder / "x.npy")]
    if "ppocr" in subject.model:
        command += ["--input-shape", "x=" + "x".join(map(str, subject.shape))]
    for effort in ("default", "high"):
        start = os.times().children_user
        subprocess.run([*command, "--effort", effort], check=True, capture_output=True)
        figures.append((decibels(want, answers(folder / "int8.tflite", held)), os.times().children_user - start))
    return figures


def main() -> int:
    gains = []
    for name in sys.argv[2:] or SUBJECTS:
        with tempfile.TemporaryDirectory() as folder:
            (default, brief), (high, long) = measure(sys.argv[1], SUBJECTS[name], Path(folder))
        gains.append(high - default)
        print(f"{name:17} default {default:5.1f} dB, {brief:4.1f} s   high {high:5.1f} dB, {long:5.1f} s", flush=True)
    return int(min(gains) <= 0)


if __name__ == "__main__":
    sys.exit(main())
