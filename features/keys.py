"""Integer keys that depend only on content, so that they agree across months, books and processes."""

import zlib
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from spillover.core.erased import KEPT_KEYS
from spillover.data.lookup import Finder

# The key of a missing id or value. Nothing is stored under it.
NO_KEY = 0


def text_keys(texts: Any) -> np.ndarray:
    """A pseudonym has the key of the id that it replaced."""
    keys = _hashed(texts)
    if not KEPT_KEYS:
        return keys
    find, kept = _kept(len(KEPT_KEYS))
    return np.where((at := find(keys)) < 0, keys, kept[at])


@lru_cache(1)
def _kept(_count: int) -> tuple[Finder, np.ndarray]:
    kept = KEPT_KEYS.copy()
    return Finder(_hashed(list(kept))), np.array(list(kept.values()), np.int64)


def _hashed(texts: Any) -> np.ndarray:
    texts = np.asarray(texts, dtype=object)
    known = ~pd.isna(texts)
    keys = np.full(len(texts), NO_KEY, np.int64)
    keys[known] = pd.util.hash_array(texts[known], categorize=False).view(np.int64)
    return keys


def group_keys(column: str, values: Any) -> np.ndarray:
    keys = text_keys(values)
    return np.where(keys == NO_KEY, NO_KEY, keys ^ name_key(f"group {column}"))


def row_keys(table: pd.DataFrame) -> np.ndarray:
    return pd.util.hash_pandas_object(table, index=False).to_numpy().view(np.int64)


def name_key(name: str) -> int:
    """The key of a figure or relation. Stored beside each value, it lets any model select by name."""
    return zlib.crc32(name.encode())
