"""Prepares a module for pruning by the alternating direction method of multipliers."""

import tempfile
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from .. import _job
from .._errors import UnsupportedError
from ._module import Module

# Merged layers could not be told apart in the report.
TRIAL = {"no_check": True, "skip_pass": "merge-sibling-layers"}


class Admm:
    """Pulls the filters that `sprat.prune(module, output, **options)` would remove towards zero, while the rest learn.

    Add `penalty()` to the loss, call `update()` every few dozen steps, and `prune()` in the end. Raising `rho` as
    training goes on tightens the pull.
    """

    def __init__(self, module: Module, output: str | Path, *, rho: float = 0.05, **options: Any) -> None:
        self.rho = rho
        self._module, self._output, self._options = module, Path(output), options
        # Samples that are given only in the end must not change the criterion.
        if "calibration" not in options:
            options.setdefault("criterion", "l2")
        self._layers = module._filters()
        self._duals = {part: torch.zeros_like(part) for parts in self._layers.values() for part, _ in parts}
        self._targets = self._projection()

    def penalty(self) -> Tensor:
        errors = [
            (part - target + self._duals[part] / self.rho).square().sum() for part, target in self._targets.items()
        ]
        return self.rho / 2 * sum(errors, torch.zeros(()))

    def update(self) -> float:
        """Chooses the channels again. Returns the share of the filters' squared norm that pruning would still remove."""
        self._targets = self._projection()
        for part, target in self._targets.items():
            self._duals[part] += self.rho * (part.detach() - target)
        removed = sum(float(part.detach()[target == 0].square().sum()) for part, target in self._targets.items())
        return removed / (sum(float(part.detach().square().sum()) for part in self._targets) or 1)

    def prune(self, **options: Any) -> dict[str, Any]:
        """Writes the output. More options, such as `calibration`, apply only here."""
        return self._run_prune(self._output, options)

    def _run_prune(self, output: Path, options: dict[str, Any]) -> dict[str, Any]:
        result: dict[str, Any] = _job.run("prune", [self._module], self._options | options | {"output": output})
        return result

    def _projection(self) -> dict[Tensor, Tensor]:
        """The nearest pruned weights to the sum of the weights and the duals."""
        saved = {part: part.data for part in self._duals}
        shifted = {part: part.data + dual / self.rho for part, dual in self._duals.items()}
        try:
            for part, data in shifted.items():
                part.data = data
            with tempfile.TemporaryDirectory(prefix="sprat-") as folder:
                layers = self._run_prune(Path(folder) / self._output.name, TRIAL)["pruning"]["layers"]
        finally:
            for part, data in saved.items():
                part.data = data
        for layer in layers:
            removed = sorted(set(range(layer["channels"])) - set(layer["kept"]))
            parts = self._layers.get(layer["weights"], [])
            if removed and {part.shape[axis] for part, axis in parts} != {layer["channels"]}:
                raise UnsupportedError(f"ADMM cannot find the filters of '{layer['name']}' among the parameters")
            for part, axis in parts:
                shifted[part].movedim(axis, 0)[removed] = 0
        return shifted
