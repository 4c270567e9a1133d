"""A project's commands as methods, with tables in and out."""

from collections.abc import Sequence
from datetime import date, datetime
from pathlib import Path
from typing import Any

import pandas as pd

from spillover.core.errors import InputError
from spillover.core.people import account, author
from spillover.core.project import Project
from spillover.core.spreadsheets import restored
from spillover.flows import runs
from spillover.flows.steps import audit, exporting, promoting, validating
from spillover.models.registry.location import try_to_follow_move
from spillover.models.registry.paths import PREDICTIONS
from spillover.models.registry.versions import Registry
from spillover.monitoring import stress_limits, stress_summary
from spillover.monitoring.portfolio import figures
from spillover.monitoring.stress import run_stress
from spillover.serving import curve_export, curves, files
from spillover.serving.frames import Rows, as_file, joined
from spillover.serving.ratings import movement, watchlist
from spillover.serving.ratings.stored import Ratings

Day = date | str | None
Names = Sequence[str] | str
# Months, such as [6, 12, 24]. Each adds a cumulative PD, as `pd_6m`.
Horizons = Sequence[int] | int | str | None


class Lender:
    """A project, by its folder: `Lender("my-project")`.

    Each method reads `spillover.toml` afresh, and raises `InputError` where a command would exit with 2.
    """

    def __init__(self, folder: Path | str = ".") -> None:
        project = Project.open(Path(folder).expanduser())
        try_to_follow_move(project)
        self.folder = project.root

    def __repr__(self) -> str:
        return f"Lender({str(self.folder)!r})"

    def validate(self, as_of: Day = None) -> dict[str, Any]:
        """Check the book and write the data-quality page. Nothing is stored."""
        return validating.validate(self._project, _day(as_of))

    def retrain(
        self,
        as_of: Day = None,
        models: Names = (),
        seed: int | None = None,
        portfolio: bool = False,
        by: str | None = None,
    ) -> dict[str, Any]:
        """Validate, build features, train, register and run the gate. Rows of `as_of` or later are hidden.

        With `portfolio`, it trains the model that rates existing borrowers. `by` is who runs it, or else the account.
        """
        seed = None if seed is None else _whole("seed", seed, 0, 2**31 - 1)
        return runs.start(
            self._project,
            "retrain",
            _day(as_of),
            models=_names(models),
            seed=seed,
            portfolio=bool(portfolio),
            by=author(self._project.settings, by),
        )

    def refresh(self, as_of: Day = None) -> dict[str, Any]:
        """Validate and build features, with no training."""
        return runs.start(self._project, "refresh", _day(as_of))

    def monitor(self, as_of: Day = None, portfolio: bool = False) -> dict[str, Any]:
        """Drift in the month before `as_of`, and back-tests of the cohorts that have matured."""
        return runs.start(
            self._project, "monitor", None if as_of is None else _day(as_of), portfolio=bool(portfolio)
        )

    def rate(
        self, as_of: Day = None, by: str | None = None, reason: str | None = None, horizons: Horizons = None
    ) -> pd.DataFrame:
        """Rate every borrower, store the month and give its ratings. `attrs` has what `rate --json` prints.

        A stored month stands, unless `by` and `reason` say who replaces it and why.
        """
        day = None if as_of is None else _day(as_of)
        asked = curves.portfolio_horizons(self._project, horizons)
        result = runs.start(self._project, "rate", day, by=by, reason=reason)
        table = self.ratings(result["month"], asked)
        table.attrs = result
        return table

    def ratings(self, month: Day = None, horizons: Horizons = None) -> pd.DataFrame:
        """A stored month, named like `2025-01`. The latest by default."""
        project = self._project
        return curves.ratings_with(project, Ratings(project).get(month), curves.read_horizons(horizons))

    def curves(self, month: Day = None, months: int = 60) -> pd.DataFrame:
        """What `export-curves` writes of a stored month: a row for each borrower and month to come."""
        parts = curve_export.of_borrowers(self._project, month, _whole("months", months, 1, 360))
        return pd.concat(parts, ignore_index=True)

    def watchlist(self, month: Day = None, by: str | None = None) -> pd.DataFrame:
        """The largest rise in expected loss first. `by` adds a column of the book, such as the manager."""
        project = self._project
        return watchlist.watchlist(project, Ratings(project).get(month), by or project.settings.watchlist.by)

    def explain(self, firm: str, start: Day = None, end: Day = None) -> dict[str, Any]:
        """Why a borrower's rating moved between two stored months, as `explain --json` prints it."""
        return movement.explain(self._project, str(firm), start, end)

    def portfolio(
        self, month: Day = None, start: Day = None, by: str | None = None
    ) -> dict[str, pd.DataFrame]:
        """A stored month's totals, migration since `start` and concentration, as `portfolio --out` writes them."""
        return figures.portfolio(self._project, month, start, by).tables

    def stress(
        self,
        firms: Names = (),
        where: Names = (),
        version: str | int | None = None,
        rounds: int = stress_limits.ROUNDS,
        draws: int | None = None,
        seed: int = 0,
    ) -> pd.DataFrame:
        """Each borrower's PD and loss if these firms defaulted. `attrs` has the figures of `stress --json`.

        `where` has conditions such as `sector=retail`. No page is written.
        """
        found = run_stress(
            self._project,
            [str(firm) for firm in _names(firms)],
            _names(where),
            None if version is None else str(version),
            _whole("rounds", rounds, 1, stress_limits.MOST_ROUNDS),
            None
            if draws is None
            else _whole("draws", draws, stress_limits.FEWEST_DRAWS, stress_limits.MOST_DRAWS),
            _whole("seed", seed, 0, 2**31 - 1),
        )
        found.borrowers.attrs = stress_summary.summary(found)
        return found.borrowers

    def compare(
        self, as_of: Day = None, models: Names = (), tables: Names = (), seeds: int = 1
    ) -> pd.DataFrame:
        """The study's table, one row for each model. Nothing is registered."""
        seeds = _whole("seeds", seeds, 1, 100)
        study = runs.start(
            self._project, "compare", _day(as_of), models=_names(models), tables=_names(tables), seeds=seeds
        )
        return pd.DataFrame.from_dict(study["models"], "index")

    def status(self) -> dict[str, Any]:
        """The champions, the challengers, every version and the feeds' coverage, as `status --json` prints them."""
        return audit.status(self._project)

    def promote(
        self, version: str | int, by: str, reason: str = "", portfolio: bool = False
    ) -> dict[str, Any]:
        """Approve a version and make it the champion. Overriding a failed gate needs a `reason`."""
        return promoting.promote(self._project, str(version), by, reason, portfolio, aliases=[account()])

    def reject(self, version: str | int, by: str, reason: str, portfolio: bool = False) -> dict[str, Any]:
        """Turn the challenger down. The audit trail keeps `by` and `reason`."""
        return promoting.reject(self._project, str(version), by, reason, portfolio)

    def table(self, name: str = "applications") -> pd.DataFrame:
        """A table of the last accepted book, with typed columns under the names that models use.

        A book with a tape also has `facilities` and, beside a table of defaults, `reconciliation`.
        """
        return exporting.table(self._project, name)

    def predictions(self, version: str | int = "champion", portfolio: bool = False) -> pd.DataFrame:
        """Each row that a version was trained, validated or tested on, with every candidate's PD.

        The columns are `application_id`, `split`, `default`, and one named after each candidate.
        """
        registry = Registry.of(self._project, str(version), portfolio)
        return pd.read_parquet(registry.evidence_file(registry.get(str(version)), PREDICTIONS))

    def score(
        self,
        applications: Rows,
        version: str | int = "champion",
        reasons: bool = True,
        horizons: Horizons = None,
        *,
        language: str | None = None,
        analyst: bool = False,
        reach: str | None = None,
    ) -> pd.DataFrame:
        """What `spillover score` writes with these options, in the same order and with a table's index."""
        scorer = files.file_scorer(self._project, str(version))
        with as_file(scorer.project, applications) as path:
            scored = files.scored(
                scorer,
                path,
                reasons=reasons,
                horizons=curves.read_horizons(horizons),
                language=language,
                analyst=analyst,
                reach=reach,
            )
            parts = [restored(part.to_pandas()) for part in scored]
        return joined(parts, applications)

    def features(self, applications: Rows, version: str | int = "champion") -> pd.DataFrame:
        """Each application's features as they were known on its date."""
        scorer = files.file_scorer(self._project, str(version))
        with as_file(scorer.project, applications) as path:
            return joined(
                [scorer.examples(rows).frame() for _, rows in files.read(scorer, path)], applications
            )

    def attributions(self, applications: Rows, version: str | int = "champion") -> pd.DataFrame:
        """How far each factor that the model reads moves each application's log-odds from a typical one's."""
        scorer = files.file_scorer(self._project, str(version))
        bundle = scorer.bundle
        with as_file(scorer.project, applications) as path:
            parts = [
                pd.DataFrame(bundle.attributions(scorer.examples(rows)))
                for _, rows in files.read(scorer, path)
            ]
        table = joined(parts, applications).set_axis(bundle.spec.factors, axis=1)
        return table.loc[:, table.columns.isin(bundle.model.inputs)]

    @property
    def _project(self) -> Project:
        return Project.open(self.folder)


def _day(as_of: Day) -> date:
    """Only one order of day and month is taken, so that none is guessed."""
    try:
        return date.today() if as_of is None else datetime.fromisoformat(str(as_of)).date()
    except ValueError:
        raise InputError(f"`as_of` is {as_of!r}. Give a date, or text such as '2024-03-01'.") from None


def _names(given: Names) -> list[str]:
    return [given] if isinstance(given, str) else list(given)


def _whole(name: str, value: int, least: int, most: int) -> int:
    if not pd.api.types.is_integer(value) or not least <= value <= most:
        raise InputError(f"`{name}` is {value!r}. Give a whole number from {least} to {most:,}.")
    return int(value)
