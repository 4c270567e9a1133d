"""Reads a static page without a browser."""

import re
from pathlib import Path

from markupsafe import Markup


def page_text(path):
    """What the page's body says, with each run of white space as one space."""
    return Markup(Path(path).read_text().partition("<body")[2].partition(">")[2]).striptags()


def page_rows(path):
    """The cells of the page's table rows, by each row's first cell."""
    rows = (
        [Markup(cell).striptags() for cell in re.findall(r"<t[hd]\b.*?</t[hd]>", row, re.DOTALL)]
        for row in re.findall(r"<tr\b.*?</tr>", Path(path).read_text(), re.DOTALL)
    )
    return {cells[0]: cells[1:] for cells in rows}
