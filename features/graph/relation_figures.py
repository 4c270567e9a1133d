"""What a party's neighbours in one relation add up to, in a snapshot or on a form."""

import numpy as np

from spillover.features.figures import ratio

Figures = dict[str, np.ndarray]


def summed(party: np.ndarray, amount: np.ndarray, defaults: Figures, size: int) -> tuple[np.ndarray, Figures]:
    """Each edge's share of its party's total, and each party's figures. `defaults` has a value for each edge."""
    degree, volume = np.bincount(party, minlength=size), np.bincount(party, amount, size)
    # Where every amount is zero, the neighbours share alike.
    share = np.where(volume[party] > 0, ratio(amount, volume[party]), 1 / degree[party])
    return share, {
        "degree": degree,
        "volume": volume,
        "concentration": np.bincount(party, share**2, size),
        "defaults": np.bincount(party, defaults["defaulted"], size),
        **{f"{measure}_share": np.bincount(party, share * of, size) for measure, of in defaults.items()},
    }


def joined(first: Figures, second: Figures) -> tuple[np.ndarray, np.ndarray, Figures]:
    """The part of the total that each of two sets of neighbours has, and the figures of both together."""
    by_volume = first["volume"] + second["volume"] > 0
    one, other = (np.where(by_volume, of["volume"], of["degree"]) for of in (first, second))
    one, other = ratio(one, one + other), ratio(other, one + other)
    powers = {name: 2 if name == "concentration" else int(name.endswith("_share")) for name in second}
    return one, other, {name: first[name] * one**by + second[name] * other**by for name, by in powers.items()}
