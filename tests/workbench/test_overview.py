from datetime import date

import pytest

from spillover.core.errors import InputError
from spillover.core.project import Project
from spillover.flows import runs
from spillover.flows.runtime import failures
from spillover.flows.runtime.last_runs import SCHEDULE_ID
from spillover.simulation import Scenario, write_project
from tests.support import copy_project
from tests.support.workbench import client, drawn, open_screen

SCREENS = ["/", "/drift", "/performance", "/models", "/cutoff", "/portfolio", "/firms"]


def test_it_shows_what_is_wrong_and_an_alert_leads_to_its_cause(demo, tmp_path):
    project = copy_project(demo, tmp_path / "project")
    (project.root / "applications.csv").unlink()
    with pytest.raises(InputError):
        runs.start(project, "refresh", date(2020, 7, 1))
    failures.record(project, "rate", date(2020, 7, 2), "Firm <b>F1</b> is not on the tape.")
    (project.state / SCHEDULE_ID).write_text("1")
    with open_screen(project) as page:
        assert "Failed" in page.locator("#runs tr", has_text="refresh").inner_text()
        assert "-02 03:00" in page.locator("#runs tr", has_text="monitor").first.inner_text()
        assert page.get_by_text("Firm <b>F1</b> is not on the tape.").is_visible()
        assert page.get_by_text("The last refresh failed").is_visible()
        assert "2020-06-30" in page.locator("#feeds tr", has_text="payments").inner_text()
        page.locator("#alerts a", has_text="overdraft").first.click()
        assert drawn(page).locator(".chart").count() >= 2
    assert "F1" not in client(project, "viewer").get("/").text


@pytest.mark.integration
def test_every_screen_of_a_new_project_names_the_command_to_run(tmp_path):
    write_project(Scenario(firms=200, months=14), tmp_path / "new")
    visitor = client(Project.open(tmp_path / "new"))
    for screen in SCREENS:
        answer = visitor.get(screen)
        assert answer.status_code == 200 and "<code>spillover " in answer.text, screen
