"""Exports three small networks over a window of 100 frames of 16 features. Their weights are seeded, not trained.

python export.py FOLDER
"""

import sys
from pathlib import Path

import numpy as np
import torch
from torch import nn

FEATURES, FRAMES, CHANNELS = 16, 100, 32


class Dilated(nn.Module):
    """Causal residual convolutions, with a score for each frame."""

    def __init__(self) -> None:
        super().__init__()
        self.first, self.last = nn.Conv1d(FEATURES, CHANNELS, 1), nn.Conv1d(CHANNELS, 1, 1)
        self.layers = nn.ModuleList(nn.Conv1d(CHANNELS, CHANNELS, 3, dilation=2**depth) for depth in range(6))

    def forward(self, frames: torch.Tensor) -> torch.Tensor:
        x = self.first(frames)
        for depth, layer in enumerate(self.layers):
            x = x + torch.relu(layer(nn.functional.pad(x, (2 * 2**depth, 0))))
        return torch.sigmoid(self.last(x))


class Spotter(nn.Module):
    """Unpadded convolutions, and one set of scores from their mean over the window."""

    def __init__(self) -> None:
        super().__init__()
        layers: list[nn.Module] = [nn.Conv1d(FEATURES, CHANNELS, 4, stride=2), nn.ReLU()]
        for _ in range(3):
            layers += [nn.Conv1d(CHANNELS, CHANNELS, 5), nn.ReLU()]
        self.layers, self.scores = nn.Sequential(*layers), nn.Linear(CHANNELS, 12)

    def forward(self, frames: torch.Tensor) -> torch.Tensor:
        return torch.softmax(self.scores(self.layers(frames).mean(2)), 1)


class Recurrent(nn.Module):
    """A convolution and a GRU, with scores from its last step."""

    def __init__(self) -> None:
        super().__init__()
        self.conv, self.gru = nn.Conv1d(FEATURES, CHANNELS, 3), nn.GRU(CHANNELS, CHANNELS, batch_first=True)
        self.scores = nn.Linear(CHANNELS, 12)

    def forward(self, frames: torch.Tensor) -> torch.Tensor:
        sequence, _ = self.gru(torch.relu(self.conv(frames)).transpose(1, 2))
        return torch.softmax(self.scores(sequence[:, -1]), 1)


def main() -> None:
    folder = Path(sys.argv[1])
    torch.manual_seed(0)
    windows = torch.randn(8, FEATURES, FRAMES)
    np.save(folder / "windows.npy", windows.numpy())
    for network in (Dilated, Spotter, Recurrent):
        exported = torch.export.export(network().eval(), (windows[:1].clone(),))
        torch.export.save(exported, folder / f"{network.__name__.lower()}.pt2")


if __name__ == "__main__":
    main()
