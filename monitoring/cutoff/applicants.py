"""Everyone who applied in a version's test window, booked or not: scored once, and kept without any id.

The table has `pd`, `default` (NaN if not booked), `purged`, `weight` and `exposure`. It may have `benchmark`, which
rises with risk, and `other_pd`, another version's PD, which is NaN where that version learned from the row.
"""

from pathlib import Path

import numpy as np
import pandas as pd

from spillover.core.checksums import is_intact, sealed
from spillover.core.errors import InputError
from spillover.core.files import digest
from spillover.core.project import Project
from spillover.data import versions
from spillover.data.storage.tables import StoredBook
from spillover.features.dataset.assemble import Applications
from spillover.features.dataset.borrowers import loan_column
from spillover.features.dataset.stored_applications import OwnColumns, find_ids, sample_weights
from spillover.features.days import month_of, to_days
from spillover.features.store.feature_version import FeatureVersion
from spillover.features.store.offline import SequentialStore
from spillover.models.bundle import Bundle
from spillover.models.predict import by_month, examples_of
from spillover.models.registry.paths import artifacts_folder
from spillover.models.registry.versions import Registry, Version
from spillover.monitoring.promotion import holdout
from spillover.monitoring.promotion.gate import CHAMPION_PD
from spillover.monitoring.validation.rows import BENCHMARK, ROWS

OTHER_PD = "other_pd"


class NotScored(InputError):
    """The applicants have yet to be scored, which takes too long for a screen."""


def applicants(project: Project, version: Version, other: Version | None, score: bool = True) -> pd.DataFrame:
    """The kept table. If there is none, it is made or, without `score`, `NotScored` is raised."""
    folder, amount = _folder(project, version), digest(project.settings.borrowers.amount)
    # Each file has the version's own PDs, so any will do where no other version is asked for.
    if kept := next(
        filter(is_intact, folder.glob(f"{amount}-{other.version if other else '*'}.parquet")), None
    ):
        return pd.read_parquet(kept)
    if not score:
        who = f"version {other.version}" if other else "it"
        raise NotScored(
            f"The applicants in the test window of version {version.version} have not all been scored by {who} yet."
        )
    table = _scored(project, version, other)
    with sealed(folder / f"{amount}-{(other or version).version}.parquet") as partial:
        table.to_parquet(partial, index=False)
    return table


def _folder(project: Project, version: Version) -> Path:
    """Beside the run's artifacts: MLflow does not show it, and `clean` removes it with a run that failed."""
    return artifacts_folder(project) / version.run_id / "cutoff"


def _scored(project: Project, version: Version, other: Version | None) -> pd.DataFrame:
    registry, book = Registry(project), versions.open_book(project, version.book)
    bundle, everyone = registry.load(version), book.outcomes.applications
    tested = pd.read_parquet(registry.evidence_file(version, ROWS), filters=[("split", "==", "test")])
    loans = find_ids(tested["application_id"], everyone["application_id"])
    places = np.union1d(loans, _not_booked(book, loans, sum(version.results["rows"].values())))
    known = tested.set_axis(loans).reindex(index=places, columns=["pd", "default", "purged", CHAMPION_PD])
    rows, weights = everyone.iloc[places], sample_weights(book)
    amounts = loan_column(book, project.settings, "amount").iloc[places].where(lambda amount: amount > 0)
    table = pd.DataFrame(
        {
            "pd": _filled(project, book, version, bundle, rows, known["pd"].to_numpy()),
            "default": known["default"].to_numpy(float),
            "purged": known["purged"].eq(True).to_numpy(),
            "weight": 1.0 if weights is None else weights[places],
            "exposure": amounts.fillna(amounts.median() if amounts.any() else 1.0).to_numpy(),
        }
    )
    if benchmark := version.results.get("benchmark"):
        column = book.schema.of("applications").benchmark
        scores = book.tables["applications"].read([column])[column].to_numpy(float)[places]
        table[BENCHMARK] = -scores if benchmark["higher_is"] == "safer" else scores
    lacking = ""
    if other:
        met = other.version == version.results["gate"].get("champion")
        gated = known[CHAMPION_PD].to_numpy() if met else np.full(len(rows), np.nan)
        table[OTHER_PD], lacking = _other_pds(project, book, version, other, rows, gated)
    # A firm in default has a PD of 1, and no cut-off would approve it.
    table = table[table["pd"] < 1]
    dates = rows["date"].iloc[[0, -1]].dt.strftime("%Y-%m-%d").tolist() if book.dated else [None, None]
    table.attrs = {
        "from": dates[0],
        "to": dates[1],
        "horizon_months": bundle.horizon_months,
        "has_amounts": bool(amounts.any()),
        "weighted": weights is not None,
        "other_lacking": lacking,
    }
    return table


def _not_booked(book: StoredBook, loans: np.ndarray, used: int) -> np.ndarray:
    """Those of the test loans' days or, with no dates, as large a share of them as the test loans are of all `used`."""
    others = np.flatnonzero(~book.outcomes.booked)
    if not book.dated:
        return others[np.linspace(0, len(others) - 1, round(len(others) * len(loans) / used)).astype(int)]
    days = to_days(book.outcomes.applications["date"])
    inside = (days[others] >= days[loans].min()) & (days[others] <= days[loans].max())
    return others[inside & np.isin(month_of(days[others]), month_of(days[loans]))]


def _other_pds(
    project: Project,
    book: StoredBook,
    version: Version,
    other: Version,
    rows: pd.DataFrame,
    known: np.ndarray,
) -> tuple[np.ndarray, str]:
    """Also gives why there are none, if so."""
    pds, own = np.full(len(rows), np.nan), FeatureVersion.open(project, version.generation)
    if not (unseen := holdout.unseen_by(project, other, own, rows)).any():
        return pds, (
            f"Version {other.version} learned from these applications or from later ones. "
            f"Choose it as the version, and compare it against version {version.version}."
        )
    # Features serve the models that came before them, and not always those that came after.
    bundle, newer = Registry(project).load(other), max(version, other, key=lambda of: (of.as_of, of.number))
    for schema in (book.schema, FeatureVersion.open(project, newer.generation).schema):
        if missing := holdout.missing_input(bundle, schema):
            return pds, f"Version {other.version} reads {missing}, which these applications do not have."
    pds[unseen] = _filled(project, book, newer, bundle, rows[unseen], known[unseen])
    return pds, ""


def _filled(
    project: Project,
    book: StoredBook,
    features_of: Version,
    bundle: Bundle,
    rows: pd.DataFrame,
    pds: np.ndarray,
) -> np.ndarray:
    """`pds`, with the bundle's in the place of each NaN."""
    source = SequentialStore(project, FeatureVersion.open(project, features_of.generation))
    pds, own, wanted = pds.copy(), OwnColumns(book), np.flatnonzero(np.isnan(pds))
    for part in by_month(Applications.of(rows.iloc[wanted].filter(["date"])), source):
        pds[wanted[part]] = bundle.pds(
            examples_of(Applications.of(own.add_to(rows.iloc[wanted[part]])), source, bundle.spec)
        )
    return pds
