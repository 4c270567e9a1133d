"""The warnings that come with a score. Their codes never change."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from spillover.core.settings import Settings
from spillover.features import names
from spillover.features.dataset.assemble import Applications
from spillover.features.dataset.examples import Examples
from spillover.features.dataset.feature_spec import FeatureSpec
from spillover.features.days import day_name, month_name, month_of
from spillover.features.ragged import Ragged
from spillover.features.store.feature_version import FeatureVersion
from spillover.models.bundle import Bundle
from spillover.serving.reasons.topics import among_edges, without_statement
from spillover.serving.reasons.wording import record_of

MESSAGES = {
    "in_default": "The firm was known to be in default on the application's day, so its PD is 1.",
    "unknown_firm": "Nothing is stored about this firm, so the score rests on what the application says.",
    "no_links": "The firm has no known payments or links, so the score says nothing about its network.",
    "before_payments": "The book has no payments from before this month, so the firm's trade is unknown.",
    "no_statement": "No {fields} row of this firm is dated on or before the application.",
    "stale_features": "The application is later than the book's {late}, so it was scored on the snapshot of {month}.",
    "stale_defaults": "Defaults are known only through {defaults_through}, so the firm may have defaulted since.",
    "stale_statement": "The firm's latest {fields}.",
    "missing_value": "Scored without a value for: {fields}.",
    "unusual_blank": "Training nearly always had a value, so a blank is scored cautiously for: {fields}.",
    "unseen_category": "Training never saw this application's value of: {fields}.",
    "out_of_range": "Far outside the values that training saw: {fields}. Check the value and its unit.",
    "unseen_relation": "Training never saw the `relation` of a declared link, so the score does not fully reflect it.",
    "unknown_party": "The book has no record of a declared party, so the link to it does not count.",
    "beyond_data": "Training saw defaults for only {observed_months} months, so later horizons are extrapolated.",
}
# The other warnings are about what the model was given, and a PD of 1 does not come from the model.
DESPITE_DEFAULT = ("in_default", "stale_features")


def reads_firms(spec: FeatureSpec) -> bool:
    """Whether the model looks anything up by the firm's id."""
    spec = spec.underived
    return bool(spec.history or spec.network or spec.relations or spec.feeds)


@dataclass(frozen=True)
class RaisedWarnings:
    # By code: rows x the fields that it can be about, or rows x 1.
    marks: dict[str, np.ndarray]
    fields: dict[str, list[str]]
    facts: dict[str, object]

    def of(self, row: int) -> list[dict[str, str]]:
        found = []
        for code, marks in self.marks.items():
            if any(marked := marks[row].tolist()):
                fields = [name for name, mark in zip(self.fields.get(code, ()), marked, strict=False) if mark]
                message = MESSAGES[code].format(fields=", ".join(fields), **self.facts)
                found.append({"code": code, "message": message})
        return found

    def codes(self) -> np.ndarray:
        """Each row's codes, joined by semicolons."""
        bits = np.stack([marks.any(axis=1) for marks in self.marks.values()], axis=1) @ (
            1 << np.arange(len(self.marks))
        )
        sets, which = np.unique(bits, return_inverse=True)
        joined = [";".join(code for at, code in enumerate(self.marks) if one >> at & 1) for one in sets]
        return np.array(joined, object)[which]


