"""Applications a second through `score`, from CSV to CSV: `python benchmarks/serving_files.py WORK`."""

import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from serving_books import applications, command_line, project_of
from tabulate import tabulate

ROWS = {"--no-reasons": 400_000, "--reasons": 40_000}
HEADER = ["Simulated book", "One row, with reasons, s", "Without reasons, a second", "With reasons, a second"]


def main() -> None:
    (work, lenders), table = command_line(), []
    for lender in lenders:
        project = project_of(lender, work)
        book, seconds = applications(project), []
        with TemporaryDirectory(dir=work) as folder:
            for option, rows in [("--reasons", 1), *ROWS.items()]:
                # Every month of the book, in order of date. A book with too few rows has them repeated.
                drawn = book.sample(rows, replace=rows > len(book), random_state=0).sort_index()
                drawn.to_csv(Path(folder, "in.csv"), index=False)
                command = [
                    Path(sys.executable).with_name("spillover"),
                    "score",
                    "in.csv",
                    "--out",
                    "out.csv",
                    option,
                ]
                began = time.perf_counter()
                subprocess.run(
                    [*command, "--project", project.root], cwd=folder, check=True, capture_output=True
                )
                seconds.append(time.perf_counter() - began)
        # Start-up is counted in the rates.
        rates = [f"{rows / took:,.0f}" for rows, took in zip(ROWS.values(), seconds[1:], strict=True)]
        table.append([f"{lender.firms:,} firms", f"{seconds[0]:.1f}", *rates])
    print(tabulate(table, HEADER, "github", disable_numparse=True))


if __name__ == "__main__":
    main()
