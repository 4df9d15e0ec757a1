"""The optimisers and losses that the models share, and the export of a trained network to ONNX."""

import math
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from deixis.models.exports.onnx_export import export
from deixis.models.record import Floats, Ints

_LEAST_STEPS = 60  # so that a small data set is still learned


@dataclass(frozen=True)
class Trainer:
    seed: int = 0
    progress: Callable[[str, int, int], object] = lambda stage, done, total: None
    notify: Callable[[str], object] = lambda message: None

    def random(self) -> np.random.Generator:
        """Seed PyTorch and return a seeded NumPy generator. Call it before a network is made."""
        torch.manual_seed(self.seed)
        return np.random.default_rng(self.seed)

    def fit(
        self,
        name: str,
        module: nn.Module,
        rows: Ints,
        loss: Callable[[Ints], Tensor],
        epochs: float,
        batch: int = 128,
        rate: float = 3e-3,
        decay: float = 0.05,
    ) -> None:
        """Minimise `loss` over shuffled batches of `rows`."""
        steps = max(_LEAST_STEPS, math.ceil(epochs * len(rows) / batch))
        optimiser = torch.optim.AdamW(module.parameters(), rate, weight_decay=decay, fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rate, steps, pct_start=0.1)
        random, waiting = self.random(), rows[:0]
        module.train()
        for step in range(steps):
            if len(waiting) < batch:
                waiting = random.permutation(rows)
            optimiser.zero_grad()
            loss(waiting[:batch]).backward()
            nn.utils.clip_grad_norm_(module.parameters(), 5)
            optimiser.step()
            schedule.step()
            waiting = waiting[batch:]
            self.progress(name, step + 1, steps)
        module.eval()


def tensors(arrays: Mapping[str, NDArray[Any]]) -> dict[str, Tensor]:
    return {name: torch.from_numpy(np.ascontiguousarray(array)) for name, array in arrays.items()}


def exported(
    module: nn.Module, inputs: Mapping[str, NDArray[Any]], outputs: int = 1, free: tuple[int, ...] = (0,)
) -> NDArray[np.uint8]:
    """Return the network as the bytes of an ONNX file. `inputs` are a sample of two rows or more."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "head.onnx"
        export(module, tensors(inputs), [f"output{number}" for number in range(outputs)], path, free)
        model = onnx.load(path)
    # The exporter notes each operation's source file, which would tie the weights to one machine.
    for part in (model.graph, *model.graph.node, *model.graph.input, *model.graph.value_info):
        del part.metadata_props[:]
    return np.frombuffer(model.SerializeToString(), np.uint8)


def minimise(start: Floats, loss: Callable[[Tensor], Tensor], steps: int = 100) -> Floats:
    """Return the values that minimise `loss`, by L-BFGS. It suits small problems that fit in one batch."""
    values = torch.tensor(start, dtype=torch.float32, requires_grad=True)
    optimiser = torch.optim.LBFGS([values], max_iter=steps, line_search_fn="strong_wolfe")

    def evaluate() -> Tensor:
        optimiser.zero_grad()
        total = loss(values)
        total.backward()
        return total

    optimiser.step(evaluate)
    return values.detach().numpy()


def logistic(
    features: Floats, chances: NDArray[Any], start: Floats | None = None, weights: Floats | None = None
) -> Floats:
    """Return the coefficients of a logistic regression, with an L2 penalty on their distance from `start`."""
    start = np.zeros(features.shape[1], np.float32) if start is None else start
    given, wanted, prior = (torch.tensor(array, dtype=torch.float32) for array in (features, chances, start))
    counts = None if weights is None else torch.tensor(weights)

    def loss(values: Tensor) -> Tensor:
        errors = functional.binary_cross_entropy_with_logits(given @ values, wanted, counts, reduction="sum")
        return errors + 0.5 * (values - prior).square().sum()

    return minimise(start, loss)


def ranking_loss(scores: Tensor, relevant: Tensor, wrong: Tensor) -> Tensor:
    """Return each of Q queries' mean loss for ranking a relevant photo below the wrong ones.

    The scores and both masks are (Q, N).
    """
    rivals = scores.masked_fill(~wrong, -1e4).logsumexp(-1, keepdim=True)
    return (functional.softplus(rivals - scores) * relevant).sum(-1) / relevant.sum(-1).clamp_min(1)
