"""Builds a Bento of the endpoint's code alone. BentoML packs a whole folder, so it is given a clean one."""

import os
import shutil
from importlib import metadata, resources
from pathlib import Path
from tempfile import TemporaryDirectory

from packaging.requirements import Requirement

from spillover.core.errors import InputError
from spillover.core.files import atomic

PACKAGES = ("core", "data", "features", "models", "serving")
# The project that a Bento serves may keep its log in PostgreSQL and its features in Redis.
EXTRAS = ("", "postgres", "redis")
DESCRIPTION = "Spillover's scoring endpoint. Set SPILLOVER_PROJECT to a project's folder."


def build(out: Path) -> str:
    """Write the Bento as one file, for `bentoml import`, and give its tag."""
    if out.suffix != ".bento" or out.is_dir():
        raise InputError(f"{out} is not a .bento file. Choose another --out.")
    with TemporaryDirectory() as scratch:
        os.environ["BENTOML_HOME"] = str(Path(scratch, "home"))
        import bentoml

        source = Path(scratch, "source")
        _copy_code(source)
        bento = bentoml.bentos.build(
            "service:Spillover",
            description=DESCRIPTION,
            build_ctx=str(source),
            # Locking would ask a package index, and write its address and any password into the Bento.
            python={"packages": _requirements(), "lock_packages": False},
        )
        with atomic(out) as partial:
            bentoml.export_bento(bento.tag, str(partial.resolve()))
        return str(bento.tag)


def _copy_code(source: Path) -> None:
    installed, copy = Path(str(resources.files("spillover"))), source / "spillover"
    for package in PACKAGES:
        shutil.copytree(installed / package, copy / package, ignore=_all_but_code)
    shutil.copyfile(installed / "__init__.py", copy / "__init__.py")
    (source / "service.py").write_text("from spillover.serving.endpoint.service import Spillover\n")


def _all_but_code(folder: str, names: list[str]) -> list[str]:
    """An editable install's folders may hold anything that a person has left there."""
    if Path(folder).name == "templates":
        return []
    return [n for n in names if n == "__pycache__" or not (n.endswith(".py") or Path(folder, n).is_dir())]


def _requirements() -> list[str]:
    """At the versions installed here, which are the ones that trained the models. One that is not keeps its range."""
    pinned = []
    for wanted in map(Requirement, metadata.requires("spillover") or ()):
        if not wanted.marker or any(wanted.marker.evaluate({"extra": extra}) for extra in EXTRAS):
            extras = f"[{','.join(sorted(wanted.extras))}]" * bool(wanted.extras)
            try:
                versions = f"=={metadata.version(wanted.name).partition('+')[0]}"
            except metadata.PackageNotFoundError:
                versions = str(wanted.specifier)
            pinned.append(f"{wanted.name}{extras}{versions}")
    return pinned
