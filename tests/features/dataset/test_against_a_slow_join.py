"""The features equal those of a slow join that follows the time rules word for word."""

import math
from collections import defaultdict

import pandas as pd
import pytest

from spillover.features.store.point_in_time import PointInTime
from tests.features.books import examples_of, random_book


def naive_features(book, application):
    start, firm = application.date.replace(day=1), application.firm_id
    known = {name: [r for r in table.itertuples() if r.date < start] for name, table in book.tables.items()}
    defaults = [r for r in known["applications"] if r.default_date < start]
    defaulted = {r.firm_id for r in defaults}
    firms = {r.firm_id for r in known["applications"] + known["firms"]}

    def latest(rows, party):
        return max((r for r in rows if r.firm_id == party), key=lambda r: r.date, default=None)

    statement = latest([r for r in book.tables["firms"].itertuples() if r.date <= application.date], firm)
    events = [r for r in known["events"] if r.firm_id == firm]
    decay = [0.5 ** ((start - r.date).days / 365.25) for r in events]
    expected = {
        "amount": application.amount,
        "leverage": statement.leverage if statement else math.nan,
        "history.statement_age": (application.date - statement.date).days if statement else math.nan,
        "history.defaulted": firm in defaulted,
        "history.events": sum(decay),
        "history.events.cause=tax": sum(d for d, r in zip(decay, events, strict=True) if r.cause == "tax"),
    }

    amounts = defaultdict(lambda: defaultdict(float))
    for r in known["payments"]:
        if r.date >= start - pd.DateOffset(months=6) and r.payer_id != r.payee_id:
            if r.payee_id == firm:
                amounts["payer"][r.payer_id] += r.amount
            if r.payer_id == firm:
                amounts["payee"][r.payee_id] += r.amount
    newest = {(r.source_id, r.target_id, r.relation): r for r in sorted(known["links"], key=lambda r: r.date)}
    links = [r for r in newest.values() if not r.end_date < start and r.source_id != r.target_id]
    for r in links:
        if r.target_id == firm:
            amounts[f"link_in:{r.relation}"][r.source_id] = r.weight
        if r.source_id == firm:
            amounts[f"link_out:{r.relation}"][r.target_id] = r.weight
    for relation in ("payer", "payee", "link_in:owner", "link_in:director", "link_out:owner"):
        total = sum(amounts[relation].values())
        shares = {party: amount / total for party, amount in amounts[relation].items()}
        expected |= {
            f"network.degree.{relation}": len(shares),
            f"network.volume.{relation}": total,
            f"network.concentration.{relation}": sum(share**2 for share in shares.values()),
            f"network.defaults.{relation}": len(defaulted & shares.keys()),
            f"network.defaulted_share.{relation}": sum(shares[party] for party in defaulted & shares.keys()),
        }
        if ":" not in relation:
            covered = min((start.year - 2020) * 12 + start.month - 1, 6)
            expected[f"network.volume.{relation}"] *= 6 / max(covered, 1)
            if not covered:
                expected |= {name: math.nan for name in expected if name.endswith(relation)}
        for table, column in (("firms", "leverage"), ("applications", "amount")) * (":" not in relation):
            values = {party: getattr(latest(known[table], party), column, math.nan) for party in shares}
            pairs = [(shares[party], math.asinh(v)) for party, v in values.items() if not math.isnan(v)]
            mean = sum(s * v for s, v in pairs) / sum(s for s, _ in pairs) if pairs else math.nan
            expected[f"neighbours.{relation}.{column}"] = mean

    ties = {(r.source_id, r.target_id) for r in links} | {
        (r.target_id, r.source_id) for r in links if r.target_id not in firms
    }
    sisters = [other for hub, other in ties if (hub, firm) in ties and other != firm]
    expected |= {
        "network.degree.co_owned": len(sisters),
        "network.defaults.co_owned": sum(s in defaulted for s in sisters),
    }

    members = [row for party in firms if (row := latest(known["firms"], party))]
    sector = statement.sector if statement else pd.NA
    peers = [r for r in members if r.sector is not pd.NA and sector is not pd.NA and r.sector == sector]
    lately = {r.firm_id for r in defaults if r.default_date >= start - pd.DateOffset(months=12)}
    overall = sum(r.firm_id in lately for r in members) / max(len(members), 1)
    return expected | {
        "group.sector.share": len(peers) / max(len(members), 1),
        "group.sector.default_rate": (sum(r.firm_id in lately for r in peers) + 20 * overall)
        / (len(peers) + 20)
        if peers
        else math.nan,
    }


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.integration
def test_feast_join_equals_the_naive_join(prepared, seed):
    book = random_book(seed)
    offline, spec = prepared(book)
    table = examples_of(
        book.applications, PointInTime(offline.project, offline.feature_version), spec
    ).frame()
    for row, application in enumerate(book.applications.itertuples()):
        expected = {name: float(value) for name, value in naive_features(book, application).items()}
        # A figure that is zero for every party is not stored.
        found = table.loc[row].reindex(list(expected), fill_value=0).to_dict()
        assert found == pytest.approx(expected, rel=1e-4, abs=1e-5, nan_ok=True), application
