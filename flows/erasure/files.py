"""Walks every file that Spillover stores, and drafts those that name the party anew, by their format.

A file keeps its name, its rows keep their order and a party keeps its key. So whatever refers to a file still
finds it, and whatever is computed from it comes out as it did.
"""

import os
import shutil
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from spillover.core import erased, staged
from spillover.core.checksums import SUFFIX, checksum_file, seal, verified
from spillover.core.files import PARTIAL, checksum
from spillover.core.ledger import LEDGER
from spillover.core.ledger_copies import LedgerCopies
from spillover.core.project import Project
from spillover.core.pseudonyms import Pseudonyms, alone, is_unmistakable, party_fields, stands_out
from spillover.core.staged import Staged
from spillover.data.parties import id_columns
from spillover.data.pseudonymising import changed_columns, holds_text
from spillover.data.storage import months as month_files
from spillover.features.store import parquet as feature_files
from spillover.flows.erasure import texts
from spillover.flows.erasure.databases import is_sqlite
from spillover.flows.runtime.environment import log_file
from spillover.serving.decision_log.decisions import DECISIONS

# In the state folder: what is made again when it is next needed, and so is dropped.
CACHES = ["book/receipt", "features/latest", "features/generations/*/online", "derived"]
DAMAGE = "Run `spillover repair`. If that cannot mend it, delete it. Then erase again."
# Writes a file's new content to a path.
Writer = Callable[[Path], object]


def own_folders(project: Project) -> list[Path]:
    return [project.state, project.reports, project.root / "gx" / "uncommitted" / "validations"]


def walk(folder: Path, skip: Callable[[Path], bool]) -> Iterator[Path]:
    """The files under it. Links lead out of it, and are not followed."""
    for path in sorted(folder.glob("*")):
        if not path.is_symlink() and not skip(path):
            yield from walk(path, skip) if path.is_dir() else [path] * path.is_file()


class StoredFiles:
    def __init__(self, project: Project, names: Pseudonyms, months: dict[Path, str]) -> None:
        self.project, self.names, self._months = project, names, months
        self.caches = [path for pattern in CACHES for path in project.state.glob(pattern)]
        # What `draft` finds. Databases are rewritten in place.
        self.changed: list[Path] = []
        self.databases: list[Path] = []
        # Those in which an id stays: their format is unknown, or it may mean something else there.
        self.left: list[Path] = []
        self._doubtful = [name for name in names.names if not is_unmistakable(name)]

    def draft(self, change: Staged | None, spared: Collection[Path]) -> None:
        """Without `change`, nothing is written. `spared` are the lender's own files."""
        drafts: dict[object, Path | None] = {}
        for path in self._files(spared):
            if is_sqlite(path):
                self.databases.append(path)
                continue
            twin, target = self._identity(path), self._renamed(path)
            if twin not in drafts:
                write, drafts[twin] = self._writer(verified(path, DAMAGE)), None
            else:
                write = partial(_link, first) if (first := drafts[twin]) else None
            if not write and target == path:
                continue
            self.changed.append(path)
            draft = drafts[twin] = change.draft(target) if change else path
            if change:
                (write or partial(shutil.copyfile, path))(draft)
                shutil.copymode(path, draft)
                if checksum_file(path).exists():
                    seal(draft.parent)
                change.dropped += [path, checksum_file(path)] * (target != path)
        if change:
            change.dropped += self.caches

    def note_doubt(self, path: Path, words: Callable[[], str]) -> None:
        if self._doubtful and alone(self._doubtful).search(words()):
            self.left.append(path)

    def _files(self, spared: Collection[Path]) -> Iterator[Path]:
        state = self.project.state
        # `erasing` sees to these.
        apart = {state / name for name in (erased.FILE, staged.FOLDER, "scratch")}
        apart |= {LedgerCopies(self.project).path(0).parent, *state.glob(f"{log_file(self.project).name}*")}
        apart |= {LEDGER.path(self.project), DECISIONS.path(self.project), *self.caches, *spared}

        def skip(path: Path) -> bool:
            ours = path.name.endswith((SUFFIX, ".lock", ".db-wal", ".db-shm", ".db-journal"))
            return ours or path in apart or path.name.startswith(PARTIAL) or path == state / "lock"

        for folder in own_folders(self.project):
            yield from walk(folder, skip)

    def _identity(self, path: Path) -> object:
        """Feature versions share most months' files, by links or, in a copy of the project, by content."""
        if not (path.suffix == ".parquet" and path.is_relative_to(self.project.state / "features")):
            return path
        return found.st_ino if (found := path.stat()).st_nlink > 1 else checksum(path)

    def _renamed(self, path: Path) -> Path:
        """Only a report is ever named after a party."""
        is_report = path.is_relative_to(self.project.reports)
        return path.with_name(self.names.in_sentence(path.stem) + path.suffix) if is_report else path

    def _writer(self, path: Path) -> Writer | None:
        """None for a file that stays as it is."""
        if path.suffix == ".parquet":
            return self._parquet(path)
        content = path.read_bytes()
        if rewrite := texts.REWRITERS.get(path.suffix):
            now = rewrite(before := texts.decoded(content), self.names)
            if rewrite is texts.in_page:
                self.note_doubt(self._renamed(path), partial(texts.readable, now))
            elif path.suffix == ".json" and path.parent == self.project.reports:
                # A stress test's record has the sentences of its page.
                self.note_doubt(self._renamed(path), now.__str__)
            return None if now == before else lambda draft: draft.write_bytes(texts.encoded(now))
        if any(name.encode() in content for name in filter(stands_out, self.names.names)):
            self.left.append(path)
        return None

    def _parquet(self, path: Path) -> Writer | None:
        with pq.ParquetFile(path) as file:
            schema, groups = file.schema_arrow, file.metadata
            # A snapshot's column of parties is `id`.
            parties = (
                id_columns(self._months[path])
                if path in self._months
                else {*party_fields(schema.names), "id"}
            )
            words = file.read([field.name for field in schema if holds_text(field.type)])
            if not (changed := changed_columns(words, self.names, parties)):
                return None
            group_rows = groups.row_group(0).num_rows if groups.num_row_groups > 1 else None

        def write(draft: Path) -> None:
            with pq.ParquetFile(path) as file:
                rows = file.read()
            columns = [changed.get(name, rows[name]) for name in schema.names]
            self._write_parquet(path, pa.table(columns, schema=schema).combine_chunks(), draft, group_rows)

        return write

    def _write_parquet(self, path: Path, rows: pa.Table, draft: Path, group_rows: int | None) -> None:
        """As its store would, so that `repair` can still make the very same file."""
        store = path.relative_to(self.project.root).parts[1]
        if store == "book":
            month_files.write(draft, rows)
        elif store == "features":
            feature_files.write(rows, draft)
        else:
            rows = rows.sort_by("firm_id") if store == "ratings" and "firm_id" in rows.column_names else rows
            pq.write_table(rows, draft, group_rows, compression="zstd")


def _link(first: Path, draft: Path) -> None:
    for source, target in ((first, draft), (checksum_file(first), checksum_file(draft))):
        with suppress(FileNotFoundError):
            try:
                os.link(source, target)
            except OSError:
                # Some network drives have no hard links.
                shutil.copyfile(source, target)
