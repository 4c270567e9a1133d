"""A delivery that is taken in month by month gives what a rebuild from nothing gives."""

import shutil
from datetime import date

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

from spillover.core.checksums import checksum_file
from spillover.core.errors import InputError
from spillover.core.project import Project
from spillover.data.expectations import contract
from spillover.data.expectations.context import Context
from spillover.data.intake import review_book
from spillover.data.reading import tables as reading
from spillover.data.storage import tables as storage
from spillover.features.store.materialise import materialise
from tests.data.lender import FIRMS, Folder, bank, cut, in_month, tables
from tests.support.damage import flip

JULY, AUGUST, SEPTEMBER = (date(2021, month, 1) for month in (7, 8, 9))


class Lender(Folder):
    """Delivers each table as a folder of files, and keeps what it accepts."""

    def __init__(self, root, **settings):
        root.mkdir(exist_ok=True)
        super().__init__(root)
        self.settings, self.version = settings, None

    def deliver(self, book, file_of=lambda rows: rows["date"].dt.strftime("%Y-%m")):
        for name, rows in book.items():
            (self.root / name).mkdir(exist_ok=True)
            for file, part in rows.groupby(file_of(rows)):
                part.to_csv(self.root / name / f"{file}.csv", index=False)
        self.settle({name: f"{name}/*.csv" for name in book}, **self.settings)
        return self

    def review(self, as_of=SEPTEMBER):
        return review_book(Project.open(self.root), self.version, as_of=as_of)

    def accept(self, as_of=SEPTEMBER):
        review = self.review(as_of)
        review.conclude()
        self.version = (book := review.keep()).version
        return review, book


@pytest.fixture
def opened(monkeypatch):
    """The names of the files that were parsed."""
    names, original = [], reading.open_source
    monkeypatch.setattr(
        reading, "open_source", lambda request: names.append(request.name) or original(request)
    )
    return names


def untidy_bank(seed):
    """Late aliases, restatements, transfers with two legs, zeros and a lag: all that reaches across months."""
    random, book = np.random.default_rng(seed), bank() | {"links": tables("links")["links"]}

    def days(count, span=560):
        return pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(0, span, count), "D")

    book["aliases"]["date"] = book["aliases"]["date"].where(random.random(300) < 0.7, pd.Series(days(300)))
    learned = days(900)
    book["firms"] = pd.DataFrame(
        {
            "firm_id": random.choice([*FIRMS, *book["aliases"]["alias_id"][:60]], 900),
            "date": learned,
            "period_end": learned - pd.to_timedelta(random.choice([90, 200, 400], 900), "D"),
            "leverage": random.random(900).round(3),
        }
    ).drop_duplicates(["firm_id", "date"])
    paid = book["payments"].assign(date=days(2400, 600))
    legs = paid.sample(300, random_state=seed)
    legs = legs.assign(
        amount=-legs["amount"], date=legs["date"] + pd.to_timedelta(random.integers(0, 5, 300), "D")
    )
    book["payments"] = pd.concat([paid, legs, paid.head(9).assign(amount=0)], ignore_index=True)
    book["defaults"]["date"] = book["defaults"]["default_date"]
    if seed == 1:
        accounts = random.choice(book["aliases"]["alias_id"][::3], 900)
        balances = pd.DataFrame(
            {"iban": accounts, "date": days(900), "balance": random.integers(0, 999, 900)}
        )
        book["balances"] = balances.drop_duplicates(["iban", "date"])
    return book


def features(book, project, as_of):
    version = materialise(project, book, as_of)
    return version.id, {
        (kind, path.stem): pq.read_table(path) for kind in version.files for path in version.paths(kind)
    }


