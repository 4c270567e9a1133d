from spillover.monitoring import months
from tests.support.pages import page_text
from tests.support.workbench import drawn, open_screen


def test_a_month_shows_its_expected_figures_vintages_and_back_tests_as_its_report_does(demo):
    first, last = months.stored(demo)
    with open_screen(demo, "/performance", "viewer") as page:
        assert f"{last['estimates'][-1]['default_rate']['expected']:.2%}" in page.inner_text(".tiles")
        assert last["vintages"][-1]["cohort"] in page.text_content("#vintages svg")
        assert f"{last['checks']['cohorts']['portfolio']['mean_pd']:.2%}" in page.inner_text("#backtests")
        assert "What this estimate cannot see" in page.inner_text("#expected")

        with page.expect_navigation():
            page.get_by_label("Month").first.select_option(first["name"])
        expected = f"{first['estimates'][-1]['default_rate']['expected']:.2%}"
        assert expected in drawn(page).inner_text(".tiles")
        assert f"imply a default rate of {expected}" in page_text(
            demo.reports / f"monitor-{first['name']}.html"
        )

        with page.expect_navigation():
            page.locator(".tabs").get_by_text("Portfolio").click()
        assert "spillover monitor --portfolio" in page.inner_text("main")
