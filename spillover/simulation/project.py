"""A simulated lender as a project folder."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from spillover.core.errors import InputError
from spillover.core.files import atomic
from spillover.core.settings import SETTINGS_FILE
from spillover.simulation import stress, tape
from spillover.simulation.bank import DRAWN, STATUS
from spillover.simulation.columns import CORE_BANKING_LABELS, GROUPS, LABELS, PROTECTED, extra_labels
from spillover.simulation.scenario import Scenario
from spillover.simulation.simulated import Simulated, simulate
from spillover.simulation.truth import HORIZON

# A spreadsheet opens no more than about this many.
MOST_CSV_ROWS = 1_000_000


def write_project(scenario: Scenario, folder: Path | str, parquet: bool | None = None) -> Simulated:
    """Simulate the lender into a new or empty folder, as CSV unless a table is too long for a spreadsheet."""
    folder = Path(folder).resolve()
    _require_empty(folder)
    simulated = simulate(scenario)
    if parquet is None:
        parquet = max(map(len, simulated.book.tables.values())) > MOST_CSV_ROWS
    suffix = "parquet" if parquet else "csv"
    try:
        # The folder itself stays, since it may be a shell's current one. The settings arrive last.
        with ExitStack() as files:
            settings = files.enter_context(atomic(folder / SETTINGS_FILE))
            settings.write_text(_settings(scenario, suffix), encoding="utf-8")
            _write(simulated.truth, files.enter_context(atomic(folder / f"truth.{suffix}")))
            for name, stem, table in _tables(simulated):
                _write(table, files.enter_context(atomic(folder / f"{stem}.{suffix}")))
                simulated.written[name] += len(table)
    except (PermissionError, NotADirectoryError) as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}. Name another folder.") from None
    return simulated


def _tables(simulated: Simulated) -> Iterator[tuple[str, str, pd.DataFrame]]:
    """Each file's table, its path without the ending, and its rows."""
    yield from ((name, name, table) for name, table in simulated.exports.items())
    for month, tables in simulated.core_banking.months() if simulated.core_banking else ():
        yield from ((name, f"{name}/{month}", table) for name, table in tables.items())


def _require_empty(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} already holds something. Name a new or empty folder.")


def _write(table: pd.DataFrame, path: Path) -> None:
    if path.suffix == ".parquet":
        table.to_parquet(path, index=False)
    else:
        table.to_csv(path, index=False, float_format="%.12g")


def _settings(scenario: Scenario, suffix: str) -> str:
    templates = Environment(loader=PackageLoader("spillover.simulation"), undefined=StrictUndefined)
    return templates.get_template(SETTINGS_FILE).render(
        scenario=scenario,
        suffix=suffix,
        truth=f"truth.{suffix}",
        protected=PROTECTED,
        groups=GROUPS,
        status=STATUS,
        drawn=DRAWN,
        horizon=HORIZON,
        stress=stress,
        tape=tape,
        labels=LABELS
        | extra_labels(scenario.extra_features)
        | (CORE_BANKING_LABELS if scenario.core_banking else {}),
    )
