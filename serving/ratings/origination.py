"""The PD at origination: the application model's, for a borrower's latest loan on that loan's own day."""

import numpy as np
import pandas as pd

from spillover.core.project import Project
from spillover.data.storage.tables import StoredBook
from spillover.features.dataset.assemble import Applications
from spillover.features.dataset.stored_applications import find_ids
from spillover.features.days import month_name, month_of, to_days
from spillover.features.store.feature_version import FeatureVersion
from spillover.features.store.offline import SequentialStore
from spillover.models.bundle import Bundle
from spillover.models.predict import predict

COLUMNS = ["origination_id", "origination_date", "origination_pd"]


def origination(
    project: Project,
    book: StoredBook,
    feature_version: FeatureVersion,
    bundle: Bundle | None,
    loans: pd.DataFrame,
    before: pd.DataFrame,
) -> pd.DataFrame:
    """`COLUMNS` for `loans`, which have an `application_id` and a `date`.

    A loan keeps the PD that it has in `before`, the previous month, whichever model has come since.
    """
    ids, dates = loans["application_id"], loans["date"]
    same = before["origination_id"].eq(ids).fillna(False).astype(bool) & before["origination_date"].eq(dates)
    pds = before["origination_pd"].where(same).to_numpy(float, copy=True)
    if bundle:
        source, months = SequentialStore(project, feature_version), month_of(to_days(dates))
        wanted = np.isnan(pds) & ids.notna().to_numpy()
        for month in np.unique(months[wanted]):
            rows, stored = (
                wanted & (months == month),
                book.tables["applications"].read(None, [month_name(month)]),
            )
            found = stored.iloc[find_ids(ids[rows], stored["application_id"])]
            pds[rows] = predict(bundle, Applications.of(found), source)
    return pd.DataFrame(dict(zip(COLUMNS, (ids, dates, pds), strict=True)))
