import re

import pandas as pd

from spillover import Lender
from spillover.cli.main import app
from tests.support.workbench import client, drawn, open_screen


def test_an_analyst_goes_from_the_totals_to_a_narrowed_watchlist_and_downloads_it(demo, tmp_path):
    lender = Lender(demo.root)
    months, listed = lender.portfolio()["months"], lender.watchlist(by="sector")
    with open_screen(demo, "/portfolio", "analyst") as page:
        assert page.locator(".chart svg").count() == 3
        with page.expect_navigation():
            page.select_option("[name=month]", months["month"][0])
        assert f"{months['borrowers'][0]:,} borrowers" in drawn(page).inner_text(".tiles")
        page.click("text=Portfolio >> nth=0")
        page.click(".tabs >> text=Watchlist")

        def shown():
            page.wait_for_load_state()
            return page.locator(".watchlist .id").all_inner_texts()

        assert shown() == listed["firm_id"][:50].tolist()
        page.click("text=Next")
        assert shown() == listed["firm_id"][50:100].tolist()
        with page.expect_navigation():
            page.click("th >> text=Exposure")
        fallen = listed[listed["watch_rules"].str.contains("grades_fallen", na=False)]
        sector = fallen["sector"].mode()[0]
        for name, value in (("rule", "grades_fallen"), ("group", sector)):
            with page.expect_navigation():
                page.select_option(f"[name={name}]", value)
        chosen = fallen[fallen["sector"] == sector].nlargest(50, "exposure")
        assert len(chosen) > 1 and shown() == chosen["firm_id"].tolist()
        with page.expect_download() as download:
            page.click("text=Download CSV")
        assert pd.read_csv(download.value.path())["firm_id"].tolist() == chosen["firm_id"].tolist()

    out = tmp_path / "list.csv"
    app(
        ["watchlist", "--by", "sector", "--out", str(out), "--project", str(demo.root)], standalone_mode=False
    )
    assert client(demo, "analyst").get("/portfolio/watchlist.csv").content == out.read_bytes()


def test_a_viewer_sees_the_totals_and_no_firm(demo):
    viewer = client(demo, "viewer")
    page = viewer.get("/portfolio").text
    assert "Migration" in page and not re.search(r"(F|P|HUB)\d{7}", page)
    paths = ["/portfolio/watchlist", "/portfolio/watchlist.csv", "/firms", "/firm", "/firm/movement"]
    paths += ["/firms/stress", "/firms/stress/latest"]
    assert {viewer.get(path, params={"id": "F0000001", "run": "x"}).status_code for path in paths} == {403}
    assert viewer.post("/firms/stress", data={"firm": "F0000001"}).status_code == 403


def test_before_any_rating_the_screen_names_the_command(trained):
    for path in ("/portfolio", "/portfolio/watchlist"):
        assert "retrain --portfolio" in client(trained).get(path).text
