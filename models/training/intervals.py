"""The papers' metrics, with bootstrap intervals that resample firms rather than loans."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

METRICS = {
    "auc": "AUC",
    "aucpr": "AUCPR",
    "ks": "KS",
    "brier": "Brier",
    "g_mean": "G-mean",
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
}
RESAMPLES = 500
# The most weights held in memory at once.
BLOCK = 2_000_000


def best_cutoff(defaults: np.ndarray, pds: np.ndarray, weights: np.ndarray | None = None) -> float:
    """The PD at and above which calling a default gives the highest F1."""
    levels, at = np.unique(-pds, return_inverse=True)
    caught = np.bincount(at, defaults if weights is None else defaults * weights).cumsum()
    return float(-levels[(caught / (np.bincount(at, weights).cumsum() + caught[-1])).argmax()])


def resampled(
    defaults: np.ndarray, pds: np.ndarray, firms: np.ndarray, cutoff: float, weights: np.ndarray | None = None
) -> pd.DataFrame:
    """Row 0 holds the metrics themselves, and the rest their resamples.

    The same firms always give the same resamples, so two models' tables subtract to paired differences.
    """
    order = np.argsort(-pds, kind="stable")
    stands_for = 1 if weights is None else weights[order]
    blocks = [
        weighted_metrics(defaults[order], pds[order], drawn * stands_for, cutoff)
        for drawn in _weights(firms, order)
    ]
    return pd.concat(blocks, ignore_index=True)


def interval(samples: pd.Series) -> tuple[float, float, float]:
    """The value and its 95% percentile interval."""
    low, high = samples.iloc[1:].quantile([0.025, 0.975])
    return float(samples.iloc[0]), float(low), float(high)


def weighted_metrics(
    defaults: np.ndarray, pds: np.ndarray, weights: np.ndarray, cutoff: float
) -> pd.DataFrame:
    """One row for each row of weights. Applications come highest PD first."""
    ends = np.append(np.flatnonzero(np.diff(pds)), len(pds) - 1)
    # Counts at or above each distinct PD, after a first column of zeros.
    bad, good = (
        np.pad((weights * kind).cumsum(axis=1)[:, ends], ((0, 0), (1, 0)))
        for kind in (defaults, 1 - defaults)
    )
    at = int((pds[ends] >= cutoff).sum())
    with np.errstate(invalid="ignore", divide="ignore"):
        recall, false_alarms, precision = (
            bad / bad[:, -1:],
            good / good[:, -1:],
            np.nan_to_num(bad / (bad + good)),
        )
        figures = {
            "auc": np.trapezoid(recall, false_alarms),
            "aucpr": (np.diff(recall) * precision[:, 1:]).sum(axis=1),
            "ks": abs(recall - false_alarms).max(axis=1),
            "brier": weights @ (pds - defaults) ** 2 / weights.sum(axis=1),
            "g_mean": np.sqrt(recall[:, at] * (1 - false_alarms[:, at])),
            "precision": precision[:, at],
            "recall": recall[:, at],
            "f1": 2 * bad[:, at] / (bad[:, at] + good[:, at] + bad[:, -1]),
        }
    return pd.DataFrame(figures)


def _weights(firms: np.ndarray, order: np.ndarray) -> Iterator[np.ndarray]:
    distinct, firm = np.unique(firms, return_inverse=True)
    count, rng = len(distinct), np.random.default_rng(0)
    yield np.ones((1, len(firms)))
    for block in np.array_split(range(RESAMPLES), min(RESAMPLES, RESAMPLES * len(firms) // BLOCK + 1)):
        drawn = [np.bincount(rng.integers(count, size=count), minlength=count) for _ in block]
        yield np.array(drawn)[:, firm[order]]
