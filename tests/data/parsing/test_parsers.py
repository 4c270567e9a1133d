import math
from datetime import date, timedelta
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spillover.core.contracts import column_name
from spillover.core.settings.table import TableSettings
from spillover.data.parsing import dates, numbers
from spillover.data.parsing.text import parse_text, read_text

PLAIN = TableSettings(path="x")
MONEY = st.decimals(-(10**12), 10**12, places=2)
DAYS = st.dates(date(1950, 1, 1), date(2049, 12, 31))
FIGURES = st.text("0123456789.,-+()%$ e'", max_size=9) | st.sampled_from(
    ["nan", "inf", "N/A", "1e999", "0x10"]
)


def column(cells):
    return pa.array(cells, pa.large_string())


@given(MONEY, st.sampled_from(".,"), st.sampled_from(["", "other", " ", "\xa0", "'"]), st.data())
def test_money_is_read_exactly_however_it_is_dressed(amount, mark, gap, data):
    gap = {".": ",", ",": "."}[mark] if gap == "other" else gap
    digits = f"{abs(amount):,.2f}".translate({ord(","): gap, ord("."): mark})
    dressed = data.draw(st.sampled_from(["{}", "${} ", "{} €", "EUR {}", " £{}"])).format(digits)
    negative = data.draw(st.sampled_from(["-{}", "({})", "−{}", "{}-"]))
    cell = negative.format(dressed) if amount < 0 else dressed
    assert numbers.parse_number(cell, mark) == float(amount)
    assert numbers.decimal_mark(column([cell])) == mark


@given(st.decimals(-1000, 1000, places=3))
def test_a_percentage_equals_the_fraction_written_out(percent):
    assert numbers.parse_number(f"{percent}%") == float(percent / Decimal(100))


@given(st.floats(-1e30, 1e30))
def test_any_float_survives_its_own_spelling(value):
    assert numbers.parse_number(repr(value)) == value


@given(st.lists(FIGURES | st.text(max_size=6), max_size=4), st.sampled_from(".,"))
def test_a_column_of_numbers_is_read_as_its_cells_are_alone(cells, mark):
    alone = [numbers.parse_number(cell, mark) for cell in cells]
    np.testing.assert_array_equal(numbers.read_numbers(column(cells), mark), alone)


@given(FIGURES)
def test_a_cell_that_proves_a_decimal_mark_has_no_other_reading(cell):
    dot, comma = (numbers.parse_number(cell, mark) for mark in ".,")
    if math.isfinite(dot) and math.isfinite(comma) and dot != comma:
        assert numbers.decimal_mark(column([cell])) is None


@pytest.mark.parametrize(
    "cell", ["1,2,3", "12,34.5", "1.2.3", "(-5)", "--5", "12²", "5k", "1 2", "inf", "1e31", "$"]
)
def test_what_is_nearly_a_number_is_none(cell):
    assert numbers.parse_number(cell) == numbers.UNREADABLE


@given(
    DAYS,
    st.sampled_from(
        [
            *("%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d.%m.%Y", "%d-%b-%y", "%d %B %Y", "%b %d, %Y", "%d%b%Y"),
            *("%A, %d %B %Y", "%Y年%m月%d日", "%Y-%m-%dT23:59:59-08:00", "%Y-%m-%d 00:10:00.5 UTC"),
        ]
    ),
    st.sampled_from([dates.DAY_FIRST, dates.MONTH_FIRST]),
)
def test_an_unambiguous_day_is_read_in_either_order(day, layout, order):
    cell = day.strftime(layout)
    assert dates.parse_date(cell, order) == day
    assert dates.read_dates(column([cell]), order, PLAIN)[0] == np.datetime64(day)


@given(DAYS, st.sampled_from([dates.DAY_FIRST, dates.MONTH_FIRST]), st.sampled_from(["", " 1:05 PM"]))
def test_only_a_day_after_the_twelfth_proves_the_order(day, order, time):
    cell = day.strftime(order) + time
    assert dates.parse_date(cell, order) == day
    assert dates.day_order(column([cell]), PLAIN) == (order if day.day > 12 else None)


@given(DAYS)
def test_an_excel_serial_is_its_day(day):
    assert dates.parse_date(f"{(day - date(1899, 12, 30)).days}.75") == day


@given(DAYS, st.integers(-11, 12))
def test_with_a_time_zone_an_instant_has_one_day(day, offset):
    local = day + timedelta(days=(22 + offset) // 24)
    cell = f"{local}T{(22 + offset) % 24:02}:00:00{offset:+03}:00"
    assert dates.parse_date(cell, settings=TableSettings(path="x", timezone="UTC")) == day


@given(st.text(max_size=12) | st.text("0123456789-/.: TMar", max_size=14))
def test_no_text_breaks_the_date_parser(cell):
    assert isinstance(dates.parse_date(cell), date | None)


@pytest.mark.parametrize("cell", ["2021-02-30", "13/13/2021", "202113", "2021", "4 Marz 2021", "2021-03-0"])
def test_what_is_nearly_a_date_is_none(cell):
    assert dates.parse_date(cell) == dates.UNREADABLE


@pytest.mark.parametrize(
    "cell", ["Feb-2020", "202002", "2020-02", "02/2020", "FEB2020", "February 2020", "Feb-20", "2020M02"]
)
def test_a_month_stands_for_its_last_day_or_its_first(cell):
    assert dates.parse_date(cell) == date(2020, 2, 29)
    assert dates.parse_date(cell, month_start=True) == date(2020, 2, 1)


def test_a_format_tells_six_digits_of_a_day_from_a_month():
    day, month = (TableSettings(path="x", date_format=form) for form in ("%y%m%d", "%m%Y"))
    assert dates.parse_date("201109", settings=day) == date(2020, 11, 9)
    assert dates.parse_date("092011", settings=month) == date(2011, 9, 30)


@given(st.lists(st.text(max_size=6) | FIGURES | st.sampled_from(["NULL", "Na", "007", "7.0"]), max_size=4))
def test_a_column_of_text_is_read_as_its_cells_are_alone(cells):
    assert read_text(column(cells)).to_pylist() == [parse_text(cell) for cell in cells]


@given(st.integers(0, 2**53 - 1))
def test_an_id_is_the_same_text_in_every_type(number):
    spellings = [
        pa.array([number]),
        pa.array([float(number)]),
        column([f" {number}.0"]),
        column([f'="{number}"']),
    ]
    assert {read_text(cells)[0].as_py() for cells in spellings} == {str(number)}
    assert parse_text(f"00{number}") == f"00{number}"


@given(
    st.lists(st.text("abcxyzäßя019", min_size=1), min_size=1), st.sampled_from([" ", "_", "  ", "\xa0", "\n"])
)
def test_a_header_has_one_name_whatever_its_case_and_spaces(words, gap):
    name = column_name("_".join(words))
    assert column_name(f" {gap.join(words).upper()} ") == name == column_name(name)
