"""Searches the papers' grids with Optuna. Only the training and validation windows are read."""

import math
import sys
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

import optuna

from spillover.models.base import Labelled
from spillover.models.catalogue import make_model, parse_options
from spillover.models.metrics import auc

NETWORK = {"learning_rate": [0.001, 0.005, 0.01], "dropout": [0.0, 0.25, 0.5], "sparsity": [0.0, 0.1, 0.3]}
BOOSTED: dict[str, list] = {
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
    "ensemble": {"network.learning_rate": NETWORK["learning_rate"]}
    | {"deep_depth": [4, 6, 8], "column_share": [0.2, 0.4, 0.8], "half_life": [0.1, 0.3, 1.0]},
}

# Optuna proposes this many trials before it hears how any did, so results do not depend on who runs them.
ROUND = 8


@dataclass(frozen=True)
class Attempt:
    options: dict[str, Any]
    validation_auc: float


def validation_auc(
    name: str, options: dict[str, Any], train: Labelled, validation: Labelled, seed: int
) -> float:
    model = make_model(name, train.examples.spec, options)
    model.fit(train, validation, seed)
    return auc(
        validation.defaults, (model.before_refit or model).logits(validation.examples), validation.weights
    )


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
    spread: Callable[[list[dict[str, Any]]], list[float]] | None = None,
) -> list[Attempt]:
    """The first attempt is with the current settings, so the best is never worse than they are.

    `spread` gives the `validation_auc` of each of a round's options at once.
    """
    attempts: dict[str, Attempt] = {}
    deadline, most = time.monotonic() + seconds, trials or sys.maxsize

    def key(options: dict[str, Any]) -> str:
        return repr(asdict(parse_options(name, options)))

    def in_time() -> bool:
        return not attempts or time.monotonic() < deadline

    optuna.logging.disable_default_handler()
    sampler = optuna.samplers.TPESampler(seed=seed, constant_liar=True)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    # A small grid is soon exhausted, and a repeated point costs nothing.
    points = math.prod(map(len, GRIDS[name].values()))
    while in_time() and len(attempts) < most and len(study.trials) < 5 * points:
        asked = [(trial, _options(name, current, trial)) for trial in (study.ask() for _ in range(ROUND))]
        fresh: dict[str, dict[str, Any]] = {}
        for options in [current, *(options for _, options in asked)]:
            if key(options) not in attempts and len(attempts) + len(fresh) < most:
                fresh.setdefault(key(options), options)
        one_by_one = (validation_auc(name, o, train, validation, seed) for o in fresh.values() if in_time())
        found = spread(list(fresh.values())) if spread and fresh else one_by_one
        for (named, options), figure in zip(fresh.items(), found, strict=False):
            attempts[named] = Attempt(options, figure)
            report(attempts[named])
        for trial, options in asked:
            if key(options) in attempts:
                study.tell(trial, attempts[key(options)].validation_auc)
    return list(attempts.values())


def _options(name: str, current: dict[str, Any], trial: optuna.Trial) -> dict[str, Any]:
    options = {key: dict(value) if isinstance(value, dict) else value for key, value in current.items()}
    for path, values in GRIDS[name].items():
        part, _, key = path.rpartition(".")
        chosen = values[trial.suggest_int(path, 0, len(values) - 1)]
        (options.setdefault(part, {}) if part else options)[key] = chosen
    return options