@pytest.mark.integration
@pytest.mark.parametrize("seed", range(3))
def test_any_run_of_deliveries_gives_what_a_rebuild_gives(seed, tmp_path, monkeypatch):
    random, book = np.random.default_rng(seed), untidy_bank(seed)
    settings = {
        "payments": f'negative_amounts = "absolute"\nlag_days = {seed * 3}',
        "applications": 'groups = ["region"]',
        "balances": 'columns = { account_id = "iban" }\nlag_days = 2',
        "target": 'booked = { column = "Status", values = ["Drawn"] }',
    }
    # Files of weeks, months or quarters, so that some months lie in several files and some files in several months.
    period = ["W", "M", "Q"][seed]

    def file_of(rows):
        return rows["date"].clip(lower=pd.Timestamp("2021-01-01")).dt.to_period(period).dt.start_time.dt.date

    stepwise = Lender(tmp_path / "stepwise", **settings)
    with monkeypatch.context() as small:
        small.setattr(storage, "BATCH_CELLS", 3000)
        for day in pd.Timestamp("2021-02-01") + pd.to_timedelta(
            np.sort(random.choice(200, 2, replace=False)), "D"
        ):
            stepwise.deliver({name: rows[rows["date"] < day] for name, rows in book.items()}, file_of)
            review, stored = stepwise.accept(day.date())
            built = features(stored, review.project, day.date())

    shutil.copytree(stepwise.root, tmp_path / "afresh", ignore=shutil.ignore_patterns(".spillover"))
    whole, rebuilt = Lender(tmp_path / "afresh").accept(day.date())
    assert (stored.version, review.match_rates) == (rebuilt.version, whole.match_rates)
    assert stored.counts["payments"].dropped.keys() >= {"second leg of a transfer", "amount of zero"}
    assert built == features(rebuilt, whole.project, day.date())

    def told(findings):
        return {
            (of.rule, of.problem): sorted(zip(of.rows.get("file", ()), of.rows.get("row", ()), strict=True))
            for of in findings
        }

    # Only a second delivery can have added rows to a closed month.
    assert told(of for of in review.findings if of.rule != "past_rows_added") == told(whole.findings)


@pytest.fixture
def lender(tmp_path):
    """Has accepted the book up to July."""
    lender = Lender(tmp_path).deliver(cut(tables("payments"), JULY.isoformat()))
    lender.accept(JULY)
    return lender


def test_only_new_and_changed_files_are_parsed(lender, opened):
    before = lender.version
    (lender.root / "payments/2020-03.csv").touch()
    assert (lender.accept(JULY)[1].version, opened) == (before, [])
    paid = tables("payments")["payments"]
    paid[in_month(paid, "2021-07")].to_csv(lender.root / "payments/2021-07.csv", index=False)
    assert lender.accept(AUGUST)[1].tables["payments"].size == (paid["date"] < "2021-08").sum()
    assert opened == ["payments/2021-07.csv"]


def test_a_rewritten_past_is_caught_in_a_file_that_kept_its_size_and_time(lender):
    path = lender.root / "payments/2020-03.csv"
    original = shutil.copy2(path, lender.root / "original")
    path.write_text(path.read_text().replace("1", "7", 1))
    shutil.copystat(original, path)
    (found,) = [finding for finding in lender.review().findings if finding.stops]
    assert (found.rule, found.rows["date"].dt.strftime("%Y-%m").tolist()) == (
        "past_rows_changed",
        ["2020-03"],
    )


def test_a_key_of_an_earlier_delivery_cannot_come_again(lender):
    loans = tables()["applications"]
    july = loans[in_month(loans, "2021-07")].reset_index(drop=True)
    july.loc[5, "application_id"] = "A0002"
    july.to_csv(lender.root / "applications/2021-07.csv", index=False)
    (found,) = lender.review().findings
    assert found.rule == "duplicate_key"
    assert found.rows[["file", "row"]].to_numpy().tolist() == [
        ["applications/2020-01.csv", 4],
        ["applications/2021-07.csv", 7],
    ]


