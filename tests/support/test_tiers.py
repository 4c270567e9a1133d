import pytest

from tests.support.browser import open_page


def test_a_browser_is_refused_outside_the_system_tier(tmp_path):
    with pytest.raises(pytest.fail.Exception, match=r"Add @pytest\.mark\.system"), open_page(tmp_path):
        pass


def test_a_fixture_that_trains_moves_its_test_out_of_the_unit_tier(trained, request):
    assert request.node.get_closest_marker("integration")
