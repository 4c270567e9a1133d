"""Searches the lender's columns for parts of the test window that rank or calibrate worse than the whole."""

import numpy as np
import pandas as pd
from scipy import special, stats

from spillover.models.calibration import Calibration
from spillover.models.explain import evenly
from spillover.models.metrics import auc
from spillover.models.training.dataset import Dataset
from spillover.monitoring import segments, statistics
from spillover.monitoring.promotion.comparison import weights_of
from spillover.monitoring.validation.performance import FEWEST_DEFAULTS, Figures, outline
from spillover.serving.reasons.wording import Labels, describe

MOST_COLUMNS, MOST_ROWS, MOST_LISTED = 30, 20_000, 8
# The share of flagged parts that may be chance, by Benjamini and Hochberg.
FALSE_DISCOVERIES = 0.05


def weak_spots(dataset: Dataset, test: pd.DataFrame, relied_on: list[str], labels: Labels) -> Figures:
    """`test` are the report's rows of that window, and `relied_on` are factors, the most important first."""
    spec, rows = dataset.spec, evenly(test.index[test["in_backtest"].astype(bool)].to_numpy(), MOST_ROWS)
    numbers, categories = (dataset.examples.rowwise(part, rows) for part in ("table", "categories"))
    values = {column.name: numbers[:, at].astype(float) for at, column in enumerate(spec.numbers)}
    values |= {column.name: categories[:, at] for at, column in enumerate(spec.categories)}
    # A column that the model passes over may be the one that it is wrong about.
    chosen = [name for name in dict.fromkeys([*relied_on, *values]) if name in values][:MOST_COLUMNS]
    return search(
        test.loc[rows], pd.DataFrame({describe(name, spec, labels): values[name] for name in chosen}, rows)
    )


def search(rows: pd.DataFrame, values: pd.DataFrame) -> Figures:
    """`values` has, by title, the columns to cut `rows` by. Each firm is in `rows` once per horizon.

    Parts are judged by PDs whose level and slope are refitted to all the rows. Otherwise a downturn that the model
    missed would make a weak spot of every part.
    """
    logits, found = special.logit(rows["pd"].clip(1e-9, 1 - 1e-9).to_numpy()), []
    if rows["default"].nunique() == 2:
        refit = Calibration.fit(logits, rows["default"].to_numpy(), 0.0, {}, weights=weights_of(rows))
        kept = rows.filter(["firm_id", "default", "weight"]).assign(pd=refit.pds(logits))
        bands = {segments.PREFIX + str(title): segments.bands(column) for title, column in values.items()}
        for title, value, inside in segments.parts(kept.assign(**bands)):
            if len(inside) < len(rows):
                found += [{"by": title, "name": value} | test for test in _tests(inside)]
    adjusted = stats.false_discovery_control([test["p"] for test in found]) if found else []
    for test, chance in zip(found, adjusted, strict=True):
        test["flagged"] = bool(chance < FALSE_DISCOVERIES)
    return {"tests": len(found), "worst": sorted(found, key=lambda test: test["p"])[:MOST_LISTED]}


def _tests(rows: pd.DataFrame) -> list[Figures]:
    pds, weights, tests = rows["pd"].to_numpy(), weights_of(rows), []
    cohort, figures = statistics.Cohort.of(rows["default"].to_numpy(), pds, weights), outline(rows)
    if max(cohort.defaults, cohort.expected) >= FEWEST_DEFAULTS:
        low = float(statistics.jeffreys(*cohort))
        tests.append({"fault": "PD too low" if low < 0.5 else "PD too high", "p": 2 * min(low, 1 - low)})
    implied = _implied_auc(pds, np.ones(len(rows)) if weights is None else weights)
    if (ranking := figures["auc"]) and ranking.error > 0:
        tests.append(
            {"fault": "ranks badly", "p": float(special.ndtr((ranking.value - implied) / ranking.error))}
        )
    return [figures | {"implied_auc": implied} | test for test in tests]


def _implied_auc(pds: np.ndarray, weights: np.ndarray) -> float:
    """The AUC if the PDs were right. Firms that are alike in a strong column are harder to rank, through no fault."""
    outcomes = np.repeat([1, 0], len(pds))
    return auc(outcomes, np.tile(pds, 2), np.append(weights * pds, weights * (1 - pds)))
