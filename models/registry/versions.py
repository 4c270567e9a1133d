"""The registered versions, as the ledger records them.

Their files lie in the project's folder, which is the embedded MLflow's artifact store and a remote one's cache.
"""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from spillover.core.checksums import verified
from spillover.core.erased import Erased
from spillover.core.errors import InputError
from spillover.core.ledger import Entry, Ledger, State
from spillover.core.people import SYSTEM
from spillover.core.project import Project
from spillover.models.registry.paths import BUNDLE, run_folder

if TYPE_CHECKING:
    from spillover.models.bundle import Bundle

REGISTER = "register"
PROMOTE = "promote"
ROLLBACK = "rollback"
REJECT = "reject"
# Begins the name of a portfolio version. Each of the two models numbers its own versions.
PORTFOLIO = "P"
RESTORE_VERSION = "Restore it from a backup, or use another version."


@dataclass(frozen=True)
class Version:
    version: str
    model: str
    as_of: str
    run_id: str
    checksum: str
    # The book and the feature version that it was trained on.
    book: str
    generation: str
    # Names all of its inputs, so that a repeated run finds it instead of making a twin.
    key: str
    # What the run that made it found: rows, each candidate's figures and the gate's verdict.
    results: dict[str, Any]

    @property
    def portfolio(self) -> bool:
        return is_portfolio(self.version)

    @property
    def number(self) -> int:
        return int(self.version.removeprefix(PORTFOLIO))


class Roles(NamedTuple):
    champion: str | None
    challenger: str | None
    # The version that a rollback would return to.
    previous: str | None


def is_portfolio(version: str | None) -> bool:
    return (version or "").startswith(PORTFOLIO)


def explained(verdict: dict[str, Any]) -> str:
    """A verdict of the gate in words, with the way on if it names one."""
    return f"{verdict['summary']} {verdict.get('remedy', '')}".strip()


