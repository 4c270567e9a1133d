"""A project folder: its settings, its state and its pages."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from filelock import FileLock, Timeout

from spillover.core import migrations, staged
from spillover.core.errors import Busy, InputError
from spillover.core.settings import SETTINGS_FILE, Settings, load_settings
from spillover.core.settings.salvage import Salvaged

STATE_FOLDER = ".spillover"
CATALOGUES = "reasons"


@dataclass(frozen=True)
class Project:
    root: Path

    @classmethod
    def open(cls, folder: Path | str = ".", *, urgent: bool = False) -> "Project":
        """Migrates state of an older format. With `urgent`, goes on if a deferrable migration cannot run now."""
        root = Path(folder).resolve()
        if not (root / SETTINGS_FILE).is_file():
            raise InputError(
                f"{root} has no {SETTINGS_FILE}. Pass --project DIR, or draft one with `spillover init`."
            )
        project = cls(root)
        staged.finish(root / STATE_FOLDER)
        if due := migrations.pending(root / STATE_FOLDER):
            optional = urgent and all(migration.deferrable for migration in due.values())
            # A lock's timeout and a full disk are both an `OSError`.
            with suppress(Busy, OSError) if optional else nullcontext():
                migrations.migrate(project.state, project.lock, wait=not optional)
        return project

    @cached_property
    def settings(self) -> Settings:
        return load_settings(self.root / SETTINGS_FILE)

    @cached_property
    def catalogue_files(self) -> dict[str, bytes]:
        """The wordings of reasons, by language. Read once, like the settings, so a slip in one stops no rollback."""
        try:
            files = sorted((self.root / CATALOGUES).glob("[!.]*.toml"))
            return {path.stem: path.read_bytes() for path in files}
        except OSError as error:
            raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from None

    def salvage_settings(self) -> InputError | None:
        """If the settings are faulty, go on with those that find the ledger, and give the fault."""
        try:
            _ = self.settings
        except InputError as fault:
            vars(self)["settings"] = Salvaged(self.root / SETTINGS_FILE, fault)
            return fault
        return None

    @cached_property
    def state(self) -> Path:
        """The folder of all stored state, made on first use and readable only by its owner."""
        folder = self.root / STATE_FOLDER
        folder.mkdir(mode=0o700, exist_ok=True)
        # A copy or a restore may have widened it.
        if folder.stat().st_mode & 0o077:
            folder.chmod(0o700)
        if not (folder / migrations.FORMAT_FILE).exists():
            migrations.record_format(folder)
        return folder

    @property
    def reports(self) -> Path:
        return self.root / "reports"

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Let one run at a time change the project. The system frees the lock if the process dies."""
        try:
            held = FileLock(self.state / "lock").acquire(timeout=0)
        except Timeout:
            raise Busy(
                f"Another run is changing {self.root}. Try again when it has finished, or stop it or its "
                "worker: a stopped run changes nothing."
            ) from None
        with held:
            staged.finish(self.state)
            yield
