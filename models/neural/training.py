"""The one training loop."""

import copy
import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from spillover.models.base import option
from spillover.models.metrics import auc
from spillover.models.neural.batches import Tensors

SCORING_BATCH = 2048
# A CPU is fastest while a batch fits its cache. A GPU idles on anything so small.
LARGEST_BATCH = {"cpu": 1024, "cuda": 8192}


@dataclass(frozen=True)
class TrainingOptions:
    learning_rate: float = option(0.01, gt=0, le=1)
    weight_decay: float = option(0.1, ge=0)
    dropout: float = option(0.2, ge=0, lt=1)
    # The L1 penalty on the input gates. It is divided by the square root of the number of training rows.
    sparsity: float = option(0.15, ge=0)
    # By default 20 epochs, falling to 6 on a large book, where each epoch has many more steps.
    epochs: int | None = option(None, ge=1)
    patience: int = option(5, ge=1)


def device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


@contextmanager
def repeatable(seed: int) -> Iterator[None]:
    """Seed torch and fix the order of its sums, then leave it as it was."""
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    threads, strict = torch.get_num_threads(), torch.are_deterministic_algorithms_enabled()
    with torch.random.fork_rng(range(torch.cuda.device_count())):
        torch.manual_seed(seed)
        # These networks are too small to gain from threads, and one thread sums alike on any machine.
        torch.set_num_threads(1)
        if device().type == "cuda":
            torch.use_deterministic_algorithms(True, warn_only=True)
        try:
            yield
        finally:
            torch.set_num_threads(threads)
            if device().type == "cuda":
                torch.use_deterministic_algorithms(strict)


def optimise(
    network: Any,
    rows: Tensors,
    defaults: Tensor,
    held_out: Tensors,
    outcomes: np.ndarray,
    plan: TrainingOptions,
) -> None:
    """Leave `network` with the running average of its weights at the epoch that validated best."""
    size = int(np.clip(len(rows) // 24, 32, LARGEST_BATCH[defaults.device.type]))
    steps = math.ceil(len(rows) / size)
    epochs = plan.epochs or int(np.clip(800_000 // len(rows), 6, 20))
    weights = list(network.parameters())
    optimiser = torch.optim.AdamW(weights, plan.learning_rate, weight_decay=plan.weight_decay, fused=True)
    cosine = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, epochs * steps)
    average = copy.deepcopy(network).eval()
    averaged = list(average.parameters())
    best, best_epoch, best_state = -math.inf, 0, average.state_dict()
    network.train()
    for epoch in range(epochs):
        for step, chosen in enumerate(
            torch.randperm(len(rows)).to(defaults.device).split(size), epoch * steps
        ):
            logits = network(rows.batch(chosen))
            loss = nn.functional.binary_cross_entropy_with_logits(
                logits, defaults[chosen, None].expand_as(logits)
            )
            optimiser.zero_grad()
            (loss + plan.sparsity / len(rows) ** 0.5 * network.openness()).backward()
            optimiser.step()
            cosine.step()
            get_ema_multi_avg_fn(1 - max(1 / steps, 4 / (step + 4)))(averaged, weights, None)
        score = auc(outcomes, predict(average, held_out))
        if score > best:
            best, best_epoch, best_state = score, epoch, copy.deepcopy(average.state_dict())
        elif epoch - best_epoch >= plan.patience:
            break
    network.load_state_dict(best_state)
    network.eval()


@torch.no_grad()
def predict(network: nn.Module, rows: Tensors) -> np.ndarray:
    """A network gives one logit for each of its members, and their mean is its answer."""
    everyone = torch.arange(len(rows), device=rows.own.device)
    logits = [network(rows.batch(chosen)).mean(dim=1) for chosen in everyone.split(SCORING_BATCH)]
    return torch.cat(logits).cpu().numpy().astype(float)
