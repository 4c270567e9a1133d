from datetime import UTC, date, datetime

import pytest

from spillover.core.errors import InputError
from spillover.core.project import Project
from spillover.data.later_failure import page_path
from spillover.flows.steps.validating import validate
from tests.data.lender import tables
from tests.support.pages import page_text

pytestmark = pytest.mark.integration

AS_OF = date(2021, 9, 1)


def test_the_page_has_its_time_and_never_says_passed_after_a_failed_run(folder):
    project, days = folder.write(book := tables()), [datetime.now(UTC).date()]
    validate(project, AS_OF)
    text = page_text(page_path(project))
    assert "Passed" in text and "as of 2021-09-01" in text
    assert any(f"Checked on {day}" in text for day in [*days, datetime.now(UTC).date()])

    folder.write(book, target='"<b>horizon" = 3')
    with pytest.raises(InputError):
        validate(Project.open(project.root), AS_OF)
    text = page_text(page_path(project))
    assert "Passed" not in text and "validate failed" in text and "<b>horizon" in text

    book["applications"].loc[3, "application_id"] = "A0002"
    with pytest.raises(InputError, match="More faults may follow"):
        validate(folder.write(book), AS_OF)
    text = page_text(page_path(project))
    assert "More faults may follow" in text and "validate failed" not in text
