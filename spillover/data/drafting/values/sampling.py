"""One pass over an export's files, for a random sample of its rows and the different values of its columns."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spillover.core.contracts import column_name
from spillover.core.errors import InputError
from spillover.data.drafting.values.exports import MOST_WORDS, Column
from spillover.data.parsing.text import as_text, matches
from spillover.data.sources.base import Source

# Of a larger export, the first rows of each file are read.
MOST_ROWS = 5_000_000
SAMPLE_ROWS, SAMPLE_CELLS = 50_000, 1_000_000
MOST_DISTINCT = 1_000_000
# A rare word, such as a write-off's status, brings this many of its rows into the sample.
ROWS_OF_A_WORD = 10


class _Values:
    """A column's different cells. Ids must be known in full, since two samples of them would hardly meet."""

    def __init__(self, first: pa.Array) -> None:
        self.pieces, self.held, self.rows = [pa.array([], pa.large_string())], 0, 0
        self.has_fractions = bool(matches(as_text(first[:200]), r"^-?\d+[.,]\d*[1-9]\d*$").any())

    def add(self, cells: pa.Array) -> list[int]:
        """Gives some rows of each word that is new, while the column has few."""
        if self.has_fractions or len(self.pieces[0]) > MOST_DISTINCT:
            return []
        own, known = cells.unique().drop_null(), self.pieces[0]
        self.pieces.append(as_text(own))
        self.held, self.rows = self.held + len(own), self.rows + len(cells)
        if self.held >= len(known) or len(known) <= MOST_WORDS:
            self.pieces, self.held = [self.distinct()], 0
        if len(self.pieces[0]) > MOST_WORDS:
            return []
        new = own.filter(pc.invert(pc.is_in(as_text(own), known)))
        return [
            i for word in new for i in pc.indices_nonzero(pc.equal(cells, word))[:ROWS_OF_A_WORD].to_pylist()
        ]

    def distinct(self) -> pa.Array:
        return pa.concat_arrays(self.pieces).unique()


def sample_files(sources: Iterable[Source], files: int) -> tuple[list[Column], int]:
    """The columns, under the first file's headers, and the number of rows that were read."""
    random, headers, values = np.random.default_rng(0), dict[str, str](), dict[str, _Values]()
    kept, draws, bar, rows = list[pa.Table](), np.zeros(0), 1.0, 0
    for cells in _batches(sources, max(MOST_ROWS // files, 1), headers):
        drawn = random.random(len(cells))
        for name in headers:
            column = cells[name].combine_chunks()
            values[name] = values.get(name) or _Values(column)
            drawn[values[name].add(column)] = 0
        # The sample is the rows with the lowest draws so far.
        some = cells.filter(drawn <= bar)
        kept.append(pa.table({name: as_text(some[name].combine_chunks()) for name in headers}))
        draws, rows = np.append(draws, drawn[drawn <= bar]), rows + len(cells)
        if len(draws) > (most := min(SAMPLE_ROWS, SAMPLE_CELLS // len(headers) + 1000)):
            bar = np.partition(draws, most)[most]
            kept, draws = [pa.concat_tables(kept).filter(draws <= bar)], draws[draws <= bar]
    if not rows:
        return [Column(header, pa.array([], pa.large_string())) for header in headers.values()], 0
    sample, columns = pa.concat_tables(kept), []
    for name, seen in values.items():
        whole = (seen.distinct(), seen.rows) if seen.rows else (None, 0)
        columns.append(Column(headers[name], sample[name].combine_chunks(), *whole))
    return columns, rows


def _batches(sources: Iterable[Source], most: int, headers: dict[str, str]) -> Iterator[pa.Table]:
    """About `most` rows of each file, by column name. It fills in `headers`."""
    started = False
    for source in sources:
        named = {column_name(header): i for i, header in enumerate(source.headers) if header.strip()}
        headers |= {name: source.headers[i].strip() for name, i in named.items() if name not in headers}
        done = 0
        try:
            for batch in source.batches(sorted(named.values())):
                if named and len(batch.rows):
                    started, done = True, done + len(batch.rows)
                    yield pa.table({name: batch.cells[i] for name, i in named.items()})
                if done >= most:
                    break
        except InputError:
            # The rows before a faulty one are enough for a draft, and `validate` reports the fault.
            if not started:
                raise
