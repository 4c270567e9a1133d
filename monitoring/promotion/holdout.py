"""Which rows a version has never learned from, and whether it can score them."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from spillover.core.project import Project
from spillover.data import versions
from spillover.data.lookup import Finder
from spillover.data.tables import Book, Schema
from spillover.features import names
from spillover.features.dataset.assemble import Applications, assemble
from spillover.features.dataset.examples import Examples
from spillover.features.dataset.feature_selection import dated_feeds
from spillover.features.dataset.latest_loans import forms_of
from spillover.features.dataset.stored_applications import CONTRACT_COLUMNS, OwnColumns, find_ids
from spillover.features.days import NEVER, add_months, to_days
from spillover.features.keys import row_keys, text_keys
from spillover.features.store.feature_version import FeatureVersion
from spillover.features.store.offline import SequentialStore
from spillover.models.bundle import Bundle
from spillover.models.predict import by_month
from spillover.models.registry.paths import PREDICTIONS
from spillover.models.registry.versions import Registry, Version

# What the predictions of a portfolio version keep of each row, where the book has it.
BORROWER_COLUMNS = ["firm_id", "date", "default_date"]


def used_rows(project: Project, version: Version) -> Book:
    """The applications of the version's three windows, in the order of its predictions, indexed by window.

    They have none of the lender's own columns.
    """
    stored = versions.open_book(project, version.book)
    path = Registry(project).evidence_file(version, PREDICTIONS)
    if version.portfolio:
        used = pd.read_parquet(path).set_index("split")
        return Book({"applications": used.filter(["application_id", *BORROWER_COLUMNS])}, stored.schema)
    rows = stored.tables["applications"].read(CONTRACT_COLUMNS)
    used = pd.read_parquet(path, columns=["application_id", "split"], dtype_backend="pyarrow")
    at = find_ids(used["application_id"], rows["application_id"])
    return Book({"applications": rows.iloc[at].set_axis(pd.Categorical(used["split"]))}, stored.schema)


def unseen_by(
    project: Project, version: Version, feature_version: FeatureVersion, rows: pd.DataFrame
) -> np.ndarray:
    """`unseen`, for rows of the feature version's book without the lender's own columns."""
    used = used_rows(project, version)
    if version.portfolio:
        return _unseen_borrowers(project, feature_version, used, rows)
    # Only rows that have neither a date nor a firm are known by their content.
    if not {"date", "firm_id"} & {*rows} & {*used.applications}:
        used = Book(
            {"applications": OwnColumns(versions.open_book(project, version.book)).add_to(used.applications)},
            used.schema,
        )
        rows = OwnColumns(versions.open_book(project, feature_version.book)).add_to(rows)
    return unseen(used, rows, feature_version.schema)


def unseen(used: Book, rows: pd.DataFrame, schema: Schema) -> np.ndarray:
    """Marks the rows that the version was not fitted, tuned or calibrated on and, given dates, that came later."""
    learned = used.applications[used.applications.index != "test"]
    seen = np.zeros(len(rows), bool)
    if schema.has_application_ids and used.schema.has_application_ids:
        seen |= find_ids(rows["application_id"], learned["application_id"]) >= 0
    if "date" in rows and "date" in learned:
        return ~seen & (rows["date"] > learned["date"].max()).to_numpy()
    # With no dates, a firm's other rows may be from any time, and give this one's outcome away.
    if "firm_id" in rows and "firm_id" in learned:
        return ~seen & (find_ids(rows["firm_id"], learned["firm_id"]) < 0)
    # Numbered rows shift when one is added, and ids can be reissued, so content counts too.
    then, now = (of.of("applications").features for of in (used.schema, schema))
    shared = [name for name, kind in now.items() if then.get(name) == kind]
    if not shared:
        return np.zeros(len(rows), bool)
    return ~seen & ~np.isin(row_keys(rows[shared]), row_keys(learned[shared]))


def _unseen_borrowers(
    project: Project, feature_version: FeatureVersion, used: Book, rows: pd.DataFrame
) -> np.ndarray:
    """Marks the rows that come after all that were fitted, and after the horizons of their own firm's."""
    fitted = resolved(project, feature_version, used.applications[used.applications.index != "test"])
    last = fitted.groupby("firm_id")["date"].max()
    ends = np.append(add_months(to_days(last), feature_version.horizon_months), -NEVER)
    at = find_ids(resolved(project, feature_version, rows)["firm_id"], last.index.to_series())
    return to_days(rows["date"]) > np.maximum(ends[at], to_days(last).max())


