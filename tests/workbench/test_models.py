import re
import shutil
from urllib.parse import urljoin

from spillover.core.project import Project
from spillover.flows.steps import audit, services
from spillover.flows.steps.recalibrating import recalibrate
from spillover.models.registry.paths import artifacts_folder
from spillover.models.registry.tracking import Tracking
from tests.support import copy_project, servers
from tests.support.pages import page_text
from tests.support.workbench import client, drawn, open_screen

REASON = "<script>alert(1)</script> at the long-run rate"


def decide(page, button, reason=REASON):
    page.locator("form", has=page.get_by_role("button", name=button)).get_by_role("textbox").fill(reason)
    with page.expect_navigation():
        page.get_by_role("button", name=button).click()
    return drawn(page).get_by_role("status").inner_text()


def test_an_approver_compares_approves_rejects_and_rolls_back_with_a_remote_mlflow(
    demo, tmp_path, monkeypatch
):
    project = copy_project(demo, tmp_path / "project")
    for rate in (0.3, 0.4):
        recalibrate(project, "1", rate, "analyst-1")
    # Set by the code under test, and restored with the rest.
    for name in ("MLFLOW_TRACKING_USERNAME", "MLFLOW_TRACKING_PASSWORD"):
        monkeypatch.setenv(name, "")
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    with servers.mlflow() as mlflow:
        monkeypatch.setenv("SPILLOVER_MLFLOW_URL", mlflow.url)
        services.join(project := Project.open(project.root))
        with open_screen(project, "/models?version=2", name="approver-1") as page:
            assert re.search(r"Ranking\s+Passed(?s:.*)Calibration\s+Failed", page.inner_text("#gate"))
            assert page.locator(".chart svg").count() == 3
            page.get_by_label("although it failed the gate").check()
            assert decide(page, "Approve version 2") == "Version 2 is the champion, approved by approver-1."

            page.locator("#versions").get_by_role("link", name="Version 3").click()
            with page.expect_navigation():
                page.get_by_role("button", name="Run the gate again").click()
            assert "Version 3 against version 2" in drawn(page).inner_text("#gate")
            for link in page.get_by_role("link", name="Report", exact=True).all():
                assert page.request.get(urljoin(page.url, link.get_attribute("href"))).ok
            assert decide(page, "Reject") == "Version 3 is rejected."

            page.get_by_text("Roll back from version 2").click()
            assert decide(page, "Roll back to version 1") == "Version 1 is the champion again."
            assert page.inner_text("#trail").count(REASON) == 3
        tracking = Tracking(project)
        assert tracking.client.get_registered_model(tracking.model_name).aliases == {"champion": "1"}
    assert [(entry["action"], entry["by"]) for entry in audit.trail(project)[-3:]] == [
        (action, "approver-1") for action in ("promote", "reject", "rollback")
    ]

    # The server has stopped, and it alone had the models.
    for model in list(artifacts_folder(project).glob("*/artifacts/model")):
        shutil.rmtree(model)
    for path in ("/models?version=2", "/models?portfolio=1"):
        assert client(project, "viewer").get(path).text.count('class="chart"') == 3


def test_a_form_acts_only_on_the_versions_that_the_approver_saw(demo, tmp_path):
    project = copy_project(demo, tmp_path / "project")
    recalibrate(project, "P1", 0.3, "analyst-1")
    with (project.root / "spillover.toml").open("a") as settings:
        settings.write("\n[promotion]\nindependent_approval = true\n")
    project, seen = Project.open(project.root), {"champion": "P1", "challenger": "P2"}
    approver, form = (
        client(project, name="approver-1"),
        {"version": "P2", "reason": "Policy", "override": "true", **seen},
    )
    for who, sent, why in [
        (client(project, "analyst"), form, "needs the approver role"),
        (client(project, name="ANALYST-1"), form, "made by analyst-1"),
        (approver, form | {"reason": " "}, "reason"),
        (approver, form | {"override": "false"}, "did not pass the gate"),
    ]:
        answer = who.post("/models/approve", data=sent)
        assert answer.is_client_error and why in answer.text
    assert "Version P2 is the champion" in approver.post("/models/approve", data=form).text
    before = audit.trail(project)
    for action in ("approve", "reject", "rollback"):
        assert "have changed since you saw them" in approver.post(f"/models/{action}", data=form).text
    assert audit.trail(project) == before

    # A portfolio version's rows are borrowers' months.
    assert not re.findall(
        r"(?i)good loans|loans declined|\bA loan\b|open loans|Part ?Loans",
        page_text(project.reports / "validation-P2.html"),
    )
