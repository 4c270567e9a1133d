"""A user's code is not in the bundle, so a few invented rows show whether it still scores as it did in training."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from spillover.core.errors import InputError
from spillover.core.files import read_json, write_json
from spillover.models.base import Model
from spillover.models.own.invented import unlinked

FILE = "fingerprint.json"
# Each numeric column's typical value, or 1, is multiplied by these in turn.
FACTORS = np.array([1, 0.5, 2, 0, 1.2, 0.8, 5])

Typical = Mapping[str, float | str | None]


def record(model: Model, name: str, typical: Typical, folder: Path) -> None:
    logits = _logits(model, typical)
    if logits.shape != FACTORS.shape or not np.isfinite(logits).all():
        raise InputError(
            f"`{name}` must give one finite logit for each row. Run `spillover.check_model` on it."
        )
    write_json(folder / FILE, logits.tolist())


def verify(model: Model, name: str, typical: Typical, folder: Path) -> None:
    if not np.allclose(_logits(model, typical), read_json(folder / FILE), rtol=0, atol=1e-4):
        raise InputError(
            f"`{name}` does not score as it did when it was saved. If its code has changed, restore it, and "
            "give the new code another class name. Otherwise run `spillover.check_model` on it."
        )


def _logits(model: Model, typical: Typical) -> np.ndarray:
    spec, rows = model.spec, np.arange(len(FACTORS))
    numbers = np.array([typical.get(name) or 1 for name in spec.columns], float)
    table = numbers * FACTORS[(rows[:, None] + np.arange(len(numbers))) % len(FACTORS)]
    categories = np.array([[typical.get(column.name) for column in spec.categories]] * len(rows), object)
    return np.asarray(model.logits(unlinked(spec, table, categories)), float)
