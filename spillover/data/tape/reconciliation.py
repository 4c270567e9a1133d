"""The tape's default episodes against those of the lender's own `defaults` table."""

from collections.abc import Iterator
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from spillover.data.findings import Finding, count
from spillover.data.storage.tables import StoredBook
from spillover.data.tables import END_OF_TIME, TEXT
from spillover.data.tape.defaults import DELIVERED, SOURCE, TAPE, by_source, episode_numbers

# A tape shows a default at the next month-end, so two dates this close are the same one.
SAME_DEFAULT_DAYS = 31
AGREED, DATES_DIFFER, TAPE_ONLY, DELIVERED_ONLY = "agreed", "dates differ", "tape only", "delivered only"
OUTSIDE_THE_TAPE = "outside the tape"
RESULTS = (AGREED, DATES_DIFFER, TAPE_ONLY, DELIVERED_ONLY, OUTSIDE_THE_TAPE)


def reconcile(book: StoredBook, as_of: date = END_OF_TIME) -> pd.DataFrame:
    """One row for each spell in default, with each source's `default_date` and `cure_date`, and one of `RESULTS`."""
    episodes, derived = by_source(book.outcomes.before(as_of)), book.schema.tape_defaults
    assert derived
    # A default that was cured within the month still matches the month-end after it.
    near = episodes["default_date"] + pd.Timedelta(days=SAME_DEFAULT_DAYS)
    spell = episode_numbers(episodes.assign(cure_date=np.maximum(episodes["cure_date"], near)))
    found = episodes.groupby(spell)[["firm_id"]].first()
    for source in (TAPE, DELIVERED):
        own = episodes[episodes[SOURCE] == source]
        found[f"{source}_default_date"] = own["default_date"].groupby(spell).min()
        found[f"{source}_cure_date"] = own["cure_date"].groupby(spell).last(skipna=False)
    tape, delivered = found[f"{TAPE}_default_date"], found[f"{DELIVERED}_default_date"]
    covered = delivered.between(str(derived.span.complete_from), str(derived.span.complete_through))
    rules = {
        TAPE_ONLY: delivered.isna(),
        OUTSIDE_THE_TAPE: ~covered,
        DELIVERED_ONLY: tape.isna(),
        DATES_DIFFER: (tape - delivered).abs().dt.days > SAME_DEFAULT_DAYS,
    }
    found["result"] = pd.array(np.select(list(rules.values()), list(rules), AGREED), TEXT)
    return found.reset_index(drop=True)


def describe(book: StoredBook, as_of: date) -> dict[str, Any] | None:
    """For `validate` and the data-quality page: the rule, the tape's episodes and, by result, the reconciled spells."""
    if not (derived := book.schema.tape_defaults):
        return None
    episodes = by_source(book.outcomes.before(as_of))
    episodes, results = episodes[episodes[SOURCE] == TAPE], None
    if book.delivered_defaults:
        counts = reconcile(book, as_of)["result"].value_counts()
        results = {result: int(counts.get(result, 0)) for result in RESULTS}
    return {
        "rule": derived.rule,
        "episodes": len(episodes),
        "firms": int(episodes["firm_id"].nunique()),
        "cured": int(episodes["cure_date"].count()),
        "reconciliation": results,
    }


def findings(described: dict[str, Any] | None, previous: StoredBook | None) -> Iterator[Finding]:
    """Warnings about what `describe` gave. `previous` is the last accepted book."""
    if not described:
        return
    if previous and (was := previous.schema.tape_defaults) and was.rule != described["rule"]:
        problem = (
            "[target.default] has changed since the last accepted book, and past outcomes change with it."
        )
        remedy = "Retrain, since earlier versions predict defaults by the old rule."
        yield Finding("exposures", "default_rule_changed", problem, remedy, stops=False)
    results = described["reconciliation"] or {}
    if differing := {
        name: results[name] for name in (DATES_DIFFER, TAPE_ONLY, DELIVERED_ONLY) if results.get(name)
    }:
        counts = ", ".join(f"{name} {number:,}" for name, number in differing.items())
        problem = (
            f"it agrees with the tape on {count(results[AGREED], 'default')}, and not on others: {counts}."
        )
        remedy = "A default in either counts. After a `refresh`, `spillover export-table reconciliation` lists them."
        yield Finding("defaults", "defaults_differ", problem, remedy, stops=False)