def test_a_new_file_is_read_by_what_the_others_proved(tmp_path):
    lender, folder = Lender(tmp_path), tmp_path / "applications"
    folder.mkdir()
    lender.settle({"applications": "applications/*.csv"})
    header = "application_id;date;default;amount\n"
    (folder / "1.csv").write_text(f"{header}A;25/01/2021;0;1.200,50\n")
    lender.accept()
    (folder / "2.csv").write_text(f"{header}B;03/02/2021;1;1.300\n")
    rows = lender.accept()[1].load().applications
    assert (rows["date"].dt.month.tolist(), rows["amount"].tolist()) == ([1, 2], [1200.5, 1300])
    # Once another file proves the other order, the second file could be in either.
    (folder / "3.csv").write_text(f"{header}C;03/25/2021;0;5\n")
    with pytest.raises(InputError, match=r"2\.csv.*ambiguous_date"):
        lender.accept()


@pytest.mark.parametrize("pattern", ["receipt/*.json", "receipt/*.parquet"])
def test_a_damaged_receipt_only_costs_time(lender, pattern):
    before = lender.version
    for path in (lender.root / ".spillover/book").glob(pattern):
        assert checksum_file(path).exists()
        flip(path)
    assert lender.accept(JULY)[1].version == before


def test_a_decision_that_shows_only_beside_the_earlier_files_stops_the_run_and_can_be_accepted(tmp_path):
    loans = tables()["applications"].drop(columns="default_date").assign(default=0)
    loans["approved"] = np.where(loans["date"] < "2021-08", "yes", "no")
    lender = Lender(tmp_path).deliver({"applications": loans[loans["approved"] == "yes"]})
    lender.accept()
    review = lender.deliver({"applications": loans}).review()
    assert [finding.rule for finding in review.findings if finding.stops] == ["decision_status"]
    # `monitor` only reports this fault, and keeps the book.
    assert review.keep().tables["applications"].size == len(loans)
    lender.settings = {"applications": 'accept = ["decision_status:approved"]'}
    assert lender.deliver({"applications": loans}).accept()[1].tables["applications"].size == len(loans)


def test_a_delivery_that_was_never_accepted_decides_no_type(lender):
    loans = tables()["applications"]
    july, path = loans[in_month(loans, "2021-07")], lender.root / "applications/2021-07.csv"
    july.assign(score="low").to_csv(path, index=False)
    lender.review().keep()
    july.assign(score=np.arange(len(july)) / 7).to_csv(path, index=False)
    assert lender.accept()[1].schema.of("applications").features["score"] == "number"


def test_data_docs_follow_a_faulty_file_that_was_withdrawn(lender):
    context, path = Context(Project.open(lender.root)), lender.root / "payments/2021-07.csv"
    passed = context.last_results("spillover.payments")
    path.write_text("payer_id,payee_id,date,amount\n0001,,2021-07-01,5\n")
    with pytest.raises(InputError, match="blank"):
        lender.accept()
    assert context.last_results("spillover.payments") != passed
    path.unlink()
    lender.accept()
    assert context.last_results("spillover.payments") == passed


def test_a_leg_has_one_partner_across_the_end_of_a_month(folder):
    paid = pd.DataFrame({"date": ["2021-01-27", "2021-01-30", "2021-02-01"], "amount": [-5, 5, -5]})
    book = tables() | {"payments": paid.assign(payer_id="0001", payee_id="0002")}
    rows = folder.read(book, payments='negative_amounts = "absolute"').tables["payments"]
    assert rows["date"].dt.day.tolist() == [27, 1]


def test_a_whole_export_under_a_new_name_is_cited_by_its_own_rows(lender, monkeypatch):
    book = cut(tables("payments"), AUGUST.isoformat())
    shutil.rmtree(lender.root / "payments")
    lender.deliver({"payments": book["payments"]}, lambda rows: ["all"] * len(rows))
    lender.settle({name: f"{name}/*.csv" for name in book})
    checked, original = [], contract.check
    monkeypatch.setattr(contract, "check", lambda batch: checked.append(len(batch.rows)) or original(batch))
    review = lender.review()
    cited = review.deliveries["payments"].cite(slice(None))
    assert checked == [in_month(book["payments"], "2021-07").sum()]
    assert set(cited["file"]) == {"payments/all.csv"}
    assert cited["amount"].tolist() == book["payments"]["amount"].to_numpy()[cited["row"] - 2].tolist()
