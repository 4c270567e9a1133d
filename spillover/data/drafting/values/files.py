"""Finds the files in a folder that hold tables, and joins those that are parts of one export."""

import glob
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from spillover.core.contracts import column_name
from spillover.core.errors import InputError
from spillover.core.settings.table import TableSettings
from spillover.data.drafting import vocabulary
from spillover.data.drafting.values.exports import DATE_IN_NAME, Column, Export
from spillover.data.drafting.values.sampling import sample_files
from spillover.data.parsing.text import as_text
from spillover.data.sources.base import CellBatch, NoHeader, Request, Source, is_hidden, shown
from spillover.data.sources.formats import open_source

TABLE_NAME = re.compile(r"\.(csv|tsv|txt|dat|parquet|pq|xls[xm]?|sas7bdat|zip)(\.gz)?$", re.IGNORECASE)
# A file with neither kind of name counts if it reads as a table, and is otherwise passed over in silence.
OTHER_NAME = re.compile(
    r"(\.(bak|old|orig|tmp|md|rst|log|toml|ya?ml|ini|jsonl?|ipynb|py|r|sas|sh|sql|tar|tgz)|~)(\.gz)?$",
    re.IGNORECASE,
)
DEPTH = 3
MOST_FILES = 5_000
# Of files with the same columns that no pattern joins, such as backups, only the largest few are sampled.
MOST_ALIKE = 3
# A file's rows may all be this long before the day in its name, as in a yearly export.
NEAR_DAYS = 400


def find_exports(root: Path, encoding: str) -> tuple[list[Export], list[str]]:
    """The exports, and a line about each file that cannot be one."""
    alike, headerless, unused = defaultdict(list), set(), []
    for path in _data_files(root, encoding):
        name = shown(path, root)
        try:
            source, has_header = _open(path, name, encoding)
            alike[_layout(source), path.suffix, name.count(os.sep)].append(name)
            headerless |= set() if has_header else {name}
        except InputError as error:
            unused.append(_unreadable(name, error, encoding))
    exports = []
    for (layout, *_), names in alike.items():
        pattern = _pattern(names)
        # A pattern that catches other files too is no use, and neither is one that joins a file to its backup.
        joins = len(names) > 1 and sorted(shown(path, root) for path in root.glob(pattern)) == sorted(names)
        largest = sorted(names, key=lambda name: -(root / name).stat().st_size)
        if not joins:
            unused += [f"{name}: it has the columns of {largest[0]}." for name in largest[MOST_ALIKE:]]
        for where, files in (
            [(pattern, names)] if joins else [(name, [name]) for name in largest[:MOST_ALIKE]]
        ):
            try:
                exports.append(_sampled(root, where, files, encoding, layout, files[0] not in headerless))
            except InputError as error:
                unused.append(_unreadable(where, error, encoding))
    return exports, unused


def _sampled(
    root: Path, where: str, files: list[str], encoding: str, layout: frozenset[str], has_header: bool
) -> Export:
    sources = (_open(root / file, file, encoding)[0] for file in files)
    by_name = len(files) > 1 and _has_date_only_in_name(_open(root / files[-1], files[-1], encoding)[0])
    columns, rows = sample_files(map(_with_date, sources) if by_name else sources, len(files))
    return Export(where, columns, rows, layout, has_header, by_name)


def _has_date_only_in_name(source: Source) -> bool:
    """Whether a file's name has a date, and none of its own dates ends near that, as with many month-end extracts."""
    named = re.search(DATE_IN_NAME, source.name)
    batch = next(source.batches(range(len(source.headers))), None)
    if not (named and batch) or "date" in map(column_name, source.headers):
        return False
    day = Column("date", pa.array([named[0]], pa.large_string()))
    columns = (Column(source.headers[i], as_text(cells)) for i, cells in batch.cells.items())
    ends = (c.quantile(1) for c in columns if c.kind == "date" and c.is_full)
    return not any(-NEAR_DAYS < end - day.days[0].astype(float) < 31 for end in ends)


