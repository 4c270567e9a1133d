"""The one training loop."""

import copy
import math
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from scipy.optimize import minimize_scalar
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from spillover.models.base import Labelled
from spillover.models.metrics import effective_weights, log_loss
from spillover.models.neural.batches import Tensors
from spillover.models.neural.network import GatedNetwork
from spillover.models.neural.options import TrainingOptions

SCORING_BATCH = 2048
# A CPU is fastest while a batch fits its cache. A GPU takes the same batches, or it would train another model.
LARGEST_BATCH = 1024


@contextmanager
def repeatable(seed: int, where: torch.device) -> Iterator[None]:
    """Seed torch and fix the order of its sums, then leave it as it was. A CPU run never touches CUDA."""
    on_gpu = where.type == "cuda"
    threads, strict = torch.get_num_threads(), torch.are_deterministic_algorithms_enabled()
    with torch.random.fork_rng([where] if on_gpu else []):
        torch.default_generator.manual_seed(seed)
        # These networks are too small to gain from threads, and one thread sums alike on any machine.
        torch.set_num_threads(1)
        if on_gpu:
            os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
            torch.cuda.manual_seed(seed)
            torch.use_deterministic_algorithms(True, warn_only=True)
        try:
            yield
        finally:
            torch.set_num_threads(threads)
            if on_gpu:
                torch.use_deterministic_algorithms(strict)


def optimise(
    network: GatedNetwork,
    rows: Tensors,
    train: Labelled,
    validation: tuple[Tensors, Labelled] | None,
    plan: TrainingOptions,
    seed: int,
) -> None:
    """Leave `network` with the running average of its weights at the epoch, and the share, that validated best.

    Without `validation`, that is the last epoch and the first share.
    """
    if network.additive is not None:
        network.additive.share.fill_(plan.additive[0])
    where, counts = rows.own.device, effective_weights(train.defaults, train.weights)
    defaults, weights = (
        torch.tensor(values[:, None], dtype=torch.float32, device=where)
        for values in (train.defaults, counts / counts.mean())
    )
    price = float(counts.sum()) ** -0.5
    size = int(np.clip(len(rows) // 24, 32, LARGEST_BATCH))
    steps = math.ceil(len(rows) / size)
    epochs = plan.epochs or int(np.clip(800_000 // len(rows), 6, 10 if max(plan.additive) else 20))
    optimiser = _optimiser(network, plan)
    cosine = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, epochs * steps)
    average = copy.deepcopy(network).eval()
    learned, averaged = list(network.parameters()), list(average.parameters())
    # Dropout draws on the device, so the batches have a generator of their own and are the same on any.
    shuffler = torch.Generator().manual_seed(seed)
    best, best_epoch, best_state = math.inf, 0, average.state_dict()
    network.train()
    for epoch in range(epochs):
        batches = torch.randperm(len(rows), generator=shuffler).to(where).split(size)
        for step, chosen in enumerate(batches, epoch * steps):
            logits = network(rows.batch(chosen))
            losses = nn.functional.binary_cross_entropy_with_logits(
                logits, defaults[chosen].expand_as(logits), weights[chosen], reduction="none"
            )
            optimiser.zero_grad()
            (network.summed(losses.mean(dim=0)) + price * network.penalty(plan.sparsity)).backward()
            optimiser.step()
            cosine.step()
            get_ema_multi_avg_fn(1 - max(1 / steps, 4 / (step + 4)))(averaged, learned, None)
        loss = _validate(average, *validation, plan.additive) if validation else -epoch
        if loss < best:
            best, best_epoch, best_state = loss, epoch, copy.deepcopy(average.state_dict())
        elif epoch - best_epoch >= plan.patience:
            break
    network.load_state_dict(best_state)
    network.eval()


@torch.no_grad()
def predict(network: GatedNetwork, rows: Tensors) -> np.ndarray:
    return network.answer(_members(network, rows)).cpu().numpy().astype(float)


def _members(network: GatedNetwork, rows: Tensors) -> Tensor:
    everyone = torch.arange(len(rows), device=rows.own.device)
    return torch.cat([network(rows.batch(chosen)) for chosen in everyone.split(SCORING_BATCH)])


def _optimiser(network: GatedNetwork, plan: TrainingOptions) -> torch.optim.Optimizer:
    """The additive network is too small to need the deep one's weight decay, and bears a faster rate."""
    named = dict(network.named_parameters())
    additive = [named.pop(name) for name in list(named) if name.startswith("additive.")]
    groups: list[dict[str, Any]] = [
        {"params": list(named.values()), "weight_decay": plan.weight_decay},
        {"params": additive, "weight_decay": 0.0, "lr": 1.5 * plan.learning_rate},
    ]
    return torch.optim.AdamW(groups, plan.learning_rate, fused=True)


@torch.no_grad()
def _validate(network: GatedNetwork, rows: Tensors, truth: Labelled, shares: Sequence[float]) -> float:
    """Give the additive network the share with the least log loss, and return that loss.

    On a few dozen defaults, the log loss is steadier than the AUC. It is taken at the logits' best level,
    since default rates move with the years and calibration sets the level anyway.
    """
    members = _members(network, rows)
    weights = np.ones(len(truth)) if truth.weights is None else truth.weights
    if truth.purged is not None:
        # A default that also labels a training loan rewards learning firms by heart, so it only breaks ties.
        weights = np.where(truth.purged, weights / 1000, weights)

    def loss(share: float) -> float:
        if network.additive is not None:
            network.additive.share.fill_(share)
        logits = network.answer(members).cpu().numpy().astype(float)
        return minimize_scalar(
            lambda level: log_loss(truth.defaults, logits + level, weights), bounds=(-10, 10)
        ).fun

    return loss(min(shares, key=loss) if len(shares) > 1 else shares[0])
