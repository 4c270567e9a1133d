"""Groups a model's factors into topics, so that an application's reasons are different things."""

from enum import IntEnum

import numpy as np
import pandas as pd

from spillover.features import names
from spillover.features.dataset.examples import Examples
from spillover.features.dataset.feature_spec import FeatureSpec
from spillover.features.graph.declared import edge_tags
from spillover.features.keys import text_keys
from spillover.features.ragged import Ragged

# Among fewer of the lender's customers, or beside one with more than this share, a reason would point at someone.
FEWEST_PARTIES = 3
LARGEST_SHARE = 0.9


class Topic(IntEnum):
    """Each of the lender's columns is a topic too, numbered after these."""

    # How the parties around the firm are doing.
    CUSTOMERS = 0
    SUPPLIERS = 1
    RELATED = 2
    LINKED = 3
    # Any of the four above, where the parties are too few to be named without pointing at one.
    NETWORK = 4
    # The firm's own place in the network.
    SALES = 5
    PURCHASES = 6
    CONNECTIONS = 7
    NO_LINKS = 8
    NO_STATEMENT = 9
    STATEMENT_AGE = 10
    DEFAULTS = 11
    EVENTS = 12
    BORROWING = 13
    # Related and linked parties, where the applicant itself named every link.
    DECLARED = 14
    # Declared parties of which the book knows none. Only a model of release 0.1.0 reads them.
    STRANGERS = 15
    # The firm's own conduct with the lender.
    ARREARS = 16
    DEBT = 17
    RECEIPTS = 18
    SPENDING = 19
    ENTRIES = 20


STANDING = {
    names.PAYER: Topic.CUSTOMERS,
    names.PAYEE: Topic.SUPPLIERS,
    names.CO_OWNED: Topic.RELATED,
    names.LINK_IN: Topic.LINKED,
    names.LINK_OUT: Topic.LINKED,
}
PLACE = {Topic.CUSTOMERS: Topic.SALES, Topic.SUPPLIERS: Topic.PURCHASES}
HISTORY = {
    names.STATEMENT_AGE: Topic.STATEMENT_AGE,
    names.DEFAULTED: Topic.DEFAULTS,
    names.DEFAULT_RECENCY: Topic.DEFAULTS,
    names.IS_FIRM: Topic.BORROWING,
    names.APPLICATIONS: Topic.BORROWING,
}
KINDS = Topic.NETWORK.value


class Topics:
    def __init__(self, spec: FeatureSpec) -> None:
        self.spec = spec
        own = [*spec.numbers, *spec.categories]
        fixed = {column.name: len(Topic) + at for at, column in enumerate(own)}
        for column in spec.groups:
            for figure in (*spec.group_figures, None):
                fixed[names.group(column.name, figure)] = fixed[column.name]
        self.count = len(Topic) + len(own)
        self.usual = np.array([fixed.get(factor) or _topic(factor) for factor in spec.factors])
        # Feeds x factors.
        self._stated = np.zeros((len(spec.feeds), len(spec.factors)), bool)
        for at, feed in enumerate(spec.feeds):
            of_feed = (c.name for c in own if any(of.table == feed for of in spec.sources_of(c)))
            self._stated[at] = np.isin(spec.factors, [names.age(feed), *of_feed])
        self._kinds = np.array([STANDING[names.family_of(name)] for name in spec.relations], np.int64)
        self._places = np.array([PLACE.get(Topic(kind), Topic.CONNECTIONS) for kind in range(KINDS)])

    def of(self, examples: Examples, missing: np.ndarray, declared: Ragged | None = None) -> np.ndarray:
        """Each factor's topic for each application. Both it and `missing` are rows x `FeatureSpec.factors`."""
        moved = np.tile(np.arange(self.count), (len(examples), 1))
        edges, hidden = self._around(examples)
        moved[:, :KINDS] = np.where(
            edges == 0, self._places, np.where(hidden, Topic.NETWORK, np.arange(KINDS))
        )
        if declared is not None and len(declared.cells):
            topic = self._declared(examples, declared)
            for kind in (Topic.RELATED, Topic.LINKED):
                moved[:, kind] = np.where((topic >= 0) & (edges[:, kind] > 0), topic, moved[:, kind])
        moved[edges.sum(axis=1) == 0, : Topic.NO_LINKS] = Topic.NO_LINKS
        topics = moved.take(self.usual, axis=1)
        topics[(without_statement(examples) @ self._stated) & missing] = Topic.NO_STATEMENT
        return topics

    def feeds_of(self, factor: int) -> list[str]:
        return [feed for feed, stated in zip(self.spec.feeds, self._stated, strict=True) if stated[factor]]

    def _declared(self, examples: Examples, declared: Ragged) -> np.ndarray:
        """Each application's topic for its links, if it declared them all, and otherwise -1."""
        read = declared.where(self.spec.finders["relations"](declared.cells["relation"]) >= 0)
        read = read.where(among_edges(read, examples))
        distinct = np.unique(np.stack([read.owners, read.cells["neighbour"], read.cells["relation"]]), axis=1)
        links = examples.edges.where(self._kinds[examples.edges.cells["relation"]] == Topic.LINKED)
        known = links.where(~pd.isna(examples.neighbours.ids)[links.cells["node"]]).lengths > 0
        only = (links.lengths > 0) & (links.lengths <= np.bincount(distinct[0], minlength=len(declared)))
        return np.where(only, np.where(known, Topic.DECLARED, Topic.STRANGERS), -1)

    def _around(self, examples: Examples) -> tuple[np.ndarray, np.ndarray]:
        """For each application and kind of party: its edges, and whether naming the kind would single one out."""
        cells, slots, nodes = examples.edges.cells, len(examples) * KINDS, len(examples.neighbours.ids) + 1
        slot = examples.edges.owners * KINDS + self._kinds[cells["relation"]]
        edges = np.bincount(slot, minlength=slots)
        # A party that has a record has a record's age, and is one of the lender's customers.
        on_file = ~np.isnan(examples.neighbours.profiles[cells["node"], len(self.spec.record_columns)])
        pairs, pair = np.unique((slot * nodes + cells["node"])[on_file], return_inverse=True)
        shares, slot = np.bincount(pair, cells["share"][on_file]), pairs // nodes
        hidden = np.bincount(slot, minlength=slots) < FEWEST_PARTIES
        hidden[slot[shares > LARGEST_SHARE * np.bincount(slot, shares, slots)[slot]]] = True
        return edges.reshape(-1, KINDS), hidden.reshape(-1, KINDS)


