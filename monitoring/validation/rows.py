"""One row for each application that a version used, with all that its report is computed from."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from spillover.core.project import Project
from spillover.core.spreadsheets import write_csv
from spillover.data import versions
from spillover.features import names
from spillover.features.dataset.examples import Examples
from spillover.features.store.feature_version import FeatureVersion
from spillover.models.bundle import Bundle
from spillover.models.explain import network_factors
from spillover.models.registry.versions import Registry, Version
from spillover.models.training.dataset import Dataset
from spillover.monitoring import segments
from spillover.monitoring.outcomes.cohorts import once_per_horizon
from spillover.monitoring.promotion.holdout import resolved
from spillover.monitoring.validation.reconciliation import excluded_applications

ROWS = "rows.parquet"
ATTRIBUTIONS = "attributions.parquet"
MODEL = "pd."
PROTECTED = "protected."
SHUFFLED = "shuffled_pd"
MOST_SHUFFLED = 20_000


def basic_rows(
    project: Project, feature_version: FeatureVersion, applications: pd.DataFrame, outcomes: np.ndarray
) -> pd.DataFrame:
    """Every interval clusters by this `firm_id`, so it is never an alias."""
    kept = [column for column in ("application_id", "firm_id", "date") if column in applications]
    return resolved(project, feature_version, applications[kept]).assign(default=outcomes.astype(int))


def report_rows(
    project: Project, dataset: Dataset, bundle: Bundle, pds: dict[str, np.ndarray]
) -> pd.DataFrame:
    """`pds` are each candidate's. The columns after them are filled only in the test window."""
    applications, marks, test = dataset.sample.rows, dataset.sample.marks, dataset.rows_of("test")
    rows = basic_rows(project, dataset.feature_version, applications, dataset.outcomes).assign(
        pd=pds[bundle.name],
        grade=bundle.calibration.grade(pds[bundle.name]),
        split=marks["split"],
        new_firm=marks["new_firm"],
        purged=marks["purged"],
        **{MODEL + name: values for name, values in pds.items()},
    )
    examples = dataset.examples.take(test)
    firms, days = dataset.firms[test], dataset.applications.days[test]
    extra = {
        "in_backtest": pd.array(once_per_horizon(firms, days, bundle.horizon_months), "boolean"),
        **segments.segments(project.settings, examples, marks["new_firm"].to_numpy()[test]),
        **_protected(project, dataset, applications.iloc[test]),
        **{
            name: examples.column(name)
            for name in examples.spec.network
            if names.measure_of(name) == "defaults"
        },
    }
    if reads_network(bundle):
        extra[SHUFFLED] = _with_shuffled_network(bundle, examples)
    return rows.join(pd.DataFrame(extra, test))


def reads_network(bundle: Bundle) -> bool:
    """Whether it reads anything of other firms, through links, payments or groups."""
    factors = np.array(bundle.spec.factors)[network_factors(bundle.spec)]
    return not bundle.model.inputs.isdisjoint(factors)


def stored_rows(project: Project, version: Version, name: str = ROWS) -> pd.DataFrame:
    return pd.read_parquet(Registry(project).evidence_file(version, name))


def export(project: Project, version: Version, folder: Path) -> dict[str, Path]:
    """Write the used rows, the excluded ones and the sampled attributions as CSV."""
    used = stored_rows(project, version)
    tables = {
        "rows": used,
        "excluded": excluded_applications(project, version, used["application_id"]),
        "attributions": stored_rows(project, version, ATTRIBUTIONS),
    }
    paths = {name: folder / f"validation-{version.version}-{name}.csv" for name in tables}
    for name, table in tables.items():
        write_csv(table, paths[name])
    return paths


def _protected(project: Project, dataset: Dataset, applications: pd.DataFrame) -> dict[str, pd.Categorical]:
    schema = dataset.feature_version.schema
    values = {name: applications[name] for name in schema.of("applications").protected}
    of_firms = list(schema.of("firms").protected)
    if of_firms and "firm_id" in applications:
        firms = versions.load(project, dataset.feature_version.book, ["firms"]).tables["firms"]
        asked = applications[["firm_id"]].assign(date=applications.get("date", firms["date"].max()))
        asked, firms = (resolved(project, dataset.feature_version, rows) for rows in (asked, firms))
        known = pd.merge_asof(asked, firms.sort_values("date"), on="date", by="firm_id")
        values |= {f"firms.{name}" if name in values else name: known[name] for name in of_firms}
    return {PROTECTED + name: segments.bands(column) for name, column in values.items()}


def _with_shuffled_network(bundle: Bundle, examples: Examples) -> np.ndarray:
    """PDs when each application keeps its own figures and gets another's neighbours and groups."""
    order = np.random.default_rng(0).permutation(len(examples))[:MOST_SHUFFLED]
    own, other = examples.take(order), examples.take(np.roll(order, 1))
    is_own = np.array([role == "own" for role in examples.spec.roles.values()])
    mixed = replace(
        own, table=np.where(is_own, own.table, other.table), edges=other.edges, members=other.members
    )
    pds = np.full(len(examples), np.nan)
    pds[order] = bundle.pds(mixed)
    return pds
