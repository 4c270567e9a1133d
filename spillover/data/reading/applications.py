"""Applications to be scored, read with the types of training."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from spillover.core.errors import InputError
from spillover.core.project import Project
from spillover.data.findings import Finding, count, stop_on
from spillover.data.input_schema import InputSchema
from spillover.data.parsing.conversion import Converter, Part
from spillover.data.reading.headers import expected_headers, name_columns
from spillover.data.sources.base import Request
from spillover.data.sources.formats import open_source
from spillover.data.tables import TEXT


def read_applications(
    project: Project,
    path: Path | str,
    inputs: InputSchema,
    chunk_rows: int = 50_000,
    *,
    numbering: bool = True,
) -> Iterator[pd.DataFrame]:
    """Yield the file's rows in order, at most `chunk_rows` at a time, each chunk with a fresh RangeIndex.

    A chunk has those of the ids, `date` and the features that the file has and, with `numbering`, always ids.
    Only `firm_id` and features may be blank.
    """
    settings, types = inputs.settings(project.settings.tables), inputs.types
    expected = expected_headers("applications", settings, types)
    source = open_source(Request(Path(path), str(path), "applications", settings, expected))
    named = name_columns("applications", settings, source.headers, source.name)
    positions = {name: named[name] for name in types if name in named}
    if not positions:
        raise InputError(
            f"{path} has none of the columns of an application, such as {', '.join(list(types)[:6])}. "
            "Give it the header of the applications table."
        )
    converter = Converter("applications", settings, project.settings.target, inputs.decimals)
    done = 0
    # So many rows show the file's way with dates and decimals.
    for part in Part.each(source, positions, max(chunk_rows, 20_000)):
        table, findings = converter.convert([part], {name: types[name] for name in positions})
        stop_on([finding.settled(settings) for finding in findings])
        stop_on([finding.settled(settings) for finding in _blanks(part, table)])
        if numbering and "application_id" not in table:
            table.insert(0, "application_id", numbered(done, len(table)))
        done += len(table)
        for start in range(0, len(table), chunk_rows):
            yield table.iloc[start : start + chunk_rows].reset_index(drop=True)
    if not done:
        raise InputError(f"{path} has a header and no rows. Export the applications again.")


def numbered(done: int, rows: int) -> pd.Series:
    return pd.Series(np.arange(done + 1, done + rows + 1)).astype(TEXT)


def _blanks(part: Part, table: pd.DataFrame) -> list[Finding]:
    return [
        Finding(
            "applications",
            "blank",
            f"no value, in {count(blank.sum())}.",
            "Fill it in, or remove the row.",
            name,
            rows=pd.DataFrame({"file": part.file, "row": part.rows[blank], "value": ""}),
        )
        for name in ("application_id", "date")
        if name in table and (blank := table[name].isna().to_numpy()).any()
    ]
