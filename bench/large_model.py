"""Converts a generated float model of 3 GB between the formats, and measures memory and time beside `cp`.

    python bench/large_model.py build/bin/sprat [GIGABYTES] [FOLDER]

The model is a stack of normalized residual blocks. Every weight is stored as [inputs, outputs], so on the way to TFLite
it is transposed, and every other one also takes in a norm's scale. FOLDER needs room for three copies. Private memory
is the peak of RssAnon, read every 5 ms. The best of a few rounds counts, with the source in the page cache. Exits with
1 past 300 MB, past 2.2 times the time of `cp`, or if LiteRT or ONNX Runtime disagrees with PyTorch.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnxruntime
import torch
from ai_edge_litert import interpreter
from torch import nn

WIDTH, ROUNDS, MOST_MEGABYTES, MOST_RATIO = 4096, int(os.environ.get("ROUNDS", "3")), 300, 2.2
ROUTES = [("pt2", "tflite"), ("tflite", "circle"), ("circle", "onnx"), ("onnx", "tflite")]


class Block(nn.Module):
    def __init__(self, values: torch.Tensor) -> None:
        super().__init__()
        self.norm = nn.RMSNorm(WIDTH)
        nn.init.uniform_(self.norm.weight, 0.5, 1.5)
        self.first, self.second = (nn.Parameter(values * float(torch.rand(()) + 0.5)) for _ in range(2))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x + (self.norm(x) @ self.first).tanh() @ self.second


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


def generate(path: Path, gigabytes: float) -> tuple[np.ndarray, np.ndarray]:
    """Saves the model, and returns an input with its answer."""
    torch.manual_seed(0)
    values, x = torch.randn(WIDTH, WIDTH) / WIDTH**0.5, torch.randn(1, 2, WIDTH)
    module = nn.Sequential(*(Block(values) for _ in range(max(round(gigabytes * 2**30 / values.nbytes / 2), 1)))).eval()
    torch.export.save(torch.export.export(module, (x,)), path)
    with torch.no_grad():
        return x.numpy(), module(x).numpy()


def cost_of(*command: object) -> Cost:
    start, peak = time.perf_counter(), 0
    child = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while not (ended := os.wait4(child.pid, os.WNOHANG))[0]:
        if found := re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{child.pid}/status").read_text()):
            peak = max(peak, int(found[1]))
        time.sleep(0.005)
    child.returncode = os.waitstatus_to_exitcode(ended[1])
    if child.returncode != 0:
        sys.exit(f"{' '.join(map(str, command))} failed")
    return Cost(time.perf_counter() - start, ended[2].ru_utime + ended[2].ru_stime, peak / 1024)


def remove(path: Path) -> None:
    for file in path.parent.glob(path.name + "*"):
        file.unlink()


def best_cost(output: Path, *command: object) -> Cost:
    costs = []
    for _ in range(ROUNDS):
        remove(output)
        # Or else the disk would still be busy with what was written before.
        os.sync()
        costs.append(cost_of(*command))
    return min(costs)._replace(megabytes=max(cost.megabytes for cost in costs))


def answer_of(path: Path, x: np.ndarray) -> np.ndarray:
    if path.suffix == ".onnx":
        options = onnxruntime.SessionOptions()
        options.add_session_config_entry("session.disable_prepacking", "1")
        session = onnxruntime.InferenceSession(path, options)
        result: np.ndarray = session.run(None, {session.get_inputs()[0].name: x})[0]
        return result
    kernels = interpreter.OpResolverType.BUILTIN_REF
    model = interpreter.Interpreter(str(path), experimental_op_resolver_type=kernels)
    model.allocate_tensors()
    model.set_tensor(model.get_input_details()[0]["index"], x)
    model.invoke()
    result = model.get_tensor(model.get_output_details()[0]["index"])
    return result


def measure(program: str, gigabytes: float, folder: Path) -> bool:
    x, want = generate(folder / "model.pt2", gigabytes)
    print(f"{(folder / 'model.pt2').stat().st_size / 2**30:.2f} GB")
    copy = best_cost(folder / "copy", "cp", "--reflink=never", folder / "model.pt2", folder / "copy")
    remove(folder / "copy")
    print(f"{'cp':17} {copy.seconds:5.2f} s, {copy.cpu_seconds:5.2f} s of CPU")
    passes = True
    for first, second in ROUTES:
        source, output = folder / f"model.{first}", folder / f"model.{second}"
        cost = best_cost(output, program, "convert", source, "-o", output)
        remove(source)
        agrees = second == "circle" or np.allclose(answer_of(output, x), want, 1e-3, 1e-3)
        ratio = cost.seconds / copy.seconds
        print(
            f"{first + ' to ' + second:17} {cost.seconds:5.2f} s, {cost.cpu_seconds:5.2f} s of CPU, "
            f"{ratio:.2f} times cp, {cost.megabytes:.0f} MB{'' if agrees else ', WRONG ANSWERS'}"
        )
        passes = passes and agrees and ratio <= MOST_RATIO and cost.megabytes <= MOST_MEGABYTES
    return passes


def main() -> int:
    with tempfile.TemporaryDirectory(dir=sys.argv[3] if len(sys.argv) > 3 else None) as folder:
        return 0 if measure(sys.argv[1], float(sys.argv[2]) if len(sys.argv) > 2 else 3, Path(folder)) else 1


if __name__ == "__main__":
    sys.exit(main())
