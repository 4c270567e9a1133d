"""Rounds of contagion: borrowers whose PD a shock has raised default in turn, by seeded draws."""

from collections.abc import Callable

import numpy as np

from spillover.monitoring.stress_limits import BORROWER_DRAWS, FEWEST_DRAWS, USUAL_DRAWS


def usual_draws(borrowers: int) -> int:
    return int(np.clip(BORROWER_DRAWS // max(borrowers, 1), FEWEST_DRAWS, USUAL_DRAWS))


def spread(
    before: np.ndarray,
    rescore: Callable[[np.ndarray], np.ndarray],
    weights: np.ndarray,
    rounds: int,
    draws: int,
    seed: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Rounds x borrowers: the mean PD after each round. Rounds x draws: each draw's sum of PD times weight.

    `rescore` gives all the PDs if the shock happens and the borrowers at these places default too.
    Only the rise of a PD is drawn, since `before` already allows for the defaults of an ordinary year.
    """
    first = rescore(np.empty(0, int))
    pds, failed = np.tile(first, (draws, 1)), np.zeros((draws, len(before)), bool)
    # A borrower keeps its number through the rounds, so it has defaulted with the probability of its whole rise.
    limits = before + (1 - before) * np.random.default_rng(seed).random(pds.shape)
    means, sums = [first], [pds @ weights]
    for _ in range(1, rounds):
        failing = (pds > limits) & ~failed
        failed |= failing
        for draw in np.flatnonzero(failing.any(axis=1)):
            pds[draw] = rescore(np.flatnonzero(failed[draw]))
        # A borrower's own default is in its PD already. So that PD comes from the draws that it has survived.
        survived = (~failed).sum(axis=0)
        mean = np.divide(
            np.where(failed, 0, pds).sum(axis=0), survived, out=means[-1].copy(), where=survived > 0
        )
        pds = np.where(failed, mean, pds)
        means.append(mean)
        sums.append(pds @ weights)
    return np.array(means), np.array(sums)
