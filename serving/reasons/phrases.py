"""What is unusual about one factor of an application, as a letter to the applicant would put it."""

import re
from typing import Literal

from spillover.features import names
from spillover.features.dataset.feature_spec import FeatureSpec
from spillover.serving.reasons.wording import (
    PAYMENTS,
    Labels,
    describe,
    event_kind,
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
    names.IS_FIRM: {
        "high": "an application or financial statement on file from an earlier month",
        "low": "no application or financial statement on file from an earlier month",
    },
    names.APPLICATIONS: {
        "high": "more applications in the past year than usual",
        "low": "fewer applications in the past year than usual",
        "none": "no application in the previous twelve calendar months",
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
        "none": "no payments {} in the last two whole months",
    },
}
# The start of a figure's name, after `history.` or `network.`, by the side on which it is good news.
GOOD_WHEN = {
    "low": re.compile(
        r"statement_age|age\.|default|event|concentration|cash\.(volatility|days_since)"
        r"|tape\.(arrears|days_past_due|worst|months_late|limit_use|balance)"
    ),
    "high": re.compile(
        r"is_firm|cash\.(money_in|trend_in|net)|(degree|volume|payments|last_two_months)\.payer"
    ),
}
# An event that went the firm's way.
WON = re.compile(r"=.*(?<![a-z])(won|win|dismissed|withdrawn)(?![a-z])", re.IGNORECASE)
# Figures whose values would mean nothing in a letter, and those that are shares.
UNWORDED = re.compile(r"is_firm|default|event|concentration|last_two_months|volume\.link")
SHARES = re.compile(r"cash\.(trend|net|volatility)|tape\.(limit_use|arrears_share)")


def phrase(
    factor: str, way: Way, spec: FeatureSpec, labels: Labels, *, yes_no: bool = False
) -> tuple[str, str]:
    """The end of the code, and a template, for a number of the firm's own. A label for the factor itself wins."""
    own, subject = _wordings(factor, spec, labels)
    direction = DIRECTIONS[way]
    suffix = way if way == "none" and way in own else direction
    if factor not in labels and (wording := own.get(way) or own.get(direction)):
        words = wording.format(subject)
    else:
        words = (YES_NO if yes_no else COLUMN)[direction].format(describe(factor, spec, labels))
    if yes_no or way == "missing" or UNWORDED.match(figure := _figure(factor)):
        return suffix, sentence(words)
    if suffix == "none":
        return suffix, sentence(words) + " (usually {usual})" * (own is COUNT)
    style = ":.0%" if SHARES.match(figure) else ""
    unit = " days" if factor in spec.ages.values() else ""
    return suffix, f"{sentence(words)} ({{value{style}}}{unit}, usually {{usual{style}}})"


def sentence(words: str) -> str:
    """As a template, in which the lender's own braces are only text."""
    return (words[:1].upper() + words[1:]).replace("{", "{{").replace("}", "}}")


def is_good_news(factor: str, way: Way) -> bool | None:
    """None for the lender's own columns, and for a figure that could be read either way."""
    figure = _figure(factor)
    # With no customers at all, reliance on them is zero too.
    if figure.startswith("concentration") and way == "none":
        return False
    if WON.search(figure):
        return True
    return next((side == DIRECTIONS[way] for side, of in GOOD_WHEN.items() if of.match(figure)), None)


def _figure(factor: str) -> str:
    return factor.partition(".")[2] if factor.startswith((names.HISTORY, names.NETWORK)) else ""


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
    if factor not in spec.network:
        return {}, ""
    measure, relation = names.measure_of(factor), names.relation_of(factor)
    if relation in PAYMENTS and measure in TRADE:
        return TRADE[measure], PAYMENTS[relation]
    who = parties(relation, labels) if relation else "business connections"
    return TIES.get(measure, {}), who
