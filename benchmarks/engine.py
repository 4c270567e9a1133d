"""How the cost of taking a book in follows the new month, on a simulated lender.

    python benchmarks/engine.py FOLDER release RELEASE   # beside a release's checkout or executable
    python benchmarks/engine.py FOLDER history           # with half the history and with all of it
    python benchmarks/engine.py FOLDER payments          # a first retrain with six times the payments
    python benchmarks/engine.py FOLDER cluster           # snapshots on one core, and on two Ray nodes of one each

The lender is simulated into FOLDER unless it is there. `--firms` is the fusion paper's 218,000 by default.
"""

import argparse
import os
import shutil
import sys
import time
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from commands import HERE, in_child, run
from deliveries import in_folders, simulate

from spillover.simulation import Scenario


def beside(source, project, days, release):
    month, next_month = days[-2:]
    for side, code in (("release", Path(release).resolve()), ("now", HERE)):
        shutil.rmtree(project, ignore_errors=True)
        in_child(in_folders, source, project, month)
        yield (side, "first"), run(code, project, "refresh", "--as-of", month)[0]
        # Books and features are never changed in place, so the copy may share them.
        again = shutil.copytree(project, project.with_name(side), copy_function=link_or_copy)
        in_child(in_folders, source, project, next_month)
        os.sync()
        yield (side, "next month, new files"), run(code, project, "refresh", "--as-of", next_month)[0]
        day_after = next_month + timedelta(days=1)
        yield (side, "nothing new, a day later"), run(code, project, "refresh", "--as-of", day_after)[0]
        in_child(in_folders, source, again, next_month, False)
        os.sync()
        yield (side, "next month, whole export"), run(code, again, "refresh", "--as-of", next_month)[0]
        shutil.rmtree(again)


def link_or_copy(source, target):
    stored = ".spillover" in source and source.endswith((".parquet", ".crc32"))
    (os.link if stored else shutil.copy2)(source, target)


def history(source, project, days):
    month, next_month = days[-2:]
    for since in (days[len(days) // 2], days[0]):
        shutil.rmtree(project, ignore_errors=True)
        for work, day in (("first", month), ("next month", next_month)):
            in_child(in_folders, source, project, day, True, since)
            os.sync()
            yield (
                (f"{len(days) - 1 - days.index(since)} months", work),
                run(HERE, project, "refresh", "--as-of", day)[0],
            )


def payments(source, project, days):
    in_child(in_folders, source, project, days[-1], True, None, 6)
    rows = sum(len(pd.read_parquet(path, columns=[])) for path in project.glob("payments/*"))
    yield (f"{rows:,} payments", "first retrain"), run(HERE, project, "retrain", "--as-of", days[-1])[0]


def cluster(source, project, days):
    """Times the snapshots alone. Each node is held to a core of its own, as if it were a machine."""
    sys.path.append(str(HERE))
    from tests.support import servers

    os.environ.update(servers.RAY_SWITCHES)
    in_child(in_folders, source, project, days[-1])
    cores = sorted(os.sched_getaffinity(0))[:2]
    yield ("no cluster", "one core"), in_child(snapshots, project, days[-1], cores[:1], "")
    yield ("no cluster", "two cores"), in_child(snapshots, project, days[-1], cores, "")
    with servers.ray_cluster() as (*nodes, address, _):
        for node, core in zip(nodes, cores, strict=True):
            for thread in (thread for process in node.processes() for thread in process.threads()):
                os.sched_setaffinity(thread.id, [core])
        yield ("two nodes", "one core each"), in_child(snapshots, project, days[-1], cores, address)


def snapshots(folder, day, cores, address):
    from spillover.core.project import Project
    from spillover.flows.steps import refreshing

    os.environ.update({"SPILLOVER_RAY_ADDRESS": address} if address else {})
    project = Project.open(folder)
    shutil.rmtree(project.state / "features", ignore_errors=True)
    os.sched_setaffinity(0, cores)
    book = refreshing.accept_for_refresh(project, day)
    started = time.perf_counter()
    refreshing.build_features(project, book, day)
    return {"seconds": time.perf_counter() - started}


WORK = {"release": beside, "history": history, "payments": payments, "cluster": cluster}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("work", choices=WORK)
    parser.add_argument("release", nargs="*")
    parser.add_argument("--firms", type=int, default=218_000)
    given, found = parser.parse_args(), {}
    lender = Scenario(firms=given.firms, seed=900, extra_features=40)
    in_child(simulate, lender, given.folder)
    starts = [lender.first_day(month).item() for month in range(lender.months + 1)]
    with TemporaryDirectory() as scratch:
        for label, figures in WORK[given.work](
            given.folder, Path(scratch, "project"), starts, *given.release
        ):
            print(label, found.setdefault(label, figures), file=sys.stderr, flush=True)
    print(f"Simulated.\n{pd.DataFrame(found).T.round(2).to_string()}")
