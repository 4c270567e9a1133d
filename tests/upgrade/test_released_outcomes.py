"""The Performance and Cut-off screens on what a release stored, which has none of their own figures."""

from spillover.core.project import Project
from spillover.models.registry.versions import Registry
from spillover.monitoring import months
from spillover.monitoring.cutoff.analysis import analyse
from tests.support.workbench import client


def test_an_old_month_shows_its_back_tests_and_an_old_version_is_scored_once(first_release):
    project = Project.open(first_release)
    viewer, analyst, month = client(project, "viewer"), client(project, "analyst"), months.latest(project)
    page = viewer.get("/performance").text
    assert "An earlier release stored this month" in page
    assert f"{month['checks']['cohorts']['portfolio']['mean_pd']:.2%}" in page

    address = "/cutoff?version=2&against=1"
    assert "spillover cutoff --version 2 --against 1" in viewer.get(address).text
    assert viewer.post(address).status_code == 403
    assert "Against version 1, at the same approval rate" in analyst.post(address).text
    found = analyse(project, "2", "1", score=False)
    assert found["applications"] == Registry(project).get("2").results["rows"]["test"] + found["not_booked"]
