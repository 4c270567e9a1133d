"""Horizons as users give them, and PD curves as columns and as rows."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from spillover.core.errors import InputError
from spillover.core.progress import say
from spillover.core.project import Project
from spillover.features.days import add_months, to_dates, to_days
from spillover.models.bundle import Bundle
from spillover.models.predict import chunks
from spillover.models.registry.versions import Registry
from spillover.serving.ratings.stored import RatedMonth, Ratings
from spillover.serving.score_warnings import MESSAGES

COLUMN = re.compile(r"pd_(\d+)m")
# Exposures at a time, each of which becomes a row for every month.
CHUNK = 5_000


def column_of(month: int) -> str:
    return f"pd_{month}m"


def read_horizons(given: Any) -> list[int]:
    """Months in rising order, from None, a number, several, or text such as `6,12,24`."""
    if given is None:
        return []
    if isinstance(given, str):
        parts = [int(part) if re.fullmatch(r"\s*[0-9]{1,9}\s*", part) else part for part in given.split(",")]
    else:
        parts = list(given) if isinstance(given, Iterable) else [given]
    for part in parts:
        if not pd.api.types.is_integer(part) or part < 1:  # type: ignore[operator]
            raise InputError(f"Horizons are whole months from 1, such as 6,12,24, and {part!r:.40} is not.")
    return sorted(set(map(int, parts)))


def portfolio_bundle(project: Project, version: str | None = None) -> Bundle:
    registry = Registry(project, portfolio=True)
    return registry.load(registry.get(version))


def portfolio_horizons(project: Project, given: Any) -> list[int]:
    """`read_horizons`, checked against the portfolio champion, so that faulty ones stop `rate` before it stores."""
    if horizons := read_horizons(given):
        portfolio_bundle(project).check_horizons(horizons)
    return horizons


def ratings_with(project: Project, rated: RatedMonth, horizons: list[int]) -> pd.DataFrame:
    """A stored month with a column for each horizon. They follow from its PDs and version, so none is stored."""
    table = Ratings(project).read(rated)
    if not horizons:
        return table
    bundle, after = portfolio_bundle(project, rated.version), list(table).index("grade") + 1
    curves = pd.DataFrame(
        bundle.curves(table["pd"].to_numpy(), horizons), table.index, map(column_of, horizons)
    )
    if max(horizons) > bundle.observed_months:
        say("Warning: " + MESSAGES["beyond_data"].format(observed_months=bundle.observed_months))
    return pd.concat([table.iloc[:, :after], curves, table.iloc[:, after:]], axis=1)


def monthly_rows(bundle: Bundle, exposures: pd.DataFrame, months: int) -> Iterator[pd.DataFrame]:
    """`exposures` have an `as_of` and a `pd`. Each gives a row for every month, with its other columns repeated."""
    bundle.check_horizons([months])
    ages = np.arange(1, months + 1)
    for at in chunks(np.arange(len(exposures)), CHUNK):
        part = exposures.iloc[at]
        cumulative = bundle.curves(part["pd"].to_numpy(), ages.tolist())
        starts, month = np.repeat(to_days(part["as_of"]), months), np.tile(ages, len(part))
        yield (
            part.drop(columns="pd")
            .iloc[np.repeat(np.arange(len(part)), months)]
            .reset_index(drop=True)
            .assign(
                month=month,
                date=to_dates(add_months(starts, month)).astype("datetime64[ns]"),
                cumulative_pd=cumulative.ravel(),
                marginal_pd=np.diff(cumulative, axis=1, prepend=0).ravel(),
                extrapolated=(month > bundle.observed_months) & np.repeat(part["pd"].to_numpy() < 1, months),
            )
        )
