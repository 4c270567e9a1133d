"""What a small `retrain` costs beside its fit, against an earlier release on the same machine.

    python benchmarks/startup.py RELEASE BOOK [--repeats 3]

RELEASE is that release's checkout, which then runs on this environment's libraries, or its `spillover` executable.
BOOK is a project folder, which is copied. The two take turns, and the table has the medians.
"""

import argparse
import shutil
import sqlite3
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from commands import HERE, run
from tabulate import tabulate

RETRAIN = ["retrain", "--model", "logistic"]
TOMORROW = ["--as-of", str(date.today() + timedelta(days=1))]
# In order, on one project. Another day makes a second version, where the same day would find the first.
WORK = {
    "`retrain --model logistic`, fresh project": RETRAIN,
    "`retrain --model logistic`, second version": RETRAIN + TOMORROW,
    "`refresh` with nothing new": ["refresh", *TOMORROW],
}


def require_records(project: Path) -> None:
    """Neither side may be quick by leaving something out."""
    for file, query, expected in (
        ("prefect/prefect.db", "flow_run WHERE state_type = 'COMPLETED'", len(WORK)),
        ("mlflow/mlflow.db", "model_versions", 2),
    ):
        with closing(sqlite3.connect(project / ".spillover" / file)) as database:
            assert database.execute(f"SELECT count(*) FROM {query}").fetchone() == (expected,), file


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("release", type=Path)
    parser.add_argument("book", type=Path)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    sides = [options.release.resolve(), HERE]
    times = {work: ([], []) for work in WORK}
    for _ in range(options.repeats):
        for side, release in enumerate(sides):
            with TemporaryDirectory() as scratch:
                stored = shutil.ignore_patterns(".spillover", "reports")
                project = shutil.copytree(
                    options.book, Path(scratch, options.book.resolve().name), ignore=stored
                )
                project.chmod(0o700)
                for work, arguments in WORK.items():
                    figures, result = run(release, project, *arguments)
                    assert "report" not in result or Path(result["report"]).exists()
                    times[work][side].append((figures["seconds"], figures["CPU seconds"]))
                require_records(project)
    rows = []
    for work, both in times.items():
        (then, then_cpu), (now, now_cpu) = (map(median, zip(*found, strict=True)) for found in both)
        rows.append([work, then, now, then / now, then_cpu, now_cpu])
    header = ["Work", "Release, s", "Now, s", "Times faster", "Release, CPU s", "Now, CPU s"]
    print(tabulate(rows, header, "github", floatfmt=".2f"))


if __name__ == "__main__":
    main()
