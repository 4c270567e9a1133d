"""Signs that a fitted model reads columns that were filled in after the lending decision.

Intake looks at one column at a time. These checks look at the columns that the model leans on, together.
"""

from collections.abc import Collection, Iterator
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from spillover.core.project import Project
from spillover.data.checks.leaks import SUSPECT
from spillover.data.reading.headers import names_of
from spillover.features.dataset.feature_spec import DAY
from spillover.models.bundle import Bundle
from spillover.models.explain import importance
from spillover.models.metrics import auc
from spillover.models.training.dataset import Dataset
from spillover.monitoring.promotion.comparison import Estimate, auc_of, firm_codes

# Plain JSON: its `kind`, the `columns` that it names, its figures, a `message` and a `remedy`.
Leak = dict[str, Any]

FEW_COLUMNS, MOST_PAIRED = 6, 150
# Of the defaults, and of the good loans. An AUC does not depend on their proportion.
MOST_PROBED, MOST_EXPLAINED = 2_500, 250
# Splits on one category at a time, since sets of them overfit a column of many codes.
PROBE = {"objective": "binary:logistic", "max_depth": 6, "max_cat_to_onehot": 10**6, "nthread": 1}
PROBE_TREES = 40
# A collapse starts from a strong validation AUC, and is surely larger than drift and selection give.
STRONG_AUC, LARGEST_FALL = 0.8, 0.1
# A column is named for a collapse if it lost at least this share of what the worst one lost.
SHARE_OF_WORST = 0.25
IGNORE = (
    "Add each column that was filled in or changed after the decision to its table's `ignore`, and retrain."
)
ALLOW = "If all of them were known on the day of the application, list them in its `allow` instead."


def find_leaks(project: Project, dataset: Dataset, bundle: Bundle, rows: pd.DataFrame) -> list[Leak]:
    """`rows` are the dataset's, with `default`, `pd`, `split`, `purged` and perhaps `firm_id`."""
    tables = project.settings.tables.given
    own = {column.name: column for column in (*bundle.spec.numbers, *bundle.spec.categories)}
    allowed = {
        name
        for name, column in own.items()
        if all(
            of.table not in tables or of.column in names_of(tables[of.table].allow)
            for of in bundle.spec.sources_of(column)
            if of != DAY
        )
    }
    fitted = _of_each_outcome(rows[rows["split"] != "test"], MOST_PROBED)
    examples = dataset.examples.take(fitted.index.to_numpy())
    weights = importance(bundle, examples)
    leaned_on = [name for name in weights.index[weights > 0] if name in own]
    # A model may keep the amount repaid and drop the amount lent, as too like it. Only the pair shows the leak.
    unread = [name for name in own if name not in leaned_on]
    values = examples.frame()[leaned_on + unread].set_axis(fitted.index)
    return [*too_telling(values, fitted, {*allowed, *unread}), *_collapse(dataset, bundle, rows)]


def too_telling(values: pd.DataFrame, rows: pd.DataFrame, harmless: Collection[str] = ()) -> Iterator[Leak]:
    """Each smallest set of leading columns that alone ranks the outcomes too well for credit data.

    `values` has the lender's columns, the most important first. A set of only `harmless` ones, which the lender
    vouches for or the model does not read, is no leak.
    """
    left, pairs = list(values), _telling_ratios(values, rows)
    while left:
        pair = next((pair for pair in pairs if set(pair) <= set(left)), ())
        columns = list(dict.fromkeys([*pair, *left]))[:FEW_COLUMNS]
        if not (found := _probe(values[columns], rows)).lower() > SUSPECT:
            return
        for name in columns[::-1]:
            others = [other for other in columns if other != name]
            if others and (without := _probe(values[others], rows)).lower() > SUSPECT:
                columns, found = others, without
        if suspects := [name for name in columns if name not in harmless]:
            alone = [_probe(values[[name]], rows).value for name in columns]
            each = f" (each alone: {', '.join(f'{one:.2f}' for one in alone)})" * (len(columns) > 1)
            how = "together tell" if len(columns) > 1 else "alone tells"
            message = (
                f"{_listed(columns)} {how} defaults from good loans with an AUC of {found.value:.3f}{each}. "
                f"That is too good for credit data, and the model leans on {_listed(suspects)}."
            )
            words = {"message": message, "remedy": f"{IGNORE} {ALLOW}"}
            yield {"kind": "too_good", "columns": columns, "auc": float(found.value), **words}
        # The others stay, since an amount lent may be the yardstick of several amounts repaid.
        left.remove((suspects or columns)[0])