def among_edges(declared: Ragged, examples: Examples) -> np.ndarray:
    """Marks the declared links whose party the model sees. A model of release 0.1.0 sees even unknown ones."""
    if examples.spec.recipe == 1 or not len(declared.cells):
        return np.ones(len(declared.cells), bool)
    edges = examples.edges.take(np.where(declared.lengths > 0, np.arange(len(examples)), -1))
    seen = edge_tags(edges.owners, text_keys(examples.neighbours.ids[edges.cells["node"]]), 0)
    return np.isin(edge_tags(declared.owners, declared.cells["neighbour"], 0), seen)


def without_statement(examples: Examples) -> np.ndarray:
    """Applications x `FeatureSpec.feeds`: marks where the firm has no row."""
    marks = [_without_row(examples, feed) for feed in examples.spec.feeds]
    return np.array(marks, bool).reshape(len(marks), len(examples)).T


def _without_row(examples: Examples, feed: str) -> np.ndarray:
    spec = examples.spec
    if feed in spec.ages:
        return np.isnan(examples.column(spec.ages[feed]))
    # An undated extract has no age to tell by.
    numbers = examples.table[:, [at for at, c in enumerate(spec.numbers) if c.table == feed]]
    categories = examples.categories[:, [at for at, c in enumerate(spec.categories) if c.table == feed]]
    blank = np.concatenate([np.isnan(numbers), np.equal(categories, np.array(None))], axis=1)
    return np.asarray(blank.all(axis=1) & bool(blank.shape[1]))


def family_in(factor: str) -> str:
    """The family of parties that a `neighbours.` or `network.` factor is about; empty for the total degree."""
    if factor.startswith(names.NEIGHBOURS):
        return factor.removeprefix(names.NEIGHBOURS).partition(".")[0]
    return names.family_of(names.relation_of(factor))


def _topic(factor: str) -> Topic:
    if factor.startswith(names.AGE):
        return Topic.STATEMENT_AGE
    prefix, measure, _, subject = names.account_parts(factor)
    if prefix == names.TAPE:
        return (
            Topic.ARREARS if any(word in measure for word in ("arrears", "past_due", "late")) else Topic.DEBT
        )
    if prefix == names.CASH:
        return Topic.ENTRIES if subject else Topic.SPENDING if measure.endswith("_out") else Topic.RECEIPTS
    if factor.startswith(names.HISTORY):
        return HISTORY.get(factor, Topic.EVENTS)
    if not (family := family_in(factor)):
        return Topic.CONNECTIONS
    if factor.startswith(names.NEIGHBOURS) or "default" in names.measure_of(factor):
        return STANDING[family]
    return PLACE.get(STANDING[family], Topic.CONNECTIONS)
