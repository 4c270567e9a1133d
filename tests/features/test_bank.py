"""A real bank's book, case by case."""

from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pytest

from spillover.core.settings.target import Target
from spillover.data.tables import STATIC_DATE, Book, Schema, Timing
from spillover.features.dataset.assemble import Applications, assemble
from spillover.features.dataset.examples import Examples
from spillover.features.dataset.omissions import omission_counts, omitting
from spillover.features.history.declared_links import declared_links
from spillover.features.history.labels import (
    FOUND_IN_DEFAULT,
    IN_DEFAULT,
    exclusions,
    mature_outcomes,
    shares_a_default,
)
from spillover.features.ragged import Ragged
from tests.features.books import (
    assert_same,
    examples_of,
    offline_of,
    random_book,
    sources,
    typed,
    with_tables,
)

NAN = np.nan
AS_OF = date(2025, 1, 1)
THROUGH = Target(outcomes_through=AS_OF)


def book_of(**tables):
    return Book(tables, Schema({}))


def asked(firm, *dates):
    return typed(firm_id=firm, date=list(dates), amount=1, region="north")


def adding(book, **tables):
    """The book with more rows, or with new tables."""
    more = {
        name: pd.concat([book.tables.get(name), rows], ignore_index=True) for name, rows in tables.items()
    }
    return with_tables(book, **more)


def with_defaults(book, **columns):
    return with_tables(
        book, applications=book.applications.drop(columns="default_date"), defaults=typed(**columns)
    )


def test_a_declined_application_never_matures_as_a_good_loan():
    book = book_of(
        applications=typed(date="2020-01-05", default_date=[None, None, "2020-05-01"], booked=[1, 0, 1])
    )
    np.testing.assert_array_equal(mature_outcomes(book, THROUGH, AS_OF), [0, NAN, 1])


def test_a_firms_default_labels_its_loans_and_leaves_out_those_made_during_it():
    dates = ["2019-01-01", "2020-01-01", "2020-06-05", "2020-07-01", "2020-12-31", "2021-01-01"]
    defaults = typed(firm_id=["F"], default_date="2020-06-01", date="2020-07-01", cure_date="2021-01-01")
    book = book_of(applications=typed(firm_id="F", date=dates), defaults=defaults)
    np.testing.assert_array_equal(mature_outcomes(book, THROUGH, AS_OF), [0, 1, NAN, NAN, NAN, 0])
    assert exclusions(book).tolist() == ["", "", FOUND_IN_DEFAULT, IN_DEFAULT, IN_DEFAULT, ""]


def test_a_firm_is_in_default_from_the_day_it_was_learned_until_its_cure(prepared):
    # The cure arrives as a later row for the same default.
    book = with_defaults(
        random_book(0),
        firm_id="F1",
        default_date="2020-03-01",
        date=["2020-04-10", "2020-09-20"],
        cure_date=[None, "2020-09-15"],
    )
    offline, spec = prepared(book)
    rows = asked("F1", "2020-04-09", "2020-04-10", "2020-09-19", "2020-09-20")
    for source in sources(offline):
        assert examples_of(rows, source, spec).in_default.tolist() == [False, True, True, False]


def test_a_customer_that_never_borrowed_shows_as_defaulted_once_that_is_learned(prepared):
    book = with_defaults(random_book(0), firm_id=["customer"], default_date="2020-03-01", date="2020-05-31")
    offline, spec = prepared(
        adding(book, payments=typed(payer_id=["customer"], payee_id="X", date="2020-02-01", amount=9))
    )
    found = examples_of(asked("X", "2020-05-31", "2020-06-01"), offline, spec)
    assert found.column("network.defaulted_share.payer").tolist() == [0, 1]


def test_a_test_loan_is_purged_when_its_default_also_labels_a_training_loan():
    applications = typed(
        firm_id=["A", "A", "B", "B", "C"],
        date=["2020-06-01", "2021-01-01", "2019-01-01", "2021-01-01", "2021-01-01"],
        default_date=["2021-03-01", "2021-03-01", "2019-06-01", "2021-03-01", "2021-03-01"],
    )
    purged = shares_a_default(
        book_of(applications=applications), 12, np.ones(5), np.array([1, 0, 1, 0, 0], bool)
    )
    assert purged.tolist() == [False, True, False, False, False]


