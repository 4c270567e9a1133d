"""The roles, over every screen at once, so that a new screen is covered too."""

import html
import re
from urllib.parse import parse_qs, urlsplit

import pandas as pd
import pytest

from spillover.workbench.app import application
from tests.support.workbench import client

pytestmark = pytest.mark.system


def kind(address):
    """Addresses that differ only in their values, or in a month or version, show the same screen."""
    parts = urlsplit(address)
    return re.sub(r"\d", "", parts.path), *sorted(parse_qs(parts.query))


def crawl(web):
    """Follows one link of each kind from the Overview. Gives each address's answer."""
    waiting, found = ["/"], {}
    for address in waiting:
        if kind(address) not in map(kind, found):
            found[address] = answer = web.get(address)
            waiting += map(html.unescape, re.findall(r'href="(/[^"#]*)', answer.text))
    return found


@pytest.mark.parametrize("role", ["viewer", "analyst"])
def test_every_link_opens_and_only_an_analyst_meets_a_firm(demo, role):
    firms = set(pd.read_csv(demo.root / "applications.csv")["firm_id"])
    pages = crawl(client(demo, role))
    assert len(pages) > 12 and not [address for address, page in pages.items() if page.status_code != 200]
    naming = [address for address, page in pages.items() if firms & set(re.findall(r"\w+", page.text))]
    assert bool(naming) == (role == "analyst"), naming


def test_a_viewer_can_send_no_form(demo):
    forms = [path for path, methods in application(demo, {}).openapi()["paths"].items() if "post" in methods]
    viewer = client(demo, "viewer")
    assert len(forms) > 5 and {viewer.post(path).status_code for path in forms} == {403}
