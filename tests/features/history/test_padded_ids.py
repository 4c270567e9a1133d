import pandas as pd

from spillover.data.tables import TEXT, Book, Schema
from spillover.features.history.padded_ids import FIRM, PARTY, PaddedIds
from spillover.features.keys import NO_KEY, text_keys

BOOK = Book(
    {
        "applications": pd.DataFrame({"firm_id": ["007", "008", "8", "009", "0009", "0A", None]}, dtype=TEXT),
        "links": pd.DataFrame({"source_id": ["7", "0100"], "target_id": ["007", "008"]}, dtype=TEXT),
    },
    Schema({}),
)


def restored(role, *ids):
    return PaddedIds.of(BOOK).restore(role, text_keys(ids)).tolist()


def test_only_an_id_that_the_book_lacks_gets_zeros():
    assert restored(FIRM, "7", "007", "8", "A", "55") == text_keys(["007", "007", "8", "A", "55"]).tolist()


def test_an_id_that_could_be_two_is_neither():
    assert restored(FIRM, "9", "009") == [NO_KEY, *text_keys(["009"])]


def test_a_person_with_a_firms_bare_number_stays_a_person():
    assert restored(PARTY, "7", "100") == text_keys(["7", "0100"]).tolist()
