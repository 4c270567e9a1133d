"""How often the monitor raises an alert with no drift, and how often it catches real drift. All data is simulated.

python benchmarks/drift_alarms.py draws [--months 2000]
python benchmarks/drift_alarms.py lenders --applications 300 [--lenders 10] [--history 30] [--monitored 18]

`draws` judges independent rows of 200 columns. `lenders` simulates whole lenders with no downturn, trains each
once, and puts its following months through all of the monitor's checks. A back-test's warning is no false alarm
when the model's PDs really are too low, so each lender's are compared with the simulator's true PDs.
"""

import argparse
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from tabulate import tabulate

from spillover.core.project import Project
from spillover.core.settings.monitoring import Monitoring
from spillover.flows import monthly
from spillover.flows.steps import refreshing
from spillover.models.registry.versions import Registry
from spillover.monitoring import months
from spillover.monitoring.context import MonthContext
from spillover.monitoring.drift.bins import Bins
from spillover.monitoring.drift.columns import judge
from spillover.monitoring.drift.inputs import tests
from spillover.monitoring.reference import Reference, lenders_columns, watched_values
from spillover.simulation import Scenario, write_project

COLUMNS, TRAINING_ROWS = 200, 5000
SHAPES = {
    "normal": lambda rng, rows: rng.normal(size=rows),
    "lognormal": lambda rng, rows: rng.lognormal(size=rows),
    "heavy tails": lambda rng, rows: rng.standard_t(4, rows),
    "count": lambda rng, rows: rng.poisson(1.5, rows).astype(float),
    "mostly zero": lambda rng, rows: rng.exponential(size=rows) * (rng.random(rows) < 0.1),
    "rare flag": lambda rng, rows: (rng.random(rows) < 0.02).astype(float),
    "30% missing": lambda rng, rows: np.where(rng.random(rows) < 0.3, np.nan, rng.normal(size=rows)),
    "category": lambda rng, rows: rng.zipf(1.6, rows).astype(str).astype(object),
}
# The simulator's firms apply about this often.
FIRMS_PER_APPLICATION = 9.7
BACK_TESTS = {"early_defaults", "calibration", "auc_fall"}


def damaged(values: np.ndarray, rng: np.random.Generator) -> Iterator[tuple[str, np.ndarray]]:
    blank = None if values.dtype == object else np.nan
    yield "a third missing", np.where(rng.random(len(values)) < 1 / 3, blank, values)
    if values.dtype != object and not np.isnan(values).all():
        yield "shift of 1 sd", values + rng.choice([-1, 1]) * np.nanstd(values)


