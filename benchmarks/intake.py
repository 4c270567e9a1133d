"""Time reading, validating and storing a simulated book, beside plain pandas with Great Expectations.

python benchmarks/intake.py FOLDER [--firms 218000] [--format csv]

The book is simulated into FOLDER unless it is there. Each contender runs in a process of its own.
"""

import argparse
import resource
import shutil
import subprocess
import sys
import time
from pathlib import Path

from spillover.core.contracts import contract_of
from spillover.core.project import Project


def simulate(folder: Path, firms: int, form: str) -> None:
    from spillover.simulation.project import write_project
    from spillover.simulation.scenario import Scenario

    write_project(Scenario(firms=firms, months=48, extra_features=51), folder, parquet=form == "parquet")


def accept(project: Project, previous: str | None) -> str:
    from spillover.data.intake import review_book

    review = review_book(project, previous)
    review.conclude()
    book = review.keep()
    (project.root / "version").write_text(book.version)
    return ", ".join(
        f"{name} {table.size:,} x {table.layout.shape[1]}" for name, table in book.tables.items()
    )


def first_delivery(project: Project) -> str:
    shutil.rmtree(project.state / "book", ignore_errors=True)
    return accept(project, None)


def later_delivery(project: Project) -> str:
    accept(project, (project.root / "version").read_text())
    return "the same files, beside the last accepted book"


def plain(project: Project) -> str:
    """The usual script: no checks across months or tables, no sorting and no hashing."""
    import great_expectations as gx
    import pandas as pd

    expect = gx.expectations
    source = gx.get_context(mode="ephemeral").data_sources.add_pandas("book")
    batches = source.add_dataframe_asset("table").add_batch_definition_whole_dataframe("all")
    for name, settings in project.settings.tables.given.items():
        path, contract = project.root / settings.path, contract_of(name)
        rows = pd.read_csv(path, engine="pyarrow") if path.suffix == ".csv" else pd.read_parquet(path)
        rows["date"] = pd.to_datetime(rows["date"])
        needed = [
            column for column in contract.columns if column in rows and column not in contract.may_be_blank
        ]
        checks = [
            expect.ExpectTableRowCountToBeBetween(min_value=1),
            *(expect.ExpectColumnValuesToNotBeNull(column=column) for column in needed),
            *(
                expect.ExpectColumnValuesToBeUnique(column=column)
                for column in needed
                if (column,) == contract.key
            ),
            *(
                expect.ExpectColumnValuesToBeBetween(column=column, min_value=-1e30, max_value=1e30)
                for column in rows.select_dtypes("float64")
            ),
        ]
        suite = gx.ExpectationSuite(name=name, expectations=checks)
        assert batches.get_batch({"dataframe": rows}).validate(suite, result_format="BOOLEAN_ONLY").success
        rows.to_parquet(project.state / "plain.parquet")
    (project.state / "plain.parquet").unlink()
    return "rows, blanks, keys and finite numbers only"


CONTENDERS = {run.__name__: run for run in (first_delivery, later_delivery, plain)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--firms", type=int, default=218_000)
    parser.add_argument("--format", choices=["csv", "parquet"], default="csv")
    parser.add_argument("--only", choices=["simulate", *CONTENDERS])
    given = parser.parse_args()
    if given.only == "simulate":
        simulate(given.folder, given.firms, given.format)
    elif given.only:
        started = time.perf_counter()
        note = CONTENDERS[given.only](Project.open(given.folder))
        seconds, usage = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_SELF)
        peak = usage.ru_maxrss / (2**30 if sys.platform == "darwin" else 2**20)
        print(
            f"{given.only}: {seconds:.1f} s ({time.process_time():.1f} s of CPU), peak {peak:.1f} GiB; {note}"
        )
    else:
        for name in [*([] if given.folder.exists() else ["simulate"]), *CONTENDERS]:
            subprocess.run([sys.executable, *sys.argv, "--only", name], check=True)


if __name__ == "__main__":
    main()
