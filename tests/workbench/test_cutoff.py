import pandas as pd

from spillover.monitoring.cutoff.analysis import analyse
from tests.support import copy_project
from tests.support.workbench import client, drawn, open_screen


def test_the_slider_moves_every_figure_and_new_terms_keep_its_place(demo):
    point = analyse(demo)["curve"][40]
    with open_screen(demo, "/cutoff", "viewer") as page:
        page.get_by_role("slider").fill("40")
        assert f"{point['approval_rate']:.1%}" in page.inner_text("#tiles")
        swapped = point["swaps"]["decisions"]["swap_out"]
        assert f"{swapped['observed']['profit']:,.0f}" in page.inner_text("#sets tr:has-text('Swapped out')")
        marked = page.locator(".chart").first.evaluate("chart => chart.view.signal('approved')")
        assert marked == point["approval_rate"]

        page.get_by_label("Margin a year").fill("7.5")
        with page.expect_navigation():
            page.get_by_role("button", name="Apply").click()
        dearer = analyse(demo, cutoff=point["cutoff"], margin=0.075)["at"]["observed"]["profit"]
        assert f"{dearer:,.0f}" in drawn(page).inner_text("#tiles")
        with page.expect_download() as download:
            page.get_by_role("link", name="Download CSV").click()
        assert round(dearer) in pd.read_csv(download.value.path())["observed.profit"].round().values


def test_a_screen_follows_the_settings_without_a_restart(demo, tmp_path):
    project = copy_project(demo, tmp_path / "project")
    web, settings = client(project, "viewer"), project.root / "spillover.toml"
    assert 'name="margin" value="7.25"' not in web.get("/cutoff").text
    settings.write_text(settings.read_text() + "\n[pricing]\nmargin = 0.0725\n")
    assert 'name="margin" value="7.25"' in web.get("/cutoff").text
    settings.write_text("[pricing")
    answer = web.get("/cutoff")
    assert answer.status_code == 400 and "not valid TOML" in answer.text
