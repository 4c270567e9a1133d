"""The project's `gx/` folder, laid out as a Great Expectations file context. Nothing here imports the library."""

import json
import re
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import cache, cached_property
from importlib import metadata, resources
from pathlib import Path

from filelock import FileLock

from spillover.core.contracts import CONTRACTS
from spillover.core.files import PARTIAL, digest, remove, write_text
from spillover.core.project import Project
from spillover.data.expectations.validation import Json

FOLDER = "gx"
# The name of our data source and of our runs, and the first part of our suites' names.
OURS = "spillover"
# The key in `meta` that marks an expectation as a rule of the contract.
RULE = "spillover_rule"
RESULTS_KEPT = 12
RUN_TIME = "%Y%m%dT%H%M%S.%fZ"
NOTES = (
    "Spillover's contract for the table {table}. Spillover writes this suite again when the table changes, "
    "so keep your own expectations in a suite whose name begins with the table's, such as {table}.limits."
)


@dataclass(frozen=True)
class Suite:
    """A file of the expectations store, as it was when it was read."""

    name: str
    path: Path
    text: bytes
    # The tables that it could be about.
    tables: Sequence[str]
    # Why the file could not be read.
    fault: str = ""

    @cached_property
    def stored(self) -> Json:
        """Raises ValueError unless it has the shape of a suite."""
        if self.fault:
            raise ValueError(self.fault)
        try:
            stored = json.loads(self.text)
        except ValueError as error:
            raise ValueError(f"it is not JSON ({error})") from None
        listed = stored.get("expectations") if isinstance(stored, dict) else None
        if not (isinstance(listed, list) and all(isinstance(entry, dict) for entry in listed)):
            raise ValueError("it has no list of `expectations`")
        return stored

    @property
    def size(self) -> int:
        try:
            return len(self.stored["expectations"])
        except ValueError:
            return 0

    @property
    def table(self) -> str | None:
        """The table that its name begins with."""
        name = self.name.removeprefix(f"{OURS}.").casefold()
        # Our suite of a feed outlives the feed's settings, until it is pruned.
        if self.name == f"{OURS}.{name}" and NOTES.format(table=name).encode() in self.text:
            return name
        fitting = (table for table in self.tables if re.match(rf"{table}(?![a-z0-9])", name))
        return max(fitting, key=len, default=None)

    @property
    def has_our_name(self) -> bool:
        return self.name == f"{OURS}.{self.table}"

    @property
    def is_ours(self) -> bool:
        """False once the lender has added to it, or left it unreadable by an edit."""
        if not self.has_our_name:
            return False
        try:
            return all(RULE in (entry.get("meta") or {}) for entry in self.stored["expectations"])
        except (ValueError, TypeError):
            # A power cut may leave a file empty.
            return not (self.text or self.fault)


