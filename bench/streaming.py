"""Prints the table of docs/streaming.md: the cost of a step beside that of a window, for int8 C under QEMU.

python bench/streaming.py [KWS01.tflite]
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from device import ROOT, bench, cost, print_table

MFCC = """version = 1
[sound]
convention = "tensorflow"
sample_rate = 16000
samples = 16000
window_length = 480
hop = 320
mel_bands = 40
mel_range = [20, 4000]
mfcc = 10
"""


def row(name: str, model: Path, stream: str, *options: str) -> list[str]:
    window, step = bench(model, "cortex-m4", *options), bench(model, "cortex-m4", *options, "--stream", stream)
    costs = [f"{cost(window):,}", f"{cost(step):,}", f"{cost(window) / cost(step):.1f}x"]
    return [name, *costs, f"{window['ram_bytes']:,}", f"{step['ram_bytes']:,}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kws", type=Path, nargs="?", help="MLPerf Tiny's int8 keyword spotter, for one more row")
    kws = parser.parse_args().kws
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        subprocess.run([sys.executable, ROOT / "examples/streaming/export.py", folder], check=True)
        int8 = ["--quantize", "int8", "--calibration", str(folder / "windows.npy"), "--io-type", "int8"]
        rows = [row(f"`{model.stem}`", model, "frames:2", *int8) for model in sorted(folder.glob("*.pt2"))]
        if kws:
            (folder / "mfcc.toml").write_text(MFCC)
            rows.append(row("kws01 with MFCC", kws, "input_1:1", "--recipe", str(folder / "mfcc.toml")))
    print_table(["On `cortex-m4`", "Cycles, window", "Cycles, step", "Ratio", "RAM, window", "RAM, step"], rows)


if __name__ == "__main__":
    main()
