"""`missing` names the codes for no value, for a whole table or for single columns."""

import re

import pandas as pd
import pytest

from spillover.core.errors import InputError

LOANS = """firm_id,Approved,default,Cover Ratio,units,arrears,region,secured
9,2020-01-05,0,999,9,9,9,9
2,2020-01-06,1,12,2,999,North,1
3,2020-01-07,9,9,-1,-1,South,0
"""
NAMES = 'columns = { date = "Approved" }\n'


def cells(rows, column):
    return [None if pd.isna(cell) else cell for cell in rows[column]]


def test_a_code_means_no_value_only_in_its_own_column(folder):
    codes = '"Cover Ratio" = [999], units = 9, region = [9], secured = [9], default = [9], "*" = [-1]'
    book = folder.read({"applications": LOANS}, applications=NAMES + f"missing = {{ {codes} }}")
    rows = book.tables["applications"]
    assert cells(rows, "firm_id") == ["9", "2", "3"]
    assert cells(rows, "cover_ratio") == [None, 12, 9]
    assert cells(rows, "units") == [None, 2, None]
    assert cells(rows, "arrears") == [9, 999, None]
    assert cells(rows, "region") == [None, "North", "South"]
    assert cells(rows, "default") == [0, 1, None]
    assert book.schema.of("applications").yes_no == ["secured"]


def test_a_misspelt_column_stops_the_run(folder):
    with pytest.raises(InputError, match=r"`missing` lists a column(?s:.*)Did you mean `units`"):
        folder.read({"applications": LOANS}, applications=NAMES + "missing = { unit = [9], default = [9] }")


def test_the_suggested_setting_keeps_the_words_that_were_listed(folder):
    text = LOANS.replace(",12,", ",unknown,").replace("-07,9", "-07,0")
    with pytest.raises(InputError) as stop:
        folder.read({"applications": text}, applications=NAMES + "missing = [999]")
    suggested = re.search("`(missing = .*?)`", str(stop.value))[1]
    rows = folder.read({"applications": text}, applications=NAMES + suggested).tables["applications"]
    assert cells(rows, "cover_ratio") == [None, None, 9]
    assert cells(rows, "arrears") == [9, None, -1]
