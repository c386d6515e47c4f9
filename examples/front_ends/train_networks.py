"""Trains two tiny networks on made-up data, and writes them with a few samples. Run it in this folder."""

import wave
from collections.abc import Callable
from pathlib import Path

import numpy
import torch
import torchaudio
from PIL import Image
from torch import Tensor, nn

RATE, SAMPLES = 8000, 2000
SIDE, STRIDE, ANCHOR = 32, 8, 0.3
CELLS = SIDE // STRIDE


def fit(model: nn.Module, loss: Callable[[], Tensor], steps: int, example: Tensor, path: str) -> None:
    optimizer = torch.optim.Adam(model.parameters(), 0.01)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
    for _ in range(steps):
        optimizer.zero_grad()
        torch.autograd.backward(loss())
        optimizer.step()
        schedule.step()
    program = torch.export.export(model.eval(), (example,))
    for node in program.graph.nodes:
        node.meta.pop("stack_trace", None)
    torch.export.save(program, path)


def whistles(rises: Tensor) -> Tensor:
    time = torch.arange(SAMPLES) / RATE
    start, slope, loudness = torch.rand(3, len(rises), 1)
    phase = (1500 + 1000 * start) * time + (2 * rises[:, None] - 1) * (1000 + 1500 * slope) * time**2
    return (0.02 + 0.5 * loudness) * torch.sin(2 * torch.pi * phase) + 0.003 * torch.randn(len(rises), SAMPLES)


def train_listener() -> None:
    mel = torchaudio.transforms.MelSpectrogram(RATE, n_fft=256, hop_length=128, n_mels=24)
    model = nn.Sequential(
        nn.BatchNorm2d(1), nn.Conv2d(1, 8, 5), nn.ReLU(), nn.AdaptiveMaxPool2d(1), nn.Flatten(), nn.Linear(8, 2)
    )

    def loss() -> Tensor:
        rises = torch.randint(2, [32])
        return nn.functional.cross_entropy(model(torch.log(mel(whistles(rises)) + 1e-6)[:, None]), rises)

    fit(model, loss, 200, torch.zeros(1, 1, 24, 16), "whistles.pt2")
    for rises, name in enumerate(["falling", "rising"]):
        Path("sounds", name).mkdir(parents=True, exist_ok=True)
        for index, sound in enumerate(whistles(torch.full([4], rises))):
            with wave.open(f"sounds/{name}/{name}{index}.wav", "wb") as file:
                file.setparams((1, 2, RATE, SAMPLES, "NONE", ""))
                file.writeframes((sound * 32768).short().numpy().tobytes())


def squares(count: int) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Pictures of a red or a blue square, with its centre, its side and its colour."""
    centre, side, is_blue = (
        0.2 + 0.6 * torch.rand(count, 2),
        0.2 + 0.2 * torch.rand(count, 1),
        torch.randint(2, [count]),
    )
    inside = ((torch.arange(SIDE) + 0.5) / SIDE - centre[..., None]).abs() < side[..., None] / 2
    mask = inside[:, 0, None, :, None] & inside[:, 1, None, None, :]
    colour = 30 + 200 * nn.functional.one_hot(2 * is_blue, 3)
    return torch.where(mask, colour[..., None, None], torch.randint(40, 160, [count, 1, 1, 1])), centre, side, is_blue


class Detector(nn.Module):
    """One anchor for each cell. It gives box encodings, and logits for the background and the two colours."""

    def __init__(self) -> None:
        super().__init__()
        halving = [layer for depth in (3, 16, 16) for layer in (nn.Conv2d(depth, 16, 4, 2, 1), nn.ReLU())]
        self.body = nn.Sequential(*halving)
        self.encodings, self.logits = nn.Conv2d(16, 4, 1), nn.Conv2d(16, 3, 1)

    def forward(self, picture: Tensor) -> dict[str, Tensor]:
        features = self.body(picture)
        return {name: getattr(self, name)(features).flatten(2).transpose(1, 2) for name in ("encodings", "logits")}


def train_detector() -> None:
    model, steps = Detector(), (torch.arange(CELLS) + 0.5) / CELLS
    anchors = torch.cartesian_prod(steps, steps)

    def loss() -> Tensor:
        pictures, centre, side, is_blue = squares(32)
        given, offsets = model((pictures - 128) / 64), centre[:, None] - anchors
        is_near = offsets.abs().amax(2) < 0.16
        sizes = torch.log(side / ANCHOR)[:, None].expand_as(offsets)
        encodings = torch.cat([10 * offsets / ANCHOR, 5 * sizes], 2)
        box_loss = nn.functional.smooth_l1_loss(given["encodings"][is_near], encodings[is_near])
        return box_loss + nn.functional.cross_entropy(given["logits"].transpose(1, 2), is_near * (1 + is_blue[:, None]))

    fit(model, loss, 600, torch.zeros(1, 3, SIDE, SIDE), "squares.pt2")
    Path("pictures").mkdir(exist_ok=True)
    for index, picture in enumerate(squares(8)[0]):
        Image.fromarray(picture.permute(1, 2, 0).byte().numpy()).save(f"pictures/square{index}.png")
    cells = torch.cat([anchors, torch.full_like(anchors, ANCHOR)], 1)
    numpy.save("anchors.npy", cells.numpy())


if __name__ == "__main__":
    torch.manual_seed(0)
    torch.set_num_threads(1)
    train_listener()
    train_detector()
