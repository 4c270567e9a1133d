from spillover.flows.steps import audit
from spillover.monitoring import months
from spillover.monitoring.acknowledgements import open_alerts, raised_in
from tests.support import copy_project
from tests.support.workbench import client, drawn, open_screen

NOTE = "<b>The downturn</b>, not a fault"


def test_a_cell_leads_to_its_cause_and_its_alert_is_acknowledged(demo, tmp_path):
    project = copy_project(demo, tmp_path / "demo")
    waiting, month = open_alerts(project), months.latest(project)
    (drift,) = (of for of in month["checks"]["columns"]["columns"] if of["column"] == "overdraft_use")
    with open_screen(project, "/drift", "analyst", "analyst-1") as page:
        page.get_by_label("Find a column").fill("Overdraft in use")
        page.keyboard.press("Enter")
        page.wait_for_url("**find=*")
        assert all("overdraft" in name for name in page.locator(".heat [scope=row]").all_inner_texts())
        page.locator(".heat td.alert a").first.click()
        page.wait_for_url("**/drift/column*")

        drawn(page)
        tiles, charts = page.inner_text(".tiles"), " ".join(page.locator(".chart").all_text_contents())
        assert f"{drift['psi']:.2f}" in tiles and f"{100 * drift['effect']:+.2f}" in tiles
        assert all(title in charts for title in (drift["bins"][0], "PSI, and", "Effect on the mean PD"))
        assert page.locator("#segments .status.alert").count() > 1

        page.get_by_label("Note").fill(NOTE)
        page.get_by_role("button", name="Acknowledge").click()
        page.get_by_role("status").wait_for()
        assert NOTE in page.text_content("#alerts")
    assert open_alerts(project) == [alert for alert in waiting if alert.column != "overdraft_use"]
    entry = audit.trail(project)[-1]
    assert (entry["by"], entry["what"].endswith(NOTE)) == ("analyst-1", True)


def test_every_alert_leads_to_charts_and_a_viewer_cannot_acknowledge(demo):
    web, raised = client(demo, "viewer"), raised_in(demo, months.latest(demo))
    assert {"payment_volume", "score_drift", "feature_drift"} <= {alert.kind for alert in raised}
    for alert in raised:
        page = web.get(alert.href).text
        assert 'class="chart"' in page and "needs the analyst role" in page
    form = {"record": raised[0].record, "id": raised[0].id, "note": NOTE}
    assert "needs the analyst role" in web.post("/drift/acknowledge", data=form).text
    assert web.get("/drift/column", params={"record": raised[0].record, "name": "none"}).status_code == 400
