"""In a book with no dates, a firm that was learned from is never tested on."""

from datetime import date

from spillover.data import versions
from spillover.data.tables import Book
from spillover.models.training.sample import draw_sample
from spillover.monitoring.promotion.holdout import unseen
from tests.data.lender import tables
from tests.support.books import read_book, store_book


def test_a_firm_is_on_one_side_in_training_and_in_the_gate(folder):
    loans = tables()["applications"]
    panel = loans.assign(default=loans["default_date"].notna()).drop(columns=["date", "default_date"])
    project = folder.write({"applications": panel})
    book = read_book(project)
    sample = draw_sample(project, versions.open_book(project, store_book(project, book)), date(2024, 1, 1))
    rows = sample.rows[["application_id"]].merge(book.applications).set_axis(sample.marks["split"].to_numpy())
    assert rows.reset_index().groupby("firm_id")["index"].nunique().max() == 1
    assert set(rows.index) == {"train", "validation", "test"}

    later = rows.assign(application_id="B" + rows["application_id"], amount=rows["amount"] + 1)
    fresh = unseen(Book({"applications": rows}, book.schema), later, book.schema)
    assert fresh.tolist() == (rows.index == "test").tolist()
