"""What a reason can say: each finding has a stable code, a wording, and a general reason to stand for it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from spillover.features import names
from spillover.features.dataset.feature_spec import Column
from spillover.models.bundle import Bundle
from spillover.serving.reasons.phrases import DIRECTIONS, Direction, Way, is_good_news, phrase, sentence
from spillover.serving.reasons.topics import PLACE, STANDING, Topic, Topics, family_in
from spillover.serving.reasons.wording import PARTIES, Labels, describe, record_of

RELATIONSHIPS, DECLARED, PEERS, OTHER = (
    "business_relationships",
    "declared_links",
    "peer_group",
    "other_details",
)
# By code: the `feature` and the wording. Each is true whatever it stands for.
GENERAL = {
    RELATIONSHIPS: ("neighbours", "Our assessment of the firm's business relationships"),
    DECLARED: ("links", "Our assessment of the ownership and other links declared on the application"),
    PEERS: ("group", "Our experience of lending in the firm's part of the market"),
    "receipts": ("history.cash", "The pattern of money received in the firm's accounts"),
    "spending": ("history.cash", "The pattern of money paid out of the firm's accounts"),
    "transactions": ("history.cash", "The kinds of transactions in the firm's accounts"),
    "borrowing": ("history.tape", "The firm's existing borrowing and its repayment"),
    OTHER: ("other", "Other details of the application and of the firm's record, taken together"),
}
GENERAL_OF: dict[int, str] = {
    **dict.fromkeys(range(Topic.NO_STATEMENT), RELATIONSHIPS),
    **dict.fromkeys((Topic.DECLARED, Topic.STRANGERS), DECLARED),
    **dict.fromkeys((Topic.ARREARS, Topic.DEBT), "borrowing"),
    Topic.RECEIPTS: "receipts",
    Topic.SPENDING: "spending",
    Topic.ENTRIES: "transactions",
}
# The other codes that name no feature.
PLAIN = {
    "in_default": "The firm is in default",
    "no_connections": "No business connections on record",
    "no_payments": "No history of payments available",
    "no_transactions": "No history of the firm's accounts available",
    "no_repayments": "No history of the firm's repayments available",
}
BEFORE_FEED = {"network": "no_payments", "cash": "no_transactions", "tape": "no_repayments"}
ABOUT_OTHERS: dict[int, str] = {
    Topic.CUSTOMERS: "Higher risk among the firm's main customers",
    Topic.SUPPLIERS: "Higher risk among the firm's main suppliers",
    Topic.RELATED: "Higher risk among companies related to the firm",
    Topic.LINKED: "Higher risk among the parties linked to the firm",
}
# Columns with one of these words in their name say where a firm is.
PLACE_WORDS = re.compile(
    r"(^|[\W_])(region|province|state|county|country|nationality|city|town|district|municipality|location|address"
    r"|post_?code|postal|zip|zipcode|nuts|branch|latitude|longitude)\d*($|[\W_])"
)


@dataclass(frozen=True, eq=False)
class Finding:
    # As release 0.1.0 logged them.
    feature: str
    direction: Direction
    code: str
    wording: str
    # The code that an applicant gets in its place. Replay needs it to follow from the model alone.
    general: str = OTHER
    shown_by_default: bool = True
    # The factor whose value the reason gives.
    valued: str | None = None


IN_DEFAULT = Finding("in_default", "high", "in_default", PLAIN["in_default"])


class Findings:
    def __init__(self, bundle: Bundle, labels: Labels, topics: Topics) -> None:
        self.bundle, self.labels, self.spec, self.topics = bundle, labels, bundle.spec, topics
        self._own = [*self.spec.numbers, *self.spec.categories]
        self.of = cache(self._of)

    def possible(self) -> Iterator[Finding]:
        """All that this model can give, some of them several times."""
        spec, inputs = self.spec, self.bundle.model.inputs
        yield IN_DEFAULT
        for at, factor in enumerate(spec.factors):
            if factor not in inputs:
                continue
            usual = int(self.topics.usual[at])
            topics = [usual]
            if usual < Topic.NETWORK:
                topics += [Topic.NETWORK, Topic.DECLARED, PLACE.get(Topic(usual), Topic.CONNECTIONS)]
            topics += [Topic.NO_LINKS] * (usual < Topic.NO_LINKS)
            ways: list[Way] = ["high", "low", "none"] if factor in spec.roles else ["high"]
            if usual >= len(Topic) or names.feeds_of(factor):
                ways.append("missing")
            yield from (self.of(topic, at, way, True) for topic in topics for way in ways)
            if self.topics.feeds_of(at):
                yield self.of(Topic.NO_STATEMENT, at, "missing", False)
            if usual >= len(Topic) and self._own[usual - len(Topic)] in spec.groups:
                yield self.of(usual, at, "missing", False)

    def _of(self, topic: int, lead: int, way: Way, in_group: bool) -> Finding:
        """`lead` is the topic's largest factor. `in_group` is false where the topic's group column is blank."""
        spec, factor, direction = self.spec, self.spec.factors[lead], DIRECTIONS[way]
        general = GENERAL_OF.get(topic, OTHER)
        # Not even the feature's name may say what is wrong with another firm.
        if topic in (Topic.NETWORK, Topic.DECLARED, Topic.STRANGERS):
            feature, wording = GENERAL[general]
            return Finding(
                feature, "missing" if topic == Topic.STRANGERS else "high", general, wording, general, False
            )
        if topic in ABOUT_OTHERS:
            family = names.neighbours(family_in(factor))
            return Finding(family, "high", f"{family}.high", ABOUT_OTHERS[topic], general, False)
        if topic == Topic.NO_LINKS:
            return Finding(factor, "missing", "no_connections", PLAIN["no_connections"], general)
        if topic == Topic.NO_STATEMENT:
            feeds = self.topics.feeds_of(lead)
            records = " or ".join(record_of(feed, self.labels) for feed in feeds)
            wording = sentence(
                f"no {records} on file" if feeds != ["firms"] else "no financial statement on file"
            )
            return Finding(factor, "missing", f"feed.{'+'.join(feeds)}.missing", wording)
        if self.topics.usual[lead] in STANDING.values():
            family = family_in(factor)
            feature = names.neighbours(family)
            wording, shown = f"No {PARTIES[family]} on record", family != names.CO_OWNED
            return Finding(feature, "missing", f"{feature}.missing", wording, general, shown)
        column = self._own[topic - len(Topic)] if topic >= len(Topic) else None
        if column and column in spec.categories:
            return self._of_category(column, factor, direction, in_group)
        if way == "missing" and (feeds_behind := names.feeds_of(factor)):
            code = BEFORE_FEED[min(feeds_behind)]
            return Finding(factor, direction, code, PLAIN[code], general)
        if way == "high" and not self.bundle.typical[factor]:
            way = "some"
        yes_no = column is not None and column.column in self.bundle.schema.of(column.table).yes_no
        suffix, wording = phrase(factor, way, spec, self.labels, yes_no=yes_no)
        of_place = column is not None and self._is_place(column)
        # The number of related companies counts the lender's other customers.
        hidden = of_place or names.relation_of(factor) == names.CO_OWNED or self._is_good_news(factor, way)
        shown = way == "missing" or not hidden
        return Finding(
            factor, direction, f"{factor}.{suffix}", wording, PEERS if of_place else general, shown, factor
        )

    def _of_category(self, column: Column, factor: str, direction: Direction, in_group: bool) -> Finding:
        """The column's own value, or the figures of the group that it names."""
        feature, name = factor, column.name
        blank = not in_group if column in self.spec.groups else direction == "missing"
        if factor == name and direction != "missing":
            direction = "value"
        elif direction == "high" and factor in (
            names.group(name, f) for f in ("default_rate", "excess_defaults")
        ):
            feature = names.group(name)
        subject = describe(name, self.spec, self.labels)
        if blank:
            return Finding(
                feature, direction, f"{name}.missing", sentence(f"no information on {subject}"), valued=name
            )
        shared = column in self.spec.groups or self._is_place(column)
        wording = sentence(subject) + ": {value}" + ("" if shared else " (most often {usual})")
        return Finding(
            feature, direction, f"{name}.value", wording, PEERS if shared else OTHER, not shared, name
        )

    def _is_place(self, column: Column) -> bool:
        return any(PLACE_WORDS.search(of.column) for of in (column, *self.spec.sources_of(column)))

    def _is_good_news(self, factor: str, way: Way) -> bool:
        """By what the figure means, by the lender's direction for it or, failing those, by training's defaults."""
        if (known := is_good_news(factor, way)) is not None:
            return known
        if bound := self.spec.monotone.get(factor):
            return (bound > 0) != (DIRECTIONS[way] == "high")
        return DIRECTIONS[way] not in self.bundle.adverse.get(factor, [DIRECTIONS[way]])
