"""Keeps the tables that are worked out from stored months, so that each is worked out once."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib import metadata
from typing import Any

import pandas as pd
import pyarrow.parquet as pq

from spillover.core.checksums import sealed, verified
from spillover.core.errors import Damaged
from spillover.core.files import digest, remove
from spillover.core.project import Project
from spillover.data.storage.months import to_frame

Tables = dict[str, pd.DataFrame]
FOLDER = "derived"


@cache
def _release() -> str:
    """Not read on import, since a Bento imports this module and has no package metadata."""
    return metadata.version("spillover")


def derived(project: Project, inputs: list[Any], compute: Callable[[], Tables]) -> Tables:
    """`inputs` name all that `compute` depends on. What is lost or damaged is computed again."""
    folder = project.state / FOLDER / digest([_release(), inputs])
    with suppress(Damaged):
        if paths := sorted(verified(folder).glob("*.parquet")):
            return {path.stem: to_frame(pq.ParquetFile(path).read()) for path in paths}
    tables = compute()
    # Another process may keep them first, and a full disk need not stop a reader.
    with suppress(OSError):
        remove(folder)
        with sealed(folder) as partial:
            partial.mkdir()
            for name, table in tables.items():
                table.to_parquet(partial / f"{name}.parquet", index=False, compression="zstd")
    return tables
