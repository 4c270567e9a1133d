"""Persons and firms that are numbered separately must not be taken for each other."""

import numpy as np
import pandas as pd
import pytest

from tests.data.lender import FIRMS, tables

SHUFFLED = np.random.default_rng(0).permutation(FIRMS)
STRANGERS = np.array([f"{number:04}" for number in range(151, 301)])
# Each is the relation, its sources and its targets.
CLASHES = {
    "as many persons as firms": ("owner", SHUFFLED, FIRMS),
    "more persons than firms": ("Shareholder", [*SHUFFLED, *STRANGERS], [*FIRMS, *FIRMS]),
    "fewer persons than firms": ("director", FIRMS[:40], SHUFFLED[:40]),
    "the person is the target": ("owned_by", [*FIRMS, *FIRMS], [*SHUFFLED, *STRANGERS]),
}
SOUND = {
    "persons with a prefix": ("owner", [f"P{number}" for number in SHUFFLED], FIRMS),
    "one series for both, and some firms own others": ("owner", [*STRANGERS[:120], *SHUFFLED[:30]], FIRMS),
    "holding companies numbered first": ("owner", np.resize(FIRMS[:30], 120), FIRMS[30:]),
    "suppliers": ("supplier", SHUFFLED, FIRMS),
}


def findings(folder, relation, sources, targets, settings=""):
    links = pd.DataFrame({"source_id": sources, "target_id": targets, "relation": relation})
    return folder.findings(tables() | {"links": links}, links=f"static = true\n{settings}")


@pytest.mark.parametrize("case", CLASHES)
def test_clashing_numbers_stop_the_run(folder, case):
    assert findings(folder, *CLASHES[case]) == {"ids_clash": True}


@pytest.mark.parametrize("case", SOUND)
def test_firms_may_be_tied_to_firms(folder, case):
    assert findings(folder, *SOUND[case]) == {}


def test_the_lender_may_know_better(folder):
    assert findings(folder, "owner", SHUFFLED, FIRMS, 'accept = "ids_clash:owner"') == {"ids_clash": False}
