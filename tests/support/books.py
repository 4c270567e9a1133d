"""Whole books in memory, which the commands never hold."""

from contextlib import closing

from spillover.data import versions
from spillover.data.intake import review_book
from spillover.data.storage.tables import StoredBook, StoredTable


def read_book(project, previous=None, *, as_of=None):
    """The book, if it passes. Writes the data-quality page."""
    with closing(review_book(project, previous, as_of=as_of)) as review:
        review.conclude()
        return review.stored.load()


def store_book(project, book):
    """Gives its version."""
    last = [] if book.schema.has_application_ids else ["application_id"]
    tables = {
        name: StoredTable(name, versions.months_folder(project), {}).with_rows(rows, last)
        for name, rows in book.tables.items()
    }
    return versions.keep(project, StoredBook(book.schema, tables, book.counts)).version