def _with_date(source: Source) -> Source:
    named, at = re.search(DATE_IN_NAME, source.name), len(source.headers)

    def batches(keep: Sequence[int]) -> Iterator[CellBatch]:
        for batch in source.batches([i for i in keep if i != at]):
            days = pa.repeat(pa.scalar(named and named[0], pa.large_string()), len(batch.rows))
            yield replace(batch, cells=batch.cells | {at: days})

    return replace(source, headers=[*source.headers, "date"], batches=batches)


def _open(path: Path, name: str, encoding: str) -> tuple[Source, bool]:
    """Also gives whether the file has a header. If not, its columns are numbered."""

    def opened(column_names: tuple[str, ...]) -> Source:
        # A stray quote is reported when the draft is tried out, by when the file's table is known.
        settings = TableSettings(path=name, encoding=encoding, quotes=True, column_names=column_names)
        return open_source(Request(path, name, "applications", settings, vocabulary.HEADERS))

    try:
        return opened(()), True
    except NoHeader as error:
        return opened(tuple(f"column_{i + 1}" for i in range(error.width))), False


def _layout(source: Source) -> frozenset[str]:
    """What the files of one export share. Headers such as `c1` tell nothing, so then the cells count too."""
    names = [column_name(header) for header in source.headers]
    numbered = all(re.fullmatch(r"[^\W\d]*\d+|\w?", name) for name in names)
    if numbered and (batch := next(source.batches(range(len(names))), None)):
        firsts = [Column(names[i], as_text(cells[:200])) for i, cells in batch.cells.items()]
        return frozenset(f"{first.header} {first.kind}" for first in firsts)
    return frozenset(names)


def _unreadable(name: str, error: InputError, encoding: str) -> str:
    # A draft without the file would be wrong, and would stand in the way of the next one.
    if isinstance(error.__context__, UnicodeError) and not name.lower().endswith((".txt", ".dat", ".zip")):
        raise InputError(
            f"{name} is not {encoding} text, so nothing was drafted. Save it as CSV UTF-8, or name the "
            "encoding of the files, as in --encoding cp1252 (Excel in Western Europe and the Americas)."
        ) from None
    return str(error)


def _data_files(root: Path, encoding: str) -> list[Path]:
    found: list[Path] = []
    for folder, subfolders, files in os.walk(root):
        deep = len(Path(folder).relative_to(root).parts) >= DEPTH
        subfolders[:] = (
            [] if deep else sorted(name for name in subfolders if name[0] != "." and name != "reports")
        )
        paths = (Path(folder, name) for name in sorted(files))
        found += [path for path in paths if _is_data(path, encoding)]
        if len(found) > MOST_FILES:
            raise InputError(
                f"{root} holds over {MOST_FILES:,} data files. Run `init` on the folder of one book."
            )
    return found


def _is_data(path: Path, encoding: str) -> bool:
    if is_hidden(path) or not path.is_file() or OTHER_NAME.search(path.name):
        return False
    if TABLE_NAME.search(path.name):
        return True
    with suppress(InputError):
        source, _ = _open(path, path.name, encoding)
        return len(source.headers) > 1 and next(source.batches([]), None) is not None
    return False


def _pattern(names: list[str]) -> str:
    """For pay/2021-01.csv and pay/2021-02.csv it is pay/*.csv, which next year's files match too."""
    patterns = {re.sub(r"(?!7bdat)\d([-_.\d]*\d)?", "*", glob.escape(name)) for name in names}
    folders = {str(Path(name).parent) for name in names}
    if len(patterns) > 1 and len(folders) == 1 and folders != {"."}:
        ending = Path(names[0].removesuffix(".gz")).suffix + ".gz" * names[0].endswith(".gz")
        return f"{glob.escape(folders.pop())}/*{ending}"
    return min(patterns)
