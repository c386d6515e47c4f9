"""Times Sprat's executor beside ONNX Runtime, on float MobileNetV2 and ResNet-18 at batch 1.

    python bench/executor_speed.py build/bin/sprat [THREADS]

Both run the model after their own graph optimizations, with the same number of threads. Sprat's time is the difference
between `sprat run` on many samples and on one, so it includes reading samples and leaves out starting up. The two take
turns, and the best of several rounds counts. Exits with 1 if Sprat takes more than 1.25 times as long.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnxruntime
import torch
import torchvision

SAMPLES, ROUNDS, MOST_RATIO = 40, 7, 1.25


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def milliseconds_each(program: str, name: str, threads: int, folder: Path) -> tuple[float, float]:
    def sprat(*arguments: object) -> None:
        environment = os.environ | {"SPRAT_THREADS": str(threads)}
        subprocess.run([program, *map(str, arguments)], check=True, capture_output=True, env=environment)

    def run(data: str) -> None:
        sprat("run", folder / "model.tflite", "--input", folder / data, "-o", folder / "out.npz")

    images = np.random.default_rng(0).normal(size=(SAMPLES + 1, 1, 3, 224, 224)).astype(np.float32)
    np.save(folder / "one.npy", images[:1])
    np.save(folder / "many.npy", images)
    module, source = torchvision.models.get_model(name).eval(), folder / "model.onnx"
    torch.onnx.export(module, (torch.from_numpy(images[0]),), source, input_names=["x"], dynamo=False)
    sprat("convert", source, "-o", folder / "model.tflite")

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # Otherwise its idle threads would hold the cores while Sprat runs.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    peer = onnxruntime.InferenceSession(str(source), options)
    tasks = [lambda: run("one.npy"), lambda: run("many.npy"), lambda: [peer.run(None, {"x": x}) for x in images[1:]]]
    one, many, theirs = np.min([[seconds(task) for task in tasks] for _ in range(ROUNDS)], axis=0)
    return 1000 * (many - one) / SAMPLES, 1000 * theirs / SAMPLES


def main() -> int:
    threads = int(sys.argv[2]) if len(sys.argv) > 2 else len(os.sched_getaffinity(0))
    ratios = []
    for name in ("mobilenet_v2", "resnet18"):
        with tempfile.TemporaryDirectory() as folder:
            ours, theirs = milliseconds_each(sys.argv[1], name, threads, Path(folder))
        ratios.append(ours / theirs)
        print(f"{name:14} Sprat {ours:6.2f} ms   ONNX Runtime {theirs:6.2f} ms   ratio {ratios[-1]:.2f}", flush=True)
    return int(max(ratios) > MOST_RATIO)


if __name__ == "__main__":
    sys.exit(main())
