"""What became of the suppliers of the demo's failed customer. Every figure is read from the stored ratings."""

from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from spillover.core.project import Project
from spillover.features.days import to_dates, to_day
from spillover.features.keys import text_keys
from spillover.features.store.feature_version import FeatureVersion
from spillover.features.store.offline import OfflineStore
from spillover.serving.ratings import movement
from spillover.serving.ratings.counterparties import CUSTOMER, NewDefaults
from spillover.serving.ratings.stored import Ratings
from spillover.serving.ratings.watchlist import records


def story(project: Project, before: date, after: date) -> dict[str, Any]:
    """Of the firm with the most suppliers among those that failed between two rated days."""
    ratings = Ratings(project)
    rated = ratings.get(after)
    table = ratings.read(rated).query("pd < 1").reset_index(drop=True)
    source = OfflineStore(project, FeatureVersion.open(project, rated.generation))
    edges = NewDefaults(source, to_day(before), to_day(after)).around(text_keys(table["firm_id"]))
    edges = edges[edges["role"] == CUSTOMER]
    edges = edges[edges["party"] == edges["party"].mode()[0]]

    episodes = FeatureVersion.open(project, ratings.get().generation).same_day.episodes.rows
    later = episodes[episodes["learned"] >= to_day(after)]
    starts = pd.Series(to_dates(later["start"]), later["firm"]).groupby(level=0).min()
    table["defaulted"] = starts.reindex(text_keys(table["firm_id"])).to_numpy()
    suppliers = table.iloc[edges["row"]].assign(share=edges["share"].to_numpy())
    suppliers = suppliers.sort_values("expected_loss_rise", ascending=False)
    # A default that began before the rating, and was learned of after it, had no warning.
    warning = (suppliers["defaulted"] - pd.Timestamp(after)).dt.days[suppliers["watch"]]
    warning = warning[warning >= 0]
    shown = ["firm_id", "share", "previous_pd", "pd", "expected_loss_rise", "entered_by", "defaulted"]
    return {
        "customer": edges["party"].iloc[0],
        "failed": f"{edges['default_date'].iloc[0]:%Y-%m-%d}",
        "as_of": rated.as_of,
        "suppliers": records(suppliers[shown]),
        "listed": int(suppliers["watch"].sum()),
        "listed_before": int((suppliers["watch_since"] < rated.month).sum()),
        "defaulted": int(suppliers["defaulted"].notna().sum()),
        "warned": len(warning),
        "median_days_of_warning": float(np.median(warning)) if len(warning) else None,
        "others_defaulted": float(table["defaulted"].drop(suppliers.index).notna().mean()),
        "explanation": movement.explain(
            project, suppliers.dropna(subset="previous_pd")["firm_id"].iloc[0], before, after
        ),
    }