class Registry:
    """The versions that score applications or, with `portfolio`, those that rate borrowers. It gives no other."""

    def __init__(self, project: Project, portfolio: bool = False) -> None:
        self.project, self.ledger, self.portfolio = project, Ledger(project), portfolio
        self._prefix = "portfolio_" * portfolio

    @classmethod
    def of(cls, project: Project, version: str | None, portfolio: bool = False) -> "Registry":
        """For a command that takes a version of either model. `portfolio` says whose `champion` is meant."""
        return cls(project, portfolio or is_portfolio(version))

    def versions(self) -> list[Version]:
        return self._versions(self._entries(REGISTER))

    def all_versions(self) -> list[Version]:
        """Of both models, for whatever looks after their files."""
        return self._versions(self.ledger.entries(REGISTER))

    def next_version(self) -> str:
        return f"{PORTFOLIO * self.portfolio}{len(self.versions()) + 1}"

    def champion(self, state: State | None = None) -> str | None:
        return getattr(state or self.ledger.state(), f"{self._prefix}champion")

    def challenger(self, state: State | None = None) -> str | None:
        return getattr(state or self.ledger.state(), f"{self._prefix}challenger")

    def with_champion(self, state: State, version: str) -> State:
        """A version that becomes champion is no longer the challenger."""
        challenger = None if self.challenger(state) == version else self.challenger(state)
        return self._with(self.with_challenger(state, challenger), "champion", version)

    def with_challenger(self, state: State, version: str | None) -> State:
        return self._with(state, "challenger", version)

    def get(self, version: str | None = None) -> Version:
        """By number, or as `champion` (the default) or `challenger`."""
        wanted = version or "champion"
        number = getattr(self, wanted)() if wanted in ("champion", "challenger") else wanted
        versions = {found.version: found for found in self.versions()}
        if number in versions:
            return versions[number]
        if not self.portfolio and is_portfolio(wanted):
            raise InputError(
                f"Version {wanted} names a portfolio model, which rates borrowers and cannot score applications."
            )
        if self.portfolio and wanted.isdecimal():
            raise InputError(
                f"Version {wanted} names an application model. Portfolio versions are named like {PORTFOLIO}{wanted}."
            )
        kind = "portfolio " * self.portfolio
        if not versions:
            raise InputError(
                f"There is no {kind}model yet. Run `spillover retrain{' --portfolio' * self.portfolio}` first."
            )
        if wanted == "champion":
            latest = list(versions.values())[-1]
            raise InputError(
                f"There is no {kind}champion, since version {latest.version} did not pass the gate. "
                f"{explained(latest.results['gate'])}\nSee `spillover status`."
            )
        missing = f"There is no {kind}{wanted}" if number is None else f"There is no version {wanted}"
        raise InputError(f"{missing}. The versions are {', '.join(versions)}; see `spillover status`.")

    def champions(self) -> list[str]:
        """The champion, last, after those that rollbacks would return to."""
        line: list[str] = []
        for entry in self._entries(PROMOTE, ROLLBACK):
            if entry.action == ROLLBACK:
                line.pop()
            # Approving the sitting champion is recorded as promoting it again.
            elif entry.details["version"] not in line[-1:]:
                line.append(entry.details["version"])
        return line

    def roles(self, state: State | None = None) -> Roles:
        line = [None, None, *self.champions()]
        return Roles(self.champion(state), self.challenger(state), line[-2])

    def authors(self) -> dict[str, list[str]]:
        """By version, the people who made it: who ran its retrain, then who ran each recalibration since."""
        found: dict[str, list[str]] = {}
        for entry in self._entries(REGISTER):
            origin = entry.details["results"].get("recalibrated")
            names = [*(found[origin["version"]] if origin else []), *[entry.actor] * (entry.actor != SYSTEM)]
            found[entry.details["version"]] = list(dict.fromkeys(names))
        return found

    def rejections(self) -> dict[str, Entry]:
        """By version, unless it has been promoted since."""
        last = {entry.details["version"]: entry for entry in self._entries(REJECT, PROMOTE)}
        return {version: entry for version, entry in last.items() if entry.action == REJECT}

    def approvals(self) -> dict[str, str]:
        """Who last approved each version that a person has approved."""
        entries = self._entries(PROMOTE)
        return {entry.details["version"]: entry.actor for entry in entries if entry.details["approved"]}

    def page(self, version: Version) -> Path:
        """Where people find its validation report. The original is in its evidence."""
        return self.project.reports / f"validation-{version.version}.html"

    def folder(self, version: Version) -> Path:
        return run_folder(self.project, version.run_id)

    def evidence(self, version: Version) -> Path:
        """The folder of its predictions and reports."""
        return self._part(version, "evidence")

    def evidence_file(self, version: Version, name: str) -> Path:
        """One file of its evidence, checked against its checksum."""
        return verified(self.evidence(version) / name, RESTORE_VERSION)

    def bundle_folder(self, version: Version) -> Path:
        return self._part(version, "model") / BUNDLE

    def load(self, version: Version) -> "Bundle":
        from spillover.models.bundle import Bundle, folder_checksum
        from spillover.models.own.importing import is_own, search_project, trusted

        folder = self.bundle_folder(version)
        if folder_checksum(folder) != version.checksum:
            if folder.exists():
                # The files' own checksums can tell which one it is.
                verified(folder, RESTORE_VERSION)
            raise InputError(
                f"The files of version {version.version} in {folder} do not match their checksum. "
                "Restore them from a backup, or use another version."
                + " If a remote MLflow has them, set SPILLOVER_MLFLOW_URL."
                * (not folder.exists())
            )
        try:
            if not is_own(version.model):
                return Bundle.load(folder)
            search_project(self.project)
            return Bundle.load(folder, trusted(self.project))
        except (KeyError, TypeError, ValueError, RuntimeError) as error:
            if is_own(version.model):
                raise InputError(
                    f"`{version.model}` cannot load version {version.version}: {error!r}"
                ) from error
            # The files are intact, so the code has changed. A retrain must still be able to replace it.
            raise InputError(
                f"This release cannot load version {version.version} ({type(error).__name__}). "
                "Retrain, or use the release that made it."
            ) from error

    def _with(self, state: State, role: str, version: str | None) -> State:
        changes: dict[str, Any] = {f"{self._prefix}{role}": version}
        return replace(state, **changes)

    def _versions(self, registered: list[Entry]) -> list[Version]:
        now, versions = Erased.of(self.project.state).checksum_now, (Version(**e.details) for e in registered)
        return [replace(version, checksum=now(version.checksum)) for version in versions]

    def _entries(self, *actions: str) -> list[Entry]:
        entries = self.ledger.entries(*actions)
        return [entry for entry in entries if is_portfolio(entry.details["version"]) == self.portfolio]

    def _part(self, version: Version, name: str) -> Path:
        folder = self.folder(version) / name
        if self.project.settings.services.mlflow and not folder.exists():
            from spillover.models.registry.tracking import Tracking

            Tracking(self.project).fetch(version.run_id, name, version.checksum, version.version)
        return folder
