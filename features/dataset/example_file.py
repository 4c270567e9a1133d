"""Examples that wait on disk, since those of a large book take gigabytes."""

import weakref
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np
import pandas as pd

from spillover.features.dataset.examples import Examples

# Every array starts at a multiple of this many bytes.
ALIGNMENT = 64


@dataclass(frozen=True)
class _Place:
    """Where one array is in the file. Text is stored as numbers."""

    start: int
    stop: int
    dtype: np.dtype
    shape: tuple[int, ...]
    is_text: bool


class ExampleFile:
    """Chunks of examples, whose rows are numbered from the first chunk to the last.

    A chunk is mapped into memory, so only the arrays that a model reads take any, and only while it reads them.
    The file has no name, so it goes with this object, even if the process is killed.
    """

    def __init__(self, folder: Path, chunks: Iterable[Examples]) -> None:
        self._file = TemporaryFile(dir=folder)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._places: list[dict[str, _Place]] = []
        self._starts, codes = [0], dict[str, int]()
        for chunk in chunks:
            self.spec = chunk.spec
            self._places.append({name: self._write(values, codes) for name, values in chunk.arrays()})
            self._starts.append(self._starts[-1] + len(chunk))
            del chunk
        self._file.flush()
        self._texts = np.array([*codes, None], object)

    def __len__(self) -> int:
        return self._starts[-1]

    def chunk(self, number: int) -> Examples:
        """Its arrays are read-only."""
        return Examples.of_arrays(self.spec, self._read(number, self._places[number]))

    def split(self, rows: np.ndarray) -> list[np.ndarray]:
        """These rows, which are in order, by chunk. `take` is cheapest within one."""
        return [self._starts[number] + inside for number, inside in self._by_chunk(rows)]

    def take(self, rows: np.ndarray) -> Examples:
        """As `Examples.take` of all the chunks together."""
        order = np.argsort(rows, kind="stable")
        found = list(self._by_chunk(rows[order]))
        if len(found) <= 1:
            number = found[0][0] if found else 0
            return self.chunk(number).take(rows - self._starts[number])
        joined = Examples.concat(self.chunk(number).take(inside) for number, inside in found)
        return joined if (np.diff(order) > 0).all() else joined.take(np.argsort(order))

    def rowwise(self, name: str, rows: np.ndarray) -> np.ndarray:
        """One of `Examples.ROWWISE`, for these rows, which are in order."""
        return np.concatenate([self._read(at, [name])[name][inside] for at, inside in self._by_chunk(rows)])

    def _by_chunk(self, rows: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
        """Each chunk that has any of these ordered rows, with their places in it."""
        for number, part in enumerate(np.split(rows, np.searchsorted(rows, self._starts[1:-1]))):
            if len(part):
                yield number, part - self._starts[number]

    def _write(self, values: np.ndarray, codes: dict[str, int]) -> _Place:
        if is_text := values.dtype == object:
            which, distinct = pd.factorize(values.ravel())
            known = np.array([*(codes.setdefault(text, len(codes)) for text in distinct), -1], np.int32)
            values = known[which].reshape(values.shape)
        start = self._file.tell()
        self._file.write(values.ravel().view(np.uint8).data)
        self._file.write(bytes(-values.nbytes % ALIGNMENT))
        return _Place(start, start + values.nbytes, values.dtype, values.shape, is_text)

    def _read(self, number: int, names: Iterable[str]) -> dict[str, np.ndarray]:
        content, arrays = np.asarray(np.memmap(self._file, np.uint8, "r")), {}
        for name in names:
            place = self._places[number][name]
            values = content[place.start : place.stop].view(place.dtype).reshape(place.shape)
            arrays[name] = self._texts[values] if place.is_text else values
        return arrays
