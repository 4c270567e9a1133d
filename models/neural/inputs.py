"""Which factors a network reads, and the way back from its inputs to them. None of it needs torch."""

from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from spillover.features import names
from spillover.features.dataset.examples import Examples
from spillover.models.base import Model
from spillover.models.neural.additive_arithmetic import Array, Channels
from spillover.models.preprocess import Preprocessor

WEIGHTS = "network.safetensors"


class NetworkInputs(Model):
    # The columns of the table that it reads, and which other parts of a `Batch`.
    roles: ClassVar[tuple[str, ...]] = ("own", "network")
    reads: ClassVar[tuple[str, ...]] = ("profiles",)
    preprocessor: Preprocessor

    def channels(self) -> Channels:
        """The relations through which the additive network reads neighbours."""
        count = len(self.spec.relations)
        return Channels(range(count) if "profiles" in self.reads else [-1] * count)

    @property
    def directions(self) -> np.ndarray:
        """For each column of `Batch.own`. Whether a value is blank has no direction."""
        return self.spec.directions(self.preprocessor.sources or [""]) * ~self.preprocessor.dummies

    @property
    def inputs(self) -> set[str]:
        return {*self.preprocessor.sources, *(name for part in self.reads for name in self._factors(part))}

    def _find_own_profile(self) -> None:
        """The columns of a profile that the model reads of the applicant too, and their places in the table."""
        read = set(self.preprocessor.sources) & set(self.spec.columns)
        columns = [at for at, name in enumerate(self.spec.profile) if name in read]
        places = [self.spec.places[self.spec.profile[at]] for at in columns]
        self._own_profile = np.array(columns, int), np.array(places, int)

    def _own_profiles(self, examples: Examples) -> np.ndarray:
        columns, places = self._own_profile
        profiles = np.full((len(examples), len(self.spec.profile)), np.nan, np.float32)
        profiles[:, columns] = np.arcsinh(examples.table.take(places, axis=1))
        return profiles

    def _by_factor(self, moves: dict[str, Array], batch: Any, count: int) -> np.ndarray:
        """Rows x factors, from what each input adds in a batch that holds whole copies of `count` rows."""
        copies = len(batch.own) // count
        own, own_profile = (
            np.asarray(moves[part]).reshape(copies, count, -1).sum(axis=0) for part in ("own", "own_profile")
        )
        totals = self.preprocessor.by_factor(own, self.spec)
        totals[:, self._own_profile[1]] += own_profile[:, self._own_profile[0]]
        for part, places in self._places.items():
            if not (move := np.asarray(moves.get(part, ()))).size:
                continue
            if part in ("profiles", "records"):
                edge = batch.record_edge if part == "records" else slice(None)
                at = np.asarray(batch.applicant[edge]) % count, places[np.asarray(batch.family[edge])]
                np.add.at(totals, at, move.sum(axis=1))
            else:
                totals[:, places] += move.reshape(copies, count, len(places), -1).sum(axis=(0, 3))
        return totals

    @cached_property
    def _places(self) -> dict[str, np.ndarray]:
        places = self.spec.places
        return {part: np.array([places[name] for name in self._factors(part)], int) for part in self.reads}

    def _factors(self, part: str) -> list[str]:
        spec = self.spec
        if part == "periods":
            return [names.EVENTS] if spec.event_kinds else []
        if part == "members":
            return [names.group(column.name) for column in spec.groups]
        return [names.neighbours(family) for family in spec.families]
