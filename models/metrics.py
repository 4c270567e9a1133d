"""How well PDs rank and fit outcomes. `weights` are a sampled book's: one for each row, or None."""

import numpy as np


def log_loss(defaults: np.ndarray, logits: np.ndarray, weights: np.ndarray | None = None) -> float:
    return float(np.average(np.logaddexp(0, logits) - defaults * logits, weights=weights))


def auc(defaults: np.ndarray, scores: np.ndarray, weights: np.ndarray | None = None) -> float:
    """NaN with only one class."""
    bad, _ = placements(defaults, scores, weights)
    if not 0 < len(bad) < len(defaults):
        return float("nan")
    return float(np.average(bad, weights=weights_at(weights, defaults == 1)))


def placements(
    defaults: np.ndarray, scores: np.ndarray, weights: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """DeLong's components: the share of good loans below each default, and of defaults above each good loan."""
    weights = np.ones(len(scores)) if weights is None else weights

    def share_below(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
        order = np.argsort(scores[others])
        ordered, below = scores[others][order], np.append(0, weights[others][order].cumsum())
        left, right = (below[np.searchsorted(ordered, scores[rows], side)] for side in ("left", "right"))
        return (left + right) / (2 * below[-1] or 1)

    return share_below(defaults == 1, defaults == 0), 1 - share_below(defaults == 0, defaults == 1)


def auc_terms(defaults: np.ndarray, scores: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """Each row's part in the AUC's error: their squares add up to DeLong's variance. NaN with under two of a class."""
    weights = np.ones(len(scores)) if weights is None else weights
    terms = np.full(len(scores), np.nan)
    for outcome, part in zip((1, 0), placements(defaults, scores, weights), strict=True):
        if (count := len(part)) > 1:
            shares = weights[defaults == outcome] / weights[defaults == outcome].sum()
            terms[defaults == outcome] = shares * (part - shares @ part) * np.sqrt(count / (count - 1))
    return terms


def clustered_error(terms: np.ndarray, firms: np.ndarray) -> float:
    """The standard error from each row's term, summed within the firms, which are numbered from 0."""
    return float(np.linalg.norm(np.bincount(firms, terms)))


def auc_error(defaults: np.ndarray, scores: np.ndarray, weights: np.ndarray | None = None) -> float:
    """DeLong's standard error of an AUC."""
    if len(np.unique(defaults)) < 2:
        return float("nan")
    return float(np.linalg.norm(auc_terms(defaults, scores, weights)))


def beats_chance(defaults: np.ndarray, scores: np.ndarray, weights: np.ndarray | None = None) -> bool:
    """Whether the AUC is above 0.5, one-sided at 2.5%: by Mann and Whitney's test or, with weights, by DeLong's."""
    from scipy.stats import mannwhitneyu

    if weights is not None:
        return auc(defaults, scores, weights) - 1.96 * auc_error(defaults, scores, weights) > 0.5
    return bool(
        mannwhitneyu(scores[defaults == 1], scores[defaults == 0], alternative="greater").pvalue < 0.025
    )


def weights_at(weights: np.ndarray | None, rows: np.ndarray) -> np.ndarray | None:
    return None if weights is None else weights[rows]


def effective_weights(defaults: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """The weights, scaled to add up to the number of unsampled loans that would tell the default rate as exactly.

    Tests and penalties that count loans can then take them as counts (Korn and Graubard, 1998). Kish's size would
    be far too small for a book that kept every default, since the defaults carry most of the information.
    """
    if weights is None or not len(weights):
        return np.ones(len(defaults))
    rate = np.average(defaults, weights=weights)
    parts = weights[defaults == 1], weights[defaults == 0]
    bad, good = (np.average(of, weights=of) for of in (part if len(part) else weights for part in parts))
    return weights / ((1 - rate) * bad + rate * good)
