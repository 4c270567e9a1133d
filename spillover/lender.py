"""A project's commands as methods, with tables in and out."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeAlias

import pandas as pd

from book.files import PARTIAL
from book.project import Project
from flows import audit, monitoring, monthly, promoting, studies
from models.registry import PREDICTIONS, Registry
from serving import files

# A table, or the path of a file, with the columns of the book's applications.
Rows: TypeAlias = pd.DataFrame | Path | str
Day = date | str | None


class Lender:
    """Each method reads `spillover.toml` afresh, and raises `InputError` where a command would exit with 2."""

    def __init__(self, folder: Path | str = ".") -> None:
        self.folder = Project.open(folder).root

    def retrain(
        self, as_of: Day = None, models: Sequence[str] = (), seed: int | None = None
    ) -> dict[str, Any]:
        return monthly.retrain(self._project, _day(as_of), models, seed)

    def refresh(self, as_of: Day = None) -> dict[str, Any]:
        return monthly.refresh(self._project, _day(as_of))

    def monitor(self, as_of: Day = None) -> dict[str, Any]:
        return monitoring.monitor(self._project, _day(as_of) if as_of else None)

    def compare(
        self, as_of: Day = None, models: Sequence[str] = (), tables: Sequence[str] = (), seeds: int = 1
    ) -> pd.DataFrame:
        return pd.DataFrame.from_dict(
            studies.compare(self._project, _day(as_of), models, tables, seeds)["models"], "index"
        )

    def status(self) -> dict[str, Any]:
        return audit.status(self._project)

    def promote(self, version: str | int, by: str, reason: str = "") -> dict[str, Any]:
        return promoting.promote(self._project, str(version), by, reason)

    def predictions(self, version: str | int = "champion") -> pd.DataFrame:
        """Each row that a version was trained, validated or tested on, with every candidate's PD."""
        registry = Registry(self._project)
        return pd.read_parquet(registry.evidence(registry.get(str(version))) / PREDICTIONS)

    def score(
        self, applications: Rows, version: str | int = "champion", reasons: bool = True
    ) -> pd.DataFrame:
        """What `spillover score` writes, in the same order and with a table's own index."""
        scorer = files.file_scorer(self._project, str(version))
        with self._as_file(applications) as path:
            return _joined(
                [part.to_pandas() for part in files.scored(scorer, path, reasons=reasons)], applications
            )

    def features(self, applications: Rows, version: str | int = "champion") -> pd.DataFrame:
        """Each application's features as they were known on its date."""
        scorer = files.file_scorer(self._project, str(version))
        with self._as_file(applications) as path:
            return _joined(
                [scorer.examples(rows).frame() for _, rows in files.read(scorer, path)], applications
            )

    def attributions(self, applications: Rows, version: str | int = "champion") -> pd.DataFrame:
        """How far each factor that the model reads moves each application's log-odds from a typical one's."""
        scorer = files.file_scorer(self._project, str(version))
        bundle = scorer.bundle
        with self._as_file(applications) as path:
            parts = [
                pd.DataFrame(bundle.attributions(scorer.examples(rows)))
                for _, rows in files.read(scorer, path)
            ]
        table = _joined(parts, applications).set_axis(bundle.layout.factors, axis=1)
        return table.loc[:, table.columns.isin(bundle.model.inputs)]

    @property
    def _project(self) -> Project:
        return Project.open(self.folder)

    @contextmanager
    def _as_file(self, applications: Rows) -> Iterator[Path]:
        """A table goes through the file reader too, so that its values mean what a file's would."""
        if not isinstance(applications, pd.DataFrame):
            yield Path(applications)
            return
        with TemporaryDirectory(prefix=PARTIAL, dir=self._project.state) as scratch:
            mixed = dict.fromkeys(applications.select_dtypes("object"), "string")
            applications.astype(mixed).to_parquet(path := Path(scratch, "applications.parquet"), index=False)
            yield path


def _day(as_of: Day) -> date:
    return pd.Timestamp(as_of).date() if as_of else date.today()


def _joined(parts: list[pd.DataFrame], applications: Rows) -> pd.DataFrame:
    table = pd.concat(parts, ignore_index=True)
    return table.set_axis(applications.index) if isinstance(applications, pd.DataFrame) else table
