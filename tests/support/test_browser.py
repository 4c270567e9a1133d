import pytest

from tests.support.browser import open_page


@pytest.mark.system
def test_a_console_error_fails_the_page(tmp_path):
    path = tmp_path / "page.html"
    path.write_text("<h1>Hello</h1><script>console.error('broken')</script>")
    with pytest.raises(AssertionError, match="console error: broken"), open_page(path) as page:
        assert page.inner_text("h1") == "Hello"
