"""What is unusual about one factor of an application, as a letter to the applicant would put it."""

from typing import Literal

from spillover.features import names
from spillover.features.dataset.feature_spec import FeatureSpec
from spillover.serving.reasons.wording import (
    PAYMENTS,
    Labels,
    describe,
    event_kind,
    label,
    parties,
    record_of,
)

# `none` is a zero where the typical application has some, and `some` is the reverse.
Way = Literal["high", "low", "some", "none", "missing"]
Direction = Literal["high", "low", "missing", "value"]
Wordings = dict[str, str]

DIRECTIONS: dict[Way, Direction] = {
    "high": "high",
    "some": "high",
    "low": "low",
    "none": "low",
    "missing": "missing",
}
COLUMN: Wordings = {
    "high": "{} higher than usual",
    "low": "{} lower than usual",
    "missing": "no information on {}",
}
YES_NO: Wordings = COLUMN | {"high": "{}: yes", "low": "{}: no"}
COUNT: Wordings = {
    "high": "more {} than usual",
    "low": "fewer {} than usual",
    "some": "one or more {} on record",
    "none": "no {} on record",
}
# An event counts for less as it ages, and never for nothing.
EVENTS: Wordings = {
    "high": "more or later events on the firm's record than usual{}",
    "low": "fewer or older events on the firm's record than usual{}",
    "some": "one or more events on the firm's record{}",
    "none": "no events on the firm's record{}",
}
AGE: Wordings = {"high": "latest {} older than usual", "low": "latest {} more recent than usual"}
HISTORY: dict[str, Wordings] = {
    names.DEFAULTED: {"high": "an earlier default by the firm"},
    names.DEFAULT_RECENCY: {"high": "an earlier default by the firm"},
    names.IS_FIRM: {"high": "an earlier record with the lender", "low": "no earlier record with the lender"},
    names.APPLICATIONS: {
        "high": "more applications in the past year than usual",
        "low": "fewer applications in the past year than usual",
        "none": "no earlier application in the past year",
    },
    names.EVENTS: EVENTS,
    names.EVENT_RECENCY: {
        "high": "latest event on the firm's record more recent than usual",
        "low": "latest event on the firm's record older than usual",
        "none": EVENTS["none"],
    },
}
TIES: dict[str, Wordings] = {
    "degree": COUNT,
    "concentration": COUNT
    | {"high": "greater reliance on a few {} than usual", "low": "reliance spread over more {} than usual"},
    "volume": {
        "high": "stronger ties to {} than usual",
        "low": "weaker ties to {} than usual",
        "some": COUNT["some"],
    },
}
TRADE: dict[str, Wordings] = {
    "volume": {
        "high": "payments {} higher in value than usual",
        "low": "payments {} lower in value than usual",
    },
    "payments": {"high": "more payments {} than usual", "low": "fewer payments {} than usual"},
    "last_two_months": {
        "high": "payments {} in the last two months higher than usual, relative to earlier months",
        "low": "payments {} in the last two months lower than usual, relative to earlier months",
        "none": "no payments {} in the last two months",
    },
}
# A group's figure is not the applicant's doing, and in a small group would point at another firm.
GROUP: Wordings = {
    "high": "higher risk associated with this {}",
    "low": "higher risk associated with this {}",
    "missing": "no figures for other firms with the same {}",
}


def phrase(factor: str, way: Way, spec: FeatureSpec, labels: Labels, *, yes_no: bool = False) -> str:
    """For a numeric factor that is not about how the neighbours are doing. A label for the factor itself wins."""
    own, subject = ({}, "") if factor in labels else _wordings(factor, spec, labels)
    direction = DIRECTIONS[way]
    if wording := own.get(way) or own.get(direction):
        return wording.format(subject)
    return (YES_NO if yes_no else COLUMN)[direction].format(describe(factor, spec, labels))


def _wordings(factor: str, spec: FeatureSpec, labels: Labels) -> tuple[Wordings, str]:
    """The factor's own wordings, and what fills them."""
    for feed, age in spec.ages.items():
        if factor == age:
            return AGE, record_of(feed, labels)
    if factor in HISTORY:
        return HISTORY[factor], ""
    if factor.startswith(names.event_kind("")):
        column, value = event_kind(factor, labels)
        return ({}, "") if value is None else (EVENTS, f" ({column}: {value})")
    for group in spec.groups:
        if factor in (names.group(group.name, figure) for figure in spec.group_figures):
            return GROUP, label(group, labels)
    if factor not in spec.network:
        return {}, ""
    measure, relation = names.measure_of(factor), names.relation_of(factor)
    before_the_feed: Wordings = {"missing": "no history of payments available"}
    if relation in PAYMENTS and measure in TRADE:
        return TRADE[measure] | before_the_feed, PAYMENTS[relation]
    who = parties(relation, labels) if relation else "business connections"
    return TIES.get(measure, {}) | before_the_feed, who