def resolved(project: Project, feature_version: FeatureVersion, rows: pd.DataFrame) -> pd.DataFrame:
    """The rows, with the firm's own id in place of any alias in `firm_id`."""
    aliases = feature_version.same_day.aliases
    if "firm_id" not in rows or not len(aliases.rows):
        return rows
    days = to_days(rows["date"]) if "date" in rows else np.full(len(rows), NEVER)
    ids = versions.load(project, feature_version.book, ["aliases"]).tables["aliases"]["firm_id"]
    at = Finder(text_keys(ids))(aliases.owners(text_keys(rows["firm_id"]), days)[0])
    return rows.assign(firm_id=rows["firm_id"].where(at < 0, ids.to_numpy(object)[at]))


def new_firms(
    project: Project, feature_version: FeatureVersion, used: Book, rows: pd.DataFrame
) -> np.ndarray:
    """Marks the rows whose firm the version never saw before its test window."""
    if "firm_id" not in rows or "firm_id" not in used.applications:
        return np.ones(len(rows), bool)
    now, then = (
        resolved(project, feature_version, of)
        for of in (rows, used.applications.loc[["train", "validation"]])
    )
    return find_ids(now["firm_id"], then["firm_id"].dropna()) < 0


def missing_input(bundle: Bundle, schema: Schema) -> str | None:
    """What the model reads that a book with this schema does not have, in words."""
    spec = bundle.spec.underived
    for kind, columns in (("number", spec.numbers), ("category", spec.categories)):
        for column in columns:
            if schema.of(column.table).features.get(column.column) != kind:
                return f"`{column.column}` of {column.table} as a {kind}"
    for feed in spec.ages:
        if feed not in dated_feeds(schema):
            return f"the dates of {feed}"
    # A lost table would raise nothing: every firm would merely look unlinked.
    for table in sorted({table for factor in bundle.model.inputs if (table := table_of(factor))}):
        if not {table, "transactions" if table == "payments" else table} & schema.tables.keys():
            return f"the {table} table"
    for column in spec.groups:
        group = names.group(column.name)
        reads = any(name == group or name.startswith(f"{group}.") for name in bundle.model.inputs)
        if reads and column.column not in schema.of(column.table).groups:
            return f"`{column.column}` of {column.table} as one of its `groups`"
    return None


def table_of(factor: str) -> str | None:
    """The table that one of our own figures needs. `payments` stands for `transactions` too."""
    if (parts := names.account_parts(factor))[0]:
        return "exposures" if parts[0] == names.TAPE else "transactions" if parts[3] else "payments"
    if factor.startswith((names.EVENTS, names.EVENT_RECENCY)):
        return "events"
    if factor.startswith(names.NEIGHBOURS):
        family = factor.removeprefix(names.NEIGHBOURS).partition(".")[0]
    elif factor.startswith(names.NETWORK):
        family = names.family_of(names.relation_of(factor))
    else:
        return None
    return "payments" if family in (names.PAYER, names.PAYEE) else "links" if family else None


def examples_for(
    project: Project, bundle: Bundle, rows: pd.DataFrame, feature_version: FeatureVersion
) -> Iterator[Examples]:
    """Of rows of the feature version's book, without the lender's own columns and in order of date. A few at a time."""
    own, source = (
        forms_of(versions.open_book(project, feature_version.book), bundle.spec.portfolio),
        SequentialStore(project, feature_version),
    )
    for part in by_month(Applications.of(rows.filter(["date"])), source):
        yield assemble(Applications.of(own.add_to(rows.iloc[part])), source, feature_version, bundle.spec)
