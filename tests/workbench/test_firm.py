import json

import pandas as pd
from markupsafe import Markup

from spillover import Lender
from spillover.monitoring.pages.firm import pd_chart
from spillover.serving.firms.directory import Directory
from tests.support import copy_project
from tests.support.bank import read
from tests.support.scoring import in_process
from tests.support.workbench import client, drawn, open_screen


def test_an_analyst_finds_a_firm_by_alias_sees_why_it_moved_walks_to_its_customer_and_stresses_it(
    demo, tmp_path
):
    project = copy_project(demo, tmp_path / "project")
    lender, aliases = Lender(project.root), read(project.root, "aliases").set_index("firm_id")["alias_id"]
    listed = lender.watchlist().dropna(subset=["previous_pd", "watch_rules"])
    firm = listed[
        listed["watch_rules"].str.contains("customer_default") & listed["firm_id"].isin(aliases.index)
    ].iloc[0]
    alias, customer = (
        aliases[[firm["firm_id"]]].iloc[0],
        firm["watch_note"].partition("customer ")[2].split()[0],
    )
    request = json.loads((project.root / "request.json").read_text())
    request["applications"][0]["firm_id"] = alias
    with in_process(project) as endpoint:
        answer = endpoint.post("/score", json=request).raise_for_status().text

    others = client(project)
    with open_screen(project, "/firms", "analyst") as page:
        page.fill(".top [name=q]", alias)
        page.press(".top [name=q]", "Enter")
        page.wait_for_url("**/firm?*")
        assert drawn(page).inner_text("h1") == firm["firm_id"] and f"{firm['pd']:.2%}" in page.inner_text(
            ".tiles"
        )
        assert firm["origination_id"] in page.inner_text("#applications")
        assert page.inner_text("#decisions code") in answer

        page.locator("#trend .mark-symbol path").last.click()
        page.wait_for_url("**/firm/movement?*")
        factor = lender.explain(alias)["factors"][0]
        assert factor["text"] in page.inner_text("#factors tr:nth-child(2)")
        assert f"{100 * factor['effect']:+.2f}" in page.inner_text("#factors tr:nth-child(2)")

        page.go_back()
        node = drawn(page).locator(f"#ties .mark-symbol path[aria-label*='{customer}']").first
        node.hover()
        assert "default" in page.inner_text("#vg-tooltip-element")
        node.click()
        page.wait_for_url(f"**/firm?id={customer}")
        page.fill("[name=rounds]", "1")
        page.click("text=Run a stress test")
        assert "is running" in page.inner_text("main")
        assert others.post("/firms/stress", data={"firm": customer}).status_code == 409
        assert "is running" in others.get("/firms").text
        page.wait_for_url("**/firms/stress?run=*", timeout=180_000)
        assert "has been in default since" in drawn(page).inner_text(".banner")
        assert firm["firm_id"] in page.inner_text("main")
        page.click(".side >> text=Firms")
        assert customer in page.inner_text("table") and "UTC" in page.inner_text("table")


def test_an_owner_has_a_page_and_a_near_miss_gets_the_ids_that_it_may_have_meant(bank):
    directory, analyst = Directory(bank), client(bank, "analyst")
    link = read(bank.root, "links").query("source_id.str.startswith('P') and end_date.isna()").iloc[0]
    page = analyst.get("/firm", params={"id": link["source_id"]}).text
    assert "Companies with the firm as owner" in page and "No month is rated yet" in page
    former = (
        read(bank.root, "links").groupby("source_id")["end_date"].agg(lambda ends: ends.fillna("9").max())
    )
    assert (
        former.min() < "9"
        and analyst.get("/firm", params={"id": former.filter(regex="^P").idxmin()}).is_success
    )
    firm = link["target_id"]
    for given in (firm.lower(), f"F-{int(firm[1:])}", f"G{firm[1:]}"):
        assert directory.find(given) is None and directory.near(given)[0] == firm
    assert directory.near("retail") == directory.near("%") == []
    assert "TWICE alias REG-TWICE" in Markup(analyst.get("/firms?q=reg twice").text).striptags()
    missing = analyst.get("/firm", params={"id": "<script>"})
    assert missing.status_code == 404 and "&lt;script&gt;" in missing.text


def test_no_line_joins_two_versions_pds():
    months = {
        "month": ["2025-01", "2025-02", "2025-03", "2025-04"],
        "model_version": ["P1", "P1", "P2", "P1"],
    }
    ratings = pd.DataFrame(months).astype("string").assign(pd=0.02, grade="C", exposure=1.0, href="")
    line, marks = (layer["data"]["values"] for layer in pd_chart(ratings, ["C"])["layer"][:2])
    assert [point["line"] for point in line] == [0, 0, 1, 2]
    assert [mark["label"] for mark in marks] == ["Version P2", "Version P1"]
