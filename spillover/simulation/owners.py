"""The register of owners: which person holds what stake in which firm, from when to when."""

import numpy as np

NOMINEE = 0
NOMINEE_SHARE = 0.05
NOMINEE_STAKE = 0.01
# The share of firms that have a first, a second and a third owner.
OWNED = np.array([0.9, 0.45, 0.15])
MONTHLY_SALES = 0.004
# A firm that has failed or left stays on the register for this long.
STRUCK_OFF_DAYS = 180
OPEN = np.iinfo(np.int32).max


class Owners:
    """One entry for each stake ever held. Days count from the book's first."""

    def __init__(self, firms: int, rng: np.random.Generator) -> None:
        self.rng = rng
        # First, second and third owners come from separate pools, so nobody holds two stakes in a firm.
        self.pool = round(1.5 * firms)
        self.persons = 1 + len(OWNED) * self.pool
        types = {"person": "int32", "firm": "int32", "day": "int32", "end": "int32", "weight": "float64"}
        self.stakes = {name: np.empty(0, kind) for name, kind in types.items()}

    def register(self, firms: np.ndarray, day: int, founders: np.ndarray) -> None:
        """`founders` has each firm's first owner, or 0 for anyone."""
        held = self.rng.random((len(firms), 1)) < OWNED
        held[founders > 0, 0] = True
        parts = self.rng.uniform(0.2, 1, held.shape) * held
        fronted = self.rng.random(len(firms)) < NOMINEE_SHARE
        row, rank = np.nonzero(held)
        person = 1 + rank * self.pool + self.rng.integers(self.pool, size=len(row))
        person = np.where((rank == 0) & (founders[row] > 0), founders[row], person)
        weight = parts[row, rank] / parts.sum(axis=1)[row] * (1 - NOMINEE_STAKE * fronted[row])
        self._add(person, firms[row], day, np.floor(100 * weight) / 100)
        self._add(NOMINEE, firms[fronted], day, NOMINEE_STAKE)

    def strike_off(self, firms: np.ndarray, day: int) -> None:
        end = self.stakes["end"]
        end[np.isin(self.stakes["firm"], firms) & (end == OPEN)] = day + STRUCK_OFF_DAYS

    def leading(self, among: np.ndarray, first_day: int) -> tuple[np.ndarray, np.ndarray]:
        """The first owners of the marked parties that have closed but are still on the register, and those parties."""
        person, firm, _, end, _ = self.stakes.values()
        closed = among[firm] & (end != OPEN) & (end > first_day + 31)
        closed &= (person != NOMINEE) & (person <= self.pool)
        return person[closed], firm[closed]

    def change_hands(self, first_day: int, days: int) -> None:
        person, firm, day, end, weight = self.stakes.values()
        held = np.flatnonzero((end == OPEN) & (person != NOMINEE) & (day < first_day))
        sold = held[self.rng.random(len(held)) < MONTHLY_SALES]
        end[sold] = first_day + self.rng.integers(days, size=len(sold))
        rank, seller = np.divmod(person[sold] - 1, self.pool)
        buyer = (seller + self.rng.integers(1, self.pool, len(sold))) % self.pool
        self._add(1 + rank * self.pool + buyer, firm[sold], end[sold], weight[sold])

    def exposure(self, first_day: int, traits: list[np.ndarray]) -> np.ndarray:
        """For each party, each trait's mean over the firms that share a real owner with it."""
        person, firm, day, end, _ = self.stakes.values()
        held = (day < first_day) & (end >= first_day) & (person != NOMINEE)
        person, firm = person[held], firm[held]

        def over_sisters(trait: np.ndarray) -> np.ndarray:
            return np.bincount(firm, np.bincount(person, trait[firm])[person] - trait[firm], len(trait))

        sisters = over_sisters(np.ones(len(traits[0])))
        return np.array([over_sisters(trait) for trait in traits]) / np.maximum(sisters, 1)

    def _add(
        self, person: np.ndarray | int, firm: np.ndarray, day: np.ndarray | int, weight: np.ndarray | float
    ) -> None:
        added = np.broadcast_arrays(person, firm, day, OPEN, weight)
        for (name, column), rows in zip(self.stakes.items(), added, strict=True):
            self.stakes[name] = np.append(column, rows.astype(column.dtype))