@pytest.mark.integration
def test_a_late_restatement_of_2021_does_not_displace_2022(prepared):
    firms = typed(
        firm_id="F1",
        period_end=["2021-12-31", "2021-12-31", "2022-12-31", "2021-12-31", "2022-12-31"],
        date=["2022-04-01", "2022-09-01", "2023-04-01", "2023-06-01", "2023-09-01"],
        leverage=[1, 2, 3, 4, 5],
        sector="farm",
    )
    book = adding(
        with_tables(random_book(0), firms=firms),
        payments=typed(payer_id=["F1"], payee_id="X", date="2023-05-01", amount=9),
    )
    # Otherwise the snapshot would wait for the two years of payments that seem to be missing.
    vouched = {"payments": Timing(complete_through="2023-12-31")}
    book = Book(book.tables, Schema(book.schema.tables, timing=vouched))
    offline, spec = prepared(book)
    for source in sources(offline):
        found = examples_of(asked("F1", "2022-05-01", "2022-10-01", "2023-07-01", "2023-10-01"), source, spec)
        assert found.column("leverage").tolist() == [1, 2, 3, 5]
        assert found.column("history.statement_age").tolist() == [121, 274, 182, 274]
    assert examples_of(asked("X", "2023-07-01"), offline, spec).column(
        "neighbours.payer.leverage"
    ) == pytest.approx(np.arcsinh(3))


@pytest.mark.integration
def test_accounts_resolve_to_their_firms_and_sweeps_are_dropped(prepared):
    book = random_book(1)
    offline, spec = prepared(book)
    payments, parties = (
        book.tables["payments"],
        sorted({*book.tables["payments"]["payer_id"], *book.tables["payments"]["payee_id"]}),
    )
    sweeps = typed(payer_id=["F1/a"], payee_id="F1/b", date="2020-03-03", amount=1e9)
    by_account = pd.concat(
        [payments.assign(payer_id=payments["payer_id"] + "/a", payee_id=payments["payee_id"] + "/b"), sweeps],
        ignore_index=True,
    )
    aliases = typed(
        alias_id=[f"{p}/{n}" for p in parties for n in "ab"],
        firm_id=np.repeat(parties, 2).tolist(),
        date="2019-01-01",
    )
    resolved = offline_of(offline.project, with_tables(book, payments=by_account, aliases=aliases))
    expected = examples_of(book.applications, offline, spec)
    assert_same(expected, examples_of(book.applications, resolved, spec))
    by_number = book.applications.assign(firm_id=book.applications["firm_id"] + "/a")
    assert_same(expected, examples_of(by_number, resolved, spec))


@pytest.mark.integration
def test_an_alias_learned_later_explains_old_rows_only_from_then_on(prepared):
    book = adding(
        random_book(1),
        payments=typed(payer_id=["F2"], payee_id="account", date="2020-03-03", amount=5),
        firms=typed(firm_id=["account"], date="2020-02-01", leverage=7, sector="farm"),
    )
    offline, spec = prepared(book)
    later = offline_of(
        offline.project,
        with_tables(book, aliases=typed(alias_id=["account"], firm_id="X", date="2020-06-10")),
    )
    earlier = book.applications[book.applications["date"] < "2020-07-01"]
    assert_same(examples_of(earlier, offline, spec), examples_of(earlier, later, spec))
    found = examples_of(asked("X", "2020-06-09", "2020-06-10", "2020-07-01"), later, spec)
    assert found.column("network.degree.payer").tolist() == [0, 0, 1]
    np.testing.assert_array_equal(found.column("leverage"), [NAN, 7, 7])


def test_months_before_the_payments_feed_are_missing_not_zero(prepared):
    payments = typed(
        payer_id="F2", payee_id="X", date=[f"2020-{month:02}-15" for month in range(5, 13)], amount=100
    )
    offline, spec = prepared(with_tables(random_book(0), payments=payments))
    found = examples_of(asked("X", "2020-03-01", "2020-05-20", "2020-07-01", "2020-12-01"), offline, spec)
    np.testing.assert_array_equal(found.column("network.volume.payer"), [NAN, NAN, 600, 600])
    np.testing.assert_allclose(
        found.column("network.last_two_months.payer"), [NAN, NAN, 1 / 3, 1 / 3], rtol=1e-6
    )
    assert examples_of(asked("F1", "2020-07-01"), offline, spec).column("network.degree.payer") == 0


def test_a_static_extract_has_always_held_and_has_no_age(prepared):
    book = random_book(0)
    firms = book.tables["firms"].drop_duplicates("firm_id", ignore_index=True).assign(date=STATIC_DATE)
    links = typed(source_id=["P1"], target_id=firms["firm_id"][0], relation="owner", date=STATIC_DATE)
    static = {name: replace(book.schema.of(name), static=True) for name in ("firms", "links")}
    offline, spec = prepared(
        Book(book.tables | {"firms": firms, "links": links}, Schema(book.schema.tables | static))
    )
    assert "history.statement_age" not in spec.columns
    for source in sources(offline):
        found = examples_of(asked(firms["firm_id"][0], "2020-01-01"), source, spec)
        assert found.column("network.degree.link_in:owner") == 1
        np.testing.assert_allclose(found.column("leverage"), firms["leverage"][0])


