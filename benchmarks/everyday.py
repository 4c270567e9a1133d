"""Times the commands that follow a retrain, on a project with both champions and two rated months.

python benchmarks/everyday.py PROJECT             # a demo, or WORK/218000-48/rated, which rating.py leaves
python benchmarks/everyday.py PROJECT --only erase

It adds a version to the project and erases a firm from it, so give it a project that you can spare.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from commands import HERE, run
from tabulate import tabulate

BY = "--by benchmark"


def lines(project: Path, out: Path) -> list[str]:
    as_of = run(HERE, project, "ratings")[1]["months"][-1]["as_of"]
    firm = next(of["firm_id"] for of in run(HERE, project, "watchlist")[1]["firms"] if of["previous_pd"])
    version = len(run(HERE, project, "status")[1]["versions"]) + 1
    return [
        "status",
        "audit",
        f"validate --as-of {as_of}",
        f"refresh --as-of {as_of}",
        f"monitor --as-of {as_of}",
        f"rate --as-of {as_of} --replace {BY} --reason timing",
        f"ratings --out {out}/ratings.csv",
        f"watchlist --out {out}/watchlist.csv",
        f"explain {firm}",
        "portfolio",
        f"stress --firm {firm}",
        f"export-curves --months 12 --out {out}/curves.csv",
        "cutoff",
        "reasons",
        f"export-table defaults --out {out}/defaults.csv",
        f"export-rows --out {out}/rows",
        f"export-graph --out {out}/graph",
        f"recalibrate --default-rate 0.04 {BY}",
        f"gate {version}",
        f"reject {version} {BY} --reason timing",
        f"promote {version} {BY} --reason timing",
        f"rollback {BY}",
        f"bento --out {out}/spillover.bento",
        "repair",
        "clean",
        f"erase {firm} {BY}",
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("project", type=Path)
    parser.add_argument("--only", nargs="+", help="commands to time, in place of all")
    given, rows = parser.parse_args(), []
    with TemporaryDirectory() as out:
        for name, *arguments in map(str.split, lines(given.project, Path(out))):
            if name in (given.only or [name]):
                rows.append({"command": name} | run(HERE, given.project, name, *arguments)[0])
                print(rows[-1], flush=True)
    print(tabulate(rows, "keys", "github", floatfmt=".1f"))