def has_collapsed(validation: Estimate, test: Estimate) -> bool:
    fall = Estimate(validation.value - test.value, float(np.hypot(validation.error, test.error)))
    return validation.value >= STRONG_AUC and fall.lower() > LARGEST_FALL


def _telling_ratios(values: pd.DataFrame, rows: pd.DataFrame) -> list[tuple[str, str]]:
    """The pairs whose ratio alone ranks the outcomes too well, the best first.

    A linear model gains little from either column, so neither need be among those that it leans on most.
    """
    some = _of_each_outcome(rows, MOST_EXPLAINED)
    numbers, defaults = values.loc[some.index].select_dtypes("number"), some["default"].to_numpy()
    arrays, found = {name: numbers[name].to_numpy() for name in numbers.columns[:MOST_PAIRED]}, {}
    for first, second in combinations(arrays, 2):
        with np.errstate(all="ignore"):
            ranking = auc(defaults, np.nan_to_num(arrays[first] / arrays[second]))
        found[first, second] = max(ranking, 1 - ranking)
    return sorted((pair for pair in found if found[pair] > SUSPECT), key=lambda pair: -found[pair])


def _probe(values: pd.DataFrame, rows: pd.DataFrame) -> Estimate:
    """The AUC that small boosted trees reach on these columns, for firms that they were not fitted on.

    The trees also get each pair's ratio and difference, which show "repaid less than was lent" at one split.
    So a leak is found even if the model itself, such as a logistic one, has learned only part of it.
    """
    import xgboost

    numbers = values.select_dtypes("number")
    inputs = [values[name] if name in numbers else values[name].astype("category") for name in values]
    for first, second in combinations((numbers[name] for name in numbers), 2):
        inputs += [(first / second).replace([np.inf, -np.inf], np.nan), first - second]
    table = pd.concat(inputs, axis=1, ignore_index=True).dropna(axis=1, how="all")
    matrix = xgboost.DMatrix(table, rows["default"], enable_categorical=True, nthread=1)
    halves, pds = (
        np.random.default_rng(0).integers(2, size=2 * len(rows))[firm_codes(rows)],
        np.zeros(len(rows)),
    )
    for half in (0, 1):
        trees = xgboost.train(PROBE, matrix.slice(np.flatnonzero(halves != half)), PROBE_TREES)
        pds[halves == half] = trees.predict(matrix.slice(np.flatnonzero(halves == half)))
    return auc_of(rows.assign(pd=pds))


def _collapse(dataset: Dataset, bundle: Bundle, rows: pd.DataFrame) -> Iterator[Leak]:
    """A column that is filled in as a loan ages tells much about old loans, and little about the newest."""
    windows = [rows[(rows["split"] == name) & ~rows["purged"]] for name in ("validation", "test")]
    validation, test = map(auc_of, windows)
    if not has_collapsed(validation, test):
        return
    before, after = (_separation(dataset, bundle, window) for window in windows)
    lost = (before - after).nlargest(FEW_COLUMNS)
    columns = lost.index[lost >= min(lost.max(), SHARE_OF_WORST * lost.max())].tolist()
    message = (
        f"The model's AUC collapses from {validation.value:.3f} on validation to {test.value:.3f} on test. "
        f"It leans on {_listed(columns)}, which told much less about the newest loans."
    )
    figures = {"validation_auc": float(validation.value), "test_auc": float(test.value)}
    yield {"kind": "collapse", "columns": columns, **figures, "message": message, "remedy": IGNORE}


def _separation(dataset: Dataset, bundle: Bundle, window: pd.DataFrame) -> pd.Series:
    """How much more log-odds each factor adds to the window's defaults than to its good loans."""
    some = _of_each_outcome(window, MOST_EXPLAINED)
    moves, bad = bundle.attributions(dataset.examples.take(some.index.to_numpy())), some["default"] == 1
    return pd.Series(moves[bad].mean(axis=0) - moves[~bad].mean(axis=0), bundle.spec.factors)


def _of_each_outcome(rows: pd.DataFrame, most: int) -> pd.DataFrame:
    shuffled = rows.filter(["firm_id", "default"]).sample(frac=1, random_state=0)
    return shuffled.groupby("default").head(most).sort_index()


def _listed(columns: list[str]) -> str:
    *first, last = (f"`{name}`" for name in columns)
    return f"{', '.join(first)} and {last}" if first else last
