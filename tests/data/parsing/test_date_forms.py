"""Dates as databases and statistics programs store them: counts of days, and instants in another zone."""

import re
from datetime import date

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from spillover.core.errors import InputError
from spillover.core.settings.table import TableSettings
from spillover.data.parsing.dates import DAY_FIRST, parse_date, read_dates
from tests.data.lender import tables
from tests.support.books import read_book

DAYS = pd.Series(pd.date_range("2020-01-01", periods=40, freq="9D"))


def read(folder, cells, ending="csv", settings=""):
    rows, path = pd.DataFrame({"date": cells, "default": 0}), folder.root / f"loans.{ending}"
    (rows.to_csv if ending == "csv" else rows.to_parquet)(path, index=False)
    return read_book(folder.settle({"applications": path.name}, applications=settings)).applications["date"]


@pytest.mark.parametrize(("origin", "ending"), [("1960-01-01", "csv"), ("1970-01-01", "parquet")])
def test_days_counted_from_another_origin_need_it_named(folder, origin, ending):
    counts = (DAYS - pd.Timestamp(origin)).dt.days
    with pytest.raises(InputError, match=rf"`date_origin = {origin}` for [^;]*is 2020-01-01"):
        read(folder, counts, ending)
    assert read(folder, counts, ending, f"date_origin = {origin}").equals(DAYS)


def test_a_year_and_its_day_need_a_format(folder):
    with pytest.raises(InputError, match='`date_format = "%y%j"`'):
        read(folder, DAYS.dt.strftime("%y%j"))
    assert read(folder, DAYS.dt.strftime("%y%j"), settings='date_format = "%y%j"').equals(DAYS)


def test_excels_serials_need_no_setting_though_some_are_old(folder):
    days = DAYS.mask(DAYS.index == 0, pd.Timestamp("1975-06-01"))
    assert read(folder, (days - pd.Timestamp("1899-12-30")).dt.days).equals(days)


def midnights(zone, stored_in="UTC"):
    return DAYS.dt.tz_localize(zone).dt.tz_convert(stored_in)


SHIFTED = {
    "Madrid in Parquet": (midnights("Europe/Madrid"), "parquet"),
    "London, off only in summer": (midnights("Europe/London"), "csv"),
    "Kathmandu as text": (midnights("Asia/Kathmandu").dt.strftime("%d/%m/%Y %I:%M %p UTC"), "csv"),
    "Auckland with no offset": (midnights("Pacific/Auckland").dt.tz_localize(None), "parquet"),
    "Kolkata with no offset": (midnights("Asia/Kolkata").dt.tz_localize(None), "csv"),
    "UTC shown in New York": (midnights("UTC", "America/New_York"), "csv"),
    "New York shown in Los Angeles": (midnights("America/New_York", "America/Los_Angeles"), "parquet"),
}


@pytest.mark.parametrize("case", SHIFTED)
def test_midnights_of_another_zone_stop_with_the_settings_that_give_their_days(folder, case):
    with pytest.raises(InputError, match="shifted_midnights") as stop:
        read(folder, *SHIFTED[case])
    suggested = "\n".join(re.findall(r'`(\w*timezone = ".*?")`', str(stop.value)))
    assert read(folder, *SHIFTED[case], suggested).equals(DAYS)


def test_a_time_zone_does_not_move_plain_days_that_were_stored_as_utc(folder):
    with pytest.raises(InputError, match='`timezone = "UTC"`'):
        read(folder, midnights("UTC"), "parquet", 'timezone = "America/New_York"')


@pytest.mark.parametrize(
    "cells",
    [
        midnights("America/Sao_Paulo"),
        midnights("Europe/Madrid", "Europe/Madrid"),
        DAYS + pd.Timedelta(hours=12),
        DAYS + pd.Timedelta("23:59:59"),
        DAYS.dt.tz_localize("UTC") + pd.to_timedelta(DAYS.index % 24, "h"),
    ],
    ids=["west of UTC", "in their own zone", "noon", "end of day", "any hour"],
)
def test_timestamps_that_show_their_day_pass(folder, cells):
    assert read(folder, cells).equals(DAYS)


def test_a_cell_has_one_day_as_text_and_as_a_timestamp():
    settings = TableSettings(path=".", timezone="Europe/Madrid", source_timezone="UTC")
    stamp = pd.Timestamp("2021-03-03 23:30")
    assert parse_date(str(stamp), settings=settings) == date(2021, 3, 4)
    assert read_dates(pa.array([stamp]), DAY_FIRST, settings).tolist() == [date(2021, 3, 4)]


def spark_file(folder, name, rows, column):
    """The first row has the last second of 9999 in this column, and the others are blank."""
    last = pa.array(["9999-12-31 23:59:59", *[None] * (len(rows) - 1)]).cast(pa.timestamp("us"))
    table = pa.Table.from_pandas(rows.drop(columns=column), preserve_index=False).append_column(column, last)
    pq.write_table(table, folder.root / name, use_deprecated_int96_timestamps=True, store_schema=False)


@pytest.mark.parametrize("zones", ["", 'timezone = "Asia/Tokyo"\nsource_timezone = "UTC"'])
def test_sparks_last_day_leaves_a_link_open(folder, zones):
    book = tables("links")
    folder.write(book)
    spark_file(folder, "links.parquet", book["links"], "end_date")
    project = folder.settle({"applications": "applications.csv", "links": "links.parquet"}, links=zones)
    assert read_book(project).tables["links"]["end_date"].isna().all()


def test_sparks_last_day_is_shown_as_it_is_and_can_be_listed_as_no_date(folder):
    spark_file(folder, "loans.parquet", tables()["applications"], "default_date")
    with pytest.raises(InputError, match="value = '9999-12-31") as stop:
        read_book(folder.settle({"applications": "loans.parquet"}))
    suggested = re.search("`(missing = .*?)`", str(stop.value))[1]
    book = read_book(folder.settle({"applications": "loans.parquet"}, applications=suggested))
    assert book.applications["default_date"].isna().all()
