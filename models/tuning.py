"""Searches the papers' grids with Optuna. Only the training and validation windows are read."""

import math
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

import optuna

from models.base import Labelled
from models.catalogue import make_model, parse_options
from models.metrics import auc

NETWORK = {"learning_rate": [0.001, 0.005, 0.01], "dropout": [0.0, 0.25, 0.5], "sparsity": [0.0, 0.1, 0.3]}
BOOSTED = {
    "learning_rate": [0.001, 0.01, 0.1],
    "depths": [(2,), (3,), (4,)],
    "trees": [50, 100, 250, 500],
    "alpha": [round(tenths / 10, 1) for tenths in range(1, 10)],
}
GRIDS: dict[str, dict[str, list]] = {
    "logistic": {"penalty": ["l1", "l2"]},
    "scorecard": {"bins": [3, 4, 6, 10], "least_information_value": [0.01, 0.02, 0.05]},
    "random-forest": {"trees": [100, 200, 500], "min_leaf": [2, 5, 10], "depth": [6, 8, 12]},
    "xgboost": BOOSTED,
    "xgboost-graph": BOOSTED,
    "dnn": NETWORK | {"width": [16, 32, 64]},
    "rgcn": NETWORK | {"width": [16, 32, 64]},
    "fusion": NETWORK
    | {"gnn": ["gat", "gin"], "heads": [1, 2, 4], "width": [16, 32, 64], "epsilon": [0.0, 0.2, 0.4]},
    "homophily-gat": NETWORK | {"neighbours": [3, 5, 10], "mix": [0.3, 0.5, 0.7, 0.9]},
    "mixr": NETWORK | {"width": [16, 32, 64, 128], "event_width": [10, 20, 40]},
    "hg-dra": NETWORK | {"learning_rate": [0.0005, 0.001, 0.005, 0.01], "heads": [2, 8], "depth": [1, 2, 3]},
    "blend": {f"network.{key}": values for key, values in NETWORK.items()}
    | {"trees.depths": [(2,), (3,), (4,), (6,)], "trees.column_share": [0.2, 0.4, 0.8]},
}


@dataclass(frozen=True)
class Attempt:
    options: dict[str, Any]
    validation_auc: float


def search(
    name: str,
    current: dict[str, Any],
    train: Labelled,
    validation: Labelled,
    *,
    seed: int,
    seconds: float,
    trials: int | None,
    report: Callable[[Attempt], None],
) -> list[Attempt]:
    """The first attempt is with the current settings, so the best is never worse than they are."""
    attempts: dict[str, Attempt] = {}

    def attempt(options: dict[str, Any]) -> float:
        key = repr(asdict(parse_options(name, options)))
        if key not in attempts:
            model = make_model(name, train.examples.layout, options)
            model.fit(train, validation, seed)
            attempts[key] = Attempt(options, auc(validation.defaults, model.logits(validation.examples)))
            report(attempts[key])
        return attempts[key].validation_auc

    def objective(trial: optuna.Trial) -> float:
        options = {key: dict(value) if isinstance(value, dict) else value for key, value in current.items()}
        for path, values in GRIDS[name].items():
            part, _, key = path.rpartition(".")
            (options.setdefault(part, {}) if part else options)[key] = values[
                trial.suggest_int(path, 0, len(values) - 1)
            ]
        return attempt(options)

    deadline = time.monotonic() + seconds
    attempt(current)
    optuna.logging.disable_default_handler()
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed))
    # A small grid is soon exhausted, and a repeated point costs nothing.
    points = math.prod(map(len, GRIDS[name].values()))
    while (
        time.monotonic() < deadline
        and len(attempts) < (trials or math.inf)
        and len(study.trials) < 5 * points
    ):
        study.optimize(objective, n_trials=1)
    return list(attempts.values())
