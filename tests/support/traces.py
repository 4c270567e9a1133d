"""Searches everything in a project for an id, decoded. It knows no store, so it also finds one added later."""

import base64
import gzip
import io
import re
import zipfile

import pyarrow.parquet as pq


def traces(project, *ids):
    """The files of Spillover's that have one of these ids in their name or their content."""
    folders = (path for path in project.root.iterdir() if path.is_dir())
    files = [path for folder in folders for path in folder.rglob("*") if path.is_file()]
    wanted = [name.encode(encoding) for name in ids for encoding in ("utf-8", "utf-32-le")]
    found = {}
    for path in files:
        # A second reader would end this process's locks on a database that a test has open.
        if (key := path.stat().st_ino) not in found and not path.name.endswith("-shm"):
            found[key] = any(name in content for content in _decoded(path.read_bytes()) for name in wanted)
    named = (
        path for path in files if found.get(path.stat().st_ino) or any(name in path.name for name in ids)
    )
    return sorted(str(path.relative_to(project.root)) for path in named)


def _decoded(content):
    yield content
    if content.startswith(b"PAR1"):
        for column in pq.ParquetFile(io.BytesIO(content)).read().columns:
            for chunk in column.chunks:
                buffers = getattr(chunk, "dictionary", chunk).buffers()
                yield from (buffer.to_pybytes() for buffer in buffers if buffer)
    elif content.startswith(b"PK\3\4"):
        archive = zipfile.ZipFile(io.BytesIO(content))
        for name in archive.namelist():
            yield from _decoded(archive.read(name))
    elif content.startswith(b"\x1f\x8b\x08"):
        yield from _decoded(gzip.decompress(content))
    else:
        for text in re.findall(rb'(?:base64,|")([A-Za-z0-9+/]{64,})', content):
            yield from _decoded(
                base64.b64decode(text[: len(text) // 4 * 4] if len(text) % 4 == 1 else text + b"==")
            )
