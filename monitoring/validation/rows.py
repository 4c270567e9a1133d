"""One row for each application that a version used, with all that its report is computed from."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from spillover.core.project import Project
from spillover.core.spreadsheets import write_csv
from spillover.data import versions
from spillover.data.lookup import Timeline
from spillover.data.reading.headers import names_of
from spillover.features.days import NEVER, to_days
from spillover.features.keys import text_keys
from spillover.features.store.feature_version import FeatureVersion
from spillover.models.bundle import Bundle
from spillover.models.explain import defaulted_neighbours, network_factors
from spillover.models.registry.versions import Registry, Version
from spillover.models.training.dataset import Dataset
from spillover.monitoring import segments
from spillover.monitoring.outcomes.cohorts import once_per_horizon
from spillover.monitoring.promotion.comparison import MONTH
from spillover.monitoring.promotion.holdout import resolved
from spillover.monitoring.validation.protected_groups import groups
from spillover.monitoring.validation.reconciliation import excluded_applications

ROWS = "rows.parquet"
ATTRIBUTIONS = "attributions.parquet"
MODEL = "pd."
PROTECTED = "protected."
BENCHMARK = "benchmark"
SHUFFLED = "shuffled_pd"
MOST_SHUFFLED = 20_000


def basic_rows(
    project: Project,
    feature_version: FeatureVersion,
    applications: pd.DataFrame,
    outcomes: np.ndarray,
    portfolio: bool = False,
) -> pd.DataFrame:
    """Every interval clusters by this `firm_id`, so it is never an alias."""
    kept = [column for column in ("application_id", "firm_id", "date") if column in applications]
    rows = resolved(project, feature_version, applications[kept]).assign(default=outcomes.astype(int))
    return rows.assign(**{MONTH: rows["date"].dt.to_period("M").astype(str)}) if portfolio else rows


def report_rows(
    project: Project, dataset: Dataset, bundle: Bundle, pds: dict[str, np.ndarray]
) -> pd.DataFrame:
    """`pds` are each candidate's. The columns after them are filled only in the test window."""
    applications, marks, test = dataset.sample.rows, dataset.sample.marks, dataset.rows_of("test")
    rows = basic_rows(
        project, dataset.feature_version, applications, dataset.outcomes, dataset.sample.portfolio
    ).assign(
        pd=pds[bundle.name],
        grade=bundle.calibration.grade(pds[bundle.name]),
        split=marks["split"],
        new_firm=marks["new_firm"],
        purged=marks["purged"],
        **marks.filter(["weight"]),
        **{MODEL + name: values for name, values in pds.items()},
    )
    firms, days = dataset.firms[test], dataset.days[test]
    values = dataset.frame(partial(segments.segment_values, project.settings), "test")
    extra = {
        "in_backtest": pd.array(once_per_horizon(firms, days, bundle.horizon_months), "boolean"),
        **segments.segments(values, marks["new_firm"].to_numpy()[test]),
        **_protected(project, dataset, test),
        **{name: counts.to_numpy() for name, counts in dataset.frame(defaulted_neighbours, "test").items()},
    }
    if column := dataset.feature_version.schema.of("applications").benchmark:
        extra[BENCHMARK] = dataset.applications(test)[column].to_numpy()
    if reads_network(bundle):
        extra[SHUFFLED] = _with_shuffled_network(bundle, dataset, test)
    return rows.join(pd.DataFrame(extra, test))


def reads_network(bundle: Bundle) -> bool:
    """Whether it reads anything of other firms, through links, payments or groups."""
    factors = np.array(bundle.spec.factors)[network_factors(bundle.spec)]
    return not bundle.model.inputs.isdisjoint(factors)


def stored_rows(
    project: Project, version: Version, name: str = ROWS, columns: list[str] | None = None
) -> pd.DataFrame:
    return pd.read_parquet(Registry(project).evidence_file(version, name), columns=columns)


def export(project: Project, version: Version, folder: Path) -> dict[str, Path]:
    """Write the used rows, the excluded ones and the sampled attributions as CSV."""
    paths = {
        name: folder / f"validation-{version.version}-{name}.csv"
        for name in ("rows", "excluded", "attributions")
    }
    with pq.ParquetFile(Registry(project).evidence_file(version, ROWS)) as file:
        used = file.read(["application_id"]).to_pandas(types_mapper=pd.ArrowDtype)["application_id"]
        excluded, moves = (
            excluded_applications(project, version, used),
            stored_rows(project, version, ATTRIBUTIONS),
        )
        write_csv((batch.to_pandas() for batch in file.iter_batches()), paths["rows"])
    write_csv(excluded, paths["excluded"])
    write_csv(moves, paths["attributions"])
    return paths


def _protected(project: Project, dataset: Dataset, rows: np.ndarray) -> dict[str, pd.Categorical]:
    schema = dataset.feature_version.schema
    own = list(schema.of("applications").protected)
    values = dict(dataset.applications(rows)[own].items()) if own else {}
    for feed in schema.firm_feeds:
        if (columns := list(schema.of(feed).protected)) and "firm_id" in dataset.sample.rows:
            known = _latest_of_firms(project, dataset, rows, feed, columns)
            values |= {f"{feed}.{name}" if name in values else name: known[name] for name in columns}
    numeric = names_of(name for table in project.settings.tables.given.values() for name in table.numeric)
    return {
        PROTECTED + name: groups(name, column, str(column.name) in numeric) for name, column in values.items()
    }


def _latest_of_firms(
    project: Project, dataset: Dataset, rows: np.ndarray, feed: str, columns: list[str]
) -> pd.DataFrame:
    """These columns of each row's latest row of the feed. The table is read a month at a time, the newest first."""
    feature_version, firms = dataset.feature_version, dataset.firms[rows]
    days = dataset.days[rows] if feature_version.dated else np.full(len(rows), NEVER)
    table, waiting, parts = (
        versions.open_book(project, feature_version.book).tables[feed],
        np.arange(len(rows)),
        [],
    )
    for month in sorted(table.months, reverse=True):
        stated = table.read(["firm_id", "date", *columns], [month])
        dates = to_days(stated["date"])
        owners = feature_version.same_day.aliases.owners(text_keys(stated["firm_id"]), dates)[0]
        at = Timeline(owners, dates).latest(firms[waiting], days[waiting])
        parts.append(stated[columns].iloc[at[at >= 0]].set_axis(waiting[at >= 0]))
        if not len(waiting := waiting[at < 0]):
            break
    return pd.concat(parts).reindex(range(len(rows)))


def _with_shuffled_network(bundle: Bundle, dataset: Dataset, rows: np.ndarray) -> np.ndarray:
    """PDs when each application keeps its own figures and gets another's neighbours and groups."""
    order = np.random.default_rng(0).permutation(len(rows))[:MOST_SHUFFLED]
    own = dataset.examples.take(rows[order])
    other = own.take(np.roll(np.arange(len(own)), 1))
    is_own = np.array([role == "own" for role in own.spec.roles.values()])
    mixed = replace(
        own,
        table=np.where(is_own, own.table, other.table),
        edges=other.edges,
        omissions=other.omissions,
        members=other.members,
    )
    pds = np.full(len(rows), np.nan)
    pds[order] = bundle.pds(mixed)
    return pds
