from datetime import date

import pandas as pd
import pytest

from spillover.core.project import Project
from spillover.data import versions
from spillover.features.dataset.follow_up import FollowUp
from tests.data.lender import tables
from tests.data.tape.test_episodes import reviewed, tape
from tests.support.books import store_book

pytestmark = pytest.mark.integration


def test_follow_up_ends_with_the_tape_and_knows_of_no_later_default_or_return(folder):
    loans = [("F", "2021-02-28"), ("F", "2021-03-31"), ("other", "2021-09-30"), ("other", "2021-10-15")]
    exposures = tape(F_1="....L", G_1="..M" + " " * 12 + "...", H_1="." * 14 + "L")
    review = reviewed(folder, exposures, [*loans, ("H", "2021-02-01")])
    found = FollowUp.of(review.stored, review.project.settings, date(2021, 11, 1), False, 60)
    assert found.rows[["months_followed", "default_month"]].to_numpy().tolist() == [
        [8, 0],
        [8, 4],
        [7, 2],
        [1, 0],
    ]
    # Only G has repaid and left. F, G, H and the other firm were watched for 5, 2, 9 and 9 months.
    assert found.closing == "tape" and found.still_open[:2] == pytest.approx([1, 1 - 1 / 25])


@pytest.mark.parametrize(("terms", "closing"), [([12, 24], "term"), ([1, 2], None), ([None, None], None)])
def test_a_term_closes_a_loan_unless_defaults_go_on_after_it(folder, terms, closing):
    loans = tables()["applications"]
    book = folder.read({"applications": loans.assign(term_months=pd.Series(terms * (len(loans) // 2)))})
    project = Project.open(folder.root)
    stored = versions.open_book(project, store_book(project, book))
    found = FollowUp.of(stored, project.settings, date(2021, 9, 1), False, 60)
    assert found.closing == closing
    assert found.still_open[[11, 12, 24]] == pytest.approx([1, 0.5, 0] if closing else [1, 1, 1], abs=0.02)
