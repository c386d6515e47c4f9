"""Measures the size and perplexity of distilgpt2 in LiteRT, under each scheme.

    python bench/language_model.py build/bin/sprat TEXT FOLDER [ROW ...]

TEXT is a plain text file. Passages from its first half calibrate, and passages from its second half are scored.
FOLDER keeps the exported model between runs. Exits with 1 unless GPTQ beats plain rounding. It needs the packages of
tests/requirements-slow.txt, and downloads the model from Hugging Face.
"""

import subprocess
import sys
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter

MODEL = "distilbert/distilgpt2"
LENGTH, CALIBRATION_PASSAGES, TEST_PASSAGES = 128, 32, 16
INT4, BLOCKS = ["--quantize", "int4-weights"], ["--block-size", "32"]
SAMPLES = ["--calibration", "calibration.npz"]
ROWS = {
    "float": [],
    "int8-dynamic": ["--quantize", "int8-dynamic"],
    "int8-dynamic-smoothed": ["--quantize", "int8-dynamic", "--smooth", "0.5", *SAMPLES],
    "int4-channels": INT4,
    "int4-channels-gptq": INT4 + SAMPLES,
    "int4-blocks": INT4 + BLOCKS,
    "int4-blocks-gptq": INT4 + BLOCKS + SAMPLES,
}


def passages(tokens: list[int], count: int) -> np.ndarray:
    starts = np.linspace(0, len(tokens) - LENGTH, count).astype(int)
    chosen: np.ndarray = np.array([[tokens[start : start + LENGTH]] for start in starts], np.int32)
    return chosen


def export(text: Path, folder: Path) -> None:
    import torch
    import transformers

    class Logits(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.model = transformers.AutoModelForCausalLM.from_pretrained(MODEL)

        def forward(self, tokens: torch.Tensor) -> torch.Tensor:
            logits: torch.Tensor = self.model(input_ids=tokens, use_cache=False).logits
            return logits

    words = " ".join(text.read_text(encoding="utf-8").split())
    tokens = transformers.AutoTokenizer.from_pretrained(MODEL)(words, verbose=False)["input_ids"]
    # The ends of a book are its title pages and notes.
    tenth = len(tokens) // 10
    calibration = passages(tokens[tenth : 5 * tenth], CALIBRATION_PASSAGES)
    np.savez(folder / "calibration.npz", tokens=calibration)
    np.savez(folder / "test.npz", tokens=passages(tokens[5 * tenth : 9 * tenth], TEST_PASSAGES))
    torch.export.save(torch.export.export(Logits().eval(), (torch.from_numpy(calibration[0]),)), folder / "model.pt2")


def perplexity(path: Path, test: np.ndarray) -> float:
    model = Interpreter(str(path), num_threads=1)
    model.allocate_tensors()
    losses = []
    for tokens in test:
        model.set_tensor(model.get_input_details()[0]["index"], tokens)
        model.invoke()
        logits = model.get_tensor(model.get_output_details()[0]["index"])[0, :-1]
        logits -= logits.max(axis=1, keepdims=True)
        losses.append(np.log(np.exp(logits).sum(axis=1)) - logits[np.arange(LENGTH - 1), tokens[0, 1:]])
    return float(np.exp(np.mean(losses)))


def main(program: Path, text: Path, folder: Path, rows: list[str]) -> int:
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / "model.pt2").exists():
        export(text, folder)
    scores, output = {}, folder / "model.tflite"
    for row in rows:
        command = [str(program), "convert", "model.pt2", "-o", output.name, "--no-check", *ROWS[row]]
        subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        scores[row] = perplexity(output, np.load(folder / "test.npz")["tokens"])
        print(f"{row:24}{output.stat().st_size / 1e6:7.1f} MB{scores[row]:10.1f}", flush=True)
    return int(any(scores[f"{row}-gptq"] >= scores[row] for row in rows if f"{row}-gptq" in scores))


if __name__ == "__main__":
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    sys.exit(main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]), Path(sys.argv[3]), sys.argv[4:] or list(ROWS)))