class ScoreWarnings:
    def __init__(self, bundle: Bundle, feature_version: FeatureVersion, settings: Settings) -> None:
        self.spec, self.feature_version, self.settings = bundle.spec, feature_version, settings.serving
        own_days = {feed.name: feed.stale_days for feed in settings.tables.firms}
        self.stale_days = {
            feed: own_days.get(feed) or self.settings.stale_statement_days for feed in self.spec.ages
        }
        self.feed_fields = {
            "no_statement": [f"`{feed}`" for feed in self.spec.feeds],
            "stale_statement": [
                f"{record_of(feed, {})} is over {days} days old" for feed, days in self.stale_days.items()
            ],
        }
        self.defaults_through = feature_version.complete_through("defaults")
        waits_for = feature_version.coverage.waits_for if feature_version.coverage else []
        self.facts: dict[str, object] = {
            "month": month_name(feature_version.month),
            "late": " and ".join(waits_for) or "data",
            "defaults_through": self.defaults_through and day_name(self.defaults_through),
            "observed_months": bundle.observed_months,
        }
        self.observed_months = bundle.observed_months
        self.caution = bundle.caution
        self.seen = {column.name: {None, *bundle.seen[column.name]} for column in self.spec.categories}
        read = self.spec.underived
        self.asked = [c.name for c in (*read.numbers, *read.categories) if c.table == "applications"]
        self.filled = [name for name in self.asked if name not in bundle.usually_blank]
        self.numbers = [column.name for column in self.spec.numbers]
        self.yes_no = np.array(
            [c.column in bundle.schema.of(c.table).yes_no for c in self.spec.numbers], bool
        )
        low, high = (
            np.array([bundle.ranges.get(name, (np.nan,) * 2) for name in self.numbers]).reshape(-1, 2).T
        )
        # A value is far outside when it is beyond the training range by the range's own width, or is the first
        # negative one.
        self.lowest = np.maximum(2 * low - high, np.where(low < 0, -np.inf, 0))
        self.highest = 2 * high - low

    def __call__(
        self, applications: Applications, examples: Examples, declared: Ragged, last_horizon: int = 0
    ) -> RaisedWarnings:
        spec, count = self.spec, len(examples)
        marks = {"in_default": examples.in_default[:, None]}
        if reads_firms(spec):
            marks["unknown_firm"] = ~examples.known[:, None]
        if spec.relations:
            marks["no_links"] = (examples.edges.lengths == 0)[:, None]
        if names.DEGREE in spec.places:
            marks["before_payments"] = np.isnan(examples.column(names.DEGREE))[:, None]
        marks["no_statement"] = without_statement(examples) & examples.known[:, None]
        if spec.ages:
            stale = [examples.column(spec.ages[feed]) > days for feed, days in self.stale_days.items()]
            marks["stale_statement"] = np.column_stack(stale)
        if self.feature_version.dated:
            # Feast's online store ignores its TTL, so age is checked here.
            marks["stale_features"] = (month_of(applications.days) > self.feature_version.month)[:, None]
        if self.defaults_through is not None:
            days_unknown = applications.days - self.defaults_through
            marks["stale_defaults"] = (days_unknown > self.settings.stale_defaults_days)[:, None]
        blank = [pd.isna(applications.values[name]) for name in self.filled]
        unseen = [
            [value not in seen for value in values]
            for seen, values in zip(self.seen.values(), examples.categories.T.tolist(), strict=True)
        ]
        for code, columns in (("missing_value", blank), ("unseen_category", unseen)):
            marks[code] = np.array(columns, bool).reshape(len(columns), count).T
        marks["unusual_blank"] = self.caution.blanks(examples)
        numbers = examples.table[:, : len(self.numbers)]
        neither = (numbers != 0) & (numbers != 1) & ~np.isnan(numbers)
        marks["out_of_range"] = np.where(
            self.yes_no, neither, (numbers < self.lowest) | (numbers > self.highest)
        )
        unread = spec.finders["relations"](declared.cells["relation"]) < 0
        for code, links in (
            ("unseen_relation", unread),
            ("unknown_party", ~unread & ~among_edges(declared, examples)),
        ):
            marks[code] = (declared.where(links).lengths > 0)[:, None]
        if last_horizon > self.observed_months:
            marks["beyond_data"] = np.ones((count, 1), bool)
        modelled = ~marks["in_default"]
        return RaisedWarnings(
            {code: found if code in DESPITE_DEFAULT else found & modelled for code, found in marks.items()},
            {
                "missing_value": self.filled,
                "unusual_blank": self.caution.columns,
                "unseen_category": list(self.seen),
                "out_of_range": self.numbers,
                **self.feed_fields,
            },
            self.facts,
        )
