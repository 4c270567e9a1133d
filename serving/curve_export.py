"""PD curves for an IFRS 9 engine, with a row for each exposure and month."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from pyarrow import csv

from spillover.core.errors import InputError
from spillover.core.project import Project
from spillover.core.spreadsheets import defused
from spillover.serving import files
from spillover.serving.curves import monthly_rows, portfolio_bundle
from spillover.serving.ratings.exports import destination
from spillover.serving.ratings.stored import Ratings

BORROWER_COLUMNS = ["firm_id", "as_of", "model_version", "exposure", "lgd", "grade", "pd"]


def of_borrowers(project: Project, month: Any, months: int) -> Iterator[pd.DataFrame]:
    ratings = Ratings(project)
    rated = ratings.get(month)
    return monthly_rows(
        portfolio_bundle(project, rated.version), ratings.read(rated, BORROWER_COLUMNS), months
    )


def of_applications(project: Project, path: Path, version: str | None, months: int) -> Iterator[pd.DataFrame]:
    scorer = files.file_scorer(project, version)
    scorer.bundle.check_horizons([months])
    for ids, applications in files.read(scorer, path):
        pds = scorer.pds(applications)
        scored = {
            "application_id": ids.array,
            "as_of": applications.values.get("date", pd.Timestamp.today().normalize()),
            "model_version": scorer.version,
            "grade": scorer.bundle.calibration.grade(pds),
            "pd": pds,
        }
        yield from monthly_rows(scorer.bundle, pd.DataFrame(scored), months)


def export(
    project: Project, parts: Iterable[pd.DataFrame], out: Path, source: Path | None = None
) -> dict[str, Any]:
    """`out` appears whole or not at all. `source` is the file that the parts are read from, if there is one."""
    if source and source.resolve() == out.resolve():
        raise InputError(f"--out would overwrite {source}, the file being scored. Choose another name.")
    rows, exposures, extrapolated = 0, 0, set[int]()
    with destination(project, out) as partial, partial.open("wb") as file:
        for part in parts:
            # Arrow writes many times faster than pandas, and a large book has millions of rows.
            table = pa.Table.from_pandas(defused(part), preserve_index=False)
            days = [f.with_type(pa.date32()) if f.name in ("as_of", "date") else f for f in table.schema]
            csv.write_csv(table.cast(pa.schema(days)), file, csv.WriteOptions(include_header=not rows))
            rows, exposures = rows + len(part), exposures + int((part["month"] == 1).sum())
            extrapolated.update(part["month"][part["extrapolated"]].unique().tolist())
    return {
        "rows": rows,
        "exposures": exposures,
        "extrapolated_from": min(extrapolated, default=None),
        "out": str(out),
    }
