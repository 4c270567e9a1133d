"""Train once on a real book, then monitor it month by month as its lender would have.

python benchmarks/drift_replay.py BOOK [--trained 2004-01-01] [--until 2009-01-01] [--pages FOLDER]

BOOK is a project folder, which is copied and never changed. With --pages, the copy stays in FOLDER and
every month goes through the whole of `monitor`, so that `spillover ui --project FOLDER` shows the replay.
"""

import argparse
import shutil
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from drift_alarms import replay
from tabulate import tabulate

from spillover.core.project import Project
from spillover.flows import monitoring, monthly
from spillover.monitoring import months


def run(book: Path, folder: Path, trained: date, until: date, pages: bool) -> None:
    folder.mkdir(exist_ok=True)
    for file in filter(Path.is_file, book.iterdir()):
        shutil.copyfile(file, folder / file.name)
    project = Project.open(folder)
    result = monthly.retrain(project, trained)
    days = [start.date() for start in pd.date_range(trained, until, freq="MS", inclusive="right")]
    if pages:
        for day in days:
            monitoring.monitor(project, day)
        history = months.stored(project)
    else:
        history = [months.measure(context) for context in replay(project, days)]
    print(f"{result['selected']}, trained as of {trained} on {result['rows']}")
    table = pd.DataFrame(map(line, history))
    print(tabulate(table, "keys", floatfmt=".3f", showindex=False))
    print("\nThe median month of each year")
    print(tabulate(table.groupby(table["month"].str[:4]).median(numeric_only=True), "keys", floatfmt=".2f"))


def line(month: months.Month) -> dict:
    figures = months.figures_of(month)
    indices = pd.Series([drift["psi"] for drift in month["checks"]["columns"]["columns"]], dtype=float)
    return (
        {"month": month["month"], "status": month["status"], "median_column_psi": indices.median()}
        | {name: figures[name] for name in ("applications", "alerts", "score_psi", "early_defaults", "auc")}
        | {"first_alerts": " ".join(alert["column"] or alert["kind"] for alert in month["alerts"][:3])}
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("book", type=Path)
    parser.add_argument("--trained", type=date.fromisoformat, default=date(2004, 1, 1))
    parser.add_argument("--until", type=date.fromisoformat, default=date(2009, 1, 1))
    parser.add_argument("--pages", type=Path)
    given = parser.parse_args()
    with TemporaryDirectory() as scratch:
        run(given.book, given.pages or Path(scratch), given.trained, given.until, given.pages is not None)
