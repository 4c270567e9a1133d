"""Suggestions for `[features] monotone`, from the book as drafted."""

import numpy as np

from spillover.core.contracts import is_firm_feed
from spillover.data.checks import leaks
from spillover.data.intake import LEAK_RULES, Review
from spillover.data.trends import trend

# The later loans are left out, since models will be validated and tested on them.
EARLIEST_SHARE = 0.7


def suggested_directions(review: Review) -> dict[str, str]:
    """By feature name, for the numeric columns in which the default rate shows a clear trend."""
    tables, schema = review.deliveries, review.stored.schema
    loans = tables["applications"].read(["date", "default", "default_date", "booked"])
    labelled = leaks.labelled_loans(loans, review.stored.outcomes)
    outcomes = leaks.possible_outcomes(labelled, review.project.settings.target.horizon_months)[-1]
    asking, bad = leaks.sample_of(
        outcomes.head(int(EARLIEST_SHARE * len(outcomes))) if "date" in loans else outcomes
    )
    flagged = {
        (finding.table, finding.column)
        for finding in review.findings
        if finding.rule in (*LEAK_RULES, "not_a_feature")
    }
    parties, found = review.parties(), dict[str, str]()
    for name in ("applications", *filter(is_firm_feed, tables)) if len(asking) else ():
        rows, columns = leaks.seen_by(loans, asking, tables[name], parties), schema.of(name)
        numbers = [of for of in columns.numbers if of not in columns.dates and (name, of) not in flagged]
        distinct, at = np.unique(rows[rows >= 0], return_inverse=True)
        if numbers and len(distinct):
            for column, values in tables[name].take(distinct, numbers)[numbers].items():
                if way := trend(values.to_numpy(float)[at], bad[rows >= 0]):
                    found[schema.name_of(name, str(column))] = way
    return found
