"""A DataFrame goes through the file reader, so that its values mean what a file's would."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeAlias

import pandas as pd

from spillover.core.errors import InputError
from spillover.core.files import PARTIAL
from spillover.core.ledger import Ledger
from spillover.core.project import Project
from spillover.data import versions
from spillover.data.reading.headers import name_columns

# A table, or the path of a file, with the columns of the book's applications.
Rows: TypeAlias = pd.DataFrame | Path | str
NAME = "The DataFrame"


@contextmanager
def as_file(project: Project, applications: Rows) -> Iterator[Path]:
    if isinstance(applications, Path | str):
        yield Path(applications)
        return
    if not isinstance(applications, pd.DataFrame):
        raise InputError(
            f"Applications are a DataFrame or a file's path, not a {type(applications).__name__}. "
            "For one row, write `table.iloc[[0]]` or `pd.DataFrame([row])`."
        )
    if applications.empty:
        raise InputError(f"{NAME} is empty.")
    # An index of ids or dates is read like any other column.
    levels = [name for name in applications.index.names if name is not None and name not in applications]
    table = (applications.reset_index(levels) if levels else applications).rename(columns=str)
    # As text, a float would be read by the book's decimal mark.
    table = table.infer_objects()
    _check_ids(project, table)
    with TemporaryDirectory(prefix=PARTIAL, dir=project.state) as scratch:
        path = Path(scratch, "applications.parquet")
        mixed = dict.fromkeys(table.select_dtypes(["object", "category"]), "string")
        table.loc[:, ~table.columns.duplicated()].astype(mixed).to_parquet(path, index=False)
        try:
            yield path
        except InputError as error:
            raise InputError(str(error).replace(f"{path} row", "row").replace(str(path), NAME)) from None


def joined(parts: list[pd.DataFrame], applications: Rows) -> pd.DataFrame:
    table = pd.concat(parts, ignore_index=True)
    return table.set_axis(applications.index) if isinstance(applications, pd.DataFrame) else table


def _check_ids(project: Project, table: pd.DataFrame) -> None:
    """pandas reads 007 as 7, which would be scored as a firm that the lender has never seen."""
    named = name_columns("applications", project.settings.tables.applications, list(table), NAME)
    columns = {name: table.iloc[:, named[name]] for name in ("firm_id", "application_id") if name in named}
    numeric = {name: cells for name, cells in columns.items() if pd.api.types.is_numeric_dtype(cells)}
    if not numeric or not (version := Ledger(project).state().book):
        return
    known = versions.open_book(project, version).tables["applications"].read(list(numeric))
    for name, cells in numeric.items():
        if name in known and len(padded := known[name][known[name].str.fullmatch(r"0\d+")]):
            raise InputError(
                f"{NAME} has numbers in `{cells.name}`, and the book's ids have leading zeros, such as "
                f"{padded.iloc[0]}. Read them as text, with `dtype={{{cells.name!r}: str}}`."
            )
