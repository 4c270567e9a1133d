"""The sample weight and the benchmark at intake."""

import numpy as np
import pytest

from spillover.core.errors import InputError
from tests.data.lender import tables

BENCHMARK = '[benchmark]\ncolumn = "{}"\nhigher_is = "safer"'


def weighted(name, *others):
    book = tables(*others)
    book["applications"][name] = np.where(book["applications"]["default_date"].isna(), 5.0, 1.0)
    return book


def test_neither_is_a_feature_of_any_table_and_sample_weight_needs_no_setting(folder):
    book = weighted("Sample Weight", "firms")
    book["applications"]["leverage"] = np.linspace(0, 1, len(book["applications"]))
    read = folder.read(book, applications='ignore = ["leverage"]', target=BENCHMARK.format("Leverage"))
    own = read.schema.of("applications")
    assert (own.weight, own.benchmark) == ("sample_weight", "leverage")
    assert {own.weight, own.benchmark} <= set(read.applications) - set(own.features)
    assert not read.schema.of("firms").features


def test_an_undeclared_weight_is_not_called_a_leak(folder):
    with pytest.raises(InputError, match=r'set `weight = "factor"` under \[target\]'):
        folder.read(weighted("factor"))


def test_blank_zero_and_negative_weights_stop_the_run(folder):
    book = weighted("factor")
    book["applications"].loc[:2, "factor"] = [np.nan, 0, -1]
    with pytest.raises(InputError, match=r"(?s)no sample weight, in 1 row.*zero or less, in 2 rows"):
        folder.read(book, target='weight = "factor"')


def test_a_misspelt_or_twice_used_column_stops_the_run(folder):
    with pytest.raises(InputError, match=r"(?s)another use too.*Did you mean `margin`"):
        folder.read(
            weighted("factor"),
            applications='protected = ["factor"]',
            target='weight = "factor"\n' + BENCHMARK.format("margn"),
        )