def draws(count: int) -> None:
    rng, policy, table = np.random.default_rng(0), Monitoring(), []
    shapes = list(SHAPES.values()) * (COLUMNS // len(SHAPES))
    for rows in (100, 300, 10_000):
        raised, caught = Counter[str](), defaultdict(list)
        for month in range(total := count if rows < 10_000 else count // 5):
            if month % 20 == 0:
                frozen = [Bins.fit(shape(rng, TRAINING_ROWS)) for shape in shapes]
            columns = [(bins, shape(rng, rows)) for bins, shape in zip(frozen, shapes, strict=True)]
            raised.update({judge("", *column, policy, COLUMNS).status for column in columns})
            for name, (bins, values) in zip(SHAPES, columns, strict=False):
                for harm, changed in damaged(values, rng):
                    caught[harm, name].append(judge("", bins, changed, policy, COLUMNS).status == "alert")
        worst = {
            harm: min(np.mean(hits) for (kind, _), hits in caught.items() if kind == harm)
            for harm, _ in caught
        }
        table.append({"a month": rows, "months": total, "with an alert": raised["alert"] / total} | worst)
    print(
        tabulate(table, "keys", floatfmt=".1%"), "Detection is that of the hardest shape of column.", sep="\n"
    )


def replay(project: Project, days: list) -> Iterator[MonthContext]:
    """The champion's view of the month before each day. No snapshot sees its future, so one store serves all."""
    registry, book = Registry(project), refreshing.accept_book(project, days[-1])
    version, feature_version = registry.get(), refreshing.build_features(project, book, days[-1])
    bundle, reference = registry.load(version), Reference.load(registry.evidence(version))
    for day in days:
        month = months.choose_month(book, day, given=True)
        yield MonthContext(project, book, feature_version, version.version, bundle, reference, month, day)


def true_over_model(context: MonthContext, first: int) -> dict[str, float]:
    """The mean true PD over the champion's, from month `first` on."""
    rows = context.rows_of(first, context.month)
    truth = pd.read_parquet(context.project.root / "truth.parquet").set_index("application_id")["true_pd"]
    true, given = truth[context.book.applications["application_id"].iloc[rows]].to_numpy(), context.pds(rows)
    safer = given < np.median(given)
    return {
        "true PD / model's": true.sum() / given.sum(),
        "in the safer half": true[safer].sum() / given[safer].sum(),
    }


def lenders(applications: int, count: int, history: int, monitored: int, model: str) -> None:
    statuses, kinds, caught, sizes = Counter[str](), Counter[str](), defaultdict(list), []
    rng, each = np.random.default_rng(0), []
    for seed in range(count):
        firms = round(applications * FIRMS_PER_APPLICATION)
        lender = Scenario(firms, history + monitored, 100 + seed, downturn_month=None)
        days = [lender.first_day(month).item() for month in range(history, lender.months + 1)]
        with TemporaryDirectory() as folder:
            write_project(lender, folder, parquet=True)
            project = Project.open(Path(folder))
            if not monthly.retrain(project, days[0], [model])["promoted"]:
                statuses["lenders with no champion"] += 1
                continue
            raised = Counter(dict.fromkeys(["alert", "warning of drift", "warning of a back-test"], 0))
            for context in replay(project, days[1:]):
                month = months.measure(context)
                statuses[month["status"]] += 1
                raised.update(
                    {"alert" for _ in month["alerts"]}
                    | {
                        f"warning of {'a back-test' if a['kind'] in BACK_TESTS else 'drift'}"
                        for a in month["warnings"]
                    }
                )
                sizes.append(month["applications"])
                kinds.update(
                    f"{a['level']} {a['kind']} {a['column']}" for a in month["alerts"] + month["warnings"]
                )
                values = watched_values(context.current, context.bundle)
                for name in lenders_columns(context.bundle.spec):
                    bins = context.reference.columns[name]
                    missing = bins.counts[-1] / sum(bins.counts)
                    filled = "over 50%" if missing < 0.5 else "20 to 50%" if missing < 0.8 else "under 20%"
                    for harm, changed in damaged(values[name], rng):
                        drift = judge(name, bins, changed, context.policy, tests(context))
                        caught[f"{harm}, columns {filled} filled"].append(drift.status == "alert")
            each.append({"lender": seed, **raised, **true_over_model(context, context.month - monitored + 1)})
    print(tabulate(each, "keys", floatfmt=".2f"))
    print(f"{len(sizes)} months of {np.mean(sizes):,.0f} applications: {dict(statuses)}")
    print(f"Months with an alert: {statuses['alert'] / len(sizes):.1%}")
    print(tabulate(kinds.most_common(20), ["raised", "times"]))
    print(
        pd.Series({name: f"{np.mean(hits):.1%} caught" for name, hits in sorted(caught.items())}).to_string()
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("study", choices=["draws", "lenders"])
    parser.add_argument("--months", type=int, default=2000)
    parser.add_argument("--applications", type=int, default=300)
    parser.add_argument("--lenders", type=int, default=10)
    parser.add_argument("--history", type=int, default=30, help="months before the training")
    parser.add_argument("--monitored", type=int, default=18, help="months after it")
    parser.add_argument("--model", default="xgboost-graph")
    given = parser.parse_args()
    if given.study == "draws":
        draws(given.months)
    else:
        lenders(given.applications, given.lenders, given.history, given.monitored, given.model)
