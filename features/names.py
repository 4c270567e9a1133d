"""The names of relations and of derived features. The lender's own columns keep theirs."""

import re

PAYER = "payer"
PAYEE = "payee"
CO_OWNED = "co_owned"
LINK_IN = "link_in"
LINK_OUT = "link_out"
# Neighbours are averaged and explained by family. Each relation of `links` is in one of the last two.
FAMILIES = (PAYER, PAYEE, CO_OWNED, LINK_IN, LINK_OUT)

HISTORY = "history."
NETWORK = "network."
NEIGHBOURS = "neighbours."
GROUP = "group."
PERIOD = "period."
TAPE = f"{HISTORY}tape."
CASH = f"{HISTORY}cash."
MEMBERS = "members."
HUB = "hub."

STATEMENT_AGE = f"{HISTORY}statement_age"
AGE = f"{HISTORY}age."
IS_FIRM = f"{HISTORY}is_firm"
APPLICATIONS = f"{HISTORY}applications"
DEFAULTED = f"{HISTORY}defaulted"
DEFAULT_RECENCY = f"{HISTORY}default_recency"
EVENTS = f"{HISTORY}events"
EVENT_RECENCY = f"{HISTORY}event_recency"
DAYS_SINCE_RECEIPT = f"{CASH}days_since_receipt"
DEGREE = f"{NETWORK}degree"
DEFAULT_MEASURES = ("defaults", "defaulted_share", "recently_defaulted_share")
GROUP_FIGURES = ("share", "default_rate", "events")
# Release 0.1.0 read a group's defaults relative to the book's, so one sector's collapse flattered the others.
FIRST_GROUP_FIGURES = ("share", "excess_defaults", "events")

# MIXR's sequence: an event's period is the number of these ages, in months, that it has reached.
PERIOD_ENDS = (6, 12, 24, 48)
PERIODS = len(PERIOD_ENDS) + 1
ANY_EVENT = "any"


def age(feed: str) -> str:
    """The days since the end of the period that the firm's latest row of a feed describes."""
    return STATEMENT_AGE if feed == "firms" else f"{AGE}{feed}"


def link(family: str, relation: str) -> str:
    """`link_in:owner` neighbours are the sources of `owner` links to the firm."""
    return f"{family}:{relation}"


def family_of(relation: str) -> str:
    return relation.partition(":")[0]


def network(measure: str, relation: str) -> str:
    return f"{NETWORK}{measure}.{relation}"


def relation_of(name: str) -> str:
    """The relation that a `network.` feature measures; empty for the total degree."""
    return name.removeprefix(NETWORK).partition(".")[2]


def measure_of(name: str) -> str:
    return name.removeprefix(NETWORK).partition(".")[0]


def counts_defaults(name: str) -> bool:
    """Whether a column of the table or of a profile grows with known defaults."""
    if name.startswith(NEIGHBOURS):
        return counts_defaults(name.removeprefix(NEIGHBOURS).partition(".")[2])
    if name.startswith(GROUP):
        return name.endswith((".default_rate", ".excess_defaults"))
    return name in (DEFAULTED, DEFAULT_RECENCY) or (
        name.startswith(NETWORK) and measure_of(name) in DEFAULT_MEASURES
    )


def feeds_of(name: str) -> set[str]:
    """Of `network`, `cash` and `tape`, those before whose first month a column of the table or a profile is unknown."""
    trade = (PAYER, PAYEE)
    if name.startswith(NEIGHBOURS):
        family, _, column = name.removeprefix(NEIGHBOURS).partition(".")
        return feeds_of(column) | ({"network"} if family in trade else set())
    if name == DEGREE or (name.startswith(NETWORK) and relation_of(name) in trade):
        return {"network"}
    return {feed for feed, prefix in (("cash", CASH), ("tape", TAPE)) if name.startswith(prefix)}


def tape(measure: str, months: int = 0, subject: str = "") -> str:
    """`subject` is one of the lender's columns, or one with a value, as in `product=term`."""
    return TAPE + _account_figure(measure, months, subject)


def cash(measure: str, months: int = 0, code: str = "") -> str:
    return CASH + _account_figure(measure, months, code)


def _account_figure(measure: str, months: int, subject: str) -> str:
    return measure + f"_{months}m" * bool(months) + f".{subject}" * bool(subject)


def account_parts(name: str) -> tuple[str, str, int, str]:
    """The inverse of `tape` and `cash`: the prefix, measure, months and subject. All empty for any other name."""
    found = re.fullmatch(
        rf"({re.escape(TAPE)}|{re.escape(CASH)})(\w+?)(?:_(\d+)m)?(?:\.(.*))?", name, re.DOTALL
    )
    return (found[1], found[2], int(found[3] or 0), found[4] or "") if found else ("", "", 0, "")


def event_kind(kind: str) -> str:
    return f"{EVENTS}.{kind}"


def period(number: int, kind: str) -> str:
    return f"{PERIOD}{number}.{kind}"


def hub(measure: str) -> str:
    """What a shared party's members add up to, or how many such parties a firm has `joined`. No model reads it."""
    return f"{HUB}{measure}"


def as_learned(name: str) -> str:
    """The figure as it would be if each fact had happened on the day on which it was learned."""
    return f"as_learned.{name}"


def members_mean(table: str, column: str) -> str:
    return f"{MEMBERS}{table}.{column}"


def neighbours(family: str, column: str | None = None) -> str:
    """The mean of a column over a family's neighbours or, without a column, the family as a whole."""
    return f"{NEIGHBOURS}{family}" + (f".{column}" if column else "")


def group_column(table: str, column: str) -> str:
    """What a column's groups are stored under. Unlike a feature's name, it stays when another feed is added."""
    return column if table in ("applications", "firms") else f"{table}.{column}"


def group(column: str, figure: str | None = None) -> str:
    return f"{GROUP}{column}" + (f".{figure}" if figure else "")
