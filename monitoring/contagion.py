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
    scored = np.tile(rescore(np.empty(0, int)), (draws, 1))
    # A borrower keeps its limit through the rounds, so it has defaulted with the probability of its whole rise.
    limits = before + (1 - before) * np.random.default_rng(seed).random(scored.shape)
    pds, highest = scored.copy(), np.tile(before, (draws, 1))
    means, sums = [scored[0].copy()], [pds @ weights]
    for _ in range(1, rounds):
        failing = (scored > limits) & (highest <= limits)
        highest = np.maximum(highest, scored)
        for draw in np.flatnonzero(failing.any(axis=1)):
            alive = (highest[draw] <= limits[draw]) & (highest[draw] < 1)
            again = rescore(np.flatnonzero(highest[draw] > limits[draw]))
            # A drawn default is in the borrower's PD already, so its score is not read again.
            # The draws that it survives stand in for those that it does not.
            survival = (1 - highest[draw, alive]) / (1 - before[alive])
            pds[draw, alive] += (again - scored[draw])[alive] / survival
            scored[draw, alive] = again[alive]
        # As a change since round 1, so that a PD that no draw moves stays exactly as it was.
        means.append((means[0] + (pds - means[0]).mean(axis=0)).clip(0, 1))
        sums.append(pds @ weights)
    return np.array(means), np.array(sums)
