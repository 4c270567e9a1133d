"""How well PDs rank and fit outcomes."""

import numpy as np


def log_loss(defaults: np.ndarray, logits: np.ndarray) -> float:
    return float(np.mean(np.logaddexp(0, logits) - defaults * logits))


def auc(defaults: np.ndarray, scores: np.ndarray) -> float:
    """NaN with only one class."""
    bad, _ = placements(defaults, scores)
    return float(bad.mean()) if 0 < len(bad) < len(defaults) else float("nan")


def placements(defaults: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """DeLong's components: the share of good loans below each default, and of defaults above each good loan."""
    bad, good = scores[defaults == 1], scores[defaults == 0]

    def share_below(values: np.ndarray, others: np.ndarray) -> np.ndarray:
        others = np.sort(others)
        ranks = np.searchsorted(others, values, "left") + np.searchsorted(others, values, "right")
        return ranks / (2 * max(len(others), 1))

    return share_below(bad, good), 1 - share_below(good, bad)


def auc_error(defaults: np.ndarray, scores: np.ndarray) -> float:
    """DeLong's standard error of an AUC."""
    parts = placements(defaults, scores)
    if min(map(len, parts)) < 2:
        return float("nan")
    return float(np.sqrt(sum(part.var(ddof=1) / len(part) for part in parts)))


def beats_chance(defaults: np.ndarray, scores: np.ndarray) -> bool:
    """Whether the AUC is above 0.5 by a one-sided Mann-Whitney test at 2.5%."""
    from scipy.stats import mannwhitneyu

    return bool(
        mannwhitneyu(scores[defaults == 1], scores[defaults == 0], alternative="greater").pvalue < 0.025
    )
