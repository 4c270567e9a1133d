"""Picks a file's reader. What is no other format is delimited text, whatever its ending."""

import re
import shutil
import tempfile
import weakref
import zipfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from spillover.data.sources.archives import gunzip, unzip
from spillover.data.sources.base import Request, Source, reading
from spillover.data.sources.delimited import open_delimited
from spillover.data.sources.parquet import open_parquet
from spillover.data.sources.sas import open_sas
from spillover.data.sources.workbooks import open_xls, open_xlsx

# How each format begins. Endings mislead: many a system's `.xls` is text, and Spark's files may have none.
SIGNATURES = {
    "gzip": rb"\x1f\x8b",
    "zip": rb"PK(\x03\x04|\x05\x06)",
    "parquet": rb"PAR1\x15",
    "xls": rb"\xd0\xcf\x11\xe0",
    "sas": rb"\x00{12}\xc2\xea\x81\x60",
    "other": rb"%PDF-|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a|ORC\x00|Obj\x01|SQLite format|<stata_dta>"
    rb"|\$FL[23]@|(?i:(\xef\xbb\xbf)?\s*(<(\?xml|!doctype|html|table)|\[?\s*\{\s*\x22))",
}
# A file with one of these endings and no signature is damaged, which its reader explains.
ENDINGS = {".parquet": "parquet", ".pq": "parquet", ".xlsx": "xlsx", ".xlsm": "xlsx", ".sas7bdat": "sas"}
UNPACKERS = {"gzip": gunzip, "zip": unzip}
READERS: dict[str, Callable[[Request], Source]] = {
    "text": open_delimited,
    "parquet": open_parquet,
    "xlsx": open_xlsx,
    "xls": open_xls,
    "sas": open_sas,
}


def open_source(request: Request) -> Source:
    unpack = UNPACKERS.get(form := format_of(request))
    if unpack is None:
        return _open(request, form)
    folder = Path(tempfile.mkdtemp(prefix="spillover-unpacked-", dir=request.scratch))
    try:
        unpacked = replace(request, path=unpack(request, folder))
        source = _open(unpacked, format_of(unpacked))
    except BaseException:
        shutil.rmtree(folder)
        raise
    # The reader's batches hold on to the request, so the copy lasts just as long as anything can read it.
    weakref.finalize(unpacked, shutil.rmtree, folder, ignore_errors=True)
    return source


def format_of(request: Request) -> str:
    with reading(request, (), "a table"), request.path.open("rb") as file:
        start = file.read(64)
        form = next((form for form, signature in SIGNATURES.items() if re.match(signature, start)), None)
        if form == "zip":
            with suppress(zipfile.BadZipFile), zipfile.ZipFile(file) as archive:
                if "xl/workbook.xml" in archive.namelist():
                    return "xlsx"
            return "xlsx" if ENDINGS.get(request.path.suffix.lower()) == "xlsx" else "zip"
    return form or ENDINGS.get(request.path.suffix.lower(), "text")


def _open(request: Request, form: str) -> Source:
    if form not in READERS:
        raise request.refusal(
            "it is not delimited text, Parquet, a workbook or a SAS data set, plain or packed once with gzip or zip. "
            "Save it as one of these. A `query` can read JSON with read_json."
        )
    return READERS[form](request)
