"""Every factor of a model in plain words. The lender's `[labels]` name its own columns."""

from collections.abc import Mapping

from spillover.features import names
from spillover.features.accounts.wording import account_words
from spillover.features.dataset.feature_spec import Column, FeatureSpec

Labels = Mapping[str, str]

PARTIES = {
    names.PAYER: "customers",
    names.PAYEE: "suppliers",
    names.CO_OWNED: "related companies",
    names.LINK_IN: "parties with a link to the firm",
    names.LINK_OUT: "parties that the firm has a link to",
}
# A relation that ends in one of these says what a link's source is to its target.
ROLES = (
    *("owner", "shareholder", "stakeholder", "investor", "partner", "guarantor"),
    *("director", "executive", "manager", "officer", "supervisor"),
)
FIGURES = {
    names.STATEMENT_AGE: "age of the latest statement",
    names.IS_FIRM: "earlier record with the lender",
    names.APPLICATIONS: "number of applications in the past year",
    names.DEFAULTED: "earlier default",
    names.DEFAULT_RECENCY: "recency of an earlier default",
    names.EVENTS: "number of recent events on record",
    names.EVENT_RECENCY: "recency of the latest event on record",
    names.DEGREE: "number of business connections",
    f"{names.HISTORY}record_age": "age of the latest record",
}
MEASURES = {
    "degree": "number of {}",
    "volume": "strength of ties to {}",
    "concentration": "reliance on a few {}",
    "defaults": "number of defaults among {}",
    "defaulted_share": "share of {} that have defaulted",
    "recently_defaulted_share": "share of {} that defaulted recently",
}
PAYMENT_MEASURES = {
    "volume": "value of payments {}",
    "payments": "number of payments {}",
    "last_two_months": "last two months' share of payments {}",
}
PAYMENTS = {names.PAYER: "from customers", names.PAYEE: "to suppliers"}
GROUP_FIGURES = {
    "share": "share of firms with the same {}",
    "default_rate": "default rate of firms with the same {}",
    "excess_defaults": "default rate of firms with the same {}",
    "events": "events on record for firms with the same {}",
    None: "figures of firms with the same {}",
}


def describe(factor: str, spec: FeatureSpec, labels: Labels) -> str:
    """A neutral name for one of `spec.factors`, starting in lower case. A label for the factor itself wins."""
    if factor in labels:
        return labels[factor]
    for column in (*spec.numbers, *spec.categories):
        if factor == column.name:
            return label(column, labels)
    for column in spec.groups:
        for figure, words in GROUP_FIGURES.items():
            if factor == names.group(column.name, figure):
                return words.format(label(column, labels))
    if factor.startswith(names.NEIGHBOURS):
        family, _, inner = factor.removeprefix(names.NEIGHBOURS).partition(".")
        if not inner:
            return f"overall standing of {PARTIES[family]}"
        return f"{describe(inner, spec, labels)}, on average among {PARTIES[family]}"
    if factor.startswith(names.AGE):
        return f"age of the latest {record_of(factor.removeprefix(names.AGE), labels)}"
    if factor.startswith((names.TAPE, names.CASH)):
        return account_words(factor, lambda name: _named(name, labels))
    if factor in FIGURES:
        return FIGURES[factor]
    if factor.startswith(names.event_kind("")):
        subject, value = event_kind(factor, labels)
        if value is None:
            return f"{subject} (total over recent events)"
        return f"number of recent events ({subject}: {value})"
    if factor.startswith(names.NETWORK):
        return _measure(names.measure_of(factor), names.relation_of(factor), labels)
    return _named(factor, labels)


def label(column: Column, labels: Labels) -> str:
    if column.name in labels or column.name == column.column or column.table == "firms":
        return labels.get(column.name) or _named(column.column, labels)
    # Two feeds have a column of this name.
    return f"{_named(column.column, labels)} ({_named(column.table, labels)})"


def record_of(feed: str, labels: Labels) -> str:
    """What one row of a feed about firms is called."""
    return "statement" if feed == "firms" else f"record from {_named(feed, labels)}"


def parties(relation: str, labels: Labels) -> str:
    """Who a firm's neighbours in a relation are."""
    family, _, name = relation.partition(":")
    if relation in labels or not name:
        return labels.get(relation, PARTIES[family])
    name, inward = _named(name, labels), family == names.LINK_IN
    if name.lower().endswith(ROLES):
        return f"{name.lower()}s" if inward else f"companies with the firm as {name.lower()}"
    return f"parties with {name} links {'to' if inward else 'from'} the firm"


def event_kind(factor: str, labels: Labels) -> tuple[str, str | None]:
    """The attribute of events that a factor reads, and the value that it counts, or None if it sums a number."""
    column, is_value, value = factor.removeprefix(names.event_kind("")).partition("=")
    if is_value:
        return _named(column, labels), value.replace("_", " ")
    return _named(column.removesuffix(" total"), labels), None


def _measure(measure: str, relation: str, labels: Labels) -> str:
    if relation in PAYMENTS and measure in PAYMENT_MEASURES:
        return PAYMENT_MEASURES[measure].format(PAYMENTS[relation])
    return MEASURES.get(measure, f"{_named(measure, labels)} of {{}}").format(parties(relation, labels))


def _named(name: str, labels: Labels) -> str:
    return labels.get(name) or name.replace("_", " ")