@dataclass(frozen=True)
class Context:
    project: Project

    @property
    def root(self) -> Path:
        return self.project.root / FOLDER

    @property
    def private(self) -> Path:
        return self.root / "uncommitted"

    @property
    def results(self) -> Path:
        return self.private / "validations"

    @property
    def tables(self) -> list[str]:
        return list(CONTRACTS | self.project.settings.tables.given)

    def suites(self) -> dict[str, Suite]:
        store, found = self.root / "expectations", {}
        for path in sorted(store.rglob("*.json")):
            parts = path.relative_to(store).with_suffix("").parts
            # Editors and notebooks keep hidden copies.
            if not any(part.startswith(".") for part in parts):
                name = ".".join(parts)
                try:
                    found[name] = Suite(name, path, path.read_bytes(), self.tables)
                except OSError as error:
                    found[name] = Suite(name, path, b"", self.tables, str(error.strerror))
        return found

    def verdict_path(self, suite: str) -> Path:
        """Where the last verdict of one of the lender's suites is kept."""
        return self.private / OURS / f"{digest(suite)}.json"

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Make the context unless the lender has one, and let one run at a time write to it."""
        self.root.mkdir(exist_ok=True)
        keep_private(self.private)
        with FileLock(self.private / f"{OURS}.lock"):
            if not (config := self.root / "great_expectations.yml").exists():
                template = resources.files("spillover.data") / "templates" / config.name
                assets = "".join(ASSET.format(table=table) for table in self.tables)
                if not (ignored := self.root / ".gitignore").exists():
                    replace_text(ignored, f"{self.private.name}/\n")
                write_text(config, template.read_text(encoding="utf-8") + assets)
            yield

    def store_contract(self, table: str, expectations: Sequence[Json]) -> None:
        name = f"{OURS}.{table}"
        suite = {
            "name": name,
            "id": _id(name),
            "expectations": [entry | {"id": _id([name, entry])} for entry in expectations],
            "meta": {"great_expectations_version": library_version()},
            "notes": NOTES.format(table=table),
        }
        path = self.root / "expectations" / OURS / f"{table}.json"
        replace_text(path, json.dumps(suite, indent=2, sort_keys=True))

    def store_result(self, suite: str, table: str, results: Sequence[Json], time: datetime) -> None:
        passed, batch = sum(result["success"] for result in results), f"{OURS}-{table}"
        stored = {
            "suite_name": suite,
            "success": passed == len(results),
            "results": results,
            "statistics": {
                "evaluated_expectations": len(results),
                "successful_expectations": passed,
                "unsuccessful_expectations": len(results) - passed,
                "success_percent": 100 * passed / len(results) if results else None,
            },
            "suite_parameters": {},
            "meta": {
                "great_expectations_version": library_version(),
                "run_id": {"run_name": OURS, "run_time": time.isoformat()},
                "validation_time": time.isoformat(),
                "active_batch_definition": {"datasource_name": OURS, "data_asset_name": table},
                "batch_spec": {"data_asset_name": table},
            },
        }
        path = self.results.joinpath(*suite.split("."), OURS, time.strftime(RUN_TIME), f"{batch}.json")
        replace_text(path, json.dumps(stored, indent=2, sort_keys=True))

    def last_results(self, suite: str) -> list[Json]:
        """Those of our latest run of a suite. There are none if it cannot be read."""
        try:
            path = max(self.results.joinpath(*suite.split("."), OURS).glob(f"*Z/{OURS}-*.json"))
            return json.loads(path.read_bytes())["results"]
        except (ValueError, KeyError):
            return []

    def prune(self) -> None:
        """Keep the latest of our own runs, and nothing of ours for a table or a suite that is gone."""
        for suite in self.suites().values():
            if suite.is_ours and suite.table not in self.project.settings.tables.given:
                suite.path.unlink()
        suites, runs = self.suites(), dict[Path, list[Path]]()
        for result in sorted(self.results.glob(f"**/{OURS}/*Z/{OURS}-*.json")):
            runs.setdefault(result.parents[2], []).append(result.parent)
        for folder, stored in runs.items():
            is_there = ".".join(folder.relative_to(self.results).parts) in suites
            for run in stored[:-RESULTS_KEPT] if is_there else stored:
                remove(run)
        for path in set((self.private / OURS).glob("*")) - set(map(self.verdict_path, suites)):
            path.unlink()


ASSET = """\
      {table}:
        type: dataframe
        batch_definitions:
          rows:
            partitioner:
"""


@cache
def library_version() -> str:
    return metadata.version("great-expectations")


def keep_private(folder: Path) -> None:
    """Results quote the lender's rows. A copy or a restore may have widened the folder."""
    folder.mkdir(mode=0o700, exist_ok=True)
    if folder.stat().st_mode & 0o077:
        folder.chmod(0o700)


def replace_text(path: Path, text: str) -> None:
    """Whole or not at all, for the holder of the lock. It does not wait for the disk, as nothing is lost for good."""
    if path.is_file() and path.read_bytes() == text.encode():
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(PARTIAL + FOLDER)
    partial.write_text(text, encoding="utf-8")
    partial.replace(path)


def _id(content: object) -> str:
    """The same from run to run, so that an unchanged suite is no change under version control."""
    return str(uuid.uuid5(uuid.NAMESPACE_OID, digest(content)))