@pytest.mark.integration
def test_an_owner_declared_on_the_form_brings_his_failed_company_at_once(prepared):
    book = with_defaults(random_book(0), firm_id=["old"], default_date="2020-03-01", date="2020-03-01")
    links = typed(
        source_id="owner",
        target_id=["old", "new"],
        relation="owner",
        date=["2019-01-01", "2020-08-10"],
        application_id=[None, "N1"],
    )
    form = asked("new", "2020-08-10", "2020-08-10").assign(application_id=["N1", "N2"])
    offline, spec = prepared(adding(book, links=links, applications=form), as_of=date(2020, 8, 20))
    for source in sources(offline):
        found = examples_of(form, source, spec)
        assert found.column("network.defaulted_share.co_owned").tolist() == [1, 0]
        assert set(found.neighbours.ids) == {"owner", "old"}
        sent = Ragged.of_lengths(
            [1, 1], declared_links(["owner"] * 2, ["new"] * 2, ["owner"] * 2, [None] * 2)
        )
        over_http = assemble(replace(Applications.of(form), links=sent), source, source.feature_version, spec)
        assert_same(found.take(np.array([0, 0])), over_http)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.integration
def test_declared_links_give_the_figures_that_stored_ones_would(prepared, seed):
    # Few enough links that no firm reaches the cap on neighbours.
    book, rng = random_book(seed, rows=120), np.random.default_rng(seed)
    old = book.tables["links"]
    firm = rng.choice(old.loc[old["target_id"].isin([f"F{n}" for n in range(20)]), "target_id"])
    links = typed(
        source_id=["P1", "P1", "F23", "F24", firm, "stranger"],
        target_id=[firm, firm, firm, firm, "P5", firm],
        relation=["owner", "director", "owner", "owner", "director", "owner"],
        date="2020-10-31",
        weight=rng.integers(1, 100, 6),
    )
    key = ["source_id", "target_id", "relation"]
    book = with_tables(
        book, links=old[~old.set_index(key).index.isin(links.set_index(key).index)].reset_index(drop=True)
    )
    # A party of which the book knows nothing does not count.
    stored, spec = prepared(adding(book, links=links[:-1]))
    bare = offline_of(stored.project, book)
    form = asked(firm, "2020-11-15")
    sent = Ragged.of_lengths([6], declared_links(*(links[name] for name in [*key, "weight"])))
    declared = assemble(replace(Applications.of(form), links=sent), bare, bare.feature_version, spec)
    # Its neighbours' own figures do not count the new links until next month.
    columns = [
        n for n in spec.columns if n.startswith("network.") or n.endswith((".leverage", ".history.defaulted"))
    ]
    pd.testing.assert_frame_equal(
        declared.frame()[columns], examples_of(form, stored, spec).frame()[columns], atol=1e-5
    )


def test_each_omission_is_the_application_that_left_those_failed_parties_out(prepared):
    book = with_defaults(random_book(0), firm_id=["F1", "F2"], default_date="2020-03-01", date="2020-03-01")
    offline, spec = prepared(book)
    spec = replace(spec, network=sorted({*spec.network, "network.defaults.link_in:owner"}))

    def declaring(*forms):
        parties = [party for form in forms for party in form]
        links = declared_links(parties, ["F7"] * len(parties), ["owner"] * len(parties), [30] * len(parties))
        sent = Ragged.of_lengths([len(form) for form in forms], links)
        rows = Applications.of(asked("F7", *["2020-11-15"] * len(forms)))
        return assemble(replace(rows, links=sent), offline, offline.feature_version, spec)

    # As a file of examples would hold them.
    found = Examples.concat([declaring(["F3"]), declaring([], ["F1", "F2", "F3", "stranger"])])
    assert omission_counts(found).tolist() == [0, 0, 6]
    copies = omitting(found.take(np.full(4, 2)), np.arange(4))
    expected = declaring(["F1", "F2", "F3"], ["F1", "F3"], ["F2", "F3"], ["F3"])
    assert_same(*(some.take(np.argsort(np.nansum(some.table, axis=1))) for some in (copies, expected)))
    counted = omitting(found.take(np.full(3, 2)), np.arange(4, 7))
    for name, values in (
        ("degree", copies.column("network.degree.link_in:owner")[1:]),
        ("defaults", 2),
    ):
        assert (counted.column(f"network.{name}.link_in:owner") == values).all()
