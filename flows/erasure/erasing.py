"""The steps of an erasure. Each leaves a project that works, and is safe to repeat."""

import sqlite3
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

from spillover.core import log_file as logs
from spillover.core.erased import ERASE, FILE, Erased
from spillover.core.errors import InputError
from spillover.core.files import PARTIAL, atomic, remove
from spillover.core.ledger import Entry, Ledger
from spillover.core.people import signed
from spillover.core.progress import step
from spillover.core.project import Project
from spillover.core.pseudonyms import Pseudonyms
from spillover.core.scratch import sweep
from spillover.core.staged import staging
from spillover.data.pseudonymising import require_register
from spillover.features.keys import text_keys
from spillover.features.store import locations
from spillover.features.store.feature_version import FeatureVersion
from spillover.flows.erasure import databases, models, outside, texts
from spillover.flows.erasure.files import StoredFiles
from spillover.flows.erasure.party import Party, book_months, find_party
from spillover.flows.runtime.environment import log_file
from spillover.flows.steps import services


def erase(project: Project, given: str, by: str, dry_run: bool = False) -> dict[str, Any]:
    """Replace a party's id and aliases with pseudonyms in all that the project stores."""
    given, by = given.strip(), signed(by)
    if not given or not given.isprintable():
        raise InputError("Give the party's id, as your files have it.")
    with project.lock():
        require_register(project)
        register, months = Erased.of(project.state) or Erased(), book_months(project)
        party = find_party(given, register, months)
        names, files = party.names, StoredFiles(project, party.names, months)
        is_known = bool(party.months) or party.pseudonym in register.keys
        if dry_run or not is_known:
            with step("Searching the stored files"):
                files.draft(None, outside.delivered_files(project))
                rows = _in_databases(project, files, dry_run=True)
            if not (is_known or names.met_a_party):
                raise InputError(
                    f"Nothing that Spillover stores has a party `{given}`, so nothing was changed. "
                    "Give the id as your files have it, with its case and any leading zeros."
                )
        if not dry_run:
            files = StoredFiles(project, names, months)
            rows = _rewrite(project, party, register, files)
            _record(project, party, names.in_sentence(by), len(files.changed), sum(rows.values()))
        return {
            "dry_run": dry_run,
            "pseudonym": None if dry_run else party.pseudonym,
            "ids": sorted(names.names),
            "files": dict(Counter(_store_of(project, path) for path in files.changed)),
            "rows": {name: count for name, count in rows.items() if count},
            "left": [_shown(project, path) for path in files.left],
            "sources": outside.sources(project, party),
            "your_files": [_shown(project, path) for path in outside.your_files(project, names)],
            "beyond_reach": outside.beyond_reach(project),
        }


def _rewrite(project: Project, party: Party, register: Erased, files: StoredFiles) -> dict[str, int]:
    """The books go last. Only they know the party's aliases, which a second try would need."""
    from spillover.features.store.publishing import publish

    names = party.names.names
    new = dict(zip(names.values(), text_keys(list(names)).tolist(), strict=True))
    pending = {*register.pending, *(new.keys() - register.keys.keys())}
    spared = {*register.spared, *register.pseudonyms(party.spared).values()}
    register = replace(register, keys=register.keys | new, pending=sorted(pending), spared=sorted(spared))
    services.check(project, "redis")
    models.fetch(project)
    sweep(project)
    for remains in [*project.state.rglob(f"{PARTIAL}*"), *project.reports.rglob(f"{PARTIAL}*")]:
        remove(remains)
    with staging(project.state) as change:
        with step("Rewriting the stored files"):
            files.draft(change, outside.delivered_files(project))
        checksums = register.checksums | models.new_checksums(project, change.drafts)
        done = replace(register, pending=sorted(pending - new.keys()), checksums=checksums)
        done.save(change.draft(project.state / FILE))
        # From here on the endpoint logs the pseudonyms.
        register.save(project.state / FILE)
        with step("Rewriting the databases"):
            rows = _in_databases(project, files, dry_run=False)
    locations.free(project, ())
    if current := Ledger(project).state().generation:
        with step("Loading Feast's online store"):
            publish(project, FeatureVersion.open(project, current))
    models.upload(project)
    return rows


def _in_databases(project: Project, files: StoredFiles, dry_run: bool) -> dict[str, int]:
    """Whatever is written to while the project runs, and so cannot be drafted. Gives the rows that change in each."""
    names = files.names
    rows = {
        "the decision log": databases.in_decision_log(project, names, dry_run),
        "the audit trail": databases.in_ledger(project, names, dry_run),
        "the log file": _in_log_files(project, files, names, dry_run),
    }
    for path in files.databases:
        try:
            rows[path.name] = databases.in_sqlite(path, names, dry_run)
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorname.startswith(("SQLITE_BUSY", "SQLITE_FULL", "SQLITE_IOERR")):
                raise
            # One that was set aside as damaged, or a copy of an append-only one.
            files.left.append(path)
    return rows


def _in_log_files(project: Project, files: StoredFiles, names: Pseudonyms, dry_run: bool) -> int:
    changed = 0
    with logs.held(log := log_file(project)):
        for path in sorted(log.parent.glob(f"{log.name}*")):
            now = texts.in_plain(before := texts.decoded(path.read_bytes()), names)
            files.note_doubt(path, now.__str__)
            changed += sum(map(str.__ne__, before.split("\n"), now.split("\n")))
            if now != before and not dry_run:
                with atomic(path) as partial:
                    partial.write_bytes(texts.encoded(now))
    return changed


def _record(project: Project, party: Party, by: str, files: int, rows: int) -> None:
    """The new state makes a running server load its features and models again."""
    details = {"pseudonym": party.pseudonym, "ids": len(party.names.names), "files": files, "rows": rows}
    Ledger(project).commit(
        lambda state: [Entry(ERASE, by, replace(state, erasures=state.erasures + 1), details)]
    )


def _store_of(project: Project, path: Path) -> str:
    parts = path.relative_to(project.root).parts
    return "/".join(parts[: 2 if path.is_relative_to(project.state) else 1])


def _shown(project: Project, path: Path) -> str:
    return str(path.relative_to(project.root))
