"""The register of erased parties. It knows an id by a keyed hash, which is also the party's pseudonym."""

import re
import secrets
from collections.abc import Collection, Iterable, Iterator
from dataclasses import asdict, dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

from spillover.core.errors import Damaged
from spillover.core.files import digest, read_json, write_json
from spillover.core.pseudonyms import Pseudonyms

# The ledger's action.
ERASE = "erase"
FILE = "erased.json"
PREFIX = "erased-"
REMEDY = "Restore it from a backup made since the last `spillover erase`."
# The most words of an id that is found inside a longer text.
MOST_WORDS = 8
# `Erased.keys` of every register that this process has read. Pseudonyms are random, so no two projects' clash.
KEPT_KEYS: dict[str, int] = {}


@dataclass(frozen=True)
class Erased:
    secret: str = field(default_factory=lambda: secrets.token_urlsafe(12), repr=False)
    # By pseudonym, the key that the party's rows keep. Ties go by key, so a new one would move other firms' PDs.
    keys: dict[str, int] = field(default_factory=dict)
    # The pseudonyms that the stored files do not have yet, since their erasure has not finished.
    pending: list[str] = field(default_factory=list)
    # The hashes of other parties' ids that have an erased one inside them.
    spared: list[str] = field(default_factory=list)
    # For a model that knew an erased id as a category: its bundle's checksum since, by the one before.
    checksums: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, state: Path) -> "Erased":
        """Of the project with this state folder. Whatever reads stored ids calls this, to learn the `KEPT_KEYS`."""
        try:
            found = (state / FILE).stat()
        except FileNotFoundError:
            return NOBODY
        return _read(state / FILE, (found.st_ino, found.st_mtime_ns, found.st_size))

    def __bool__(self) -> bool:
        return bool(self.keys)

    def save(self, path: Path) -> None:
        """It holds its own checksum, so that a server never reads one without the other."""
        write_json(path, asdict(self) | {"digest": digest(asdict(self))})

    def pseudonyms(self, ids: Collection[str]) -> dict[str, str]:
        """Those that these ids have, or would have."""
        return {name: f"{PREFIX}{hashed:016x}" for name, hashed in zip(ids, self._hashes(ids), strict=True)}

    def has(self, name: str) -> bool:
        return bool(self) and self.pseudonyms([name])[name] in self.keys

    def found_in(self, ids: Any, texts: Iterable[str] = (), *, pending: bool = False) -> Pseudonyms:
        """For the erased ids that are among `ids`, or anywhere in `texts`."""
        import numpy as np

        erased = self.keys.keys() - set(() if pending else self.pending)
        given = np.concatenate([np.asarray(ids, object), np.array([*_parts(texts)], object)])
        wanted = np.array([int(name.removeprefix(PREFIX), 16) for name in {*erased, *self.spared}], np.uint64)
        found = self.pseudonyms(set(given[np.isin(self._hashes(given), wanted)]))
        names = {name: pseudonym for name, pseudonym in found.items() if pseudonym in erased}
        return Pseudonyms(names, found.keys() - names.keys())

    def checksum_now(self, registered: str) -> str:
        return self.checksum_now(self.checksums[registered]) if registered in self.checksums else registered

    def _hashes(self, ids: Collection[str]) -> Any:
        """SipHash-2-4 under the project's secret."""
        import numpy as np
        import pandas as pd

        texts = ids if isinstance(ids, np.ndarray) else np.array([*ids], object)
        return pd.util.hash_array(texts, hash_key=self.secret, categorize=False)


NOBODY = Erased(secret="")


def is_pseudonym(name: str) -> bool:
    return name in KEPT_KEYS


@lru_cache(8)
def _read(path: Path, _stamp: object) -> Erased:
    stored = read_json(path)
    if not isinstance(stored, dict) or stored.pop("digest", None) != digest(stored):
        raise Damaged(path, "is damaged: it does not match its checksum", REMEDY)
    KEPT_KEYS.update(stored["keys"])
    return Erased(**stored)


def _parts(texts: Iterable[str]) -> Iterator[str]:
    """Each text, and each run of its words."""
    for text in texts:
        yield text
        words = [word.span() for word in re.finditer(r"[^\W_]+", text)]
        for at, (start, _) in enumerate(words):
            yield from (text[start:end] for _, end in words[at : at + MOST_WORDS])
